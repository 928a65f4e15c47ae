//! Replicas stay apart through launches, interruptions and consolidation.

use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{EventReason, FailureDomain, ReplicaCounts, fixture, label};
use tenon_sim::AvailabilityReport;

use crate::builder::{BY_PRICE, Builder, budget, deployment, provisioner, scenario, types};
use crate::run::{Run, pods};

const SPOT: &str = "{key: karpenter.sh/capacity-type, operator: In, values: [spot]}";
/// With a fee, one large node is the cheapest plan.
const FEE: &str = "pricing: {nodeFee: 0.001}";

/// Sixteen replicas that would fill one 2xlarge, under a Provisioner with these `fields`.
fn web(fields: &str) -> Builder {
    scenario().with(provisioner("general", fields)).with(deployment("web", 16, "cpu=450m"))
}

fn on_spot() -> Builder {
    web(&format!("requirements: [{SPOT}]"))
}

/// The most replicas of `web` on one node and in one spot pool.
fn most_together(run: &Run, when: &str) -> [u32; 2] {
    let (state, mut counts) = (run.state(when), ReplicaCounts::default());
    for node in state.nodes.values() {
        counts.add_node(
            &node.labels,
            pods(&state, "web").filter(|pod| pod.node() == Some(&node.meta.name)).count() as u32,
        );
    }
    [FailureDomain::Node, FailureDomain::SpotPool].map(|domain| counts.most_in(domain))
}

fn seconds_down(run: &Run) -> i64 {
    AvailabilityReport::of(run).workloads.values().map(|workload| workload.down.as_secs()).sum()
}

#[test]
fn a_service_outlives_any_one_node() {
    let vanishing = |fields| web(&format!("{FEE}, {fields}")).at("10m", "vanish: {nodes: 1}").run("20m");
    assert!(seconds_down(&vanishing(BY_PRICE)) > 30);
    assert_eq!(seconds_down(&vanishing("")), 0);
}

#[test]
fn the_fallbacks_of_spot_launches_keep_the_cap_of_a_pool() {
    let shortages = ["instanceType: c5.large", "zone: us-east-1a", "zone: us-east-1b", "instanceType: m5.2xlarge"];
    for shortages in shortages.into_iter().combinations(2) {
        let cluster = shortages.iter().fold(on_spot(), |cluster, it| cluster.at("0s", format!("noCapacity: {{{it}}}")));
        let run = cluster.run("10m");
        let [node, pool] = most_together(&run, "10m");
        assert!(node <= 6 && pool <= 8, "{shortages:?}: {node} on a node, {pool} in a pool");
    }
}

#[test]
fn consolidation_gives_up_only_what_the_premium_does_not_pay_for() {
    let fields = |premium| {
        let settings = "pricing: {nodeFee: 0.01}, disruption: {minSavingPerPod: 0, budgets: []}";
        format!("{settings}, resilience: {{maxPremium: {{onDemand: {premium}}}}}")
    };
    let run = web(&fields("10%")).apply("3h", provisioner("general", &fields("0%"))).ending_at_rest().run("7h");
    assert_eq!(["10m", "3h", "7h"].map(|when| most_together(&run, when)[0]), [4, 4, 16]);
}

/// Two replicas on a spot node each, either of which has room for both.
fn pair(version: u32) -> String {
    let settings = "resilience: {maxPremium: {spot: 150%}}";
    provisioner("general", &format!("requirements: [{SPOT}], labels: {{version: v{version}}}, {settings}"))
}

#[test]
fn replicas_stay_apart_when_their_nodes_are_replaced() {
    let cluster = scenario().with(pair(1)).with(deployment("web", 2, "cpu=100m")).ending_at_rest();
    let steps = ["interrupt: {nodes: 1}", "rebalance: {nodes: 1}", "deleteNode: {nodes: 1}"];
    for cluster in steps.map(|step| cluster.clone().at("10m", step)).into_iter().chain([cluster.apply("10m", pair(2))])
    {
        let run = cluster.run("3h");
        assert_eq!((most_together(&run, "3h"), seconds_down(&run)), ([1, 1], 0));
        assert!(!run.evictions.is_empty() && run.events_of(EventReason::DisruptionBlocked).is_empty());
    }
}

