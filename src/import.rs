//! `tenon import`: Karpenter's objects as Provisioners.

use std::process::ExitCode;

use anyhow::ensure;
use tenon_api::InputError;
use tenon_api::karpenter::Import;

use crate::input::Files;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct ImportArguments {
    #[command(flatten)]
    files: Files,
    /// Print nothing and exit with status 1 if any meaning would be lost
    #[arg(long)]
    strict: bool,
}

pub(crate) fn run(arguments: &ImportArguments) -> anyhow::Result<ExitCode> {
    let Import { provisioners, losses, .. } = arguments.files.read()?.import;
    ensure!(!arguments.strict || losses == 0, "{} cannot be carried over", output::counted(losses, "setting"));
    if provisioners.is_empty() {
        let message = "the files contain no NodePool or karpenter.sh Provisioner that can be imported";
        return Err(InputError::in_file(&"".into(), message).into());
    }
    output::print(tenon_api::provisioners_yaml(&provisioners))?;
    Ok(ExitCode::SUCCESS)
}
