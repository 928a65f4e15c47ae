//! A lasting fault stops only what it concerns, and not for ever.

use tenon_model::EventReason;

use crate::builder::{SPOT_TOO, deployment, node, provisioner, scenario, types};

fn in_zone(zone: &str) -> String {
    format!("nodeSelector: {{topology.kubernetes.io/zone: {zone}}}")
}

#[test]
fn a_dead_zone_stops_no_scale_down_elsewhere_and_is_repaired_after_an_hour() {
    let cluster = scenario().with(provisioner("general", &format!("requirements: [{}]", types("m5.large"))));
    let cluster = cluster.with(deployment("db", 2, "cpu=1500m").pod(in_zone("us-east-1a")));
    let cluster = cluster.with(deployment("web", 8, "cpu=1500m").pod(in_zone("us-east-1b")));
    let run = cluster.at("10m", "notReady: {zone: us-east-1a}").scale("12m", "web", 5).run("100m");
    assert_eq!((run.zones("30m"), run.zones("100m")), ([2, 5, 0], [2, 5, 0]));
    assert_eq!((run.ready("db", "1h"), run.ready("db", "100m")), (0, 2));
}

#[test]
fn dead_nodes_of_another_manager_are_no_outage() {
    let cluster = scenario().with(node("old-1", "us-east-1a")).with(node("old-2", "us-east-1a"));
    let cluster = cluster.at("0s", "unreachable: {node: old-1}").at("0s", "unreachable: {node: old-2}");
    let run =
        cluster.apply("2m", deployment("web", 1, "cpu=1").pod(in_zone("us-east-1a"))).scale("5m", "web", 0).run("15m");
    assert_eq!((run.ready("web", "4m"), run.endings().len()), (1, 1));
}

#[test]
fn nodes_that_cannot_take_a_pod_stop_only_their_own_provisioner() {
    let cluster = scenario().with(provisioner("first", "weight: 10")).with(provisioner("second", ""));
    let cluster = cluster.at("0s", "strayTaint: {key: example.com/broken, effect: NoSchedule, provisioner: first}");
    let run = cluster.with(deployment("web", 1, "cpu=1")).run("30m");
    assert_eq!(run.ready("web", "30m"), 1);
}

#[test]
fn a_slow_startup_taint_that_is_not_declared_is_waited_for() {
    for (key, time) in [("node.cilium.io/agent-not-ready", "8m"), ("example.com/warming", "3m")] {
        let taint = format!("strayTaint: {{key: {key}, effect: NoSchedule, removedAfter: {time}}}");
        let run = scenario().at("0s", taint).with(deployment("web", 3, "cpu=500m")).run("15m");
        assert_eq!((run.ready("web", "15m"), run.instances.len()), (3, 1), "{key}");
    }
}

#[test]
fn an_interruption_is_handled_while_a_watch_is_broken() {
    let cluster = scenario().with(provisioner("general", &format!("requirements: [{SPOT_TOO}]")));
    let cluster = cluster.with(deployment("web", 1, "cpu=1")).at("5m", "watchBreak: {of: others, for: 20m}");
    let run = cluster.at("6m", "interrupt: {}").run("10m");
    assert_eq!((run.evictions.len(), run.ready("web", "8m")), (1, 1));
}

#[test]
fn moves_that_keep_failing_back_off_and_evict_nothing() {
    let cluster = scenario().with(provisioner("general", &format!("requirements: [{SPOT_TOO}]")));
    let cluster = cluster.with(deployment("web", 40, "cpu=1")).at("0s", "noCapacity: {capacityType: spot}");
    let run = cluster.run("8h");
    let backoffs = run.events_of(EventReason::ConsolidationBackingOff);
    assert!((3..=6).contains(&backoffs.len()) && run.evictions.is_empty(), "{backoffs:?}");
    assert!(run.status("general", "8h").consolidation_backoff.is_some());
}

#[test]
fn the_replacements_of_a_cancelled_move_are_given_back_before_they_take_a_pod() {
    let general = |names, budget| {
        let disruption = format!("{{waitToEmpty: 0s, budgets: [{{nodes: '{budget}'}}]}}");
        provisioner("general", &format!("requirements: [{}], disruption: {disruption}", types(names)))
    };
    let cluster = scenario().with(general("m5.2xlarge", 1)).with(deployment("web", 2, "cpu=1500m"));
    let cluster = cluster.at("5m", "bootTime: {time: 2m}").apply("10m", general("m5.large, m5.2xlarge", 1));
    let run = cluster.apply("11m", general("m5.large, m5.2xlarge", 0)).run("12m");
    assert!(run.said(EventReason::Disrupting, "the disruption that it was launched for is cancelled"));
    assert_eq!((run.offerings("10m30s").len(), run.offerings("11m10s").len()), (3, 1));
}

#[test]
fn no_pod_is_evicted_toward_a_replacement_that_keeps_a_taint() {
    let cluster = scenario().with(deployment("web", 2, "cpu=500m"));
    let run = cluster
        .at("5m", "strayTaint: {key: example.com/broken, effect: NoSchedule}")
        .at("5m", "newImage: {}")
        .run("1h");
    assert!(run.said(EventReason::DisruptionBlocked, "its replacement has kept a taint") && run.evictions.is_empty());
    assert!(run.series(|state| state.machines.len()).iter().all(|&(_, machines)| machines <= 2));
}

#[test]
fn a_roll_turns_to_another_provisioner_once_two_replacements_have_kept_a_taint() {
    let cluster = scenario().with(provisioner("second", "")).with(deployment("web", 2, "cpu=500m"));
    let cluster = cluster.apply("3m", provisioner("first", "weight: 10"));
    let cluster = cluster.at("4m", "strayTaint: {key: example.com/broken, effect: NoSchedule, provisioner: first}");
    let run = cluster.at("5m", "newImage: {}").run("90m");
    let launched = run.instances.iter().map(|it| it.request.provisioner.as_str()).collect::<Vec<_>>();
    assert_eq!((launched, run.evictions.len()), (vec!["second", "first", "first", "second"], 2));
}
