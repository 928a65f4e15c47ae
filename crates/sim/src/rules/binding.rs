//! The rule for binding pods.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::{Change, Name, Pod, Scheduling, Taint, WorkloadKind};

use super::checker::RuleChecker;
use super::constraints::{UnmetConstraint, unmet_constraint};
use super::rule::Rule;
use crate::cluster::Rejection;

/// Bindings that are sent together arrive in any order, so spread and affinity are checked once all have arrived.
const REORDER_WINDOW: SignedDuration = SignedDuration::from_secs(1);
/// A kubelet's rejection within this time of tenon's last binding to its node comes of a race with the scheduler.
const RACE_WINDOW: SignedDuration = SignedDuration::from_secs(30);

impl RuleChecker<'_> {
    /// Checks a binding that has just been made. `pod` is from before it.
    pub(crate) fn check_binding(&mut self, pod: &Arc<Pod>, name: &Name) {
        let (state, shape) = (self.cluster.state(), &pod.shape);
        let node = state.nodes.get(name);
        self.history.last_binding.insert(name.clone(), self.cluster.now());
        self.history.bound_pods.insert(pod.uid.clone());
        node.inspect(|node| self.check_daemon_pods_came_first(pod, node));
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
    pub(super) fn recheck_bindings(&mut self) {
        let (state, now) = (self.cluster.state(), self.cluster.now());
        while let Some((_, pod)) = self.history.bindings_to_recheck.pop_front_if(|(due, _)| *due <= now) {
            // Two leaders coordinate their bindings for each node, but not across the nodes of a zone.
            let two_leaders = self.daemons.is_split(now - REORDER_WINDOW);
            if !two_leaders
                && !self.view_may_be_stale()
                && let Ok(pod) = self.cluster.store.stored_pod(&pod)
                && let Some(node) = pod.node().and_then(|name| state.nodes.get(name))
                && let Some(unmet) = unmet_constraint(state, &pod, node).filter(UnmetConstraint::is_topological)
                && !self.others_interfered(&pod)
            {
                self.report(Rule::Binding, format!("{} was bound to {}, but {unmet}", pod.key, node.meta.name));
            }
        }
    }

    /// Whether, around the binding of `pod`, something changed that its spread or affinity depends on, other than by a
    /// binding of tenon's. No binding can be made conditional on that.
    fn others_interfered(&self, pod: &Pod) -> bool {
        let (since, shape) = (self.cluster.now() - REORDER_WINDOW * 2, &pod.shape);
        let bears_on_it = |other: &Pod| {
            let terms = shape.affinity.iter().chain(&shape.anti_affinity).map(|term| &term.selector);
            terms.chain(shape.spreads.iter().map(|spread| &spread.selector)).any(|it| it.matches(&other.shape))
                || other.shape.anti_affinity.iter().any(|term| term.selector.matches(shape))
        };
        let mut recent = self.cluster.store.journal.iter().rev().take_while(|(at, _)| since <= *at);
        recent.any(|(_, change)| match change {
            Change::Pod(other) if other.node().is_some() && bears_on_it(other) => {
                other.is_deleting() || !other.ready && !self.history.bound_pods.contains(&other.uid)
            }
            // A spread has stopped counting any pod but a Job's before it is removed.
            Change::PodRemoved(..) => !shape.affinity.is_empty() || shape.workload.kind == WorkloadKind::Job,
            Change::Node(node) => since <= node.meta.created,
            Change::NodeRemoved(..) => true,
            _ => false,
        })
    }

    /// Checks the pods that kubelets have rejected since the last call.
    pub(super) fn check_rejections(&mut self) {
        let (rejections, now) = (&self.cluster.kubelets.rejections, self.cluster.now());
        let seen = std::mem::replace(&mut self.history.seen_rejections, rejections.len());
        for Rejection { pod, reason } in &rejections[seen..] {
            let Some(node) = pod.node() else { continue };
            let ignores_holds = |pod: &Pod| {
                !pod.shape.is_node_bound()
                    && [Taint::held(), Taint::cordoned()].into_iter().any(|it| pod.shape.tolerates(&[it]))
            };
            if self.history.last_binding.get(node).is_some_and(|&at| now < at + RACE_WINDOW)
                && !self.view_may_be_stale()
                && !self.scheduler_lags()
                && !self.cluster.store.pods_on(node).chain([pod]).any(|pod| ignores_holds(pod))
            {
                let message =
                    format!("{node} rejected {} ({reason}): tenon and the scheduler gave out the same room", pod.key);
                self.report(Rule::Binding, message);
            }
        }
    }
}
