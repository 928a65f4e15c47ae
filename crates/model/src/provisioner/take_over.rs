//! Which nodes of another manager a Provisioner replaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Labels, label};

/// The nodes of another manager whose pods tenon moves to its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TakeOver {
    /// Labels that such a node has, all of them. tenon's own nodes are never selected.
    pub node_selector: Labels,
}

impl TakeOver {
    /// Whether it selects a node with these `labels`.
    pub fn selects(&self, labels: &Labels) -> bool {
        !labels.contains_key(label::PROVISIONER)
            && self.node_selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}
