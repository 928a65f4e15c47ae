//! What the control plane does about nodes that stop reporting: the node lifecycle controller, the cloud controller
//! and the pod garbage collector.

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{Change, Effect, Name, Taint, label};

use super::kubelet::{self, SimKubelets, not_ready_taint};
use super::store::ObjectStore;
use super::work_queue::WorkItem;

/// How long pods tolerate an unreachable node by default.
const TOLERATION: SignedDuration = SignedDuration::from_mins(5);
/// How long the cloud controller takes to look up the instance of an unreachable node.
const CLOUD_CONTROLLER: SignedDuration = SignedDuration::from_secs(5);

fn unreachable_taints() -> [Taint; 2] {
    let taint = Taint::no_schedule("node.kubernetes.io/unreachable");
    [Taint { effect: Effect::NoExecute, ..taint.clone() }, taint]
}

/// Brings a node's Ready condition and taints in line with its kubelet.
pub(super) fn heartbeat(store: &mut ObjectStore, kubelets: &SimKubelets, name: &Name) {
    let Some(node) = store.state.nodes.get(name).cloned() else { return };
    let reachable = kubelets.is_reachable(&node, store.now);
    if reachable && kubelets.is_booting(&node, store.now) {
        return;
    }
    let now = store.now;
    store.edit_node(name, |node| {
        if std::mem::replace(&mut node.ready, reachable) != reachable {
            node.ready_changed = now;
        }
        node.taints.retain(|taint| *taint != not_ready_taint() && !unreachable_taints().contains(taint));
        node.taints.extend(unreachable_taints().into_iter().filter(|_| !reachable));
    });
    if reachable {
        return kubelet::resume(store, name);
    }
    for key in store.pods_on(name).map(|pod| pod.key.clone()).collect_vec() {
        store.edit_pod(&key, |pod| pod.ready = false);
    }
    store.enqueue_after(TOLERATION, WorkItem::EvictFromUnreachable(name.clone()));
    store.enqueue_after(CLOUD_CONTROLLER, WorkItem::DeleteIfInstanceGone(name.clone()));
}

pub(super) fn evict_from_unreachable(store: &mut ObjectStore, name: &Name) {
    if store.state.nodes.get(name).is_some_and(|node| !node.ready && node.ready_changed + TOLERATION <= store.now) {
        let pods = store.pods_on(name).filter(|pod| !pod.shape.is_node_bound());
        for key in pods.map(|pod| pod.key.clone()).collect_vec() {
            store.delete_pod(&key);
        }
    }
}

pub(super) fn delete_if_instance_gone(store: &mut ObjectStore, kubelets: &SimKubelets, name: &Name) {
    if store.state.nodes.get(name).is_some_and(|node| kubelets.is_powered_off(node)) {
        store.delete_node(name);
    }
}

/// What the owner of a node does once tenon has emptied it. A managed node group does nothing.
pub(super) fn remove_emptied_node(store: &mut ObjectStore, name: &Name) {
    let is_removable =
        store.state.nodes.get(name).is_some_and(|node| {
            node.is_cordoned() && !node.do_not_disrupt && !node.labels.contains_key(label::NODE_GROUP)
        });
    if is_removable && store.pods_on(name).all(|pod| pod.shape.is_node_bound()) {
        store.delete_node(name);
    }
}

/// Removes the pods of a node that is gone. If a new node has taken its name, they stay bound to that.
pub(super) fn collect_pods(store: &mut ObjectStore, name: &Name) {
    if !store.state.nodes.contains_key(name) {
        for pod in store.pods_on(name).cloned().collect_vec() {
            store.commit(Change::PodRemoved(pod.key.clone(), pod.uid.clone()));
        }
    }
}
