//! The other offerings that a planned node could use, if EC2 has no capacity for the planned one.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::compile::CompiledProblem;
use crate::ids::{GroupId, NodeId, OfferId};
use crate::partial_plan::PartialPlan;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::substitutes::Substitutes;

/// For each planned node, every available choice of its pool that takes the same pods under the same rules and meets
/// their preferences as well, the cheapest first. The node's own choice is among them. Those that the limits have no
/// room for may be missing.
///
/// The plan stays valid whichever of them each node becomes, except for the limits, which the caller must check.
pub fn fallbacks(problem: &Problem, plan: &Plan) -> Vec<Arc<[usize]>> {
    if plan.nodes.is_empty() {
        return Vec::new();
    }
    let compiled = CompiledProblem::new(problem);
    let partial = PartialPlan::from_plan(&compiled, plan);
    let substitutes = Substitutes::new(&partial);
    let mut cache = FxHashMap::default();
    let of = |(node, offer): (NodeId, OfferId)| {
        let pods = partial.nodes[node].pods.iter().copied().sorted().collect_vec();
        let entry = cache.entry((offer, pods));
        entry.or_insert_with_key(|(offer, pods)| alternatives(&compiled, &substitutes, *offer, pods)).clone()
    };
    partial.new_nodes().map(of).collect()
}

/// The choices that could replace a node of `offer` with `pods`.
fn alternatives(
    compiled: &CompiledProblem,
    substitutes: &Substitutes,
    offer: OfferId,
    pods: &[(GroupId, u32)],
) -> Arc<[usize]> {
    let (requests, mut is_substitute) = (compiled.total_requests(pods), substitutes.test(offer, pods));
    let usable = compiled
        .offers_of(compiled.offers[offer].pool)
        .filter(|&(id, it)| requests.fits_in(&it.room) && is_substitute(id));
    usable.map(|(_, other)| other.choice()).sorted_unstable().dedup().collect()
}
