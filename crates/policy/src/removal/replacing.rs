//! Waiting for room for a leaving node's pods.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::AtLimit;
use tenon_model::{Disruption, DisruptionReason, Machine, Name, Node, Phase, Pod, Snapshot};

use super::blocker::{self, Blocker};
use super::cordon;
use super::disruption::call_off;
use super::room::Floor;
use crate::ledger::{Ledger, Want};
use crate::outage::Outage;
use crate::standing::Standings;
use crate::{Agenda, hosts, supply};

/// How long a departure waits for a launch to be made for its pods.
const PLANNING_PATIENCE: SignedDuration = SignedDuration::from_secs(15);
/// How long it waits for room in all, through launches that fail and are made again.
const ROOM_PATIENCE: SignedDuration = SignedDuration::from_mins(30);

/// How the pods of the nodes that leave together stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Room {
    Ready,
    /// A launch for them is under way, or has just failed and is about to be made again.
    Coming,
    /// Nothing is under way. The last node that was bought for them came at this time, and proved too small.
    Lacking(Timestamp),
}

/// Lets each departure's drain begin once its pods have somewhere to go.
pub(super) fn await_room(
    snapshot: &Snapshot,
    ledger: &Ledger,
    standings: &Standings,
    outage: &Outage,
    agenda: &mut Agenda,
) {
    let mut departures = BTreeMap::<&Name, Vec<(&Machine, &Disruption)>>::new();
    for machine in snapshot.machines().filter(|machine| machine.status.phase == Phase::Replacing) {
        if let Some(disruption) = &machine.status.disruption {
            departures.entry(&disruption.id).or_default().push((machine, disruption));
        }
    }
    let now = agenda.now;
    let mut floor = LazyCell::new(|| Floor::spoken_for(snapshot, ledger, now));
    for (id, members) in departures {
        let room = room_for(id, snapshot, ledger, |pods| floor.take_in(pods));
        for (machine, disruption) in members {
            let Some(node) = snapshot.node_of(machine) else {
                agenda.enter(machine, Phase::Terminating, |_| ());
                continue;
            };
            let hopeless = deadline(machine, disruption, room).is_some_and(|deadline| agenda.is_due(deadline));
            if let Some(why) = change_of_heart(snapshot, machine, node, disruption, standings, outage, now) {
                call_off(snapshot, machine, &why, agenda);
            } else if room == Room::Ready || hopeless && may_go_without_room(snapshot, machine, disruption.reason) {
                // The check that lets the drain begin is made with the taint on, so no pod can slip in after it.
                if cordon::close(machine, node, agenda) {
                    agenda.enter(machine, Phase::Draining, |_| ());
                }
            } else if hopeless {
                call_off(snapshot, machine, "no room came for its pods", agenda);
            }
        }
    }
}

/// The room for the departure `id`. `take_in` finds places in the spare room for the pods that have no seat, if it can.
fn room_for(id: &Name, snapshot: &Snapshot, ledger: &Ledger, take_in: impl FnOnce(&[&Arc<Pod>]) -> bool) -> Room {
    let is_ours =
        |want: &Want| want.leaves().and_then(|it| it.status.disruption.as_ref()).is_some_and(|it| it.id == *id);
    let mut unready = ledger.berths.iter().filter(|berth| berth.machine.status.phase != Phase::Seating);
    if unready.any(|berth| berth.pods.iter().any(is_ours)) {
        return Room::Coming;
    }
    let homeless = ledger.uncovered.iter().filter(|want| is_ours(want)).map(|want| want.pod).collect_vec();
    if homeless.is_empty() || take_in(&homeless) {
        return Room::Ready;
    }
    let tries = || snapshot.machines_and_drafts().map(|it| &it.status).filter(|it| it.serves.as_ref() == Some(id));
    if tries().any(|status| status.phase < Phase::Seating || status.failure.is_some()) {
        return Room::Coming;
    }
    Room::Lacking(tries().map(|status| status.since).max().unwrap_or_default())
}

/// Until when `machine` waits for room that is not there.
fn deadline(machine: &Machine, disruption: &Disruption, room: Room) -> Option<Timestamp> {
    let (since, latest) = (machine.status.since, machine.status.since + ROOM_PATIENCE);
    match room {
        Room::Ready => None,
        // A warning from the cloud will not come again, so it is not given up lightly.
        Room::Lacking(last_try) if disruption.reason != DisruptionReason::Interrupted => {
            Some(latest.min(since.max(last_try) + PLANNING_PATIENCE))
        }
        Room::Coming | Room::Lacking(_) => Some(latest),
    }
}

/// Why a voluntary departure should not go ahead after all.
fn change_of_heart(
    snapshot: &Snapshot,
    machine: &Machine,
    node: &Node,
    disruption: &Disruption,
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
    match disruption.reason {
        reason if !reason.is_voluntary() => None,
        _ if outage.any => Some("too many nodes are failing".into()),
        _ if frozen => Some("the disruption budget no longer allows any node to leave".into()),
        DisruptionReason::Unhealthy => node.ready.then(|| "it is Ready again".into()),
        DisruptionReason::Empty if hosts::has_workload(snapshot, node) => Some("it has pods again".into()),
        DisruptionReason::Drifted | DisruptionReason::Expired if paused.is_some() => {
            Some("its Provisioner's new nodes fail".into())
        }
        reason => match disruption.replacements.iter().find(is_lost) {
            Some(lost) => Some(format!("its replacement {lost} failed")),
            // The Eviction API holds the drain to a budget that has only run out for now.
            None => blocker::of_node(snapshot, node, reason)
                .filter(|it| !matches!(it, Blocker::Budget { .. }))
                .map(|it| it.to_string()),
        },
    }
}

/// Whether the node goes though its pods will have to wait.
pub(super) fn may_go_without_room(snapshot: &Snapshot, machine: &Machine, reason: DisruptionReason) -> bool {
    match reason {
        DisruptionReason::Deleted | DisruptionReason::Unhealthy => true,
        DisruptionReason::Expired | DisruptionReason::Drifted => {
            let usage = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.status.usage);
            snapshot.spec_of(machine).zip(usage).is_some_and(|(spec, usage)| {
                spec.disruption.at_limit == AtLimit::DrainFirst
                    && spec.limits.broken_by(usage, machine.capacity()).is_some()
            })
        }
        // An interruption waits for room only if it is advisory, and then the node may well outlive the shortage.
        DisruptionReason::Empty | DisruptionReason::Underused | DisruptionReason::Interrupted => false,
    }
}
