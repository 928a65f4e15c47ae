//! What holds for every problem.

use std::ops::Range;

use itertools::Itertools;
use tenon_model::provisioner::Resilience;
use tenon_model::{Exposure, Host, Price, Shape};
use tenon_solver::{Effort, Problem, SchedulerFilters, check, fallbacks, lower_bound, solve};

use crate::problem::TestProblem;
use crate::random::ProblemGenerator;
use crate::setup::Solved;

/// The first `usual` seeds, or those that `TENON_SEEDS=FROM..TO` names.
pub(crate) fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("TENON_SEEDS") else { return 0..usual };
    let (from, to) = text.split_once("..").expect("FROM..TO");
    from.parse().expect("a seed")..to.parse().expect("a seed")
}

#[test]
fn the_scheduler_accepts_every_planned_pod_and_none_that_waits() {
    let first_fault = |seed: u64| {
        let cluster = ProblemGenerator::new(seed).cluster(if seed.is_multiple_of(4) { 16 } else { 5 });
        let faults = cluster.faults(&solve(&cluster.problem()));
        Some(format!("seed {seed}: {}", faults.first()?))
    };
    let failures = seeds(400).filter_map(first_fault).collect_vec();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn resilience_places_the_same_pods_within_the_premium_and_adds_no_exposure() {
    for seed in seeds(300) {
        let mut generator = ProblemGenerator::new(seed);
        let cluster = if seed.is_multiple_of(10) { generator.plain() } else { generator.cluster(12) };
        let (cheapest, resilient) = (cluster.clone().solved(), cluster.solved_with_resilience());
        let with_premium = |node| {
            let capacity_type = cheapest.choice(node).offering.capacity_type;
            Resilience::default().with_premium(node.price, capacity_type)
        };
        assert!(resilient.plan.cost() <= cheapest.plan.nodes.iter().map(with_premium).sum(), "seed {seed}");
        assert_eq!(resilient.waiting(), cheapest.waiting(), "seed {seed}");

        let exposure = |solved: &Solved| -> Exposure {
            let apps = solved.cluster.demand.iter().map(|(shape, _)| &shape.workload.key.name).unique();
            apps.map(|app| Resilience::default().exposure(&solved.replicas(app))).sum()
        };
        assert!(cheapest.waiting() > 0 || exposure(&resilient) <= exposure(&cheapest), "seed {seed}");
    }
}

#[test]
fn swapping_replicas_between_nodes_overfills_none() {
    for seed in seeds(40) {
        let cluster = ProblemGenerator::new(seed).plain();
        assert_eq!(cluster.faults(&solve(&cluster.problem())), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_plan_stays_valid_whichever_fallbacks_are_launched() {
    for seed in seeds(200) {
        let mut generator = ProblemGenerator::new(seed);
        let mut cluster = generator.cluster(4);
        cluster.pools.iter_mut().for_each(|pool| pool.spec.limits.0.clear());
        let mut plan = solve(&cluster.problem());
        let options = fallbacks(&cluster.problem(), &plan);
        for (node, options) in plan.nodes.iter_mut().zip(options) {
            assert!(options.contains(&node.choice) && options.is_sorted(), "seed {seed}");
            node.choice = generator.pick(&options);
            node.price = cluster.pools[node.pool].choices[node.choice].price;
        }
        assert_eq!(check(&cluster.problem(), &plan).err(), None, "seed {seed}");
    }
}

#[test]
fn the_order_of_the_demand_does_not_change_the_plan() {
    for seed in seeds(50) {
        let mut cluster = ProblemGenerator::new(seed).cluster(8);
        let plan = solve(&cluster.problem());
        cluster.demand.reverse();
        assert_eq!(solve(&cluster.problem()), plan, "seed {seed}");
    }
}

#[test]
fn the_bound_is_never_above_the_plan() {
    for seed in seeds(100) {
        let cluster = ProblemGenerator::new(seed).cluster(8);
        let plan = solve(&cluster.problem());
        assert!(lower_bound(&cluster.problem(), &plan) <= plan.cost(), "seed {seed}");
    }
}

#[test]
fn a_plan_is_the_same_with_any_number_of_threads() {
    let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for seed in seeds(10) {
        let cluster = ProblemGenerator::new(seed).tiny();
        let problem = Problem { effort: Effort::Thorough, ..cluster.problem() };
        let [one, several] = pools.each_ref().map(|pool| pool.install(|| solve(&problem)));
        assert_eq!(one, several, "seed {seed}");
    }
}

#[test]
fn on_tiny_problems_the_bound_is_true_and_the_plan_is_nearly_always_the_best() {
    let (mut compared, mut best_found, mut paid, mut least) = (0, 0, Price::ZERO, Price::ZERO);
    for seed in seeds(60) {
        let cluster = ProblemGenerator::new(seed).tiny();
        let problem = Problem { effort: Effort::Thorough, ..cluster.problem() };
        let plan = solve(&problem);
        let Some(optimum) = brute_force(&cluster).filter(|_| plan.unschedulable.is_empty()) else { continue };
        assert!(lower_bound(&problem, &plan) <= optimum && optimum <= plan.cost(), "seed {seed}");
        (compared, best_found) = (compared + 1, best_found + u32::from(plan.cost() == optimum));
        (paid, least) = (paid + plan.cost(), least + optimum);
    }
    assert!(compared >= 40 && best_found * 100 >= compared * 95, "{best_found} of {compared} plans are the best");
    assert!(paid <= least.percent(101), "{paid} against {least}");
}

/// The least cost of placing every pod, over every way of dividing them among nodes.
fn brute_force(cluster: &TestProblem) -> Option<Price> {
    let pods = cluster.demand.iter().flat_map(|(shape, count)| vec![shape; *count as usize]).collect_vec();
    let members =
        |set: usize| (0..pods.len()).filter(move |pod| set >> pod & 1 == 1).map(|pod| pods[pod]).collect_vec();
    let pool = &cluster.pools[0];
    let nodes = pool.choices.iter().map(|choice| (cluster.node(pool, choice, "new"), choice.price)).collect_vec();
    let cheapest = |set| nodes.iter().find(|(node, _)| holds(node, &members(set))).map(|&(_, price)| price);
    let one_node = (0..1 << pods.len()).map(cheapest).collect_vec();
    let subsets = |set: usize| (0..=set).filter(move |subset| subset & !set == 0);

    let mut least = vec![Some(Price::ZERO)];
    for set in 1..one_node.len() {
        least.push(subsets(set).skip(1).filter_map(|first| Some(one_node[first]? + least[set & !first]?)).min());
    }
    let all = one_node.len() - 1;
    let on_host = subsets(all).filter(|&set| set == 0 || cluster.hosts.iter().any(|host| holds(host, &members(set))));
    on_host.filter_map(|set| least[all & !set]).min()
}

fn holds(node: &Host, pods: &[&Shape]) -> bool {
    let mut filters = SchedulerFilters::new(vec![node.clone()]);
    pods.iter().all(|pod| {
        let accepted = filters.pre_filter(pod).failure(0).is_none();
        filters.place(pod, 0);
        accepted
    })
}
