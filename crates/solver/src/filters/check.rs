//! Checking a whole plan against the filters.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use tenon_model::{Host, Resource, Shape};

use super::cluster::SchedulerFilters;
use crate::plan::{Placement, Plan, PlannedNode};
use crate::problem::Problem;

/// How many placements the search for an order may try, over all of its attempts.
const SEARCH_BUDGET: usize = 20_000;

/// One pod going onto one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodBinding {
    /// The pod.
    pub shape: Shape,
    /// An index into the problem's hosts, followed by the plan's nodes.
    pub host: usize,
}

/// Finds an order in which the scheduler accepts every planned pod on its planned node, or says what is wrong.
///
/// All of the plan's nodes exist from the start. It also checks the plan against the demand, the prices and the limits.
pub fn check(problem: &Problem, plan: &Plan) -> Result<Vec<PodBinding>, Vec<String>> {
    let faults: Vec<_> = demand_faults(problem, plan).into_iter().chain(purchase_faults(problem, plan)).collect();
    if !faults.is_empty() {
        return Err(faults);
    }
    let new_hosts = plan.nodes.iter().enumerate().map(|(index, node)| new_host(problem, index, node));
    let filters = SchedulerFilters::new(problem.hosts.iter().cloned().chain(new_hosts).collect());
    let bindings = placements(problem, plan)
        .flat_map(|(shape, host, count)| repeat_n(PodBinding { shape: shape.clone(), host }, count as usize));
    let bindings: Vec<_> = bindings.collect();
    follow(filters.clone(), &plan.order, &bindings).map_or_else(|| search(&filters, bindings), Ok)
}

/// Tries the order that the plan suggests, and then the pods that it leaves out. Every binding is checked.
fn follow(mut filters: SchedulerFilters, suggested: &[Placement], bindings: &[PodBinding]) -> Option<Vec<PodBinding>> {
    let mut unplaced = BTreeMap::<_, usize>::new();
    bindings.iter().for_each(|binding| *unplaced.entry((&binding.shape, binding.host)).or_default() += 1);
    let mut order = Vec::new();
    for Placement { shape, host, .. } in suggested.iter().flat_map(|next| repeat_n(next, next.count as usize)) {
        let left = unplaced.get_mut(&(shape, *host))?;
        *left = left.checked_sub(1).filter(|_| filters.pre_filter(shape).failure(*host).is_none())?;
        filters.place(shape, *host);
        order.push(PodBinding { shape: shape.clone(), host: *host });
    }
    let rest = unplaced
        .into_iter()
        .flat_map(|((shape, host), left)| repeat_n(PodBinding { shape: shape.clone(), host }, left));
    order.extend(attempt(filters, rest.collect()).ok()?);
    Some(order)
}

