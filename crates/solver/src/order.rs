//! The order in which every step serves the groups.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::amounts::Amounts;
use crate::survey::{Group, Survey, Test};

/// The groups by priority, and then the hardest to place first: those with the fewest sites, then the largest.
///
/// Pods that want to be near others come after the rest, which they need in place.
pub(crate) fn order(survey: &Survey) -> Vec<usize> {
    let mut total = Amounts::zero(survey.resources.len());
    for group in &survey.groups {
        total.add(&group.need, group.count);
    }
    let key = |&group: &usize| {
        let Group { ties, priority, sites, need, .. } = &survey.groups[group];
        // A pod that a spread counts and does not bind can only get in the way of those that it binds.
        let is_spread = |&tally: &usize| survey.rulebook.tallies[tally].scope.is_some();
        let bystander = ties.rules.is_empty() && ties.counted.iter().any(is_spread);
        let follows = ties.rules.iter().any(|rule| rule.test == Test::Near && !rule.reflexive);
        (Reverse(*priority), follows, bystander, sites.count_ones(..), Reverse(need.share_of(&total).to_bits()))
    };
    (0..survey.groups.len()).sorted_by_cached_key(key).collect()
}

/// Goes through `order` again and again until `serve` gets nowhere with any group, since one group's pods can make way
/// for those of an earlier one.
pub(crate) fn serve_in_turn(order: &[usize], mut serve: impl FnMut(usize) -> bool) {
    while order.iter().filter(|&&group| serve(group)).count() > 0 {}
}
