//! The lists of a plan's table, with the lines that say the same folded into one.

use std::cmp::Reverse;

use itertools::Itertools;

use super::comparison::Kept;
use super::report::UnschedulableRow;
use crate::output::counted;

/// Up to this many lines that say the same are all printed.
const MOST_ALIKE: usize = 3;
/// How many lines the nodes that stay get.
const MOST_KEPT: usize = 15;

/// A line for each node that stays, or for many that stay for one reason.
pub(super) fn kept(nodes: &[Kept]) -> Vec<String> {
    let lines = grouped(nodes, |node| node.reason.summary()).flat_map(|(summary, alike)| {
        if alike.len() <= MOST_ALIKE {
            return alike.iter().map(|Kept { name, reason, .. }| (1, format!("{name}: {reason}"))).collect();
        }
        let is_same = alike.iter().map(|node| &node.reason).all_equal();
        let reason = if is_same { alike[0].reason.to_string() } else { summary };
        vec![(alike.len(), format!("{} and {}: {reason}", alike[0].name, counted(alike.len() - 1, "other")))]
    });
    let (counts, mut lines): (Vec<_>, Vec<_>) = lines.unzip();
    if lines.len() > MOST_KEPT + 1 {
        let rest: usize = counts[MOST_KEPT..].iter().sum();
        lines.truncate(MOST_KEPT);
        lines.push(format!("and {rest} more, which -o json and --report list"));
    }
    lines
}

/// A line for each workload whose pods go nowhere, or for many that have one reason.
pub(super) fn unschedulable(all: &[UnschedulableRow]) -> impl Iterator<Item = String> {
    grouped(all, |pods| pods.reason.clone()).flat_map(|(reason, alike)| {
        let line = |subject: &str, pods: u32| format!("{subject} ({}): {reason}", counted(pods, "pod"));
        if alike.len() <= MOST_ALIKE {
            return alike.iter().map(|it| line(&it.workload, it.pods)).collect();
        }
        let subject = format!("{} and {}", alike[0].workload, counted(alike.len() - 1, "other workload"));
        vec![line(&subject, alike.iter().map(|it| it.pods).sum())]
    })
}

/// The groups that are folded, the largest first, and then the others in the order of their first items.
fn grouped<T>(items: &[T], key: impl Fn(&T) -> String) -> impl Iterator<Item = (String, Vec<&T>)> {
    let groups = items.iter().enumerate().into_group_map_by(|(_, item)| key(item));
    let sorted = groups.into_iter().sorted_by_key(|(_, group)| (Reverse(group.len().max(MOST_ALIKE)), group[0].0));
    sorted.map(|(key, group)| (key, group.into_iter().map(|(_, item)| item).collect()))
}
