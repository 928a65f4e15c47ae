//! Faults at every single call, and faults generated from seeds.

use itertools::Itertools;
use rayon::prelude::*;
use tenon_sim::{Call, chaos};

use crate::builder::{Builder, budget, deployment, provisioner, scenario};

/// `TENON_SEEDS=1000..11000` runs others.
const SEEDS: &str = "0..300";

#[test]
fn no_seed_breaks_a_rule() {
    let seeds = std::env::var("TENON_SEEDS").unwrap_or_else(|_| SEEDS.into());
    let (first, end) = seeds.split("..").map(|seed| seed.parse::<u64>().unwrap()).collect_tuple().unwrap();
    let broken = |seed| Some(format!("--seed {seed}: {}", chaos::simulation(seed).run(seed).violations.first()?));
    let failures: Vec<_> = (first..end).into_par_iter().filter_map(broken).collect();
    assert!(failures.is_empty(), "replay with `tenon simulate --chaos`\n{}", failures.join("\n"));
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..3 {
        let [one, again] = [seed; 2].map(|seed| chaos::simulation(seed).run(seed));
        assert!(one.journal == again.journal && one.calls == again.calls && one.events == again.events, "seed {seed}");
    }
}

/// Runs `cluster` once for each fault at each call that the daemon makes between 5m and 7m.
fn fail_every_call(cluster: &Builder, expected: &[Call], instances: usize, fewest_ready: usize) {
    let calls = cluster.run("7m").calls.iter().filter(|(at, _)| at.as_mins() >= 5).map(|&(_, call)| call).collect_vec();
    assert!(expected.iter().all(|call| calls.contains(call)), "{calls:?}");
    let cases = (0..calls.len()).cartesian_product(["crashBefore", "crashAfter", "fail", "loseReply", "stall"]);
    cases.collect_vec().into_par_iter().for_each(|(skip, fault)| {
        let trip = format!("trip: {{fault: {fault}, skip: {skip}}}");
        let run = cluster.clone().ending_at_rest().at("5m", &trip).run("25m");
        let found = (run.instances.len(), run.ready("web", "8m"), run.fewest_ready("web", "5m"));
        assert_eq!(found, (instances, 2, fewest_ready), "{trip} at {}", calls[skip]);
    });
}

#[test]
fn a_launch_survives_a_fault_at_every_write_and_call() {
    let cluster = scenario().with(provisioner("general", "limits: {nodes: 5}")).with(deployment("web", 0, "cpu=7"));
    let calls =
        [Call::UpdateProvisioner, Call::CreateMachine, Call::Launch, Call::Describe, Call::PatchNode, Call::Bind];
    fail_every_call(&cluster.scale("5m", "web", 2), &calls, 2, 0);
}

#[test]
fn a_drain_survives_a_fault_at_every_write_and_call() {
    let cluster = scenario().with(deployment("web", 2, "cpu=500m")).with(budget("web", "web", "maxUnavailable: 1"));
    let calls = [Call::Launch, Call::Evict, Call::Terminate, Call::RemoveNode, Call::RemoveMachine];
    fail_every_call(&cluster.at("5m", "deleteNode: {}"), &calls, 2, 1);
}
