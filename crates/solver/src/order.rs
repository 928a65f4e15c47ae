//! The order in which every step handles the groups.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::amounts::Amounts;
use crate::compile::{CompiledProblem, PodGroup, RuleKind};
use crate::ids::{CounterId, GroupId};

/// The groups by priority, and then the hardest to place first: those with the fewest profiles, then the largest.
///
/// Pods with affinity to other pods come after the rest, because those must be placed first.
pub(crate) fn order(compiled: &CompiledProblem) -> Vec<GroupId> {
    let mut total = Amounts::zero(compiled.resources.len());
    for group in &compiled.groups {
        total.add(&group.requests, group.count);
    }
    let key = |&group: &GroupId| {
        let PodGroup { inter_pod, priority, profiles, requests, .. } = &compiled.groups[group];
        // A pod that a spread counts, but that has no rule itself, could only use up the skew of the pods that have it.
        let is_spread = |&counter: &CounterId| compiled.registry.counters[counter].scope.is_some();
        let only_counted = inter_pod.rules.is_empty() && inter_pod.counted_by.iter().any(is_spread);
        let needs_others = inter_pod.rules.iter().any(|rule| rule.kind == RuleKind::Affinity && !rule.counts_self);
        (Reverse(*priority), needs_others, only_counted, profiles.len(), Reverse(requests.share_of(&total).to_bits()))
    };
    compiled.groups.keys().sorted_by_cached_key(key).collect()
}

/// Calls `place` for each group of `order`, and repeats until it makes no progress with any. Placing one group's pods
/// can satisfy an earlier group's rules.
pub(crate) fn repeat_until_stuck(order: &[GroupId], mut place: impl FnMut(GroupId) -> bool) {
    while order.iter().filter(|&&group| place(group)).count() > 0 {}
}
