//! One node of a plan, or of the cluster that it is compared with.

use std::collections::BTreeMap;

use serde::Serialize;
use tenon_model::{Name, Offering, Price, Resources, Shape};
use tenon_policy::Preview;
use tenon_solver::PlannedNode;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NodeReport {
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

impl NodeReport {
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

    pub(super) fn planned(preview: &Preview, node: &PlannedNode) -> Self {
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
