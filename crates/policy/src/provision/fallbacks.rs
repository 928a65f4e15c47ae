//! Which of the offerings that could take a planned node's pods its launch request offers to EC2.
//!
//! EC2 may pick any of them for any instance, and tends to pick the same for all. So a spot pool is offered only as far
//! as the caps would hold if every node that is offered it landed there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::{Itertools, chain, izip};
use tenon_model::provisioner::{Percentage, Resilience};
use tenon_model::{
    CapacityType, Choice, FailureDomain, Labelled, Pool, Price, Resource, SpotPool, Workload, spot_pool,
};
use tenon_solver::{Plan, PlannedNode, Problem, fallbacks};

/// The most offerings in one request. Every Machine stores them.
pub(super) const MAX_OVERRIDES: usize = 60;
/// What a fallback may cost, in percent of the planned offering. Spot needs more types to find a deep pool.
const ON_DEMAND_CEILING: u32 = 120;
const SPOT_CEILING: u32 = 150;

/// For each planned node, the other choices that it may become, the best first. None costs over `most_percent` of it.
pub(super) fn of_plan(problem: &Problem, plan: &Plan, most_percent: u32) -> Vec<Vec<usize>> {
    let fitting = fallbacks(problem, plan);
    let of_node = |(node, fitting): (_, &Arc<[usize]>)| comparable(problem, node, fitting, most_percent);
    let mut all = plan.nodes.iter().zip(&fitting).map(of_node).collect_vec();
    let granted = SpotPoolShares::new(problem, plan).divide(&all);
    for (node, others, fitting) in izip!(&plan.nodes, &mut all, &fitting) {
        let choices = &problem.pools[node.pool].choices;
        if let Some(own) = spot_pool(&choices[node.choice]) {
            others.retain(|&other| spot_pool(&choices[other]).is_some_and(|other| granted.contains(&(own, other))));
        }
        meet_min_values(&problem.pools[node.pool], node.choice, others, fitting, most_percent);
    }
    all
}

/// Adds the cheapest of the `fitting` choices to `others`, until each label has as many values as `minValues` asks.
fn meet_min_values(pool: &Pool, planned: usize, others: &mut Vec<usize>, fitting: &[usize], most_percent: u32) {
    let first = &pool.choices[planned];
    let may_join = |&&other: &&usize| {
        let other = &pool.choices[other];
        can_share_request(first, other) && other.price <= first.price.percent(most_percent)
    };
    let mut needed = BTreeSet::<usize>::new();
    for (key, &least) in &pool.spec.min_values {
        let candidates = chain!([&planned], &*others, fitting.iter().filter(may_join).sorted());
        let with_new_value = candidates.unique_by(|&&other| pool.choices[other].label(key));
        needed.extend(with_new_value.take(least as usize).skip(1));
    }
    // A request holds only so many, so the others make way.
    let mut spare = (MAX_OVERRIDES - 1).saturating_sub(needed.len());
    if !needed.is_empty() {
        others.retain(|other| needed.remove(other) || spare.checked_sub(1).inspect(|&left| spare = left).is_some());
        others.extend(needed);
    }
}

/// One call has one capacity type, and one set of labels in its user data.
fn can_share_request(one: &Choice, other: &Choice) -> bool {
    one.offering.capacity_type == other.offering.capacity_type && one.template.labels == other.template.labels
}

/// Those of the `fitting` choices that can share a request with the planned one, and are not much worse.
fn comparable(problem: &Problem, node: &PlannedNode, fitting: &[usize], most_percent: u32) -> Vec<usize> {
    let pool = &problem.pools[node.pool];
    let (planned, keeps_zone) = (&pool.choices[node.choice], pool.spec.resilience.max_zone_share < Percentage::ALL);
    let cpu = node.pods.iter().map(|(shape, count)| (&shape.requests * *count).get(&Resource::Cpu)).sum();
    let price = |choice: &Choice| choice.price_at(cpu);
    let with_risk = |choice: &Choice| -> Price { price(choice) + choice.price_of_risk() };
    let usual = if planned.offering.capacity_type == CapacityType::Spot { SPOT_CEILING } else { ON_DEMAND_CEILING };
    let ceiling = price(planned).percent(usual.min(most_percent));
    let is_comparable = |other: &Choice| {
        can_share_request(planned, other)
            && (!keeps_zone || other.offering.zone == planned.offering.zone)
            && price(other) <= ceiling
            // EC2 would prefer a pool that is cheaper only for being riskier.
            && (price(other) >= price(planned) || with_risk(other) <= with_risk(planned))
    };
    let others = fitting.iter().copied().filter(|&other| other != node.choice && is_comparable(&pool.choices[other]));
    // At one price the planned zone comes first, which keeps the zones as balanced as the plan made them.
    let rank = |choice: &Choice| (with_risk(choice), choice.offering.zone != planned.offering.zone);
    others.sorted_by_cached_key(|&other| rank(&pool.choices[other])).collect()
}

