//! A cost that no plan can beat.
//!
//! The packer's relaxation values the pods so that no node holds more value than its price. New nodes must then cost at
//! least the value of all the pods, less the most that the hosts could take for free.
//!
//! Where nodes hold few pods, values that allow for whole pods are higher. Where there are few nodes, so is the cost of
//! enough room in whole nodes. Each of those counts if it can be proven in time.
//!
//! With Commitments, suppose that each could be sold whole for some price, and any part of it bought back at the same
//! rate, without limit. No bill is higher for that freedom, and every offering then has a fixed price again. So the
//! same bound holds, less the proceeds. It is true whatever those prices are, and tight if they are what the pods on
//! each Commitment would cost without it.

use itertools::Itertools;
use tenon_model::commitment::Eligibility;
use tenon_model::{Bill, Pool, Price};
use typed_index_collections::TiVec;

use crate::amounts::Amounts;
use crate::compile::{CompiledHost, CompiledProblem, PodGroup, RuleKind};
use crate::id_set::IdSet;
use crate::ids::{GroupId, ItemId, ProfileId};
use crate::interner::Interner;
use crate::pack::{Bins, Item, cheapest_whole_nodes, relax, relax_by_fills};
use crate::partial_plan::PartialPlan;
use crate::plan::Plan;
use crate::problem::{Effort, Problem};

/// The steps and the rounds that the relaxation may take.
const WORK: usize = 30_000_000;
const ROUNDS: usize = 600;
/// With more pods than this on an average node, a fast solve does not try to bound the cost by whole fills.
const FEW_PODS: usize = 8;
/// The most planned nodes for which a thorough solve bounds the cost by whole nodes, and the steps that it may take.
const FEW_NODES: usize = 32;
const WORK_ON_NODES: u64 = 20_000_000;
/// Rounding error must not lift the bound above the cost of an optimal plan.
const MARGIN: f64 = 1.0 - 1e-9;
/// Nor must the rounding of a price, in dollars for each node.
const ROUNDING: f64 = 1e-7;
/// A Commitment is idle if a plan leaves more than this share of it unused.
const IDLE: f64 = 0.1;

/// A proven lower bound on what new nodes must add to the bill, to place the pods that `plan` places.
///
/// It respects sizes, selectors, taints, DaemonSets, shortages and pods that keep their own replicas off a node. It
/// ignores the other rules, most of the limits and the weights, which can only make a plan more expensive.
pub fn lower_bound(problem: &Problem, plan: &Plan) -> Price {
    if plan.nodes.is_empty() {
        return Price::ZERO;
    }
    let at_prices = PriceBound::new(problem, plan);
    let dollars = if problem.bill.commitments().is_empty() {
        at_prices.dollars
    } else {
        let guesses = worths_of_commitments(problem, plan, &at_prices.node_values);
        guesses.iter().map(|worths| with_commitments_sold(problem, plan, worths)).fold(0.0, f64::max)
    };
    Price::from_nanos((dollars.max(0.0) * MARGIN * 1e9) as i64)
}

/// A bound that takes the price of every choice as it stands.
struct PriceBound {
    dollars: f64,
    /// The value of the pods of each planned node.
    node_values: Vec<f64>,
}

impl PriceBound {
    fn new(problem: &Problem, plan: &Plan) -> Self {
        let compiled = CompiledProblem::without_preferences(problem);
        let partial = PartialPlan::from_plan(&compiled, plan);
        let placed = compiled.groups.iter().zip(&partial.unplaced).map(|(group, unplaced)| group.count - unplaced);
        let placed = placed.collect_vec();
        let mut items = Interner::<ItemId, _>::default();
        let item_of: TiVec<GroupId, _> = compiled.groups.iter().map(|it| items.intern(item(&compiled, it))).collect();
        let mut items = items.into_vec();
        item_of.iter().zip(&placed).for_each(|(&item, count)| items[item].count += count);

        let bins = Bins::new(&compiled, &items, compiled.offers.keys());
        let (by_shares, by_fills) = (relax(&bins, WORK, ROUNDS), work_on_fills(problem, plan));
        let by_fills = by_fills.and_then(|work| relax_by_fills(&bins, work));
        let relaxation = by_fills.filter(|it| it.bound > by_shares.bound).unwrap_or(by_shares);
        let valued = compiled.groups.iter().zip(placed).zip(&item_of);
        let valued = valued.map(|((group, count), &item)| (group, count, relaxation.values[item])).collect_vec();
        let open = compiled.hosts.iter().zip(problem.hosts).filter(|(_, host)| !host.closed);
        let for_free: f64 = open.map(|(host, _)| most_value_on(&compiled, host, &valued)).sum();
        let value = |&(group, count): &(GroupId, u32)| relaxation.values[item_of[group]] * f64::from(count);
        let node_values = partial.new_nodes().map(|(node, _)| partial.nodes[node].pods.iter().map(value).sum());
        let of_whole_nodes = of_whole_nodes(&bins, &compiled, plan).unwrap_or_default();
        Self { dollars: of_whole_nodes.max(relaxation.bound - for_free), node_values: node_values.collect() }
    }
}

