//! Detaching, Terminating and Gone: the end of a drained node, its instance and its Machine.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::Machine;

use super::cordon::cordon;
use super::draining;
use super::step::Step;
use super::transition::Transition;
use crate::action::Action;
use crate::status;
use crate::view::View;

/// A volume that is still attached when its instance ends keeps its pod waiting for six minutes.
const DETACH_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);
/// How long a Machine is kept while its Provisioner's status cannot be written.
const STATUS_TIMEOUT: SignedDuration = SignedDuration::from_mins(20);

pub(super) fn await_detachment(machine: &Machine, view: &View) -> Step {
    let is_attached = view.snapshot.node_of(machine).is_some_and(|node| node.ready && node.attached_volumes > 0);
    (!is_attached || view.is_due(machine.status.since + DETACH_TIMEOUT)).then_some(Transition::Terminate).into()
}

/// Repeats the termination until EC2 confirms it.
pub(super) fn terminate(machine: &Arc<Machine>, view: &View) -> Step {
    let Some(id) = machine.instance_id() else { return Transition::Finish { terminated_by_tenon: true }.into() };
    // A node can become Ready while EC2 delays a termination. It cannot stay, since a call may be in flight, but the
    // call is not repeated while the node has pods.
    match view.snapshot.node_on(id).filter(|node| node.ready && !view.snapshot.cloud.stopped.contains_key(id)) {
        Some(node) if draining::has_pods_to_evict(node, view) => draining::drain(machine, view),
        node => Step::from(node.and_then(|node| cordon(machine, node, view))).and(Action::Terminate(id.clone())),
    }
}

/// Deletes the node and then the Machine, so that nothing is ever left without a record.
pub(super) fn delete_records(machine: &Arc<Machine>, view: &View) -> Step {
    if let Some(node) = view.snapshot.node_of(machine) {
        return Action::RemoveNode(node.clone()).into();
    }
    let is_accounted_for =
        view.snapshot.provisioner(machine.provisioner()).is_none_or(|it| status::is_accounted_for(it, machine));
    (is_accounted_for || view.is_due(machine.status.since + STATUS_TIMEOUT))
        .then(|| Action::RemoveMachine(machine.clone()))
        .into()
}
