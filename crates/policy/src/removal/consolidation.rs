//! Finding nodes whose pods would cost less elsewhere.
//!
//! A move takes a set of nodes away. Their pods scatter over the spare room, as the scheduler will have it, and the
//! solver buys for the rest. Its gain is the saving less a toll for each pod evicted, and only a move with a gain is
//! made. Each lowers the bill by at least its tolls, so a steady workload comes to rest.

use std::cell::Cell;

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;
use tenon_model::snapshot::Proposal;
use tenon_model::{CapacityType, Disruption, DisruptionReason, Node, Price, Resources};
use tenon_solver::{Plan, Problem, solve};

use super::market::Market;
use super::victims::{self, Candidate};
use crate::counted;
use crate::growth::{self, Ceiling};

/// The most nodes in one move, and the evictions at which it takes no further node.
const MAX_VICTIMS: usize = 32;
const ENOUGH_EVICTIONS: usize = 256;
/// The work of one search: the nodes that it tries, how many more in vain once it has a move, the pods that its trials
/// move about, and its solves.
const MAX_TRIALS: usize = 200;
const MAX_FUTILE: usize = 6;
const MAX_PODS_TRIED: usize = 6000;
const MAX_SOLVES: usize = 16;
/// Spot prices move and the cheapest pools are the shallowest, so spot gives way to spot only below this percentage.
pub(crate) const SPOT_TO_SPOT: u32 = 85;
/// A move with this percentage of the best one's gain counts as being as good.
const AS_GOOD: u32 = 90;

/// Nodes to take away, and what to buy in their place.
pub(crate) struct Move<'a> {
    /// The saving, less the tolls.
    pub gain: Price,
    victims: Vec<Candidate<'a>>,
    cost: Price,
    /// The most that the replacements may cost for the move still to pay.
    ceiling: Price,
    evictions: usize,
    plan: Plan,
}

fn nodes<'a>(victims: &[Candidate<'a>]) -> Vec<&'a Node> {
    victims.iter().map(|victim| victim.node).collect()
}

impl Move<'_> {
    pub(super) fn into_proposal(self, market: &Market, rng: &mut impl Rng) -> Proposal {
        let id = self.victims[0].machine.name().clone();
        let mut drafts = market.without(&nodes(&self.victims), |problem| {
            growth::draft(problem, &self.plan, &market.supply, Ceiling::Total(self.ceiling), market.now, rng)
        });
        drafts.iter_mut().for_each(|draft| draft.status.serves = Some(id.clone()));
        let target = if drafts.is_empty() {
            "spare room".into()
        } else {
            format!("spare room and {}", counted(drafts.len(), "new node"))
        };
        let message = format!(
            "moving {} from {} to {target} saves {}",
            counted(self.evictions, "pod"),
            counted(self.victims.len(), "node"),
            self.cost - self.plan.cost()
        );
        let replacements = drafts.iter().map(|draft| draft.name().clone()).collect();
        Proposal {
            disruption: Disruption { reason: DisruptionReason::Underused, id, replacements },
            at: market.now,
            message,
            machines: self.victims.iter().map(|victim| victim.machine.name().clone()).collect(),
            drafts,
        }
    }
}

/// The best move that was found among one Provisioner's `candidates`, of at most `most` nodes.
///
/// It searches once with the most wasteful nodes first, and once with the fullest zone first. The second result is
/// taken if it is about as good, which keeps the zones level. If the first finds nothing among more nodes than it can
/// try, the second goes by chance, so that wasteful nodes that cannot move hide no others for good.
pub(crate) fn best_move<'a>(
    market: &Market<'a>,
    candidates: Vec<Candidate<'a>>,
    most: usize,
    rng: &mut impl Rng,
) -> Option<Move<'a>> {
    let spec = market.snapshot.spec_of(candidates.first()?.machine)?;
    let judge = Judge::new(market, spec.disruption.min_saving_per_pod);
    let graded = candidates.into_iter().map(|candidate| (judge.grade(candidate), candidate)).collect_vec();

    let most = most.min(MAX_VICTIMS);
    let mut by_waste = victims::order(market.snapshot, graded.clone(), market.now);
    let Some(best) = judge.search(&by_waste, most) else {
        if by_waste.len() <= MAX_TRIALS && judge.evictions(&by_waste) <= MAX_PODS_TRIED {
            return None;
        }
        by_waste.shuffle(rng);
        return judge.search(&by_waste, most);
    };
    let by_zone = victims::order_by_zone(market.snapshot, graded, market.now);
    let level = judge.search(&by_zone, most).filter(|level| level.gain >= best.gain.percent(AS_GOOD));
    Some(level.unwrap_or(best))
}

/// Prices moves, within a budget of solves.
struct Judge<'m, 'a> {
    market: &'m Market<'a>,
    toll: Price,
    rates: Vec<(Price, Resources)>,
    solves_left: Cell<usize>,
}

