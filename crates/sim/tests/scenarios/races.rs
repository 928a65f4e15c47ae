//! What drawn faults have found, each cut down to its cause.

use crate::builder::{deployment, provisioner, scenario, types};

#[test]
fn a_daemon_whose_clock_is_ahead_still_lets_pods_finish() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("2m", "restart: {clockAhead: 2m}");
    let run = cluster.at("3m", "deleteNode: {}").at("3m", "trip: {fault: stall, call: evict}").run("6m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}

#[test]
fn a_node_that_looks_empty_through_a_lagging_watch_is_not_terminated_under_its_pods() {
    let general = provisioner("general", "disruption: {consolidateAfter: 30s}");
    let cluster = scenario().with(general).with(deployment("web", 1, "cpu=1")).scale("2m", "web", 0);
    let run = cluster.at("130s", "watchLag: {of: pods, delay: 3m, for: 1m}").scale("131s", "web", 1).run("10m");
    assert_eq!((run.ready("web", "5m"), run.evictions.len(), run.ready("web", "10m")), (1, 1, 1));
}

#[test]
fn a_node_that_is_adopted_while_its_provisioner_is_invalid_has_not_drifted() {
    let cluster = scenario().with(provisioner("general", "")).with(deployment("web", 1, "cpu=1"));
    let cluster = cluster.at("2m", "invalidate: {provisioner: general}").at("2m", "loseMachine: {}");
    let run = cluster.apply("8m", provisioner("general", "")).run("15m");
    assert_eq!((run.state("7m").machines.len(), run.instances.len(), run.evictions.len()), (1, 1, 0));
}

#[test]
fn consolidation_does_not_circle_on_room_that_a_deployment_takes_before_a_stateful_set_can() {
    let fields = format!("disruption: {{consolidateAfter: 30s}}, requirements: [{}]", types("m5.large"));
    let cluster = scenario().with(provisioner("general", &fields)).with(deployment("web", 2, "cpu=250m memory=1Gi"));
    let cluster = cluster.with(deployment("api", 4, "cpu=250m memory=3Gi").kind("StatefulSet"));
    let run = cluster.scale("2m", "api", 5).ending_at_rest().run("25m");
    assert!(run.evictions.len() <= 3);
}
