//! `tenon simulate`: the whole daemon against a cluster and a cloud in memory, on virtual time.

mod page;
mod report;
mod timeline;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tenon_sim::Simulation;
use tenon_sim::chaos::ClusterSize;

use crate::input::{self, Inputs};
use crate::output::{self, Format};
use crate::{html, progress};
use report::SimulationReport;
use timeline::Timeline;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present("chaos")))]
pub(crate) struct SimulateArguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Generate a random cluster and faults from the seed, instead of reading files
    #[arg(long, conflicts_with_all = ["paths", "catalog"])]
    chaos: bool,
    /// What --chaos generates: up to 21 pods under many faults, or 200 to 2,000 pods over many hours
    #[arg(long, requires = "chaos", conflicts_with = "paths", default_value_t, value_parser = sizes())]
    size: ClusterSize,
    /// Print the manifests that --chaos generates, and run nothing
    #[arg(long, requires = "chaos", conflicts_with_all = ["paths", "output", "report"])]
    print: bool,
    /// The seed of every random choice. The same seed gives the same run
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also write an HTML report of nodes, cost, pending pods and events over time
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

fn sizes() -> impl TypedValueParser<Value = ClusterSize> {
    PossibleValuesParser::new(["small", "large"]).try_map(|name| name.parse::<ClusterSize>())
}

pub(crate) fn run(arguments: &SimulateArguments) -> anyhow::Result<ExitCode> {
    if arguments.print {
        output::print(arguments.size.manifests(arguments.seed))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut caveats = Vec::new();
    let simulation = if arguments.chaos {
        arguments.size.simulation(arguments.seed)
    } else {
        let (mut manifests, loaded) = (arguments.inputs.files.read()?, arguments.inputs.prices.read()?);
        caveats.extend(input::ensure_provisioner(&mut manifests)?.into_iter().chain(loaded.caveats));
        caveats.iter().for_each(|caveat| output::remark("note", caveat));
        Simulation::new(manifests, Arc::new(loaded.catalog))?
    };
    let outcome = progress::showing("Simulating", |spinner| {
        simulation.run_watched(arguments.seed, |passed| spinner.set_message(format!(" {}", output::clock(passed))))
    });
    let report = SimulationReport::new(&outcome);
    match arguments.output {
        Format::Table => output::print(format_args!("{}\n{report}", Timeline(&outcome)))?,
        Format::Json => output::print_json(&report)?,
    }
    if let Some(path) = &arguments.report {
        html::write(path, page::page(&outcome, &report, &caveats))?;
    }
    Ok(if outcome.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
