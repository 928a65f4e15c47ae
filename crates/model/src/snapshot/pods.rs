//! The pods, indexed by where they are.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use imbl::OrdMap;
use jiff::Timestamp;

use crate::{Key, Name, Pod, Resource, Resources, Scheduling, Shape};

/// The pods that are bound or nominated to one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct NodePods {
    pods: BTreeMap<Key, Arc<Pod>>,
    /// What the bound ones request, for each namespace that has any.
    requests: Vec<(Name, Resources)>,
    /// When the daemon last saw a workload's pod come, start to go, or go.
    changed: Timestamp,
    /// The same, leaving out the pods of Jobs.
    changed_except_jobs: Timestamp,
    /// The latest pods of Jobs that have ended here, each with the time of its end.
    ended_jobs: VecDeque<(Timestamp, Shape)>,
}

/// The resources whose requests are added up over all pods.
const TOTALLED: [Resource; 2] = [Resource::Cpu, Resource::Memory];
/// How many ended pods of Jobs are remembered for each node.
const MAX_ENDED_JOBS: usize = 32;

impl NodePods {
    fn insert(&mut self, pod: &Arc<Pod>) {
        self.remove(&pod.key);
        self.pods.insert(pod.key.clone(), pod.clone());
        self.change_requests(pod, |total| *total += &pod.shape.requests);
    }

    fn remove(&mut self, key: &Key) {
        if let Some(pod) = self.pods.remove(key) {
            self.change_requests(&pod, |total| *total -= &pod.shape.requests);
        }
    }

    fn change_requests(&mut self, pod: &Pod, change: impl FnOnce(&mut Resources)) {
        if pod.node().is_some() {
            let known = self.requests.extract_if(.., |(namespace, _)| *namespace == pod.key.namespace).next();
            let mut entry = known.unwrap_or_else(|| (pod.key.namespace.clone(), Resources::default()));
            change(&mut entry.1);
            self.requests.extend(Some(entry).filter(|(_, total)| !total.is_empty()));
        }
    }

    fn record_change(&mut self, pod: &Pod, now: Timestamp) {
        if pod.is_job() {
            self.changed = now;
        } else if !pod.shape.is_node_bound() {
            (self.changed, self.changed_except_jobs) = (now, now);
        }
    }
}

/// A pod without a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unbound {
    /// The pod.
    pub pod: Arc<Pod>,
    /// When the daemon first saw it in its present state of scheduling.
    pub since: Timestamp,
    /// The API server has refused to bind it for tenon, so it is left to the scheduler.
    pub binding_refused: bool,
}

/// The pods of one shape that the scheduler has found no node for.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnschedulablePods {
    /// How many there are.
    pub count: u32,
    /// None of them became unschedulable after this.
    pub latest: Timestamp,
}

/// Every pod that has not finished.
#[derive(Clone, Debug, Default)]
pub struct PodIndex {
    all: OrdMap<Key, Arc<Pod>>,
    pub(super) by_node: OrdMap<Name, Arc<NodePods>>,
    pub(super) unbound: OrdMap<Key, Unbound>,
    unschedulable: OrdMap<Shape, UnschedulablePods>,
    /// The workloads' requests for [`TOTALLED`], in a type that no sum of them overflows.
    requested: [i128; TOTALLED.len()],
}

impl PodIndex {
    /// The pod called `key`.
    pub fn get(&self, key: &Key) -> Option<&Arc<Pod>> {
        self.all.get(key)
    }

