//! A move: removing nodes whose pods would cost less elsewhere.
//!
//! Their pods go to the free room, as the scheduler would place them, and the solver plans new nodes for the rest. The
//! move's gain is its saving less a price for each eviction and for the time in which old and new nodes both run. Only
//! a move with a gain is made. It may bring replicas closer together only while their Provisioner costs more than its
//! premium allows.

use std::iter::successors;

use itertools::Itertools;
use rand::Rng;
use tenon_model::{Bill, CapacityType, Disruption, Name, Price, Workload};
use tenon_solver::{Plan, Problem};

use super::candidate::{Candidate, evictions};
use super::displacement::Displacement;
use super::simulator::{DisruptionSimulator, placing_all};
use super::strategy::Strategy;
use super::verify::verify;
use super::waiting::Purpose;
use crate::estimate;
use crate::pass::Pass;
use crate::provision::{self, PriceCeiling};
use crate::reason::{Blocker, Consolidation, DisruptionCause};
use crate::state::Proposal;

/// The percentage of what a move frees that its replacements may cost. Old and new nodes are both paid for during the
/// move, and a smaller saving would take hours to repay that.
const AFTER_OVERLAP: u32 = 98;
/// Spot prices change and the cheapest pools are the smallest, so spot nodes are replaced only below this percentage.
const SPOT_TO_SPOT: u32 = 85;

/// Nodes to remove, and what to launch in their place.
pub(super) struct Move<'a> {
    /// The saving, less the price of the evictions and of the overlap.
    pub gain: Price,
    pub removal: Removal<'a>,
    plan: Plan,
    pub saving: Price,
    strategy: Strategy,
    /// Its new nodes are not held during the drain.
    opens_before_drain: bool,
    /// Its nodes can be given time to empty.
    ///
    /// To the scheduler a soft taint outweighs a pod's preferences. So where only new nodes can keep those, the old
    /// ones get no taint.
    pub can_wait: bool,
}

/// A plan for a move's pods that leaves nothing worse but their exposure.
struct VerifiedPlan {
    plan: Plan,
    /// What its nodes add to the bill, with the surplus CPU credits that the move adds on other nodes.
    cost: Price,
    strategy: Strategy,
    /// If it adds exposure, the workload that is worst off.
    exposed: Option<Workload>,
}

/// Nodes to remove, and what their replacements may cost.
pub(super) struct Removal<'a> {
    pub candidates: Vec<Candidate<'a>>,
    pub displacement: Displacement<'a>,
    pub evictions: usize,
    /// The price of replacements at which the gain is zero.
    pub break_even: Price,
    /// The most that the replacements may cost.
    pub ceiling: Price,
    /// What the bill falls by without them.
    cost: Price,
    /// The bill that is left.
    pub bill: Bill,
}

impl<'a> Removal<'a> {
    pub(super) fn new(simulator: &DisruptionSimulator<'a>, candidates: Vec<Candidate<'a>>, purpose: Purpose) -> Self {
        let (cost, bill) = simulator.saving_and_bill(candidates.iter().map(|it| it.machine));
        let freed = cost - purpose.price_of_evictions(simulator.view, &candidates);
        let break_even = if freed > Price::ZERO { freed.percent(AFTER_OVERLAP) } else { freed };
        let all_spot = candidates.iter().all(|it| it.machine.offering().capacity_type == CapacityType::Spot);
        let ceiling = if all_spot { break_even.min(cost.percent(SPOT_TO_SPOT)) } else { break_even };
        Self {
            displacement: Displacement::for_saving(simulator.view, &candidates),
            evictions: evictions(&candidates),
            candidates,
            cost,
            bill,
            break_even,
            ceiling,
        }
    }

