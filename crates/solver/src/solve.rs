//! The steps of a solve, in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tenon_model::Effect;

use crate::compile::CompiledProblem;
use crate::ids::{GroupId, ProfileId};
use crate::order::order;
use crate::output::to_plan;
use crate::partial_plan::PartialPlan;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::propose::propose;
use crate::repair::repair;
use crate::replicas::spread_replicas;
use crate::resilience::{CostLimit, with_less_exposure};
use crate::validate::validate;

/// Places as many of the pods as can be placed, on the cheapest new nodes that it finds.
///
/// The same problem gives the same plan on any machine.
pub fn solve(problem: &Problem) -> Plan {
    with_cheapest(problem, |partial| {
        let layout = spread_replicas(&partial);
        to_plan(partial, &layout)
    })
}

/// Places the same pods as [`solve()`], with the least exposure and risk that the pools' premiums pay for.
pub fn solve_resilient(problem: &Problem, cost_limit: CostLimit) -> Plan {
    with_cheapest(problem, |partial| with_less_exposure(partial, cost_limit))
}

/// The same as [`solve_resilient`], as if no pod had preferences.
pub fn solve_without_preferences(problem: &Problem, cost_limit: CostLimit) -> Plan {
    if problem.demand.is_empty() {
        return Plan::default();
    }
    with_less_exposure(place_all(&CompiledProblem::without_preferences(problem)), cost_limit)
}

/// Finds the cheapest placement, and lets `finish` make the plan of it.
fn with_cheapest(problem: &Problem, finish: impl FnOnce(PartialPlan) -> Plan) -> Plan {
    if problem.demand.is_empty() {
        return Plan::default();
    }
    let compiled = CompiledProblem::new(problem);
    let partial = place_all(&compiled);
    // Meeting a preference can use up a limit or a host's room, and must never leave a pod pending.
    if has_preferences(problem) && compiled.groups.keys().any(|group| is_crowded_out(&partial, group)) {
        let without_preferences = CompiledProblem::without_preferences(problem);
        let other = place_all(&without_preferences);
        if unplaced_by_priority(&other).values().lt(unplaced_by_priority(&partial).values()) {
            return finish(other);
        }
    }
    finish(partial)
}

/// Places every pod of `compiled` that can be placed.
fn place_all<'a>(compiled: &'a CompiledProblem<'a>) -> PartialPlan<'a> {
    let (start, order) = (PartialPlan::new(compiled), order(compiled));
    let tentative = propose(&start, &order);
    let valid = validate(start.clone(), tentative, &order);
    repair(&start, valid, &order)
}

fn has_preferences(problem: &Problem) -> bool {
    let of_pools = problem.pools.iter().flat_map(|pool| &pool.spec.taints);
    let mut taints = of_pools.chain(problem.hosts.iter().flat_map(|host| &host.taints));
    problem.demand.iter().any(|(shape, _)| !shape.preferences.is_empty())
        || taints.any(|taint| taint.effect == Effect::PreferNoSchedule)
}

/// Whether `group` has unplaced pods that would have had a node if they had come first.
fn is_crowded_out(partial: &PartialPlan, group: GroupId) -> bool {
    let (compiled, unplaced, group) = (partial.compiled, partial.unplaced[group], &partial.compiled.groups[group]);
    let admits = |profile: ProfileId| group.may_run_on(&compiled.profiles[profile]);
    unplaced > 0
        && (group.profiles.iter().any(|profile| compiled.cheapest(profile, &group.requests).is_some())
            || compiled.hosts.iter().any(|host| admits(host.profile) && group.requests.fits_in(&host.room)))
}

/// How many pods are unplaced at each priority, the highest first.
fn unplaced_by_priority(partial: &PartialPlan) -> BTreeMap<Reverse<i32>, u64> {
    let mut by_priority = BTreeMap::new();
    for (group, &unplaced) in partial.compiled.groups.iter().zip(&partial.unplaced) {
        *by_priority.entry(Reverse(group.priority)).or_default() += u64::from(unplaced);
    }
    by_priority
}
