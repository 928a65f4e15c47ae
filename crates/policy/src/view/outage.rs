//! Telling broken nodes from a broken zone or control plane.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Name, Node, Phase, label};

use crate::pass::Pass;

/// How long a NotReady node can be part of an outage. After that it counts as broken, and is repaired.
const OUTAGE_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
/// Fewer failing nodes than this are never an outage.
const LEAST_FAILING: usize = 2;

/// Where so many of tenon's nodes have lately stopped being Ready that the nodes are unlikely to be at fault.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outage {
    /// The failing zones. Empty if all are failing, since then none is to blame.
    pub zones: BTreeSet<Name>,
    is_cluster_wide: bool,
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
        self.failing >= LEAST_FAILING && self.failing * share > self.nodes
    }
}

impl Outage {
    pub(crate) fn of(pass: &Pass) -> Self {
        let snapshot = pass.snapshot;
        // A node of another manager shows that its zone works, but may have been left dead for any reason.
        let counts = |node: &&Arc<Node>| match snapshot.machine_of(node).map(|machine| machine.status.phase) {
            None => node.ready,
            Some(phase) if !(Phase::Running..Phase::Terminating).contains(&phase) => false,
            Some(_) => node.ready || !pass.is_due(node.ready_changed + OUTAGE_TIMEOUT),
        };
        if pass.state.machines.other_nodes().filter(|node| !node.ready).filter(counts).count() < LEAST_FAILING {
            return Self::default();
        }
        let mut cluster = NodeCounts::default();
        let mut by_zone = BTreeMap::<&Name, NodeCounts>::new();
        for node in snapshot.nodes().filter(counts) {
            cluster.count(node);
            if let Some(zone) = node.labels.get(label::ZONE) {
                by_zone.entry(zone).or_default().count(node);
            }
        }
        let zones: BTreeSet<_> =
            by_zone.iter().filter(|(_, counts)| counts.exceeds(2)).map(|(&zone, _)| zone.clone()).collect();
        if zones.len() == by_zone.len() && !zones.is_empty() {
            return Self { zones: BTreeSet::new(), is_cluster_wide: true };
        }
        Self { zones, is_cluster_wide: cluster.exceeds(3) }
    }

    /// Whether `node` is in a failing zone, or the cluster as a whole is failing.
    pub(crate) fn affects(&self, node: &Node) -> bool {
        self.is_cluster_wide || self.zones.iter().any(|zone| node.labels.get(label::ZONE) == Some(zone))
    }
}
