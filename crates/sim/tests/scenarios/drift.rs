//! Replacing nodes that no longer match their Provisioner.

use tenon_model::EventReason;

use crate::builder::{Builder, deployment, node, provisioner, scenario, types};

fn general(instance_types: &str, fields: &str) -> String {
    provisioner(
        "general",
        &format!("requirements: [{}], disruption: {{budgets: [{{nodes: 100%}}]}}, {fields}", types(instance_types)),
    )
}

fn four_nodes() -> Builder {
    scenario().with(general("m5.large", "weight: 0")).with(deployment("web", 4, "cpu=1"))
}

#[test]
fn each_field_that_a_node_was_made_from_rolls_it_and_is_named() {
    for (changed, named) in [
        (general("r5.large", "weight: 0"), "no longer meets the requirement"),
        (general("m5.large", "kubelet: {maxPods: 20}"), "spec.kubelet has changed"),
        (general("m5.large", "labels: {team: web}"), "spec.labels has changed"),
        (general("m5.large", "aws: {volumeSize: 50Gi}"), "spec.aws.volumeSize has changed"),
        (general("m5.large", "aws: {imageFamily: Bottlerocket}"), "spec.aws.imageFamily has changed"),
    ] {
        let run = four_nodes().apply("10m", changed).ending_at_rest().run("45m");
        assert!(run.said(EventReason::Disrupting, named), "{named}");
        assert_eq!((run.endings().len(), run.launches().len()), (4, 8), "{named}");
    }
}

#[test]
fn a_restart_and_changes_that_leave_a_node_as_it_is_roll_nothing() {
    let harmless = general("m5.large, m5.xlarge", "weight: 5, limits: {cpu: 100}, aws: {tags: {owner: web}}");
    let run = four_nodes().apply("10m", harmless).at("20m", "restart: {}").run("1h");
    assert!(!run.said(EventReason::Disrupting, "has changed") && !run.said(EventReason::Disrupting, "requirement"));
}

#[test]
fn a_new_image_is_tried_on_one_node_before_the_rest_follow() {
    let run = four_nodes().at("10m", "newImage: {}").run("40m");
    let (launches, canary_ready) = (run.launches(), run.events_of(EventReason::Ready)[4].0);
    assert!(run.said(EventReason::Disrupting, "has been superseded"));
    assert!(
        launches[4] < canary_ready && launches[5] > canary_ready && launches[7] - launches[5] < 5.0,
        "{launches:?}"
    );
}

#[test]
fn a_replacement_that_never_becomes_ready_stops_the_roll() {
    let run = four_nodes().at("10m", "newImage: {}").at("10m", "neverRegister: {}").run("3h");
    assert!(run.evictions.is_empty() && run.said(EventReason::DisruptionBlocked, "new nodes are failing"));
    let most_machines = run.series(|state| state.machines.len()).into_iter().map(|(_, count)| count).max();
    assert_eq!((most_machines, run.fewest_ready("web", "5m")), (Some(5), 4));
}

#[test]
fn a_node_that_is_adopted_while_its_provisioner_is_invalid_has_not_drifted() {
    let cluster = scenario().with(provisioner("general", "")).with(deployment("web", 1, "cpu=1"));
    let cluster = cluster.at("2m", "invalidate: {provisioner: general}").at("2m", "loseMachine: {}");
    let run = cluster.apply("8m", provisioner("general", "")).run("15m");
    assert_eq!((run.state("7m").machines.len(), run.instances.len(), run.evictions.len()), (1, 1, 0));
}

#[test]
fn replicas_that_a_spread_keeps_pending_do_not_hold_up_a_roll() {
    let general = |version: u32| provisioner("general", &format!("labels: {{version: v{version}}}"));
    let not_in_c = "{matchExpressions: [{key: topology.kubernetes.io/zone, operator: NotIn, values: [us-east-1c]}]}";
    let affinity = format!(
        "{{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{not_in_c}]}}}}}}"
    );
    let spread = "{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, \
        nodeAffinityPolicy: Ignore, labelSelector: {matchLabels: {app: web}}}";
    let web =
        deployment("web", 4, "cpu=1500m").pod(format!("affinity: {affinity}, topologySpreadConstraints: [{spread}]"));
    let run = scenario().with(general(1)).with(node("own", "us-east-1c")).with(web).apply("10m", general(2)).run("1h");
    let versions = run.end.nodes.values().filter_map(|node| node.labels.get("version")).collect::<Vec<_>>();
    assert!(versions.iter().all(|version| *version == "v2"), "{versions:?}");
    assert_eq!((run.launches().len(), run.ready("web", "1h")), (4, 2));
}
