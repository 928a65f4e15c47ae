//! The rule that nothing is left behind at rest.

use jiff::SignedDuration;
use tenon_model::{Cordon, Machine, Node, Phase, Taint, WorkloadKind};

use super::checker::RuleChecker;
use super::rule::Rule;
use super::steady::removal_mark;

/// While launches fail, a Machine may be in a phase for this long because tenon is trying again.
const RETRY_TIME: SignedDuration = SignedDuration::from_mins(30);

impl RuleChecker<'_> {
    /// Reports each instance, Machine and node that lacks its counterpart, and anything else that is left behind.
    pub(super) fn check_leftovers(&mut self) {
        let state = self.cluster.state();
        let machines = state.machines.values().filter_map(|machine| self.machine_leftover(machine));
        let nodes = state.nodes.values().filter_map(|node| self.node_leftover(node));
        let queued = Some(self.cloud.queued()).filter(|&messages| messages > 0);
        let messages = queued.map(|messages| format!("{messages} messages are left in the queue"));
        for message in machines.chain(nodes).chain(messages).collect::<Vec<_>>() {
            self.report(Rule::Tidy, message);
        }
    }

    /// Whether `machine` is rightly still on its way in or out.
    fn is_under_way(&self, machine: &Machine) -> bool {
        let (state, now, status) = (self.cluster.state(), self.cluster.now(), &machine.status);
        let is_retry = self.history.disturbances.launches_fail(now) && now < status.since + RETRY_TIME;
        // A drain that a PodDisruptionBudget blocks may last indefinitely.
        let waits_for_a_budget = || {
            let node = machine.instance_id().and_then(|id| state.node_of(id));
            node.is_some_and(|node| self.workload_on(node).any(|pod| pod.ready && self.is_protected_by_pdb(pod)))
        };
        status.phase != Phase::Running && is_retry || status.phase == Phase::Draining && waits_for_a_budget()
    }

    fn machine_leftover(&self, machine: &Machine) -> Option<String> {
        let (name, status) = (machine.name(), &machine.status);
        let instance = machine.instance_id().and_then(|id| self.cloud.instance(id)).filter(|it| it.is_running());
        let node = instance.and_then(|instance| self.cluster.state().node_of(&instance.id));
        // The rule `repair` judges a node that a fault still cuts off.
        let is_sound = node.is_some_and(|node| node.ready || !self.cluster.is_reachable(node));
        if self.is_under_way(machine) {
            None
        } else if status.phase != Phase::Running || machine.meta.deleting {
            Some(format!("machine/{name} is still {}: {}", status.phase, status.message))
        } else {
            (!is_sound).then(|| format!("machine/{name} has no running instance with a Ready node"))
        }
    }

    fn node_leftover(&self, node: &Node) -> Option<String> {
        let launched = node.instance.as_ref().filter(|id| self.cloud.instance(id).is_some());
        let machine = launched.and_then(|id| self.cluster.state().machine_of(id));
        let problem = if machine.is_some_and(|machine| self.is_under_way(machine)) {
            return None;
        } else if node.is_held() {
            "is still held".into()
        } else if node.taints.contains(&Taint::leaving()) {
            format!("still has the taint {}", Taint::leaving())
        } else if node.meta.deleting {
            "is deleted, but still has its finalizer".into()
        } else if launched.is_some() && machine.is_none() {
            "has no Machine".into()
        } else {
            let mark = removal_mark(node).filter(|_| machine.is_some_and(|machine| !self.may_be_due(node, machine)))?;
            format!("is still {mark}, and nothing makes it due")
        };
        Some(format!("node/{} {problem}", node.meta.name))
    }

    /// Whether tenon may have a reason for the mark that is on `node`.
    fn may_be_due(&self, node: &Node, machine: &Machine) -> bool {
        let Some(spec) = self.cluster.state().spec_of(machine.provisioner()) else { return true };
        let age = self.cluster.now().duration_since(machine.spec.decided_at);
        let is_outdated = spec.disruption.max_age.0.is_some_and(|max_age| age >= max_age / 2)
            || self.history.disturbances.may_have_outdated(machine)
            || self.absent_daemon_sets(node).next().is_some();
        // Consolidation has a reason to keep a cordon only while it waits for a Job's pod to finish.
        let is_consolidating = spec.disruption.consolidate_after.0.is_some()
            && !node.taints.contains(&Taint::outdated())
            && (node.cordon() != Some(Cordon::Removal)
                || self.workload_on(node).any(|pod| pod.shape.workload.kind == WorkloadKind::Job));
        is_outdated || is_consolidating
    }
}
