//! Setting out for a reason that is not tenon's choice, and turning back.

use jiff::SignedDuration;
use tenon_model::provisioner::FailureCause;
use tenon_model::{Disruption, DisruptionReason, Event, EventReason, Machine, Phase, Snapshot};

use super::news;
use crate::Agenda;

/// How long a Machine's node may be missing before that is believed. Nodes and Machines come by different watches.
const NODE_PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// Sends `machine` on its way for a reason that is not tenon's choice, at `phase` or wherever beyond it it already is.
pub(super) fn force(
    snapshot: &Snapshot,
    machine: &Machine,
    phase: Phase,
    reason: DisruptionReason,
    why: &str,
    agenda: &mut Agenda,
) {
    let phase = if snapshot.node_of(machine).is_some() { phase } else { Phase::Terminating };
    let id = machine.status.disruption.as_ref().map_or(machine.name(), |disruption| &disruption.id).clone();
    let now = agenda.now;
    let task = agenda.amend(machine, |status| {
        if phase > status.phase {
            (status.phase, status.since) = (phase, now);
        }
        (status.disruption, status.message) = (Some(Disruption { reason, id, replacements: Vec::new() }), why.into());
    });
    let event =
        if reason == DisruptionReason::Interrupted { EventReason::Interrupted } else { EventReason::Disrupting };
    task.events = news::of(snapshot, machine, event, |title| format!("{title} leaves: {why}"));
}

/// Terminates an instance that EC2 is stopping. If its node was never Ready, the launch has failed, and would again.
pub(crate) fn write_off(snapshot: &Snapshot, machine: &Machine, phase: Phase, why: &str, agenda: &mut Agenda) {
    if machine.status.phase >= Phase::Seating {
        return force(snapshot, machine, phase, DisruptionReason::Interrupted, why, agenda);
    }
    let message = format!("{why} ({}) before its node was Ready", machine.offering());
    let task = agenda.enter(machine, Phase::Terminating, |status| {
        (status.failure, status.message) = (Some(FailureCause::NotRegistered), message.clone());
    });
    task.announce(Event::new(machine, EventReason::NotRegistered, message));
}

/// Whether `machine` is on a way out from which it will not turn back.
pub(super) fn is_forced(machine: &Machine) -> bool {
    let status = &machine.status;
    status.phase > Phase::Draining
        || status.failure.is_some()
        || status.disruption.as_ref().is_some_and(|it| !it.reason.is_voluntary())
}

/// Starts the departure of a Machine that someone has deleted, or whose node someone has.
pub(super) fn heed_deletion(snapshot: &Snapshot, machine: &Machine, agenda: &mut Agenda) {
    if machine.status.instance.is_none() || is_forced(machine) {
        return;
    }
    let why = match (snapshot.node_of(machine), &machine.status.node) {
        _ if machine.meta.deleting => "its Machine was deleted",
        (Some(node), _) if node.meta.deleting => "its node was deleted",
        (None, Some(name))
            if (snapshot.node(name).is_some() || snapshot.pods.on(name).next().is_none())
                && agenda.is_due(machine.status.since + NODE_PATIENCE) =>
        {
            "its node is gone"
        }
        _ => return,
    };
    force(snapshot, machine, Phase::Replacing, DisruptionReason::Deleted, why, agenda);
}

/// Puts a machine that was leaving voluntarily back in service.
pub(super) fn call_off(snapshot: &Snapshot, machine: &Machine, why: &str, agenda: &mut Agenda) {
    let task = agenda.enter(machine, Phase::Running, |status| {
        (status.disruption, status.message) = (None, format!("stayed: {why}"))
    });
    task.events =
        news::of(snapshot, machine, EventReason::DisruptionBlocked, |title| format!("{title} stays after all: {why}"));
}
