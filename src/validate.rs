//! `tenon validate`: checks Provisioners without a cluster.

use std::process::ExitCode;

use tenon_api::{InputError, Manifests};

use crate::input::Files;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct ValidateArguments {
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(arguments: &ValidateArguments) -> anyhow::Result<ExitCode> {
    let Manifests { provisioners, object_count, .. } = arguments.files.read()?;
    if object_count == 0 {
        return Err(InputError::in_file(&"".into(), "the input contains no object to validate").into());
    }
    if provisioners.is_empty() {
        output::remark("note", "the files contain no Provisioner");
    }
    for provisioner in provisioners {
        let name = provisioner.meta.name;
        if provisioner.spec.is_ok_and(|spec| spec.aws.instance_profile.is_none()) {
            output::remark(
                "note",
                format_args!("Provisioner {name} needs aws.instanceProfile before it can launch nodes"),
            );
        }
        output::print(format_args!("Provisioner {name} is valid\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
