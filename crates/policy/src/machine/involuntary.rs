//! What can happen to a Machine in any phase: an interruption, the loss of its instance, or a deletion.

use jiff::SignedDuration;
use tenon_model::{InstanceId, Machine, NoticeKind, Phase};

use super::transition::Transition;
use crate::gc::{self, InstanceLoss};
use crate::interruption;
use crate::pass::Pass;
use crate::reason::{DisruptionCause, StartFailure};

/// How long a Machine's node may be missing before it counts as gone. Nodes and Machines come by different watches.
const MISSING_NODE_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

/// The most urgent transition that is not tenon's choice.
pub(super) fn transition(machine: &Machine, pass: &Pass) -> Option<Transition> {
    let (instance, phase) = (machine.status.instance.as_ref()?, machine.status.phase);
    let id = || InstanceId::clone(&instance.id);
    let force = |cause, to| {
        Transition::ForceDisruption(
            cause,
            if pass.snapshot.node_of(machine).is_some() { to } else { Phase::Terminating },
        )
    };
    // An instance that stops before its node is Ready counts as a failed launch, since the next one may do the same.
    let failed_start = Transition::FailToStart { failure: StartFailure::Lost, drain: false };
    let stopped = |cause, to| if phase < Phase::Seating { failed_start } else { force(cause, to) };

    if let Some(kind) = interruption::unrecorded_notice(pass.snapshot, machine) {
        let (cause, to) = (DisruptionCause::Notice(id(), kind), interruption::phase_after(kind));
        return Some(if kind == NoticeKind::Stopping { stopped(cause, to) } else { force(cause, to) });
    }
    match gc::instance_loss(pass.snapshot, instance) {
        _ if phase == Phase::Gone => None,
        Some(InstanceLoss::Terminated) => Some(Transition::Finish { terminated_by_tenon: phase == Phase::Terminating }),
        Some(InstanceLoss::NotFound) => Some(Transition::Finish { terminated_by_tenon: false }),
        _ if phase == Phase::Terminating => None,
        Some(InstanceLoss::Stopped) => Some(stopped(DisruptionCause::InstanceStopped(id()), Phase::Terminating)),
        Some(InstanceLoss::Missing) => Some(stopped(DisruptionCause::InstanceMissing(id()), Phase::Terminating)),
        None if is_irreversible(machine) => None,
        None => deletion(machine, pass).map(|cause| force(cause, Phase::Replacing)),
    }
}

/// Whether `machine` is being removed, and that cannot be cancelled.
pub(super) fn is_irreversible(machine: &Machine) -> bool {
    machine.status.phase > Phase::Draining
        || machine.status.failure.is_some()
        || machine.disruption_reason().is_some_and(|reason| !reason.is_voluntary())
}

fn deletion(machine: &Machine, pass: &Pass) -> Option<DisruptionCause> {
    let snapshot = pass.snapshot;
    match (snapshot.node_of(machine), &machine.status.node) {
        _ if machine.meta.deleting => Some(DisruptionCause::MachineDeleted),
        (Some(node), _) => node.meta.deleting.then_some(DisruptionCause::NodeDeleted),
        (None, Some(name)) => {
            let has_no_pods = snapshot.node(name).is_some() || snapshot.pods.on(name).next().is_none();
            (has_no_pods && pass.is_due(machine.status.since + MISSING_NODE_TIMEOUT))
                .then_some(DisruptionCause::NodeGone)
        }
        (None, None) => None,
    }
}
