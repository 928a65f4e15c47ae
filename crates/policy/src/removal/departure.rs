//! Setting out, waiting for room, and turning back.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::{AtLimit, Cause};
use tenon_model::{
    Departure, DepartureReason, Event, Machine, Name, Node, NodePatch, Phase, Reason, Snapshot, Subject, Taint, label,
};

use super::blocker::{self, Blocker};
use super::room::Floor;
use crate::ledger::Ledger;
use crate::outage::Outage;
use crate::standing::Standings;
use crate::{Action, Agenda, hosts, supply};

/// How long a departure waits for a launch to be made for its pods.
const PLANNING_PATIENCE: SignedDuration = SignedDuration::from_secs(15);
/// How long it waits for room in all, through launches that fail and are made again.
const ROOM_PATIENCE: SignedDuration = SignedDuration::from_mins(30);
/// How long a Machine's node may be missing before that is believed. Nodes and Machines come by different watches.
const NODE_PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// "node NAME", or "machine NAME" for one that has no node.
pub(super) fn title(machine: &Machine) -> String {
    machine.status.node.as_ref().map_or_else(|| format!("machine {}", machine.name()), |node| format!("node {node}"))
}

/// One event about the Machine, and the same about its node.
pub(super) fn events(snapshot: &Snapshot, machine: &Machine, reason: Reason, message: &str) -> Vec<Event> {
    let subjects =
        [Subject::from(machine)].into_iter().chain(snapshot.node_of(machine).map(|node| Subject::from(&**node)));
    subjects.map(|subject| Event::new(subject, reason, message)).collect()
}

/// Sends `machine` on its way for a reason that is not tenon's choice, at `phase` or wherever beyond it it already is.
pub(super) fn force(
    snapshot: &Snapshot,
    machine: &Machine,
    phase: Phase,
    reason: DepartureReason,
    why: &str,
    agenda: &mut Agenda,
) {
    let phase = if snapshot.node_of(machine).is_some() { phase } else { Phase::Terminating };
    let id = machine.status.departure.as_ref().map_or(machine.name(), |departure| &departure.id).clone();
    let now = agenda.now;
    let task = agenda.amend(machine, |status| {
        if phase > status.phase {
            (status.phase, status.since) = (phase, now);
        }
        (status.departure, status.message) = (Some(Departure { reason, id, replacements: Vec::new() }), why.into());
    });
    let event = if reason == DepartureReason::Interrupted { Reason::Interrupted } else { Reason::Disrupting };
    task.events =
        events(snapshot, machine, event, &format!("{} ({}) leaves: {why}", title(machine), machine.offering()));
}

/// Terminates an instance that EC2 is stopping. If its node was never Ready, the launch has failed, and would again.
pub(crate) fn write_off(snapshot: &Snapshot, machine: &Machine, phase: Phase, why: &str, agenda: &mut Agenda) {
    if machine.status.phase >= Phase::Seating {
        return force(snapshot, machine, phase, DepartureReason::Interrupted, why, agenda);
    }
    let message = format!("{why} ({}) before its node was Ready", machine.offering());
    let task = agenda.enter(machine, Phase::Terminating, |status| {
        (status.failure, status.message) = (Some(Cause::NotRegistered), message.clone());
    });
    task.announce(Event::new(machine, Reason::NotRegistered, message));
}

/// Whether `machine` is on a way out from which it will not turn back.
pub(super) fn is_forced(machine: &Machine) -> bool {
    let status = &machine.status;
    status.phase > Phase::Draining
        || status.failure.is_some()
        || status.departure.as_ref().is_some_and(|it| !it.reason.is_voluntary())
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
    force(snapshot, machine, Phase::Replacing, DepartureReason::Deleted, why, agenda);
}

/// Keeps new pods and traffic off `node`, and says whether that is done.
pub(super) fn cordon(node: &Arc<Node>, agenda: &mut Agenda) -> bool {
    let done = node.taints.contains(&Taint::leaving());
    if !done {
        let excluded = !node.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS);
        let set_labels =
            excluded.then(|| (label::EXCLUDE_FROM_LOAD_BALANCERS.into(), OURS.into())).into_iter().collect();
        agenda.push(Action::PatchNode(
            node.clone(),
            NodePatch { add_taints: vec![Taint::leaving()], set_labels, ..NodePatch::default() },
        ));
    }
    done
}

/// The value by which tenon knows that it was the one to take a node out of load balancers.
const OURS: &str = "tenon";

/// Undoes [`cordon`] on a node that is in service, and lifts a hold that was left on it.
pub(super) fn restore(snapshot: &Snapshot, machine: &Machine, agenda: &mut Agenda) {
    let Some(node) = snapshot.node_of(machine).filter(|node| !node.taints.is_empty()) else { return };
    let remove_taints =
        [Taint::leaving(), Taint::held()].into_iter().filter(|taint| node.taints.contains(taint)).collect_vec();
    if !remove_taints.is_empty() {
        let excluded = node.labels.get(label::EXCLUDE_FROM_LOAD_BALANCERS).is_some_and(|value| value == OURS);
        let remove_labels = excluded.then(|| label::EXCLUDE_FROM_LOAD_BALANCERS.into()).into_iter().collect();
        agenda
            .push(Action::PatchNode(node.clone(), NodePatch { remove_taints, remove_labels, ..NodePatch::default() }));
    }
}

