//! Sending each launch request once its Machines are stored.

use itertools::Itertools;
use tenon_model::{Machine, MachineSpec, MachineStatus, Meta, Phase};

use super::store::STORE_TIMEOUT;
use crate::action::{Action, Decision};
use crate::state::ControllerState;
use crate::view::View;

/// Even a deleted Machine's request is sent: it may have been sent before, and only the answer says what to terminate.
pub(super) fn send_requests(view: &View, state: &mut ControllerState, decision: &mut Decision) {
    let launching = view.unsettled_machines().filter(|machine| machine.status.phase == Phase::Launching);
    let unanswered = launching.filter(|it| !view.snapshot.cloud.launches.contains_key(&it.spec.launch.token));
    for spec in unanswered.map(|machine| &machine.spec).unique_by(|spec| &spec.launch.token) {
        add_missing_machines(view, spec, state);
        let unstored = state.pending_machines.values().filter(|it| it.spec.launch.token == spec.launch.token);
        if unstored.map(|it| it.status.since).min().is_none_or(|since| view.is_due(since + STORE_TIMEOUT)) {
            decision.push(Action::Launch(spec.launch.clone()));
        }
    }
}

/// A daemon that died while it stored a request's Machines has lost the rest, and the request launches its whole count.
fn add_missing_machines(view: &View, spec: &MachineSpec, state: &mut ControllerState) {
    let missing = (0..spec.launch.count).map(|index| (index, spec.launch.machine_name(index)));
    for (index, name) in missing.filter(|(_, name)| view.any_machine(name).is_none()) {
        state.add_pending(Machine {
            meta: Meta::named(name),
            spec: MachineSpec { index, ..spec.clone() },
            status: MachineStatus::new(Phase::Launching, view.now),
        });
    }
}
