//! Closing a node that leaves, and opening one that stays.

use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Machine, Node, NodePatch, Snapshot, Taint, label};

use crate::{Action, Agenda, Precondition};

/// The value by which tenon knows that it was the one to take a node out of load balancers.
const OURS: &str = "tenon";

/// Keeps new pods and traffic off `node`, and says whether that is done.
pub(super) fn close(machine: &Machine, node: &Arc<Node>, agenda: &mut Agenda) -> bool {
    let done = node.taints.contains(&Taint::leaving());
    if !done {
        let excluded = !node.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS);
        let set_labels =
            excluded.then(|| (label::EXCLUDE_FROM_LOAD_BALANCERS.into(), OURS.into())).into_iter().collect();
        let patch = NodePatch { add_taints: vec![Taint::leaving()], set_labels, ..NodePatch::default() };
        change(machine, node, patch, agenda);
    }
    done
}

/// Undoes [`close`] on a node that is in service, and lifts a hold that was left on it.
pub(super) fn reopen(snapshot: &Snapshot, machine: &Machine, agenda: &mut Agenda) {
    let Some(node) = snapshot.node_of(machine).filter(|node| !node.taints.is_empty()) else { return };
    let remove_taints =
        [Taint::leaving(), Taint::held()].into_iter().filter(|taint| node.taints.contains(taint)).collect_vec();
    if !remove_taints.is_empty() {
        let excluded = node.labels.get(label::EXCLUDE_FROM_LOAD_BALANCERS).is_some_and(|value| value == OURS);
        let remove_labels = excluded.then(|| label::EXCLUDE_FROM_LOAD_BALANCERS.into()).into_iter().collect();
        let patch = NodePatch { remove_taints, remove_labels, ..NodePatch::default() };
        change(machine, node, patch, agenda);
    }
}

/// A second leader whose watch lags can be wrong about whether the node leaves, and would undo the first one's change.
fn change(machine: &Machine, node: &Arc<Node>, patch: NodePatch, agenda: &mut Agenda) {
    let task = agenda.push(Action::PatchNode(node.clone(), patch));
    task.precondition = Some(Precondition::Unchanged(Arc::new(machine.clone())));
}
