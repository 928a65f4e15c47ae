//! The rule that the daemon keeps running.

use super::checker::RuleChecker;
use super::rule::Rule;
use crate::daemons::Process;

impl RuleChecker<'_> {
    /// Checks a daemon whose task has just ended. It may end only if it was killed, told to stop, or made to hang.
    pub(crate) fn check_daemon_exit(&mut self, process: Process, panicked: bool) {
        if !self.daemons.is_alive(process) {
            return;
        }
        if panicked {
            self.report(Rule::KeepsRunning, "the daemon panicked".into());
        } else if !self.daemons.is_stopping(process) && !self.daemons.hangs(process) {
            self.report(Rule::KeepsRunning, "the daemon stopped by itself or failed its liveness probe".into());
        }
    }
}
