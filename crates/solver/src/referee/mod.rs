//! kube-scheduler's filters, applied pod by pod. They share no logic with the packer, so they can judge its plans.
//!
//! The same judgement guards each binding that tenon makes, and is the simulated scheduler's.

mod check;
mod hearing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use check::{Step, check};
pub use hearing::{Hearing, Objection};
use tenon_model::{Host, Resources, Shape};

/// The pods of one shape on one host.
#[derive(Clone, Copy, Debug, Default)]
struct Presence {
    live: u32,
    terminating: u32,
}

/// A cluster as the scheduler sees it.
#[derive(Clone, Debug, Default)]
pub struct Referee {
    hosts: Vec<Host>,
    rooms: Vec<Resources>,
    /// Where each shape is, by host, so that a selector is tested once for a shape and not once for a pod.
    whereabouts: BTreeMap<Shape, BTreeMap<usize, Presence>>,
}

impl Referee {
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
        self.note_occupants(index, &host);
        self.rooms.push(host.room());
        self.hosts.push(host);
        index
    }

    /// Takes the hosts from index `count` on away.
    pub fn truncate(&mut self, count: usize) {
        for index in count..self.hosts.len() {
            self.replace(index, Host::default());
        }
        self.hosts.truncate(count);
        self.rooms.truncate(count);
    }

    /// Puts one pod on `host`, whether or not it may go there.
    pub fn place(&mut self, shape: &Shape, host: usize) {
        self.hosts[host].add(shape, 1);
        self.rooms[host] -= &shape.requests;
        self.presence(shape, host).live += 1;
    }

    /// Puts `host` in the place of the one at `index`, and returns that one.
    pub fn replace(&mut self, index: usize, host: Host) -> Host {
        for (shape, _) in self.hosts[index].occupants() {
            self.whereabouts.get_mut(shape).and_then(|hosts| hosts.remove(&index));
        }
        self.note_occupants(index, &host);
        self.rooms[index] = host.room();
        std::mem::replace(&mut self.hosts[index], host)
    }

    /// Surveys the cluster for one pod, after which any host can be asked about cheaply.
    pub fn hearing<'a>(&'a self, shape: &'a Shape) -> Hearing<'a> {
        Hearing::new(self, shape)
    }

    fn note_occupants(&mut self, index: usize, host: &Host) {
        for (shape, count) in &host.pods {
            self.presence(shape, index).live += count;
        }
        for shape in &host.terminating {
            self.presence(shape, index).terminating += 1;
        }
    }

    fn presence(&mut self, shape: &Shape, host: usize) -> &mut Presence {
        self.whereabouts.entry(shape.clone()).or_default().entry(host).or_default()
    }

    /// Each host with pods of a shape that passes `wanted`, once for each such shape.
    fn hosting(&self, wanted: impl Fn(&Shape) -> bool) -> impl Iterator<Item = (&Shape, usize, Presence)> {
        self.whereabouts
            .iter()
            .filter(move |(shape, _)| wanted(shape))
            .flat_map(|(shape, hosts)| hosts.iter().map(move |(&host, &presence)| (shape, host, presence)))
            .filter(|(_, _, presence)| presence.live + presence.terminating > 0)
    }
}
