//! Moving the pods of another manager's nodes to tenon's.

use itertools::Itertools;
use tenon_model::{EventReason, Node, Phase, Price};
use tenon_policy::{Identity, reconstruct, take_over_progress};
use tenon_sim::{AvailabilityReport, START};

use crate::builder::{Builder, budget, deployment, provisioner, scenario};
use crate::run::{Run, time};

const TAKE_OVER: &str = "takeOver: {nodeSelector: {owner: other}}";
const KARPENTER: &str = "karpenter.sh/nodepool: general";

/// An m5.2xlarge of another manager, with further `labels`.
fn foreign(index: u32, labels: &str) -> String {
    let zone = ["a", "b", "c"][index as usize % 3];
    format!(
        "{{apiVersion: v1, kind: Node, metadata: {{name: old-{index}, labels: {{owner: other, {labels}, \
         kubernetes.io/hostname: old-{index}, topology.kubernetes.io/zone: us-east-1{zone}, \
         node.kubernetes.io/instance-type: m5.2xlarge, karpenter.sh/capacity-type: on-demand}}}}, \
         spec: {{providerID: 'aws:///z/i-old{index}'}}, status: {{allocatable: {{cpu: 7900m, memory: 29Gi, pods: 58}}}}}}"
    )
}

/// Services of 20 replicas each, under budgets that let two of them go.
fn services(cluster: Builder, count: u32) -> Builder {
    (0..count).fold(cluster, |cluster, index| {
        let name = format!("service-{index}");
        let requests = format!("cpu={}m memory={}Mi", 100 + index % 5 * 100, 256 << (index % 3));
        cluster.with(deployment(&name, 20, &requests)).with(budget(&name, &name, "maxUnavailable: 2"))
    })
}

/// Two pods for each of so many `nodes`' CPUs, and a Provisioner that starts to take them over after two minutes.
fn cluster(nodes: u32, labels: &str, settings: &str) -> Builder {
    let cluster = (0..nodes).fold(scenario(), |cluster, index| cluster.with(foreign(index, labels)));
    let cluster = services(cluster, nodes / 2).with(provisioner("general", ""));
    cluster.apply("2m", provisioner("general", &format!("{TAKE_OVER}, {settings}")))
}

fn old_nodes(run: &Run) -> Vec<&Node> {
    run.end.nodes.values().map(|node| &**node).filter(|node| node.meta.name.starts_with("old-")).collect()
}

fn assert_moved_well(nodes: u32, cluster: &Builder) {
    let (run, pods) = (cluster.run("2h"), nodes as usize * 10);
    let fresh = services(scenario(), nodes / 2).run("3m").dollars("3m");
    assert_eq!((old_nodes(&run).len(), run.pending()), (0, 0));
    assert!((pods..=pods * 11 / 10).contains(&run.evictions.len()), "{} evictions", run.evictions.len());
    assert!(run.dollars("2h") <= fresh * 1.05, "{} against {fresh}", run.dollars("2h"));
    let availability = AvailabilityReport::of(&run);
    assert!(availability.workloads.values().all(|it| it.below_budget.is_zero() && it.down.is_zero()));
    assert_eq!(run.foreign_price(time("1m")), Price::try_from(0.384).unwrap() * nodes);
    assert_eq!(run.events_of(EventReason::TakenOver).len(), nodes as usize);
}

#[test]
fn three_hundred_nodes_move_with_one_eviction_a_pod_to_the_layout_of_a_fresh_plan_despite_restarts() {
    let restarts = ["130s", "150s", "4m", "7m"];
    assert_moved_well(300, &restarts.iter().fold(cluster(300, KARPENTER, ""), |it, at| it.at(at, "restart: {}")));
}

#[test]
fn a_small_cluster_moves_as_well() {
    assert_moved_well(20, &cluster(20, KARPENTER, "").ending_at_rest());
}

