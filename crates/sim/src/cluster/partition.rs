//! Network partitions between kubelets and the API server.

use jiff::Timestamp;
use tenon_model::{Name, Node, label};

/// Kubelets that are running and cannot reach the API server.
#[derive(Debug)]
pub(crate) struct Partition {
    scope: PartitionScope,
    pub(super) until: Timestamp,
}

#[derive(Debug)]
enum PartitionScope {
    /// A zone, or all of them.
    Zone(Option<Name>),
    /// A node, by its UID.
    Node(Name),
}

impl Partition {
    /// Cuts off the nodes of `zone`, or of every zone.
    pub(crate) fn of_zone(zone: Option<Name>, until: Timestamp) -> Self {
        Self { scope: PartitionScope::Zone(zone), until }
    }

    pub(crate) fn of_node(node: &Node, until: Timestamp) -> Self {
        Self { scope: PartitionScope::Node(node.meta.uid.clone()), until }
    }

    pub(super) fn covers(&self, node: &Node) -> bool {
        match &self.scope {
            PartitionScope::Zone(zone) => zone.is_none() || node.labels.get(label::ZONE) == zone.as_ref(),
            PartitionScope::Node(uid) => node.meta.uid == *uid,
        }
    }
}
