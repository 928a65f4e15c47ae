//! Removing nodes, or replacing them with cheaper ones.

use itertools::Itertools;
use tenon_model::{Catalog, EventReason, fixture};

use crate::builder::{Builder, SPOT_TOO, daemon_set, deployment, node, provisioner, scenario, types};

fn general(instance_types: &str, disruption: &str) -> Builder {
    let fields = format!("requirements: [{}], disruption: {{{disruption}}}", types(instance_types));
    scenario().with(provisioner("general", &fields))
}

#[test]
fn an_empty_node_goes_after_consolidate_after_or_never() {
    let emptied =
        |after| general("m5.large", after).with(deployment("web", 1, "cpu=1")).scale("10m", "web", 0).run("1h");
    assert!((1200.0..1260.0).contains(&emptied("consolidateAfter: 10m").endings()[0]));
    assert!(emptied("consolidateAfter: Never").endings().is_empty());
}

/// Two m5.large nodes, each left with one pod of a workload of this kind.
fn half_empty(kind: &'static str, disruption: &str) -> Builder {
    general("m5.large", disruption)
        .with(deployment("filler", 2, "cpu=1200m"))
        .with(deployment("one", 1, "cpu=600m").kind(kind))
        .with(deployment("other", 1, "cpu=600m").kind(kind))
        .scale("10m", "filler", 0)
}

#[test]
fn a_node_is_removed_if_its_pods_fit_on_the_others() {
    let run = half_empty("Deployment", "").ending_at_rest().run("1h");
    assert_eq!((run.launches().len(), run.endings().len(), run.evictions.len()), (2, 1, 1));
    assert!(run.said(EventReason::Disrupting, "moving 1 pod from 1 node to existing nodes saves $0.0960/h"));
}

#[test]
fn a_move_takes_no_further_node_once_it_has_256_evictions() {
    let eager = "minSavingPerPod: 0, budgets: []";
    let cheaper = format!("requirements: [{}], disruption: {{{eager}}}", types("c5.large, m5.large"));
    let cluster = general("m5.large", eager).with(deployment("web", 12 * 29, "cpu=10m"));
    let run = cluster.apply("2m", provisioner("general", &cheaper)).run("7m");
    assert!(run.said(EventReason::Disrupting, "replacing 9 nodes with 9 new nodes moves 261 pods"));
}

#[test]
fn more_wasteful_nodes_than_a_search_can_try_do_not_hide_one_that_can_go() {
    let cluster = general("m5.large", "").with(deployment("api", 3, "cpu=600m"));
    let cluster = cluster.with(deployment("edge", 0, "cpu=200m").one_per_node()).scale("1m", "edge", 205);
    // Consolidation is off until all the nodes have settled, or the oldest would be the only one to try.
    let never = format!("requirements: [{}], disruption: {{consolidateAfter: Never}}", types("m5.large"));
    let again = format!("requirements: [{}], disruption: {{waitToEmpty: 0s}}", types("m5.large"));
    let run =
        cluster.apply("2m", provisioner("general", &never)).apply("9m", provisioner("general", &again)).run("11m");
    assert!(run.said(EventReason::Disrupting, "moving 3 pods from 1 node to existing nodes"));
}

#[test]
fn a_move_counts_on_the_order_of_evictions_only_where_the_drain_keeps_it() {
    let pinned = |node: &str, requests| {
        deployment(&format!("on-{node}"), 1, requests).pod(format!("nodeSelector: {{kubernetes.io/hostname: {node}}}"))
    };
    // Only node `a` has room for `large`. If `api` comes first, the scheduler gives it that room.
    let critical = 2_000_000_000;
    for (api, priority, evictions) in [("cpu=1", 0, 2), ("cpu=1800m memory=790Mi", 0, 0), ("cpu=1", critical, 0)] {
        let run = general("m5.xlarge", "waitToEmpty: 0s")
            .with(node("a", "us-east-1a"))
            .with(node("b", "us-east-1a"))
            .with(pinned("a", "cpu=1900m"))
            .with(pinned("b", "cpu=2150m"))
            .with(deployment("filler", 0, "cpu=1850m"))
            .with(deployment("api", 0, api))
            .with(deployment("large", 0, "cpu=2").pod(format!("priority: {priority}")))
            .scale("30s", "filler", 2)
            .scale("1m", "api", 1)
            .scale("1m", "large", 1)
            .scale("10m", "filler", 0)
            .run("1h");
        assert_eq!((run.evictions.len(), run.launches().len()), (evictions, 1), "{api}, {priority}");
    }
}

