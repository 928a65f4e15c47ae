//! Keeping new pods and traffic off a node that is being removed.

use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Machine, Node, NodePatch, Taint, label};

use super::step::Step;
use crate::action::{Action, Precondition, Task};
use crate::pass::Pass;

/// The label's value, by which tenon knows that it was the one to take the node out of load balancers.
const OURS: &str = "tenon";

/// The change that cordons `node`, unless that is done.
pub(super) fn cordon(machine: &Arc<Machine>, node: &Arc<Node>) -> Option<Task> {
    let is_excluded = node.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS);
    let set_labels =
        (!is_excluded).then(|| (label::EXCLUDE_FROM_LOAD_BALANCERS.into(), OURS.into())).into_iter().collect();
    let patch = NodePatch { add_taints: vec![Taint::leaving()], set_labels, ..NodePatch::default() };
    (!node.taints.contains(&Taint::leaving())).then(|| guarded(machine, node, patch))
}

/// Undoes [`cordon`] on a node that is in service, and lifts a hold that was left on it.
pub(super) fn uncordon(machine: &Arc<Machine>, pass: &Pass) -> Step {
    let Some(node) = pass.snapshot.node_of(machine).filter(|node| !node.taints.is_empty()) else { return Step::wait() };
    let remove_taints =
        [Taint::leaving(), Taint::held()].into_iter().filter(|it| node.taints.contains(it)).collect_vec();
    if remove_taints.is_empty() {
        return Step::wait();
    }
    let is_ours = node.labels.get(label::EXCLUDE_FROM_LOAD_BALANCERS).is_some_and(|value| value == OURS);
    let remove_labels = is_ours.then(|| label::EXCLUDE_FROM_LOAD_BALANCERS.into()).into_iter().collect();
    guarded(machine, node, NodePatch { remove_taints, remove_labels, ..NodePatch::default() }).into()
}

/// A second leader whose watch lags can be wrong about the Machine's phase, and would undo the first one's change.
fn guarded(machine: &Arc<Machine>, node: &Arc<Node>, patch: NodePatch) -> Task {
    let precondition = Some(Precondition::MachinesUnchanged(vec![machine.clone()]));
    Task { precondition, ..Action::PatchNode(node.clone(), patch).into() }
}
