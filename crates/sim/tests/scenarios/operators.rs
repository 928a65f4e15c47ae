//! Nodes with a pod whose PodDisruptionBudget is always at zero.

use itertools::Itertools;
use tenon_model::{EventReason, label};

use crate::builder::{Builder, budget, deployment, provisioner, scenario, types};
use crate::run::{Run, pods};

fn general(version: u32) -> String {
    provisioner("general", &format!("requirements: [{}], labels: {{version: v{version}}}", types("m5.large")))
}

/// A database and a web server on one node, which drifts at 10m.
fn drifting() -> Builder {
    let database = deployment("db", 1, "cpu=500m").kind("StatefulSet");
    let cluster = scenario().with(general(1)).with(database).with(deployment("web", 1, "cpu=500m"));
    cluster.with(budget("db", "db", "maxUnavailable: 0")).apply("10m", general(2))
}

fn evicted(run: &Run) -> Vec<&str> {
    run.evictions.iter().map(|(_, pod)| pod.shape.workload.key.name.as_str()).collect()
}

#[test]
fn an_operator_moves_its_pod_when_it_sees_a_cordon_or_an_eviction_request() {
    for trigger in ["cordon", "eviction"] {
        let cluster = drifting().at("0s", format!("operator: {{workload: db, movesOn: {trigger}}}"));
        let run = cluster.ending_at_rest().run("2h");
        let versions = run.end.nodes.values().map(|node| node.labels["version"].as_str()).collect_vec();
        assert_eq!((versions, evicted(&run), run.ready("db", "2h")), (vec!["v2"], vec!["web"], 1), "{trigger}");
    }
}

#[test]
fn without_an_operator_no_pod_moves_and_each_wait_is_twice_the_last() {
    let run = drifting().run("6h");
    assert_eq!(evicted(&run), [""; 0]);
    assert!(pods(&run.end, "db").map(|pod| &pod.uid).eq(pods(&run.state("5m"), "db").map(|pod| &pod.uid)));
    assert!(run.said(EventReason::DisruptionBlocked, "on it through a drain"));

    // Each try takes the 10 minutes of the drain, and about one for its replacement.
    let tries = run.launches().into_iter().skip(1);
    let waits = tries.tuple_windows().map(|(last, next)| ((next - last) / 600.0) as u32 * 10 - 10).collect_vec();
    assert_eq!(waits, [20, 40, 80, 160]);
}

#[test]
fn a_node_that_waits_for_an_operator_keeps_its_traffic_and_its_pods_while_the_database_grows() {
    let run = drifting().at("14m", "bootTime: {time: 3m}").scale("15m", "db", 6).run("25m");
    let state = run.state("16m");
    let old = state.nodes.values().filter(|node| node.labels["version"] == "v1").exactly_one().unwrap();
    assert!(old.is_cordoned() && !old.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS));
    assert_eq!(evicted(&run), [""; 0]);
}

#[test]
fn the_cordon_is_lifted_between_the_tries() {
    let run = drifting().run("5h");
    assert_eq!(run.end.nodes.values().map(|node| node.is_cordoned()).collect_vec(), [false]);
}
