//! The answer of `tenon explain`.

use std::fmt::Display;

/// The seed names only pending Machines, which an explanation throws away.
pub(super) const SEED: u64 = 0;

/// What is to become of a pod or a node, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Verdict {
    /// The pod has a node.
    Placed,
    /// The pod waits for something other than a new node.
    Waiting,
    /// A node is being launched for the pod.
    Planned,
    /// No node can be launched for the pod.
    Unschedulable,
    /// The node is not tenon's.
    Foreign,
    /// The node is on its way into service.
    Arriving,
    /// The node has no reason to leave.
    Staying,
    /// The node should be removed, and something blocks that.
    Blocked,
    /// The node is being removed, or is about to be.
    Leaving,
}

/// The answer to a "why?".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// The answer in a word.
    pub verdict: Verdict,
    /// The answer in a sentence.
    pub reason: String,
    /// What else bears on it.
    pub details: Vec<String>,
    /// It rests on the catalog's instance types and prices, so another catalog may give another answer.
    pub from_catalog: bool,
}

impl Explanation {
    pub(super) fn new(verdict: Verdict, reason: impl Display) -> Self {
        Self { verdict, reason: reason.to_string(), details: Vec::new(), from_catalog: false }
    }

    pub(super) fn by_catalog(verdict: Verdict, reason: impl Display) -> Self {
        Self { from_catalog: true, ..Self::new(verdict, reason) }
    }

    pub(super) fn with(mut self, details: impl IntoIterator<Item = impl Display>) -> Self {
        self.details.extend(details.into_iter().map(|detail| detail.to_string()));
        self
    }
}
