//! Operators that keep a PodDisruptionBudget at zero, and move a pod themselves once its node is being drained.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde::Deserialize;
use tenon_model::{Name, Pod, Workload};

use super::store::ObjectStore;
use super::work_queue::WorkItem;

const RECONCILE_EVERY: SignedDuration = SignedDuration::from_secs(30);

/// What tells an operator that a pod has to move.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum OperatorTrigger {
    /// Its node is cordoned, as CloudNativePG has it.
    Cordon,
    /// Someone has tried to evict it, as Strimzi's Drain Cleaner has it.
    Eviction,
}

/// The operators, each by the workload that it manages.
#[derive(Debug, Default)]
pub(crate) struct Operators {
    triggers: BTreeMap<Workload, OperatorTrigger>,
    /// The UIDs of their pods that someone has tried to evict.
    asked_for: BTreeSet<Name>,
}

impl Operators {
    pub(crate) fn start(&mut self, store: &mut ObjectStore, workload: Workload, trigger: OperatorTrigger) {
        if self.triggers.insert(workload.clone(), trigger).is_none() {
            store.enqueue(WorkItem::RunOperator(workload));
        }
    }

    pub(super) fn see_eviction_request(&mut self, pod: &Pod) {
        if self.triggers.contains_key(&pod.shape.workload) {
            self.asked_for.insert(pod.uid.clone());
        }
    }

    /// Deletes one pod that has to move, if all are Ready.
    pub(super) fn reconcile(&self, store: &mut ObjectStore, workload: &Workload) {
        let has_to_move = |pod: &Pod| match self.triggers[workload] {
            // A pod that has just started on a held node is a replica, and no primary that would be switched over.
            OperatorTrigger::Cordon => {
                let node = pod.node().and_then(|name| store.state.nodes.get(name));
                node.is_some_and(|node| node.is_cordoned() && !node.is_held())
            }
            OperatorTrigger::Eviction => self.asked_for.contains(&pod.uid),
        };
        let are_ready = store.pods_of(workload).all(|pod| pod.ready);
        let next = store.pods_of(workload).find(|pod| are_ready && has_to_move(pod)).map(|pod| pod.key.clone());
        if let Some(key) = next {
            store.delete_pod(&key);
        }
        store.enqueue_after(RECONCILE_EVERY, WorkItem::RunOperator(workload.clone()));
    }
}