#[test]
fn a_node_group_keeps_its_empty_nodes_which_are_listed_with_their_cost_and_a_command() {
    let run = cluster(4, "eks.amazonaws.com/nodegroup: batch", "").run("30m");
    assert!(old_nodes(&run).iter().all(|node| node.is_cordoned() && node.taints.len() == 1));
    let snapshot = reconstruct(run.journal.iter().map(|(_, change)| change.clone()), START + run.duration);
    let progress = take_over_progress(&snapshot, Identity::default(), START + run.duration).remove(0);
    assert_eq!((progress.remaining, progress.emptied.len()), (0, 4));
    assert_eq!(progress.emptied[0].cost_per_hour, Price::try_from(0.384).ok());
    assert!(progress.emptied[0].command.contains("--instance-id i-old0 --should-decrement"));
}

#[test]
fn taking_the_field_away_uncordons_what_is_not_empty() {
    let run = cluster(20, "eks.amazonaws.com/nodegroup: batch", "").apply("4m", provisioner("general", "")).run("20m");
    let has_pods = |node: &&Node| run.end.pods.values().any(|pod| pod.node() == Some(&node.meta.name));
    let (busy, empty): (Vec<_>, Vec<_>) = old_nodes(&run).into_iter().partition(has_pods);
    assert!(!busy.is_empty() && busy.iter().all(|node| node.taints.is_empty() && node.take_over.is_none()));
    assert!(empty.iter().any(|node| node.is_cordoned()));
    let mut later = run.evictions.iter().filter(|(at, _)| *at > time("245s")).filter_map(|(_, pod)| pod.node());
    assert!(later.all(|node| !node.starts_with("old-")) && run.pending() == 0);
}

#[test]
fn a_provisioner_that_cannot_launch_evicts_nothing_and_cordons_nothing() {
    let run = cluster(4, KARPENTER, "").at("0s", "refuseLaunches: {}").run("40m");
    assert!(run.evictions.is_empty() && old_nodes(&run).iter().all(|node| !node.is_cordoned()));
}

#[test]
fn a_protected_pod_keeps_its_node_alone_and_the_record_says_so() {
    let pinned = deployment("pinned", 1, "cpu=100m").pods_annotated("karpenter.sh/do-not-disrupt");
    let run = cluster(4, KARPENTER, "").with(pinned).run("1h");
    let record = old_nodes(&run).into_iter().exactly_one().unwrap().take_over.clone().unwrap();
    assert!(
        record.status.phase == Phase::Running && record.status.message.contains("is annotated not to be disrupted")
    );
    assert!(run.launches().iter().all(|&at| at < 1200.0));
}

#[test]
fn a_pace_also_limits_how_much_room_is_bought_ahead() {
    let run = cluster(12, KARPENTER, "disruption: {budgets: [{nodes: 3, per: 1h, reasons: [TakenOver]}]}").run("90m");
    assert_eq!(old_nodes(&run).len(), 6);
    assert!(run.dollars("30m") < run.dollars("90m"));
}

#[test]
fn budgets_that_name_only_karpenters_reasons_leave_the_default_cap() {
    let budgets = "disruption: {budgets: [{nodes: 50%, reasons: [Empty, Underutilized, Drifted]}]}";
    let run = cluster(8, KARPENTER, budgets).run("1h");
    let is_draining = |node: &Node| node.take_over.as_ref().is_some_and(|it| it.status.phase == Phase::Draining);
    let draining = run.series(|state| state.nodes.values().filter(|node| is_draining(node)).count());
    assert!(draining.iter().all(|&(_, count)| count <= 2) && old_nodes(&run).is_empty(), "{draining:?}");
}

#[test]
fn a_node_of_another_provisioner_is_no_reason_to_cordon() {
    let other = provisioner("other", "replicas: 1, taints: [{key: other, effect: NoSchedule}]");
    let run = cluster(4, KARPENTER, "").with(other).at("110s", "neverRegister: {}").run("40m");
    let cordoned = run.series(|state| state.nodes.values().any(|node| node.take_over.is_some() && node.is_cordoned()));
    assert!(run.end.nodes.len() == 5 && cordoned.iter().all(|(_, any)| !any), "{cordoned:?}");
}
