//! The rule for binding pods.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Name, Pod, Scheduling};

use super::checker::RuleChecker;
use super::constraints::{UnmetConstraint, unmet_constraint};
use super::rule::Rule;

/// Bindings that are sent together arrive in any order, so spread and affinity are checked once all have arrived.
const REORDER_WINDOW: SignedDuration = SignedDuration::from_secs(1);

impl RuleChecker<'_> {
    /// Checks a binding that has just been made. `pod` is from before it.
    pub(crate) fn check_binding(&mut self, pod: &Arc<Pod>, name: &Name) {
        let (state, shape) = (self.cluster.state(), &pod.shape);
        let node = state.nodes.get(name);
        let problem = match node.and_then(|node| unmet_constraint(state, pod, node)) {
            _ if shape.foreign_scheduler || shape.volumes.unbound || shape.obstacle.is_some() => {
                "only its scheduler may bind it".into()
            }
            _ if pod.scheduling == Scheduling::Queued => "the scheduler has not tried it yet".into(),
            Some(unmet) if unmet.is_topological() => {
                return self.history.bindings_to_recheck.push_back((self.cluster.now() + REORDER_WINDOW, pod.clone()));
            }
            // A binding cannot be made conditional on the node, which may fail or be deleted at any moment.
            Some(UnmetConstraint::Taint(_)) | None if self.view_may_be_stale() => return,
            Some(unmet) => unmet.to_string(),
            None => match node {
                Some(node) if node.is_held() => return,
                Some(_) => "the node has no hold, so the scheduler may use the same room".into(),
                None => "there is no such node".into(),
            },
        };
        self.report(Rule::Binding, format!("{} was bound to {name}, but {problem}", pod.key));
    }

    /// Checks the spread and affinity of the bindings whose [`REORDER_WINDOW`] has passed.
    pub(crate) fn recheck_bindings(&mut self) {
        let (state, now) = (self.cluster.state(), self.cluster.now());
        while let Some((_, pod)) = self.history.bindings_to_recheck.pop_front_if(|(due, _)| *due <= now) {
            // Two leaders coordinate their bindings for each node, but not across the nodes of a zone.
            let two_leaders = self.daemons.is_split(now - REORDER_WINDOW);
            if !two_leaders
                && !self.view_may_be_stale()
                && let Ok(pod) = self.cluster.store.stored_pod(&pod)
                && let Some(node) = pod.node().and_then(|name| state.nodes.get(name))
                && let Some(unmet) = unmet_constraint(state, &pod, node).filter(UnmetConstraint::is_topological)
            {
                self.report(Rule::Binding, format!("{} was bound to {}, but {unmet}", pod.key, node.meta.name));
            }
        }
    }
}