impl<'m, 'a> Judge<'m, 'a> {
    fn new(market: &'m Market<'a>, toll: Price) -> Self {
        Self { market, toll, rates: market.rates(), solves_left: Cell::new(MAX_SOLVES) }
    }

    /// About the least that `requests` can cost: their share of the node on which that share is cheapest.
    fn fair_price(&self, requests: &Resources) -> Price {
        let requests = requests.iter().collect_vec();
        let share = |(price, room): &(Price, Resources)| {
            let shares = requests.iter().map(|(resource, units)| *units as f64 / room.get(resource).max(0) as f64);
            price.nanos() as f64 * shares.fold(0.0, f64::max)
        };
        let least = self.rates.iter().map(share).filter(|nanos| nanos.is_finite()).min_by(f64::total_cmp);
        Price::from_nanos(least.unwrap_or(0.0) as i64)
    }

    /// How much a node wastes for each pod that would have to move, on a log scale so that similar nodes tie.
    fn grade(&self, candidate: Candidate) -> u32 {
        let requests: Resources = self.market.movers(candidate.node).map(|pod| &pod.shape.requests).sum();
        let waste = self.market.price(candidate.machine) - self.fair_price(&requests);
        (waste.nanos() / self.market.movers(candidate.node).count().max(1) as i64).max(1).ilog2()
    }

    /// Goes down `ranked`, and grows the set by each node that adds to the gain.
    fn search(&self, ranked: &[Candidate<'a>], most: usize) -> Option<Move<'a>> {
        self.solves_left.set(MAX_SOLVES);
        let (mut best, mut futile, mut pods_tried) = (None::<Move>, 0, 0);
        for &candidate in ranked.iter().take(MAX_TRIALS) {
            let victims = best.iter().flat_map(|best| best.victims.iter().copied()).chain([candidate]).collect_vec();
            let is_full = victims.len() > most || best.as_ref().is_some_and(|best| best.evictions >= ENOUGH_EVICTIONS);
            if is_full || futile == MAX_FUTILE || pods_tried >= MAX_PODS_TRIED {
                break;
            }
            pods_tried += self.evictions(&victims);
            match self.try_out(victims, best.as_ref()) {
                Some(better) => best = Some(better),
                None => futile += usize::from(best.is_some()),
            }
        }
        // Some moves pay only for several nodes at once, so runs from the top are tried as well.
        let runs = [2, 3, 4, 8].map(|length| most.min(ranked.len()).min(length));
        self.solves_left.set(runs.len());
        let is_modest = |&length: &usize| length > 1 && self.evictions(&ranked[..length - 1]) < ENOUGH_EVICTIONS;
        for length in runs.into_iter().dedup().filter(is_modest) {
            best = self.try_out(ranked[..length].to_vec(), best.as_ref()).or(best);
        }
        best
    }

    fn evictions(&self, victims: &[Candidate]) -> usize {
        victims.iter().map(|victim| self.market.movers(victim.node).count()).sum()
    }

    /// The move that takes `victims` away, if it has a gain, and a higher one than `rival`.
    fn try_out(&self, victims: Vec<Candidate<'a>>, rival: Option<&Move>) -> Option<Move<'a>> {
        let market = self.market;
        let cost: Price = victims.iter().map(|victim| market.price(victim.machine)).sum();
        let evictions = self.evictions(&victims);
        let break_even = cost - self.toll * evictions as u32;
        let all_spot = victims.iter().all(|victim| victim.machine.offering().capacity_type == CapacityType::Spot);
        let ceiling = if all_spot { break_even.min(cost.percent(SPOT_TO_SPOT)) } else { break_even };
        let to_beat = ceiling.min(break_even - rival.map_or(Price::ZERO, |rival| rival.gain));
        if to_beat <= Price::ZERO {
            return None;
        }
        let plan = market.without(&nodes(&victims), |problem| self.plan_below(problem, to_beat))?;
        let sound = market.absorbs(&nodes(&victims), &plan);
        sound.then(|| Move { gain: break_even - plan.cost(), victims, cost, ceiling, evictions, plan })
    }

    /// A plan for all of the pods that costs less than `limit`. An estimate saves the solve where there can be none.
    fn plan_below(&self, problem: &Problem, limit: Price) -> Option<Plan> {
        if problem.demand.is_empty() {
            return Some(Plan::default());
        }
        let requests: Resources = problem.demand.iter().map(|(shape, count)| &shape.requests * *count).sum();
        let least = self.fair_price(&requests).max(self.rates.first()?.0);
        self.solves_left.set(self.solves_left.get().checked_sub(1).filter(|_| least < limit)?);
        // Pods that only the solver can wedge into the spare room would be left pending by the scheduler.
        Some(solve(problem))
            .filter(|plan| plan.unschedulable.is_empty() && plan.placed.is_empty() && plan.cost() < limit)
    }
}
