//! The other offerings that a planned node could use, if EC2 has no capacity for the planned one.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use typed_index_collections::{TiVec, ti_vec};

use crate::compile::CompiledProblem;
use crate::id_set::IdSet;
use crate::ids::{GroupId, NodeId, OfferId, ProfileId, TopologyId};
use crate::partial_plan::PartialPlan;
use crate::plan::Plan;
use crate::problem::Problem;

/// For each planned node, every available choice of its pool that takes the same pods under the same rules and meets
/// their preferences as well, the cheapest first. The node's own choice is among them.
///
/// The plan stays valid whichever of them each node becomes, except for the limits, which the caller must check.
pub fn fallbacks(problem: &Problem, plan: &Plan) -> Vec<Arc<[usize]>> {
    if plan.nodes.is_empty() {
        return Vec::new();
    }
    let compiled = CompiledProblem::new(problem);
    let partial = PartialPlan::from_plan(&compiled, plan);
    let blocking = partial.counts.topologies_that_block_spreads();
    let mut cache = FxHashMap::default();
    let of = |(node, offer): (NodeId, OfferId)| {
        let pods = partial.nodes[node].pods.iter().copied().sorted().collect_vec();
        let entry = cache.entry((offer, pods));
        entry.or_insert_with_key(|(offer, pods)| alternatives(&compiled, &blocking, *offer, pods)).clone()
    };
    partial.new_nodes().map(of).collect()
}

/// The choices that could replace a node of `offer` with `pods`. None moves it into a `blocking` topology class.
fn alternatives(
    compiled: &CompiledProblem,
    blocking: &IdSet<TopologyId>,
    offer: OfferId,
    pods: &[(GroupId, u32)],
) -> Arc<[usize]> {
    let (planned, from) = (&compiled.offers[offer], compiled.topology_of(offer));
    let is_suitable = |profile: ProfileId| {
        let to = compiled.profiles[profile].topology;
        let of_pods = pods.iter().flat_map(|&(group, _)| compiled.groups[group].inter_pod.counters());
        let of_daemons = [from, to].into_iter().flat_map(|it| compiled.topologies[it].daemon_counters.iter().copied());
        compiled.scores_no_lower(pods, planned.profile, profile)
            && compiled.look_the_same(of_pods.chain(of_daemons), from, to)
            && (from == to || !blocking.contains(to))
    };
    let is_accelerated = |offer: OfferId| compiled.choice(offer).template.instance_type.is_accelerated();
    let (requests, accelerated) = (compiled.total_requests(pods), is_accelerated(offer));
    let mut suitable: TiVec<ProfileId, _> = ti_vec![None; compiled.profiles.len()];
    let usable = compiled.offers.iter_enumerated().filter(|&(id, other)| {
        other.pool == planned.pool
            && other.available
            && requests.fits_in(&other.room)
            && *suitable[other.profile].get_or_insert_with(|| is_suitable(other.profile))
            && (accelerated || !is_accelerated(id))
    });
    usable.map(|(_, other)| other.choice).collect()
}