fn placements<'a>(problem: &Problem, plan: &'a Plan) -> impl Iterator<Item = (&'a Shape, usize, u32)> + use<'a> {
    let on_new = (problem.hosts.len()..).zip(&plan.nodes);
    let on_new = on_new.flat_map(|(host, node)| node.pods.iter().map(move |(shape, count)| (shape, host, *count)));
    plan.placed.iter().map(|placed| (&placed.shape, placed.host, placed.count)).chain(on_new)
}

fn demand_faults(problem: &Problem, plan: &Plan) -> Vec<String> {
    let mut faults = Vec::new();
    let mut totals = BTreeMap::<&Shape, (u32, u32)>::new();
    for (shape, count) in problem.demand {
        totals.entry(shape).or_default().0 += count;
    }
    for (shape, _, count) in placements(problem, plan) {
        totals.entry(shape).or_default().1 += count;
        faults.extend(shape.obstacle.iter().map(|obstacle| format!("{shape:?} is placed, but {obstacle}")));
    }
    for left in &plan.unschedulable {
        totals.entry(&left.shape).or_default().1 += left.count;
    }
    let miscounted = totals.into_iter().filter(|(_, (asked, answered))| asked != answered);
    faults
        .extend(miscounted.map(|(shape, (asked, answered))| format!("{shape:?}: {answered} of {asked} accounted for")));
    faults
}

fn purchase_faults(problem: &Problem, plan: &Plan) -> Vec<String> {
    let mut faults = Vec::new();
    let mut usage: Vec<_> = problem.pools.iter().map(|pool| pool.usage.clone()).collect();
    for node in &plan.nodes {
        let pool = &problem.pools[node.pool];
        let choice = &pool.choices[node.choice];
        let mut fault = |what: String| faults.push(format!("{} of {}: {what}", choice.offering, pool.name));
        if let Some(shortage) = &choice.shortage {
            fault(shortage.to_string());
        }
        let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
        let pods = daemons.map(|daemon| (daemon, 1)).chain(node.pods.iter().map(|(shape, count)| (shape, *count)));
        let price = choice.price_at(pods.map(|(it, count)| (&it.requests * count).get(&Resource::Cpu)).sum());
        if node.price != price {
            fault(format!("costs {price}, not {}", node.price));
        }
        if let Some((limit, _)) = pool.spec.limits.broken_by(&usage[node.pool], &choice.template.capacity) {
            fault(format!("breaks the limit on {limit}"));
        }
        usage[node.pool].add(&choice.template.capacity);
    }
    faults
}

fn new_host(problem: &Problem, index: usize, node: &PlannedNode) -> Host {
    let pool = &problem.pools[node.pool];
    let choice = &pool.choices[node.choice];
    let mut host = choice.host(format!("<new node {index}>").into(), &pool.spec);
    let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(&host, &host.taints));
    host.pods = daemons.map(|daemon| (daemon.clone(), 1)).collect();
    host
}

/// Order matters only to spread and affinity, where an early pod can shut a later one out. The first attempt binds
/// the most constrained pods first, which works for most plans. Later attempts use random orders.
fn search(filters: &SchedulerFilters, mut bindings: Vec<PodBinding>) -> Result<Vec<PodBinding>, Vec<String>> {
    bindings.sort_by_key(|binding| (binding.shape.spreads.is_empty(), binding.shape.affinity.is_empty()));
    let first = attempt(filters.clone(), bindings.clone());
    if first.is_ok()
        || bindings.iter().all(|binding| binding.shape.spreads.is_empty() && binding.shape.affinity.is_empty())
    {
        return first;
    }
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut shuffled = (0..SEARCH_BUDGET / bindings.len()).map(|_| {
        bindings.shuffle(&mut rng);
        attempt(filters.clone(), bindings.clone())
    });
    shuffled.find(Result::is_ok).unwrap_or(first)
}

/// Places one shape's pods for as long as any is accepted, then the next shape's, and repeats until none is.
fn attempt(mut filters: SchedulerFilters, bindings: Vec<PodBinding>) -> Result<Vec<PodBinding>, Vec<String>> {
    let mut runs: Vec<Vec<PodBinding>> =
        bindings.chunk_by(|a, b| a.shape == b.shape).map(<[PodBinding]>::to_vec).collect();
    let mut order = bindings;
    order.clear();
    loop {
        let before = order.len();
        for run in &mut runs {
            while let Some(next) = accepted(&filters, run) {
                let binding = run.swap_remove(next);
                filters.place(&binding.shape, binding.host);
                order.push(binding);
            }
        }
        runs.retain(|run| !run.is_empty());
        if runs.is_empty() {
            return Ok(order);
        }
        if order.len() == before {
            return Err(runs.iter().filter_map(|run| rejection(&filters, &run[0])).collect());
        }
    }
}

fn accepted(filters: &SchedulerFilters, run: &[PodBinding]) -> Option<usize> {
    let pre_filter = filters.pre_filter(&run.first()?.shape);
    run.iter().position(|binding| pre_filter.failure(binding.host).is_none())
}

fn rejection(filters: &SchedulerFilters, PodBinding { shape, host }: &PodBinding) -> Option<String> {
    let failure = filters.pre_filter(shape).failure(*host)?;
    Some(format!("{shape:?} on {}: {failure}", filters.hosts()[*host].name))
}
