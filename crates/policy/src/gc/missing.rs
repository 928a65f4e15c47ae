//! Instances that EC2 no longer lists.
//!
//! Any read can lag or be incomplete, so reads only raise a suspicion. A Machine is deleted once EC2 says that its
//! instance is terminated, or answers a termination by saying that there is no such instance.

use jiff::{SignedDuration, Timestamp};
use tenon_model::snapshot::{Absence, InstanceList};
use tenon_model::{InstanceId, InstanceState, Launched, Phase, Snapshot};

use crate::action::{Action, Decision};
use crate::pass::Pass;

/// Twice as long as EC2 can take to list a new instance.
const LISTING_DELAY: SignedDuration = SignedDuration::from_mins(10);
/// For how long look-ups must have missed an instance that has no node, or whose node is deleted.
const CONFIRM_AFTER: SignedDuration = SignedDuration::from_mins(2);
/// The same if its node is only NotReady. A zone that fails can silence its nodes and hide their instances at once.
const CONFIRM_WITH_NODE_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// What is known of an instance that is not running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InstanceLoss {
    /// EC2 says that it is terminated.
    Terminated,
    /// EC2 has answered a termination by saying that there is no such instance.
    NotFound,
    /// EC2 says that it is stopped.
    Stopped,
    /// Look-ups have missed it for so long that it should be terminated, to make sure.
    Missing,
}

/// What has become of a Machine's instance, unless it runs as far as anyone knows.
pub(crate) fn instance_loss(snapshot: &Snapshot, Launched { id, launched_at, .. }: &Launched) -> Option<InstanceLoss> {
    let absence = lasting_absence(snapshot, id, *launched_at);
    if absence.is_some_and(|it| it.not_found_at.is_some_and(|at| at >= *launched_at + LISTING_DELAY)) {
        return Some(InstanceLoss::NotFound);
    }
    match snapshot.cloud.stopped.get(id) {
        Some(InstanceState::Terminated) => Some(InstanceLoss::Terminated),
        Some(_) => Some(InstanceLoss::Stopped),
        None => absence.is_some_and(|it| is_confirmed(snapshot, id, it)).then_some(InstanceLoss::Missing),
    }
}

/// Looks up each instance that `list` lacks, and deletes the nodes that have lost both Machine and instance.
pub(super) fn check(pass @ &Pass { snapshot, .. }: &Pass, list: &InstanceList, decision: &mut Decision) {
    let look_up = |id: &InstanceId, created: Timestamp| {
        let is_due = list.lacks(id, created) && snapshot.cloud.absences.get(id).is_none_or(|it| it.last < list.at);
        is_due.then(|| Action::DescribeInstance(id.clone()).into())
    };
    let live = pass.unsettled_machines().filter(|machine| machine.status.phase != Phase::Gone);
    decision
        .tasks
        .extend(live.filter_map(|it| it.status.instance.as_ref()).filter_map(|it| look_up(&it.id, it.launched_at)));

    // Such a node would otherwise keep tenon's finalizer for ever.
    for node in pass.state.machines.other_nodes().filter(|node| node.finalizer) {
        let Some(id) = node.instance.as_ref().filter(|id| snapshot.machine_on(id).is_none()) else { continue };
        if snapshot.cloud.stopped.get(id) == Some(&InstanceState::Terminated)
            || lasting_absence(snapshot, id, node.meta.created).is_some_and(|it| is_confirmed(snapshot, id, it))
        {
            decision.push(Action::RemoveNode(node.clone()));
        } else {
            decision.tasks.extend(look_up(id, node.meta.created));
        }
    }
}

/// The look-ups that have missed an instance, once they have done so for too long to be a lag.
fn lasting_absence(snapshot: &Snapshot, id: &InstanceId, created: Timestamp) -> Option<Absence> {
    let absence = *snapshot.cloud.absences.get(id)?;
    let is_unlisted = snapshot.cloud.instance_list.as_ref()?.lacks(id, created);
    // A node that is still Ready is better evidence than any look-up.
    let is_silent = snapshot.node_on(id).is_none_or(|node| !node.ready);
    (is_unlisted && is_silent && absence.last >= absence.first.max(created + LISTING_DELAY) + CONFIRM_AFTER)
        .then_some(absence)
}

/// Kubernetes deletes the node of an instance that is gone, which confirms the look-ups.
fn is_confirmed(snapshot: &Snapshot, id: &InstanceId, absence: Absence) -> bool {
    snapshot.node_on(id).is_none_or(|node| node.meta.deleting)
        || absence.last >= absence.first + CONFIRM_WITH_NODE_AFTER
}
