//! Why nodes are removed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a node is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumIter)]
pub enum DisruptionReason {
    /// Someone deleted the Machine or the node.
    Deleted,
    /// The cloud takes the instance.
    Interrupted,
    /// The node stays NotReady.
    Unhealthy,
    /// The node has reached its deadline.
    Expired,
    /// The node no longer matches its Provisioner, or that is deleted.
    Drifted,
    /// The node is another manager's, and a Provisioner's `takeOver` selects it.
    TakenOver,
    /// The node runs no workload.
    Empty,
    /// Its pods cost less elsewhere.
    Underused,
}

impl DisruptionReason {
    /// Whether it is only to save money.
    pub fn is_consolidation(self) -> bool {
        matches!(self, Self::Empty | Self::Underused)
    }

    /// Whether the node works, and is replaced for its age, its settings or its manager.
    pub fn is_outdated(self) -> bool {
        matches!(self, Self::Expired | Self::Drifted | Self::TakenOver)
    }

    /// Whether tenon chose it, so that it has to pass the gate.
    pub fn is_voluntary(self) -> bool {
        !matches!(self, Self::Deleted | Self::Interrupted)
    }
}
