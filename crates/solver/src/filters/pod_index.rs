//! Where the pods of each shape are, so that a selector is tested once for a shape and not once for a pod.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenon_model::{Host, Name, Operator, PodSelector, Shape, Workload};

/// The pods of one shape on one host.
#[derive(Clone, Copy, Debug)]
pub(super) struct PodsOnHost {
    pub host: usize,
    /// How many are not terminating. It may be zero.
    pub live: u32,
}

/// The pods of one shape, in the order of their hosts.
type PodsByHost = Vec<PodsOnHost>;

/// A shape keeps its index in `shapes` for good, even with no pods. The hash maps are never iterated.
#[derive(Clone, Debug, Default)]
pub(super) struct PodsByShape {
    shapes: Vec<(Shape, PodsByHost)>,
    indices: FxHashMap<Shape, usize>,
    by_namespace: FxHashMap<Name, Vec<usize>>,
    by_label: FxHashMap<(Name, Name), Vec<usize>>,
    by_workload: FxHashMap<Workload, Vec<usize>>,
    /// The shapes with anti-affinity, the only rule by which a running pod restricts other pods.
    with_anti_affinity: BTreeSet<Shape>,
    /// Those of them whose anti-affinity selects each shape, as far as that has been asked.
    repelling: RefCell<FxHashMap<Shape, Arc<[usize]>>>,
    /// The shapes that each selector selects, as far as that has been asked.
    selections: RefCell<FxHashMap<PodSelector, Selection>>,
}

#[derive(Clone, Debug)]
struct Selection {
    shapes: Arc<[usize]>,
    /// How many shapes there were when it was made.
    among: usize,
}

impl PodsByShape {
    /// Adds `live` more pods of `shape` on the host at `index`. Zero stands for a terminating pod.
    pub(super) fn add(&mut self, shape: &Shape, index: usize, live: u32) {
        let known = self.indices.get(shape).copied().unwrap_or_else(|| self.add_shape(shape));
        let hosts = &mut self.shapes[known].1;
        match position(hosts, index) {
            Ok(position) => hosts[position].live += live,
            Err(position) => hosts.insert(position, PodsOnHost { host: index, live }),
        }
    }

    /// Forgets a pod of `shape` that `host`, which is at `index`, no longer has.
    pub(super) fn remove_one(&mut self, shape: &Shape, host: &Host, index: usize) {
        let hosts = &mut self.shapes[self.indices[shape]].1;
        match position(hosts, index) {
            Ok(position) if hosts[position].live > 1 || host.terminating.contains(shape) => hosts[position].live -= 1,
            Ok(position) => _ = hosts.remove(position),
            Err(_) => {}
        }
    }

    fn add_shape(&mut self, shape: &Shape) -> usize {
        let index = self.shapes.len();
        if !shape.anti_affinity.is_empty() {
            self.with_anti_affinity.insert(shape.clone());
            self.repelling.get_mut().clear();
        }
        shape
            .labels
            .iter()
            .for_each(|(key, value)| self.by_label.entry((key.clone(), value.clone())).or_default().push(index));
        self.by_workload.entry(shape.workload.clone()).or_default().push(index);
        self.by_namespace.entry(shape.namespace().clone()).or_default().push(index);
        self.indices.insert(shape.clone(), index);
        self.shapes.push((shape.clone(), PodsByHost::new()));
        index
    }

    /// Adds the pods of `host`, which is at `index`.
    pub(super) fn add_host(&mut self, host: &Host, index: usize) {
        host.pods.iter().filter(|(_, count)| *count > 0).for_each(|(shape, count)| self.add(shape, index, *count));
        host.terminating.iter().for_each(|shape| self.add(shape, index, 0));
    }

    /// Undoes [`Self::add_host`].
    pub(super) fn remove_host(&mut self, host: &Host, index: usize) {
        for known in host.occupants().filter_map(|(shape, _)| self.indices.get(shape)) {
            let hosts = &mut self.shapes[*known].1;
            if let Ok(position) = position(hosts, index) {
                hosts.remove(position);
            }
        }
    }

