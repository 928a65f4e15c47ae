//! The rules, and the report of a broken one.

use std::fmt;

use jiff::SignedDuration;
use tenon_model::Period;

/// What tenon promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    /// Each instance is launched for a Machine that records its request, and each Machine has at most one.
    OneInstancePerMachine,
    /// A launch names at least one offering, and only ones that are sold.
    RealOfferings,
    /// No launch takes a Provisioner past its limits.
    Limits,
    /// tenon binds a pod only where the scheduler would, and only while its hold keeps the scheduler off the node.
    Binding,
    /// No more nodes are disrupted voluntarily at one time than the budget allows.
    Budget,
    /// A working node is drained or terminated only if it has passed the disruption gate, or a user or EC2 removes it.
    Gate,
    /// An instance with workload pods is drained before it is terminated, unless EC2 reclaims it or its node is down.
    DrainFirst,
    /// The Machine and the node of a running instance are not removed.
    UnknownIsNotAbsent,
    /// Another cluster's instance is left alone.
    OwnInstancesOnly,
    /// No instance is left without a Machine.
    NoLeak,
    /// The daemon neither panics nor stops by itself, and is healthy unless one of its calls hangs.
    KeepsRunning,
    /// Once the faults are over, every pod that can run does.
    PodsRun,
    /// Once the faults are over, instances, Machines and nodes match, with no taint of tenon's left.
    Tidy,
    /// Once the faults are over, the cluster comes to rest.
    Rest,
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// When, counted from the start of the run.
    pub at: SignedDuration,
    /// The rule.
    pub rule: Rule,
    /// What happened.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}: {}", self.rule, Period(self.at), self.message)
    }
}
