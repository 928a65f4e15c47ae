//! `tenon simulate`: the whole daemon against a cluster and a cloud in memory, on virtual time.

mod report;
mod timeline;

use std::process::ExitCode;
use std::sync::Arc;

use tenon_sim::{Simulation, chaos};

use crate::input::Inputs;
use crate::output::{self, Format};
use report::Report;
use timeline::Timeline;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present("chaos")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Draw a cluster and its faults from the seed, in place of reading files
    #[arg(long, conflicts_with_all = ["paths", "catalog"])]
    chaos: bool,
    /// Print the manifests that --chaos draws, and run nothing
    #[arg(long, requires = "chaos", conflicts_with_all = ["paths", "output"])]
    print: bool,
    /// Decides all that is left to chance. The same seed gives the same run
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The form of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    if arguments.print {
        output::print(chaos::manifests(arguments.seed))?;
        return Ok(ExitCode::SUCCESS);
    }
    let simulation = if arguments.chaos {
        chaos::simulation(arguments.seed)
    } else {
        let (manifests, catalog) = arguments.inputs.read()?;
        Simulation::new(manifests, Arc::new(catalog))?
    };
    let outcome = simulation.run(arguments.seed);
    let report = Report::new(&outcome);
    match arguments.output {
        Format::Table => output::print(format_args!("{}\n{report}", Timeline(&outcome)))?,
        Format::Json => output::print_json(&report)?,
    }
    Ok(if outcome.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
