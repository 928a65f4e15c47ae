//! The rules that tenon must keep, checked against what is true in the simulated world and not what tenon believes.
//!
//! `launching` and `removing` judge each act as it happens. `ending` judges what is left.

mod ending;
mod launching;
mod removing;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::Usage;
use tenon_model::{InstanceId, Machine, Name, Period, Pod, Provisioner, ProvisionerSpec};

pub(crate) use self::ending::STILLNESS;
use crate::world::World;

/// How long before an act its decision may have been made, given retries and a stalled call.
const DECISION_AGE: SignedDuration = SignedDuration::from_mins(1);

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
    /// tenon binds a pod only where the scheduler would, and only while its taint keeps the scheduler away.
    Binding,
    /// No more nodes leave by tenon's choice than the budget allows.
    Budget,
    /// A working node loses no pod and is not terminated unless it has passed the gate, or something else ends it.
    Gate,
    /// An instance with workload pods is drained before it is terminated, unless the cloud takes it or it is dead.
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
    /// When, from the start.
    pub at: SignedDuration,
    /// Which.
    pub rule: Rule,
    /// How.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}: {}", self.rule, Period(self.at), self.message)
    }
}

/// What the rules need to remember.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) violations: Vec<Violation>,
    /// Each Provisioner's valid specs, with when each was applied.
    specs: BTreeMap<Name, Vec<(Timestamp, ProvisionerSpec)>>,
    /// The client tokens that Machines have recorded.
    tokens: BTreeMap<Name, launching::Token>,
    /// What the instances that tenon answers for take of each Provisioner's limits.
    usage: BTreeMap<Name, Usage>,
    counted: BTreeSet<InstanceId>,
    /// Instances that the scenario put there.
    planted: BTreeSet<InstanceId>,
    /// Instances that a user or the cloud has doomed, so that their departure is not tenon's choice.
    doomed: BTreeSet<InstanceId>,
    /// Those of them that the cloud is about to take, drained or not.
    reclaimed: BTreeSet<InstanceId>,
    /// When someone destroyed the Machine of an instance that had passed the gate.
    orphaned: BTreeMap<InstanceId, Timestamp>,
    /// For each Machine that was removed: when, its Provisioner, and how many Machines that had just before.
    shrinkings: Vec<(Timestamp, Name, u32)>,
    /// Bindings that broke a rule among pods when they were made, each with when it is judged again.
    doubtful: VecDeque<(Timestamp, Arc<Pod>)>,
    /// The last time at which a fault struck, or hindered the daemon.
    pub(crate) disturbed: Timestamp,
}

impl Ledger {
    pub(crate) fn note_provisioner(&mut self, provisioner: &Provisioner, now: Timestamp) {
        if let Ok(spec) = &provisioner.spec {
            self.specs.entry(provisioner.meta.name.clone()).or_default().push((now, spec.clone()));
        }
    }

    pub(crate) fn plant(&mut self, instance: InstanceId) {
        self.planted.insert(instance);
    }

    pub(crate) fn is_planted(&self, instance: &InstanceId) -> bool {
        self.planted.contains(instance)
    }

    pub(crate) fn doom(&mut self, instance: InstanceId) {
        self.doomed.insert(instance);
    }

    pub(crate) fn reclaim(&mut self, instance: InstanceId) {
        self.reclaimed.insert(instance);
    }

    pub(crate) fn note_loss(&mut self, machine: &Machine, now: Timestamp) {
        self.orphaned
            .extend(machine.instance_id().filter(|_| machine.status.phase.is_leaving()).map(|id| (id.clone(), now)));
    }

    pub(crate) fn disturb(&mut self, until: Timestamp) {
        self.disturbed = self.disturbed.max(until);
    }

    /// The specs that a Provisioner has had at any time from `since` on. An act is right if one of them allows it.
    fn specs_since(&self, provisioner: &Name, since: Timestamp) -> impl Iterator<Item = &ProvisionerSpec> {
        let specs = self.specs.get(provisioner).map_or(&[][..], Vec::as_slice);
        specs[specs.iter().rposition(|(from, _)| *from <= since).unwrap_or(0)..].iter().map(|(_, spec)| spec)
    }
}

impl World {
    pub(crate) fn violate(&mut self, rule: Rule, message: String) {
        self.ledger.violations.push(Violation { at: self.cluster.now().duration_since(crate::START), rule, message });
    }

    /// The time of the oldest view of the cluster that tenon may be acting on now.
    fn horizon(&self) -> Timestamp {
        let now = self.cluster.now();
        now - DECISION_AGE - self.cluster.store.watches.lag_since(now - DECISION_AGE)
    }
}
