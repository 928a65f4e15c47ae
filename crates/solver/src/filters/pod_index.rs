//! Where the pods of each shape are, so that a selector is tested once for a shape and not once for a pod.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Host, Name, PodSelector, Shape, Workload};

/// The pods of one shape on one host.
#[derive(Clone, Copy, Debug)]
pub(super) struct PodsOnHost {
    pub host: usize,
    /// How many are not terminating. It may be zero.
    pub live: u32,
}

/// For each host that has pods of one shape, how many of them are not terminating.
type LivePodsByHost = BTreeMap<usize, u32>;

#[derive(Clone, Debug, Default)]
pub(super) struct PodsByShape {
    by_namespace: BTreeMap<Name, BTreeMap<Shape, LivePodsByHost>>,
    /// The shapes with anti-affinity, the only rule by which a running pod restricts other pods.
    with_anti_affinity: BTreeSet<Shape>,
}

impl PodsByShape {
    /// Adds `live` more pods of `shape` on the host at `index`. Zero stands for a terminating pod.
    pub(super) fn add(&mut self, shape: &Shape, index: usize, live: u32) {
        if !shape.anti_affinity.is_empty() {
            self.with_anti_affinity.insert(shape.clone());
        }
        let shapes = self.by_namespace.entry(shape.namespace().clone()).or_default();
        *shapes.entry(shape.clone()).or_default().entry(index).or_default() += live;
    }

    /// Adds the pods of `host`, which is at `index`.
    pub(super) fn add_host(&mut self, host: &Host, index: usize) {
        host.pods.iter().filter(|(_, count)| *count > 0).for_each(|(shape, count)| self.add(shape, index, *count));
        host.terminating.iter().for_each(|shape| self.add(shape, index, 0));
    }

    /// Undoes [`Self::add_host`].
    pub(super) fn remove_host(&mut self, host: &Host, index: usize) {
        for (shape, _) in host.occupants() {
            let hosts = self.by_namespace.get_mut(shape.namespace()).and_then(|shapes| shapes.get_mut(shape));
            hosts.and_then(|hosts| hosts.remove(&index));
        }
    }

    /// The pods that `selector` selects.
    pub(super) fn selected<'a>(&'a self, selector: &'a PodSelector) -> impl Iterator<Item = (&'a Shape, PodsOnHost)> {
        let may_select = |namespace| selector.namespace_selector.is_some() || selector.namespaces.contains(namespace);
        let shapes = self.by_namespace.iter().filter(move |&(namespace, _)| may_select(namespace));
        let selected = shapes.flat_map(|(_, shapes)| shapes).filter(|(shape, _)| selector.matches(shape));
        selected.flat_map(|(shape, hosts)| on_each_host(hosts).map(move |found| (shape, found)))
    }

    /// The shapes that have anti-affinity.
    pub(super) fn with_anti_affinity(&self) -> impl Iterator<Item = &Shape> {
        self.with_anti_affinity.iter()
    }

    /// The pods that differ from `shape` in their labels at most, as the replicas of a StatefulSet do.
    pub(super) fn replicas_of<'a>(&'a self, shape: &'a Shape) -> impl Iterator<Item = PodsOnHost> {
        let shapes = self.by_namespace.get(shape.namespace()).into_iter().flatten();
        shapes.filter(|(other, _)| other.digest() == shape.digest()).flat_map(|(_, hosts)| on_each_host(hosts))
    }

    /// The pods of `workload`.
    pub(super) fn of_workload<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = PodsOnHost> {
        let shapes = self.by_namespace.get(&workload.key.namespace).into_iter().flatten();
        shapes.filter(move |(shape, _)| shape.workload == *workload).flat_map(|(_, hosts)| on_each_host(hosts))
    }

    /// The pods of `shape`.
    pub(super) fn of<'a>(&'a self, shape: &Shape) -> impl Iterator<Item = PodsOnHost> + use<'a> {
        self.by_namespace.get(shape.namespace()).and_then(|shapes| shapes.get(shape)).into_iter().flat_map(on_each_host)
    }
}

fn on_each_host(hosts: &LivePodsByHost) -> impl Iterator<Item = PodsOnHost> {
    hosts.iter().map(|(&host, &live)| PodsOnHost { host, live })
}
