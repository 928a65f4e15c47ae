//! What a run reports of its outages and lost pods.

use tenon_model::EventReason;
use tenon_sim::AvailabilityReport;

use crate::builder::{Builder, budget, deployment, provisioner, scenario, types};

/// Three replicas, each on a node of its own, of which two must stay up.
fn web() -> Builder {
    let general = provisioner("general", &format!("requirements: [{}]", types("m5.large")));
    scenario().with(general).with(deployment("web", 3, "cpu=1500m")).with(budget("web", "web", "minAvailable: 2"))
}

/// The whole minutes down, the whole minutes below the budget, and the pods lost.
fn shortfall(cluster: &Builder) -> (i64, i64, usize) {
    let AvailabilityReport { workloads, pods_lost } = AvailabilityReport::of(&cluster.run("30m"));
    let web = workloads.values().next().unwrap();
    (web.down.as_mins(), web.below_budget.as_mins(), pods_lost)
}

#[test]
fn a_workload_is_down_from_the_end_of_its_last_instance_until_a_replica_is_ready() {
    let slow = web().at("5m", "bootTime: {time: 10m}");
    assert_eq!(shortfall(&slow.clone().at("10m", "vanish: {nodes: 1}")), (0, 0, 1));
    let (down, below_budget, lost) = shortfall(&slow.clone().at("10m", "vanish: {nodes: 2}"));
    assert!((down, lost) == (0, 2) && (10..13).contains(&below_budget), "{below_budget}");
    let (down, below_budget, lost) = shortfall(&slow.at("10m", "vanish: {}"));
    assert!((below_budget, lost) == (down, 3) && (10..13).contains(&down), "{down}");
}

#[test]
fn starting_up_scaling_to_zero_and_a_drain_are_no_outage() {
    let slow = scenario().at("0s", "bootTime: {time: 3m}").with(deployment("web", 2, "cpu=1"));
    assert_eq!(shortfall(&slow.scale("5m", "web", 0).scale("20m", "web", 2)), (0, 0, 0));
    assert_eq!(shortfall(&web().at("10m", "deleteNode: {}")), (0, 0, 0));
}

#[test]
fn each_binding_has_the_event_that_the_scheduler_would_write() {
    let run = web().run("5m");
    let mut said: Vec<_> = run.events_of(EventReason::Scheduled).iter().map(|(_, it)| it.message.clone()).collect();
    said.sort();
    let bound =
        run.end.pods.values().map(|pod| format!("Successfully assigned {} to {}", pod.key, pod.node().unwrap()));
    assert_eq!(said, bound.collect::<Vec<_>>());
}