#[test]
fn the_last_replica_leaves_an_interrupted_node_after_a_minute_if_its_replacement_is_slow() {
    let cluster = scenario().with(pair(1)).with(deployment("web", 2, "cpu=100m")).at("5m", "bootTime: {time: 5m}");
    let run = cluster.at("10m", "interrupt: {nodes: 1}").run("20m");
    assert_eq!(run.evictions.iter().map(|(at, _)| at.as_secs()).collect_vec(), [660]);
}

#[test]
fn a_large_node_that_one_pod_keeps_does_not_use_up_the_premium() {
    let pinned = deployment("pinned", 1, "cpu=100m").pods_annotated(label::DO_NOT_DISRUPT);
    let general = provisioner("general", "disruption: {minSavingPerPod: 0}");
    let cluster =
        scenario().with(general).with(deployment("web", 2, "cpu=1800m")).apply("5m", deployment("big", 1, "cpu=7"));
    let run = cluster.apply("7m", pinned.pod("nodeSelector: {node.kubernetes.io/instance-type: c5.2xlarge}"));
    let run = run.scale("10m", "big", 0).run("3h");
    assert_eq!(most_together(&run, "3h")[0], 1);
}

#[test]
fn consolidation_counts_the_surplus_credits_that_it_adds_on_burstable_nodes() {
    let mut catalog = fixture::catalog();
    // The list price pays for 600m, at the price of surplus credits. So sharing a node saves next to nothing.
    catalog.instance_types.push(Arc::new(fixture::instance_type("t3.large", 2, 8, 0.031)));
    let general = provisioner("general", &format!("requirements: [{}]", types("t3.large")));
    let cluster = scenario().catalog(catalog).with(general).with(deployment("a", 1, "cpu=600m"));
    let cluster = cluster.with(deployment("filler", 1, "cpu=1")).apply("2m", deployment("b", 1, "cpu=600m"));
    let run = cluster.scale("10m", "filler", 0).run("3h");
    assert_eq!((run.launches().len(), run.evictions.len()), (2, 0));
}

#[test]
fn exposure_alone_starts_no_move() {
    let run = web(&format!("{FEE}, {BY_PRICE}")).apply("10m", provisioner("general", FEE)).ending_at_rest().run("4h");
    assert_eq!((run.launches().len(), run.evictions.len()), (1, 0));
}

#[test]
fn an_interrupted_pool_is_remembered_across_a_restart_and_forgotten_in_a_week() {
    let general = provisioner("general", &format!("requirements: [{SPOT}, {}]", types("c5.large")));
    let cluster = scenario().with(general).with(deployment("web", 1, "cpu=1")).at("10m", "interrupt: {}");
    let run = cluster.scale("20m", "web", 0).at("1h", "restart: {}").scale("2h", "web", 1).run("7d");

    let interrupted = run.status("general", "2h").interrupted_pools.into_iter().exactly_one().unwrap();
    let offering = format!("c5.large spot in {}", interrupted.zone);
    assert_eq!((run.offerings("5m"), interrupted.risk_percent), (vec![offering.clone()], 25));
    assert_ne!(run.offerings("3h"), [offering]);
    assert_eq!(run.status("general", "7d").interrupted_pools, []);
}

#[test]
fn pods_that_a_budget_keeps_on_an_interrupted_node_are_deleted_in_time_to_shut_down() {
    let general = provisioner("general", &format!("requirements: [{SPOT}]"));
    let cluster = scenario().with(general).with(deployment("db", 1, "cpu=1"));
    let cluster = cluster.with(budget("db", "db", "maxUnavailable: 0"));
    // The warning waits in the queue for a leader.
    let run = cluster.at("9m59s", "restart: {for: 20s}").at("10m", "interrupt: {}").run("20m");
    let deleted_at = run.deletions.iter().map(|(at, _)| at.as_secs()).collect_vec();
    assert_eq!((deleted_at, run.evictions.len(), AvailabilityReport::of(&run).pods_lost), (vec![690], 0, 1));
    // The replacement was kept for it.
    assert_eq!((run.launches().len(), run.ready("db", "12m")), (2, 1));
}

#[test]
fn a_workload_without_requests_gets_one_event() {
    let run = scenario().with(deployment("lax", 5, "cpu=0")).with(deployment("web", 5, "cpu=100m")).run("10m");
    assert_eq!(run.events_of(EventReason::NoRequests).len(), 1);
    assert!(run.said(EventReason::NoRequests, "default/lax"));
}
