//! Taints and tolerations.

use std::fmt;

use jiff::Timestamp;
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

const REMOVAL_CANDIDATE: &str = "tenon.sh/removal-candidate";

/// How the keys start of the taints that Kubernetes and well-known agents take off a new node once it is usable.
const STARTUP_KEYS: [&str; 11] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "readiness.k8s.io/",
    "node.cilium.io/agent-not-ready",
    "cni.istio.io/not-ready",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
];

impl Taint {
    /// A taint with no value that stops scheduling.
    pub fn no_schedule(key: &str) -> Self {
        Self { key: key.into(), value: Name::default(), effect: Effect::NoSchedule }
    }

    /// Keeps the scheduler off a new node from its registration until tenon has cordoned it.
    pub fn held() -> Self {
        Self::no_schedule("tenon.sh/held")
    }

    /// Keeps the scheduler off a node that is leaving.
    pub fn leaving() -> Self {
        Self::no_schedule("tenon.sh/leaving")
    }

    /// Steers new pods away from a node that has expired or drifted.
    pub fn outdated() -> Self {
        Self { effect: Effect::PreferNoSchedule, ..Self::no_schedule("tenon.sh/outdated") }
    }

    /// Steers new pods away from a node that consolidation has wanted to remove `since` this time.
    pub fn removal_candidate(since: Timestamp) -> Self {
        let value = since.as_second().to_string().into();
        Self { key: REMOVAL_CANDIDATE.into(), value, effect: Effect::PreferNoSchedule }
    }

    /// The time of a [`Taint::removal_candidate`], if it is one. A time that cannot be read counts as long ago.
    pub fn removal_candidate_since(&self) -> Option<Timestamp> {
        let since = || Timestamp::from_second(self.value.parse().ok()?).ok();
        (self.key == REMOVAL_CANDIDATE).then(|| since().unwrap_or_default())
    }

    /// How the scheduler reads a cordon.
    pub fn cordoned() -> Self {
        Self::no_schedule("node.kubernetes.io/unschedulable")
    }

    /// Whether it is known to be on a node only while that starts, so that no Provisioner has to declare it.
    pub fn is_known_startup_taint(&self) -> bool {
        STARTUP_KEYS.iter().any(|start| self.key.starts_with(start))
    }

    /// Whether it keeps off a pod with these tolerations.
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        self.effect != Effect::PreferNoSchedule && !self.is_tolerated(tolerations)
    }

    /// Whether it makes the scheduler prefer other nodes for a pod with these tolerations.
    pub fn discourages(&self, tolerations: &[Toleration]) -> bool {
        self.effect == Effect::PreferNoSchedule && !self.is_tolerated(tolerations)
    }

    fn is_tolerated(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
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
