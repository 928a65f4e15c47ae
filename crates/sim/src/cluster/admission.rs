//! A kubelet's own check of a pod that is bound to its node. The API server makes none.

use tenon_model::{Node, Pod, Resource, Resources};

use super::store::ObjectStore;

/// Why the kubelet of `node` rejects `pod`, in the words of the pod's status.
pub(super) fn rejection(store: &ObjectStore, pod: &Pod, node: &Node) -> Option<String> {
    let admitted = || store.pods_on(&node.meta.name).filter(|other| store.has_started(other));
    let used: Resources = admitted().map(|other| &other.shape.requests).sum();
    // Only the scheduler counts volume attachments.
    let requests = pod.shape.requests.clone().with(&Resource::VolumeAttachments, 0);
    if let Some(resource) = requests.short_of(&(node.allocatable.clone() - &used)) {
        return Some(format!("OutOf{resource}"));
    }
    let used_ports = || admitted().flat_map(|other| &other.shape.host_ports);
    let conflicts = pod.shape.host_ports.iter().any(|port| used_ports().any(|used| used.conflicts_with(port)));
    conflicts.then(|| "NodePorts".into())
}