/// Puts a machine that was leaving voluntarily back in service.
pub(super) fn call_off(snapshot: &Snapshot, machine: &Machine, why: &str, agenda: &mut Agenda) {
    let task = agenda
        .enter(machine, Phase::Running, |status| (status.departure, status.message) = (None, format!("stayed: {why}")));
    task.events = events(
        snapshot,
        machine,
        Reason::DisruptionBlocked,
        &format!("{} ({}) stays after all: {why}", title(machine), machine.offering()),
    );
}

/// Lets each departure's drain begin once its pods have somewhere to go.
pub(super) fn await_room(
    snapshot: &Snapshot,
    ledger: &Ledger,
    standings: &Standings,
    outage: &Outage,
    agenda: &mut Agenda,
) {
    let mut departures = BTreeMap::<&Name, Vec<(&Machine, &Departure)>>::new();
    for machine in snapshot.machines().filter(|machine| machine.status.phase == Phase::Replacing) {
        if let Some(departure) = &machine.status.departure {
            departures.entry(&departure.id).or_default().push((machine, departure));
        }
    }
    let mut floor = None;
    for (id, members) in departures {
        let is_ours =
            |machine: &Machine| machine.status.departure.as_ref().is_some_and(|departure| departure.id == *id);
        let mut pending = ledger.berths.iter().filter(|berth| berth.machine.status.phase != Phase::Seating);
        let coming = pending.any(|berth| berth.pods.iter().any(|want| want.leaves().is_some_and(is_ours)));
        let homeless = ledger
            .uncovered
            .iter()
            .filter(|want| want.leaves().is_some_and(is_ours))
            .map(|want| want.pod)
            .collect_vec();
        let fits = !coming
            && (homeless.is_empty()
                || floor.get_or_insert_with(|| Floor::spoken_for(snapshot, ledger, agenda.now)).take_in(&homeless));

        // A launch that has just failed is planned again before its record goes.
        let is_a_try =
            |other: &Arc<Machine>| other.status.serves.as_ref() == Some(id) && other.status.phase != Phase::Seating;
        let retrying = snapshot.machines_and_drafts().any(is_a_try);

        for (machine, departure) in members {
            let Some(node) = snapshot.node_of(machine) else {
                agenda.enter(machine, Phase::Terminating, |_| ());
                continue;
            };
            let since = machine.status.since;
            // A warning from the cloud will not come again, so it is not given up lightly.
            let patient = coming || retrying || departure.reason == DepartureReason::Interrupted;
            let hopeless = !fits && agenda.is_due(since + if patient { ROOM_PATIENCE } else { PLANNING_PATIENCE });
            if let Some(why) = change_of_heart(snapshot, machine, node, departure, standings, outage, agenda) {
                call_off(snapshot, machine, &why, agenda);
            } else if fits || hopeless && may_go_without_room(snapshot, machine, departure.reason) {
                // The check that lets the drain begin is made with the taint on, so no pod can slip in after it.
                if cordon(node, agenda) {
                    agenda.enter(machine, Phase::Draining, |_| ());
                }
            } else if hopeless {
                call_off(snapshot, machine, "no room came for its pods", agenda);
            }
        }
    }
}

/// Why a voluntary departure should not go ahead after all.
fn change_of_heart(
    snapshot: &Snapshot,
    machine: &Machine,
    node: &Node,
    departure: &Departure,
    standings: &Standings,
    outage: &Outage,
    agenda: &mut Agenda,
) -> Option<String> {
    let is_lost = |name: &&Name| match snapshot.machine(name) {
        Some(replacement) => replacement.status.phase.is_leaving(),
        None => !snapshot.notes.drafts.contains_key(*name),
    };
    let spec = snapshot.provisioner(machine.provisioner()).and_then(|provisioner| provisioner.spec.as_ref().ok());
    let frozen = spec.is_some_and(|spec| spec.disruption.allowed(1, agenda.now) == 0);
    let paused = standings.get(machine.provisioner()).and_then(|status| supply::paused_until(status, agenda.now));
    match departure.reason {
        reason if !reason.is_voluntary() => None,
        _ if outage.any => Some("too many nodes are failing".into()),
        _ if frozen => Some("the disruption budget no longer allows any node to leave".into()),
        DepartureReason::Unhealthy => node.ready.then(|| "it is Ready again".into()),
        DepartureReason::Empty if hosts::has_workload(snapshot, node) => Some("it has pods again".into()),
        DepartureReason::Drifted | DepartureReason::Expired if paused.is_some() => {
            Some("its Provisioner's new nodes fail".into())
        }
        reason => match departure.replacements.iter().find(is_lost) {
            Some(lost) => Some(format!("its replacement {lost} failed")),
            // The Eviction API holds the drain to a budget that has only run out for now.
            None => blocker::of_node(snapshot, node, reason)
                .filter(|it| !matches!(it, Blocker::Budget { .. }))
                .map(|it| it.to_string()),
        },
    }
}

/// Whether the node goes though its pods will have to wait.
pub(super) fn may_go_without_room(snapshot: &Snapshot, machine: &Machine, reason: DepartureReason) -> bool {
    let spec = snapshot.provisioner(machine.provisioner()).and_then(|provisioner| provisioner.spec.as_ref().ok());
    match reason {
        DepartureReason::Deleted | DepartureReason::Unhealthy => true,
        DepartureReason::Expired | DepartureReason::Drifted => {
            let usage = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.status.usage);
            spec.zip(usage).is_some_and(|(spec, usage)| {
                spec.disruption.at_limit == AtLimit::DrainFirst
                    && spec.limits.broken_by(usage, machine.capacity()).is_some()
            })
        }
        // An interruption waits for room only if it is advisory, and then the node may well outlive the shortage.
        DepartureReason::Empty | DepartureReason::Underused | DepartureReason::Interrupted => false,
    }
}
