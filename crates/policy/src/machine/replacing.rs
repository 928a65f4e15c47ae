//! Replacing: the node is to be removed, and waits for room for its pods.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Disruption, DisruptionReason, Machine, Name, Node, Phase, Taint};

use super::cordon::{cordon, keep_pods_off};
use super::step::Step;
use super::transition::Transition;
use crate::disruption::{may_drain_without_room, recent_jobs};
use crate::reason::Blocker;
use crate::view::{PendingPod, ReplacementRoom, View, blockers};

/// How long a disruption waits for a launch to be planned for its pods.
const PLANNING_TIMEOUT: SignedDuration = SignedDuration::from_secs(15);
/// How long pods that fit the free room wait for a scale-up to look at their exposure there.
const EXPOSURE_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);
/// How long it waits for room in all, through launches that fail and are repeated.
const ROOM_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);
/// How long a roll's drain waits, once there is room, for the other outdated nodes to be cordoned.
const CORDON_TIMEOUT: SignedDuration = SignedDuration::from_secs(20);

pub(super) fn await_room(machine: &Arc<Machine>, view: &View) -> Step {
    let (Some(disruption), Some(room)) = (&machine.status.disruption, view.replacement_room(machine)) else {
        return Step::wait();
    };
    let Some(node) = view.snapshot.node_of(machine) else { return Transition::Terminate.into() };
    let timed_out = deadline(machine, disruption, room, view).is_some_and(|deadline| view.is_due(deadline));
    if let Some(blocker) = reason_to_cancel_move(machine, node, disruption, view) {
        Transition::CancelDisruption(blocker).into()
    } else if room == ReplacementRoom::Ready && !awaits_cordons(machine, node, view) && !awaits_plan(machine, view)
        || timed_out && may_drain_without_room(view.snapshot, machine, disruption.reason)
    {
        // The drain begins only if these checks pass again with the node cordoned, so no pod can arrive after them.
        cordon(machine, node, view).map_or_else(|| Transition::Drain.into(), Step::from)
    } else if timed_out {
        let blocker =
            if room == ReplacementRoom::Tainted { Blocker::ReplacementTainted } else { Blocker::RoomTimedOut };
        Transition::CancelDisruption(blocker).into()
    } else {
        // The next run of a recurring Job would cancel a consolidation. It has room on the replacement instead.
        let expects_jobs = disruption.reason.is_consolidation() && !recent_jobs(view, machine, node).is_empty();
        expects_jobs.then(|| keep_pods_off(machine, node)).flatten().into()
    }
}

/// Whether no scale-up has seen the replicas of `machine` yet. It may launch a node to keep them apart.
pub(super) fn awaits_plan(machine: &Machine, view: &View) -> bool {
    let is_own = |it: &&PendingPod| it.displaced_from().is_some_and(|from| from.name() == machine.name());
    view.state.last_plan.at <= machine.status.since
        && !machine.disruption_reason().is_some_and(DisruptionReason::is_consolidation)
        && view.reservations().unreserved.iter().filter(is_own).any(|pending| pending.pod.shape.is_replica())
        && !view.is_due(machine.status.since + EXPOSURE_TIMEOUT)
}

/// Whether the scheduler could still put the pods of an outdated node on another, from which they would move again.
fn awaits_cordons(machine: &Machine, node: &Node, view: &View) -> bool {
    let is_outdated = |node: &Node| node.taints.contains(&Taint::outdated());
    let is_open = |other: &Arc<Machine>| {
        other.status.phase <= Phase::Replacing
            && other.name() != machine.name()
            && view.snapshot.node_of(other).is_some_and(|node| is_outdated(node) && !node.is_cordoned())
    };
    let room_since = || {
        let replacements = view.snapshot.machines().filter(|other| other.is_replacement_for(machine));
        replacements.map(|it| it.status.since).fold(machine.status.since, Timestamp::max)
    };
    is_outdated(node)
        && machine.disruption_reason().is_some_and(DisruptionReason::is_voluntary)
        && view.snapshot.records().any(is_open)
        && !view.is_due(room_since() + CORDON_TIMEOUT)
}

/// Until when `machine` waits for room that is not there.
fn deadline(machine: &Machine, disruption: &Disruption, room: ReplacementRoom, view: &View) -> Option<Timestamp> {
    let (since, latest) = (machine.status.since, machine.status.since + ROOM_TIMEOUT);
    match room {
        ReplacementRoom::Ready => None,
        // EC2 does not repeat a notice, so an interruption waits for as long as it may.
        ReplacementRoom::Missing(last_try) if disruption.reason != DisruptionReason::Interrupted => {
            // The free room that a roll counts on comes and goes while its other nodes are drained.
            let last_eviction = disruption.reason.is_outdated().then(|| last_eviction(view)).flatten();
            Some(latest.min(since.max(last_try).max(last_eviction.unwrap_or_default()) + PLANNING_TIMEOUT))
        }
        ReplacementRoom::Tainted if disruption.reason.is_voluntary() => Some(since),
        ReplacementRoom::Launching | ReplacementRoom::Missing(_) | ReplacementRoom::Tainted => Some(latest),
    }
}

/// When a pod last left a node that is being drained.
fn last_eviction(view: &View) -> Option<Timestamp> {
    let draining = view.unsettled_records().filter(|machine| machine.status.phase == Phase::Draining);
    draining.filter_map(|machine| view.snapshot.pods.changed_on(machine.status.node.as_ref()?)).max()
}

/// A consolidation saves only as a whole, so a reason to keep one of its nodes keeps all that are not yet draining.
fn reason_to_cancel_move(machine: &Machine, node: &Node, disruption: &Disruption, view: &View) -> Option<Blocker> {
    let is_in_move =
        |other: &&Arc<Machine>| other.status.phase == Phase::Replacing && other.disruption_id() == Some(&disruption.id);
    let of_others = || {
        view.unsettled_machines().filter(is_in_move).find_map(|other| {
            reason_to_cancel(other, view.snapshot.node_of(other)?, other.status.disruption.as_ref()?, view)
        })
    };
    let own = reason_to_cancel(machine, node, disruption, view);
    own.or_else(|| (disruption.reason == DisruptionReason::Underused).then(of_others)?)
}

/// Why a voluntary disruption should not go ahead after all.
fn reason_to_cancel(machine: &Machine, node: &Node, disruption: &Disruption, view: &View) -> Option<Blocker> {
    let has_failed = |name: &&Name| view.any_machine(name).is_none_or(|it| it.status.phase.is_leaving());
    match disruption.reason {
        reason if !reason.is_voluntary() => None,
        _ if view.outage.affects(node) => Some(Blocker::Outage),
        _ if view.snapshot.spec_of(machine).is_some()
            && view.budgets()[machine.provisioner()].is_zero(disruption.reason) =>
        {
            Some(Blocker::BudgetIsZero)
        }
        DisruptionReason::Unhealthy => node.ready.then_some(Blocker::ReadyAgain),
        DisruptionReason::Empty if view.snapshot.has_workload(node) => Some(Blocker::HasPodsAgain),
        reason => view
            .provisioner_blocker(machine, reason)
            .or_else(|| disruption.replacements.iter().find(has_failed).cloned().map(Blocker::ReplacementFailed))
            // A PodDisruptionBudget that is only exhausted for now is left to the Eviction API.
            .or_else(|| blockers::of_node(view, node, reason).filter(|it| !matches!(it, Blocker::Pdb { .. }))),
    }
}
