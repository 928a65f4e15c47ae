//! A move: removing nodes whose pods would cost less elsewhere.
//!
//! Their pods go to the free room, as the scheduler would place them, and the solver plans new nodes for the rest. The
//! move's gain is its saving less a price for each eviction, and only a move with a gain is made.

use std::iter::successors;

use itertools::Itertools;
use rand::Rng;
use tenon_model::{CapacityType, Disruption, Price};
use tenon_solver::{Plan, Problem};

use super::candidate::Candidate;
use super::displacement::{Displacement, pods_to_move};
use super::simulator::{DisruptionSimulator, placing_all};
use super::strategy::Strategy;
use super::verify::verify;
use super::waiting::Purpose;
use crate::estimate;
use crate::pass::Pass;
use crate::provision::{self, PriceCeiling};
use crate::reason::{Blocker, Consolidation, DisruptionCause};
use crate::state::Proposal;

/// Spot prices change and the cheapest pools are the smallest, so spot nodes are replaced only below this percentage.
const SPOT_TO_SPOT: u32 = 85;

/// Nodes to remove, and what to launch in their place.
pub(super) struct Move<'a> {
    /// The saving, less the price of the evictions.
    pub gain: Price,
    pub removal: Removal<'a>,
    plan: Plan,
    strategy: Strategy,
    /// Its new nodes are not held during the drain.
    pub opens_before_drain: bool,
}

/// Nodes to remove, and what their replacements may cost.
pub(super) struct Removal<'a> {
    pub candidates: Vec<Candidate<'a>>,
    pub evictions: usize,
    /// The price of replacements at which the gain is zero.
    pub break_even: Price,
    /// The most that the replacements may cost.
    pub ceiling: Price,
    cost: Price,
}

impl<'a> Removal<'a> {
    pub(super) fn new(pass: &Pass, candidates: Vec<Candidate<'a>>, purpose: Purpose) -> Self {
        let (mut cost, mut evictions, mut price_of_evictions) = (Price::ZERO, 0, Price::ZERO);
        for &candidate in &candidates {
            let pods = pods_to_move(pass.snapshot, candidate.node).count();
            cost += estimate::price(pass.snapshot, candidate.machine);
            evictions += pods;
            price_of_evictions += purpose.price_of_eviction(pass, candidate) * pods as u32;
        }
        let break_even = cost - price_of_evictions;
        let all_spot = candidates.iter().all(|it| it.machine.offering().capacity_type == CapacityType::Spot);
        let ceiling = if all_spot { break_even.min(cost.percent(SPOT_TO_SPOT)) } else { break_even };
        Self { candidates, cost, evictions, break_even, ceiling }
    }

    /// The move that replaces these nodes by the first strategy that works, or why there is none.
    ///
    /// `may_solve` can rule out a problem before it is solved, and there is then no reason to give.
    pub(super) fn into_move(
        self,
        simulator: &DisruptionSimulator<'a>,
        may_solve: impl Fn(&Problem, Strategy) -> bool,
    ) -> Result<Move<'a>, Option<Blocker>> {
        let displacement = Displacement::for_saving(simulator.view, &self.candidates);
        let plan_by = |strategy: Strategy| -> Result<Plan, Option<Blocker>> {
            let solve = |it: &Problem| may_solve(it, strategy).then(|| strategy.solve(it, &displacement));
            let plan = placing_all(simulator.after_move(&displacement, strategy, solve).ok_or(None)?)?;
            self.check_saving(&plan)?;
            Ok(plan)
        };
        // If the cheapest plan does not pay, none does.
        let (mut strategy, mut plan) = (Strategy::FIRST, plan_by(Strategy::FIRST)?);
        while let Err(blocker) = verify(simulator, &displacement, &plan, strategy) {
            let safer = successors(strategy.next(&blocker, &displacement), |it| it.next(&blocker, &displacement));
            let mut planned = safer.filter_map(|it| Some((it, plan_by(it).ok()?)));
            (strategy, plan) = planned.next().ok_or_else(|| blocker.clone())?;
        }
        let opens_before_drain = strategy.opens_before_drain(&displacement);
        Ok(Move { gain: self.break_even - plan.cost(), removal: self, plan, strategy, opens_before_drain })
    }

    fn check_saving(&self, plan: &Plan) -> Result<(), Blocker> {
        let (price, pods, elsewhere) = (self.cost, self.evictions, plan.cost());
        if elsewhere >= price {
            Err(Blocker::NoSaving { price, pods, elsewhere })
        } else if elsewhere >= self.ceiling {
            Err(Blocker::SavingTooSmall { price, pods, saving: price - elsewhere, required: price - self.ceiling })
        } else {
            Ok(())
        }
    }
}

impl<'a> Move<'a> {
    /// The move that removes this one node once it has waited to empty, or why there is none.
    pub(super) fn of_one(
        simulator: &DisruptionSimulator<'a>,
        candidate: Candidate<'a>,
    ) -> Result<Self, Option<Blocker>> {
        Removal::new(simulator.view, vec![candidate], Purpose::Explain).into_move(simulator, |_, _| true)
    }

    pub(super) fn cause(&self) -> DisruptionCause {
        let Self { removal, plan, .. } = self;
        let (nodes, pods, new_nodes) = (removal.candidates.len(), removal.evictions, plan.nodes.len());
        DisruptionCause::Underused(Consolidation { nodes, pods, new_nodes, saving: removal.cost - plan.cost() })
    }

    pub(super) fn into_proposal(self, simulator: &DisruptionSimulator<'a>, rng: &mut impl Rng) -> Proposal {
        let (view, cause, candidates) = (simulator.view, self.cause(), &self.removal.candidates);
        let machines = candidates.iter().map(|it| it.machine.name().clone()).collect_vec();
        let mut replacements = simulator.after_move(&Displacement::for_saving(view, candidates), self.strategy, |it| {
            provision::machines_for(view, it, &self.plan, PriceCeiling::Total(self.removal.ceiling), rng)
        });
        for replacement in &mut replacements {
            replacement.status.serves = Some(machines[0].clone());
            replacement.status.opens_before_drain = self.opens_before_drain;
        }
        let names = replacements.iter().map(|replacement| replacement.name().clone()).collect();
        let disruption = Disruption { reason: cause.reason(), id: machines[0].clone(), replacements: names };
        Proposal { at: view.now, disruption, cause, machines, replacements }
    }
}
