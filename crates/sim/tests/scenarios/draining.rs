//! Draining a node, and the gate that every voluntary disruption passes first.

use itertools::Itertools;
use tenon_model::{EventReason, Phase, Taint, label};
use tenon_sim::Call;

use crate::builder::{
    Builder, STORAGE, budget, daemon_set, deployment, node, provisioner, scenario, tolerates_hold, types,
};
use crate::run::{Run, time};

/// m5.large nodes that take one pod of 1 CPU each, and that drift when a new image is released at 10m.
fn rolling(disruption: &str) -> Builder {
    let fields = format!("requirements: [{}], disruption: {{{disruption}}}", types("m5.large"));
    scenario().with(provisioner("general", &fields)).at("10m", "newImage: {}")
}

fn evicted(run: &Run) -> Vec<&str> {
    run.evictions.iter().map(|(_, pod)| pod.shape.workload.key.name.as_str()).collect()
}

fn most_disrupted(run: &Run) -> usize {
    let leaving = run.series(|state| state.machines.values().filter(|it| it.status.phase.is_leaving()).count());
    leaving.into_iter().map(|(_, count)| count).max().unwrap_or(0)
}

#[test]
fn a_deleted_node_is_replaced_tainted_taken_out_of_load_balancers_drained_and_only_then_terminated() {
    let run = scenario().with(deployment("web", 1, "cpu=1")).at("10m", "deleteNode: {}").ending_at_rest().run("40m");

    let first = run.instances[0].id.clone();
    let cordoned = run.series(|state| {
        state.node_of(&first).is_some_and(|node| {
            node.taints.contains(&Taint::leaving()) && node.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS)
        })
    });
    let (cordoned_at, _) = cordoned.into_iter().find(|&(_, cordoned)| cordoned).unwrap();
    let steps = [
        run.events_of(EventReason::Ready)[1].0,
        cordoned_at.as_secs_f64(),
        run.times_of(Call::Evict)[0],
        run.endings()[0],
    ];
    assert!(steps.map(|at| (at * 10.0).round()).is_sorted(), "{steps:?}");
    assert_eq!(
        (run.launches().len(), run.times_of(Call::Bind).len()),
        (2, 2),
        "the replacement pod is bound to the new node"
    );
}

#[test]
fn critical_pods_go_after_the_others_and_daemons_after_them() {
    let critical = deployment("dns", 1, "cpu=900m").pod("priorityClassName: system-cluster-critical");
    let run = scenario().with(critical).with(deployment("web", 1, "cpu=100m")).with(daemon_set("logs", "cpu=50m"));
    assert_eq!(evicted(&run.at("10m", "deleteNode: {}").run("20m")), ["web", "dns", "logs"]);
}

#[test]
fn an_instance_outlives_the_attachment_of_its_volumes() {
    let run = scenario()
        .with(STORAGE)
        .with(deployment("db", 1, "cpu=1").with_volume())
        .at("10m", "deleteNode: {}")
        .run("20m");
    let first = run.instances[0].id.clone();
    let attached = run.series(|state| state.node_of(&first).is_some_and(|node| node.attached_volumes > 0));
    let (detached_at, _) = *attached.last().unwrap();
    assert!(attached.iter().any(|&(_, attached)| attached) && detached_at.as_secs_f64() < run.endings()[0]);
    assert_eq!(run.ready("db", "20m"), 1);
}

#[test]
fn a_restart_in_mid_drain_carries_on() {
    let run = scenario()
        .with(deployment("web", 3, "cpu=500m"))
        .with(budget("web", "web", "minAvailable: 3"))
        .at("10m", "deleteNode: {}")
        .at("12m", "restart: {}")
        .apply("14m", budget("web", "web", "minAvailable: 2"))
        .ending_at_rest()
        .run("1h");
    assert!(run.state("13m").machines.values().any(|machine| machine.status.phase == Phase::Draining));
    assert!(run.said(EventReason::DisruptionBlocked, "PodDisruptionBudget default/web"));
    assert_eq!((run.launches().len(), run.endings().len(), run.fewest_ready("web", "5m")), (2, 1, 2));
}

#[test]
fn the_daemons_own_node_goes_last_and_the_next_leader_finishes_its_drain() {
    let run = rolling("")
        .with(deployment("web", 3, "cpu=1"))
        .with(deployment("tenon", 1, "cpu=1"))
        .at("5m", "hostDaemon: {workload: tenon}")
        .ending_at_rest()
        .run("1h");
    assert_eq!(evicted(&run), ["web", "web", "web", "tenon"]);
    assert_eq!(run.endings().len(), 4);
}

