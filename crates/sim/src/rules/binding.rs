//! The rule for binding pods.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Name, Pod, Scheduling, Taint};
use tenon_solver::FilterFailure;

use super::checker::RuleChecker;
use super::rule::Rule;

/// Bindings that are sent together arrive in any order, so spread and affinity are checked once all have arrived.
const REORDER_WINDOW: SignedDuration = SignedDuration::from_secs(1);

impl RuleChecker<'_> {
    /// Checks a binding. `pod` and the scheduler's `failure` for it on `node` are from just before the binding.
    pub(crate) fn check_binding(&mut self, pod: &Arc<Pod>, node: &Name, failure: Option<FilterFailure>) {
        let shape = &pod.shape;
        let held = self.cluster.state().nodes.get(node).is_some_and(|node| node.taints.contains(&Taint::held()));
        let problem = match failure {
            _ if shape.foreign_scheduler || shape.volumes.unbound || shape.obstacle.is_some() => {
                "only its scheduler may bind it".into()
            }
            _ if pod.scheduling == Scheduling::Queued => "the scheduler has not tried it yet".into(),
            Some(failure) if depends_on_other_pods(&failure) => {
                return self.history.bindings_to_recheck.push_back((self.cluster.now() + REORDER_WINDOW, pod.clone()));
            }
            // A binding cannot be made conditional on the node, which may fail or be deleted at any moment.
            Some(FilterFailure::Taint(_) | FilterFailure::Closed) if self.view_may_be_stale() => return,
            Some(failure) => failure.to_string(),
            None if held || self.view_may_be_stale() => return,
            None => "the node has no hold, so the scheduler may use the same room".into(),
        };
        self.report(Rule::Binding, format!("{} was bound to {node}, but {problem}", pod.key));
    }

    /// Checks the spread and affinity of the bindings whose [`REORDER_WINDOW`] has passed.
    pub(crate) fn recheck_bindings(&mut self) {
        let now = self.cluster.now();
        while let Some((_, pod)) = self.history.bindings_to_recheck.pop_front_if(|(due, _)| *due <= now) {
            // Two leaders coordinate their bindings for each node, but not across the nodes of a zone.
            let two_leaders = self.daemons.is_split(now - REORDER_WINDOW);
            if !two_leaders
                && !self.view_may_be_stale()
                && let Ok(pod) = self.cluster.store.stored_pod(&pod)
                && let Some(node) = pod.node()
                && let Some(failure) = self.cluster.bound_pod_failure(&pod).filter(depends_on_other_pods)
            {
                self.report(Rule::Binding, format!("{} was bound to {node}, but {failure}", pod.key));
            }
        }
    }
}

fn depends_on_other_pods(failure: &FilterFailure) -> bool {
    matches!(failure, FilterFailure::Spread(_) | FilterFailure::Affinity(_) | FilterFailure::AntiAffinity(..))
}
