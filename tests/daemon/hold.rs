//! A new node is held with a cordon, so that DaemonSets get there before any other pod.

use std::collections::BTreeMap;
use std::pin::pin;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1 as core;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tenon_model::{Cordon, EventReason, Phase, Taint, label};
use tenon_testbed::{PATIENCE, Testbed, eventually, within};

use crate::setup::{apply, daemon_set, deployment, general, provisioner, requiring, testbed, web};

/// The `app` labels of each node's pods, in the order in which they were bound since `version`.
async fn bindings_since(testbed: &Testbed, version: &str) -> BTreeMap<String, Vec<String>> {
    // A pod is added to this watch by the write that binds it.
    let bound = WatchParams::default().fields("spec.nodeName!=").timeout(3);
    let mut events = pin!(Api::<core::Pod>::all(testbed.plane.client()).watch(&bound, version).await.expect("a watch"));
    let mut bindings = BTreeMap::<_, Vec<_>>::new();
    while let Some(event) = events.try_next().await.expect("the watch works") {
        if let WatchEvent::Added(pod) = event {
            let app = pod.labels()["app"].clone();
            bindings.entry(pod.spec.and_then(|spec| spec.node_name).expect("it is bound")).or_default().push(app);
        }
    }
    bindings
}

#[tokio::test]
async fn a_daemon_set_with_no_tolerations_is_first_on_every_new_node_and_every_replacement() {
    let limited_to = |instance_type| {
        let mut spec = requiring(label::INSTANCE_TYPE, &[instance_type]);
        spec["disruption"] = json!({"consolidateAfter": "Never", "budgets": [{"nodes": "100%"}]});
        provisioner("general", spec)
    };
    let testbed = testbed(&[limited_to("m5.xlarge"), daemon_set(json!({})), web(6)]).await;
    let pods = Api::<core::Pod>::all(testbed.plane.client()).list(&ListParams::default()).await.unwrap();
    let _daemon = testbed.daemon();
    testbed.await_running("web", 6).await;
    assert_eq!(testbed.await_settled().await.len(), 2);

    apply(&testbed, &[limited_to("m5.2xlarge")]).await;
    let rolled = async || testbed.machines().await.iter().all(|it| it.offering().instance_type == "m5.2xlarge");
    eventually("both drifted nodes are replaced", rolled).await;
    testbed.await_running("web", 6).await;
    testbed.await_settled().await;

    let bindings = bindings_since(&testbed, &pods.metadata.resource_version.unwrap()).await;
    assert_eq!(bindings.len(), testbed.cloud.instances().len(), "{bindings:?}");
    for (node, apps) in &bindings {
        assert!(apps[0] == "logs" && apps.iter().any(|app| app == "web"), "{node}: {apps:?}");
    }
    assert_eq!(testbed.events(EventReason::DaemonSetPodMissing).await, [""; 0]);
    assert!(testbed.nodes().await.iter().all(|node| node.taints.is_empty() && node.cordon_mark.is_none()));
}

#[tokio::test]
async fn a_node_stays_cordoned_for_a_daemon_sets_pod_that_never_comes_and_then_opens_with_an_event() {
    let never_scheduled = daemon_set(json!({"schedulerName": "absent"}));
    let testbed = testbed(&[general(), never_scheduled, deployment("web", 1, "500m", json!({}))]).await;
    let _daemon = testbed.daemon();

    let seating = async || testbed.machines().await.iter().any(|it| it.status.phase == Phase::Seating);
    eventually("the node is Ready", seating).await;
    let cordoned = async || testbed.nodes().await.pop().filter(|node| node.cordon() == Some(Cordon::Held));
    let node = within(PATIENCE, "it is cordoned", cordoned).await;
    assert_eq!(node.taints, [Taint::cordoned()]);
    assert!(testbed.pods().await.iter().all(|pod| pod.node().is_none()));

    testbed.await_event(EventReason::DaemonSetPodMissing, "default/logs").await;
    testbed.await_running("web", 1).await;
    testbed.await_settled().await;
    let [node] = &testbed.nodes().await[..] else { panic!("one pod needs one node") };
    assert_eq!((&node.taints[..], node.cordon_mark), (&[][..], None));
}
