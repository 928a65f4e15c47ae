//! The API server's storage: the objects, the indices and caches derived from them, and the work that a change causes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::channel::mpsc::UnboundedReceiver;
use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Change, Key, Meta, Name, Node, Pod, Subject, Version, Workload};

use super::scheduler_cache::SchedulerCache;
use super::state::State;
use super::watch::Watches;
use super::work_queue::{WorkItem, WorkQueue};

/// How long after a change in the cluster the scheduler tries unschedulable pods again.
const SCHEDULER_BACKOFF: SignedDuration = SignedDuration::from_secs(1);
/// How long pods stay after their node is gone.
pub(super) const POD_GC_DELAY: SignedDuration = SignedDuration::from_secs(40);

/// The cluster's objects. Every write goes through [`ObjectStore::commit`].
pub(crate) struct ObjectStore {
    pub(crate) state: State,
    pub(crate) watches: Watches,
    /// Every change so far, from which any earlier state can be rebuilt.
    pub(crate) journal: Vec<(Timestamp, Change)>,
    /// The pod, node or Machine that changed last, and when.
    pub(crate) last_change: Option<(Timestamp, Subject)>,
    pub(super) now: Timestamp,
    pub(super) rng: ChaCha8Rng,
    pub(super) queue: WorkQueue,
    pub(super) pod_records: BTreeMap<Key, PodRecord>,
    /// Dropped by any change that cannot be applied to it, and rebuilt when the scheduler next needs it.
    pub(super) scheduler_cache: Option<SchedulerCache>,
    version: u64,
    /// The pods by the node that they are bound to. Unbound pods are under `None`.
    by_node: BTreeMap<Option<Name>, BTreeSet<Key>>,
    by_workload: BTreeMap<Workload, BTreeSet<Key>>,
    /// The UIDs of the nodes that have ever had a workload pod.
    used_nodes: BTreeSet<Name>,
}

/// What the controllers need to know about a pod that [`Pod`] does not hold.
#[derive(Clone, Debug, Default)]
pub(super) struct PodRecord {
    /// The revision of its controller's template that it was created from.
    pub(super) revision: u32,
    /// The node that a DaemonSet created it for.
    pub(super) target_node: Option<Name>,
    /// When it last became Ready.
    pub(super) ready_since: Option<Timestamp>,
}

impl ObjectStore {
    pub(super) fn new(now: Timestamp, seed: u64) -> Self {
        Self {
            state: State::default(),
            watches: Watches::default(),
            journal: Vec::new(),
            last_change: None,
            now,
            rng: ChaCha8Rng::seed_from_u64(seed),
            queue: WorkQueue::default(),
            pod_records: BTreeMap::new(),
            scheduler_cache: None,
            version: 0,
            by_node: BTreeMap::new(),
            by_workload: BTreeMap::new(),
            used_nodes: BTreeSet::new(),
        }
    }

    pub(crate) fn watch(&mut self) -> UnboundedReceiver<Change> {
        self.watches.open(self.state.listing(), self.now)
    }

