//! The daemon takes over a cluster from version 0.1.0.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenon_model::{EventReason, LaunchRequest, Machine, Phase};
use tenon_testbed::{BootSettings, PATIENCE, Testbed, eventually, throughout, within};

use crate::fixtures::{TENON, assert_none_removed, name, store, stored_objects};

const ARRIVING: [&str; 4] = ["general-notyets-0", "general-registering", "general-initializing", "general-seating"];
const RUNNING: [&str; 3] = ["general-running", "general-cancelled", "full-running"];
const LEAVING: [&str; 5] =
    ["general-replacing", "general-draining", "general-detaching", "general-terminating", "general-gone"];
/// A copy of `general-running` with an old image. That it is replaced shows that the daemon has looked for drift.
const OUTDATED: &str = "general-outdated";

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]}
";

/// A testbed whose cluster has the Deployment `web`.
async fn testbed() -> Testbed {
    let mut catalog = tenon_api::built_in_catalog();
    catalog.instance_types.retain(|sold| ["m5.large", "m5.xlarge"].contains(&sold.name.as_str()));
    let testbed = Testbed::start(TENON, catalog, BootSettings::default()).await;
    testbed.plane.apply(WEB).await;
    testbed
}

/// The same, with a Provisioner `general` that can launch.
pub(crate) async fn testbed_with_provisioner(mut spec: Value) -> Testbed {
    let testbed = testbed().await;
    spec["aws"]["instanceProfile"] = json!("nodes");
    let metadata = json!({"name": "general"});
    let general = json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": metadata, "spec": spec});
    testbed.plane.apply(&general.to_string()).await;
    testbed
}

#[tokio::test]
async fn every_machine_carries_on_from_its_phase_and_none_drifts() {
    let testbed = testbed().await;
    restore_cluster(&testbed).await;
    let (before, full) = (testbed.machines().await, testbed.provisioner("full").await.status);
    let _daemon = testbed.daemon();

    eventually("the arriving Machines run, and the leaving ones are gone", async || {
        let machines = testbed.machines().await;
        let phase = |name| find(&machines, name).map(|machine| machine.status.phase);
        ARRIVING.map(phase) == [Some(Phase::Running); 4] && LEAVING.map(phase) == [None; 5] && phase(OUTDATED).is_none()
    })
    .await;
    testbed.await_running("web", 1).await;
    let after = testbed.await_settled().await;
    for machine in &before {
        let Some(id) = machine.instance_id() else { continue };
        let kept = find(&after, machine.name());
        assert!(kept.is_none_or(|kept| kept.instance_id() == Some(id)), "{}", machine.name());
        assert_eq!(testbed.cloud.instance(id).unwrap().is_running(), kept.is_some(), "{}", machine.name());
    }

    throughout(Duration::from_secs(5), "no other Machine is disrupted", async || {
        let machines = testbed.machines().await;
        RUNNING
            .iter()
            .all(|name| find(&machines, name).map(|it| &it.status) == find(&before, name).map(|it| &it.status))
            && ARRIVING.iter().all(|name| find(&machines, name).is_some_and(|it| it.status.phase == Phase::Running))
    })
    .await;
    let events = [testbed.events(EventReason::Disrupting).await, testbed.events(EventReason::DisruptionBlocked).await];
    let is_about = |name: &str| events.iter().flatten().any(|event| event.starts_with(&format!("Machine/{name}:")));
    assert!(is_about(OUTDATED) && !ARRIVING.into_iter().chain(RUNNING).any(is_about), "{events:#?}");

    let status = testbed.provisioner("full").await.status;
    assert_eq!((status.backoff, status.unavailable.quotas), (full.backoff, full.unavailable.quotas));
    let taints = testbed.nodes().await.into_iter().flat_map(|node| node.taints).map(|taint| taint.key.to_string());
    assert_eq!(taints.collect::<Vec<_>>(), ["dedicated"]);
}

