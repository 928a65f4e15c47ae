//! The end of a drained node, its instance and its record.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Machine, Phase, Snapshot};

use super::{cordon, drain};
use crate::outage::Outage;
use crate::{Action, Agenda, Precondition, standing};

/// A volume that is still attached when its instance dies keeps its pod waiting for six minutes, so this is worth it.
const DETACH_PATIENCE: SignedDuration = SignedDuration::from_mins(2);
/// How long a record is kept for a Provisioner's status that cannot be written.
const VERDICT_PATIENCE: SignedDuration = SignedDuration::from_mins(20);

/// Makes each step past the drain, which cannot be undone, depend on the snapshot being right about the node's pods.
///
/// A watch can lag without breaking, and a node that has just been given pods then looks empty, or is not seen at all.
/// This goes over the finished agenda, so that no way out, today's or a later one, can do without it.
pub(crate) fn guard_pods(snapshot: &Snapshot, agenda: &mut Agenda) {
    agenda.tasks.retain_mut(|task| {
        let Action::UpdateMachine(machine) = &task.action else { return true };
        let skips_or_ends_drain = matches!(machine.status.phase, Phase::Detaching | Phase::Terminating)
            && snapshot.machine(machine.name()).is_some_and(|stored| stored.status.phase < Phase::Detaching);
        let running = machine.instance_id().is_some_and(|id| !snapshot.cloud.halted.contains_key(id));
        // A Machine that left before it had arrived has not recorded its node.
        let node = snapshot.node_of(machine).map(|node| &node.meta.name).or(machine.status.node.as_ref());
        let Some(node) = node.filter(|_| skips_or_ends_drain && running) else { return true };
        task.precondition = Some(Precondition::no_unseen_pods(snapshot, node));
        // Kubernetes soon collects the pods of a node that is really gone.
        snapshot.node(node).is_some() || snapshot.pods.on(node).all(|pod| pod.node().is_none())
    });
}

pub(super) fn await_detachment(snapshot: &Snapshot, machine: &Machine, agenda: &mut Agenda) {
    let attached = snapshot.node_of(machine).is_some_and(|node| node.ready && node.attached_volumes > 0);
    if !attached || agenda.is_due(machine.status.since + DETACH_PATIENCE) {
        agenda.enter(machine, Phase::Terminating, |_| ());
    }
}

/// Asks until the cloud confirms, at which the sweep moves the Machine on.
pub(super) fn terminate(snapshot: &Snapshot, machine: &Machine, outage: &Outage, agenda: &mut Agenda) {
    let Some(id) = machine.instance_id() else {
        agenda.enter(machine, Phase::Gone, |_| ());
        return;
    };
    // A node can come up, or back, while the cloud keeps a termination waiting. It cannot stay, since the call may be
    // on its way, but it is not asked for again while the node has pods.
    if let Some(node) = snapshot.node_on(id).filter(|node| node.ready && !snapshot.cloud.halted.contains_key(id)) {
        if drain::has_pods_to_lose(snapshot, node, agenda) {
            return drain::advance(snapshot, machine, outage, agenda);
        }
        cordon::close(machine, node, agenda);
    }
    agenda.push(Action::Terminate(id.clone()));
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
