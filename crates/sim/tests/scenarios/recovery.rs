//! A daemon that crashes or hangs in the middle of a launch.

use itertools::Itertools;
use tenon_model::EventReason;
use tenon_sim::Call;

use crate::builder::{deployment, provisioner, scenario, types};

#[test]
fn a_crash_while_a_shared_requests_machines_are_stored_buys_nothing_twice() {
    let general = provisioner("general", &format!("requirements: [{}], limits: {{nodes: 50}}", types("m5.large")));
    let run = scenario().with(general).with(deployment("web", 50, "cpu=1"));
    let run = run.at("0s", "trip: {fault: crashAfter, call: createMachine, skip: 4}").run("5m");
    assert_eq!((run.launches().len(), run.end.machines.len(), run.ready("web", "4m")), (50, 50, 50));
    assert!(run.said(EventReason::Planned, "an earlier leader began"));
}

#[test]
fn nodes_that_came_up_while_the_daemon_was_down_are_not_terminated_as_unregistered() {
    let run = scenario().with(deployment("web", 2, "cpu=1")).at("10s", "restart: {for: 30m}").run("40m");
    assert_eq!((run.endings().len(), run.ready("web", "31m")), (0, 2));
}

#[test]
fn a_call_that_hangs_fails_the_health_check_and_the_restart_finishes_its_work() {
    for call in ["launch", "describe", "publish"] {
        let run =
            scenario().with(deployment("web", 1, "cpu=1")).at("0s", format!("trip: {{fault: hang, call: {call}}}"));
        let run = run.run("14m");
        // Only a daemon that has just started asks for the catalog less than five minutes after the last time.
        let restarted = run.times_of(Call::Catalog).iter().tuple_windows().any(|(one, next)| next - one < 290.0);
        assert_eq!((restarted, run.instances.len(), run.ready("web", "14m")), (true, 1, 1), "{call}");
    }
}

#[test]
fn an_instance_whose_machine_could_not_be_stored_keeps_its_share_of_the_limits() {
    let zone = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}";
    let general = provisioner("general", &format!("limits: {{nodes: 2}}, requirements: [{zone}]"));
    let cluster = scenario().with(general).with(deployment("web", 2, "cpu=1").one_per_node());
    let run = cluster.at("0s", "trip: {fault: hang, call: createMachine}").run("8m");
    assert_eq!((run.instances.len(), run.ready("web", "8m")), (2, 2));
}