    /// The pods that `selector` selects.
    pub(super) fn selected<'a>(
        &'a self,
        selector: &PodSelector,
    ) -> impl Iterator<Item = (&'a Shape, PodsOnHost)> + use<'a> {
        let selection = self.selection(selector);
        let shapes = (0..selection.len()).map(move |position| &self.shapes[selection[position]]);
        shapes.flat_map(|(shape, hosts)| hosts.iter().map(move |&found| (shape, found)))
    }

    fn selection(&self, selector: &PodSelector) -> Arc<[usize]> {
        let (mut selections, among) = (self.selections.borrow_mut(), self.shapes.len());
        let is_selected = |index: &usize| selector.matches(&self.shapes[*index].0);
        let shapes: Arc<[usize]> = match selections.get(selector) {
            Some(known) if known.among == among => return known.shapes.clone(),
            Some(known) => known.shapes.iter().copied().chain((known.among..among).filter(is_selected)).collect(),
            None if let Some(labelled) = self.with_required_label(selector) => {
                labelled.iter().copied().filter(is_selected).collect()
            }
            None if selector.namespace_selector.is_some() => (0..among).filter(is_selected).collect(),
            None => {
                let namespaces = selector.namespaces.iter().filter_map(|namespace| self.by_namespace.get(namespace));
                namespaces.flatten().copied().filter(is_selected).collect()
            }
        };
        selections.insert(selector.clone(), Selection { shapes: shapes.clone(), among });
        shapes
    }

    /// The shapes that have the rarest of the labels that `selector` requires, if it requires any.
    fn with_required_label(&self, selector: &PodSelector) -> Option<&[usize]> {
        let requirements = selector.labels.iter().flat_map(|labels| &labels.0).filter(|it| it.operator == Operator::In);
        let labels = requirements.filter_map(|it| Some((it.key.clone(), it.values.iter().exactly_one().ok()?.clone())));
        labels.map(|label| self.by_label.get(&label).map_or(&[][..], Vec::as_slice)).min_by_key(|shapes| shapes.len())
    }

    /// The shapes that have anti-affinity to `pod`.
    pub(super) fn repelling<'a>(&'a self, pod: &Shape) -> impl Iterator<Item = &'a Shape> + use<'a> {
        let repels = |other: &&Shape| other.anti_affinity.iter().any(|term| term.selector.matches(pod));
        let find = || self.with_anti_affinity.iter().filter(repels).map(|other| self.indices[other]).collect();
        let found = self.repelling.borrow_mut().entry(pod.clone()).or_insert_with(find).clone();
        (0..found.len()).map(move |position| &self.shapes[found[position]].0)
    }

    /// The pods that differ from `shape` in their labels at most, as the replicas of a StatefulSet do.
    pub(super) fn replicas_of<'a>(&'a self, shape: &'a Shape) -> impl Iterator<Item = PodsOnHost> {
        let shapes = self.shapes_of(&shape.workload);
        shapes.filter(|(other, _)| other.digest() == shape.digest()).flat_map(|(_, hosts)| hosts.iter().copied())
    }

    /// The pods of `workload`.
    pub(super) fn of_workload<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = PodsOnHost> {
        self.shapes_of(workload).flat_map(|(_, hosts)| hosts.iter().copied())
    }

    /// The pods of `shape`.
    pub(super) fn of<'a>(&'a self, shape: &Shape) -> impl Iterator<Item = PodsOnHost> + use<'a> {
        self.hosts_of(shape).iter().copied()
    }

    /// A function that says how many pods of `shape` that are not terminating the host at an index has.
    pub(super) fn pods_by_host<'a>(&'a self, shape: &Shape) -> impl Fn(usize) -> u32 + use<'a> {
        let hosts = self.hosts_of(shape);
        move |index| position(hosts, index).map_or(0, |position| hosts[position].live)
    }

    fn hosts_of(&self, shape: &Shape) -> &[PodsOnHost] {
        self.indices.get(shape).map_or(&[], |&index| &self.shapes[index].1)
    }

    fn shapes_of<'a>(&'a self, workload: &Workload) -> impl Iterator<Item = &'a (Shape, PodsByHost)> + use<'a> {
        self.by_workload.get(workload).into_iter().flatten().map(|&index| &self.shapes[index])
    }
}

/// Where in `hosts` the host at `index` is, or would be.
fn position(hosts: &[PodsOnHost], index: usize) -> Result<usize, usize> {
    hosts.binary_search_by_key(&index, |it| it.host)
}
