//! A cost that no plan can beat.
//!
//! The packer's relaxation values the pods so that no node holds more value than its price. New nodes must then cost at
//! least the value of all the pods, less the most that the hosts could take for free.

use itertools::Itertools;
use tenon_model::Price;

use crate::compile::{CompiledHost, CompiledProblem, PodGroup, RuleKind};
use crate::id_set::IdSet;
use crate::ids::{ItemId, ProfileId};
use crate::interner::Interner;
use crate::pack::{Bins, Item, relax};
use crate::partial_plan::PartialPlan;
use crate::plan::Plan;
use crate::problem::Problem;

/// The steps and the rounds that the relaxation may take.
const WORK: usize = 30_000_000;
const ROUNDS: usize = 600;
/// Rounding error must not lift the bound above the cost of an optimal plan.
const MARGIN: f64 = 1.0 - 1e-9;

/// A proven lower bound on what new nodes must cost, to place the pods that `plan` places.
///
/// It respects sizes, selectors, taints, DaemonSets, shortages and pods that keep their own replicas off a node. It
/// ignores the other rules, the limits and the weights, which can only make a plan more expensive.
pub fn lower_bound(problem: &Problem, plan: &Plan) -> Price {
    if plan.nodes.is_empty() {
        return Price::ZERO;
    }
    let compiled = CompiledProblem::without_preferences(problem);
    let unplaced = PartialPlan::from_plan(&compiled, plan).unplaced;
    let placed = compiled.groups.iter().zip(unplaced).map(|(group, unplaced)| group.count - unplaced).collect_vec();
    let mut items = Interner::<ItemId, _>::default();
    let item_of = compiled.groups.iter().map(|group| items.intern(item(&compiled, group))).collect_vec();
    let mut items = items.into_vec();
    item_of.iter().zip(&placed).for_each(|(&item, count)| items[item].count += count);

    let relaxation = relax(&Bins::new(&compiled, &items, |_| true), WORK, ROUNDS);
    let valued = compiled.groups.iter().zip(placed).zip(item_of);
    let valued = valued.map(|((group, count), item)| (group, count, relaxation.values[item])).collect_vec();
    let open = compiled.hosts.iter().zip(problem.hosts).filter(|(_, host)| !host.closed);
    let for_free: f64 = open.map(|(host, _)| most_value_on(&compiled, host, &valued)).sum();
    Price::from_nanos(((relaxation.bound - for_free).max(0.0) * MARGIN * 1e9) as i64)
}

/// `group` with only the rules that the bound respects.
fn item(compiled: &CompiledProblem, group: &PodGroup) -> Item {
    let all = compiled.offer_profiles();
    let is_on_sale = |profile: ProfileId| {
        !all[profile].is_opt_in() || compiled.groups.iter().any(|it| it.profiles.contains(profile))
    };
    let profiles = IdSet::new(all.len(), all.keys().filter(|&it| group.may_run_on(&all[it]) && is_on_sale(it)));
    let rules = group.inter_pod.rules.iter();
    let one_per_node = rules.filter(|rule| rule.per_node && rule.counts_self && rule.kind == RuleKind::AntiAffinity);
    let once = one_per_node.map(|rule| (rule.counter, 1)).collect_vec();
    Item::new(group.requests.clone(), profiles, once.clone(), once, 0)
}

/// An upper bound on the value of the pods that `host` could take. `valued` has each group's count and value per pod.
fn most_value_on(compiled: &CompiledProblem, host: &CompiledHost, valued: &[(&PodGroup, u32, f64)]) -> f64 {
    let profile = &compiled.profiles[host.profile];
    let fitting = valued.iter().filter(|(group, ..)| group.requests.fits_in(&host.room) && group.may_run_on(profile));
    let fitting = fitting.collect_vec();
    let each_alone =
        fitting.iter().map(|(group, count, value)| value * f64::from(group.requests.times_in(&host.room).min(*count)));
    let by_resource =
        host.room.iter_enumerated().filter(|&(resource, _)| fitting.iter().all(|it| it.0.requests[resource] > 0));
    let by_resource = by_resource.map(|(resource, &room)| {
        let densities = fitting.iter().map(|(group, _, value)| value / group.requests[resource] as f64);
        room as f64 * densities.fold(0.0, f64::max)
    });
    by_resource.fold(each_alone.sum(), f64::min)
}
