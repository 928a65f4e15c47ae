//! The life cycle of another manager's node that is being taken over.
//!
//! ```text
//! selected ─► Running ─► Replacing ─► Draining ─► Gone: empty, cordoned, and left to its owner
//! ```

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Event, EventReason, Machine, Node, NodePatch, Offering, Phase, Taint, TakeOverRecord};

use super::step::Step;
use super::transition::Transition;
use super::{cordon, draining, replacing};
use crate::action::{Action, Decision};
use crate::reason::Blocker;
use crate::state::Proposal;
use crate::view::View;
use crate::{estimate, take_over};

/// How long a batch may go without any of its nodes moving on, before those that are left are taken out of it.
const STALL_TIMEOUT: SignedDuration = SignedDuration::from_mins(15);

/// Writes a record on each node that is selected and has none.
pub(crate) fn select(view: &View, decision: &mut Decision) {
    let snapshot = view.snapshot;
    if !snapshot.provisioners().flat_map(|it| &it.spec).any(|spec| spec.take_over.is_some()) {
        return;
    }
    for node in view
        .state
        .machines
        .other_nodes()
        .filter(|node| node.take_over.is_none() && view.take_over_blocker(node).is_none())
    {
        let Some(provisioner) = take_over::selecting(snapshot, node) else { continue };
        let price = Offering::of_node(&node.labels).ok().and_then(|it| estimate::price_of_node(snapshot, node, &it));
        let mut patch = NodePatch::default();
        patch.set_take_over(node, Some(TakeOverRecord::new(node, provisioner.meta.name.clone(), price, view.now)));
        let message = format!("Provisioner {} takes node {} over", provisioner.meta.name, node.meta.name);
        let event = Event::new(&**node, EventReason::RemovalCandidate, message);
        decision.push(Action::PatchNode(node.clone(), patch).with_event(event));
    }
}

pub(super) fn step(machine: &Arc<Machine>, view: &View, admitted: Option<&Arc<Proposal>>) -> Step {
    let Some(node) = view.snapshot.node_of(machine) else { return Step::wait() };
    if is_released(machine, node, view) {
        return release(node, view).into();
    }
    match (machine.status.phase, admitted) {
        (Phase::Running, Some(proposal)) => Transition::Disrupt(proposal.clone()).into(),
        (Phase::Running, None) if is_stalled(machine, view) => {
            Transition::CancelDisruption(Blocker::TakeOverStalled).into()
        }
        (Phase::Running, None) => cordon::keep_in_service(machine, view).into(),
        (Phase::Replacing, _) => replacing::await_room(machine, view),
        (Phase::Draining, _) => draining::drain(machine, view),
        _ => Step::wait(),
    }
}

fn is_released(machine: &Machine, node: &Node, view: &View) -> bool {
    let is_selected =
        || take_over::selecting(view.snapshot, node).is_some_and(|it| it.meta.name == *machine.provisioner());
    match machine.status.phase {
        // The record says what the node costs until its owner removes it, unless a person puts it back in service.
        Phase::Gone => !node.is_cordoned(),
        // A moment in which Karpenter's pools cannot be read, as after a restart, undoes nothing.
        Phase::Running | Phase::Replacing => {
            !is_selected() || view.take_over_blocker(node).is_some_and(|it| !matches!(it, Blocker::KarpenterUnknown(_)))
        }
        // An empty node stays cordoned in any case, so its drain ends with the record that lists it.
        _ => !is_selected() && view.snapshot.has_workload(node) || !node.ready || node.meta.deleting,
    }
}

/// Takes all that is tenon's off `node`.
fn release(node: &Arc<Node>, view: &View) -> Action {
    let mut patch = cordon::undo(node);
    patch.remove_taints.push(Taint::outdated());
    let stays_cordoned = node.taints.contains(&Taint::leaving()) && !view.snapshot.has_workload(node);
    patch.cordon = None;
    if !stays_cordoned {
        patch.set_cordon(node, None);
    }
    patch.set_take_over(node, None);
    Action::PatchNode(node.clone(), patch)
}

fn is_stalled(machine: &Machine, view: &View) -> bool {
    let has_moved = |other: &Arc<Machine>| {
        other.provisioner() == machine.provisioner()
            && (other.status.phase.is_displacing()
                || other.status.phase == Phase::Gone && !view.is_due(other.status.since + STALL_TIMEOUT))
    };
    // An owner may remove an empty node at once, so the pods that reach the replacements count as progress too.
    let gets_pods = |it: &Arc<Machine>| {
        let changed = || view.snapshot.pods.changed_except_jobs_on(it.status.node.as_ref()?);
        it.is_replacement_for(machine) && changed().is_some_and(|at| !view.is_due(at + STALL_TIMEOUT))
    };
    view.snapshot.planned_at(machine).is_some_and(|at| view.is_due(at + STALL_TIMEOUT))
        && !view.snapshot.stand_ins().any(has_moved)
        && !view.snapshot.machines().any(gets_pods)
}
