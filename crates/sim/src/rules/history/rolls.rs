//! The rolls under way, and the successors of the pods that they have evicted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Machine, Name, Pod, Taint};

use super::lineage::Predecessor;

/// Each pod is given by its UID, with the time at which drift evicted its predecessor.
#[derive(Debug, Default)]
pub(crate) struct RollHistory {
    /// When each Provisioner's current roll began.
    pub(crate) started: BTreeMap<Name, Timestamp>,
    pub(crate) unbound: BTreeMap<Name, Timestamp>,
    /// The pods that were bound while every drifted node could have been cordoned.
    pub(crate) placed: BTreeMap<Name, Timestamp>,
}

impl RollHistory {
    pub(crate) fn record_drifted(&mut self, machine: &Machine, last_outdating: Option<Timestamp>, now: Timestamp) {
        let started = self.started.entry(machine.provisioner().clone()).or_insert(now);
        if Some(*started) < last_outdating {
            *started = now;
        }
    }

    pub(crate) fn record_successor(&mut self, pod: &Pod, predecessor: Predecessor) {
        if predecessor.reason == Some(DisruptionReason::Drifted) && !pod.shape.tolerates(&[Taint::cordoned()]) {
            self.unbound.insert(pod.uid.clone(), predecessor.evicted);
        }
    }
}