#[tokio::test]
async fn nodes_and_instances_get_the_released_labels_annotations_taints_and_tags() {
    let testbed = testbed_with_provisioner(json!({"disruption": {"maxAge": "24h"}})).await;
    testbed.plane.kubectl("create pdb web --selector=app=web --min-available=1").await;
    let _daemon = testbed.daemon();
    testbed.await_running("web", 1).await;
    let machine = testbed.await_settled().await.remove(0);
    let node_name = machine.status.node.as_ref().unwrap();
    let node = async || testbed.plane.list::<core::Node>().await.into_iter().find(|it| *node_name == *it.name_any());

    let has_deadline = |node: &core::Node| node.annotations().contains_key("tenon.sh/expires-at");
    let running = within(PATIENCE, "the node has a deadline", async || node().await.filter(has_deadline)).await;
    assert_eq!(running.finalizers(), ["tenon.sh/termination"]);
    let labels = ["tenon.sh/provisioner", "karpenter.sh/nodepool", "karpenter.sh/capacity-type"];
    assert_none_removed(labels, running.labels().keys());

    let request = testbed.cloud.instances()[0].request.clone();
    assert_none_removed(["tenon.sh/cluster", "tenon.sh/provisioner", "tenon.sh/token"], request.node.aws.tags.keys());
    let taints = request.node.taints.iter().chain(&request.node.startup_taints);
    assert_none_removed(["tenon.sh/held"], taints.map(|taint| &taint.key));
    let conditions = testbed.provisioner("general").await.status.conditions;
    assert_none_removed(["Ready", "Scaling", "LivePrices"], conditions.iter().map(|condition| &condition.kind));

    testbed.plane.kubectl(&format!("delete node {node_name} --wait=false")).await;
    eventually("the node is tainted as leaving", async || {
        let taints = node().await.and_then(|node| node.spec?.taints).unwrap_or_default();
        taints.iter().any(|taint| taint.key == "tenon.sh/leaving")
    })
    .await;
}

#[test]
fn a_deployment_asks_for_a_surge_with_the_released_annotation() {
    let metadata = json!({"annotations": {"tenon.sh/surge-before-evict": "true"}});
    assert!(tenon_api::wants_surge(&serde_json::from_value(metadata).unwrap()));
}

fn find<'a>(machines: &'a [Machine], name: &str) -> Option<&'a Machine> {
    machines.iter().find(|machine| machine.name() == name)
}

/// Stores the fixtures, with an instance and a node for each Machine that has them, and `web` on the draining one.
async fn restore_cluster(testbed: &Testbed) {
    let mut objects = stored_objects();
    let mut outdated = objects.iter().find(|object| name(object) == "general-running").unwrap().clone();
    outdated["metadata"]["name"] = json!(OUTDATED);
    outdated["status"]["instance"]["image"] = json!("ami-superseded");
    objects.push(outdated);

    let has_instance = |object: &&mut Value| object["status"].get("instance").is_some();
    objects.iter_mut().filter(has_instance).for_each(|machine| start_instance(testbed, machine));
    let with_node = Vec::from_iter(objects.iter().filter(|object| object["status"].get("node").is_some()));
    eventually("the nodes are Ready", async || {
        let nodes = testbed.nodes().await.into_iter();
        let ready: BTreeSet<_> = nodes.filter(|node| node.ready).map(|node| node.meta.name).collect();
        with_node.iter().all(|machine| ready.contains(machine["status"]["node"].as_str().unwrap()))
    })
    .await;

    let draining = with_node.iter().find(|machine| name(machine) == "general-draining").unwrap();
    patch_node(testbed, draining, &json!({"spec": {"taints": []}})).await;
    testbed.await_running("web", 1).await;
    for machine in with_node {
        patch_node(testbed, machine, &released_node_patch(machine)).await;
    }
    store(&testbed.plane, &objects).await;
}

/// Starts the instance of `machine` in the cloud, and records its real ID and name.
fn start_instance(testbed: &Testbed, machine: &mut Value) {
    let request: LaunchRequest = serde_json::from_value(machine["spec"]["launch"].clone()).unwrap();
    let launched_at: Timestamp = machine["status"]["instance"]["launchedAt"].as_str().unwrap().parse().unwrap();
    let instance = testbed.cloud.start_instance("testbed", &request, launched_at).unwrap();
    machine["status"]["instance"]["id"] = json!(instance.id);
    for path in ["/status/node", "/status/instance/privateDnsName"] {
        if let Some(field) = machine.pointer_mut(path) {
            *field = json!(instance.private_dns_name);
        }
    }
}

/// What version 0.1.0 has done to the node of `machine` by its phase.
fn released_node_patch(machine: &Value) -> Value {
    let launch = &machine["spec"]["launch"];
    let taints = match machine["status"]["phase"].as_str().unwrap() {
        "Initializing" | "Seating" => launch["node"]["startupTaints"].clone(),
        "Draining" | "Detaching" => json!([{"key": "tenon.sh/leaving", "effect": "NoSchedule"}]),
        _ => launch["node"]["taints"].clone(),
    };
    let labels = json!({"karpenter.sh/capacity-type": launch["capacityType"]});
    json!({"metadata": {"labels": labels, "finalizers": ["tenon.sh/termination"]}, "spec": {"taints": taints}})
}

async fn patch_node(testbed: &Testbed, machine: &Value, patch: &Value) {
    let node = machine["status"]["node"].as_str().unwrap();
    testbed.plane.kubectl(&format!("patch node {node} --type=merge --patch={patch}")).await;
}
