//! What drawn faults have found, each cut down to its cause.

use crate::builder::{deployment, scenario};

#[test]
fn a_daemon_whose_clock_is_ahead_still_lets_pods_finish() {
    let cluster = scenario().with(deployment("web", 1, "cpu=1")).at("2m", "restart: {clockAhead: 2m}");
    let run = cluster.at("3m", "deleteNode: {}").at("3m", "trip: {fault: stall, call: evict}").run("6m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}
