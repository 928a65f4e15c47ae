//! A week of daily load in the simulator, under tenon and under a baseline autoscaler.
//!
//! `cargo bench --no-default-features --bench week`

mod baseline;
mod load;

use std::sync::Arc;

use anyhow::{Result, ensure};
use tenon_api::Manifests;
use tenon_sim::{Outcome, Simulation};

/// Each seed draws other services and other noise.
const SEEDS: [u64; 3] = [1, 2, 3];

fn main() -> Result<()> {
    let catalog = Arc::new(tenon_api::built_in_catalog());
    println!("| Seed | Autoscaler | Bill, $ | Evictions | Launches | p99 to Running, s |\n|---|---|---|---|---|---|");
    for seed in SEEDS {
        let manifests = Manifests::parse("week.yaml", &load::week(seed))?;
        let (provisioner, catalog) = (manifests.provisioners[0].clone(), Arc::clone(&catalog));
        let simulation = Simulation::new(manifests, catalog)?;
        let theirs =
            simulation.run_with(seed, |link, settings, _| baseline::run(link, provisioner.clone(), settings.clock));
        row(seed, "baseline", &theirs, None);
        let ours = simulation.run(seed);
        row(seed, "tenon", &ours, Some(&theirs));
        ensure!(ours.violations.is_empty(), "tenon broke a rule: {}", ours.violations[0]);
        ensure!(ours.end.pending().chain(theirs.end.pending()).next().is_none(), "pods were left pending");
    }
    Ok(())
}

fn row(seed: u64, name: &str, outcome: &Outcome, baseline: Option<&Outcome>) {
    let compared = |measure: fn(&Outcome) -> f64| {
        let change =
            baseline.map(|baseline| format!(" ({:+.1}%)", 100.0 * (measure(outcome) / measure(baseline) - 1.0)));
        format!("{:.0}{}", measure(outcome), change.unwrap_or_default())
    };
    let evictions =
        |outcome: &Outcome| outcome.evictions.iter().filter(|(_, pod)| !pod.shape.is_node_bound()).count() as f64;
    let wait = outcome.wait_percentile(99).unwrap_or_default().as_secs_f64();
    println!(
        "| {seed} | {name} | {} | {} | {} | {wait:.0} |",
        compared(Outcome::cost),
        compared(evictions),
        outcome.instances.len()
    );
}
