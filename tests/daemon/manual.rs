//! The operator's pages: what they must list.

use strum::IntoEnumIterator;
use tenon_model::EventReason;

pub(crate) const OPERATING: &str = include_str!("../../docs/operating.md");
const TROUBLESHOOTING: &str = include_str!("../../docs/troubleshooting.md");

#[test]
fn troubleshooting_has_a_section_for_each_event_reason_and_no_other() {
    let sections = TROUBLESHOOTING.lines().filter_map(|line| line.strip_prefix("### "));
    assert_eq!(sections.collect::<Vec<_>>(), EventReason::iter().map(<&str>::from).collect::<Vec<_>>());
}

#[test]
fn operating_lists_each_alert() {
    let rules = include_str!("../../deploy/monitoring/alerts.yaml").lines();
    let alerts: Vec<_> = rules.filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    let rows = OPERATING.lines().filter(|line| line.starts_with("| `Tenon"));
    assert_eq!(rows.filter_map(|row| row.split('`').nth(1)).collect::<Vec<_>>(), alerts);
}
