//! Taints and tolerations.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
pub enum Effect {
    /// They are not scheduled.
    NoSchedule,
    /// They are scheduled elsewhere if possible.
    PreferNoSchedule,
    /// They are not scheduled, and are evicted.
    NoExecute,
}

/// A mark on a node that keeps pods away.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Taint {
    /// The taint's key.
    pub key: Name,
    /// Its value, if it has one.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub value: Name,
    /// NoSchedule, PreferNoSchedule or NoExecute.
    pub effect: Effect,
}

/// What Kubernetes and the cloud controller put on every new node, and take off again.
const TRANSIENT_KEYS: [&str; 4] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
];

impl Taint {
    /// A taint with no value that stops scheduling.
    pub fn no_schedule(key: &str) -> Self {
        Self { key: key.into(), value: Name::default(), effect: Effect::NoSchedule }
    }

    /// Keeps the scheduler off a new node until tenon has labelled it and bound its pods.
    pub fn held() -> Self {
        Self::no_schedule("tenon.sh/held")
    }

    /// Keeps the scheduler off a node that is leaving.
    pub fn leaving() -> Self {
        Self::no_schedule("tenon.sh/leaving")
    }

    /// How the scheduler reads a cordon.
    pub fn cordoned() -> Self {
        Self::no_schedule("node.kubernetes.io/unschedulable")
    }

    /// Whether it is one that every starting node has for a while.
    pub fn is_transient(&self) -> bool {
        TRANSIENT_KEYS.contains(&self.key.as_str())
    }

    /// Whether it keeps off a pod with these tolerations.
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        self.effect != Effect::PreferNoSchedule && !tolerations.iter().any(|toleration| toleration.tolerates(self))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        if value.is_empty() { write!(f, "{key}:{effect}") } else { write!(f, "{key}={value}:{effect}") }
    }
}

/// A pod's permission to ignore taints. A field that is `None` matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Toleration {
    /// The taint's key.
    pub key: Option<Name>,
    /// The taint's value. `None` is the operator `Exists`.
    pub value: Option<Name>,
    /// The taint's effect.
    pub effect: Option<Effect>,
}

impl Toleration {
    /// Whether it covers `taint`.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}
