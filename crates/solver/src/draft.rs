//! A first packer, pod by pod.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Choice, Host, Name, Pool, Price, Resource, Resources, Shape, Shortage};

use crate::{Placement, Plan, PlannedNode, Problem, Referee, Unschedulable};

/// Why pods go nowhere. It displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    sentence: String,
    shortages: Vec<(Name, Shortage)>,
}

impl Reason {
    /// By Provisioner, the shortages without which the pods would fit.
    pub fn shortages(&self) -> &[(Name, Shortage)] {
        &self.shortages
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)
    }
}

fn room(problem: &Problem, pool: &Pool, choice: &Choice) -> Resources {
    let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
    daemons.fold(choice.blueprint.allocatable.clone(), |room, daemon| room - &daemon.requests)
}

fn fitting(problem: &Problem, pool: &Pool, choice: &Choice, shape: &Shape) -> u32 {
    if shape.may_run_on(choice, &pool.spec.taints) { shape.requests.times_in(&room(problem, pool, choice)) } else { 0 }
}

fn host(problem: &Problem, pool: &Pool, choice: &Choice, index: usize) -> Host {
    let mut host = choice.host(format!("<new {index}>").into(), &pool.spec);
    let daemons = problem.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
    host.pods = daemons.map(|daemon| (daemon.clone(), 1)).collect();
    host
}

/// The cheapest plan found.
pub fn solve(problem: &Problem) -> Plan {
    let mut plan = Plan::default();
    let mut referee = Referee::new(problem.hosts.to_vec());
    for pool in problem.pools {
        for choice in pool.choices.iter().filter(|c| c.shortage.is_none()).unique_by(|c| &c.offering.zone) {
            let mut host = host(problem, pool, choice, 0);
            host.labels.remove(tenon_model::label::HOSTNAME);
            referee.add_host(Host { closed: true, pods: Vec::new(), ..host });
        }
    }
    let first_new = referee.hosts().len();
    let mut usage = problem.pools.iter().map(|pool| pool.usage.clone()).collect_vec();
    let order = |(shape, _): &&(Shape, u32)| Reverse((shape.priority, shape.requests.get(&Resource::Cpu)));
    for (shape, count) in problem.demand.iter().sorted_by_key(order) {
        let mut left = *count;
        while left > 0 && shape.obstacle.is_none() {
            let hearing = referee.hearing(shape);
            let found = (0..referee.hosts().len()).find(|&host| hearing.objection(host).is_none());
            let found = found.or_else(|| {
                let all = problem.pools.iter().enumerate();
                let all =
                    all.flat_map(|(p, pool)| pool.choices.iter().enumerate().map(move |(c, it)| (p, c, pool, it)));
                let ranked = all.filter(|(p, _, pool, it)| {
                    it.shortage.is_none() && pool.spec.limits.broken_by(&usage[*p], &it.blueprint.capacity).is_none()
                });
                let ranked = ranked.filter_map(|(p, c, pool, it)| {
                    let each = it.price.nanos().checked_div(fitting(problem, pool, it, shape).min(left).into())?;
                    Some((Reverse(pool.spec.weight), each, p, c))
                });
                let (_, _, p, c) = ranked.sorted().take(64).find(|&(_, _, p, c)| {
                    let mut trial = referee.clone();
                    let index = trial.add_host(host(
                        problem,
                        &problem.pools[p],
                        &problem.pools[p].choices[c],
                        trial.hosts().len(),
                    ));
                    trial.hearing(shape).objection(index).is_none()
                })?;
                let choice = &problem.pools[p].choices[c];
                usage[p].add(&choice.blueprint.capacity);
                plan.nodes.push(PlannedNode { pool: p, choice: c, price: choice.price, pods: Vec::new() });
                Some(referee.add_host(host(problem, &problem.pools[p], choice, referee.hosts().len())))
            });
            let Some(host) = found else { break };
            referee.place(shape, host);
            left -= 1;
            if host >= first_new {
                let pods = &mut plan.nodes[host - first_new].pods;
                match pods.last_mut().filter(|(last, _)| last == shape) {
                    Some((_, count)) => *count += 1,
                    None => pods.push((shape.clone(), 1)),
                }
            } else {
                match plan.placed.last_mut().filter(|last| last.host == host && last.shape == *shape) {
                    Some(last) => last.count += 1,
                    None => plan.placed.push(Placement { host, shape: shape.clone(), count: 1 }),
                }
            }
        }
        if left > 0 {
            let shortages = problem.pools.iter().flat_map(|pool| {
                let fits = pool.choices.iter().filter(|choice| fitting(problem, pool, choice, shape) > 0);
                fits.filter_map(|choice| Some((pool.name.clone(), choice.shortage?))).take(1)
            });
            let sentence =
                shape.obstacle.as_ref().map_or("fits no node that can be bought".into(), ToString::to_string);
            let reason = Reason { sentence, shortages: shortages.collect() };
            plan.unschedulable.push(Unschedulable { shape: shape.clone(), count: left, reason });
        }
    }
    plan
}

/// A cost that no plan for the same pods can beat.
pub fn lower_bound(_problem: &Problem, _plan: &Plan) -> Price {
    Price::ZERO
}

/// For each planned node, the available choices of its pool that take the same pods, the cheapest first.
pub fn fallbacks(problem: &Problem, plan: &Plan) -> Vec<Arc<[usize]>> {
    let of = |node: &PlannedNode| {
        let pool = &problem.pools[node.pool];
        let total: Resources = node.pods.iter().map(|(shape, count)| &shape.requests * *count).sum();
        let zonal =
            node.pods.iter().any(|(pod, _)| pod.spreads.len() + pod.affinity.len() + pod.anti_affinity.len() > 0);
        let takes = |choice: &Choice| {
            choice.shortage.is_none()
                && (!zonal || choice.offering.zone == pool.choices[node.choice].offering.zone)
                && node.pods.iter().all(|(shape, _)| shape.may_run_on(choice, &pool.spec.taints))
                && total.fits_in(&room(problem, pool, choice))
        };
        pool.choices.iter().positions(takes).collect()
    };
    plan.nodes.iter().map(of).collect()
}
