//! The simulated cluster behaves as Kubernetes does, with no daemon in it.

use itertools::Itertools;
use tenon_engine::{Cluster, ClusterError};
use tenon_model::fixture::ZONES;
use tenon_model::{Change, Scheduling};
use tenon_sim::State;

use crate::builder::{Builder, STORAGE, budget, daemon_set, deployment, node, scenario};
use crate::run::{pods, time};
use crate::script::{list_all, pod_of, run_script};

fn three_nodes() -> Builder {
    scenario().with(node("a", ZONES[0])).with(node("b", ZONES[1])).with(node("c", ZONES[2]))
}

/// The nodes of a workload's pods, as `aab`.
fn nodes_of(state: &State, workload: &str) -> String {
    pods(state, workload).filter_map(|pod| pod.node()).sorted().join("")
}

#[test]
fn the_scheduler_scatters_small_pods_so_that_a_large_one_finds_no_room() {
    let large = deployment("large", 1, "cpu=3500m");
    let run = three_nodes().with(deployment("small", 3, "cpu=1")).apply("1m", large).run_alone("2m");
    assert_eq!(nodes_of(&run.end, "small"), "abc");
    assert_eq!(pods(&run.end, "large").map(|pod| &pod.scheduling).collect_vec(), [&Scheduling::Unschedulable]);
}

