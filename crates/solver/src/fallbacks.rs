//! What else a planned node could be, should EC2 have none of its offering.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::draft::Draft;
use crate::survey::Survey;
use crate::{Plan, Problem};

/// For each planned node, every available choice of its pool that takes the same pods under the same rules and meets
/// their preferences as well, the cheapest first. The node's own choice is among them.
///
/// The plan stays valid whichever each node becomes, but for the limits, which the caller must keep.
pub fn fallbacks(problem: &Problem, plan: &Plan) -> Vec<Arc<[usize]>> {
    if plan.nodes.is_empty() {
        return Vec::new();
    }
    let survey = Survey::new(problem);
    let draft = Draft::of_plan(&survey, plan);
    let unsettling = draft.ledger.unsettling();
    let mut known = FxHashMap::default();
    let of = |(node, offer): (usize, usize)| {
        let pods = draft.nodes[node].pods.iter().copied().sorted().collect_vec();
        let entry = known.entry((offer, pods));
        entry.or_insert_with_key(|(offer, pods)| stand_ins(&survey, &unsettling, *offer, pods)).clone()
    };
    draft.bought().map(of).collect()
}

/// The choices that could take the place of a node of `offer` with `pods`.
fn stand_ins(survey: &Survey, unsettling: &FixedBitSet, offer: usize, pods: &[(usize, u32)]) -> Arc<[usize]> {
    let (planned, from) = (&survey.offers[offer], survey.place_of(offer));
    let serves = |site: usize| {
        let to = survey.sites[site].place;
        let of_pods = pods.iter().flat_map(|&(group, _)| survey.groups[group].ties.tallies());
        let of_daemons = [from, to].into_iter().flat_map(|place| survey.places[place].daemons.iter().copied());
        survey.suits(pods, planned.site, site)
            && survey.alike(of_pods.chain(of_daemons), from, to)
            && (from == to || !unsettling.contains(to))
    };
    let is_accelerated = |offer: usize| survey.choice(offer).template.instance_type.is_accelerated();
    let (load, accelerated) = (survey.load(pods), is_accelerated(offer));
    let mut verdicts = vec![None; survey.sites.len()];
    let serving = survey.offers.iter().enumerate().filter(|&(index, other)| {
        other.pool == planned.pool
            && other.available
            && load.fits_in(&other.room)
            && *verdicts[other.site].get_or_insert_with(|| serves(other.site))
            && (accelerated || !is_accelerated(index))
    });
    serving.map(|(_, other)| other.choice).collect()
}
