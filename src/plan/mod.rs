//! `tenon plan`: the machines that some manifests need, and their cost.

mod report;
mod table;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use tenon_model::Snapshot;

use crate::input::Inputs;
use crate::output::{self, Format};
use report::Report;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// How hard to look for a cheaper plan
    #[arg(long, value_enum, default_value_t)]
    effort: Effort,
    /// Exit with status 1 if any pod does not fit
    #[arg(long)]
    strict: bool,
    /// The form of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Effort {
    /// As hard as the daemon does
    #[default]
    Fast,
    /// For seconds, to gain the last percent
    Thorough,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (manifests, catalog) = arguments.inputs.read()?;
    let mut snapshot = Snapshot::default();
    for change in manifests.changes() {
        snapshot.apply(change, Timestamp::UNIX_EPOCH);
    }
    snapshot.catalog = Some(Arc::new(catalog));
    let effort = match arguments.effort {
        Effort::Fast => tenon_solver::Effort::Fast,
        Effort::Thorough => tenon_solver::Effort::Thorough,
    };

    let started = Instant::now();
    let preview = tenon_policy::preview(&snapshot, &manifests.missing_pods(), effort);
    let report = Report::new(&preview, started.elapsed());

    for pool in preview.pools.iter().filter(|pool| pool.choices.is_empty()) {
        output::remark("note", format_args!("no offering in the catalog meets the requirements of {}", pool.name));
    }
    match arguments.output {
        Format::Table => output::print(&report)?,
        Format::Json => output::print_json(&report)?,
    }
    Ok(if arguments.strict && !report.unschedulable.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
