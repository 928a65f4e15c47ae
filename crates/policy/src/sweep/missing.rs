//! Instances that the cloud has stopped showing.
//!
//! Any read can lag or come back short, so reads only ever raise a suspicion. A Machine goes once the cloud says that
//! its instance is terminated, or answers a termination by saying that there is no such instance.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::FailureCause;
use tenon_model::snapshot::Absence;
use tenon_model::{Event, EventReason, InstanceId, InstanceState, Launched, Machine, Node, Phase, Snapshot};

use crate::{Action, Agenda, removal};

/// Twice as long as EC2 can take to show a new instance.
const NEWBORN: SignedDuration = SignedDuration::from_mins(10);
/// For how long look-ups must have missed an instance that has no node, or whose node is deleted.
const CONFIRMATION: SignedDuration = SignedDuration::from_mins(2);
/// The same if its node is only NotReady. A zone that fails can silence its nodes and hide their instances at once.
const LONE_CONFIRMATION: SignedDuration = SignedDuration::from_mins(30);

pub(super) fn check_on_machine(snapshot: &Snapshot, machine: &Machine, agenda: &mut Agenda) {
    let Some(Launched { id, offering, launched_at, .. }) = &machine.status.instance else { return };
    let (status, halted) = (&machine.status, snapshot.cloud.halted.get(id));
    let absence = absence(snapshot, id, *launched_at, agenda);
    let is_disowned = absence.is_some_and(|it| it.disowned.is_some_and(|at| at >= *launched_at + NEWBORN));
    if is_disowned || halted == Some(&InstanceState::Terminated) {
        let by_us = status.phase == Phase::Terminating && !is_disowned;
        let how = if by_us { "is terminated" } else { "has gone without tenon's doing" };
        let stillborn = status.phase < Phase::Seating && status.failure.is_none();
        let task = agenda.enter(machine, Phase::Gone, |status| {
            if stillborn {
                status.failure = Some(FailureCause::NotRegistered);
                status.message = format!("{id} ({offering}) was terminated before its node was Ready");
            }
        });
        task.announce(Event::new(machine, EventReason::Terminated, format!("{id} ({offering}) {how}")));
    } else if status.phase < Phase::Terminating {
        let node = snapshot.node_on(id);
        if halted.is_some() {
            removal::write_off(snapshot, machine, Phase::Terminating, &format!("EC2 stopped {id}"), agenda);
        } else if absence.is_some_and(|absence| is_believed(absence, node)) {
            removal::write_off(snapshot, machine, Phase::Terminating, &format!("EC2 stopped showing {id}"), agenda);
        }
    }
}

/// A node that has lost both its Machine and its instance would keep tenon's finalizer for ever.
pub(super) fn check_on_orphan(snapshot: &Snapshot, node: &Arc<Node>, id: &InstanceId, agenda: &mut Agenda) {
    if snapshot.cloud.halted.get(id) == Some(&InstanceState::Terminated)
        || absence(snapshot, id, node.meta.created, agenda).is_some_and(|absence| is_believed(absence, Some(node)))
    {
        agenda.push(Action::RemoveNode(node.clone()));
    }
}

/// The look-ups that have missed an instance, once they are too many for a lag. Asks for one if the census gives cause.
fn absence(snapshot: &Snapshot, id: &InstanceId, born: Timestamp, agenda: &mut Agenda) -> Option<Absence> {
    let cloud = &snapshot.cloud;
    let instance_list = cloud
        .instance_list
        .as_ref()
        .filter(|instance_list| instance_list.at > born && !instance_list.instances.contains_key(id))?;
    let absence = cloud.absences.get(id).copied();
    if absence.is_none_or(|absence| absence.last < instance_list.at) {
        agenda.push(Action::Probe(id.clone()));
    }
    // A node that still reports is better evidence than any look-up.
    let is_silent = snapshot.node_on(id).is_none_or(|node| !node.ready);
    absence.filter(|it| is_silent && it.last >= it.first.max(born + NEWBORN) + CONFIRMATION)
}

/// Kubernetes deletes the node of an instance that has gone, which makes it a second witness.
fn is_believed(absence: Absence, node: Option<&Arc<Node>>) -> bool {
    node.is_none_or(|node| node.meta.deleting) || absence.last >= absence.first + LONE_CONFIRMATION
}
