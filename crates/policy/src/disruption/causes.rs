//! The reasons to replace a node whatever that costs.

use std::sync::LazyLock;

use tenon_model::provisioner::{AtLimit, DisruptionSettings};
use tenon_model::{DisruptionReason, Machine, Snapshot};

use super::candidate::Candidate;
use super::{daemon_pods, drift, expiry};
use crate::pass::Pass;
use crate::reason::{DisruptionCause, Drift};
use crate::replicas;

/// The most urgent reason to replace a node.
pub(super) fn to_replace(pass: &Pass, Candidate { machine, node, cached }: Candidate) -> Option<DisruptionCause> {
    static DEFAULT: LazyLock<DisruptionSettings> = LazyLock::new(DisruptionSettings::default);
    let settings = pass.snapshot.spec_of(machine).map_or(&*DEFAULT, |spec| &spec.disruption);
    if !node.ready {
        let waited = settings.repair_after.0.filter(|&after| pass.is_due(node.ready_changed + after));
        return waited.map(DisruptionCause::NotReady);
    }
    let expired = expiry::deadline(machine, node, settings, pass.now).filter(|&deadline| pass.is_due(deadline));
    let without_room = || cached.pods.has_pending_daemon.then(|| daemon_pods::without_room(pass, node))?;
    let drift = || drift::of_cached(pass.snapshot, cached).or_else(without_room);
    let drift = || drift().or_else(|| replicas::is_surplus(pass, machine).then_some(Drift::Surplus));
    expired.map(DisruptionCause::Expired).or_else(|| drift().map(DisruptionCause::Drifted))
}

/// Whether a node is drained for `reason` even if its pods will have to wait for room.
pub(crate) fn may_drain_without_room(snapshot: &Snapshot, machine: &Machine, reason: DisruptionReason) -> bool {
    match reason {
        DisruptionReason::Deleted | DisruptionReason::Unhealthy => true,
        DisruptionReason::Expired | DisruptionReason::Drifted if replicas::are_met_without(snapshot, machine) => true,
        DisruptionReason::Expired | DisruptionReason::Drifted => {
            let usage = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.status.usage);
            snapshot.spec_of(machine).zip(usage).is_some_and(|(spec, usage)| {
                spec.disruption.at_limit == AtLimit::DrainFirst
                    && (spec.limits.broken_by(usage, machine.capacity()).is_some()
                        || is_in_full_reservation(snapshot, machine))
            })
        }
        DisruptionReason::TakenOver => false,
        // Only an advisory notice waits for room, and then the node may well outlive the shortage.
        DisruptionReason::Empty | DisruptionReason::Underused | DisruptionReason::Interrupted => false,
    }
}

/// A full reservation is a limit too: only the node's own end makes room for its replacement there.
fn is_in_full_reservation(snapshot: &Snapshot, machine: &Machine) -> bool {
    let current = machine.capacity_reservation().and_then(|it| snapshot.capacity_reservations([]).remove(&it.id));
    current.is_some_and(|reservation| reservation.free == 0)
}
