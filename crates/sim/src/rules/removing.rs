//! The rules of taking nodes away.

use itertools::Itertools;
use tenon_model::{DisruptionReason, InstanceId, Machine, Node, Pod, Taint};

use super::Rule;
use crate::cloud::{EndCause, SimCloud, SimInstance};
use crate::world::World;

impl World {
    /// Whether `instance` would go on running if tenon left it alone.
    fn would_stay(&self, instance: &InstanceId) -> bool {
        !self.ledger.doomed.contains(instance) && self.cloud.instance(instance).is_some_and(|it| it.is_running())
    }

    /// Whether the node of `instance` needs no gate, or passed it with a Machine that tenon cannot yet know to be lost.
    fn is_excused(&self, instance: &InstanceId) -> bool {
        self.ledger.doomed.contains(instance)
            || self.ledger.orphaned.get(instance).is_some_and(|&at| at >= self.horizon())
    }

    /// Whether `machine` leaves, and by tenon's choice. One that failed to come into service needs no budget.
    fn leaves_by_choice(&self, machine: &Machine) -> bool {
        machine.status.phase.is_leaving()
            && machine.status.failure.is_none()
            && machine.instance_id().is_some_and(|id| self.would_stay(id) && self.cluster.state().node_of(id).is_some())
    }

    /// Judges a Machine that has just started to leave.
    pub(super) fn judge_departure(&mut self, machine: &Machine) {
        if !self.leaves_by_choice(machine) {
            return;
        }
        let (provisioner, horizon, now) = (machine.provisioner(), self.horizon(), self.cluster.now());
        let machines = self.cluster.state().machines.values();
        let siblings = machines.filter(|other| other.provisioner() == provisioner).collect_vec();
        let leaving = siblings.iter().filter(|other| self.leaves_by_choice(other)).count() as u32;
        let lately = self.ledger.shrinkings.iter().rev().take_while(|(at, ..)| *at >= horizon);
        let sizes = lately.filter(|(_, of, _)| of == provisioner).map(|&(.., size)| size);
        let nodes = sizes.fold(siblings.len() as u32, u32::max);
        let specs = self.ledger.specs_since(provisioner, horizon);
        let allowed = specs.flat_map(|spec| [horizon, now].map(|time| spec.disruption.allowed(nodes, time))).max();
        if let Some(allowed) = allowed.filter(|&allowed| leaving > allowed) {
            let name = machine.name();
            let message = format!("with {name}, {leaving} nodes of {provisioner} are leaving, and {allowed} may");
            self.violate(Rule::Budget, message);
        }
    }

    pub(crate) fn judge_eviction(&mut self, pod: &Pod) {
        let state = self.cluster.state();
        let Some(node) = pod.node().and_then(|name| state.nodes.get(name)) else { return };
        if node.instance.as_ref().is_some_and(|id| self.is_excused(id)) || !self.cluster.is_working(node) {
            return;
        }
        let machine = node.instance.as_ref().and_then(|id| state.machine_of(id));
        let wrong = match machine.map(|machine| &machine.status).filter(|status| status.phase.is_leaving()) {
            None => "which has not passed the gate",
            Some(status) if status.failure.is_some() => return,
            Some(status) if status.disruption.as_ref().is_some_and(|it| it.reason == DisruptionReason::Unhealthy) => {
                return;
            }
            Some(_) if pod.do_not_disrupt && !pod.shape.is_node_bound() => "though it is marked do-not-disrupt",
            Some(_) => return,
        };
        self.violate(Rule::Gate, format!("{} was evicted from {}, {wrong}", pod.key, node.meta.name));
    }

    pub(crate) fn judge_ending(&mut self, instance: &SimInstance) {
        self.discount(instance);
        let (id, state) = (&instance.id, self.cluster.state());
        let Some((now, EndCause::Terminated)) = instance.ended else { return };
        if instance.cluster != SimCloud::CLUSTER {
            return self.violate(Rule::OwnInstancesOnly, format!("{id} of {} was terminated", instance.cluster));
        }
        let Some(node) = state.node_of(id).filter(|node| self.cluster.is_working(node)) else { return };
        // A node that has only just come up, or back, was dead when tenon last heard of it.
        if node.ready_changed > self.horizon() || self.ledger.reclaimed.contains(id) {
            return;
        }
        let undrained = self.cluster.store.pods_on(&node.meta.name).find(|pod| {
            let movable = !pod.shape.is_node_bound() && !pod.shape.tolerates(&[Taint::leaving()]);
            movable && pod.deleted_by.is_none_or(|deadline| now < deadline)
        });
        let passed = state.machine_of(id).is_some_and(|machine| machine.status.phase.is_leaving());
        if let Some(pod) = undrained {
            self.violate(Rule::DrainFirst, format!("{id} was terminated under {}", pod.key));
        } else if !passed && !self.is_excused(id) {
            self.violate(Rule::Gate, format!("{id} was terminated, and its node had not passed the gate"));
        }
    }

    pub(crate) fn judge_machine_removal(&mut self, machine: &Machine) {
        let siblings =
            self.cluster.state().machines.values().filter(|other| other.provisioner() == machine.provisioner());
        let size = siblings.count() as u32 + 1;
        self.ledger.shrinkings.push((self.cluster.now(), machine.provisioner().clone(), size));
        self.judge_removal(&format!("machine/{}", machine.name()), machine.instance_id());
    }

    pub(crate) fn judge_node_removal(&mut self, node: &Node) {
        self.judge_removal(&format!("node/{}", node.meta.name), node.instance.as_ref());
    }

    fn judge_removal(&mut self, object: &str, instance: Option<&InstanceId>) {
        if let Some(instance) = instance.and_then(|id| self.cloud.instance(id)).filter(|it| it.is_running()) {
            self.violate(Rule::UnknownIsNotAbsent, format!("{object} was removed while {} is running", instance.id));
        }
    }
}
