//! Finding nodes whose pods would cost less elsewhere.
//!
//! A move takes a set of nodes away. Their pods scatter over the spare room, as the scheduler will have it, and the
//! solver buys for the rest. Its gain is the saving less a toll for each pod evicted, and only a move with a gain is
//! made. Each lowers the bill by at least its tolls, so a steady workload comes to rest.

use std::cell::{Cell, LazyCell};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rand::Rng;
use tenon_model::snapshot::Proposal;
use tenon_model::{CapacityType, Departure, DepartureReason, Node, Pod, Price, Resources, Shape, Snapshot};
use tenon_solver::{Effort, Plan, Problem, solve};

use super::room::Floor;
use super::victims::{self, Candidate};
use crate::growth::{self, Ceiling};
use crate::ledger::Ledger;
use crate::standing::Standings;
use crate::supply::{Holds, Supply};
use crate::{counted, hosts};

/// The work of one search: hosts looked at over all trials, and solves.
const HOST_BUDGET: usize = 50_000;
const SOLVE_BUDGET: usize = 48;
/// Spot prices move and the cheapest pools are the shallowest, so spot gives way to spot only below this percentage.
const SPOT_TO_SPOT: u32 = 85;
/// A move with this percentage of the best one's gain counts as being as good.
const AS_GOOD: u32 = 90;

type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

/// The room that there is and what can be bought, each worked out only if a survey comes to need it.
pub(super) struct Market<'a> {
    snapshot: &'a Snapshot,
    now: Timestamp,
    anyone_waits: bool,
    floor: Lazy<'a, Floor>,
    supply: Lazy<'a, Supply<'a>>,
    daemons: Vec<Shape>,
}

impl<'a> Market<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, ledger: &'a Ledger, standings: &'a Standings, now: Timestamp) -> Self {
        let floor = move || {
            let mut floor = Floor::spoken_for(snapshot, ledger, now);
            let replacing = ledger
                .uncovered
                .iter()
                .filter(|want| want.leaves().is_some_and(|it| it.status.phase == tenon_model::Phase::Replacing));
            floor.scatter(replacing.map(|want| want.pod));
            floor
        };
        Self {
            snapshot,
            now,
            anyone_waits: !ledger.uncovered.is_empty(),
            floor: LazyCell::new(Box::new(floor)),
            supply: LazyCell::new(Box::new(move || Supply::new(snapshot, standings, Holds::at(snapshot, now), now))),
            daemons: snapshot.daemons.values().cloned().collect(),
        }
    }

    /// Whether pods that are pending, or about to be evicted, need this node's spare room.
    pub(super) fn is_counted_on(&self, node: &Node) -> bool {
        self.anyone_waits && self.floor.receives(&node.meta.name)
    }

    /// Why some pod of `node` would have nowhere to go, if one would.
    pub(super) fn lack_of_room(&self, node: &Node) -> Option<String> {
        let (floor, left) = self.without(&[node]);
        let plan = (!left.is_empty()).then(|| solve(&self.problem(&floor, &left)))?;
        plan.unschedulable
            .first()
            .map(|it| format!("a pod of {} would have nowhere to go: {}", it.shape.workload, it.reason))
    }

    fn movers(&self, node: &Node) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.snapshot.pods.on(&node.meta.name).filter(|pod| !pod.shape.is_node_bound() && !pod.is_deleting())
    }

    /// The cluster once `nodes` are drained, and the pods that its spare room does not take.
    fn without(&self, nodes: &[&Node]) -> (Floor, Vec<(Shape, u32)>) {
        let mut floor = self.floor.clone();
        nodes.iter().for_each(|node| floor.vacate(&node.meta.name));
        let left = floor.scatter(nodes.iter().flat_map(|node| self.movers(node)));
        (floor, left)
    }

    fn problem<'p>(&'p self, floor: &'p Floor, demand: &'p [(Shape, u32)]) -> Problem<'p> {
        Problem {
            demand,
            hosts: floor.referee().hosts(),
            pools: &self.supply.pools,
            daemons: &self.daemons,
            effort: Effort::Fast,
        }
    }

    /// What the node costs at today's prices.
    fn price(&self, candidate: Candidate) -> Price {
        let paid = || candidate.machine.status.instance.as_ref().map(|instance| instance.price_per_hour);
        hosts::expected(self.snapshot, candidate.machine).map(|choice| choice.price).or_else(paid).unwrap_or_default()
    }
}

/// Nodes to take away, and what to buy in their place.
pub(super) struct Move<'a> {
    /// The saving, less the tolls.
    pub gain: Price,
    victims: Vec<Candidate<'a>>,
    cost: Price,
    /// The most that the replacements may cost for the move still to pay.
    ceiling: Price,
    evictions: usize,
    floor: Floor,
    demand: Vec<(Shape, u32)>,
    plan: Plan,
}

impl Move<'_> {
    pub(super) fn into_proposal(self, market: &Market, rng: &mut impl Rng) -> Proposal {
        let id = self.victims[0].machine.name().clone();
        let problem = market.problem(&self.floor, &self.demand);
        let mut drafts =
            growth::draft(&problem, &self.plan, &market.supply, Ceiling::Total(self.ceiling), market.now, rng);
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
            departure: Departure { reason: DepartureReason::Underused, id, replacements },
            at: market.now,
            message,
            machines: self.victims.iter().map(|victim| victim.machine.name().clone()).collect(),
            drafts,
        }
    }
}

