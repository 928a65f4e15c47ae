//! Searching for the nodes whose removal gains the most.

use std::cell::Cell;

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;
use tenon_model::provisioner::SpareRoom;
use tenon_model::{Price, Resources};
use tenon_solver::{Plan, Problem};

use super::candidate::{self, Candidate};
use super::displacement::pods_to_move;
use super::moves::{Move, Removal};
use super::simulator::{DisruptionSimulator, Strategy};
use super::waiting::Purpose;
use crate::estimate;

/// The most nodes in one move.
const MAX_NODES: usize = 32;
/// A move with this many evictions takes no further node.
const ENOUGH_EVICTIONS: usize = 256;
/// The limits of one search: the nodes that it tries, the failed tries once it has a move, the pods that it places,
/// and its calls to the solver.
const MAX_TRIES: usize = 200;
const MAX_FAILED_TRIES: usize = 6;
const MAX_PODS_TRIED: usize = 6000;
const MAX_SOLVES: usize = 16;
/// A move with this percentage of the best one's gain counts as being as good.
const AS_GOOD: u32 = 90;

/// The best move that was found among one Provisioner's `candidates`, of at most `most` nodes.
///
/// It searches once with the most wasteful nodes first, and once with the fullest zone first. The second result is
/// taken if it is about as good, which keeps the zones balanced. If the first search finds nothing and could not try
/// every node, the second takes a random order, so that wasteful nodes that cannot move do not hide the others.
pub(super) fn best_move<'a>(
    simulator: &DisruptionSimulator<'a>,
    candidates: Vec<Candidate<'a>>,
    most: usize,
    purpose: Purpose,
    rng: &mut impl Rng,
) -> Option<Move<'a>> {
    let (snapshot, now) = (simulator.view.snapshot, simulator.view.now);
    let search = MoveSearch {
        simulator,
        purpose,
        most: most.min(MAX_NODES),
        sizes: simulator.sizes(),
        solves_left: Cell::new(0),
    };
    let graded = candidates.into_iter().map(|candidate| (search.waste(candidate), candidate)).collect_vec();

    let mut by_waste = candidate::order(snapshot, graded.clone(), now);
    let Some(best) = search.run(&by_waste) else {
        if by_waste.len() <= MAX_TRIES && evictions(simulator, &by_waste) <= MAX_PODS_TRIED {
            return None;
        }
        by_waste.shuffle(rng);
        return search.run(&by_waste);
    };
    let balanced = search.run(&candidate::order_by_zone(snapshot, graded, now));
    Some(balanced.filter(|balanced| balanced.gain >= best.gain.percent(AS_GOOD)).unwrap_or(best))
}

fn evictions(simulator: &DisruptionSimulator, candidates: &[Candidate]) -> usize {
    candidates.iter().map(|candidate| pods_to_move(simulator.view.snapshot, candidate.node).count()).sum()
}

/// A search for a move of at most `most` nodes.
struct MoveSearch<'s, 'a> {
    simulator: &'s DisruptionSimulator<'a>,
    purpose: Purpose,
    most: usize,
    sizes: Vec<(Price, Resources)>,
    solves_left: Cell<usize>,
}

impl<'a> MoveSearch<'_, 'a> {
    /// About the least that `requests` can cost: their share of the node on which that share is cheapest.
    fn least_cost(&self, requests: &Resources) -> Price {
        let requests = requests.iter().collect_vec();
        let share = |(price, room): &(Price, Resources)| {
            let shares = requests.iter().map(|(resource, units)| *units as f64 / room.get(resource).max(0) as f64);
            price.nanos() as f64 * shares.fold(0.0, f64::max)
        };
        let least = self.sizes.iter().map(share).filter(|nanos| nanos.is_finite()).min_by(f64::total_cmp);
        Price::from_nanos(least.unwrap_or(0.0) as i64)
    }

    /// How much a node wastes for each pod that would have to move, on a log scale so that similar nodes tie.
    fn waste(&self, Candidate { machine, node }: Candidate) -> u32 {
        let snapshot = self.simulator.view.snapshot;
        let requests: Resources = pods_to_move(snapshot, node).map(|pod| &pod.shape.requests).sum();
        let waste = estimate::price(snapshot, machine) - self.least_cost(&requests);
        (waste.nanos() / pods_to_move(snapshot, node).count().max(1) as i64).max(1).ilog2()
    }

    /// Goes down `ranked`, and adds to the move each node that increases its gain.
    fn run(&self, ranked: &[Candidate<'a>]) -> Option<Move<'a>> {
        self.solves_left.set(MAX_SOLVES);
        let (mut best, mut failed_tries, mut pods_tried) = (None::<Move>, 0, 0);
        for &next in ranked.iter().take(MAX_TRIES) {
            let nodes =
                best.iter().flat_map(|best| best.removal.candidates.iter().copied()).chain([next]).collect_vec();
            let is_full =
                nodes.len() > self.most || best.as_ref().is_some_and(|it| it.removal.evictions >= ENOUGH_EVICTIONS);
            if is_full || failed_tries == MAX_FAILED_TRIES || pods_tried >= MAX_PODS_TRIED {
                break;
            }
            pods_tried += evictions(self.simulator, &nodes);
            match self.try_to_beat(nodes, best.as_ref()) {
                Some(better) => best = Some(better),
                None => failed_tries += usize::from(best.is_some()),
            }
        }
        // Some moves save money only for several nodes at once, so the first few are also tried together.
        let lengths = [2, 3, 4, 8].map(|length| self.most.min(ranked.len()).min(length));
        self.solves_left.set(lengths.len());
        let is_allowed =
            |&length: &usize| length > 1 && evictions(self.simulator, &ranked[..length - 1]) < ENOUGH_EVICTIONS;
        for length in lengths.into_iter().dedup().filter(is_allowed) {
            best = self.try_to_beat(ranked[..length].to_vec(), best.as_ref()).or(best);
        }
        best
    }

    /// The move that removes `candidates`, if it has a gain, and a higher one than `rival`.
    fn try_to_beat(&self, candidates: Vec<Candidate<'a>>, rival: Option<&Move>) -> Option<Move<'a>> {
        let removal = Removal::new(self.simulator.view, candidates, self.purpose);
        let limit = removal.ceiling.min(removal.break_even - rival.map_or(Price::ZERO, |rival| rival.gain));
        if limit <= Price::ZERO {
            return None;
        }
        let plan = |problem: &Problem, strategy| self.plan_below(problem, strategy, limit).ok_or(None);
        let found = removal.into_move(self.simulator, plan).ok()?;
        self.purpose.allows(found.strategy, self.simulator.view, &found.removal.candidates).then_some(found)
    }

    /// A plan for all of the pods that costs less than `limit`. An estimate saves the solve where there can be none.
    fn plan_below(&self, problem: &Problem, strategy: Strategy, limit: Price) -> Option<Plan> {
        if problem.demand.is_empty() {
            return Some(Plan::default());
        }
        // The solver may put headroom in the free room.
        let for_new_nodes = problem.demand.iter().filter(|(shape, _)| !SpareRoom::is_placeholder(shape));
        let requests: Resources = for_new_nodes.map(|(shape, count)| &shape.requests * *count).sum();
        let least = self.least_cost(&requests).max(self.sizes.first()?.0);
        self.solves_left.set(self.solves_left.get().checked_sub(1).filter(|_| least < limit)?);
        Some(strategy.solve(problem)).filter(|plan| plan.unschedulable.is_empty() && plan.cost() < limit)
    }
}