    /// The move that replaces these nodes by the first strategy that works, or why there is none.
    ///
    /// `may_solve` can rule out a problem before it is solved, and there is then no reason to give.
    pub(super) fn into_move(
        self,
        simulator: &DisruptionSimulator<'a>,
        may_solve: impl Fn(&Problem, Strategy) -> bool,
    ) -> Result<Move<'a>, Option<Blocker>> {
        let displacement = &self.displacement;
        let plan_from = |first| self.plan(simulator, first, &may_solve);
        let mut planned = plan_from(Strategy::FIRST)?;
        if let Some(workload) = planned.exposed.clone() {
            let (saving, above_premium) = (self.cost - planned.cost, self.cost_above_premium(simulator));
            // The premium would pay for at least a part of what the move gives up.
            if above_premium < saving {
                match plan_from(Strategy::NewNodesOnly) {
                    Ok(safer) if safer.exposed.is_none() => planned = safer,
                    _ if self.is_needed(simulator.view, saving, above_premium) => {}
                    _ => return Err(Some(Blocker::Exposure(workload))),
                }
            }
        }
        let VerifiedPlan { plan, cost, strategy, .. } = planned;
        let opens_before_drain = strategy.opens_before_drain(displacement);
        let can_wait = !opens_before_drain || displacement.with_preferences().next().is_none();
        let (gain, saving) = (self.break_even - cost, self.cost - cost);
        Ok(Move { gain, removal: self, plan, saving, strategy, opens_before_drain, can_wait })
    }

    /// The plan of the `first` strategy, or else of the first safer one that works.
    fn plan(
        &self,
        simulator: &DisruptionSimulator<'a>,
        first: Strategy,
        may_solve: impl Fn(&Problem, Strategy) -> bool,
    ) -> Result<VerifiedPlan, Option<Blocker>> {
        let displacement = &self.displacement;
        let cost_limit = |pool: usize, of_cheapest: Price| {
            let is_own = simulator.view.supply().pools[pool].name == *self.provisioner();
            if is_own { self.cost - self.cost_above_premium(simulator) } else { of_cheapest }
        };
        let credits_before = simulator.surplus_credits(simulator.room().hosts());
        let plan_by = |strategy: Strategy| -> Result<(Plan, Price), Option<Blocker>> {
            let solve = |it: &Problem| {
                let plan = may_solve(it, strategy).then(|| strategy.solve(it, displacement, &cost_limit))?;
                Some((plan.added_bill(it), plan, simulator.surplus_credits(it.hosts)))
            };
            let (added, plan, credits) = simulator.after_move(displacement, strategy, solve).ok_or(None)?;
            let cost = added + (credits - credits_before).max(Price::ZERO);
            let plan = placing_all(plan)?;
            self.check_saving(cost)?;
            provision::fits_subnets(simulator.view, &plan).then_some((plan, cost)).ok_or(Some(Blocker::NoAddresses))
        };
        // If the first plan does not pay, no safer one does.
        let (mut strategy, (mut plan, mut cost)) = (first, plan_by(first)?);
        loop {
            let blocker = match verify(simulator, displacement, &plan, strategy) {
                Ok(exposed) => return Ok(VerifiedPlan { plan, cost, strategy, exposed }),
                Err(blocker) => blocker,
            };
            let safer = successors(strategy.next(&blocker, displacement), |it| it.next(&blocker, displacement));
            let mut planned = safer.filter_map(|it| Some((it, plan_by(it).ok()?)));
            (strategy, (plan, cost)) = planned.next().ok_or_else(|| blocker.clone())?;
        }
    }

    fn provisioner(&self) -> &Name {
        self.candidates[0].machine.provisioner()
    }

    /// How much more their Provisioner costs than its premium allows. It is below zero if some of that is unused.
    fn cost_above_premium(&self, simulator: &DisruptionSimulator) -> Price {
        Price::ZERO - simulator.unused_premium(self.provisioner()).unwrap_or_default()
    }

    /// Whether the Provisioner would still be above its premium if a move with this `saving` kept one of the nodes.
    fn is_needed(&self, pass: &Pass, saving: Price, above_premium: Price) -> bool {
        let cheapest = self.candidates.iter().map(|it| estimate::price(pass.snapshot, it.machine)).min();
        above_premium > (saving - cheapest.unwrap_or_default()).max(Price::ZERO)
    }

    fn check_saving(&self, elsewhere: Price) -> Result<(), Blocker> {
        let (price, pods) = (self.cost, self.evictions);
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
        Removal::new(simulator, vec![candidate], Purpose::Explain).into_move(simulator, |_, _| true)
    }

    pub(super) fn cause(&self) -> DisruptionCause {
        let Self { removal, plan, .. } = self;
        let (nodes, pods, new_nodes) = (removal.candidates.len(), removal.evictions, plan.nodes.len());
        DisruptionCause::Underused(Consolidation { nodes, pods, new_nodes, saving: self.saving })
    }

    pub(super) fn into_proposal(self, simulator: &DisruptionSimulator<'a>, rng: &mut impl Rng) -> Proposal {
        let (view, cause, candidates) = (simulator.view, self.cause(), &self.removal.candidates);
        let machines = candidates.iter().map(|it| it.machine.name().clone()).collect_vec();
        let mut replacements = simulator.after_move(&self.removal.displacement, self.strategy, |it| {
            let covered = self.plan.cost() - self.plan.added_bill(it);
            provision::machines_for(view, it, &self.plan, PriceCeiling::Total(self.removal.ceiling + covered), rng)
        });
        for replacement in &mut replacements {
            replacement.status.serves = Some(machines[0].clone());
            replacement.status.opens_before_drain = self.opens_before_drain;
        }
        let names = replacements.iter().map(|replacement| replacement.name().clone()).collect();
        let disruption = Disruption { replacements: names, ..Disruption::new(cause.reason(), machines[0].clone()) };
        Proposal { at: view.now, disruption, cause, machines, replacements }
    }
}