#[test]
fn the_scheduler_follows_a_preference_against_the_emptiest_node() {
    let term =
        "{weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [b]}]}}";
    let likes_b = format!("affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    let run = three_nodes().with(deployment("web", 2, "cpu=1").pod(likes_b)).run_alone("1m");
    assert_eq!(nodes_of(&run.end, "web"), "bb");
}

#[test]
fn a_replica_set_removes_pending_pods_then_crowded_ones_then_young_ones() {
    let web = deployment("web", 2, "cpu=2");
    let run = three_nodes().with(web).scale("1h", "web", 8).scale("65m", "web", 6).scale("66m", "web", 3);
    let run = run.scale("67m", "web", 2).run_alone("68m");
    assert_eq!(nodes_of(&run.state("65m30s"), "web"), "aabbcc");
    assert_eq!(pods(&run.state("66m30s"), "web").count(), 3);
    assert!(run.end.pods.keys().eq(run.state("1m").pods.keys()));
}

#[test]
fn a_rollout_surges_so_that_a_lone_replica_is_never_missing() {
    let web = deployment("web", 1, "cpu=1").annotated("tenon.sh/surge-before-evict");
    let run = three_nodes().with(web).at("1m", "rollout: {workload: web}").run_alone("2m");
    assert_eq!(run.fewest_ready("web", "30s"), 1);
    assert_eq!((run.end.pods.len(), run.end.surging.len()), (1, 1));
    assert!(run.end.pods.keys().ne(run.state("30s").pods.keys()));
}

#[test]
fn an_unreachable_node_is_tainted_after_fifty_seconds_and_loses_its_pods_five_minutes_later() {
    let cluster = three_nodes().with(deployment("web", 3, "cpu=1")).with(daemon_set("agent", "cpu=100m"));
    let run = cluster.at("1m", "zoneOutage: {zone: us-east-1a, for: 10m}").run_alone("12m");
    assert_eq!(["109s", "111s", "6m45s", "7m"].map(|when| run.ready("web", when)), [3, 2, 2, 3]);
    assert_eq!(run.state("2m").nodes["a"].taints.len(), 2);
    assert_eq!(pods(&run.state("10m"), "web").filter(|pod| pod.is_deleting()).count(), 1);
    assert_eq!((run.end.nodes["a"].taints.len(), run.end.pods.len(), run.ready("agent", "12m")), (0, 6, 3));
}

#[test]
fn the_pods_of_a_deleted_node_are_collected_and_a_bare_one_does_not_come_back() {
    let bare = deployment("bare", 1, "cpu=1").kind("Pod").pod("nodeName: a");
    let cluster = three_nodes().with(bare).with(deployment("batch", 3, "cpu=3").kind("Job"));
    let run = cluster.at("1m", "delete: {kind: Node, name: a}").run_alone("2m");
    assert_eq!(nodes_of(&run.state("90s"), "batch"), "abc");
    assert_eq!((nodes_of(&run.end, "batch"), run.pending(), pods(&run.end, "bare").count()), ("bc".into(), 1, 0));
}

#[test]
fn a_stateful_pod_keeps_its_name_and_the_zone_of_its_volume() {
    let roomy = |name, zone| node(name, zone).replace("pods: 110", "pods: 110, attachable-volumes-aws-ebs: 25");
    let cluster = scenario().with(STORAGE).with(roomy("a", ZONES[0])).with(deployment("db", 1, "cpu=1").with_volume());
    let run = cluster.apply("1m", roomy("b", ZONES[1])).at("2m", "delete: {kind: Node, name: a}").run_alone("5m");
    assert_eq!(run.state("1m").nodes["a"].attached_volumes, 1);
    assert_eq!(run.end.pending().map(|pod| pod.key.to_string()).collect_vec(), ["default/db-0"]);
}

#[test]
fn a_budget_lets_one_pod_go_at_a_time_and_two_budgets_let_none() {
    let cluster = three_nodes().with(deployment("web", 3, "cpu=1")).with(budget("web", "web", "maxUnavailable: 1"));
    let evict_all = |cluster: &Builder| {
        run_script(cluster, "1m", async |client| {
            for pod in list_all(&client).await.into_iter().filter_map(pod_of) {
                assert!(matches!(client.evict(&pod).await, Ok(()) | Err(ClusterError::Refused(_))));
            }
        })
    };
    assert_eq!(evict_all(&cluster).evictions.len(), 1);
    assert_eq!(evict_all(&cluster.with(budget("twin", "web", "minAvailable: 0"))).evictions.len(), 0);
}

#[test]
fn a_watch_reports_late_while_it_lags_and_says_when_it_is_broken() {
    use futures::StreamExt;
    let cluster = scenario().with(deployment("web", 0, "cpu=1")).at("1m", "watchLag: {delay: 30s, of: pods, for: 5s}");
    let cluster = cluster.scale("1m", "web", 1).at("2m", "watchBreak: {for: 1m}");
    let run = run_script(&cluster, "4m", async |client| {
        let start = tokio::time::Instant::now() - time("10s").unsigned_abs();
        let events = client.watch().map(|change| (start.elapsed().as_secs(), pod_of(change.clone()).is_some(), change));
        let events: Vec<_> = events.skip(2).take(4).collect().await;
        assert!(matches!(
            events[..],
            [(90, true, _), (90, true, _), (120, _, Change::Stale), (180, _, Change::Synced)]
        ));
    });
    assert_eq!(run.violations, []);
}

#[test]
fn a_cordon_keeps_off_workload_pods_and_no_daemon_set() {
    let cordoned = node("a", ZONES[0]).replace("status:", "spec: {unschedulable: true}, status:");
    let cluster = scenario().with(cordoned).with(deployment("web", 1, "cpu=1")).with(daemon_set("agent", "cpu=100m"));
    let run = cluster.with(daemon_set("huge", "cpu=5")).run_alone("1m");
    assert_eq!((run.ready("agent", "1m"), run.pending(), run.end.pending_daemon_pods().count()), (1, 1, 1));
}

#[test]
fn the_scheduler_takes_a_node_with_a_soft_taint_only_when_the_others_are_full() {
    let taint = "spec: {taints: [{key: example.com/old, effect: PreferNoSchedule}]}, status:";
    let cluster = scenario().with(node("a", ZONES[0]).replace("status:", taint)).with(node("b", ZONES[1]));
    let run = cluster.with(deployment("web", 4, "cpu=1")).scale("1m", "web", 5).run_alone("2m");
    assert_eq!([&run.state("50s"), &run.end].map(|state| nodes_of(state, "web")), ["bbbb", "abbbb"]);
}

#[test]
fn a_lagging_scheduler_binds_to_a_node_that_has_just_been_tainted() {
    let tainted = node("a", ZONES[0]).replace("status:", "spec: {taints: [{key: a, effect: NoSchedule}]}, status:");
    let cluster = scenario().with(node("a", ZONES[0])).with(deployment("web", 0, "cpu=1"));
    let pending = |cluster: Builder| cluster.apply("60s", &tainted).scale("61s", "web", 1).run_alone("2m").pending();
    assert_eq!(pending(cluster.clone()), 1);
    assert_eq!(pending(cluster.at("30s", "schedulerLag: {delay: 3s, of: nodes}")), 0);
}

#[test]
fn the_pods_of_a_recurring_job_end_by_themselves() {
    let cluster = three_nodes().with(deployment("report", 0, "cpu=1").kind("Job"));
    let run = cluster.at("1m", "runJob: {workload: report, pods: 2, runTime: 1m, every: 5m, for: 8m}").run_alone("15m");
    assert_eq!(["90s", "3m", "390s", "690s"].map(|when| run.ready("report", when)), [2, 0, 2, 0]);
}

#[test]
fn a_sidecar_enlarges_the_pods_of_a_daemon_set_and_not_its_template() {
    let cluster = scenario().with(daemon_set("agent", "cpu=100m")).apply("1m", node("a", ZONES[0]));
    let run = cluster.at("0s", "injectSidecar: {daemonSet: agent, requests: {cpu: 5}}").run_alone("2m");
    assert_eq!(run.end.pending_daemon_pods().count(), 1);
    assert!(run.end.daemon_sets.values().all(|template| template.requests.fits_in(&run.end.nodes["a"].allocatable)));
}

#[test]
fn a_node_from_the_files_can_become_unreachable() {
    let run = three_nodes().at("1m", "unreachable: {node: b, for: 5m}").run_alone("7m");
    assert_eq!(["50s", "2m", "7m"].map(|when| run.state(when).nodes["b"].ready), [true, false, true]);
}
