//! How long tenon has left things undone that it could have done.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::rules::rule::Rule;

/// How often the cluster is searched for what is left undone.
pub(crate) const AUDIT_PERIOD: SignedDuration = SignedDuration::from_mins(5);

/// Something that an audit has found undone.
#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    /// What identifies it from one audit to the next.
    pub(crate) id: String,
    /// For how long it may stay undone.
    pub(crate) allowed: SignedDuration,
    /// tenon has to wait for now, as for room in the budget. That time does not count.
    pub(crate) is_waiting: bool,
    pub(crate) message: String,
}

#[derive(Debug)]
struct OpenFinding {
    since: Timestamp,
    counted: SignedDuration,
    is_reported: bool,
}

/// The findings of the last audit.
#[derive(Debug, Default)]
pub(crate) struct Deadlines(BTreeMap<(Rule, String), OpenFinding>);

impl Deadlines {
    /// Since when every audit has had this finding.
    pub(crate) fn open_since(&self, rule: Rule, id: &str) -> Option<Timestamp> {
        self.0.get(&(rule, id.into())).map(|open| open.since)
    }

    /// Takes an audit's `findings`, and returns those that have just become overdue. Others start over if they recur.
    pub(crate) fn update(&mut self, findings: Vec<Finding>, now: Timestamp) -> Vec<Finding> {
        let (mut earlier, mut overdue) = (std::mem::take(&mut self.0), Vec::new());
        for finding in findings {
            let key = (finding.rule, finding.id.clone());
            let mut open = match earlier.remove(&key) {
                Some(open) if finding.is_waiting => open,
                Some(open) => OpenFinding { counted: open.counted + AUDIT_PERIOD, ..open },
                None => OpenFinding { since: now, counted: SignedDuration::ZERO, is_reported: false },
            };
            if open.counted > finding.allowed && !std::mem::replace(&mut open.is_reported, true) {
                overdue.push(finding);
            }
            self.0.insert(key, open);
        }
        overdue
    }

    pub(crate) fn is_reported(&self, finding: &Finding) -> bool {
        self.0.get(&(finding.rule, finding.id.clone())).is_some_and(|open| open.is_reported)
    }
}
