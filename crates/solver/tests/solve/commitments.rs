//! Plans under Commitments.

use itertools::Itertools;
use jiff::Timestamp;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tenon_model::fixture::{self, ZONES, pod};
use tenon_model::{Bill, CapacityType, Choice, Commitment, Pool, Price, Resources, label};
use tenon_solver::{fallbacks, lower_bound};

use crate::problem::TestProblem;
use crate::properties::seeds;
use crate::setup::{Solved, cluster, only, pool};

fn bill(specs: &[Value]) -> Bill {
    let commitment = |spec: &Value| Commitment::new("any", serde_json::from_value(spec.clone()).expect("a spec"));
    Bill::new(&specs.iter().map(commitment).collect_vec(), &fixture::catalog(), Timestamp::UNIX_EPOCH)
}

fn reserved(instance_type: &str, count: u32) -> Value {
    json!({"reservedInstances": {"instanceType": instance_type, "count": count, "pricePerHour": 0.06}})
}

fn savings_plan(dollars: f64) -> Value {
    json!({"savingsPlan": {"dollarsPerHour": dollars, "percent": 30}})
}

fn with_spot() -> Pool {
    pool("general", json!({"requirements": only(label::CAPACITY_TYPE, &["spot", "on-demand"])}))
}

/// 400 pods in 20 services, which cost about $3 an hour on spot.
fn services(commitments: &[Value]) -> TestProblem {
    let service = |it: u32| pod(&format!("app-{it}"), &format!("cpu={}m memory={}Mi", 100 + 40 * it, 1500 - 60 * it));
    TestProblem { pools: vec![with_spot()], bill: bill(commitments), ..cluster((0..20).map(|it| (service(it), 20))) }
}

impl Solved {
    fn unused(&self) -> Vec<f64> {
        self.plan.bill(&self.cluster.problem()).coverage().unused
    }

    fn added_bill(&self) -> Price {
        self.plan.added_bill(&self.cluster.problem())
    }
}

#[test]
fn commitments_are_filled_and_the_rest_goes_to_spot() {
    let problem = services(&[reserved("r5.xlarge", 6), savings_plan(2.0)]);
    for solved in [problem.clone().solved(), problem.solved_with_resilience()] {
        assert!(solved.unused().iter().all(|&unused| unused < 0.03), "{:?}", solved.unused());
        let is_spot = |node: &&_| solved.choice(node).offering.capacity_type == CapacityType::Spot;
        let on_spot: Price = solved.plan.nodes.iter().filter(is_spot).map(|node| node.price).sum();
        assert!(on_spot > solved.added_bill().percent(75), "{on_spot} of {}", solved.added_bill());
    }
}

#[test]
fn the_bound_is_near_the_bill_of_a_large_plan() {
    let solved = services(&[reserved("r5.xlarge", 6), savings_plan(2.0)]).solved();
    let (bound, added) = (lower_bound(&solved.cluster.problem(), &solved.plan), solved.added_bill());
    let fees = solved.cluster.bill.fees();
    assert!(fees + added < (fees + bound).percent(106) && bound <= added, "{bound} against {added}");
}

#[test]
fn instances_that_already_run_count_against_a_commitment() {
    let mut problem = services(&[reserved("r5.xlarge", 6)]);
    let is_covered = |choice: &&Choice| choice.offering.to_string().starts_with("r5.2xlarge on-demand");
    let running = problem.pools[0].choices.iter().find(is_covered).unwrap();
    problem.bill.add(&problem.bill.eligibility_of(running, &problem.pools[0].spec).unwrap(), 3);
    assert_eq!(problem.solved().plan.cost(), services(&[]).solved().plan.cost());
}

#[test]
fn a_covered_node_falls_back_only_to_what_is_covered_too() {
    let problem = TestProblem { bill: bill(&[reserved("m5.large", 8)]), ..cluster([(pod("web", "cpu=1"), 1)]) };
    let solved = problem.solved();
    let options = fallbacks(&solved.cluster.problem(), &solved.plan);
    let types = options[0].iter().map(|&choice| &solved.cluster.pools[0].choices[choice].offering.instance_type);
    assert_eq!(types.unique().join(" "), "m5.large m5.xlarge m5.2xlarge");
}

#[test]
fn covered_nodes_leave_no_pod_out_by_using_up_a_limit() {
    let zonal = json!({"instanceType": "c5.large", "count": 9, "pricePerHour": 0.05, "zone": ZONES[0]});
    let (pools, bill) =
        (vec![pool("general", json!({"limits": {"nodes": 2}}))], bill(&[json!({"reservedInstances": zonal})]));
    assert_eq!(TestProblem { pools, bill, ..cluster([(pod("web", "cpu=1"), 14)]) }.solved().waiting(), 0);
}

