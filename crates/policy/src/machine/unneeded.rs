//! A replacement whose disruption was cancelled.

use tenon_model::{Machine, Phase};

use super::transition::Transition;
use crate::view::View;

/// Ends such a replacement while it is still held. Once open, it would take pods, and cost evictions to remove.
pub(super) fn give_back(machine: &Machine, view: &View) -> Option<Transition> {
    let (snapshot, has_instance) = (view.snapshot, machine.status.instance.is_some());
    let id = machine.status.serves.as_ref().filter(|_| has_instance && machine.status.phase.is_starting())?;
    // A disruption's ID is the name of its first Machine.
    let served = &snapshot.machine(id)?.status;
    let is_cancelled = served.phase == Phase::Running && served.since > machine.spec.decided_at;
    let is_unused = || {
        view.reservations().on(machine).is_empty()
            && snapshot.node_of(machine).is_none_or(|node| node.is_held() && !snapshot.has_workload(node))
            && machine.status.binding_lease.as_ref().is_none_or(|lease| lease.daemon == view.state.identity.name)
            && !snapshot.bindings_in_flight
    };
    (is_cancelled && is_unused()).then_some(Transition::GiveBack)
}
