//! The rule that a steady cluster is left alone.

use jiff::SignedDuration;
use tenon_model::provisioner::DisruptionSettings;
use tenon_model::{Cordon, Node, Period, Pod, Taint};

use super::checker::RuleChecker;
use super::history::AUDIT_PERIOD;
use super::rule::Rule;

/// How long the moves themselves may take, one after another within a budget.
const TIME_TO_MOVE: SignedDuration = SignedDuration::from_hours(2);
/// A node that is marked for removal more often than this in a steady hour is flapping.
const MARKS_PER_HOUR: usize = 2;

/// How long consolidation may go on after the last change, unless it backs off. `None` if it is turned off.
///
/// A node may wait to empty before it is drained, and that move can make one more possible.
pub(crate) fn settling_time(settings: &DisruptionSettings) -> Option<SignedDuration> {
    Some(settings.consolidate_after.0? + settings.wait_to_empty() * 2 + TIME_TO_MOVE)
}

/// tenon's cordon or soft taint on a node that it means to remove.
pub(super) fn removal_mark(node: &Node) -> Option<&'static str> {
    if node.cordon() == Some(Cordon::Removal) {
        Some("cordoned for removal")
    } else if node.taints.contains(&Taint::outdated()) {
        Some("tainted as outdated")
    } else {
        node.removal_candidate_since().map(|_| "tainted as a candidate for removal")
    }
}

impl RuleChecker<'_> {
    pub(super) fn is_steady(&self) -> bool {
        let specs = self.cluster.state().provisioners.values().filter_map(|stored| stored.spec.as_ref().ok());
        let longest = specs.filter_map(|spec| settling_time(&spec.disruption)).max().unwrap_or(TIME_TO_MOVE);
        self.history.disturbances.unchanged_for(self.cluster.now()) > longest + self.time_backed_off()
    }

    /// Whether the consolidation of some Provisioner is paused.
    pub(super) fn consolidation_backs_off(&self) -> bool {
        let statuses = self.cluster.state().provisioners.values().map(|provisioner| &provisioner.status);
        statuses.filter_map(|status| status.consolidation_backoff.as_ref()).any(|it| self.cluster.now() < it.retry_at)
    }

    /// For how long consolidation has been paused since the last change.
    pub(super) fn time_backed_off(&self) -> SignedDuration {
        let audits = self.history.audits_during_backoff.iter().rev();
        audits.take_while(|&&at| self.history.disturbances.last_change < at).map(|_| AUDIT_PERIOD).sum()
    }

    pub(super) fn check_steady_eviction(&mut self, pod: &Pod, is_called_for: bool) {
        let last_change = Some(self.history.disturbances.last_change);
        if !is_called_for && self.is_steady() && self.history.unsteady_since != last_change {
            self.history.unsteady_since = last_change;
            let unchanged = self.history.disturbances.unchanged_for(self.cluster.now());
            let unchanged = Period(SignedDuration::from_mins(unchanged.as_mins()));
            self.report(Rule::Steady, format!("{} was evicted, though nothing had changed for {unchanged}", pod.key));
        }
    }

    /// Checks a node that has just changed.
    pub(super) fn check_marks(&mut self, node: &Node) {
        let (now, is_steady, mark) = (self.cluster.now(), self.is_steady(), removal_mark(node));
        let uid = &node.meta.uid;
        let Some(mark) = mark else {
            self.history.marked_nodes.remove(uid);
            return;
        };
        if !self.history.marked_nodes.insert(uid.clone()) || !is_steady {
            return;
        }
        let times = self.history.steady_marks.entry(uid.clone()).or_default();
        times.push(now);
        let recent = times.iter().filter(|&&at| now < at + SignedDuration::from_hours(1)).count();
        if recent == MARKS_PER_HOUR + 1 {
            self.report(Rule::Steady, format!("node/{} was {mark} {recent} times in a steady hour", node.meta.name));
        }
    }
}
