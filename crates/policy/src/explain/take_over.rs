//! How far each take-over has got.

use jiff::Timestamp;
use serde::Serialize;
use tenon_model::{DisruptionReason, Name, Node, Phase, Price, Snapshot};

use super::explanation::{Explanation, Verdict};
use crate::pass::Pass;
use crate::reason::Blocker;
use crate::state::{ControllerState, Identity};
use crate::view::{View, blockers};
use crate::{machine, take_over};

/// How far one Provisioner has got with other managers' nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TakeOverProgress {
    /// The Provisioner.
    pub provisioner: Name,
    /// How many selected nodes it has yet to empty.
    pub remaining: usize,
    /// How many of those have passed the gate.
    pub leaving: usize,
    /// Those of them that something holds up.
    pub blocked: Vec<BlockedNode>,
    /// The nodes that it has emptied, and that their owner has not removed.
    pub emptied: Vec<EmptiedNode>,
}

/// A selected node that is held up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BlockedNode {
    /// Its name.
    pub node: Name,
    /// What holds it up.
    pub reason: String,
}

/// An empty node that is still paid for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EmptiedNode {
    /// Its name.
    pub node: Name,
    /// What it costs, if that is known.
    pub cost_per_hour: Option<Price>,
    /// The command that removes it.
    pub command: String,
}

/// The progress of each Provisioner that has a `takeOver`, or has left nodes behind from one.
pub fn take_over_progress(snapshot: &Snapshot, identity: Identity, now: Timestamp) -> Vec<TakeOverProgress> {
    let state = ControllerState::new(identity, snapshot, now);
    let view = View::new(Pass::new(snapshot, &state, now));
    let all = snapshot.provisioners().filter_map(|provisioner| {
        let emptied = snapshot.nodes().filter(|node| take_over::is_emptied(node)).filter_map(|node| {
            let cost_per_hour =
                node.take_over.as_ref().filter(|it| it.provisioner == provisioner.meta.name)?.price_per_hour;
            Some(EmptiedNode { node: node.meta.name.clone(), cost_per_hour, command: removal_command(node) })
        });
        let mut progress = TakeOverProgress {
            provisioner: provisioner.meta.name.clone(),
            emptied: emptied.collect(),
            ..Default::default()
        };
        let Some(remaining) = take_over::remaining(snapshot, provisioner) else {
            return (!progress.emptied.is_empty()).then_some(progress);
        };
        for node in remaining {
            progress.remaining += 1;
            progress.leaving += usize::from(snapshot.record_of(node).is_some_and(|it| it.status.phase.is_leaving()));
            progress
                .blocked
                .extend(blocker(&view, node).map(|reason| BlockedNode { node: node.meta.name.clone(), reason }));
        }
        Some(progress)
    });
    all.collect()
}

/// What becomes of a node that has no Machine, and is not being drained.
pub(super) fn explain(view: &View, node: &Node) -> Explanation {
    if take_over::is_emptied(node) {
        return Explanation::new(
            Verdict::Foreign,
            "tenon has emptied it, and terminates no instance that is not its own",
        )
        .with([format!("if its owner does not remove it, run: {}", removal_command(node))]);
    }
    let Some(provisioner) = take_over::selecting(view.snapshot, node) else {
        return Explanation::new(Verdict::Foreign, "it has no Machine, and no Provisioner's takeOver selects it");
    };
    let cause = format!("Provisioner {} takes it over", provisioner.meta.name);
    match blocker(view, node) {
        Some(blocker) => Explanation::new(Verdict::Blocked, format!("{cause}, but {blocker}")),
        None => Explanation::new(Verdict::Leaving, format!("{cause}, once there is room and the budget allows")),
    }
}

fn blocker(view: &View, node: &Node) -> Option<String> {
    let Some(machine) = view.snapshot.record_of(node) else {
        let of_pods = || blockers::of_node(view, node, DisruptionReason::TakenOver);
        return view.take_over_blocker(node).or_else(of_pods).as_ref().map(Blocker::to_string);
    };
    match machine.status.phase {
        Phase::Running => Some(machine.status.message.clone()).filter(|message| !message.is_empty()),
        _ => machine::step(machine, view, None).drain_blocker.as_ref().map(Blocker::to_string),
    }
}

/// Karpenter terminates the instance of a deleted node. A group would replace one, unless its size is lowered too.
fn removal_command(node: &Node) -> String {
    match &node.instance {
        Some(instance) if node.karpenter_pool().is_none() => format!(
            "aws autoscaling terminate-instance-in-auto-scaling-group --instance-id {instance} \
             --should-decrement-desired-capacity"
        ),
        _ => format!("kubectl delete node {}", node.meta.name),
    }
}
