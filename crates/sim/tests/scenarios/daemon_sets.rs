//! Every DaemonSet runs on every node that it belongs on.

use tenon_model::EventReason;

use crate::builder::{Builder, daemon_set, deployment, provisioner, scenario, types};
use crate::run::pods;

fn general(instance_types: &str) -> Builder {
    scenario().with(provisioner("general", &format!("requirements: [{}]", types(instance_types))))
}

#[test]
fn a_new_node_and_a_replacement_have_their_daemon_before_any_other_pod() {
    let cluster = general("m5.large").with(daemon_set("agent", "cpu=700m")).with(deployment("web", 3, "cpu=900m"));
    let run = cluster.at("0s", "bootTime: {time: 30s, jitter: 90s}").at("10m", "newImage: {}").run("30m");
    let without_daemon = run.series(|state| {
        let has_daemon = |node| pods(state, "agent").any(|pod| pod.node() == Some(node));
        pods(state, "web").filter_map(|pod| pod.node()).filter(|&node| !has_daemon(node)).count()
    });
    assert!(without_daemon.iter().all(|&(_, count)| count == 0), "{without_daemon:?}");
    assert_eq!((run.instances.len(), run.ready("web", "30m")), (6, 3));
}

#[test]
fn a_pod_with_an_affinity_to_a_daemon_gets_one_node() {
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: agent}}}";
    let affinity = format!("affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    let cluster = general("m5.large").with(daemon_set("agent", "cpu=100m"));
    let run = cluster.with(deployment("relay", 1, "cpu=100m").pod(affinity)).run("10m");
    assert_eq!((run.ready("relay", "1m"), run.instances.len()), (1, 1));
}

#[test]
fn full_nodes_are_replaced_when_a_daemon_set_is_added() {
    let cluster = general("m5.large, m5.xlarge").with(deployment("web", 1, "cpu=1800m")).scale("2m", "web", 2);
    let run = cluster.apply("10m", daemon_set("agent", "cpu=500m")).ending_at_rest().run("2h");
    assert!(run.said(EventReason::Disrupting, "no room for the pod of DaemonSet default/agent"));
    assert_eq!((run.state("11m").pending_daemon_pods().count(), run.end.pending_daemon_pods().count()), (2, 0));
}

#[test]
fn a_daemon_set_that_fits_no_node_is_reported_and_replaces_nothing() {
    let cluster = general("m5.large").with(deployment("web", 1, "cpu=1"));
    let run = cluster.apply("10m", daemon_set("agent", "cpu=3")).run("40m");
    assert!(run.said(EventReason::DisruptionBlocked, "no room for the pod of DaemonSet default/agent"));
    assert_eq!((run.instances.len(), run.evictions.len()), (1, 0));
}

#[test]
fn room_is_kept_for_what_a_webhook_adds_to_a_daemons_pods() {
    let cluster = general("m5.large").with(daemon_set("agent", "cpu=100m")).with(deployment("web", 1, "cpu=500m"));
    let cluster = cluster.at("0s", "injectSidecar: {daemonSet: agent, requests: {cpu: 600m}}");
    let run = cluster.scale("5m", "web", 8).run("10m");
    assert_eq!((run.ready("web", "6m"), run.instances.len(), run.end.pending_daemon_pods().count()), (8, 4, 0));
}
