//! Starting a lone replica's successor before the replica goes.

use std::sync::Arc;

use tenon_model::{DisruptionReason, Machine, Pod, Snapshot, WorkloadKind};

/// Whether `pod`'s Deployment has asked for a running successor first.
pub(super) fn is_asked_for(snapshot: &Snapshot, pod: &Pod) -> bool {
    let workload = &pod.shape.workload;
    workload.kind == WorkloadKind::Deployment && snapshot.surging.contains(&workload.key)
}

/// Whether it has, and there is time for one.
pub(crate) fn is_possible(snapshot: &Snapshot, machine: &Machine, pod: &Pod) -> bool {
    let in_a_hurry = |reason| matches!(reason, DisruptionReason::Interrupted | DisruptionReason::Unhealthy);
    is_asked_for(snapshot, pod)
        && machine.status.disruption.as_ref().is_some_and(|disruption| !in_a_hurry(disruption.reason))
}

/// Whether `pod` is replaced by restarting its Deployment, which starts the successor first, and not by eviction.
pub(crate) fn applies(snapshot: &Snapshot, machine: &Machine, pod: &Pod) -> bool {
    is_possible(snapshot, machine, pod) && would_apply(snapshot, pod)
}

/// Whether it would be, if its node left in no hurry: its Deployment has asked for that, and serves nowhere else.
pub(super) fn would_apply(snapshot: &Snapshot, pod: &Pod) -> bool {
    let serves_elsewhere = |other: &Arc<Pod>| {
        other.shape.workload == pod.shape.workload && other.ready && !other.is_deleting() && other.node() != pod.node()
    };
    is_asked_for(snapshot, pod) && pod.ready && !snapshot.pods.in_namespace(&pod.key.namespace).any(serves_elsewhere)
}
