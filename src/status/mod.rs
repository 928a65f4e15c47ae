//! `tenon status`: what the daemon is doing, as the records that it keeps in the cluster say.

mod report;
mod table;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use jiff::Timestamp;

use crate::cluster::Target;
use crate::output::Format;
use report::Report;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The form of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let cluster = arguments.target.connect()?;
    arguments.output.print(&Report::new(&cluster.snapshot()?, cluster.daemon(), Timestamp::now()))?;
    Ok(ExitCode::SUCCESS)
}
