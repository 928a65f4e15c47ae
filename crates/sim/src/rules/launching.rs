//! The rules of launching instances and of seating pods.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{LaunchRequest, Machine, Name, Pod, Scheduling, Taint};
use tenon_solver::FilterFailure;

use super::{DECISION_AGE, Rule};
use crate::cloud::SimInstance;
use crate::world::World;

/// Bindings that are sent together arrive in any order, so their spread is judged once all have arrived.
const REORDERING: SignedDuration = SignedDuration::from_secs(1);

/// A client token that Machines have recorded.
#[derive(Debug)]
pub(super) struct Token {
    request: Arc<LaunchRequest>,
    /// The time of the oldest view of the cluster that it may have been decided on.
    decided: Timestamp,
    launched: u32,
}

impl World {
    /// Judges a Machine that has just been stored.
    pub(crate) fn judge_record(&mut self, before: Option<&Machine>, machine: &Machine) {
        let (name, request) = (machine.name(), &machine.spec.launch);
        let token = Token { request: request.clone(), decided: self.horizon(), launched: 0 };
        self.ledger.tokens.entry(request.token.clone()).or_insert(token);

        let (old, new) = (before.and_then(Machine::instance_id), machine.instance_id());
        if let (Some(old), true) = (old, old != new) {
            if self.cloud.instance(old).is_some_and(|instance| instance.is_running()) {
                self.violate(Rule::OneInstancePerMachine, format!("{name} let go of {old}, which is running"));
            }
        } else if let (None, Some(new)) = (old, new) {
            let mut machines = self.cluster.state().machines.values();
            if let Some(other) = machines.find(|other| other.name() != name && other.instance_id() == Some(new)) {
                self.violate(Rule::OneInstancePerMachine, format!("{name} and {} both record {new}", other.name()));
            }
        }
        if machine.status.phase.is_leaving() && before.is_some_and(|before| !before.status.phase.is_leaving()) {
            self.judge_departure(machine);
        }
    }

    pub(crate) fn judge_request(&mut self, request: &LaunchRequest) {
        let catalog = self.cloud.region().catalog().clone();
        let mut offerings = request.overrides.iter().map(|of| request.offering(of));
        if request.overrides.is_empty() {
            self.violate(Rule::RealOfferings, format!("a launch for {} has no overrides", request.provisioner));
        } else if let Some(offering) = offerings.find(|offering| catalog.price(offering).is_none()) {
            self.violate(Rule::RealOfferings, format!("a launch asks for {offering}, which is not sold"));
        }
    }

    pub(crate) fn judge_launch(&mut self, instance: &SimInstance) {
        if self.ledger.is_planted(&instance.id) {
            return;
        }
        let SimInstance { id, request, .. } = instance;
        let recorded = self.ledger.tokens.get_mut(&request.token).filter(|token| token.request == *request);
        let Some(token) = recorded.filter(|token| token.launched < request.count) else {
            return self.violate(Rule::OneInstancePerMachine, format!("{id} was launched for no Machine"));
        };
        token.launched += 1;
        let decided = token.decided;

        let (provisioner, capacity) = (&request.provisioner, instance.instance_type.capacity());
        let usage = self.ledger.usage.get(provisioner).cloned().unwrap_or_default();
        let broken: Option<Vec<_>> = self
            .ledger
            .specs_since(provisioner, decided)
            .map(|spec| spec.limits.broken_by(&usage, &capacity))
            .collect();
        if let Some((limit, value)) = broken.and_then(|mut broken| broken.pop()) {
            let message = format!("{id} ({}) takes {provisioner} past its limit of {value} {limit}", instance.offering);
            self.violate(Rule::Limits, message);
        }
        self.ledger.usage.entry(provisioner.clone()).or_default().add(&capacity);
        self.ledger.counted.insert(id.clone());
    }

    /// Stops counting an instance against the limits: it has ended, or someone has destroyed tenon's record of it.
    pub(crate) fn discount(&mut self, instance: &SimInstance) {
        if self.ledger.counted.remove(&instance.id) {
            let usage = self.ledger.usage.entry(instance.request.provisioner.clone()).or_default();
            usage.nodes -= 1;
            usage.capacity -= &instance.instance_type.capacity();
        }
    }

    /// Judges the binding of `pod`, as it was before, to which the scheduler would have had this `objection`.
    pub(crate) fn judge_binding(&mut self, pod: &Arc<Pod>, node: &Name, objection: Option<FilterFailure>) {
        let shape = &pod.shape;
        let held = self.cluster.state().nodes.get(node).is_some_and(|node| node.taints.contains(&Taint::held()));
        let wrong = match objection {
            _ if shape.foreign_scheduler || shape.volumes.unbound || shape.obstacle.is_some() => {
                "only its scheduler may place it".into()
            }
            _ if pod.scheduling == Scheduling::Queued => "the scheduler has not tried it".into(),
            Some(FilterFailure::Spread(_) | FilterFailure::Affinity(_) | FilterFailure::AntiAffinity(..)) => {
                return self.ledger.doubtful.push_back((self.cluster.now() + REORDERING, pod.clone()));
            }
            // No binding can be made conditional on the node, which may fail or go at any moment.
            Some(FilterFailure::Taint(_) | FilterFailure::Closed) if self.may_have_been_surprised() => return,
            Some(objection) => objection.to_string(),
            None if held || self.may_have_been_surprised() => return,
            None => "the node is open to the scheduler".into(),
        };
        self.violate(Rule::Binding, format!("{} was bound to {node}, but {wrong}", pod.key));
    }

    pub(crate) fn judge_doubtful_bindings(&mut self) {
        while let Some((_, pod)) = self.ledger.doubtful.pop_front_if(|(due, _)| *due <= self.cluster.now()) {
            if let Ok(pod) = self.cluster.store.stored_pod(&pod)
                && let Some(node) = pod.node()
                && !self.may_have_been_surprised()
// Two leaders take turns at a node, and not at a zone.
&& !self.daemons.is_split(self.cluster.now() - REORDERING)
&& let Some(objection) = self.cluster.bound_pod_failure(&pod)
                && matches!(objection, FilterFailure::Spread(_) | FilterFailure::Affinity(_) | FilterFailure::AntiAffinity(..))
            {
                self.violate(Rule::Binding, format!("{} was bound to {node}, but {objection}", pod.key));
            }
        }
    }

    /// Whether a fault has lately kept tenon from knowing the cluster as it is.
    fn may_have_been_surprised(&self) -> bool {
        self.cluster.now() - DECISION_AGE < self.ledger.disturbed
    }
}
