//! `tenon import`: Karpenter's objects as Provisioners.

use std::process::ExitCode;

use tenon_api::InputError;

use crate::input::Files;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct ImportArguments {
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(arguments: &ImportArguments) -> anyhow::Result<ExitCode> {
    let provisioners = arguments.files.read()?.import.provisioners;
    if provisioners.is_empty() {
        let message = "the files contain no NodePool or karpenter.sh Provisioner that can be imported";
        return Err(InputError::in_file(&"".into(), message).into());
    }
    output::print(tenon_api::provisioners_yaml(&provisioners))?;
    Ok(ExitCode::SUCCESS)
}
