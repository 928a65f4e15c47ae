//! Searching for the nodes whose removal gains the most.

use std::cell::Cell;
use std::collections::BTreeMap;

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;
use tenon_model::{Bill, Price, Shape};
use tenon_solver::Problem;

use super::candidate::{Candidate, evictions};
use super::moves::{Move, Removal};
use super::simulator::DisruptionSimulator;
use super::strategy::Strategy;
use super::waiting::Purpose;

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
    let search = MoveSearch { simulator, purpose, most: most.min(MAX_NODES), solves_left: Cell::new(0) };
    let graded = candidates.into_iter().map(|candidate| (search.waste(candidate), candidate)).collect_vec();
    // The nodes' ages order the search. They stand still while no Machine changes, so that a cluster at rest stays so.
    let order = simulator.order();

    let mut by_waste = order.by_grade(&graded, order.last_change);
    let Some(best) = search.run(&by_waste) else {
        if by_waste.len() <= MAX_TRIES && evictions(&by_waste) <= MAX_PODS_TRIED {
            return None;
        }
        by_waste.shuffle(rng);
        return search.run(&by_waste);
    };
    let balanced = search.run(&order.by_zone(&graded, order.last_change));
    Some(balanced.filter(|balanced| balanced.gain >= best.gain.percent(AS_GOOD)).unwrap_or(best))
}

/// A search for a move of at most `most` nodes.
struct MoveSearch<'s, 'a> {
    simulator: &'s DisruptionSimulator<'a>,
    purpose: Purpose,
    most: usize,
    solves_left: Cell<usize>,
}

impl<'a> MoveSearch<'_, 'a> {
    /// How much a node wastes for each pod that would have to move, on a log scale so that similar nodes tie.
    fn waste(&self, Candidate { machine, cached, .. }: Candidate<'a>) -> u32 {
        let (simulator, pods) = (self.simulator, &cached.pods);
        let (cost, bill) = simulator.saving_and_bill([machine].into_iter());
        let elsewhere = simulator.sizes().share_of_a_node(&pods.requests) - simulator.idle(&bill);
        let waste = cost - elsewhere.max(Price::ZERO);
        (waste.nanos() / pods.to_move.max(1) as i64).max(1).ilog2()
    }

    /// The best move that it finds from the front of `ranked`.
    fn run(&self, ranked: &[Candidate<'a>]) -> Option<Move<'a>> {
        let best = self.take_all_at_once(ranked).or_else(|| self.take_one_by_one(ranked));
        let sets = self.sets_to_try(ranked);
        self.solves_left.set(sets.len());
        sets.into_iter().fold(best, |best, nodes| self.try_to_beat(nodes, best.as_ref()).or(best))
    }

    /// The move of as many of the first nodes as one may have, if each adds to its gain and the free room takes all their
    /// pods. Taking them one by one leads there too, but places the first node's pods again for each further one.
    fn take_all_at_once(&self, ranked: &[Candidate<'a>]) -> Option<Move<'a>> {
        let simulator = self.simulator;
        let length = (1..=ranked.len().min(self.most))
            .take_while(|length| evictions(&ranked[..length - 1]) < ENOUGH_EVICTIONS)
            .last()?;
        let gain = |nodes: &[Candidate<'a>]| {
            let (cost, _) = simulator.saving_and_bill(nodes.iter().map(|it| it.machine));
            cost - self.purpose.price_of_evictions(simulator.view, nodes)
        };
        let each_adds =
            (0..=length).map(|length| gain(&ranked[..length])).tuple_windows().all(|(less, more)| less < more);
        let removal = each_adds.then(|| Removal::new(simulator, ranked[..length].to_vec(), self.purpose))?;
        if removal.displacement.pods.iter().any(|(shape, _)| simulator.needs_new_node(shape)) {
            return None;
        }
        let found = removal.into_move(simulator, |problem, _| problem.demand.is_empty()).ok()?;
        self.is_wanted(&found, Price::ZERO).then_some(found)
    }

    /// Goes down `ranked`, and adds to the move each node that increases its gain.
    fn take_one_by_one(&self, ranked: &[Candidate<'a>]) -> Option<Move<'a>> {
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
            pods_tried += evictions(&nodes);
            match self.try_to_beat(nodes, best.as_ref()) {
                Some(better) => best = Some(better),
                None => failed_tries += usize::from(best.is_some()),
            }
        }
        best
    }

    /// Some moves save money only for several nodes at once. So the first few are also tried together, and so are the
    /// nodes that were tainted for one move.
    fn sets_to_try(&self, ranked: &[Candidate<'a>]) -> Vec<Vec<Candidate<'a>>> {
        let first_few = [2, 3, 4, 8].map(|length| ranked[..ranked.len().min(length)].to_vec());
        let mut tainted = BTreeMap::<_, Vec<_>>::new();
        for (since, candidate) in ranked.iter().filter_map(|&it| Some((it.node.removal_candidate_since()?, it))) {
            tainted.entry(since).or_default().push(candidate);
        }
        let sets = first_few.into_iter().chain(tainted.into_values().take(MAX_SOLVES));
        sets.update(|nodes| nodes.truncate(self.most))
            .filter(|nodes| nodes.len() > 1 && evictions(&nodes[1..]) < ENOUGH_EVICTIONS)
            .unique_by(|nodes| nodes.iter().map(|it| it.machine.name()).sorted().collect_vec())
            .collect()
    }

    /// The move that removes `candidates`, if it has a gain, and a higher one than `rival`.
    fn try_to_beat(&self, candidates: Vec<Candidate<'a>>, rival: Option<&Move>) -> Option<Move<'a>> {
        let removal = Removal::new(self.simulator, candidates, self.purpose);
        let to_beat = rival.map_or(Price::ZERO, |rival| rival.gain);
        let limit = removal.ceiling.min(removal.break_even - to_beat);
        let without_room = removal.displacement.pods.iter().filter(|(shape, _)| self.simulator.needs_new_node(shape));
        if limit <= Price::ZERO || !self.may_pay(&without_room.collect_vec(), &removal.bill, limit) {
            return None;
        }
        let found =
            removal.into_move(self.simulator, |problem, strategy| self.may_solve(problem, strategy, limit)).ok()?;
        self.is_wanted(&found, to_beat).then_some(found)
    }

    fn is_wanted(&self, found: &Move, to_beat: Price) -> bool {
        found.gain > to_beat && self.purpose.allows(found.can_wait, self.simulator.view, &found.removal.candidates)
    }

    /// Whether `problem` may have a plan below `limit`, and the search has a solve left for it.
    fn may_solve(&self, problem: &Problem, strategy: Strategy, limit: Price) -> bool {
        if problem.demand.is_empty() {
            return true;
        }
        // The solver may put headroom in the free room.
        let for_new_nodes = problem.demand.iter().filter(|(shape, _)| !shape.is_headroom());
        // A safer strategy counts with the one that it follows.
        let counts = matches!(strategy, Strategy::FIRST | Strategy::NewNodesOnly);
        let may_solve = self.may_pay(&for_new_nodes.collect_vec(), problem.bill, limit)
            && (!counts || self.solves_left.replace(self.solves_left.get().saturating_sub(1)) > 0);
        self.simulator.solves.update(|solves| solves + usize::from(may_solve));
        may_solve
    }

    /// Whether new nodes for `pods` may add less than `limit` to `bill`, by an estimate.
    fn may_pay(&self, pods: &[&(Shape, u32)], bill: &Bill, limit: Price) -> bool {
        self.simulator.sizes().least_cost(pods).is_some_and(|least| least < limit + self.simulator.idle(bill))
    }
}
