//! A daemon whose clock is wrong, or jumps.

use itertools::Itertools;
use tenon_sim::Call;

use crate::builder::{daemon_set, deployment, node, scenario};

#[test]
fn a_daemon_whose_clock_is_ahead_still_lets_pods_finish() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("2m", "restart: {clockAhead: 2m}");
    let run = cluster.at("3m", "deleteNode: {}").at("3m", "trip: {fault: stall, call: evict}").run("6m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}

#[test]
fn a_daemon_whose_clock_is_ahead_does_not_lift_a_hold_before_binding() {
    let cluster = scenario().with(daemon_set("agent", "cpu=100m")).with(deployment("web", 0, "cpu=1"));
    let run = cluster.at("10s", "restart: {clockAhead: 2m}").scale("1m", "web", 1).run("3m");
    assert_eq!(run.times_of(Call::Bind).len(), 1);
}

#[test]
fn a_clock_that_jumps_ahead_during_a_drain_cuts_no_grace_period_short() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).apply("2m", node("spare", "us-east-1a"));
    let run = cluster.at("3m", "deleteMachine: {}").at("181s", "clockJump: {ahead: 2m}").run("5m");
    assert!(matches!(run.endings()[..], [at] if at > 183.0));
}

#[test]
fn a_clock_that_jumps_in_the_middle_of_a_launch_loses_nothing() {
    for (way, at) in ["ahead", "behind"].into_iter().cartesian_product(["1s", "2s", "35s", "41s"]) {
        let cluster = scenario().with(deployment("web", 2, "cpu=1")).at(at, format!("clockJump: {{{way}: 2m}}"));
        let run = cluster.run("6m");
        assert_eq!((run.endings().len(), run.ready("web", "4m")), (0, 2), "{way} at {at}");
    }
}
