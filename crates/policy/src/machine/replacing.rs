//! Replacing: the node is to be removed, and waits for room for its pods.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Disruption, DisruptionReason, Machine, Name, Node};

use super::cordon::cordon;
use super::step::Step;
use super::transition::Transition;
use crate::disruption::{blockers, may_drain_without_room};
use crate::reason::Blocker;
use crate::view::{ReplacementRoom, View};

/// How long a disruption waits for a launch to be planned for its pods.
const PLANNING_TIMEOUT: SignedDuration = SignedDuration::from_secs(15);
/// How long it waits for room in all, through launches that fail and are repeated.
const ROOM_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);

pub(super) fn await_room(machine: &Arc<Machine>, view: &View) -> Step {
    let (Some(disruption), Some(room)) = (&machine.status.disruption, view.replacement_room(machine)) else {
        return Step::wait();
    };
    let Some(node) = view.snapshot.node_of(machine) else { return Transition::Terminate.into() };
    let timed_out = deadline(machine, disruption, room).is_some_and(|deadline| view.is_due(deadline));
    if let Some(blocker) = reason_to_cancel(machine, node, disruption, view) {
        Transition::CancelDisruption(blocker).into()
    } else if room == ReplacementRoom::Ready
        || timed_out && may_drain_without_room(view.snapshot, machine, disruption.reason)
    {
        // The drain begins only if these checks pass again with the node cordoned, so no pod can arrive after them.
        cordon(machine, node).map_or_else(|| Transition::Drain.into(), Step::from)
    } else {
        timed_out.then_some(Transition::CancelDisruption(Blocker::RoomTimedOut)).into()
    }
}

/// Until when `machine` waits for room that is not there.
fn deadline(machine: &Machine, disruption: &Disruption, room: ReplacementRoom) -> Option<Timestamp> {
    let (since, latest) = (machine.status.since, machine.status.since + ROOM_TIMEOUT);
    match room {
        ReplacementRoom::Ready => None,
        // EC2 does not repeat a notice, so an interruption waits for as long as it may.
        ReplacementRoom::Missing(last_try) if disruption.reason != DisruptionReason::Interrupted => {
            Some(latest.min(since.max(last_try) + PLANNING_TIMEOUT))
        }
        ReplacementRoom::Launching | ReplacementRoom::Missing(_) => Some(latest),
    }
}

/// Why a voluntary disruption should not go ahead after all.
fn reason_to_cancel(machine: &Machine, node: &Node, disruption: &Disruption, view: &View) -> Option<Blocker> {
    let has_failed = |name: &&Name| view.any_machine(name).is_none_or(|it| it.status.phase.is_leaving());
    match disruption.reason {
        reason if !reason.is_voluntary() => None,
        _ if view.outage.affects(node) => Some(Blocker::Outage),
        _ if view.snapshot.spec_of(machine).is_some() && view.budgets()[machine.provisioner()].is_zero() => {
            Some(Blocker::BudgetIsZero)
        }
        DisruptionReason::Unhealthy => node.ready.then_some(Blocker::ReadyAgain),
        DisruptionReason::Empty if view.snapshot.has_workload(node) => Some(Blocker::HasPodsAgain),
        reason => blockers::of_provisioner(view, machine, reason)
            .or_else(|| disruption.replacements.iter().find(has_failed).cloned().map(Blocker::ReplacementFailed))
            // A PodDisruptionBudget that is only exhausted for now is left to the Eviction API.
            .or_else(|| blockers::of_node(view.snapshot, node, reason).filter(|it| !matches!(it, Blocker::Pdb { .. }))),
    }
}