#[test]
fn a_budget_caps_the_nodes_that_leave_at_once_by_count_or_percentage() {
    for (nodes, most) in [("\"2\"", 2), ("25%", 3)] {
        let run = rolling(&format!("budgets: [{{nodes: {nodes}}}]")).with(deployment("web", 9, "cpu=1")).run("40m");
        assert_eq!((most_disrupted(&run), run.endings().len()), (most, 9), "{nodes}");
    }
}

#[test]
fn a_scheduled_budget_blocks_disruption_until_its_window_ends_in_its_own_time_zone() {
    // The run starts at 01:00 in Berlin.
    let window = "budgets: [{nodes: \"0\", schedule: \"0 1 * * mon\", duration: 2h, timeZone: Europe/Berlin}]";
    let run = rolling(window).with(deployment("web", 1, "cpu=1")).run("3h");
    assert!(run.said(EventReason::DisruptionBlocked, "the disruption budget allows no node to be removed now"));
    assert!((7200.0..7320.0).contains(&run.launches()[1]), "{:?}", run.launches());
}

#[test]
fn each_autoscalers_annotation_keeps_a_node_and_the_others_go_on() {
    for key in ["tenon.sh/do-not-disrupt", "karpenter.sh/do-not-disrupt"] {
        let run = rolling("")
            .with(deployment("web", 2, "cpu=1"))
            .with(deployment("batch", 1, "cpu=1").pods_annotated(key))
            .run("40m");
        assert_eq!(evicted(&run), ["web", "web"], "{key}");
        assert!(run.said(EventReason::DisruptionBlocked, "is annotated not to be disrupted"));
    }
    let run = rolling("").with(deployment("web", 3, "cpu=1")).at("5m", "protect: {nodes: 1}").run("40m");
    assert_eq!(run.endings().len(), 2);
    assert!(run.said(EventReason::DisruptionBlocked, "the node is annotated"));
}

#[test]
fn a_pod_under_two_budgets_or_under_one_that_cannot_be_met_keeps_only_its_own_node() {
    let run = rolling("")
        .with(deployment("web", 2, "cpu=1"))
        .with(deployment("twice", 1, "cpu=1"))
        .with(budget("one", "twice", "maxUnavailable: 1"))
        .with(budget("other", "twice", "maxUnavailable: 1"))
        .with(deployment("stuck", 1, "cpu=1"))
        .with(budget("stuck", "stuck", "minAvailable: 1"))
        .run("40m");
    assert_eq!((evicted(&run), run.launches().len()), (vec!["web", "web"], 6));
    assert!(run.said(EventReason::DisruptionBlocked, "more than one PodDisruptionBudget (default/one, default/other)"));
    assert!(run.said(EventReason::DisruptionBlocked, "PodDisruptionBudget default/stuck allows no eviction"));
}

#[test]
fn a_voluntary_drain_that_stalls_is_cancelled_and_its_node_serves_again() {
    let run = rolling("")
        .with(deployment("web", 1, "cpu=1"))
        .apply("10m30s", budget("web", "web", "minAvailable: 1"))
        .run("35m");
    assert!(run.said(EventReason::DisruptionBlocked, "disruption cancelled: PodDisruptionBudget default/web"));
    let node = run.end.nodes.values().exactly_one().unwrap();
    assert!(node.taints == [Taint::outdated()] && !node.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS));
    assert_eq!(run.fewest_ready("web", "5m"), 1);
}

#[test]
fn a_lone_replica_has_a_running_replacement_pod_first_if_its_deployment_asks() {
    let lone = deployment("web", 1, "cpu=1");
    assert_eq!(rolling("").with(&lone).run("30m").fewest_ready("web", "5m"), 0);

    let run = rolling("").with(lone.annotated(label::SURGE)).with(budget("web", "web", "minAvailable: 1")).run("30m");
    assert_eq!((run.fewest_ready("web", "5m"), run.launches().len(), run.endings().len()), (1, 2, 1));
}

