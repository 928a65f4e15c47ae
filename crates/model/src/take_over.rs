//! The record of a node that tenon is taking over from another manager.
//!
//! Such a node has no Machine, so the record is an annotation of the node.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{MachineStatus, Name, Price};

/// How far tenon has got with another manager's node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TakeOverRecord {
    /// The Provisioner that selects it.
    pub provisioner: Name,
    /// What it costs, if its labels and the catalog say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price_per_hour: Option<Price>,
    /// The annotation that tenon has set to keep the node's owner from disrupting it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protected_by: Option<Name>,
    /// If it is among the nodes whose pods are planned together now, from when they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_at: Option<Timestamp>,
    /// Running, Replacing, Draining, or Gone once it is empty and left to its owner.
    #[serde(flatten)]
    pub status: MachineStatus,
}

/// A pool of Karpenter's whose limits still let it launch nodes.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{kind} {name}")]
pub struct ActivePool {
    /// NodePool, or Provisioner in v1alpha5.
    pub kind: Name,
    /// Its name.
    pub name: Name,
    /// The command that stops its launches.
    pub stop_command: String,
}

/// What is known of Karpenter's pools. The default is that none is active.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KarpenterPools(pub Result<Vec<ActivePool>, String>);

impl Default for KarpenterPools {
    fn default() -> Self {
        Self(Ok(Vec::new()))
    }
}