    pub(crate) fn pods_on(&self, node: &Name) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.pods_at(self.by_node.get(&Some(node.clone())))
    }

    pub(crate) fn pods_of(&self, workload: &Workload) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.pods_at(self.by_workload.get(workload))
    }

    /// Whether a workload pod has ever been bound to `node`.
    pub(crate) fn has_been_used(&self, node: &Node) -> bool {
        self.used_nodes.contains(&node.meta.uid)
    }

    pub(super) fn unbound_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods_at(self.by_node.get(&None))
    }

    fn pods_at<'a>(&'a self, keys: Option<&'a BTreeSet<Key>>) -> impl Iterator<Item = &'a Arc<Pod>> {
        keys.into_iter().flatten().map(|key| &self.state.pods[key])
    }

    pub(super) fn budgets_covering(&self, pod: &Pod) -> Vec<Key> {
        self.state.budgets.values().filter(|budget| budget.covers(pod)).map(|budget| budget.key.clone()).collect()
    }

    pub(super) fn enqueue_at(&mut self, time: Timestamp, item: WorkItem) {
        self.queue.add(time, item);
    }

    pub(super) fn enqueue_after(&mut self, delay: SignedDuration, item: WorkItem) {
        self.queue.add(self.now + delay, item);
    }

    pub(super) fn enqueue(&mut self, item: WorkItem) {
        self.queue.add(self.now, item);
    }

    /// Stores a change, sends it to the watches, and queues the work that follows from it.
    pub(super) fn commit(&mut self, change: Change) {
        match &change {
            Change::Pod(pod) => self.on_pod_change(&pod.key, Some(pod)),
            Change::PodRemoved(key, _) => self.on_pod_change(key, None),
            Change::Node(node) => self.on_node_change(&node.meta.name),
            Change::NodeRemoved(name, _) => {
                self.on_node_change(name);
                self.enqueue_after(POD_GC_DELAY, WorkItem::CollectPods(name.clone()));
            }
            _ => {}
        }
        match &change {
            Change::Pod(pod) => self.last_change = Some((self.now, Subject::from(&**pod))),
            Change::Node(node) => self.last_change = Some((self.now, Subject::from(&**node))),
            Change::Machine(machine) => self.last_change = Some((self.now, Subject::from(&**machine))),
            _ => {}
        }
        self.watches.broadcast(&change, self.now);
        self.journal.push((self.now, change.clone()));
        self.state.apply(change);
    }

    fn on_node_change(&mut self, name: &Name) {
        self.scheduler_cache = None;
        self.enqueue(WorkItem::ReconcileDaemonSets(name.clone()));
        self.enqueue_after(SCHEDULER_BACKOFF, WorkItem::Schedule);
    }

    fn on_pod_change(&mut self, key: &Key, new: Option<&Arc<Pod>>) {
        let old = self.state.pods.get(key).cloned();
        let Some(pod) = new.or(old.as_ref()) else { return };
        let placement = |pod: &Pod| (pod.node().cloned(), pod.is_deleting());
        let (from, to) = (old.as_deref().map(placement), new.map(|new| placement(new)));
        if from != to {
            if let Some((node, _)) = &from {
                self.by_node.entry(node.clone()).or_default().remove(key);
            }
            if let Some((node, _)) = &to {
                self.by_node.entry(node.clone()).or_default().insert(key.clone());
            }
            let node = pod.node().filter(|_| !pod.shape.is_node_bound()).and_then(|name| self.state.nodes.get(name));
            self.used_nodes.extend(node.map(|node| node.meta.uid.clone()));
            match (&from, &to, &mut self.scheduler_cache) {
                (Some((Some(_), _)), _, cache) => *cache = None,
                (_, Some((Some(node), _)), Some(cache)) => cache.place(&pod.shape, node),
                _ => {}
            }
            self.enqueue_after(
                if old.is_none() { SignedDuration::ZERO } else { SCHEDULER_BACKOFF },
                WorkItem::Schedule,
            );
        }
        let siblings = self.by_workload.entry(pod.shape.workload.clone()).or_default();
        if new.is_some() {
            siblings.insert(key.clone());
        } else {
            siblings.remove(key);
            if let Some(node) = self.pod_records.remove(key).and_then(|record| record.target_node) {
                self.enqueue(WorkItem::ReconcileDaemonSets(node));
            }
        }
        self.enqueue(WorkItem::Reconcile(pod.shape.workload.clone()));
        for budget in self.budgets_covering(pod) {
            self.enqueue(WorkItem::UpdateBudget(budget));
        }
    }

    pub(super) fn edit_pod(&mut self, key: &Key, edit: impl FnOnce(&mut Pod)) {
        let Some(old) = self.state.pods.get(key) else { return };
        let mut pod = Pod::clone(old);
        edit(&mut pod);
        if pod != **old {
            self.commit(Change::Pod(Arc::new(pod)));
        }
    }

    pub(super) fn edit_node(&mut self, name: &Name, edit: impl FnOnce(&mut Node)) {
        let Some(old) = self.state.nodes.get(name) else { return };
        let mut node = Node::clone(old);
        edit(&mut node);
        if node.meta.deleting && !node.finalizer {
            self.commit(Change::NodeRemoved(node.meta.name, node.meta.uid));
        } else if node != **old {
            node.meta.version = self.next_version();
            self.commit(Change::Node(Arc::new(node)));
        }
    }

    pub(super) fn next_version(&mut self) -> Version {
        self.version += 1;
        Version(self.version)
    }

    pub(super) fn new_uid(&mut self) -> Name {
        format!("{:016x}", self.rng.random::<u64>()).into()
    }

    pub(super) fn new_meta(&mut self, name: &Name) -> Meta {
        let (uid, version) = (self.new_uid(), self.next_version());
        Meta { name: name.clone(), uid, version, created: self.now, deleting: false }
    }
}
