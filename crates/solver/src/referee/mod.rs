//! kube-scheduler's filters, applied pod by pod. They share no logic with the packer, so they can judge its plans.
//!
//! The same judgement guards each binding that tenon makes, and is the simulated scheduler's.

mod check;
mod pre_filter;
#[cfg(test)]
mod tests;
mod topology;
mod whereabouts;

pub use check::{Step, check};
pub use pre_filter::{FilterFailure, PreFilterState};
use tenon_model::{Host, Resources, Shape};
use topology::Topology;
use whereabouts::Whereabouts;

/// A cluster as the scheduler sees it.
#[derive(Clone, Debug, Default)]
pub struct SchedulerFilters {
    hosts: Vec<Host>,
    rooms: Vec<Resources>,
    whereabouts: Whereabouts,
    topology: Topology,
}

impl SchedulerFilters {
    /// A cluster of these hosts, which keep their indices.
    pub fn new(hosts: Vec<Host>) -> Self {
        let mut referee = Self::default();
        for host in hosts {
            referee.add_host(host);
        }
        referee
    }

    /// The hosts, with the pods that have been placed since.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// What is left on `host`.
    pub fn room(&self, host: usize) -> &Resources {
        &self.rooms[host]
    }

    /// Adds a host, and returns its index.
    pub fn add_host(&mut self, host: Host) -> usize {
        let index = self.hosts.len();
        self.whereabouts.note_all(&host, index);
        self.topology.note(&host, index);
        self.rooms.push(host.room());
        self.hosts.push(host);
        index
    }

    /// Takes the hosts from index `count` on away.
    pub fn truncate(&mut self, count: usize) {
        for (index, host) in self.hosts.iter().enumerate().skip(count) {
            self.whereabouts.forget_all(host, index);
            self.topology.forget(host, index);
        }
        self.hosts.truncate(count);
        self.rooms.truncate(count);
    }

    /// Puts one pod on `host`, whether or not it may go there.
    pub fn place(&mut self, shape: &Shape, host: usize) {
        self.hosts[host].add(shape, 1);
        self.rooms[host] -= &shape.requests;
        self.whereabouts.note(shape, host, 1);
    }

    /// Puts `host` in the place of the one at `index`, and returns that one.
    pub fn replace(&mut self, index: usize, host: Host) -> Host {
        self.whereabouts.forget_all(&self.hosts[index], index);
        self.whereabouts.note_all(&host, index);
        self.topology.forget(&self.hosts[index], index);
        self.topology.note(&host, index);
        self.rooms[index] = host.room();
        std::mem::replace(&mut self.hosts[index], host)
    }

    /// Surveys the cluster for one pod, after which any host can be asked about cheaply.
    pub fn pre_filter<'a>(&'a self, shape: &'a Shape) -> PreFilterState<'a> {
        PreFilterState::new(self, shape)
    }
}
