//! Keeping the scheduler off a new node.
//!
//! A kubelet can register with a taint, but a taint keeps off every DaemonSet that does not tolerate it. All DaemonSets
//! tolerate a cordon. So the taint is swapped for a cordon, in one write, as soon as the node appears.

use tenon_model::{Cordon, Node, NodePatch, Taint};

/// The change that swaps the taint for the cordon, if `node` still has the taint.
pub(super) fn keep(node: &Node) -> NodePatch {
    let mut patch = NodePatch::default();
    if node.taints.contains(&Taint::held()) {
        patch.remove_taints.push(Taint::held());
        patch.set_cordon(node, Some(Cordon::Held));
    }
    patch
}

/// The change that ends the hold, and removes its annotation if a person has lifted the cordon.
pub(super) fn lift(node: &Node) -> NodePatch {
    NodePatch {
        remove_taints: node.taints.iter().filter(|taint| **taint == Taint::held()).cloned().collect(),
        cordon: (node.cordon_mark == Some(Cordon::Held)).then_some(None),
        ..NodePatch::default()
    }
}
