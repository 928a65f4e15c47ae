//! Choosing multi-node domains for a group's pods. A group with no multi-node rule and no dependent has one bucket.

use std::cmp::{Reverse, min_by_key};

use itertools::{Itertools, chain};

use super::dependents::DependentGroup;
use crate::compile::{CompiledProblem, PodGroup, PodRule};
use crate::id_set::IdSet;
use crate::ids::{CounterId, OfferId, ProfileId, TopologyId};
use crate::partial_plan::{NodePosition, PartialPlan};
use crate::zones::ZoneBalance;

/// The profiles that are all the same to one group's inter-pod rules, such as those of one zone.
pub(super) struct DomainBucket {
    pub(super) profiles: IdSet<ProfileId>,
    /// The best offer here: by score, then by weight, then by price.
    pub(super) offer: OfferId,
    score: Option<i64>,
    /// How many of the group's dependents can run here.
    dependents: usize,
    /// A node will be bought here for an earlier group.
    pub(super) gets_node_anyway: bool,
    /// How many pods go here.
    pub(super) pods: u32,
    /// How many of them are in affinity groups.
    pub(super) in_affinity_groups: u32,
}

impl DomainBucket {
    /// The position of any new node here.
    pub(super) fn position(&self, compiled: &CompiledProblem) -> NodePosition {
        NodePosition::unchosen(compiled.topology_of(self.offer))
    }

    /// Whether no node is planned here yet, so that a pod here could cost an extra node.
    fn is_unused(&self) -> bool {
        !self.gets_node_anyway && self.pods == 0
    }
}

/// The multi-node counters whose domains must be chosen for `group` before packing. Most groups have none.
pub(super) fn deciding_counters(
    compiled: &CompiledProblem,
    group: &PodGroup,
    dependents: &[DependentGroup],
) -> Vec<CounterId> {
    if dependents.is_empty() && group.inter_pod.rules.iter().all(PodRule::is_per_node) {
        return Vec::new();
    }
    let theirs = dependents.iter().flat_map(|dependent| compiled.groups[dependent.group].inter_pod.counters());
    let counters = chain(group.inter_pod.counters(), theirs);
    counters.filter(|&counter| !compiled.registry.counters[counter].is_per_node()).sorted().dedup().collect()
}

/// The buckets in which a node could be bought for `group`. Profiles that look the same to `counters` share one.
pub(super) fn list(
    partial: &PartialPlan,
    group: &PodGroup,
    counters: &[CounterId],
    dependents: &[DependentGroup],
) -> Vec<DomainBucket> {
    let compiled @ CompiledProblem { profiles, groups, offers, .. } = partial.compiled;
    let mut buckets: Vec<DomainBucket> = Vec::new();
    for profile in group.profiles.iter() {
        let topology = profiles[profile].topology;
        if partial.counts.allowed_pods(group, NodePosition::unchosen(topology), PodRule::is_per_node) == 0 {
            continue;
        }
        let Some(offer) = compiled.cheapest(profile, &group.requests) else { continue };
        let score = group.score(&profiles[profile]);
        let is_same = |other: TopologyId| compiled.look_the_same(counters.iter().copied(), topology, other);
        let can_run_here =
            |it: &&DependentGroup| groups[it.group].profiles.iter().any(|other| is_same(profiles[other].topology));
        let new = DomainBucket {
            profiles: IdSet::new(compiled.offer_profiles().len(), [profile]),
            offer,
            score,
            dependents: dependents.iter().filter(can_run_here).count(),
            gets_node_anyway: false,
            pods: 0,
            in_affinity_groups: 0,
        };
        // A bucket keeps only the profiles with the highest score.
        match buckets.iter_mut().find(|bucket| is_same(compiled.topology_of(bucket.offer))) {
            None => buckets.push(new),
            Some(bucket) if score > bucket.score => *bucket = new,
            Some(bucket) if score == bucket.score => {
                bucket.profiles.insert(profile);
                bucket.offer = min_by_key(bucket.offer, offer, |&id| (Reverse(offers[id].weight), id));
            }
            Some(_) => {}
        }
    }
    buckets
}

/// The bucket for `group`'s next pod, and how many pods in a row may go there. `evenly` favours the least used.
pub(super) fn best<'b>(
    PartialPlan { compiled, counts, .. }: &PartialPlan,
    zones: &ZoneBalance,
    group: &PodGroup,
    buckets: &'b mut [DomainBucket],
    evenly: bool,
) -> Option<(&'b mut DomainBucket, u32)> {
    let accepting = buckets.iter_mut().filter_map(|bucket| {
        let allowed = counts.allowed_pods(group, bucket.position(compiled), |_| true);
        (allowed > 0).then_some((bucket, allowed))
    });
    accepting.min_by_key(|(bucket, _)| {
        let (offer, at) = (&compiled.offers[bucket.offer], bucket.position(compiled));
        let for_dependents = (Reverse(bucket.dependents), if evenly { bucket.pods } else { 0 });
        let preferences = (counts.penalty(group, at, PodRule::is_multi_node), Reverse(bucket.score));
        let balance = (counts.spread_count(group, at, PodRule::is_multi_node), bucket.is_unused());
        (for_dependents, preferences, Reverse(offer.weight), offer.price, balance, zones.cpu(bucket.offer))
    })
}
