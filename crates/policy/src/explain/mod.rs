//! Why a pod waits, and why a node stays or goes.
//!
//! Nothing is decided here. `pod` runs a pass and `node` a survey, as the daemon would, and each puts the outcome into
//! words. `memory` first rebuilds what the daemon knows from what it has stored.

mod memory;
mod node;
mod pod;

pub use memory::reconstruct;
pub use node::explain_node;
pub use pod::explain_pod;

/// The seed names only drafts, which an explanation throws away.
const SEED: u64 = 0;

/// What is to become of a pod or a node, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Verdict {
    /// The pod has a node.
    Placed,
    /// The pod waits for something other than a new node.
    Waiting,
    /// A node is being bought for the pod.
    Planned,
    /// No node can be bought for the pod.
    Unschedulable,
    /// The node is not tenon's.
    Foreign,
    /// The node is on its way into service.
    Arriving,
    /// The node has no reason to leave.
    Staying,
    /// The node should leave, and something holds it back.
    Blocked,
    /// The node is on its way out, or about to be.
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
    fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict, reason: reason.into(), details: Vec::new(), from_catalog: false }
    }

    fn by_catalog(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { from_catalog: true, ..Self::new(verdict, reason) }
    }

    fn with(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }
}
