//! A week of load in the simulator, under tenon and under a baseline autoscaler.
//!
//! `cargo bench --no-default-features --bench week [-- SEED...]`
//!
//! | With | It runs |
//! |---|---|
//! | `-- trace FILE [CATALOG]` | the manifests and the Scenario in FILE, in place of the generated load |
//! | `-- tune [FILE [CATALOG]]` | either load under tenon alone, with each of consolidation's settings changed in turn |
//! | `-- spot [SEED...]` | the load on spot instances, with resilience and without |
//! | `-- commitments [SEED...]` | the load with much of it paid for |

mod baseline;
mod bound;
mod commitments;
mod first_fit;
mod load;
mod report;
mod spot;
mod tuning;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::json;
use tenon_api::Manifests;
use tenon_model::Catalog;
use tenon_sim::Simulation;

fn main() -> Result<()> {
    // Cargo adds flags of its own.
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect_vec();
    let built_in = Arc::new(tenon_api::built_in_catalog());
    // Each seed draws other services and other noise.
    let seeds = arguments.iter().filter_map(|argument| argument.parse().ok()).pad_using(1, |_| 1).collect_vec();
    match arguments.first().map(String::as_str) {
        Some("spot") => spot::run(&seeds, &built_in),
        Some("commitments") => commitments::run(&seeds, &built_in),
        Some(mode @ ("trace" | "tune")) if arguments.len() > 1 => {
            let read = || Ok(Manifests::read(&[&arguments[1]])?);
            let catalog = arguments.get(2).map(|path| tenon_api::read_catalog(Path::new(path))).transpose()?;
            let catalog = catalog.map_or(built_in, Arc::new);
            report::print_header();
            if mode == "tune" { tuning::run(read, &catalog, 0) } else { compare(read()?, catalog, 0) }
        }
        Some("trace") => bail!("name the trace's file"),
        Some("tune") => {
            report::print_header();
            tuning::run(|| generated(seeds[0]), &built_in, seeds[0])
        }
        _ => {
            report::print_header();
            seeds.into_iter().try_for_each(|seed| compare(generated(seed)?, built_in.clone(), seed))
        }
    }
}

fn generated(seed: u64) -> Result<Manifests> {
    Ok(load::week(&load::LARGE, seed).manifests(&json!({"requirements": load::requirements()}), &[], &[])?)
}

fn compare(manifests: Manifests, catalog: Arc<Catalog>, seed: u64) -> Result<()> {
    println!("| {seed} | lower bound | {:.0} | | | | | |", bound::of_week(&manifests, &catalog)?);
    let provisioner = manifests.provisioners.first().context("the manifests have no Provisioner")?.clone();
    let simulation = Simulation::new(manifests, catalog)?;
    let theirs = report::row(seed, "baseline", None, || {
        simulation.run_with(seed, |client, settings, _| baseline::run(client, provisioner.clone(), settings.clock))
    });
    let ours = report::row(seed, "tenon", Some(&theirs), || simulation.run(seed));
    ensure!(ours.violations.is_empty(), "tenon broke a rule: {}", ours.violations[0]);
    ensure!(ours.end.pending().chain(theirs.end.pending()).next().is_none(), "pods were left pending");
    Ok(())
}