#[test]
fn bare_pods_and_running_jobs_are_left_alone() {
    for kind in ["Pod", "Job"] {
        assert!(half_empty(kind, "").run("1h").endings().is_empty(), "{kind}");
    }
}

#[test]
fn a_move_has_to_repay_the_time_in_which_old_and_new_nodes_both_run() {
    for (price, evictions) in [(0.99, 0), (0.97, 1)] {
        let instance_types = [("m5.large", 1.0), ("m5a.large", price)];
        let instance_types =
            instance_types.map(|(name, price)| fixture::instance_type(name, 2, 8, price).into()).into();
        let cheaper = format!("requirements: [{}]", types("m5.large, m5a.large"));
        let cluster = general("m5.large", "").catalog(Catalog { instance_types, ..fixture::catalog() });
        let run = cluster.with(deployment("web", 1, "cpu=1")).apply("2m", provisioner("general", &cheaper)).run("2h");
        assert_eq!(run.evictions.len(), evictions, "{price}");
    }
}

#[test]
fn a_move_has_to_repay_its_evictions() {
    assert!(half_empty("Deployment", "minSavingPerPod: 0.1").run("1h").evictions.is_empty());
    assert_eq!(half_empty("Deployment", "minSavingPerPod: 0.09").run("1h").evictions.len(), 1);
}

/// One m5.2xlarge, left with three pods that three-quarters of it would hold.
fn oversized(instance_types: &str) -> Builder {
    general(instance_types, "")
        .with(deployment("big", 1, "cpu=4 memory=8Gi"))
        .with(deployment("web", 3, "cpu=1200m memory=1Gi"))
        .scale("10m", "big", 0)
}

#[test]
fn one_large_node_is_replaced_by_smaller_ones() {
    let run = oversized("m5.2xlarge")
        .apply("5m", provisioner("general", &format!("requirements: [{}]", types("m5.large, m5.2xlarge"))));
    let run = run.ending_at_rest().run("1h");
    assert_eq!(run.offerings("1h").iter().filter(|offering| offering.starts_with("m5.large")).count(), 3);
    assert_eq!((run.launches().len(), run.evictions.len()), (4, 3));
}

#[test]
fn several_small_nodes_are_replaced_by_one_that_runs_the_daemon_sets_once() {
    let run = general("m5.large, m5.xlarge", "budgets: [{nodes: 100%}]")
        .with(daemon_set("agent", "cpu=800m"))
        .with(deployment("web", 1, "cpu=1"));
    let run = run.scale("2m", "web", 2).scale("4m", "web", 3).ending_at_rest().run("1h");
    assert_eq!((run.offerings("5m").len(), run.offerings("1h").len()), (3, 1));
    assert!(run.dollars("1h") < run.dollars("5m"));
}

#[test]
fn on_demand_goes_back_to_spot_once_there_is_some() {
    let run = scenario()
        .with(provisioner("general", &format!("requirements: [{SPOT_TOO}]")))
        .with(deployment("web", 2, "cpu=500m"))
        .at("0s", "noCapacity: {capacityType: spot, for: 30m}")
        .ending_at_rest()
        .run("3h");
    assert!(run.offerings("20m")[0].contains("on-demand") && run.offerings("3h")[0].contains("spot"));
    assert_eq!(run.evictions.len(), 2);
}