#[test]
fn a_heavier_pool_spends_its_limit_on_the_commitment_and_leaves_the_rest_to_a_lighter_one() {
    let mut problem = services(&[reserved("r5.xlarge", 6)]);
    let spot = pool("spot", json!({"requirements": only(label::CAPACITY_TYPE, &["spot"])}));
    problem.pools = vec![pool("paid", json!({"weight": 10, "limits": {"cpu": 24}})), spot];
    let solved = problem.solved();
    assert_eq!((solved.unused(), solved.waiting()), (vec![0.0], 0));
}

#[test]
fn small_plans_are_never_cheaper_than_exhaustive_search_and_nearly_always_within_two_percent() {
    let mut far = Vec::new();
    let seeds = seeds(300);
    for seed in seeds.clone() {
        let solved = small_case(seed).solved();
        let (problem, added) = (&solved.cluster, solved.added_bill());
        let least = least_added_bill(problem);
        let (bound, rounding) = (lower_bound(&problem.problem(), &solved.plan), Price::from_nanos(10));
        assert!(bound <= least && least <= added + rounding, "seed {seed}: {bound}, {least}, {added}");
        let fees = problem.bill.fees();
        far.extend((fees + added > (fees + least).percent(102)).then_some(seed));
    }
    assert!(far.len() * 100 <= seeds.count(), "seeds {far:?}");
}

/// At most six pods, and up to three Commitments of any kind, which some instances may be using already.
fn small_case(seed: u64) -> TestProblem {
    const TYPES: [&str; 5] = ["c5.large", "c5.2xlarge", "m5.large", "m5.xlarge", "r5.large"];
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let commitment = |rng: &mut ChaCha8Rng| {
        let (instance_type, count) = (*TYPES.choose(rng).expect("types"), rng.random_range(1..=3));
        let (dollars, percent) = (rng.random_range(0.02..0.25), rng.random_range(15..50));
        let zonal = json!({"instanceType": instance_type, "count": count, "pricePerHour": 0.06, "zone": ZONES[1]});
        let rates = json!({"c5.large": 0.05, "m5.large": 0.08, "m5.xlarge": 0.16});
        match rng.random_range(0..5) {
            0 => reserved(instance_type, count),
            1 => json!({"reservedInstances": zonal}),
            2 => json!({"savingsPlan": {"dollarsPerHour": dollars, "percent": percent, "family": &instance_type[..2]}}),
            3 => json!({"savingsPlan": {"dollarsPerHour": dollars, "percent": percent, "rates": rates}}),
            _ => savings_plan(dollars),
        }
    };
    let mut bill = bill(&(0..rng.random_range(1..=3)).map(|_| commitment(rng)).collect_vec());
    let mut pool = if rng.random_bool(0.6) { with_spot() } else { pool("general", json!({})) };
    pool.choices.retain(|it| TYPES.contains(&&*it.offering.instance_type) && it.offering.zone != ZONES[2]);
    for _ in 0..rng.random_range(0..=2) {
        bill.eligibility_of(pool.choices.choose(rng).expect("choices"), &pool.spec)
            .inspect(|running| bill.add(running, 1));
    }
    let workload = |app| {
        let requests = format!("cpu={}m memory={}Mi", rng.random_range(200..2600), rng.random_range(200..7000));
        (pod(app, &requests), rng.random_range(1..=2))
    };
    TestProblem { pools: vec![pool], bill, ..cluster(["a", "b", "c"].map(workload)) }
}

/// The least that any nodes for the pods add to the bill, over every division of them and every choice for each node.
fn least_added_bill(problem: &TestProblem) -> Price {
    let pods = problem.demand.iter().flat_map(|(shape, count)| vec![&shape.requests; *count as usize]).collect_vec();
    let mut least = Price::from_nanos(i64::MAX);
    search(&problem.pools[0], &pods, &problem.bill, problem.bill.covered(), &mut least);
    least
}

/// Gives the first of `pods` a node, with any of the others. `cost` is that of the nodes so far, at their prices, and
/// what was covered before them.
fn search(pool: &Pool, pods: &[&Resources], bill: &Bill, cost: Price, least: &mut Price) {
    let added = cost - bill.covered();
    // No node lowers the bill.
    if added >= *least {
        return;
    }
    let Some((&first, others)) = pods.split_first() else { return *least = added };
    for together in (0..others.len()).powerset() {
        let requests: Resources = together.iter().map(|&it| others[it]).chain([first]).sum();
        let rest = (0..others.len()).filter(|it| !together.contains(it)).map(|it| others[it]).collect_vec();
        for choice in pool.choices.iter().filter(|choice| requests.fits_in(&choice.template.allocatable)) {
            let mut bill = bill.clone();
            bill.add_choice(choice, &pool.spec);
            search(pool, &rest, &bill, cost + choice.price, least);
        }
    }
}
