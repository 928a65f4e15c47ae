//! The scheduling queue. A pod that fits nowhere waits for a change that may help it, and then for its backoff.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Key, Name, Node, Pod, Resources, Scheduling, Shape};

const INITIAL_BACKOFF: SignedDuration = SignedDuration::from_secs(1);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_secs(10);
/// How often the unschedulable pods are tried again although nothing has changed.
const FLUSH_PERIOD: SignedDuration = SignedDuration::from_mins(5);

/// What has changed in the cluster since the unschedulable pods were last looked at.
#[derive(Debug, Default)]
pub(super) struct ClusterEvents {
    /// A bound pod is gone, or a nomination has ended.
    pub(super) room_freed: bool,
    /// A pod was bound or began to terminate, or a node is gone.
    pub(super) topology_changed: bool,
    /// The nodes that are new or changed.
    pub(super) nodes: Vec<Arc<Node>>,
}

impl ClusterEvents {
    fn is_empty(&self) -> bool {
        !self.room_freed && !self.topology_changed && self.nodes.is_empty()
    }

    /// kube-scheduler's queueing hints.
    fn may_help(&self, Pod { shape, scheduling, .. }: &Pod) -> bool {
        let is_topological = !(shape.spreads.is_empty() && shape.affinity.is_empty() && shape.anti_affinity.is_empty());
        let may_take = |node: &Arc<Node>| match scheduling {
            Scheduling::Nominated(wanted) if *wanted == node.meta.name => true,
            _ => is_topological || !shape.is_node_bound() && shape.tolerates(&node.taints),
        };
        self.room_freed || self.topology_changed && is_topological || self.nodes.iter().any(may_take)
    }
}

#[derive(Debug)]
struct QueuedPod {
    pod: Arc<Pod>,
    /// The backoff after its last attempt, and when that ends.
    backoff: SignedDuration,
    backoff_until: Timestamp,
}

/// The unbound pods. The sets may name pods that have left the queue since.
#[derive(Debug, Default)]
pub(super) struct SchedulingQueue {
    pods: BTreeMap<Key, QueuedPod>,
    /// By priority, and then by age.
    active: BTreeSet<(Reverse<i32>, Timestamp, Key)>,
    backing_off: BTreeSet<(Timestamp, Key)>,
    unschedulable: BTreeSet<Key>,
    next_flush: Option<Timestamp>,
    /// The workload pods that are nominated to each node.
    nominated: BTreeMap<Name, BTreeMap<Key, Shape>>,
}

impl SchedulingQueue {
    /// Adds or updates an unbound pod, and returns whether that ends a nomination.
    pub(super) fn update(&mut self, pod: &Arc<Pod>, now: Timestamp) -> bool {
        let was_nominated = self.clear_nomination(&pod.key);
        let is_new = !self.pods.contains_key(&pod.key);
        let new = || QueuedPod { pod: pod.clone(), backoff: SignedDuration::ZERO, backoff_until: now };
        let queued = self.pods.entry(pod.key.clone()).or_insert_with(new);
        queued.pod = pod.clone();
        let mut is_nominated = false;
        if let Scheduling::Nominated(node) = &pod.scheduling
            && !pod.shape.is_node_bound()
        {
            self.nominated.entry(node.clone()).or_default().insert(pod.key.clone(), pod.shape.clone());
            is_nominated = true;
        }
        if is_new || is_nominated && self.unschedulable.remove(&pod.key) {
            self.backing_off.insert((queued.backoff_until, pod.key.clone()));
        }
        was_nominated
    }

    /// Removes a pod that is bound or gone, and returns whether it was nominated.
    pub(super) fn remove(&mut self, key: &Key, uid: &Name) -> bool {
        if self.pods.get(key).is_none_or(|queued| queued.pod.uid != *uid) {
            return false;
        }
        let was_nominated = self.clear_nomination(key);
        self.pods.remove(key);
        self.unschedulable.remove(key);
        was_nominated
    }

    fn clear_nomination(&mut self, key: &Key) -> bool {
        let Some(Scheduling::Nominated(node)) = self.pods.get(key).map(|queued| &queued.pod.scheduling) else {
            return false;
        };
        self.nominated.get_mut(node).is_some_and(|pods| pods.remove(key).is_some())
    }

    /// The room on `node` that `pod` has to leave to nominated pods of its own priority or higher.
    pub(super) fn reserved(&self, node: &Name, pod: &Pod) -> Resources {
        let others = self.nominated.get(node).into_iter().flatten().filter(|(key, _)| **key != pod.key);
        others.filter(|(_, other)| other.priority >= pod.shape.priority).map(|(_, other)| &other.requests).sum()
    }

    /// Has the unschedulable pods that `events` may help tried again after their backoff.
    pub(super) fn requeue(&mut self, events: &ClusterEvents) {
        if events.is_empty() {
            return;
        }
        for key in self.unschedulable.extract_if(.., |key| events.may_help(&self.pods[key].pod)) {
            self.backing_off.insert((self.pods[&key].backoff_until, key));
        }
    }

    /// The next pod to try.
    pub(super) fn pop(&mut self, now: Timestamp) -> Option<Arc<Pod>> {
        if self.next_flush.take_if(|due| *due <= now).is_some() {
            self.backing_off.extend(std::mem::take(&mut self.unschedulable).into_iter().map(|key| (now, key)));
        }
        for (_, key) in self.backing_off.extract_if(..(now + SignedDuration::from_nanos(1), Key::default()), |_| true) {
            let pod = self.pods.get(&key).map(|queued| &queued.pod);
            self.active.extend(pod.map(|pod| (Reverse(pod.shape.priority), pod.created, key)));
        }
        let mut keys = std::iter::from_fn(|| self.active.pop_first());
        keys.find_map(|(.., key)| Some(self.pods.get(&key)?.pod.clone()))
    }

    /// Takes back a pod that was popped and fits nowhere.
    pub(super) fn add_unschedulable(&mut self, key: &Key, now: Timestamp) {
        if let Some(queued) = self.pods.get_mut(key) {
            queued.backoff = (queued.backoff * 2).clamp(INITIAL_BACKOFF, MAX_BACKOFF);
            queued.backoff_until = now + queued.backoff;
            self.unschedulable.insert(key.clone());
            self.next_flush.get_or_insert(now + FLUSH_PERIOD);
        }
    }

    /// When there is next a pod to try, if nothing changes.
    pub(super) fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        let backoff = self.backing_off.first().map(|&(until, _)| until);
        if self.active.is_empty() { backoff.into_iter().chain(self.next_flush).min() } else { Some(now) }
    }
}
