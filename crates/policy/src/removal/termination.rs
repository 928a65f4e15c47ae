//! The end of a drained node, its instance and its record.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Machine, Phase, Snapshot};

use crate::{Action, Agenda, standing};

/// A volume that is still attached when its instance dies keeps its pod waiting for six minutes, so this is worth it.
const DETACH_PATIENCE: SignedDuration = SignedDuration::from_mins(2);
/// How long a record is kept for a Provisioner's status that cannot be written.
const VERDICT_PATIENCE: SignedDuration = SignedDuration::from_mins(20);

pub(super) fn await_detachment(snapshot: &Snapshot, machine: &Machine, agenda: &mut Agenda) {
    let attached = snapshot.node_of(machine).is_some_and(|node| node.ready && node.attached_volumes > 0);
    if !attached || agenda.is_due(machine.status.since + DETACH_PATIENCE) {
        agenda.enter(machine, Phase::Terminating, |_| ());
    }
}

/// Asks until the cloud confirms, at which the sweep moves the Machine on.
pub(super) fn terminate(machine: &Machine, agenda: &mut Agenda) {
    match machine.instance_id() {
        Some(id) => agenda.push(Action::Terminate(id.clone())),
        None => agenda.enter(machine, Phase::Gone, |_| ()),
    };
}

/// Removes the node and then the Machine, so that nothing is ever left without a record.
pub(super) fn clear_away(snapshot: &Snapshot, machine: &Arc<Machine>, agenda: &mut Agenda) {
    let judged = || snapshot.provisioner(machine.provisioner()).is_none_or(|it| standing::is_judged(it, machine));
    if let Some(node) = snapshot.node_of(machine) {
        agenda.push(Action::RemoveNode(node.clone()));
    } else if judged() || agenda.is_due(machine.status.since + VERDICT_PATIENCE) {
        agenda.push(Action::RemoveMachine(machine.clone()));
    }
}
