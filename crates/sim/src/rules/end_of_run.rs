//! The rules that are checked at the end of a run.

use itertools::Itertools;
use jiff::SignedDuration;

use super::checker::RuleChecker;
use super::history::FaultRecovery;
use super::rule::Rule;
use crate::cloud::SimCloud;

/// How long tenon has to find and terminate an instance without a Machine, counted from the last fault.
const LEAK_GRACE: SignedDuration = SignedDuration::from_mins(30);
/// How long after a blocked drain was cancelled its replacement may take to be removed again.
const BLOCKED_DRAIN_TIME: SignedDuration = SignedDuration::from_hours(1);
/// A cluster is at rest once no pod, node or Machine has changed for this long.
pub(crate) const REST_PERIOD: SignedDuration = SignedDuration::from_mins(15);

impl RuleChecker<'_> {
    pub(crate) fn check_end(&mut self) {
        self.check_leaks();
        if self.history.ends_at_rest() {
            self.check_pods_run();
            // tenon never stops asking for a pod that a PodDisruptionBudget keeps on an outdated node.
            if self.history.last_blocked_drain.is_none_or(|at| at + BLOCKED_DRAIN_TIME < self.cluster.now()) {
                self.check_leftovers();
                self.check_rest();
            }
            self.check_churn();
        }
    }

    fn check_leaks(&mut self) {
        let since = self.cluster.now() - LEAK_GRACE;
        for instance in self.cloud.running() {
            let had_time = instance.launched_at.max(self.history.disturbances.last_fault) <= since;
            if had_time
                && instance.cluster == SimCloud::CLUSTER
                && self.cluster.state().machine_of(&instance.id).is_none()
            {
                self.report(Rule::NoLeak, format!("{} ({}) has no Machine", instance.id, instance.offering));
            }
        }
    }

    /// At the end, no pod may be waiting for something that tenon could do, for however short a time.
    fn check_pods_run(&mut self) {
        let supply = self.launchable_nodes(FaultRecovery::Over);
        let daemon_pods = self.nodes_in_service().into_iter().filter_map(|it| self.missing_daemon_pod(it, &supply));
        let findings = self.pending_pods(&supply).into_iter().chain(daemon_pods.filter(|it| !it.is_waiting));
        for finding in findings.filter(|finding| !self.history.deadlines.is_reported(finding)).collect_vec() {
            self.report(finding.rule, finding.message);
        }
    }

    fn check_rest(&mut self) {
        let now = self.cluster.now();
        // A pause puts off the moves that the last change called for.
        if self.time_backed_off().is_positive() && !self.is_steady() {
            return;
        }
        // Trying a failed launch again changes Machines and nodes, but no pod that runs.
        let last_change = if self.history.disturbances.launches_fail(now) {
            &self.history.last_pod_change
        } else {
            &self.cluster.store.last_change
        };
        if let Some((at, object)) = last_change.clone().filter(|(at, _)| now < *at + REST_PERIOD) {
            self.report(Rule::Rest, format!("{object} changed {:#} before the end", now.duration_since(at)));
        }
    }
}
