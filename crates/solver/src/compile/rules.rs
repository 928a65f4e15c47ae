//! Inter-pod rules, as conditions on counters.
//!
//! Spread, affinity, anti-affinity and host ports all ask how many pods of some kind are in a node's domain. Each such
//! count is a [`PodCounter`]. A pod is counted by some counters and has a [`PodRule`] on some. Its labels matter in no
//! other way.

use tenon_model::{HostPort, NodeSelector, PodSelector, Toleration};

use crate::ids::{CounterId, LabelKeyId, ScopeId};

/// What divides nodes into domains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TopologyKey {
    /// Each node is its own domain, whatever its labels. Host ports use this.
    Node,
    /// The hostname label.
    Hostname,
    /// Any other label.
    Label(LabelKeyId),
}

/// The pods that a counter counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CountedPods<'a> {
    /// Those that all of these selectors match.
    Matching(Vec<&'a PodSelector>),
    /// Those that have anti-affinity to this selector, with its weight if it is only preferred.
    WithAntiAffinityTo(&'a PodSelector, Option<u32>),
    /// Those that use a host port that conflicts with this one.
    UsingPort(&'a HostPort),
}

/// The nodes that form the domains of a spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SpreadScope<'a> {
    pub(crate) key: TopologyKey,
    /// A node must have the key of each of the pod's constraints.
    pub(crate) required: Vec<TopologyKey>,
    pub(crate) selector: Option<&'a NodeSelector>,
    pub(crate) tolerations: Option<&'a [Toleration]>,
}

/// A count of pods in each domain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodCounter<'a> {
    pub(crate) key: TopologyKey,
    pub(crate) pods: CountedPods<'a>,
    /// Only the counters of spread constraints have one.
    pub(crate) scope: Option<ScopeId>,
}

impl PodCounter<'_> {
    /// Whether its domains are single nodes. The other counters are called multi-node.
    pub(crate) fn is_per_node(&self) -> bool {
        !matches!(self.key, TopologyKey::Label(_))
    }
}

/// What a rule asks of the count in the pod's own domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum RuleKind {
    /// It must be zero. Host ports are rules of this kind too.
    AntiAffinity,
    /// It must not be zero.
    Affinity,
    /// It must stay close to the lowest count of any domain.
    Spread { max_skew: u32, min_domains: u32 },
}

/// One condition on where a pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PodRule {
    pub(crate) counter: CounterId,
    pub(crate) kind: RuleKind,
    /// Its weight, if it is only a preference.
    pub(crate) weight: Option<u32>,
    /// The counter counts the pod itself.
    pub(crate) counts_self: bool,
    /// The counter's domains are single nodes.
    pub(crate) per_node: bool,
}

impl PodRule {
    /// Whether the scheduler enforces it.
    pub(crate) fn is_required(&self) -> bool {
        self.weight.is_none()
    }

    pub(crate) fn is_spread(&self) -> bool {
        matches!(self.kind, RuleKind::Spread { .. })
    }

    pub(crate) fn is_per_node(&self) -> bool {
        self.per_node
    }

    pub(crate) fn is_multi_node(&self) -> bool {
        !self.per_node
    }

    /// Whether it keeps the pod's own replicas apart.
    pub(crate) fn separates_replicas(&self) -> bool {
        self.counts_self && self.kind != RuleKind::Affinity
    }

    /// Whether it is an affinity for the same node as another pod.
    pub(crate) fn is_same_node_affinity(&self) -> bool {
        self.per_node && self.kind == RuleKind::Affinity
    }
}

/// Everything that makes the placement of a pod depend on other pods, or theirs on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct InterPodRules {
    pub(crate) rules: Vec<PodRule>,
    /// The counters that count it, sorted.
    pub(crate) counted_by: Vec<CounterId>,
}

impl InterPodRules {
    /// Whether a rule sends its replicas to different multi-node domains, such as zones.
    pub(crate) fn spreads_over_domains(&self) -> bool {
        self.rules.iter().any(|rule| !rule.per_node && rule.separates_replicas())
    }

    /// The counters that its rules read or that count it.
    pub(crate) fn counters(&self) -> impl Iterator<Item = CounterId> {
        self.rules.iter().map(|rule| rule.counter).chain(self.counted_by.iter().copied())
    }
}
