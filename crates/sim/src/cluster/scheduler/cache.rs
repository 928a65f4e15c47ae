//! The nodes and bound pods as the scheduler sees them: what its watches have reported, and what it has bound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_model::{Host, Name, Node, Pod, Shape};
use tenon_solver::SchedulerFilters;

#[derive(Debug, PartialEq)]
struct CachedPod {
    shape: Shape,
    terminating: bool,
}

#[derive(Debug, Default)]
pub(super) struct SchedulerCache {
    filters: SchedulerFilters,
    /// Each node's index among the filters' hosts.
    index: BTreeMap<Name, usize>,
    nodes: BTreeMap<Name, Arc<Node>>,
    /// By node, and then by UID. The node may be one that has not been reported.
    pods: BTreeMap<Name, BTreeMap<Name, CachedPod>>,
    node_by_uid: BTreeMap<Name, Name>,
    /// The nodes whose hosts are out of date. They are rebuilt only when a pod is to be scheduled.
    changed: BTreeSet<Name>,
}

impl SchedulerCache {
    /// Stores `node`, and returns whether anything that the filters read has changed.
    pub(super) fn update_node(&mut self, node: &Arc<Node>) -> bool {
        let old = self.nodes.insert(node.meta.name.clone(), node.clone());
        let is_changed = old.is_none_or(|old| {
            old.taints != node.taints || old.allocatable != node.allocatable || old.labels != node.labels
        });
        self.changed.extend(is_changed.then(|| node.meta.name.clone()));
        is_changed
    }

    pub(super) fn remove_node(&mut self, name: &Name) {
        self.nodes.remove(name);
        self.changed.insert(name.clone());
    }

    /// Stores that `pod` is on `node`, and returns whether anything that the filters read has changed.
    pub(super) fn update_pod(&mut self, pod: &Pod, node: &Name) -> bool {
        let cached = CachedPod { shape: pod.shape.clone(), terminating: pod.is_deleting() };
        let pods = self.pods.entry(node.clone()).or_default();
        if pods.get(&pod.uid) == Some(&cached) {
            return false;
        }
        let is_new = pods.insert(pod.uid.clone(), cached).is_none();
        self.node_by_uid.insert(pod.uid.clone(), node.clone());
        match self.index.get(node).filter(|_| is_new && !pod.is_deleting()) {
            Some(&host) => self.filters.place(&pod.shape, host),
            None => drop(self.changed.insert(node.clone())),
        }
        true
    }

    /// Forgets a pod, and returns whether it was on a node.
    pub(super) fn remove_pod(&mut self, uid: &Name) -> bool {
        let Some(node) = self.node_by_uid.remove(uid) else { return false };
        self.pods.entry(node.clone()).or_default().remove(uid);
        self.changed.insert(node);
        true
    }

    pub(super) fn has_pod(&self, uid: &Name) -> bool {
        self.node_by_uid.contains_key(uid)
    }

    /// The filters as of the last [`Self::refresh`].
    pub(super) fn filters(&self) -> &SchedulerFilters {
        &self.filters
    }

    pub(super) fn index_of(&self, node: &Name) -> Option<usize> {
        self.index.get(node).copied()
    }

    /// Rebuilds the hosts that are out of date.
    pub(super) fn refresh(&mut self) {
        while let Some(name) = self.changed.pop_first() {
            match (self.host(&name), self.index_of(&name)) {
                (Some(host), Some(index)) => drop(self.filters.replace(index, host)),
                (Some(host), None) => drop(self.index.insert(name, self.filters.add_host(host))),
                (None, Some(index)) => self.swap_remove(&name, index),
                (None, None) => {}
            }
        }
    }

    fn host(&self, name: &Name) -> Option<Host> {
        let mut host = Host::of(self.nodes.get(name)?);
        for CachedPod { shape, terminating } in self.pods.get(name).into_iter().flat_map(BTreeMap::values) {
            if *terminating { host.terminating.push(shape.clone()) } else { host.add(shape, 1) }
        }
        Some(host)
    }

    fn swap_remove(&mut self, name: &Name, index: usize) {
        let last = self.filters.hosts().len() - 1;
        let moved = self.filters.hosts()[last].clone();
        self.index.insert(moved.name.clone(), index);
        self.filters.replace(index, moved);
        self.filters.truncate(last);
        self.index.remove(name);
    }
}
