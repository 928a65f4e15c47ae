//! Deciding what the packer cannot: which pods go on the hosts, and in which domains nodes are bought for the others.
//!
//! One group at a time, pods take the room on the hosts, and the rest are divided among [`buckets`], such as zones.
//! The choice allows for the group's [`dependents`]. Pods that must share a node form [`affinity_groups`]. The result
//! is a list of [`PodBundle`]s, each of which may go on any new node of certain profiles.

mod affinity_groups;
mod buckets;
mod bundle;
mod dependents;

use affinity_groups::AffinityGroups;
use buckets::DomainBucket;
pub(crate) use bundle::PodBundle;
use dependents::AffinityIndex;
use rustc_hash::FxHashSet;

use crate::id_set::IdSet;
use crate::ids::{CounterId, GroupId, ProfileId};
use crate::order::repeat_until_stuck;
use crate::partial_plan::{Assignment, NodeQueue, PartialPlan};
use crate::zones::ZoneBalance;

/// Where the pods are meant to go.
pub(crate) struct Distribution {
    pub(crate) on_hosts: Vec<Assignment>,
    pub(crate) bundles: Vec<PodBundle>,
}

/// Finds a host or a bundle for as many as it can of the unplaced pods of `partial`.
pub(crate) fn distribute(partial: PartialPlan, order: &[GroupId]) -> Distribution {
    let (affinities, zones) = (AffinityIndex::new(partial.compiled), ZoneBalance::new(partial.compiled));
    let mut distributor =
        Distributor { partial, affinities, zones, bundles: Vec::new(), bundle_profiles: FxHashSet::default() };
    repeat_until_stuck(order, |group| distributor.place_group(group));
    distributor.finish()
}

struct Distributor<'a> {
    /// Its only new nodes are the placeholders of affinity groups.
    partial: PartialPlan<'a>,
    affinities: AffinityIndex,
    zones: ZoneBalance<'a>,
    bundles: Vec<PodBundle>,
    /// The distinct sets of profiles that the bundles so far are restricted to.
    bundle_profiles: FxHashSet<IdSet<ProfileId>>,
}

impl Distributor<'_> {
    /// Distributes as many pods of the group `id` as it can, and returns whether it distributed any.
    fn place_group(&mut self, id: GroupId) -> bool {
        let compiled = self.partial.compiled;
        let (group, before) = (&compiled.groups[id], self.partial.unplaced[id]);
        if before == 0 {
            return false;
        }
        let dependents = self.affinities.dependents(&self.partial, id);
        let counters = buckets::deciding_counters(compiled, group, &dependents);
        let mut buckets = buckets::list(&self.partial, group, &counters, &dependents);
        if buckets.len() > 1 {
            for bucket in &mut buckets {
                bucket.gets_node_anyway = self.bundle_profiles.iter().any(|set| set.is_subset(&bucket.profiles));
            }
        }
        for bucket in &buckets {
            self.partial.counts.assume_node(group, compiled.topology_of(bucket.offer));
        }
        let nodes = self.partial.nodes.keys();
        let nodes =
            nodes.filter(|&node| compiled.is_host(node) || affinity_groups::may_join(&self.partial, group, node));
        let mut queue = NodeQueue::new(&self.partial, id, nodes);

        // Dependents that spread over domains need one of these pods in each domain.
        let evenly = dependents.iter().any(|it| compiled.groups[it.group].inter_pod.spreads_over_domains());
        let one_at_a_time = evenly || group.inter_pod.spreads_over_domains();
        let mut affinity_groups = AffinityGroups::new(&self.partial, id, &dependents);

        while self.partial.unplaced[id] > 0 {
            if queue.assign_to_best(&mut self.partial) {
                continue;
            }
            let best = buckets::best(&self.partial, &self.zones, group, &mut buckets, evenly);
            let Some((bucket, allowed)) = best else { break };
            let count = if let Some(node) = affinity_groups.start_next(&mut self.partial, bucket) {
                if affinity_groups::may_join(&self.partial, group, node) {
                    queue.add(&self.partial, node);
                }
                1
            } else {
                let count = if one_at_a_time { 1 } else { allowed.min(self.partial.unplaced[id]) };
                self.count_in_bucket(bucket, id, count, &counters);
                count
            };
            bucket.pods += count;
            self.zones.add(bucket.offer, &group.shapes[0].0.requests, count);
        }

        for DomainBucket { profiles, pods, in_affinity_groups, .. } in buckets {
            if pods > in_affinity_groups {
                self.bundle_profiles.insert(profiles.clone());
                self.bundles.push(PodBundle { pods: vec![(id, 1)], copies: pods - in_affinity_groups, profiles });
            }
        }
        self.partial.unplaced[id] < before
    }

    /// Adds `count` pods of `group` to `counters` in the domains of `bucket`, though they have no node yet.
    fn count_in_bucket(&mut self, bucket: &DomainBucket, group: GroupId, count: u32, counters: &[CounterId]) {
        let compiled = self.partial.compiled;
        self.partial.unplaced[group] -= count;
        let at = bucket.position(compiled);
        for &counter in compiled.groups[group].inter_pod.counted_by.iter().filter(|it| counters.contains(it)) {
            self.partial.counts.add_pods(counter, at, count.into());
        }
    }

    fn finish(mut self) -> Distribution {
        let compiled = self.partial.compiled;
        self.bundles.extend(self.partial.new_nodes().map(|(node, _)| affinity_groups::to_bundle(&self.partial, node)));
        self.avoid_blocking_spreads();
        self.partial.assignments.retain(|assignment| compiled.is_host(assignment.node));
        Distribution { on_hosts: self.partial.assignments, bundles: self.bundles }
    }

    /// A node in a domain that a spread's pods cannot use would block those pods, so bundles avoid it if they can.
    fn avoid_blocking_spreads(&mut self) {
        let (compiled, blocking) = (self.partial.compiled, self.partial.counts.topologies_that_block_spreads());
        if blocking.is_empty() {
            return;
        }
        for bundle in &mut self.bundles {
            let mut safe = bundle.profiles.clone();
            for profile in bundle.profiles.iter().filter(|&it| blocking.contains(compiled.profiles[it].topology)) {
                safe.remove(profile);
            }
            let requests = compiled.total_requests(&bundle.pods);
            if safe.iter().any(|profile| compiled.cheapest(profile, &requests).is_some()) {
                bundle.profiles = safe;
            }
        }
    }
}
