//! `tenon plan`: the machines that some manifests need, and their cost.

mod arguments;
mod comparison;
mod node;
mod page;
mod report;
mod sources;
mod table;

use std::process::ExitCode;
use std::time::Instant;

use crate::{html, output, progress};
pub(crate) use arguments::PlanArguments;
use comparison::Comparison;
use report::PlanReport;
use sources::Sources;

pub(crate) fn run(arguments: &PlanArguments) -> anyhow::Result<ExitCode> {
    let Sources { snapshot, missing, caveats, has_pools } = Sources::read(arguments)?;
    let effort = arguments.effort.into();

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
        let report = PlanReport { repack, ..PlanReport::new(&preview, started.elapsed()) };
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
