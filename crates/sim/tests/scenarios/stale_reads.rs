//! A watch or a list that is outdated or incomplete causes no unsafe removal.

use crate::builder::{deployment, provisioner, scenario, tolerates_hold};

#[test]
fn a_node_that_looks_empty_through_a_lagging_watch_is_drained_before_it_is_terminated() {
    let general = provisioner("general", "disruption: {consolidateAfter: 30s}");
    let cluster = scenario().with(general).with(deployment("web", 1, "cpu=1")).scale("2m", "web", 0);
    let run = cluster.at("130s", "watchLag: {of: pods, delay: 3m, for: 1m}").scale("131s", "web", 1).run("10m");
    assert_eq!((run.ready("web", "5m"), run.evictions.len(), run.ready("web", "10m")), (1, 1, 1));
}

#[test]
fn a_node_deleted_while_it_starts_is_drained_of_pods_that_a_watch_has_missed() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("10s", "apiOutage: {for: 40s}");
    let cluster = cluster.at("20s", "deleteMachine: {}").at("20s", "trip: {fault: stall, call: patchNode}");
    let run = cluster.at("51s", "watchLag: {of: pods, delay: 3m, for: 1m}").apply("55s", tolerates_hold()).run("6m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}

#[test]
fn an_instance_that_is_not_ready_and_missing_from_reads_keeps_its_machine_and_its_node() {
    let cluster = scenario().with(deployment("web", 2, "cpu=1").one_per_node());
    let run = cluster.at("15m", "notReady: {for: 8m}").at("15m", "partialReads: {for: 10m}").run("24m");
    assert_eq!((run.endings().len(), run.ready("web", "24m")), (0, 2));
}

#[test]
fn an_unregistered_instance_that_is_missing_from_reads_is_terminated_before_its_machine_is_removed() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("0s", "neverRegister: {instances: 1}");
    let run = cluster.at("1m", "partialReads: {}").at("1m", "failTerminations: {for: 19m}").run("25m");
    assert!(matches!(run.endings()[..], [at] if at >= 1200.0));
}
