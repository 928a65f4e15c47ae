//! Finding a group's dependents: the groups that have affinity to its pods, directly or through another group.

use typed_index_collections::{TiVec, ti_vec};

use crate::compile::{CompiledProblem, PodRule, RuleKind};
use crate::ids::{CounterId, GroupId};
use crate::partial_plan::PartialPlan;

/// Roughly how many dependents are considered when a group is placed.
const MAX_DEPENDENTS: usize = 32;

/// A group with affinity to another group, and the rule that states it.
#[derive(Clone, Copy)]
pub(super) struct DependentGroup {
    pub(super) group: GroupId,
    pub(super) rule: PodRule,
}

/// For each counter, the groups with affinity to the pods that it counts.
pub(super) struct AffinityIndex(TiVec<CounterId, Vec<DependentGroup>>);

impl AffinityIndex {
    pub(super) fn new(compiled: &CompiledProblem) -> Self {
        let mut index = Self(ti_vec![Vec::new(); compiled.registry.counters.len()]);
        for (id, group) in compiled.groups.iter_enumerated() {
            for &rule in group.inter_pod.rules.iter().filter(|rule| rule.kind == RuleKind::Affinity) {
                index.0[rule.counter].push(DependentGroup { group: id, rule });
            }
        }
        index
    }

    /// The dependents of `group` that have unplaced pods.
    pub(super) fn dependents(&self, partial: &PartialPlan, group: GroupId) -> Vec<DependentGroup> {
        let key = |dependent: &DependentGroup| (dependent.group, dependent.rule.per_node);
        let mut found = Vec::new();
        let mut unvisited = vec![group];
        while let Some(target) = unvisited.pop().filter(|_| found.len() < MAX_DEPENDENTS) {
            let direct = partial.compiled.groups[target].inter_pod.counted_by.iter().flat_map(|&it| &self.0[it]);
            for dependent in direct.filter(|it| partial.unplaced[it.group] > 0).take(MAX_DEPENDENTS) {
                if !found.iter().any(|known| key(known) == key(dependent)) {
                    found.push(*dependent);
                    unvisited.push(dependent.group);
                }
            }
        }
        found
    }
}
