//! Which nodes of other managers a `takeOver` selects, and what keeps tenon from starting on one.
//!
//! A selected node gets a record (`machine::stand_in`). Scans then choose batches of such nodes whose pods are planned
//! together (`disruption::batches`), and propose them to the gate like drifted ones.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_model::{Name, Node, Phase, Provisioner, Snapshot};

use crate::pass::Pass;
use crate::reason::Blocker;

/// The Provisioner that selects `node`. Of several, it is the one that has started on it, or else the first by name.
pub(crate) fn selecting<'a>(snapshot: &'a Snapshot, node: &Node) -> Option<&'a Arc<Provisioner>> {
    let selects = |provisioner: &&Arc<Provisioner>| {
        let take_over = provisioner.spec.as_ref().ok().and_then(|spec| spec.take_over.as_ref());
        !provisioner.meta.deleting
            && take_over.is_some_and(|it| it.selects(&node.labels))
            && snapshot.machine_of(node).is_none()
    };
    let started = node.take_over.as_ref().and_then(|record| snapshot.provisioner(&record.provisioner));
    started.into_iter().chain(snapshot.provisioners()).find(selects)
}

/// The nodes that `provisioner` has yet to empty. `None` if it has no `takeOver`.
pub(crate) fn remaining<'a>(
    snapshot: &'a Snapshot,
    provisioner: &'a Provisioner,
) -> Option<impl Iterator<Item = &'a Arc<Node>>> {
    provisioner.spec.as_ref().ok()?.take_over.as_ref()?;
    let is_own = |node: &Node| selecting(snapshot, node).is_some_and(|it| it.meta.name == provisioner.meta.name);
    Some(snapshot.nodes().filter(move |node| !is_emptied(node) && is_own(node)))
}

/// Whether tenon has emptied `node`, and left it to its owner.
pub(crate) fn is_emptied(node: &Node) -> bool {
    node.take_over.as_ref().is_some_and(|record| record.status.phase == Phase::Gone)
}

/// Whether Karpenter would launch nodes for the evicted pods of `node` too.
pub(crate) fn karpenter_blocker(snapshot: &Snapshot, node: &Node) -> Option<Blocker> {
    let name = node.karpenter_pool()?;
    match &snapshot.karpenter.0 {
        Ok(active) => active.iter().find(|pool| pool.name == *name).cloned().map(Blocker::KarpenterIsActive),
        Err(error) => Some(Blocker::KarpenterUnknown(error.clone())),
    }
}

/// The nodes that run a replica of the daemon.
#[derive(Debug, Default)]
pub(crate) struct DaemonNodes<'a>(BTreeSet<&'a Name>);

impl<'a> DaemonNodes<'a> {
    pub(crate) fn new(&Pass { snapshot, state, .. }: &Pass<'a>) -> Self {
        let Some(own) = state.identity.pod.as_ref().and_then(|key| snapshot.pods.get(key)) else {
            return Self::default();
        };
        let replicas =
            snapshot.pods.in_namespace(&own.key.namespace).filter(|it| it.shape.workload == own.shape.workload);
        Self(replicas.filter_map(|pod| pod.node()).collect())
    }

    /// Why tenon leaves a selected `node` wholly alone.
    pub(crate) fn blocker(&self, snapshot: &Snapshot, node: &Node) -> Option<Blocker> {
        match node {
            _ if self.0.contains(&node.meta.name) => Some(Blocker::RunsTenon),
            Node { do_not_disrupt: true, .. } => Some(Blocker::NodeAnnotation),
            _ if !node.ready || node.meta.deleting => Some(Blocker::LeftToOwner),
            _ => karpenter_blocker(snapshot, node),
        }
    }
}
