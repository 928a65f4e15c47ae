//! The table of results.

use std::time::Instant;

use jiff::SignedDuration;
use tenon_sim::{AvailabilityReport, Outcome};

pub(crate) fn print_header() {
    let columns = "Bill, $ | Evictions | Launches | Seconds down | p99 to Running, s | Seconds to simulate";
    println!("| Seed | Autoscaler | {columns} |\n{}|", "|---".repeat(8));
}

/// Prints the outcome of `run`, beside that of the `baseline` if there is one, and returns it.
pub(crate) fn row(seed: u64, name: &str, baseline: Option<&Outcome>, run: impl FnOnce() -> Outcome) -> Outcome {
    let started = Instant::now();
    let outcome = run();
    let took = started.elapsed().as_secs_f64();
    let compared = |measure: fn(&Outcome) -> f64| {
        let change =
            baseline.map(|baseline| format!(" ({:+.1}%)", 100.0 * (measure(&outcome) / measure(baseline) - 1.0)));
        format!("{:.0}{}", measure(&outcome), change.unwrap_or_default())
    };
    let evictions =
        |outcome: &Outcome| outcome.evictions.iter().filter(|(_, pod)| !pod.shape.is_node_bound()).count() as f64;
    let (bill, evictions, launches) = (compared(Outcome::cost), compared(evictions), outcome.instances.len());
    let down = AvailabilityReport::of(&outcome).workloads.values().map(|it| it.down).sum::<SignedDuration>().as_secs();
    let wait = outcome.wait_percentile(99).unwrap_or_default().as_secs_f64();
    println!("| {seed} | {name} | {bill} | {evictions} | {launches} | {down} | {wait:.0} | {took:.0} |");
    outcome
}
