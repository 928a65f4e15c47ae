//! How much has changed in a run, and how much tenon has done about it.

use tenon_model::{Pod, WorkloadKind};

use crate::cluster::State;

/// The counts so far.
#[derive(Debug, Default)]
pub(crate) struct ChurnCounts {
    /// The pods that the load or a fault called for, as opposed to the successors of evicted pods.
    pub(crate) new_pods: u64,
    pub(crate) new_job_pods: u64,
    /// From nodes that had to leave.
    pub(crate) forced_evictions: u64,
    pub(crate) chosen_evictions: u64,
    pub(crate) replaced_nodes: u64,
    pub(crate) most_pods: u64,
    pub(crate) most_nodes: u64,
}

impl ChurnCounts {
    pub(crate) fn record_new_pod(&mut self, pod: &Pod) {
        self.new_pods += 1;
        self.new_job_pods += u64::from(pod.shape.workload.kind == WorkloadKind::Job);
    }

    pub(crate) fn record_eviction(&mut self, is_forced: bool) {
        *(if is_forced { &mut self.forced_evictions } else { &mut self.chosen_evictions }) += 1;
    }

    pub(crate) fn record_replaced_node(&mut self) {
        self.replaced_nodes += 1;
    }

    pub(crate) fn record_size(&mut self, state: &State) {
        self.most_pods = self.most_pods.max(state.pods.len() as u64);
        self.most_nodes = self.most_nodes.max(state.nodes.len() as u64);
    }
}