#[test]
fn a_deleted_provisioners_nodes_leave_one_by_one_and_only_if_their_pods_have_somewhere_to_go() {
    let old = provisioner("old", &format!("weight: 1, requirements: [{}]", types("m5.large")));
    let deleted =
        scenario().with(old).with(deployment("web", 4, "cpu=1")).at("10m", "delete: {kind: Provisioner, name: old}");
    let run = deleted.apply("30m", provisioner("new", "")).run("1h");

    assert!(run.said(EventReason::DisruptionBlocked, "would have nowhere to go"));
    assert_eq!(run.running(time("30m")).count(), 4);
    assert!(run.end.machines.values().all(|machine| machine.provisioner() == "new"));
    assert_eq!((most_disrupted(&run), run.fewest_ready("web", "5m")), (1, 3));
}

#[test]
fn at_the_limit_a_node_stays_unless_its_provisioner_says_to_drain_first() {
    let at_limit = |choice| {
        let fields = format!("limits: {{nodes: 1}}, disruption: {{atLimit: {choice}}}");
        scenario()
            .with(provisioner("general", &fields))
            .with(deployment("web", 1, "cpu=1"))
            .at("10m", "newImage: {}")
            .run("30m")
    };
    let waiting = at_limit("Wait");
    assert!(waiting.endings().is_empty() && waiting.said(EventReason::DisruptionBlocked, "limit"));

    let draining = at_limit("DrainFirst");
    assert!(draining.endings()[0] <= draining.launches()[1]);
    assert_eq!(draining.ready("web", "30m"), 1);
}

#[test]
fn a_pod_that_tolerates_everything_is_not_evicted_over_and_over() {
    let run = rolling("").with(deployment("web", 1, "cpu=1").pod("tolerations: [{operator: Exists}]")).run("30m");
    assert_eq!((run.evictions.len(), run.endings().len(), run.ready("web", "30m")), (1, 1, 1));
}

#[test]
fn a_daemon_sets_budget_does_not_stall_a_drain_that_is_otherwise_done() {
    let guarded = rolling("").with(daemon_set("logs", "cpu=50m")).with(budget("logs", "logs", "minAvailable: 5"));
    let run = guarded.with(deployment("web", 1, "cpu=1")).run("15m");
    assert_eq!((evicted(&run), run.endings().len()), (vec!["web"], 1));
}

#[test]
fn a_hold_does_not_keep_out_a_replacement_pod_that_only_another_scheduler_can_place() {
    let run = rolling("").with(deployment("web", 2, "cpu=500m").pod("schedulerName: other"));
    let run = run.with(budget("web", "web", "minAvailable: 1")).run("15m");
    assert_eq!((run.endings().len(), run.ready("web", "13m")), (1, 2));
}

#[test]
fn a_disruption_is_cancelled_if_a_freeze_begins_before_its_drain() {
    let freeze = "budgets: [{nodes: \"0\", schedule: \"12 0 * * *\", duration: 1h}]";
    let run = rolling(freeze).with(deployment("web", 1, "cpu=1")).at("5m", "bootTime: {time: 5m}").run("30m");
    assert!(
        run.evictions.is_empty()
            && run.said(EventReason::DisruptionBlocked, "cancelled: the disruption budget allows no node")
    );
}

#[test]
fn a_surge_pod_gets_room_in_a_zone_that_its_spread_allows() {
    let zones = "{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b]}";
    let web = deployment("web", 1, "cpu=5").spread_over_zones().annotated("tenon.sh/surge-before-evict");
    let cluster = scenario().with(provisioner("general", &format!("requirements: [{zones}]"))).with(web);
    let cluster = ["b", "c", "d"].iter().fold(cluster, |cluster, name| cluster.with(node(name, "us-east-1b")));
    let run = cluster.at("2m", "newImage: {}").run("10m");
    assert_eq!((run.launches().len(), run.endings().len(), run.fewest_ready("web", "2m")), (2, 1, 1));
}

#[test]
fn a_node_that_comes_up_while_its_termination_waits_is_drained_first() {
    let cluster = scenario()
        .with(provisioner("general", "seating: false, registrationTimeout: 2m"))
        .with(deployment("web", 1, "cpu=1"));
    let cluster =
        cluster.at("0s", "bootTime: {time: 4m, jitter: 0s, for: 10s}").at("0s", "failTerminations: {for: 8m}");
    let run = cluster.apply("200s", tolerates_hold()).at("200s", "trip: {fault: stall, call: patchNode}").run("12m");
    assert_eq!((run.evictions.len(), run.endings().len()), (1, 1));
}
