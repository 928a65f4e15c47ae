//! Whether the pods of the nodes that are Replacing have somewhere to go.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{DisruptionReason, Machine, Name, Phase};

use super::hold::Hold;
use super::hosts;
use super::pending_pods::PendingPod;
use super::reservations::Reservations;
use super::room::FreeRoom;
use crate::pass::Pass;

/// The room for the pods of one disruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplacementRoom {
    Ready,
    /// A launch for them is under way, or has just failed and is about to be repeated.
    Launching,
    /// Nothing is under way. The last node that was launched for them was Ready at this time, and proved too small.
    Missing(Timestamp),
    /// A node that was launched for them has started, and has a taint that keeps them off.
    Tainted,
}

impl ReplacementRoom {
    /// By disruption ID. Free room that one disruption needs is not offered to the next.
    pub(super) fn of_all<'a>(pass: &Pass<'a>, reservations: &Reservations) -> BTreeMap<&'a Name, Self> {
        let replacing = pass.unsettled_records().filter(|machine| machine.status.phase == Phase::Replacing);
        let reasons: BTreeMap<_, _> =
            replacing.filter_map(|machine| machine.status.disruption.as_ref()).map(|it| (&it.id, it.reason)).collect();
        let mut free = LazyCell::new(|| FreeRoom::new(pass, reservations));
        let mut of = |id: &Name, reason: DisruptionReason| {
            let is_ours = |it: &PendingPod| it.displaced_from().and_then(Machine::disruption_id) == Some(id);
            if reservations
                .inflight
                .iter()
                .any(|it| it.pods.iter().any(|pod| is_ours(pod) && repels(pass, it.machine, pod)))
            {
                return Self::Tainted;
            }
            // A consolidation was checked with its own new nodes. Another move's may have room, but in a worse place.
            let is_needed = |it: &Machine| reason.is_consolidation() && it.status.serves.as_ref() == Some(id);
            let mut unready = reservations.inflight.iter().filter(|it| !can_take_pods(pass, it.machine));
            if unready.any(|inflight| is_needed(inflight.machine) || inflight.pods.iter().any(is_ours)) {
                return Self::Launching;
            }
            let unreserved = reservations.unreserved.iter().filter(|it| is_ours(it)).map(|it| it.pod).collect_vec();
            if unreserved.is_empty() || free.place_all_or_none(&unreserved) {
                return Self::Ready;
            }
            let served =
                pass.snapshot.record(id).filter(|it| it.is_stand_in()).and_then(|it| it.served_as()).unwrap_or(id);
            let launches = || pass.all_machines().map(|it| &it.status).filter(|it| it.serves.as_ref() == Some(served));
            if launches().any(|status| status.phase < Phase::Seating || status.failure.is_some()) {
                return Self::Launching;
            }
            Self::Missing(launches().map(|status| status.since).max().unwrap_or_default())
        };
        reasons.into_iter().map(|(id, reason)| (id, of(id, reason))).collect()
    }
}

/// Whether a pod that was evicted now could go to a starting Machine's node, by a binding or by the scheduler.
fn can_take_pods(pass: &Pass, machine: &Machine) -> bool {
    let binds = pass.snapshot.spec_of(machine).is_some_and(|spec| spec.seating) && !machine.status.opens_before_drain;
    let node = pass.snapshot.node_of(machine).filter(|_| machine.status.phase == Phase::Seating);
    node.is_some_and(|node| !node.is_held() || binds && !Hold::of(pass, machine, node).awaits_daemons)
}

fn repels(pass: &Pass, machine: &Machine, pending: &PendingPod) -> bool {
    hosts::taints_once_started(pass.snapshot, machine).is_some_and(|taints| !pending.pod.shape.tolerates(&taints))
}
