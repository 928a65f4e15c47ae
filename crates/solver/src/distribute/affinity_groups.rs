//! Gathering the pods that affinity by hostname puts on the same node.
//!
//! An affinity group is held on a placeholder for a new node. One pod starts it, and that pod's dependents join it when
//! their turn comes, as they would a host. In the end its pods become one bundle, and the packer chooses the real node.

use std::cmp::Reverse;

use itertools::Itertools;

use super::buckets::DomainBucket;
use super::bundle::PodBundle;
use super::dependents::DependentGroup;
use crate::compile::{CompiledProblem, PodGroup};
use crate::id_set::IdSet;
use crate::ids::{GroupId, NodeId, OfferId, ProfileId};
use crate::partial_plan::{Assignment, PartialPlan};

/// The most pods of one group that a preferred affinity puts next to one pod. More would need very large nodes.
const MAX_PREFERRED_MEMBERS: u32 = 16;

/// The affinity groups that the pods of one group are to start.
pub(super) struct AffinityGroups {
    group: GroupId,
    /// How many are still to be started.
    remaining: u32,
    /// The pods that each should have room for.
    members: Vec<(GroupId, u32)>,
}

impl AffinityGroups {
    /// Plans one for each pod of `group`'s largest per-node dependent, but no more than `group` has unplaced pods.
    pub(super) fn new(partial: &PartialPlan, group: GroupId, dependents: &[DependentGroup]) -> Self {
        let per_node = || dependents.iter().filter(|dependent| dependent.rule.per_node);
        let wanted = per_node().map(|other| if other.group == group { 1 } else { partial.unplaced[other.group] });
        let remaining = wanted.max().unwrap_or(0).min(partial.unplaced[group]);
        let members = per_node().map(|&DependentGroup { group, rule }| {
            let all = partial.unplaced[group];
            (group, if rule.is_required() { all } else { all.div_ceil(remaining.max(1)).min(MAX_PREFERRED_MEMBERS) })
        });
        Self { group, remaining, members: members.chain([(group, 1)]).unique_by(|&(member, _)| member).collect() }
    }

    /// Unless all have been started, puts one pod on a new placeholder node in `bucket`, and returns that node.
    pub(super) fn start_next(&mut self, partial: &mut PartialPlan, bucket: &mut DomainBucket) -> Option<NodeId> {
        self.remaining = self.remaining.checked_sub(1)?;
        let node = partial.buy(self.placeholder_offer(partial.compiled, bucket));
        partial.assign(Assignment { group: self.group, node, count: 1 });
        bucket.in_affinity_groups += 1;
        Some(node)
    }

    /// The offer of `bucket` that takes the first pod and the most of the other members. It only bounds the size.
    fn placeholder_offer(&self, compiled: &CompiledProblem, bucket: &DomainBucket) -> OfferId {
        let CompiledProblem { groups, limits_left, .. } = compiled;
        let (first, all) = (&groups[self.group].requests, compiled.total_requests(&self.members));
        let offers = bucket.profiles.iter().flat_map(|profile| compiled.available_offers(profile));
        let offers = offers.filter(|(_, offer)| first.fits_in(&offer.room) && offer.limit_use.fits_in(limits_left));
        let best = offers.min_by_key(|&(id, offer)| {
            let excluded = self.members.iter().filter(|&&(it, _)| !groups[it].profiles.contains(offer.profile)).count();
            (excluded, all.share_of(&offer.room).max(1.0).to_bits(), Reverse(offer.weight), id)
        });
        best.map_or(bucket.offer, |(id, _)| id)
    }
}

/// Whether `node` has a pod to which `group` has affinity by hostname.
pub(super) fn may_join(partial: &PartialPlan, group: &PodGroup, node: NodeId) -> bool {
    let mut affinity = group.inter_pod.rules.iter().filter(|rule| rule.is_same_node_affinity());
    affinity.any(|rule| partial.counts.count(rule.counter, partial.nodes[node].position) > Some(0))
}

/// The pods of the placeholder `node`, as a bundle that may go on any profile that is as good for all of them.
pub(super) fn to_bundle(partial: &PartialPlan, node: NodeId) -> PodBundle {
    let (compiled, node) = (partial.compiled, &partial.nodes[node]);
    let members = || node.pods.iter().map(|&(member, _)| &compiled.groups[member]);
    let counters = || members().flat_map(|member| member.inter_pod.counters());
    let is_as_good = |profile: ProfileId| {
        members().all(|member| member.profiles.contains(profile))
            && compiled.scores_no_lower(&node.pods, node.profile, profile)
            && compiled.look_the_same(counters(), node.position.topology, compiled.profiles[profile].topology)
    };
    let all = compiled.offer_profiles();
    let profiles = IdSet::new(all.len(), all.keys().filter(|&profile| profile == node.profile || is_as_good(profile)));
    PodBundle { pods: node.pods.clone(), copies: 1, profiles }
}
