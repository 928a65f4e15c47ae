//! The rule that every pod runs that can.

use std::cell::LazyCell;

use itertools::Itertools;
use tenon_model::{Name, Pod, Scheduling, label};
use tenon_solver::SchedulerFilters;

use super::audit::TIME_TO_ACT;
use super::checker::RuleChecker;
use super::history::Finding;
use super::launchable::{LaunchableNode, LaunchableNodes};
use super::rule::Rule;

impl RuleChecker<'_> {
    /// The oldest pending pod of each shape, if the scheduler would bind it to a node that tenon could launch.
    pub(super) fn pending_pods(&self, supply: &LaunchableNodes) -> Vec<Finding> {
        let can_run = |pod: &&Pod| pod.scheduling != Scheduling::Gated && pod.shape.obstacle.is_none();
        let pending = self.cluster.state().pending().map(|pod| &**pod).filter(can_run);
        let mut filters = LazyCell::new(|| self.cluster.scheduler_filters());
        let failing_zones = LazyCell::new(|| self.failing_zones());
        let finding = |pod: &Pod| {
            let mut candidates = supply.all().filter(|(_, new)| new.holds([&pod.shape]));
            let (provisioner, new) = candidates.find(|(_, new)| {
                !failing_zones.contains(&&new.choice.offering.zone) && accepts(&mut filters, new, pod)
            })?;
            let message = format!("{} is pending, but would fit {} of {provisioner}", pod.key, new.choice.offering);
            let id = pod.uid.to_string();
            Some(Finding { rule: Rule::PodsRun, id, allowed: TIME_TO_ACT, is_waiting: false, message })
        };
        pending.sorted_by_key(|pod| pod.created).unique_by(|pod| &pod.shape).filter_map(finding).collect()
    }

    /// The zones with several dead nodes of tenon's. It may take that for an outage, and launch elsewhere.
    fn failing_zones(&self) -> Vec<&Name> {
        let dead = self.running_nodes().filter(|it| !it.node.ready);
        dead.filter_map(|it| it.node.labels.get(label::ZONE)).duplicates().collect()
    }
}

/// Whether the scheduler would bind `pod` to `new`, if that joined the cluster of `filters`.
fn accepts(filters: &mut SchedulerFilters, new: &LaunchableNode, pod: &Pod) -> bool {
    let host = filters.add_host(new.host.clone());
    let accepts = filters.pre_filter(&pod.shape).failure(host).is_none();
    filters.truncate(host);
    accepts
}
