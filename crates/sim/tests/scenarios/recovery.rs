//! A daemon that comes back finds its launches half done.

use tenon_model::Reason;

use crate::builder::{deployment, provisioner, scenario, types};

#[test]
fn a_crash_while_a_shared_requests_machines_are_stored_buys_nothing_twice() {
    let general = provisioner("general", &format!("requirements: [{}], limits: {{nodes: 50}}", types("m5.large")));
    let run = scenario().with(general).with(deployment("web", 50, "cpu=1"));
    let run = run.at("0s", "trip: {fault: crashAfter, call: createMachine, skip: 4}").run("5m");
    assert_eq!((run.launches().len(), run.end.machines.len(), run.ready("web", "4m")), (50, 50, 50));
    assert!(run.said(Reason::Planned, "an earlier leader began"));
}

#[test]
fn nodes_that_came_up_while_the_daemon_was_down_are_not_taken_for_duds() {
    let run = scenario().with(deployment("web", 2, "cpu=1")).at("10s", "restart: {for: 30m}").run("40m");
    assert_eq!((run.endings().len(), run.ready("web", "31m")), (0, 2));
}
