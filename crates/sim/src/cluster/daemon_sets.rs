//! The DaemonSet controller.

use itertools::Itertools;
use tenon_model::{Change, Host, Key, Name, Shape, WorkloadKind};

use super::store::{ObjectStore, PodRecord};
use super::work_queue::WorkItem;

/// Creates or updates a DaemonSet, or deletes it if `shape` is `None`.
pub(super) fn apply(store: &mut ObjectStore, key: &Key, shape: Option<Shape>) {
    store.commit(Change::DaemonSet(key.clone(), shape));
    for node in store.state.nodes.keys().cloned().collect_vec() {
        store.enqueue(WorkItem::ReconcileDaemonSets(node));
    }
}

/// Gives a node one pod of each DaemonSet that may run there, and no other.
pub(super) fn reconcile(store: &mut ObjectStore, name: &Name) {
    let host = store.state.nodes.get(name).map(|node| Host::of(node));
    let target_node = store.pods_on(name).chain(store.unbound_pods()).filter(|pod| {
        pod.shape.workload.kind == WorkloadKind::DaemonSet
            && store.pod_records[&pod.key].target_node.as_ref() == Some(name)
    });
    let present = target_node.cloned().collect_vec();
    for pod in &present {
        let current = store.state.daemon_sets.get(&pod.shape.workload.key) == Some(&pod.shape);
        if !current || host.as_ref().is_none_or(|host| !pod.shape.node_selector.matches(host)) {
            store.delete_pod(&pod.key);
        }
    }
    let Some(host) = host else { return };
    let absent = |shape: &&Shape| present.iter().all(|pod| pod.shape.workload != shape.workload);
    let wanted = store.state.daemon_sets.values().filter(|shape| shape.may_run_on(&host, &host.taints));
    for shape in wanted.filter(absent).cloned().collect_vec() {
        let key = store.generate_name(&shape.workload.key);
        store.create_pod(key, shape, PodRecord { target_node: Some(name.clone()), ..PodRecord::default() }, false);
    }
}