#[test]
fn a_move_whose_replacement_fails_is_cancelled_and_no_costlier_fallback_is_bought() {
    let run =
        oversized("m5.2xlarge, c5.xlarge, r5.2xlarge").at("5m", "noCapacity: {instanceType: c5.xlarge}").run("1h");
    assert!(run.said(EventReason::DisruptionBlocked, "disruption cancelled: its replacement"));
    assert_eq!((run.launches().len(), run.evictions.len()), (1, 0));
    assert!(run.end.nodes.values().all(|node| node.taints.is_empty()));
}

#[test]
fn a_move_is_cancelled_if_the_pods_no_longer_fit_when_its_replacement_is_ready() {
    let run = oversized("m5.2xlarge, c5.xlarge").apply("15m30s", deployment("late", 1, "cpu=3")).run("20m");
    assert!(
        run.said(EventReason::Disrupting, "saves")
            && run.said(EventReason::DisruptionBlocked, "no room became available for its pods")
    );
    assert!(run.evictions.is_empty());
}

#[test]
fn a_mixed_workload_that_is_halved_gets_cheaper_and_then_stays_as_it_is() {
    let sizes = ["cpu=100m memory=256Mi", "cpu=250m memory=2Gi", "cpu=500m memory=512Mi", "cpu=1500m memory=4Gi"];
    let mut halved = scenario().with(daemon_set("agent", "cpu=100m memory=200Mi"));
    for (index, size) in sizes.into_iter().enumerate() {
        let workload = deployment(&format!("web-{index}"), 20, size);
        halved = halved.with(if index == 1 { workload.spread_over_zones() } else { workload }).scale(
            "20m",
            &format!("web-{index}"),
            10,
        );
    }
    let run = halved.ending_at_rest().run("6h");
    assert!(run.dollars("6h") < 0.6 * run.dollars("15m"), "{} of {}", run.dollars("6h"), run.dollars("15m"));
    assert!(run.endings().last().unwrap() < &7200.0);
}

#[test]
fn after_a_zone_by_zone_roll_shrinking_by_a_third_leaves_the_zones_level() {
    for seed in 0..200 {
        // Once the fillers are gone, every node has two pods and room for a third.
        let per_zone = 2 + seed as u32 % 3;
        let mut rolled = general("m5.large", "consolidateAfter: 2m")
            .with(deployment("filler", 3 * per_zone, "cpu=700m").spread_over_zones().one_per_node())
            .apply("1m", deployment("web", 6 * per_zone, "cpu=600m"));
        for (minute, zone) in [3, 6, 9].into_iter().zip(tenon_model::fixture::ZONES) {
            rolled = rolled.at(&format!("{minute}m"), format!("deleteMachine: {{zone: {zone}}}"));
        }
        let run = rolled.scale("12m", "filler", 0).seed(seed).run("45m");
        let zones = run.zones("45m");
        let (fewest, most) = zones.into_iter().minmax().into_option().unwrap();
        assert_eq!(
            (run.zones("12m"), zones.iter().sum::<usize>()),
            ([per_zone as usize; 3], 2 * per_zone as usize),
            "seed {seed}"
        );
        assert!(most - fewest <= 1, "seed {seed}: {zones:?}");
    }
}

#[test]
fn spare_room_is_bought_ahead_restocked_after_a_burst_and_never_consolidated_away() {
    let fields = format!("requirements: [{}], spareRoom: [{{pods: 2, requests: {{cpu: 1}}}}]", types("m5.large"));
    let run = scenario().with(provisioner("general", &fields)).with(deployment("web", 0, "cpu=1"));
    let run = run.scale("20m", "web", 2).scale("40m", "web", 0).ending_at_rest().run("2h");
    assert_eq!(["19m", "21m", "2h"].map(|when| run.offerings(when).len()), [2, 4, 2]);
    assert_eq!((run.ready("web", "20m10s"), run.launches().len()), (2, 4));
}
