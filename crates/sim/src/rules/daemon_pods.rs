//! The rule that every DaemonSet runs on each of tenon's nodes that it belongs on.

use tenon_model::{Node, Pod, Shape};

use super::audit::TIME_TO_ACT;
use super::checker::RuleChecker;
use super::constraints::{NodeLabels, taints_without_hold, unmet_constraint};
use super::history::Finding;
use super::launchable::LaunchableNodes;
use super::managed_node::ManagedNode;
use super::rule::Rule;

impl RuleChecker<'_> {
    /// The DaemonSets that belong on `node`, and have no pod bound to it.
    pub(super) fn absent_daemon_sets(&self, node: &Node) -> impl Iterator<Item = &Shape> {
        self.cluster.state().daemon_sets.values().filter(move |daemon| {
            daemon.obstacle.is_none()
                && daemon.may_run_on(&NodeLabels(node), &[])
                && !taints_without_hold(node).any(|taint| taint.repels(&daemon.tolerations))
                && self.cluster.store.pods_on(&node.meta.name).all(|pod| pod.shape.workload != daemon.workload)
        })
    }

    /// A DaemonSet that the node lacks, if tenon could replace the node by others that have room for it.
    pub(super) fn missing_daemon_pod(&self, managed: ManagedNode, supply: &LaunchableNodes) -> Option<Finding> {
        let ManagedNode { node, machine, .. } = managed;
        let daemon = self.absent_daemon_sets(node).next()?;
        let is_protected = self.cluster.store.pods_on(&node.meta.name).any(|pod| pod.is_protected(self.cluster.now()));
        let has_replacement = !supply.of(machine.provisioner()).is_empty() && self.can_be_replaced(managed, supply);
        (has_replacement && !is_protected).then(|| Finding {
            rule: Rule::DaemonSetsRun,
            id: node.meta.uid.to_string(),
            allowed: TIME_TO_ACT,
            is_waiting: self.waits_for_its_turn(managed),
            message: format!("node/{} has no pod of the DaemonSet {}", node.meta.name, daemon.workload),
        })
    }

    /// Checks that no DaemonSet's pod could still have come to `node` when tenon bound `pod` there.
    pub(super) fn check_daemon_pods_came_first(&mut self, pod: &Pod, node: &Node) {
        // One report for a node is enough, and after the first binding the room is no longer the DaemonSets' alone.
        let is_first = self.workload_on(node).all(|other| other.key == pod.key);
        if !is_first || self.view_may_be_stale() || self.scheduler_lags() {
            return;
        }
        let could_come = |daemon: &&Shape| {
            // It takes the place of `pod`, so that the check does not count that.
            let in_its_place = Pod { shape: self.cluster.daemon_sets.admitted(daemon), ..pod.clone() };
            unmet_constraint(self.cluster.state(), &in_its_place, node).is_none()
        };
        let absent = self.absent_daemon_sets(node).find(could_come).map(|daemon| daemon.workload.clone());
        if let Some(daemon) = absent {
            let message =
                format!("{} was bound to {} before the DaemonSet {daemon} had a pod there", pod.key, node.meta.name);
            self.report(Rule::DaemonSetsRun, message);
        }
    }
}
