//! Judging a whole plan.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use tenon_model::{Host, Shape};

use super::SchedulerFilters;
use crate::{Placement, Plan, PlannedNode, Problem};

/// How many placements the search for an order may try, over all of its attempts.
const SEARCH_BUDGET: usize = 20_000;

/// One pod going onto one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The pod.
    pub shape: Shape,
    /// An index into the problem's hosts, followed by the plan's nodes.
    pub host: usize,
}

/// Finds an order in which the scheduler accepts every planned pod on its planned node, or says what is wrong.
///
/// All of the plan's nodes are there from the start. It also holds the plan to the demand, the prices and the limits.
pub fn check(problem: &Problem, plan: &Plan) -> Result<Vec<Step>, Vec<String>> {
    let faults: Vec<_> = demand_faults(problem, plan).into_iter().chain(purchase_faults(problem, plan)).collect();
    if !faults.is_empty() {
        return Err(faults);
    }
    let new_hosts = plan.nodes.iter().enumerate().map(|(index, node)| new_host(problem, index, node));
    let referee = SchedulerFilters::new(problem.hosts.iter().cloned().chain(new_hosts).collect());
    let steps = placements(problem, plan)
        .flat_map(|(shape, host, count)| repeat_n(Step { shape: shape.clone(), host }, count as usize));
    let steps: Vec<_> = steps.collect();
    follow(referee.clone(), &plan.order, &steps).map_or_else(|| search(&referee, steps), Ok)
}

/// Tries the order that the plan suggests, and then the pods that it leaves out. Nothing of it is taken on trust.
fn follow(mut referee: SchedulerFilters, suggested: &[Placement], steps: &[Step]) -> Option<Vec<Step>> {
    let mut unplaced = BTreeMap::<_, usize>::new();
    steps.iter().for_each(|step| *unplaced.entry((&step.shape, step.host)).or_default() += 1);
    let mut order = Vec::new();
    for Placement { shape, host, .. } in suggested.iter().flat_map(|next| repeat_n(next, next.count as usize)) {
        let left = unplaced.get_mut(&(shape, *host))?;
        *left = left.checked_sub(1).filter(|_| referee.pre_filter(shape).failure(*host).is_none())?;
        referee.place(shape, *host);
        order.push(Step { shape: shape.clone(), host: *host });
    }
    let rest =
        unplaced.into_iter().flat_map(|((shape, host), left)| repeat_n(Step { shape: shape.clone(), host }, left));
    order.extend(attempt(referee, rest.collect()).ok()?);
    Some(order)
}

fn placements<'a>(problem: &Problem, plan: &'a Plan) -> impl Iterator<Item = (&'a Shape, usize, u32)> + use<'a> {
    let on_new = (problem.hosts.len()..).zip(&plan.nodes);
    let on_new = on_new.flat_map(|(host, node)| node.pods.iter().map(move |(shape, count)| (shape, host, *count)));
    plan.placed.iter().map(|placed| (&placed.shape, placed.host, placed.count)).chain(on_new)
}

fn demand_faults(problem: &Problem, plan: &Plan) -> Vec<String> {
    let mut faults = Vec::new();
    let mut tally = BTreeMap::<&Shape, (u32, u32)>::new();
    for (shape, count) in problem.demand {
        tally.entry(shape).or_default().0 += count;
    }
    for (shape, _, count) in placements(problem, plan) {
        tally.entry(shape).or_default().1 += count;
        faults.extend(shape.obstacle.iter().map(|obstacle| format!("{shape:?} is placed, but {obstacle}")));
    }
    for left in &plan.unschedulable {
        tally.entry(&left.shape).or_default().1 += left.count;
    }
    let miscounted = tally.into_iter().filter(|(_, (asked, answered))| asked != answered);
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
        if let Some(shortage) = choice.shortage {
            fault(shortage.to_string());
        }
        if node.price != choice.price {
            fault(format!("costs {}, not {}", choice.price, node.price));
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

/// Order matters only to spread and affinity, where an early pod can shut a later one out. Most plans yield to the
/// first attempt, which lets the most constrained pods go first; the others are shuffled.
fn search(referee: &SchedulerFilters, mut steps: Vec<Step>) -> Result<Vec<Step>, Vec<String>> {
    steps.sort_by_key(|step| (step.shape.spreads.is_empty(), step.shape.affinity.is_empty()));
    let first = attempt(referee.clone(), steps.clone());
    if first.is_ok() || steps.iter().all(|step| step.shape.spreads.is_empty() && step.shape.affinity.is_empty()) {
        return first;
    }
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut shuffled = (0..SEARCH_BUDGET / steps.len()).map(|_| {
        steps.shuffle(&mut rng);
        attempt(referee.clone(), steps.clone())
    });
    shuffled.find(Result::is_ok).unwrap_or(first)
}

/// Places one shape's pods for as long as any is accepted, then the next shape's, and goes round until none is.
fn attempt(mut referee: SchedulerFilters, steps: Vec<Step>) -> Result<Vec<Step>, Vec<String>> {
    let mut runs: Vec<Vec<Step>> = steps.chunk_by(|a, b| a.shape == b.shape).map(<[Step]>::to_vec).collect();
    let mut order = steps;
    order.clear();
    loop {
        let before = order.len();
        for run in &mut runs {
            while let Some(next) = accepted(&referee, run) {
                let step = run.swap_remove(next);
                referee.place(&step.shape, step.host);
                order.push(step);
            }
        }
        runs.retain(|run| !run.is_empty());
        if runs.is_empty() {
            return Ok(order);
        }
        if order.len() == before {
            return Err(runs.iter().filter_map(|run| refusal(&referee, &run[0])).collect());
        }
    }
}

fn accepted(referee: &SchedulerFilters, run: &[Step]) -> Option<usize> {
    let pre_filter = referee.pre_filter(&run.first()?.shape);
    run.iter().position(|step| pre_filter.failure(step.host).is_none())
}

fn refusal(referee: &SchedulerFilters, Step { shape, host }: &Step) -> Option<String> {
    let objection = referee.pre_filter(shape).failure(*host)?;
    Some(format!("{shape:?} on {}: {objection}", referee.hosts()[*host].name))
}