/// The best move that was found among one Provisioner's `candidates`, of at most `most` nodes.
///
/// It searches once with the most wasteful nodes first, and once with the fullest zone first. The second result is taken
/// if it is about as good, which keeps the zones level.
pub(super) fn best_move<'a>(market: &Market<'a>, candidates: Vec<Candidate<'a>>, most: usize) -> Option<Move<'a>> {
    let spec = market.snapshot.provisioner(candidates.first()?.machine.provisioner())?.spec.as_ref().ok()?;
    let judge = Judge::new(market, spec.disruption.min_saving_per_pod);
    let graded = candidates.into_iter().map(|candidate| (judge.grade(candidate), candidate)).collect_vec();

    let by_waste = victims::order(market.snapshot, graded.clone(), market.now);
    let best = judge.search(&by_waste, most)?;
    let by_zone = victims::order_by_zone(market.snapshot, graded, market.now);
    let level = judge.search(&by_zone, most).filter(|level| level.gain >= best.gain.percent(AS_GOOD));
    Some(level.unwrap_or(best))
}

/// Prices moves, within a budget of solves.
struct Judge<'m, 'a> {
    market: &'m Market<'a>,
    toll: Price,
    /// The lowest price of each kind of node on offer, and what it holds.
    rates: Vec<(Price, &'m Resources)>,
    solves_left: Cell<usize>,
}

impl<'m, 'a> Judge<'m, 'a> {
    fn new(market: &'m Market<'a>, toll: Price) -> Self {
        let choices =
            market.supply.pools.iter().flat_map(|pool| &pool.choices).filter(|choice| choice.shortage.is_none());
        let rates =
            choices.map(|choice| (choice.price, &choice.blueprint.allocatable)).sorted_by_key(|&(price, _)| price);
        Self { market, toll, rates: rates.unique_by(|&(_, room)| room).collect(), solves_left: Cell::new(SOLVE_BUDGET) }
    }

    /// About the least that `requests` can cost: their share of the node on which that share is cheapest.
    fn fair_price(&self, requests: &Resources) -> Price {
        let share = |&(price, room): &(Price, &Resources)| {
            let each = requests.iter().map(|(resource, units)| {
                (i128::from(price.nanos()) * i128::from(units))
                    .checked_div(room.get(&resource).into())
                    .unwrap_or(i128::MAX)
            });
            each.max().unwrap_or(0)
        };
        let least = self.rates.iter().map(share).min().and_then(|nanos| i64::try_from(nanos).ok());
        Price::from_nanos(least.unwrap_or(0))
    }

    /// How much a node wastes for each pod that would have to move, on a log scale so that similar nodes tie.
    fn grade(&self, candidate: Candidate) -> u32 {
        let requests: Resources = self.market.movers(candidate.node).map(|pod| &pod.shape.requests).sum();
        let waste = self.market.price(candidate) - self.fair_price(&requests);
        (waste.nanos() / self.market.movers(candidate.node).count().max(1) as i64).max(1).ilog2()
    }

    /// Goes down `ranked`, and grows the set by each node that adds to the gain.
    fn search(&self, ranked: &[Candidate<'a>], most: usize) -> Option<Move<'a>> {
        self.solves_left.set(SOLVE_BUDGET);
        // Some moves pay only for several nodes at once, so runs from the top are tried as well.
        let runs = [2, 4, 8, 16, 32, 64].into_iter().map(|length| most.min(ranked.len()).min(length)).dedup();
        let runs = runs.filter(|&length| length > 1).filter_map(|length| self.try_out(ranked[..length].to_vec()));
        let together = runs.max_by_key(|it| it.gain);

        let trials = (HOST_BUDGET / self.market.floor.referee().hosts().len().max(1)).max(8);
        let mut grown: Option<Move> = None;
        for &candidate in ranked.iter().take(trials) {
            let victims = grown.iter().flat_map(|best| best.victims.iter().copied()).chain([candidate]).collect_vec();
            if victims.len() > most {
                break;
            }
            grown = self.try_out(victims).into_iter().chain(grown).max_by_key(|it| it.gain);
        }
        together.into_iter().chain(grown).max_by_key(|it| it.gain)
    }

    /// The move that takes `victims` away, if it has a gain.
    fn try_out(&self, victims: Vec<Candidate<'a>>) -> Option<Move<'a>> {
        let market = self.market;
        let cost: Price = victims.iter().map(|&victim| market.price(victim)).sum();
        let evictions: usize = victims.iter().map(|victim| market.movers(victim.node).count()).sum();
        let mut ceiling = cost - self.toll * evictions as u32;
        if victims.iter().all(|victim| victim.machine.offering().capacity_type == CapacityType::Spot) {
            ceiling = ceiling.min(cost.percent(SPOT_TO_SPOT));
        }
        let (floor, demand) = market.without(&victims.iter().map(|victim| victim.node).collect_vec());
        let plan = if demand.is_empty() {
            Plan::default()
        } else {
            let requests: Resources = demand.iter().map(|(shape, count)| &shape.requests * *count).sum();
            let cheapest_node = self.rates.first()?.0;
            let left = self
                .solves_left
                .get()
                .checked_sub(1)
                .filter(|_| self.fair_price(&requests).max(cheapest_node) < ceiling)?;
            self.solves_left.set(left);
            solve(&market.problem(&floor, &demand))
        };
        // Pods that only the solver can wedge into the spare room would be left pending by the scheduler.
        let sound = plan.unschedulable.is_empty() && plan.placed.is_empty() && plan.cost() < ceiling;
        let gain = cost - plan.cost() - self.toll * evictions as u32;
        sound.then_some(Move { gain, victims, cost, ceiling, evictions, floor, demand, plan })
    }
}
