//! Where a CSI driver has said that it has no room for a new volume.
//!
//! The scheduler wants a report of enough room. A node that has not started has no report yet, so tenon asks only that
//! there be no report of too little.

use std::collections::BTreeMap;

use itertools::Itertools;
use k8s_openapi::api::storage::v1::{CSIDriver, CSIStorageCapacity};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use tenon_model::{LabelSelector, Labels, Name, NodeSelector, Operator, Requirement};

use super::metadata::labels;

/// The largest volume of one StorageClass that can be made for some nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StorageCapacity {
    class: Name,
    /// The labels of those nodes.
    topology: Labels,
    bytes: i64,
}

impl StorageCapacity {
    /// `None` if its nodes are not selected by plain labels, which is how the CSI sidecar selects them.
    pub(super) fn new(report: &CSIStorageCapacity) -> Option<Self> {
        let topology = report.node_topology.as_ref().filter(|it| it.match_expressions.iter().flatten().count() == 0)?;
        let largest = report.maximum_volume_size.as_ref().or(report.capacity.as_ref());
        let bytes = largest.and_then(bytes).unwrap_or(0);
        Some(Self { class: (&report.storage_class_name).into(), topology: labels(&topology.match_labels), bytes })
    }
}

/// Whether the scheduler takes the reports of `driver` into account.
pub(super) fn reports_capacity(driver: &CSIDriver) -> bool {
    driver.spec.storage_capacity == Some(true)
}

pub(super) fn bytes(quantity: &Quantity) -> Option<i64> {
    quantity.0.parse().ok().map(tenon_model::Quantity::to_whole)
}

/// Selectors that together rule out the nodes for which `reports` have no room for `size` bytes of `class`.
pub(super) fn avoiding_full_nodes<'a>(
    reports: impl Iterator<Item = &'a StorageCapacity>,
    class: &Name,
    size: i64,
) -> Vec<NodeSelector> {
    let mut largest = BTreeMap::<&Labels, i64>::new();
    for report in reports.filter(|report| report.class == *class) {
        largest.entry(&report.topology).and_modify(|it| *it = report.bytes.max(*it)).or_insert(report.bytes);
    }
    // A local driver has one report for each node, and those share one selector.
    let (mut by_key, mut selectors) = (BTreeMap::<&Name, Vec<Name>>::new(), Vec::new());
    let not_in =
        |key: &Name, values: Vec<Name>| LabelSelector(vec![Requirement::new(key.clone(), Operator::NotIn, values)]);
    for (topology, _) in largest.into_iter().filter(|&(_, bytes)| bytes < size) {
        match topology.iter().exactly_one() {
            Ok((key, value)) => by_key.entry(key).or_default().push(value.clone()),
            Err(all) => {
                selectors.push(NodeSelector(all.map(|(key, value)| not_in(key, vec![value.clone()])).collect()));
            }
        }
    }
    selectors.extend(by_key.into_iter().map(|(key, values)| NodeSelector(vec![not_in(key, values)])));
    selectors
}
