//! The regular search for what tenon has left undone, in a Scenario that ends at rest.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use strum::IntoEnumIterator;
use tenon_model::{DisruptionReason, Period, ProvisionerSpec};

use super::checker::RuleChecker;
use super::history::{AUDIT_PERIOD, FaultRecovery};

/// How long tenon has for what is due, once nothing stands in its way. It covers a backoff and a slow launch.
pub(super) const TIME_TO_ACT: SignedDuration = SignedDuration::from_hours(1);

impl RuleChecker<'_> {
    /// Runs an audit if one is due.
    pub(super) fn audit(&mut self) {
        let now = self.cluster.now();
        if self.history.next_audit.is_none_or(|due| now < due) {
            return;
        }
        self.history.next_audit = Some(now + AUDIT_PERIOD);
        self.record_budget_windows();
        self.history.audits_during_backoff.extend(self.consolidation_backs_off().then_some(now));
        let mut findings = Vec::new();
        let is_degraded = now - AUDIT_PERIOD < self.history.disturbances.degraded_until;
        if !is_degraded && !self.was_impaired_since(now - AUDIT_PERIOD) {
            let supply = self.launchable_nodes(FaultRecovery::Allowed);
            findings.extend(self.pending_pods(&supply));
            findings.extend(self.dead_nodes());
            for node in self.nodes_in_service() {
                findings.extend(self.missing_daemon_pod(node, &supply));
                findings.extend(self.overage(node, &supply));
                findings.extend(self.waste(node, &supply));
            }
        }
        for finding in self.history.deadlines.update(findings, now) {
            self.report(finding.rule, format!("for over {}, {}", Period(finding.allowed), finding.message));
        }
    }

    /// Whether the daemon has been down, or unable to observe or act as usual, at any time from `since` on.
    pub(super) fn was_impaired_since(&self, since: Timestamp) -> bool {
        since <= self.history.disturbances.impaired_until
            || !self.daemons.any_is_running()
            || self.cluster.store.watches.any_is_stale()
    }

    /// A budget's schedule changes what tenon may do, as a change of its settings would.
    fn record_budget_windows(&mut self) {
        let now = self.cluster.now();
        let mut specs = self.cluster.state().provisioners.values().filter_map(|stored| stored.spec.as_ref().ok());
        let allowed = |spec: &ProvisionerSpec, at| {
            DisruptionReason::iter().map(|it| spec.disruption.allowed(100, it, at)).collect_vec()
        };
        if specs.any(|spec| allowed(spec, now) != allowed(spec, now - AUDIT_PERIOD)) {
            self.history.disturbances.record_change(now);
        }
    }
}