/// How many replicas each spot pool may come to have. A workload is given by its place in `replicas`.
struct SpotPoolShares<'a> {
    problem: &'a Problem<'a>,
    plan: &'a Plan,
    replicas: Vec<u32>,
    /// The replicas that run in each pool, are planned for it, or have it as a fallback.
    expected: HashMap<SpotPool<'a>, BTreeMap<usize, u32>>,
    planned: BTreeMap<SpotPool<'a>, PlannedPool<'a>>,
}

/// The nodes that are planned in one spot pool. They may all fall back together.
struct PlannedPool<'a> {
    resilience: &'a Resilience,
    nodes: Vec<usize>,
    replicas: BTreeMap<usize, u32>,
}

impl<'a> SpotPoolShares<'a> {
    fn new(problem: &'a Problem<'a>, plan: &'a Plan) -> Self {
        let (mut workloads, mut planned) = (HashMap::<&Workload, usize>::new(), BTreeMap::new());
        let choice = |node: &PlannedNode| &problem.pools[node.pool].choices[node.choice];
        for (index, node) in plan.nodes.iter().enumerate() {
            let Some(pool) = spot_pool(choice(node)) else { continue };
            let resilience = &problem.pools[node.pool].spec.resilience;
            let empty = PlannedPool { resilience, nodes: Vec::new(), replicas: BTreeMap::new() };
            let pool = planned.entry(pool).or_insert(empty);
            pool.nodes.push(index);
            for (shape, count) in node.pods.iter().filter(|(shape, _)| shape.is_replica()) {
                let next = workloads.len();
                *pool.replicas.entry(*workloads.entry(&shape.workload).or_insert(next)).or_default() += count;
            }
        }

        let running = problem.hosts.iter().flat_map(|host| host.pods.iter().map(|(it, n)| (spot_pool(host), it, *n)));
        let placed = plan.placed.iter().map(|it| (spot_pool(&problem.hosts[it.host]), &it.shape, it.count));
        let new = plan.nodes.iter().flat_map(|node| node.pods.iter().map(|(it, n)| (spot_pool(choice(node)), it, *n)));
        let (mut replicas, mut expected) = (vec![0; workloads.len()], HashMap::<_, BTreeMap<_, _>>::new());
        for (pool, shape, count) in running.chain(placed).chain(new).take_while(|_| !workloads.is_empty()) {
            let Some(&workload) = workloads.get(&shape.workload) else { continue };
            replicas[workload] += count;
            if let Some(pool) = pool {
                *expected.entry(pool).or_default().entry(workload).or_default() += count;
            }
        }
        Self { problem, plan, replicas, expected, planned }
    }

    /// The pairs of a planned pool and a pool that it may fall back to. The planned pools choose in turns.
    fn divide(mut self, fallbacks: &[Vec<usize>]) -> BTreeSet<(SpotPool<'a>, SpotPool<'a>)> {
        let (problem, plan, planned) = (self.problem, self.plan, std::mem::take(&mut self.planned));
        let of_node = |&index: &usize| {
            let choices = &problem.pools[plan.nodes[index].pool].choices;
            fallbacks[index].iter().filter_map(|&other| spot_pool(&choices[other])).enumerate()
        };
        let wanted = |pool: &PlannedPool| {
            let nodes = pool.nodes.iter().unique_by(|&&index| &fallbacks[index]);
            nodes.flat_map(of_node).sorted_unstable().map(|(_, other)| other).unique()
        };
        let mut queues = planned.iter().map(|(&own, pool)| (own, pool, wanted(pool))).collect_vec();
        let mut granted = BTreeSet::new();
        for _ in 0..MAX_OVERRIDES {
            for (own, pool, queue) in &mut queues {
                granted.extend(queue.find(|&other| self.take(other, pool)).map(|other| (*own, other)));
            }
        }
        granted
    }

    /// Counts the replicas of `planned` in `other` too, unless they would join more of their own than the cap allows.
    fn take(&mut self, other: SpotPool<'a>, planned: &PlannedPool) -> bool {
        let expected = self.expected.entry(other).or_default();
        let fits = planned.replicas.iter().all(|(workload, count)| {
            let cap = planned.resilience.cap(FailureDomain::SpotPool, self.replicas[*workload]);
            expected.get(workload).is_none_or(|present| present + count <= cap.most)
        });
        for (&workload, count) in planned.replicas.iter().filter(|_| fits) {
            *expected.entry(workload).or_default() += count;
        }
        fits
    }
}
