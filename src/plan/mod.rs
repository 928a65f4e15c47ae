//! `tenon plan`: the machines that some manifests need, and their cost.

mod comparison;
mod page;
mod report;
mod sources;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use crate::cluster::Target;
use crate::input::Inputs;
use crate::output::{self, Format};
use crate::{html, progress};
use comparison::Comparison;
use report::Report;
use sources::Sources;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present("cluster")))]
#[command(mut_arg("context", |context| context.requires("cluster")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Start from the kubeconfig's cluster, which is only read. Files come on top of it
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    target: Target,
    /// Plan the running pods afresh too, and set today's nodes and cost beside that plan
    #[arg(long)]
    repack: bool,
    /// How hard to look for a cheaper plan
    #[arg(long, value_enum, default_value_t)]
    effort: Effort,
    /// Exit with status 1 if any pod does not fit
    #[arg(long)]
    strict: bool,
    /// Also write the plan as a page, with the packing of each node
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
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
    let Sources { snapshot, missing, caveats, has_pools } = Sources::read(arguments)?;
    let effort = match arguments.effort {
        Effort::Fast => tenon_solver::Effort::Fast,
        Effort::Thorough => tenon_solver::Effort::Thorough,
    };

    if arguments.repack && snapshot.nodes().len() == 0 {
        output::remark("note", "there are no nodes to repack: give --cluster, or a dump with its nodes and pods");
    }

    let (preview, report) = progress::showing("Planning", |_| {
        let started = Instant::now();
        let (repack, preview) = if arguments.repack {
            let repack = tenon_policy::repack(&snapshot, &missing, effort, has_pools);
            (Some(Comparison::new(&repack)), repack.preview)
        } else {
            (None, tenon_policy::preview(&snapshot, &missing, effort))
        };
        let report = Report { repack, ..Report::new(&preview, started.elapsed()) };
        (preview, report)
    });

    if preview.demand.is_empty() && snapshot.pods.iter().next().is_none() {
        output::remark("note", "the input has no pods, and no workload that asks for any");
    }
    for pool in preview.pools.iter().filter(|pool| pool.choices.is_empty()) {
        output::remark("note", format_args!("no offering in the catalog meets the requirements of {}", pool.name));
    }
    arguments.output.print(&report)?;
    if let Some(path) = &arguments.report {
        html::write(path, page::page(&report, &caveats))?;
    }
    Ok(if arguments.strict && !report.unschedulable.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
