//! `tenon crds`: prints the CustomResourceDefinitions.

use std::process::ExitCode;

use crate::output;

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    output::print(tenon_api::definitions_yaml())?;
    Ok(ExitCode::SUCCESS)
}
