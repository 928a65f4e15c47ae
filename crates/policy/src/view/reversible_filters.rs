//! The scheduler's filters, with changes that can be undone. That costs far less than a copy of the cluster.

use std::ops::Deref;

use rustc_hash::FxHashMap;
use tenon_model::{Host, Name, Shape};
use tenon_solver::SchedulerFilters;

/// It dereferences to the filters as they are now.
#[derive(Debug)]
pub(super) struct ReversibleFilters {
    filters: SchedulerFilters,
    /// The index of each of the original hosts.
    indices: FxHashMap<Name, usize>,
    /// Every change so far, after the index of its host.
    log: Vec<(usize, HostChange)>,
    /// How many of those each host has.
    changes: Vec<u32>,
}

#[derive(Debug)]
enum HostChange {
    Added,
    Placed(Shape),
    /// With the host that was there before.
    Replaced(Box<Host>),
}

/// A state to go back to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checkpoint(usize);

impl ReversibleFilters {
    pub(super) fn new(hosts: Vec<Host>) -> Self {
        let indices = hosts.iter().enumerate().rev().map(|(index, host)| (host.name.clone(), index)).collect();
        Self { indices, log: Vec::new(), changes: vec![0; hosts.len()], filters: SchedulerFilters::new(hosts) }
    }

    /// The index of the original host called `name`.
    pub(super) fn index_of(&self, name: &Name) -> Option<usize> {
        self.indices.get(name).copied()
    }

    /// Whether the original host called `name` has been changed.
    pub(super) fn is_changed(&self, name: &Name) -> bool {
        self.index_of(name).is_some_and(|index| self.changes[index] > 0)
    }

    /// Adds a host, and returns its index.
    pub(super) fn add_host(&mut self, host: Host) -> usize {
        let index = self.filters.add_host(host);
        self.changes.resize(index + 1, 0);
        self.record(index, HostChange::Added);
        index
    }

    pub(super) fn place(&mut self, shape: &Shape, index: usize) {
        self.filters.place(shape, index);
        self.record(index, HostChange::Placed(shape.clone()));
    }

    pub(super) fn replace(&mut self, index: usize, host: Host) {
        let before = self.filters.replace(index, host);
        self.record(index, HostChange::Replaced(Box::new(before)));
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.log.len())
    }

    /// Undoes every change since `checkpoint`.
    pub(super) fn roll_back(&mut self, checkpoint: Checkpoint) {
        for (index, change) in self.log.drain(checkpoint.0..).rev() {
            self.changes[index] -= 1;
            match change {
                HostChange::Added => self.filters.truncate(index),
                HostChange::Placed(shape) => self.filters.undo_place(&shape, index),
                HostChange::Replaced(before) => drop(self.filters.replace(index, *before)),
            }
        }
    }

    fn record(&mut self, index: usize, change: HostChange) {
        self.changes[index] += 1;
        self.log.push((index, change));
    }
}

impl Deref for ReversibleFilters {
    type Target = SchedulerFilters;

    fn deref(&self) -> &SchedulerFilters {
        &self.filters
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::{HostPort, PodSpec, fixture};

    use super::*;

    #[test]
    fn rolling_back_restores_the_hosts_their_room_and_their_ports() {
        let host =
            |name: &str| Host { name: name.into(), allocatable: fixture::resources("cpu=2 pods=9"), ..Host::default() };
        let host_ports = vec![HostPort { port: 80, protocol: "TCP".into(), address: None }];
        let pod = Shape::from(PodSpec { host_ports, ..fixture::pod("web", "cpu=1") });
        let mut filters = ReversibleFilters::new(vec![host("a"), host("b")]);
        filters.place(&pod, 0);
        let (checkpoint, before) = (filters.checkpoint(), filters.hosts().to_vec());

        filters.replace(0, host("a"));
        let added = filters.add_host(host("c"));
        for index in [0, 1, added] {
            filters.place(&pod, index);
        }
        filters.roll_back(checkpoint);

        assert_eq!(filters.hosts(), before);
        assert_eq!([0, 1].map(|index| filters.has_room_for(&pod, index)), [false, true]);
        assert_eq!([0, 1, added].map(filters.pods_by_host(&pod)), [1, 0, 0]);
        assert_eq!(["a", "b"].map(|name| filters.is_changed(&name.into())), [true, false]);
    }
}
