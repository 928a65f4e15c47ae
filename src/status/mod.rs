//! `tenon status`: what the daemon is doing, as the records that it keeps in the cluster say.

mod report;
mod table;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use jiff::Timestamp;

use crate::cluster::ClusterTarget;
use crate::output::Format;
use report::StatusReport;

#[derive(clap::Args)]
pub(crate) struct StatusArguments {
    #[command(flatten)]
    target: ClusterTarget,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub(crate) fn run(arguments: &StatusArguments) -> anyhow::Result<ExitCode> {
    let cluster = arguments.target.connect()?;
    arguments.output.print(&StatusReport::new(&cluster.snapshot()?, cluster.daemon(), Timestamp::now()))?;
    Ok(ExitCode::SUCCESS)
}
