//! A plan in the user's words. Serialised, it is `plan -o json`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tenon_model::{Name, Offering, Price, Resources, Shape};
use tenon_policy::Preview;
use tenon_solver::{PlannedNode, lower_bound};

use super::comparison::Comparison;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub(super) nodes: Vec<Node>,
    pub(super) unschedulable: Vec<Waiting>,
    pub(super) pods_on_existing_nodes: u32,
    pub(super) cost_per_hour: Price,
    pub(super) lower_bound_per_hour: Price,
    pub(super) solve_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) repack: Option<Comparison>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    /// Only a node of today has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<Name>,
    pub(super) provisioner: Name,
    #[serde(flatten)]
    pub(super) offering: Offering,
    pub(super) price_per_hour: Price,
    /// By workload, without the DaemonSets'.
    pub(super) pods: BTreeMap<String, u32>,
    /// What those pods request, by workload.
    #[serde(skip)]
    pub(super) shares: BTreeMap<String, Resources>,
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
            nodes: plan.nodes.iter().map(|node| Node::planned(preview, node)).collect(),
            unschedulable: waiting
                .into_iter()
                .map(|((workload, reason), pods)| Waiting { workload, pods, reason })
                .collect(),
            pods_on_existing_nodes: plan.placed.iter().map(|placement| placement.count).sum(),
            cost_per_hour: plan.cost(),
            lower_bound_per_hour: lower_bound(&preview.problem(), plan),
            solve_seconds: solve_time.as_secs_f64(),
            repack: None,
        }
    }

    /// How far the cost is above the lower bound, unless that says nothing.
    pub(super) fn gap_percent(&self) -> Option<f64> {
        let (cost, bound) = (self.cost_per_hour.dollars(), self.lower_bound_per_hour.dollars());
        (bound > 0.0).then(|| (cost / bound - 1.0) * 100.0)
    }
}

impl Node {
    /// A node with `occupants` on it, its DaemonSets' pods among them.
    pub(super) fn new<'a>(
        provisioner: Name,
        offering: &Offering,
        price_per_hour: Price,
        allocatable: &Resources,
        occupants: impl Iterator<Item = (&'a Shape, u32)>,
    ) -> Self {
        let (mut pods, mut shares, mut requested) =
            (BTreeMap::new(), BTreeMap::<_, Resources>::new(), Resources::default());
        for (shape, count) in occupants {
            let requests = &shape.requests * count;
            requested += &requests;
            if !shape.is_node_bound() {
                *pods.entry(shape.workload.to_string()).or_default() += count;
                *shares.entry(shape.workload.to_string()).or_default() += &requests;
            }
        }
        let (offering, allocatable) = (offering.clone(), allocatable.clone());
        Self { name: None, provisioner, offering, price_per_hour, pods, shares, requested, allocatable }
    }

    fn planned(preview: &Preview, node: &PlannedNode) -> Self {
        let pool = &preview.pools[node.pool];
        let choice = &pool.choices[node.choice];
        let daemons = preview.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
        let occupants = daemons.map(|daemon| (daemon, 1)).chain(node.pods.iter().map(|(shape, count)| (shape, *count)));
        Self::new(pool.name.clone(), &choice.offering, node.price, &choice.template.allocatable, occupants)
    }

    /// Its pods, without the DaemonSets'.
    pub(super) fn pod_count(&self) -> u32 {
        self.pods.values().sum()
    }
}
