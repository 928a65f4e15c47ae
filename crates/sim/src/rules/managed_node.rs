//! tenon's nodes, and what may keep tenon from removing one.

use std::sync::Arc;

use itertools::Itertools;
use strum::IntoEnumIterator;
use tenon_model::{DisruptionReason, Machine, Node, Phase, Pod, ProvisionerSpec};

use super::checker::RuleChecker;
use super::constraints::breaks_spread;
use super::history::AUDIT_PERIOD;
use super::launchable::{LaunchableNode, LaunchableNodes};

/// A node with its Machine, and the valid Provisioner that it belongs to.
#[derive(Clone, Copy)]
pub(super) struct ManagedNode<'a> {
    pub(super) node: &'a Node,
    pub(super) machine: &'a Machine,
    pub(super) spec: &'a ProvisionerSpec,
}

impl<'a> RuleChecker<'a> {
    pub(super) fn managed_node(&self, machine: &'a Machine) -> Option<ManagedNode<'a>> {
        let state = self.cluster.state();
        let (node, spec) = (state.node_of(machine.instance_id()?)?, state.spec_of(machine.provisioner())?);
        Some(ManagedNode { node, machine, spec })
    }

    /// The nodes whose Machines are Running, whether they are Ready or not.
    pub(super) fn running_nodes(&self) -> impl Iterator<Item = ManagedNode<'a>> {
        let running = self.cluster.state().machines.values().filter(|machine| machine.status.phase == Phase::Running);
        running.filter_map(|machine| self.managed_node(machine))
    }

    /// The working nodes that tenon's settings allow it to remove. There are none during what may be an outage.
    pub(super) fn nodes_in_service(&self) -> Vec<ManagedNode<'a>> {
        let (working, failing): (Vec<_>, Vec<_>) =
            self.running_nodes().partition(|it| self.cluster.is_working(it.node));
        working.into_iter().filter(|&it| failing.len() < 2 && self.may_be_disrupted(it)).collect()
    }

    /// Whether its annotations and its Provisioner's budget allow a voluntary disruption.
    pub(super) fn may_be_disrupted(&self, ManagedNode { node, spec, .. }: ManagedNode) -> bool {
        let now = self.cluster.now();
        let is_open = |(reason, time)| spec.disruption.allowed(1, reason, time) > 0;
        !node.do_not_disrupt
            && DisruptionReason::iter().cartesian_product([now - AUDIT_PERIOD, now]).all(is_open)
            && spec.disruption.paces(now).next().is_none()
    }

    /// Whether some node of its Provisioner has been leaving since the last audit, and may have used up the budget.
    pub(super) fn waits_for_its_turn(&self, ManagedNode { machine, .. }: ManagedNode) -> bool {
        let started = self.history.last_disruption.get(machine.provisioner());
        let mut siblings =
            self.cluster.state().machines.values().filter(|it| it.provisioner() == machine.provisioner());
        started.is_some_and(|&at| self.cluster.now() - AUDIT_PERIOD <= at)
            || siblings.any(|sibling| sibling.status.phase.is_leaving() && sibling.status.failure.is_none())
    }

    /// The pods that a drain of `node` would have to find room for.
    pub(super) fn workload_on(&self, node: &Node) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.cluster.store.pods_on(&node.meta.name).filter(|pod| !pod.shape.is_node_bound() && !pod.is_deleting())
    }

    /// Whether the Eviction API would refuse `pod`.
    pub(super) fn is_protected_by_pdb(&self, pod: &Pod) -> bool {
        let covering = self.cluster.state().budgets.values().filter(|budget| budget.covers(pod));
        covering.at_most_one().map_or(true, |budget| budget.is_some_and(|budget| budget.disruptions_allowed == 0))
    }

    /// Whether every pod of the node may be evicted, and could then run on a new node in the same place.
    ///
    /// Pods that are marked do-not-disrupt are left to the caller.
    pub(super) fn pods_can_move(&self, managed: ManagedNode) -> bool {
        self.workload_on(managed.node).unique_by(|pod| &pod.shape).all(|pod| {
            // A spread that is already past its skew would not let the pod back into its domain.
            let is_skewed = || breaks_spread(self.cluster.state(), pod, managed.node);
            !self.is_protected_by_pdb(pod)
                && pod.shape.obstacle.is_none()
                && pod
                    .shape
                    .affinity
                    .iter()
                    .all(|term| self.cluster.state().daemon_sets.values().any(|it| term.selector.matches(it)))
                && (pod.shape.spreads.is_empty() || !is_skewed())
        })
    }

    /// Whether the pods can move, and each fits a node that their Provisioner could launch plenty of in their zone.
    pub(super) fn can_be_replaced(&self, managed: ManagedNode, supply: &LaunchableNodes) -> bool {
        let ManagedNode { node, machine, .. } = managed;
        let vcpus = self.cloud.region().catalog().instance_type(&machine.offering().instance_type).map(|it| it.vcpus);
        let is_plentiful = |new: &&LaunchableNode| {
            new.choice.offering.zone == machine.offering().zone
                && new.within_limits >= 2
                && Some(new.within_limits * new.choice.template.instance_type.vcpus / 2) >= vcpus
        };
        let candidates = supply.of(machine.provisioner()).iter().filter(is_plentiful).collect_vec();
        let mut shapes = self.workload_on(node).map(|pod| &pod.shape).unique();
        self.pods_can_move(managed) && shapes.all(|shape| candidates.iter().any(|new| new.holds([shape])))
    }
}
