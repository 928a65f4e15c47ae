//! Where the pods of each shape are, so that a selector is tested once for a shape and not once for a pod.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Host, Name, PodSelector, Shape};

/// The pods of one shape on one host.
#[derive(Clone, Copy, Debug)]
pub(super) struct Presence {
    pub host: usize,
    /// How many are not being deleted, which may be none.
    pub live: u32,
}

/// By host, the live pods of a shape that has some pod there.
type Hosts = BTreeMap<usize, u32>;

#[derive(Clone, Debug, Default)]
pub(super) struct Whereabouts {
    by_namespace: BTreeMap<Name, BTreeMap<Shape, Hosts>>,
    /// The shapes with anti-affinity, which is the one rule of theirs that binds other pods.
    wary: BTreeSet<Shape>,
}

impl Whereabouts {
    /// Notes `live` more pods of `shape` on the host at `index`. Zero stands for one that is being deleted.
    pub(super) fn note(&mut self, shape: &Shape, index: usize, live: u32) {
        if !shape.anti_affinity.is_empty() {
            self.wary.insert(shape.clone());
        }
        let shapes = self.by_namespace.entry(shape.namespace().clone()).or_default();
        *shapes.entry(shape.clone()).or_default().entry(index).or_default() += live;
    }

    /// Notes the pods of `host`, which is at `index`.
    pub(super) fn note_all(&mut self, host: &Host, index: usize) {
        host.pods.iter().filter(|(_, count)| *count > 0).for_each(|(shape, count)| self.note(shape, index, *count));
        host.terminating.iter().for_each(|shape| self.note(shape, index, 0));
    }

    /// Undoes [`Self::note_all`].
    pub(super) fn forget_all(&mut self, host: &Host, index: usize) {
        for (shape, _) in host.occupants() {
            let hosts = self.by_namespace.get_mut(shape.namespace()).and_then(|shapes| shapes.get_mut(shape));
            hosts.and_then(|hosts| hosts.remove(&index));
        }
    }

    /// The pods that `selector` selects.
    pub(super) fn selected<'a>(&'a self, selector: &'a PodSelector) -> impl Iterator<Item = (&'a Shape, Presence)> {
        let may_select = |namespace| selector.namespace_selector.is_some() || selector.namespaces.contains(namespace);
        let shapes = self.by_namespace.iter().filter(move |&(namespace, _)| may_select(namespace));
        let selected = shapes.flat_map(|(_, shapes)| shapes).filter(|(shape, _)| selector.matches(shape));
        selected.flat_map(|(shape, hosts)| presences(hosts).map(move |presence| (shape, presence)))
    }

    /// The shapes that have anti-affinity.
    pub(super) fn wary(&self) -> impl Iterator<Item = &Shape> {
        self.wary.iter()
    }

    /// The pods of `shape`.
    pub(super) fn of<'a>(&'a self, shape: &Shape) -> impl Iterator<Item = Presence> + use<'a> {
        self.by_namespace.get(shape.namespace()).and_then(|shapes| shapes.get(shape)).into_iter().flat_map(presences)
    }
}

fn presences(hosts: &Hosts) -> impl Iterator<Item = Presence> {
    hosts.iter().map(|(&host, &live)| Presence { host, live })
}
