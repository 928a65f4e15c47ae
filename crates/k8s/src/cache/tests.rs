use kube::Resource as _;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenon_model::{Labelled, Pod};

use super::*;

fn update<K: DeserializeOwned>(object: &Value) -> ObjectUpdate<K> {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    let key = Key::new(text("namespace"), text("name"));
    ObjectUpdate { key, uid: text("uid").into(), object: Some(serde_json::from_value(object.clone()).unwrap()) }
}

fn replica(name: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "0", "controller": true});
    json!({
        "metadata": {"namespace": "shop", "name": name, "uid": name, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "main"}]},
    })
}

fn synced() -> ObjectCache {
    let mut cache = ObjectCache::default();
    assert_eq!(cache.take_changes(), [Change::Synced]);
    cache
}

/// A cache whose watches of `kinds` have each listed once.
fn watching(kinds: &[&'static str]) -> ObjectCache {
    let mut cache = ObjectCache::default();
    for &kind in kinds {
        cache.await_list(kind.into());
        cache.listed(kind);
    }
    assert_eq!(cache.take_changes(), [Change::Synced]);
    cache
}

fn changed_pods(cache: &mut ObjectCache) -> Vec<Arc<Pod>> {
    let pod = |change| if let Change::Pod(pod) = change { pod } else { panic!("{change:?} is not about a pod") };
    cache.take_changes().into_iter().map(pod).collect()
}

#[test]
fn the_view_is_stale_until_every_broken_watch_has_listed_again() {
    let mut cache = watching(&["Pod", "Node"]);
    cache.await_list("Pod".into());
    cache.await_list("Node".into());
    cache.listed("Pod");
    assert_eq!(cache.take_changes(), [Change::Stale]);
    cache.listed("Node");
    assert_eq!(cache.take_changes(), [Change::Synced]);
}

#[test]
fn a_broken_watch_of_pods_nodes_machines_or_provisioners_is_stale_however_soon_it_is_mended() {
    for kind in [
        DeserializeGuard::<core::Pod>::kind(&()),
        DeserializeGuard::<core::Node>::kind(&()),
        Stored::<Machine>::kind(&()),
        Stored::<Provisioner>::kind(&()),
    ] {
        let mut cache = watching(&["Pod", "Node", "Machine", "Provisioner"]);
        cache.await_list(kind.clone());
        cache.listed(&kind);
        assert_eq!(cache.take_changes(), [Change::Stale, Change::Synced], "{kind}");
    }
}

#[test]
fn the_view_is_only_degraded_while_watches_of_other_kinds_are_broken() {
    let mut cache = watching(&["Pod", "CSINode", "Namespace"]);
    for kind in ["CSINode", "Namespace", "CSINode"] {
        cache.await_list(kind.into());
    }
    assert_eq!(cache.take_changes(), [Change::Degraded]);
    cache.listed("CSINode");
    assert_eq!(cache.take_changes(), []);
    cache.listed("Namespace");
    assert_eq!(cache.take_changes(), [Change::Synced]);
}

#[test]
fn a_degraded_view_is_stale_for_as_long_as_the_watch_of_pods_is_broken_too() {
    let mut cache = watching(&["Pod", "CSINode"]);
    cache.await_list("CSINode".into());
    cache.await_list("Pod".into());
    assert_eq!(cache.take_changes(), [Change::Degraded, Change::Stale]);
    cache.listed("Pod");
    cache.await_list("CSINode".into());
    cache.pod(update(&replica("a")));
    assert!(matches!(cache.take_changes()[..], [Change::Pod(_), Change::Degraded]));
}

#[test]
fn the_view_stays_stale_while_any_kind_has_never_been_listed() {
    let mut cache = ObjectCache::default();
    cache.await_list("Pod".into());
    cache.await_list("DaemonSet".into());
    cache.listed("Pod");
    cache.await_list("DaemonSet".into());
    assert_eq!(cache.take_changes(), []);
    cache.listed("DaemonSet");
    assert_eq!(cache.take_changes(), [Change::Synced]);
}

#[test]
fn replicas_share_one_shape() {
    let mut cache = synced();
    cache.pod(update(&replica("a")));
    cache.pod(update(&replica("b")));
    let pods = changed_pods(&mut cache);
    assert!(std::ptr::eq(&*pods[0].shape, &*pods[1].shape));
}

#[test]
fn a_change_that_the_model_cannot_see_is_left_out() {
    let (mut cache, mut pod) = (synced(), replica("a"));
    cache.pod(update(&pod));
    assert_eq!(changed_pods(&mut cache).len(), 1);

    pod["metadata"]["resourceVersion"] = json!("2");
    pod["status"]["podIP"] = json!("10.0.0.1");
    cache.pod(update(&pod));
    assert_eq!(cache.take_changes(), []);
}

#[test]
fn a_pod_that_finishes_is_removed() {
    let (mut cache, mut pod) = (synced(), replica("a"));
    cache.pod(update(&pod));
    pod["status"]["phase"] = json!("Succeeded");
    cache.pod(update(&pod));
    assert_eq!(cache.take_changes().last(), Some(&Change::PodRemoved(Key::new("shop", "a"), "a".into())));
}

#[test]
fn a_pod_follows_its_namespace_and_its_claim() {
    let (mut cache, mut pod) = (synced(), replica("a"));
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    cache.pod(update(&pod));
    assert!(changed_pods(&mut cache)[0].shape.obstacle.is_some());

    cache.namespace(update(&json!({"metadata": {"name": "shop", "labels": {"team": "web"}}})));
    assert_eq!(changed_pods(&mut cache)[0].shape.namespace_labels.label("team"), Some("web"));

    cache.claim(update(&json!({"metadata": {"namespace": "shop", "name": "data"}, "spec": {"volumeName": "v"}})));
    cache.volume(update(&json!({"metadata": {"name": "v", "labels": {"topology.kubernetes.io/zone": "a"}}})));
    let shape = &changed_pods(&mut cache)[0].shape;
    assert_eq!((&shape.obstacle, shape.volumes.topology.len()), (&None, 1));
}

#[test]
fn a_node_gets_its_attachment_limit_whichever_is_seen_first() {
    let node = json!({"metadata": {"name": "a"}});
    let driver = json!({"name": "ebs.csi.aws.com", "nodeID": "i-1", "allocatable": {"count": 25}});
    let csi_node = json!({"metadata": {"name": "a"}, "spec": {"drivers": [driver]}});
    let (mut first, mut second) = (synced(), synced());
    first.node(update(&node));
    first.csi_node(update(&csi_node));
    second.csi_node(update(&csi_node));
    second.node(update(&node));

    for mut cache in [first, second] {
        let Some(Change::Node(node)) = cache.take_changes().pop() else { panic!("no node") };
        assert_eq!(node.allocatable.get(&Resource::VolumeAttachments), 25);
    }
}

#[test]
fn an_unreadable_machine_is_not_taken_for_gone() {
    let mut cache = synced();
    cache.machine(update(&json!({"metadata": {"name": "a"}, "spec": {"index": "first"}})));
    assert_eq!(cache.take_changes(), []);
}
