//! What every image family needs in order to join a cluster.

use std::collections::BTreeMap;

use tenon_model::provisioner::KubeletSettings;
use tenon_model::{Labels, Name, Taint, allocatable};

use crate::ClusterFacts;

/// What a node is told, in whichever form its image reads.
pub(super) struct Bootstrap<'a> {
    pub(super) cluster_name: &'a str,
    pub(super) cluster: &'a ClusterFacts,
    pub(super) labels: Labels,
    pub(super) taints: Vec<&'a Taint>,
    pub(super) kubelet: &'a KubeletSettings,
    pub(super) max_pods: Option<u32>,
    pub(super) uses_local_disks: bool,
}

impl Bootstrap<'_> {
    /// The soft thresholds' grace periods, in a unit that the kubelet knows.
    pub(super) fn grace_periods(&self) -> BTreeMap<&Name, String> {
        let periods = self.kubelet.eviction_soft_grace_period.iter();
        periods.map(|(signal, period)| (signal, format!("{}s", period.0.as_secs()))).collect()
    }

    /// Setting one threshold switches the kubelet's others off, so the usual ones are written out beside it.
    pub(super) fn eviction_hard(&self) -> BTreeMap<String, String> {
        if self.kubelet.eviction_hard.is_empty() {
            return BTreeMap::new();
        }
        let thresholds = allocatable::eviction_thresholds(self.kubelet);
        thresholds.iter().map(|(signal, threshold)| (signal.to_string(), threshold.to_string())).collect()
    }
}
