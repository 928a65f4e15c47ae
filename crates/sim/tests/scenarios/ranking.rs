//! Buying and consolidating rank layouts alike: by headroom, preferences and weight, and only then by price.

use itertools::Itertools;
use tenon_model::{EventReason, label};

use crate::builder::{BY_PRICE, Builder, WorkloadBuilder, deployment, node, provisioner, scenario, types};
use crate::run::{Run, pods};

fn general(instance_types: &str, fields: &str) -> Builder {
    scenario().with(provisioner("general", &format!("requirements: [{}], {fields}", types(instance_types))))
}

fn prefers_to_be_apart(name: &str, replicas: u32, key: &str) -> WorkloadBuilder {
    let term = format!("{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {name}}}}}}}");
    let preferred =
        format!("preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 100, podAffinityTerm: {term}}}]");
    deployment(name, replicas, "cpu=100m").pod(format!("affinity: {{podAntiAffinity: {{{preferred}}}}}"))
}

/// In how many domains of `key` a workload's pods are at the end.
fn domains(run: &Run, workload: &str, key: &str) -> usize {
    pods(&run.end, workload).map(|pod| &run.end.nodes[pod.node().unwrap()].labels[key]).unique().count()
}

#[test]
fn no_move_takes_the_room_that_headroom_would_buy_again() {
    for seed in 0..3 {
        let cluster = general("m5.large, m5.xlarge, m5.2xlarge", "spareRoom: [{pods: 2, requests: {cpu: 1500m}}]");
        let cluster = cluster.with(deployment("web", 12, "cpu=500m")).with(deployment("api", 8, "cpu=250m"));
        let run = cluster.scale("10m", "web", 5).scale("10m", "api", 3).seed(seed).ending_at_rest().run("5h");
        assert!(run.dollars("5h") < run.dollars("9m") && run.evictions.len() <= 8, "seed {seed}");
        assert!(run.events_of(EventReason::ConsolidationBackingOff).is_empty(), "seed {seed}");
    }
}

#[test]
fn an_empty_node_that_is_too_large_for_its_headroom_is_replaced() {
    let cluster = general("m5.large, m5.2xlarge", "spareRoom: [{pods: 1, requests: {cpu: 500m}}]");
    let run = cluster.with(deployment("big", 1, "cpu=6")).scale("10m", "big", 0).ending_at_rest().run("1h");
    assert_eq!(run.end.nodes.len(), 1);
    assert!(run.offerings("1h")[0].starts_with("m5.large"));
}

#[test]
fn replicas_that_prefer_to_be_apart_stay_apart() {
    for key in [label::HOSTNAME, label::ZONE] {
        let run =
            general("m5.large, m5.xlarge", "").with(prefers_to_be_apart("web", 3, key)).ending_at_rest().run("2h");
        assert_eq!((domains(&run, "web", key), run.evictions.len()), (3, 0), "{key}");
    }
}

#[test]
fn replicas_that_are_apart_on_large_nodes_move_to_small_ones_and_stay_apart() {
    let cluster = general("m5.2xlarge", "").with(prefers_to_be_apart("web", 3, label::HOSTNAME));
    let smaller = provisioner("general", &format!("requirements: [{}]", types("m5.large, m5.2xlarge")));
    let run = cluster.apply("2m", smaller).ending_at_rest().run("2h");
    assert!(run.offerings("2h").iter().all(|offering| offering.starts_with("m5.large")));
    assert_eq!((domains(&run, "web", label::HOSTNAME), run.evictions.len()), (3, 3));
}

#[test]
fn a_preferred_spread_by_host_buys_no_node_of_its_own() {
    let selector = "labelSelector: {matchLabels: {app: web}}";
    let spread =
        format!("{{topologyKey: {}, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, {selector}}}", label::HOSTNAME);
    let web = deployment("web", 20, "cpu=50m").pod(format!("topologySpreadConstraints: [{spread}]"));
    let run = general("m5.large", "").with(web).run("30m");
    assert_eq!((run.instances.len(), run.pending(), run.evictions.len()), (1, 0, 0));
}

#[test]
fn a_preference_that_is_already_broken_blocks_no_move() {
    let cluster = general("m5.large, m5.2xlarge", BY_PRICE).with(deployment("big", 1, "cpu=6"));
    let cluster = cluster.apply("2m", prefers_to_be_apart("dns", 6, label::HOSTNAME));
    let run = cluster.scale("10m", "big", 0).ending_at_rest().run("2h");
    assert_eq!((run.offerings("2h").len(), run.dollars("2h")), (1, 0.096));
}

#[test]
fn no_pod_is_moved_to_a_provisioner_with_a_lower_weight() {
    let cheap = provisioner("cheap", &format!("requirements: [{}]", types("c5.large")));
    let cluster = general("m5.large", "weight: 10, limits: {nodes: 2}").with(cheap);
    let run = cluster.with(deployment("web", 3, "cpu=1500m")).ending_at_rest().run("2h");
    assert_eq!((run.instances.len(), run.evictions.len()), (3, 0));
}

#[test]
fn the_nodes_of_a_lighter_provisioner_shrink_although_a_heavier_one_costs_more() {
    let heavy = provisioner("heavy", &format!("weight: 10, requirements: [{}]", types("r5.2xlarge")));
    let cluster = general("m5.large, m5.2xlarge", "").with(deployment("big", 1, "cpu=6"));
    let cluster = cluster.with(deployment("web", 1, "cpu=500m")).apply("2m", heavy);
    assert_eq!(cluster.scale("3m", "big", 0).run("1h").dollars("1h"), 0.096);
}

#[test]
fn a_node_is_downsized_if_the_free_room_would_break_a_preference() {
    let term = format!("{{matchExpressions: [{{key: {}, operator: In, values: [us-east-1b]}}]}}", label::ZONE);
    let preferred = format!("preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 100, preference: {term}}}]");
    let near = deployment("near", 4, "cpu=400m").pod(format!("affinity: {{nodeAffinity: {{{preferred}}}}}"));
    let cluster = general("m5.2xlarge", "").with(near).with(deployment("web", 5, "cpu=400m"));
    let smaller = provisioner("general", &format!("requirements: [{}]", types("m5.large, m5.xlarge, m5.2xlarge")));
    let run = cluster.apply("3m", node("spare", "us-east-1a")).apply("3m", smaller).ending_at_rest().run("2h");
    let zones = pods(&run.end, "near").map(|pod| run.end.nodes[pod.node().unwrap()].labels[label::ZONE].as_str());
    assert_eq!(zones.collect_vec(), ["us-east-1b"; 4]);
    assert!(run.dollars("2h") <= run.dollars("2m") / 2.0, "{:?}", run.offerings("2h"));
}
