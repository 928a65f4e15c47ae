//! DaemonSets' pods that their node has no room for.

use jiff::SignedDuration;
use tenon_model::{Node, Pod, Resources, Snapshot, WorkloadKind};

use crate::pass::Pass;
use crate::reason::Drift;

/// How long such a pod is given to preempt others, or to see them end, before its node is replaced.
const PENDING_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);

/// A DaemonSet whose pod has been waiting for room on `node`.
pub(super) fn without_room(pass: &Pass, node: &Node) -> Option<Drift> {
    let is_overdue = |pod: &Pod| {
        pass.snapshot.pods.unbound_since(&pod.key).is_some_and(|since| pass.is_due(since + PENDING_TIMEOUT))
    };
    let pod =
        pass.snapshot.pods.on(&node.meta.name).find(|it| lacks_room(pass.snapshot, node, it) && is_overdue(it))?;
    Some(Drift::NoRoomForDaemonSet(pod.shape.workload.clone()))
}

/// Whether `pod` is a DaemonSet's, and is pending for a reason that a newly planned node would not have.
///
/// That leaves out a host port that two DaemonSets share, and a device that the node does not advertise.
pub(crate) fn lacks_room(snapshot: &Snapshot, node: &Node, pod: &Pod) -> bool {
    if pod.node().is_some() || pod.is_deleting() || pod.shape.workload.kind != WorkloadKind::DaemonSet {
        return false;
    }
    let bound = || snapshot.pods.on(&node.meta.name).filter(|other| other.node().is_some() && !other.is_deleting());
    let used: Resources = bound().map(|other| &other.shape.requests).sum();
    let short = pod.shape.requests.short_of(&(node.allocatable.clone() - &used));
    let has_its_port = |other: &Pod| {
        let conflicts = |port| pod.shape.host_ports.iter().any(|own| own.conflicts_with(port));
        !other.shape.is_node_bound() && other.shape.host_ports.iter().any(conflicts)
    };
    let is_crowded_out =
        short.is_some_and(|resource| node.allocatable.get(&resource) > 0) || bound().any(|other| has_its_port(other));
    // In a DaemonSet's rollout with a surge, the old pod still serves the node.
    is_crowded_out && snapshot.has_workload(node) && bound().all(|other| other.shape.workload != pod.shape.workload)
}
