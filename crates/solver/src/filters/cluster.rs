//! The hosts and their pods, as the filters see them.

use itertools::Itertools;
use tenon_model::{Host, ReplicaCounts, Resources, Shape, Workload};

use super::domain_index::DomainIndex;
use super::host_usage::HostUsage;
use super::pod_index::PodsByShape;
use super::pre_filter::PreFilterState;
use super::preferences::PreferenceState;

/// A cluster as the scheduler sees it.
#[derive(Clone, Debug, Default)]
pub struct SchedulerFilters {
    hosts: Vec<Host>,
    usage: Vec<HostUsage>,
    pods: PodsByShape,
    domains: DomainIndex,
}

impl SchedulerFilters {
    /// A cluster of these hosts, which keep their indices.
    pub fn new(hosts: Vec<Host>) -> Self {
        let mut filters = Self::default();
        for host in hosts {
            filters.add_host(host);
        }
        filters
    }

    /// The hosts, with the pods that have been placed since.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// What is left on `host`.
    pub fn room(&self, host: usize) -> &Resources {
        &self.usage[host].room
    }

    /// Whether `host` is open, and has the resources and the ports for a pod of `shape`. Its other rules may still fail.
    pub fn has_room_for(&self, shape: &Shape, host: usize) -> bool {
        let usage = &self.usage[host];
        shape.requests.fits_in(&usage.room) && usage.taken_port(shape).is_none() && !self.hosts[host].closed
    }

    /// Adds a host, and returns its index.
    pub fn add_host(&mut self, host: Host) -> usize {
        let index = self.hosts.len();
        self.pods.add_host(&host, index);
        self.domains.set(index, Some(&host));
        self.usage.push(HostUsage::of(&host));
        self.hosts.push(host);
        index
    }

    /// Keeps the first `count` hosts, and removes the rest.
    pub fn truncate(&mut self, count: usize) {
        for (index, host) in self.hosts.iter().enumerate().skip(count) {
            self.pods.remove_host(host, index);
            self.domains.set(index, None);
        }
        self.hosts.truncate(count);
        self.usage.truncate(count);
    }

    /// Puts one pod on `host`, whether or not it may go there.
    pub fn place(&mut self, shape: &Shape, host: usize) {
        self.hosts[host].add(shape, 1);
        self.usage[host].add(shape);
        self.pods.add(shape, host, 1);
    }

    /// Undoes the latest [`Self::place`] on the host at `index`.
    pub fn undo_place(&mut self, shape: &Shape, index: usize) {
        let host = &mut self.hosts[index];
        host.remove(shape);
        self.usage[index].undo_add(shape);
        self.pods.remove_one(shape, host, index);
    }

    /// Replaces the host at `index`, and returns the old one.
    pub fn replace(&mut self, index: usize, host: Host) -> Host {
        self.pods.remove_host(&self.hosts[index], index);
        self.pods.add_host(&host, index);
        self.domains.set(index, Some(&host));
        self.usage[index] = HostUsage::of(&host);
        std::mem::replace(&mut self.hosts[index], host)
    }

    /// Scans the cluster once for a pod. The result filters any host cheaply.
    pub fn pre_filter<'a>(&'a self, shape: &'a Shape) -> PreFilterState<'a> {
        PreFilterState::new(shape, &self.hosts, &self.usage, &self.pods, &self.domains)
    }

    /// A function that says how many pods of `shape` a host has, without those that are terminating.
    pub fn pods_by_host<'a>(&'a self, shape: &Shape) -> impl Fn(usize) -> u32 + use<'a> {
        self.pods.pods_by_host(shape)
    }

    /// Where the pods of `workload` are.
    pub fn replica_counts(&self, workload: &Workload) -> ReplicaCounts<'_> {
        let by_host = self.pods.of_workload(workload).map(|it| (it.host, it.live)).into_grouping_map().sum();
        let mut counts = ReplicaCounts::default();
        by_host.into_iter().sorted_unstable().for_each(|(host, live)| counts.add_node(&self.hosts[host], live));
        counts
    }

    /// Scans the cluster once for a pod's preferences.
    pub fn preferences<'a>(&'a self, shape: &'a Shape) -> PreferenceState<'a> {
        PreferenceState::new(shape, &self.hosts, &self.pods)
    }
}