    /// All of them, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.all.values()
    }

    /// Those of one namespace.
    pub fn in_namespace<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = &'a Arc<Pod>> {
        let from = self.all.range(Key::new(namespace.clone(), "")..);
        from.map(|(_, pod)| pod).take_while(move |pod| pod.key.namespace == *namespace)
    }

    /// Those that are not bound.
    pub fn unbound(&self) -> impl Iterator<Item = &Unbound> {
        self.unbound.values()
    }

    /// By shape, the workloads' pods that are unschedulable and are not being deleted.
    pub fn unschedulable(&self) -> impl Iterator<Item = (&Shape, &UnschedulablePods)> {
        self.unschedulable.iter()
    }

    /// The CPU and memory that the workloads' pods request, placed or not, unless they are being deleted.
    pub fn requested(&self) -> Resources {
        TOTALLED.into_iter().zip(self.requested.map(|total| i64::try_from(total).unwrap_or(i64::MAX))).collect()
    }

    /// Since when the pod called `key` has been as it is, if it is not bound.
    pub fn unbound_since(&self, key: &Key) -> Option<Timestamp> {
        self.unbound.get(key).map(|unbound| unbound.since)
    }

    /// Whether the API server has refused tenon's binding of the pod called `key`.
    pub fn is_binding_refused(&self, key: &Key) -> bool {
        self.unbound.get(key).is_some_and(|unbound| unbound.binding_refused)
    }

    /// Records that it has.
    pub fn refuse_binding(&mut self, pod: &Pod) {
        if let Some(unbound) = self.unbound.get_mut(&pod.key).filter(|unbound| unbound.pod.uid == pod.uid) {
            unbound.binding_refused = true;
        }
    }

    /// Those that are bound or nominated to `node`.
    pub fn on<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.by_node.get(node).into_iter().flat_map(|node_pods| node_pods.pods.values())
    }

    /// By namespace, what the pods that are bound to `node` request.
    pub fn requested_on(&self, node: &str) -> &[(Name, Resources)] {
        self.by_node.get(node).map_or(&[], |node_pods| &node_pods.requests)
    }

    /// When the workload on `node` last changed, if it has ever had pods.
    pub fn changed_on(&self, node: &str) -> Option<Timestamp> {
        self.by_node.get(node).map(|node_pods| node_pods.changed)
    }

    /// The same, leaving out the pods of Jobs.
    pub fn changed_except_jobs_on(&self, node: &str) -> Option<Timestamp> {
        self.by_node.get(node).map(|node_pods| node_pods.changed_except_jobs)
    }

    /// The latest pods of Jobs that have ended on `node`, each with the time of its end.
    pub fn ended_jobs_on<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a (Timestamp, Shape)> + use<'a> {
        self.by_node.get(node).into_iter().flat_map(|node_pods| &node_pods.ended_jobs)
    }

    /// Adds or replaces a pod. A binding and a deletion cannot be undone, so a version without one is out of date.
    pub(super) fn put(&mut self, mut pod: Arc<Pod>, now: Timestamp) {
        let known = self.all.get(&pod.key).filter(|known| known.uid == pod.uid).cloned();
        if let Some(known) = &known {
            if known.node().is_some() && pod.node().is_none() {
                Arc::make_mut(&mut pod).scheduling = known.scheduling.clone();
            }
            if known.is_deleting() && !pod.is_deleting() {
                Arc::make_mut(&mut pod).deleted_by = known.deleted_by;
            }
        }
        let binding_refused = known.is_some() && self.is_binding_refused(&pod.key);
        let unmoved = known.filter(|known| known.scheduling == pod.scheduling);
        match &unmoved {
            Some(known) => self.uncount(known),
            None => self.remove(&pod.key, now),
        }
        if let Some(node) = place(&pod) {
            let node_pods = Arc::make_mut(self.by_node.entry(node.clone()).or_default());
            if unmoved.is_none_or(|known| known.is_deleting() != pod.is_deleting()) {
                node_pods.record_change(&pod, now);
            }
            node_pods.insert(&pod);
        }
        if pod.node().is_none() {
            let since = self.unbound_since(&pod.key).unwrap_or(now);
            self.unbound.insert(pod.key.clone(), Unbound { pod: pod.clone(), since, binding_refused });
        }
        self.count(&pod);
        self.all.insert(pod.key.clone(), pod);
    }

    pub(super) fn remove(&mut self, key: &Key, now: Timestamp) {
        let Some(pod) = self.all.remove(key) else { return };
        self.uncount(&pod);
        self.unbound.remove(key);
        if let Some(node_pods) = place(&pod).and_then(|node| self.by_node.get_mut(node)).map(Arc::make_mut) {
            node_pods.remove(key);
            node_pods.record_change(&pod, now);
            if pod.is_job() && pod.node().is_some() {
                node_pods.ended_jobs.push_front((now, pod.shape.clone()));
                node_pods.ended_jobs.truncate(MAX_ENDED_JOBS);
            }
        }
    }

    /// Adds `pod` to the totals.
    fn count(&mut self, pod: &Pod) {
        if !is_counted(pod) {
            return;
        }
        self.add_requests(pod, 1);
        if pod.scheduling == Scheduling::Unschedulable {
            let since = self.unbound_since(&pod.key).unwrap_or_default();
            let alike = self.unschedulable.entry(pod.shape.clone()).or_default();
            *alike = UnschedulablePods { count: alike.count + 1, latest: alike.latest.max(since) };
        }
    }

    /// Undoes [`Self::count`].
    fn uncount(&mut self, pod: &Pod) {
        if !is_counted(pod) {
            return;
        }
        self.add_requests(pod, -1);
        if pod.scheduling == Scheduling::Unschedulable {
            match self.unschedulable.get_mut(&pod.shape) {
                Some(alike) if alike.count > 1 => alike.count -= 1,
                _ => drop(self.unschedulable.remove(&pod.shape)),
            }
        }
    }

    fn add_requests(&mut self, pod: &Pod, times: i128) {
        for (total, resource) in self.requested.iter_mut().zip(&TOTALLED) {
            *total += times * i128::from(pod.shape.requests.get(resource));
        }
    }

    /// Drops the record of a node that has no pods, and so has no need of one once it is gone.
    pub(super) fn forget_node(&mut self, node: &str) {
        if self.on(node).next().is_none() {
            self.by_node.remove(node);
        }
    }
}

fn is_counted(pod: &Pod) -> bool {
    !pod.is_deleting() && !pod.shape.is_node_bound()
}

fn place(pod: &Pod) -> Option<&Name> {
    match &pod.scheduling {
        Scheduling::Bound(node) | Scheduling::Nominated(node) => Some(node),
        Scheduling::Gated | Scheduling::Queued | Scheduling::Unschedulable => None,
    }
}
