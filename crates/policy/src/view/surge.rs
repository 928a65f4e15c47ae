//! Starting a lone replica's successor before the replica goes.

use std::sync::Arc;

use tenon_model::{DisruptionReason, Machine, Pod, Snapshot, WorkloadKind};

/// Whether `pod`'s Deployment has asked for a running successor first.
fn is_asked_for(snapshot: &Snapshot, pod: &Pod) -> bool {
    let workload = &pod.shape.workload;
    workload.kind == WorkloadKind::Deployment && snapshot.surge_deployments.contains(&workload.key)
}

/// Whether it has, and there is time for one.
pub(crate) fn is_possible(snapshot: &Snapshot, machine: &Machine, pod: &Pod) -> bool {
    let is_urgent = |reason| matches!(reason, DisruptionReason::Interrupted | DisruptionReason::Unhealthy);
    is_asked_for(snapshot, pod) && machine.disruption_reason().is_some_and(|reason| !is_urgent(reason))
}

/// Whether `pod` is replaced by restarting its Deployment, which starts the successor first, and not by eviction.
pub(crate) fn applies(snapshot: &Snapshot, machine: &Machine, pod: &Pod) -> bool {
    is_possible(snapshot, machine, pod) && would_apply(snapshot, pod)
}

/// Whether it would be, if its node's removal were not urgent: its Deployment has asked for that, and serves nowhere else.
pub(crate) fn would_apply(snapshot: &Snapshot, pod: &Pod) -> bool {
    let serves_elsewhere = |other: &Arc<Pod>| {
        other.shape.workload == pod.shape.workload && other.ready && !other.is_deleting() && other.node() != pod.node()
    };
    is_asked_for(snapshot, pod) && pod.ready && !snapshot.pods.in_namespace(&pod.key.namespace).any(serves_elsewhere)
}
