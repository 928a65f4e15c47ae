//! Burstable types are bought only where they are named, or where nothing else is allowed.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_model::fixture::{self, pod};
use tenon_model::{PodSpec, Pool, Price, label};
use tenon_solver::fallbacks;

use crate::problem::TestProblem;
use crate::setup::{Solved, cluster, only, selecting};

/// The plan for `pod`, where a t3.large is the cheapest type by its list price.
fn planned(pod: PodSpec, requirements: &Value) -> Solved {
    let mut catalog = fixture::catalog();
    catalog.instance_types.push(Arc::new(fixture::instance_type("t3.large", 2, 8, 0.08)));
    let pools = vec![Pool::new(&"general".into(), &fixture::spec(json!({"requirements": requirements})), &catalog)];
    TestProblem { pools, ..cluster([(pod, 1)]) }.solved()
}

#[test]
fn one_that_nothing_names_is_neither_planned_nor_a_fallback() {
    let Solved { cluster, plan } = planned(pod("web", "cpu=100m"), &json!([]));
    let options = fallbacks(&cluster.problem(), &plan);
    let is_burstable = |&choice: &usize| cluster.pools[0].choices[choice].template.instance_type.is_burstable();
    assert!(options[0].contains(&plan.nodes[0].choice) && !options[0].iter().any(is_burstable));
}

#[test]
fn a_requirement_or_a_pod_can_name_one() {
    let both = only(label::INSTANCE_TYPE, &["t3.large", "c5.large"]);
    assert_eq!(planned(pod("web", "cpu=100m"), &both).types(), ["t3.large"]);
    let selective = PodSpec { node_selector: selecting(label::INSTANCE_TYPE, "t3.large"), ..pod("web", "cpu=100m") };
    assert_eq!(planned(selective, &json!([])).types(), ["t3.large"]);
}

#[test]
fn one_is_planned_where_nothing_else_is_allowed() {
    let others = fixture::catalog().instance_types.into_iter().map(|it| it.name.clone()).collect::<Vec<_>>();
    let requirements = json!([{"key": label::INSTANCE_TYPE, "operator": "NotIn", "values": others}]);
    assert_eq!(planned(pod("web", "cpu=100m"), &requirements).types(), ["t3.large"]);
}

#[test]
fn its_price_includes_the_surplus_credits_for_the_requested_cpu() {
    // The baseline is 600m, and each further vCPU costs $0.05.
    let busy = || pod("web", "cpu=1600m");
    assert_eq!(planned(busy(), &only(label::INSTANCE_TYPE, &["t3.large"])).plan.cost(), Price::from_nanos(130_000_000));
    assert_eq!(planned(busy(), &only(label::INSTANCE_TYPE, &["t3.large", "c5.large"])).types(), ["c5.large"]);
}
