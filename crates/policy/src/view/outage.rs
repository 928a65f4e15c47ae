//! Telling broken nodes from a broken zone or control plane.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Name, Node, Phase, Snapshot, label};

/// A node whose readiness has not changed since it was created was never Ready. It is starting, not failing.
const JUST_CREATED: SignedDuration = SignedDuration::from_secs(10);

/// Where so many nodes have stopped being Ready that the nodes are unlikely to be at fault.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outage {
    /// The zones to keep new nodes out of. Empty if all are failing, since then none is to blame.
    pub zones: BTreeSet<Name>,
    /// Some zone, or the cluster as a whole, is failing.
    pub is_ongoing: bool,
}

#[derive(Clone, Copy, Default)]
struct NodeCounts {
    nodes: usize,
    failing: usize,
}

impl NodeCounts {
    fn count(&mut self, node: &Node) {
        self.nodes += 1;
        self.failing += usize::from(!node.ready);
    }

    /// Whether several nodes are failing, and more than one in `share`.
    fn exceeds(self, share: usize) -> bool {
        self.failing >= 2 && self.failing * share > self.nodes
    }
}

impl Outage {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        if snapshot.nodes().all(|node| node.ready) {
            return Self::default();
        }
        let phase = |node: &Node| Some(snapshot.machine_on(node.instance.as_ref()?)?.status.phase);
        let in_service = |node: &&Arc<Node>| {
            (node.ready || node.ready_changed > node.meta.created + JUST_CREATED)
                && phase(node).is_none_or(|phase| (Phase::Running..Phase::Terminating).contains(&phase))
        };
        let mut cluster = NodeCounts::default();
        let mut by_zone = BTreeMap::<&Name, NodeCounts>::new();
        for node in snapshot.nodes().filter(in_service) {
            cluster.count(node);
            if let Some(zone) = node.labels.get(label::ZONE) {
                by_zone.entry(zone).or_default().count(node);
            }
        }
        let mut zones: BTreeSet<_> =
            by_zone.iter().filter(|(_, counts)| counts.exceeds(2)).map(|(&zone, _)| zone.clone()).collect();
        let is_ongoing = cluster.exceeds(3) || !zones.is_empty();
        if zones.len() == by_zone.len() {
            zones.clear();
        }
        Self { zones, is_ongoing }
    }
}
