//! The rules for what may be left at the end of a run.

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::Usage;
use tenon_model::{Machine, Name, Phase, Pod, Pool, Scheduling, Taint};

use super::checker::RuleChecker;
use super::rule::Rule;
use crate::cloud::SimCloud;

/// How long tenon has to find and terminate an instance without a Machine, counted from the last fault.
const LEAK_GRACE: SignedDuration = SignedDuration::from_mins(30);
/// A cluster is at rest once no pod, node or Machine has changed for this long.
pub(crate) const REST_PERIOD: SignedDuration = SignedDuration::from_mins(15);

impl RuleChecker<'_> {
    pub(crate) fn check_leaks(&mut self) {
        let since = self.cluster.now() - LEAK_GRACE;
        for instance in self.cloud.running() {
            let had_time = instance.launched_at.max(self.history.last_fault) <= since;
            if had_time
                && instance.cluster == SimCloud::CLUSTER
                && self.cluster.state().machine_of(&instance.id).is_none()
            {
                self.report(Rule::NoLeak, format!("{} ({}) has no Machine", instance.id, instance.offering));
            }
        }
    }

    /// Checks a cluster that has had time to recover from all its faults.
    pub(crate) fn check_at_rest(&mut self) {
        let pending = self.cluster.state().pending().unique_by(|pod| pod.shape.clone()).cloned().collect_vec();
        for pod in pending {
            if let Some(offering) = self.offering_for(&pod) {
                self.report(Rule::PodsRun, format!("{} is pending, but would fit {offering}", pod.key));
            }
        }
        for message in self.leftovers() {
            self.report(Rule::Tidy, message);
        }
        if let Some((at, change)) =
            self.cluster.store.last_change.clone().filter(|(at, _)| self.cluster.now() < *at + REST_PERIOD)
        {
            let message = format!("{change} changed {:#} before the end", self.cluster.now().duration_since(at));
            self.report(Rule::Rest, message);
        }
    }

    /// An offering that a Provisioner could launch within its limits, and to whose node the scheduler would bind `pod`.
    fn offering_for(&self, pod: &Pod) -> Option<String> {
        if pod.scheduling == Scheduling::Gated || pod.shape.obstacle.is_some() {
            return None;
        }
        let (state, running) = (self.cluster.state(), self.cloud.running());
        let (catalog, cluster) = (self.cloud.region().catalog().clone(), self.cluster.scheduler_filters());
        state.provisioners.iter().find_map(|(name, provisioner)| {
            let spec = provisioner.spec.as_ref().ok()?;
            let mut usage = Usage::default();
            for instance in running.iter().filter(|instance| instance.request.provisioner == *name) {
                usage.add(&instance.instance_type.capacity());
            }
            let choice = Pool::new(name, spec, &catalog).choices.into_iter().find(|choice| {
                let mut host = choice.host("new".into(), spec);
                for daemon in state.daemon_sets.values() {
                    if daemon.may_run_on(&host, &host.taints) {
                        host.add(daemon, 1);
                    }
                }
                if spec.limits.broken_by(&usage, &choice.template.capacity).is_some() {
                    return false;
                }
                let mut filters = cluster.clone();
                let host = filters.add_host(host);
                filters.pre_filter(&pod.shape).failure(host).is_none()
            })?;
            Some(format!("{} of {name}", choice.offering))
        })
    }

    /// Whether a PodDisruptionBudget blocks the drain of `node`. Such a drain may last indefinitely.
    fn waits_for_a_budget(&self, node: Option<&Name>) -> bool {
        let state = self.cluster.state();
        let is_protected =
            |pod: &Pod| pod.ready && state.budgets.values().any(|it| it.disruptions_allowed == 0 && it.covers(pod));
        let machine = node.and_then(|name| state.machine_of(state.nodes.get(name)?.instance.as_ref()?));
        machine.is_some_and(|machine| machine.status.phase == Phase::Draining)
            && node.is_some_and(|node| self.cluster.store.pods_on(node).any(|pod| is_protected(pod)))
    }

    /// A message for each instance, Machine and node that lacks its counterpart, and for anything else left behind.
    fn leftovers(&self) -> Vec<String> {
        let state = self.cluster.state();
        let mut leftovers = Vec::new();
        let node_of = |machine: &Machine| Some(&state.node_of(machine.instance_id()?)?.meta.name);
        for (name, machine) in state.machines.iter().filter(|(_, it)| !self.waits_for_a_budget(node_of(it))) {
            let instance = machine.instance_id().and_then(|id| self.cloud.instance(id)).filter(|it| it.is_running());
            if machine.status.phase != Phase::Running || machine.meta.deleting {
                leftovers.push(format!("machine/{name} is still {}: {}", machine.status.phase, machine.status.message));
            } else if !instance.is_some_and(|instance| state.node_of(&instance.id).is_some_and(|node| node.ready)) {
                leftovers.push(format!("machine/{name} has no running instance with a Ready node"));
            }
        }
        for (name, node) in state.nodes.iter().filter(|(name, _)| !self.waits_for_a_budget(Some(name))) {
            let launched = node.instance.as_ref().filter(|id| self.cloud.instance(id).is_some());
            if node.is_held() {
                leftovers.push(format!("node/{name} is still held"));
            } else if node.taints.contains(&Taint::leaving()) {
                leftovers.push(format!("node/{name} still has the taint {}", Taint::leaving()));
            } else if node.meta.deleting {
                leftovers.push(format!("node/{name} is deleted, but still has its finalizer"));
            } else if launched.is_some_and(|id| state.machine_of(id).is_none()) {
                leftovers.push(format!("node/{name} has no Machine"));
            }
        }
        if self.cloud.queued() > 0 {
            leftovers.push(format!("{} messages are left in the queue", self.cloud.queued()));
        }
        leftovers
    }
}
