//! Nodes, and changes to them.

use jiff::Timestamp;

use crate::{InstanceId, Labels, Meta, Name, Resources, Taint};

/// A node of the cluster, whoever launched it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// Its identity.
    pub meta: Meta,
    /// The instance in its provider ID.
    pub instance: Option<InstanceId>,
    /// Its labels.
    pub labels: Labels,
    /// Its taints. A cordon is among them, as [`Taint::cordoned`].
    pub taints: Vec<Taint>,
    /// What pods may use. Volume attachments are the EBS driver's count, or [`Node::UNLIMITED`] without one.
    pub allocatable: Resources,
    /// Its `Ready` condition is true.
    pub ready: bool,
    /// When it last became Ready, or stopped being so.
    pub ready_changed: Timestamp,
    /// How many volumes are attached to it.
    pub attached_volumes: u32,
    /// Its annotation `tenon.sh/expires-at`.
    pub expires_at: Option<Timestamp>,
    /// An annotation of tenon's, Karpenter's or Cluster Autoscaler's forbids removing it voluntarily.
    pub do_not_disrupt: bool,
    /// It carries tenon's finalizer.
    pub finalizer: bool,
}

impl Node {
    /// The volume attachments of a node that states no limit.
    pub const UNLIMITED: i64 = 1_000_000;
}

/// A change to a node. What it does not name stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodePatch {
    /// Labels to set.
    pub set_labels: Labels,
    /// Labels to remove.
    pub remove_labels: Vec<Name>,
    /// Taints to add.
    pub add_taints: Vec<Taint>,
    /// Taints to remove.
    pub remove_taints: Vec<Taint>,
    /// The new expiry, where `Some(None)` removes the annotation.
    pub expires_at: Option<Option<Timestamp>>,
    /// Whether it is to carry tenon's finalizer.
    pub finalizer: Option<bool>,
}

impl NodePatch {
    /// `node` after the change.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut node = node.clone();
        node.labels.extend(self.set_labels.clone());
        node.labels.retain(|key, _| !self.remove_labels.contains(key));
        node.taints.retain(|taint| !self.remove_taints.contains(taint));
        for taint in &self.add_taints {
            if !node.taints.contains(taint) {
                node.taints.push(taint.clone());
            }
        }
        node.expires_at = self.expires_at.unwrap_or(node.expires_at);
        node.finalizer = self.finalizer.unwrap_or(node.finalizer);
        node
    }
}