/// The bound from whole nodes, if a thorough solve has planned only a few and it can be proven in time.
fn of_whole_nodes(bins: &Bins, compiled: &CompiledProblem, plan: &Plan) -> Option<f64> {
    if compiled.problem.effort != Effort::Thorough || plan.nodes.len() > FEW_NODES {
        return None;
    }
    let mut free = Amounts::zero(compiled.resources.len());
    let open = compiled.hosts.iter().zip(compiled.problem.hosts).filter(|(_, host)| !host.closed);
    open.for_each(|(host, _)| free.add(&host.room, 1));
    cheapest_whole_nodes(bins, &free, plan.cost().dollars(), WORK_ON_NODES)
}

/// The steps to spend on the bound from whole fills, if any.
fn work_on_fills(problem: &Problem, plan: &Plan) -> Option<u64> {
    let pods: usize = plan.nodes.iter().flat_map(|node| &node.pods).map(|&(_, count)| count as usize).sum();
    match problem.effort {
        Effort::Fast => (pods <= FEW_PODS * plan.nodes.len()).then_some(1_000_000),
        Effort::Thorough => Some(10_000_000),
    }
}

/// Guesses at what each whole Commitment is worth: as much as the best planned node that it covers would make of it.
///
/// One that stays idle may be worth nothing, or its rest may just fit no node. So there are two guesses then.
fn worths_of_commitments(problem: &Problem, plan: &Plan, node_values: &[f64]) -> Vec<Vec<f64>> {
    let (bill, mut by_plan) = (problem.bill, vec![None::<f64>; problem.bill.commitments().len()]);
    for (node, value) in plan.nodes.iter().zip(node_values) {
        let pool = &problem.pools[node.pool];
        let Some(instance) = bill.eligibility_of(&pool.choices[node.choice], &pool.spec) else { continue };
        let gain = value - (node.price - instance.coverable).dollars();
        for (index, share) in instance.shares() {
            by_plan[index] = Some(by_plan[index].unwrap_or_default().max(gain / share));
        }
    }
    // Where the plan adds nothing to a Commitment, it is worth what it takes off the instances that are there.
    let by_existing = |index: usize| {
        let worths = bill.instances().iter().filter_map(|(it, _)| Some(it.coverable.dollars() / it.share_of(index)?));
        worths.reduce(f64::min)
    };
    // If it were worth nothing, its types would be free in any number.
    let by_fee = |index: usize| bill.commitments()[index].fee.dollars();
    let worth = |index: usize| by_plan[index].or_else(|| by_existing(index)).unwrap_or_else(|| by_fee(index));
    let unused = plan.bill(problem).coverage().unused;
    let unless_idle = unused.iter().enumerate().map(|(index, &unused)| if unused > IDLE { 0.0 } else { worth(index) });
    [unless_idle.collect(), (0..unused.len()).map(worth).collect()].into_iter().dedup().collect()
}

/// The bound if each Commitment is sold for its `worth`.
fn with_commitments_sold(problem @ &Problem { bill, .. }: &Problem, plan: &Plan, worth: &[f64]) -> f64 {
    let saving = |instance: &Eligibility| {
        let least =
            instance.shares().map(|(commitment, share)| worth[commitment] * share).fold(f64::INFINITY, f64::min);
        (instance.coverable.dollars() - least).max(0.0)
    };
    let mut pools = problem.pools.to_vec();
    for Pool { choices, spec, .. } in &mut pools {
        for choice in choices {
            choice.price -= Price::saturating(bill.eligibility_of(choice, spec).map_or(0.0, |it| saving(&it)));
        }
    }
    let repriced = PriceBound::new(&Problem { pools: &pools, bill: &Bill::default(), ..*problem }, plan);
    let of_existing: f64 = bill.instances().iter().map(|(it, count)| saving(it) * f64::from(*count)).sum();
    let rounding = ROUNDING * plan.nodes.len() as f64;
    repriced.dollars + bill.covered().dollars() - of_existing - worth.iter().sum::<f64>() - rounding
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
