//! Which new pod takes the place of which evicted one. Kubernetes does not record it.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use tenon_model::{DisruptionReason, Pod, Workload};

/// A controller replaces an evicted pod within this time, or has no need to.
const SUCCESSION_TIME: SignedDuration = SignedDuration::from_mins(1);

/// A pod that tenon has evicted or restarted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Predecessor {
    pub(crate) evicted: Timestamp,
    /// Why its node was leaving.
    pub(crate) reason: Option<DisruptionReason>,
}

/// The evicted pods of each workload that have no successor yet, the oldest first.
#[derive(Debug, Default)]
pub(crate) struct Lineage(BTreeMap<Workload, VecDeque<Predecessor>>);

impl Lineage {
    pub(crate) fn record_eviction(&mut self, workload: &Workload, predecessor: Predecessor) {
        self.0.entry(workload.clone()).or_default().push_back(predecessor);
    }

    /// The pod whose place the new `pod` takes. It has none if the load or a fault called for it.
    pub(crate) fn take_predecessor(&mut self, pod: &Pod) -> Option<Predecessor> {
        let waiting = self.0.get_mut(&pod.shape.workload)?;
        std::iter::from_fn(|| waiting.pop_front()).find(|it| pod.created <= it.evicted + SUCCESSION_TIME)
    }
}
