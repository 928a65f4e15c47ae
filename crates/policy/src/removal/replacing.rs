//! Waiting for room for a leaving node's pods.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::AtLimit;
use tenon_model::{Departure, DepartureReason, Machine, Name, Node, Phase, Snapshot};

use super::blocker::{self, Blocker};
use super::cordon;
use super::departure::call_off;
use super::room::Floor;
use crate::ledger::Ledger;
use crate::outage::Outage;
use crate::standing::Standings;
use crate::{Agenda, hosts, supply};

/// How long a departure waits for a launch to be made for its pods.
const PLANNING_PATIENCE: SignedDuration = SignedDuration::from_secs(15);
/// How long it waits for room in all, through launches that fail and are made again.
const ROOM_PATIENCE: SignedDuration = SignedDuration::from_mins(30);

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

        let tries =
            snapshot.machines_and_drafts().filter(|other| other.status.serves.as_ref() == Some(id)).collect_vec();
        // A launch that has just failed is planned again before its record goes.
        let retrying = tries.iter().any(|it| it.status.phase < Phase::Seating || it.status.failure.is_some());
        // One that has just come, and turns out too small, is followed by another.
        let last_try = tries.iter().map(|it| it.status.since).max().unwrap_or_default();

        for (machine, departure) in members {
            let Some(node) = snapshot.node_of(machine) else {
                agenda.enter(machine, Phase::Terminating, |_| ());
                continue;
            };
            let since = machine.status.since;
            // A warning from the cloud will not come again, so it is not given up lightly.
            let patient = coming || retrying || departure.reason == DepartureReason::Interrupted;
            let hopeless = !fits
                && (agenda.is_due(since + ROOM_PATIENCE)
                    || !patient && agenda.is_due(since.max(last_try) + PLANNING_PATIENCE));
            if let Some(why) = change_of_heart(snapshot, machine, node, departure, standings, outage, agenda.now) {
                call_off(snapshot, machine, &why, agenda);
            } else if fits || hopeless && may_go_without_room(snapshot, machine, departure.reason) {
                // The check that lets the drain begin is made with the taint on, so no pod can slip in after it.
                if cordon::close(node, agenda) {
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
    now: Timestamp,
) -> Option<String> {
    let is_lost = |name: &&Name| match snapshot.machine(name) {
        Some(replacement) => replacement.status.phase.is_leaving(),
        None => !snapshot.notes.drafts.contains_key(*name),
    };
    let frozen = snapshot.spec_of(machine).is_some_and(|spec| spec.disruption.allowed(1, now) == 0);
    let paused = standings.get(machine.provisioner()).and_then(|status| supply::paused_until(status, now));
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
    match reason {
        DepartureReason::Deleted | DepartureReason::Unhealthy => true,
        DepartureReason::Expired | DepartureReason::Drifted => {
            let usage = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.status.usage);
            snapshot.spec_of(machine).zip(usage).is_some_and(|(spec, usage)| {
                spec.disruption.at_limit == AtLimit::DrainFirst
                    && spec.limits.broken_by(usage, machine.capacity()).is_some()
            })
        }
        // An interruption waits for room only if it is advisory, and then the node may well outlive the shortage.
        DepartureReason::Empty | DepartureReason::Underused | DepartureReason::Interrupted => false,
    }
}
