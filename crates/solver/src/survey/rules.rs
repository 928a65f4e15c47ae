//! Rules between pods, as tests on counters.
//!
//! Spread, affinity, anti-affinity and host ports all ask how many pods of some kind are in a node's domain. Each
//! such count is a [`Tally`]. A pod is counted in some tallies and has [`Rule`]s on some, and beyond that its labels
//! do not matter.

use tenon_model::{HostPort, NodeSelector, PodSelector, Toleration};

/// What divides nodes into domains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Axis {
    /// Each node is its own.
    Node,
    /// The hostname label.
    Hostname,
    /// Any other label, as an index into the rulebook's keys.
    Label(usize),
}

/// The pods that a tally counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Members<'a> {
    /// Those that all of these selectors match.
    Matching(Vec<&'a PodSelector>),
    /// Those that have anti-affinity to this selector, with its weight if it is only preferred.
    Repelling(&'a PodSelector, Option<u32>),
    /// Those that hold a port that conflicts with this one.
    Holding(&'a HostPort),
}

/// The nodes that form the domains of a spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope<'a> {
    pub(crate) axis: Axis,
    /// A node needs the key of each of the pod's constraints.
    pub(crate) required: Vec<Axis>,
    pub(crate) selector: Option<&'a NodeSelector>,
    pub(crate) tolerations: Option<&'a [Toleration]>,
}

/// A count of pods in each domain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tally<'a> {
    pub(crate) axis: Axis,
    pub(crate) members: Members<'a>,
    /// Only the tallies of spread constraints have one.
    pub(crate) scope: Option<usize>,
}

impl Tally<'_> {
    /// Whether its domains are single nodes. The other tallies are called wide.
    pub(crate) fn is_local(&self) -> bool {
        !matches!(self.axis, Axis::Label(_))
    }
}

/// What a rule asks of the count in the pod's own domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Test {
    /// It is zero.
    Avoid,
    /// It is not zero.
    Near,
    /// It stays close to the lowest of all domains.
    Spread { max_skew: u32, min_domains: u32 },
}

/// One condition on where a pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rule {
    pub(crate) tally: usize,
    pub(crate) test: Test,
    /// How much it matters, if it is only a preference.
    pub(crate) weight: Option<u32>,
    /// The tally counts the pod itself.
    pub(crate) reflexive: bool,
    /// The tally is local.
    pub(crate) local: bool,
}

impl Rule {
    /// Whether the scheduler enforces it.
    pub(crate) fn is_hard(&self) -> bool {
        self.weight.is_none()
    }

    /// Whether it pushes the pod's own replicas apart.
    pub(crate) fn scatters(&self) -> bool {
        self.reflexive && self.test != Test::Near
    }

    /// Whether it draws the pod onto the very node of another.
    pub(crate) fn shares_node(&self) -> bool {
        self.local && self.test == Test::Near
    }
}

/// All that ties a pod to other pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ties {
    pub(crate) rules: Vec<Rule>,
    /// The tallies that count it, in order.
    pub(crate) counted: Vec<usize>,
}

impl Ties {
    /// Whether a rule pushes its replicas into different wide domains, such as zones.
    pub(crate) fn scatters_widely(&self) -> bool {
        self.rules.iter().any(|rule| !rule.local && rule.scatters())
    }

    /// The tallies that it reads or is counted in.
    pub(crate) fn tallies(&self) -> impl Iterator<Item = usize> {
        self.rules.iter().map(|rule| rule.tally).chain(self.counted.iter().copied())
    }
}
