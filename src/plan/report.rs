//! A plan in the user's words. Serialised, it is `plan -o json`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tenon_model::{Name, Offering, Price, Resources};
use tenon_policy::Preview;
use tenon_solver::{PlannedNode, lower_bound};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub(super) nodes: Vec<NewNode>,
    pub(super) unschedulable: Vec<Waiting>,
    pub(super) pods_on_existing_nodes: u32,
    pub(super) cost_per_hour: Price,
    pub(super) lower_bound_per_hour: Price,
    pub(super) solve_seconds: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NewNode {
    pub(super) provisioner: Name,
    #[serde(flatten)]
    pub(super) offering: Offering,
    pub(super) price_per_hour: Price,
    /// By workload, without the DaemonSets'.
    pub(super) pods: BTreeMap<String, u32>,
    /// By all its pods, the DaemonSets' too.
    #[serde(skip)]
    pub(super) requested: Resources,
    #[serde(skip)]
    pub(super) allocatable: Resources,
}

/// Pods of one workload that go nowhere, for one reason.
#[derive(Serialize)]
pub(super) struct Waiting {
    pub(super) workload: String,
    pub(super) pods: u32,
    pub(super) reason: String,
}

impl Report {
    pub(super) fn new(preview: &Preview, solve_time: Duration) -> Self {
        let plan = &preview.plan;
        let mut waiting = BTreeMap::new();
        for pods in &plan.unschedulable {
            *waiting.entry((pods.shape.workload.to_string(), pods.reason.to_string())).or_default() += pods.count;
        }
        Self {
            nodes: plan.nodes.iter().map(|node| NewNode::new(preview, node)).collect(),
            unschedulable: waiting
                .into_iter()
                .map(|((workload, reason), pods)| Waiting { workload, pods, reason })
                .collect(),
            pods_on_existing_nodes: plan.placed.iter().map(|placement| placement.count).sum(),
            cost_per_hour: plan.cost(),
            lower_bound_per_hour: lower_bound(&preview.problem(), plan),
            solve_seconds: solve_time.as_secs_f64(),
        }
    }
}

impl NewNode {
    fn new(preview: &Preview, node: &PlannedNode) -> Self {
        let pool = &preview.pools[node.pool];
        let choice = &pool.choices[node.choice];
        let daemons = preview.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
        let mut requested: Resources = daemons.map(|daemon| &daemon.requests).sum();
        let mut pods = BTreeMap::new();
        for (shape, count) in &node.pods {
            *pods.entry(shape.workload.to_string()).or_default() += count;
            requested += &(&shape.requests * *count);
        }
        Self {
            provisioner: pool.name.clone(),
            offering: choice.offering.clone(),
            price_per_hour: node.price,
            pods,
            requested,
            allocatable: choice.blueprint.allocatable.clone(),
        }
    }
}
