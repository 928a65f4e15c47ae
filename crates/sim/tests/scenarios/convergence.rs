//! A steady workload comes to rest: disruptions do not repeat forever.

use std::sync::Arc;

use tenon_api::Manifests;
use tenon_model::EventReason;
use tenon_sim::Simulation;

use crate::builder::{deployment, node, provisioner, scenario, types};

#[test]
fn consolidation_does_not_loop_on_room_that_a_deployment_takes_before_a_stateful_set_can() {
    let fields = format!("disruption: {{consolidateAfter: 30s}}, requirements: [{}]", types("m5.large"));
    let cluster = scenario().with(provisioner("general", &fields)).with(deployment("web", 2, "cpu=250m memory=1Gi"));
    let cluster = cluster.with(deployment("api", 4, "cpu=250m memory=3Gi").kind("StatefulSet"));
    let run = cluster.scale("2m", "api", 5).ending_at_rest().run("25m");
    assert!(run.evictions.len() <= 3);
}

#[test]
fn consolidation_does_not_count_on_spare_room_that_a_pod_with_a_reservation_would_take_first() {
    let filler = deployment("filler", 1, "cpu=2800m").pod("nodeSelector: {kubernetes.io/hostname: spare}");
    let cluster = scenario().with(deployment("busy", 1, "cpu=1").kind("StatefulSet"));
    let cluster = cluster.with(deployment("hungry", 1, "cpu=500m memory=5Gi").kind("StatefulSet"));
    let run = cluster.apply("1m", node("spare", "us-east-1a")).apply("1m", filler).run("10m");
    assert_eq!((run.instances.len(), run.evictions.len(), run.pending()), (1, 0, 0));
}

#[test]
fn a_node_is_not_disrupted_if_its_drain_would_let_a_pending_pod_take_the_room_for_its_pods() {
    let zone = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}";
    let general = provisioner("general", &format!("limits: {{nodes: 1}}, requirements: [{zone}]"));
    let filler = deployment("filler", 1, "cpu=4").pod("nodeSelector: {kubernetes.io/hostname: full}");
    let cluster = scenario().with(general).with(node("full", "us-east-1b")).with(filler);
    let cluster = cluster.with(deployment("web", 0, "cpu=3").spread_over_zones()).scale("10s", "web", 2);
    let run = cluster.apply("2m", node("spare", "us-east-1a")).at("3m", "newImage: {}").run("10m");
    assert!(
        run.events_of(EventReason::Disrupting).is_empty() && run.said(EventReason::DisruptionBlocked, "nowhere to go")
    );
}

#[test]
fn two_disruptions_with_room_for_only_one_are_not_both_cancelled_forever() {
    let general = |names| {
        let zone = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}";
        let disruption = "{consolidateAfter: Never, budgets: []}";
        let requirements = format!("[{zone}, {}]", types(names));
        provisioner("general", &format!("limits: {{nodes: 3}}, disruption: {disruption}, requirements: {requirements}"))
    };
    let cluster = scenario().with(general("c5.large, r5.large")).with(deployment("db", 1, "cpu=1 memory=12Gi"));
    let cluster = cluster.with(deployment("web", 2, "cpu=1500m").spread_over_zones());
    let cluster = cluster.apply("1m", node("b", "us-east-1b")).apply("1m", node("c", "us-east-1c"));
    let run = cluster.scale("70s", "web", 4).apply("2m", general("r5.large")).run("20m");
    assert!(run.said(EventReason::DisruptionBlocked, "no room became available") && run.endings().len() == 2);
}

/// These need long setups, so they are files. The first line of each says what could make its disruptions repeat.
#[test]
fn clusters_prone_to_disruption_loops_come_to_rest() {
    let catalog = Arc::new(tenon_api::built_in_catalog());
    for (name, text) in [
        ("new-zone", include_str!("convergence/new-zone.yaml")),
        ("several-surging", include_str!("convergence/several-surging.yaml")),
        ("small-replacement", include_str!("convergence/small-replacement.yaml")),
        ("unheld-replacement", include_str!("convergence/unheld-replacement.yaml")),
    ] {
        let simulation = Simulation::new(Manifests::parse(name, text).unwrap(), catalog.clone()).unwrap();
        for seed in 0..3 {
            assert_eq!(simulation.run(seed).violations, [], "{name}, seed {seed}");
        }
    }
}
