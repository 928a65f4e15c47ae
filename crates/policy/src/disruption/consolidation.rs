//! Finding nodes whose pods would cost less elsewhere.
//!
//! A move removes a set of nodes. Their pods go to the free room, as the scheduler would place them, and the solver
//! plans new nodes for the rest. The move's gain is its saving less `minSavingPerPod` for each eviction, and only a move
//! with a gain is made.

use std::cell::Cell;

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;
use tenon_model::{CapacityType, Disruption, Node, Price, Resources};
use tenon_solver::{Plan, Problem, solve};

use super::candidate::{self, Candidate};
use super::simulator::DisruptionSimulator;
use crate::provision::{self, PriceCeiling};
use crate::reason::{Blocker, Consolidation, DisruptionCause};
use crate::state::Proposal;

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
/// Spot prices change and the cheapest pools are the smallest, so spot nodes are replaced only below this percentage.
const SPOT_TO_SPOT: u32 = 85;
/// A move with this percentage of the best one's gain counts as being as good.
const AS_GOOD: u32 = 90;

/// Nodes to remove, and what to launch in their place.
pub(super) struct Move<'a> {
    /// The saving, less the cost of the evictions.
    pub gain: Price,
    removal: Removal<'a>,
    plan: Plan,
}

/// Nodes to remove, and what their replacements may cost.
struct Removal<'a> {
    candidates: Vec<Candidate<'a>>,
    cost: Price,
    evictions: usize,
    /// The price of replacements at which the gain is zero.
    break_even: Price,
    /// The most that the replacements may cost.
    ceiling: Price,
}

impl<'a> Removal<'a> {
    fn new(simulator: &DisruptionSimulator, candidates: Vec<Candidate<'a>>) -> Self {
        let spec = simulator.view.snapshot.spec_of(candidates[0].machine);
        let cost: Price = candidates.iter().map(|it| simulator.price(it.machine)).sum();
        let evictions = evictions(simulator, &candidates);
        let break_even = cost - spec.map_or(Price::ZERO, |spec| spec.disruption.min_saving_per_pod) * evictions as u32;
        let all_spot = candidates.iter().all(|it| it.machine.offering().capacity_type == CapacityType::Spot);
        let ceiling = if all_spot { break_even.min(cost.percent(SPOT_TO_SPOT)) } else { break_even };
        Self { candidates, cost, evictions, break_even, ceiling }
    }

    fn nodes(&self) -> Vec<&'a Node> {
        self.candidates.iter().map(|candidate| candidate.node).collect()
    }

    /// The move that replaces these nodes with `plan`, which places all of their pods, or why it is not made.
    fn with(self, plan: Plan, simulator: &DisruptionSimulator) -> Result<Move<'a>, Blocker> {
        let (price, pods, elsewhere) = (self.cost, self.evictions, plan.cost());
        if elsewhere >= price {
            Err(Blocker::NoSaving { price, pods, elsewhere })
        } else if elsewhere >= self.ceiling {
            Err(Blocker::SavingTooSmall { price, pods, saving: price - elsewhere, required: price - self.ceiling })
        } else if !plan.placed.is_empty() || !simulator.pods_would_fit(&self.nodes(), &plan) {
            // Pods that only the solver can fit into the free room would be left pending by the scheduler.
            Err(Blocker::DependsOnOrder)
        } else {
            Ok(Move { gain: self.break_even - elsewhere, removal: self, plan })
        }
    }
}

impl Move<'_> {
    fn cause(&self) -> DisruptionCause {
        let Self { removal, plan, .. } = self;
        let (nodes, pods, new_nodes) = (removal.candidates.len(), removal.evictions, plan.nodes.len());
        DisruptionCause::Underused(Consolidation { nodes, pods, new_nodes, saving: removal.cost - plan.cost() })
    }

    pub(super) fn into_proposal(self, simulator: &DisruptionSimulator, rng: &mut impl Rng) -> Proposal {
        let (view, cause) = (simulator.view, self.cause());
        let machines = self.removal.candidates.iter().map(|it| it.machine.name().clone()).collect_vec();
        let mut replacements = simulator.without(&self.removal.nodes(), |problem| {
            provision::machines_for(view, problem, &self.plan, PriceCeiling::Total(self.removal.ceiling), rng)
        });
        replacements.iter_mut().for_each(|replacement| replacement.status.serves = Some(machines[0].clone()));
        let names = replacements.iter().map(|replacement| replacement.name().clone()).collect();
        let disruption = Disruption { reason: cause.reason(), id: machines[0].clone(), replacements: names };
        Proposal { at: view.now, disruption, cause, machines, replacements }
    }
}

/// What removing this one node would save, or why it is not worth it.
pub(super) fn evaluate(simulator: &DisruptionSimulator, candidate: Candidate) -> Result<DisruptionCause, Blocker> {
    let plan = simulator.plan_replacement(candidate.node)?;
    Ok(Removal::new(simulator, vec![candidate]).with(plan, simulator)?.cause())
}

/// The best move that was found among one Provisioner's `candidates`, of at most `most` nodes.
///
/// It searches once with the most wasteful nodes first, and once with the fullest zone first. The second result is
/// taken if it is about as good, which keeps the zones balanced. If the first search finds nothing and could not try
/// every node, the second takes a random order, so that wasteful nodes that cannot move do not hide the others.
pub(super) fn best_move<'a>(
    simulator: &DisruptionSimulator<'a>,
    candidates: Vec<Candidate<'a>>,
    most: usize,
    rng: &mut impl Rng,
) -> Option<Move<'a>> {
    let (snapshot, now) = (simulator.view.snapshot, simulator.view.now);
    let search =
        MoveSearch { simulator, most: most.min(MAX_NODES), sizes: simulator.sizes(), solves_left: Cell::new(0) };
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
    candidates.iter().map(|candidate| simulator.pods_to_move(candidate.node).count()).sum()
}

/// A search for a move of at most `most` nodes.
struct MoveSearch<'s, 'a> {
    simulator: &'s DisruptionSimulator<'a>,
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
        let requests: Resources = self.simulator.pods_to_move(node).map(|pod| &pod.shape.requests).sum();
        let waste = self.simulator.price(machine) - self.least_cost(&requests);
        (waste.nanos() / self.simulator.pods_to_move(node).count().max(1) as i64).max(1).ilog2()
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
        let removal = Removal::new(self.simulator, candidates);
        let limit = removal.ceiling.min(removal.break_even - rival.map_or(Price::ZERO, |rival| rival.gain));
        if limit <= Price::ZERO {
            return None;
        }
        let plan = self.simulator.without(&removal.nodes(), |problem| self.plan_below(problem, limit))?;
        removal.with(plan, self.simulator).ok()
    }

    /// A plan for all of the pods that costs less than `limit`. An estimate saves the solve where there can be none.
    fn plan_below(&self, problem: &Problem, limit: Price) -> Option<Plan> {
        if problem.demand.is_empty() {
            return Some(Plan::default());
        }
        let requests: Resources = problem.demand.iter().map(|(shape, count)| &shape.requests * *count).sum();
        let least = self.least_cost(&requests).max(self.sizes.first()?.0);
        self.solves_left.set(self.solves_left.get().checked_sub(1).filter(|_| least < limit)?);
        Some(solve(problem)).filter(|plan| plan.unschedulable.is_empty() && plan.cost() < limit)
    }
}
