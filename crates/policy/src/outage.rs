//! Telling broken nodes from a broken zone or control plane.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Name, Node, Phase, Snapshot, label};

/// A node whose readiness has not changed since about its birth was never Ready. It is starting, not failing.
const BIRTH: SignedDuration = SignedDuration::from_secs(10);

/// Where so many nodes have stopped being Ready that the nodes are unlikely to be at fault.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outage {
    /// The zones to keep new nodes out of. Empty if all are failing, since then none is to blame.
    pub zones: BTreeSet<Name>,
    /// Some zone, or the cluster as a whole, is failing.
    pub any: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    nodes: usize,
    failing: usize,
}

impl Tally {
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
        let out_of_service: BTreeSet<_> = snapshot
            .machines()
            .filter(|machine| machine.status.phase.is_arriving() || machine.status.phase >= Phase::Terminating)
            .filter_map(|machine| machine.instance_id())
            .collect();
        let in_service = |node: &&Arc<Node>| {
            (node.ready || node.ready_changed > node.meta.created + BIRTH)
                && node.instance.as_ref().is_none_or(|id| !out_of_service.contains(id))
        };
        let mut cluster = Tally::default();
        let mut by_zone = BTreeMap::<&Name, Tally>::new();
        for node in snapshot.nodes().filter(in_service) {
            cluster.count(node);
            if let Some(zone) = node.labels.get(label::ZONE) {
                by_zone.entry(zone).or_default().count(node);
            }
        }
        let mut zones: BTreeSet<_> =
            by_zone.iter().filter(|(_, tally)| tally.exceeds(2)).map(|(&zone, _)| zone.clone()).collect();
        let any = cluster.exceeds(3) || !zones.is_empty();
        if zones.len() == by_zone.len() {
            zones.clear();
        }
        Self { zones, any }
    }
}
