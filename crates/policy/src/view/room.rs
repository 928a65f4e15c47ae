//! Whether pods that lose their node would find room on the others.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Host, Name, Node, Phase, Pod, Resource, Shape, WorkloadKind};
use tenon_solver::{Effort, Problem, SchedulerFilters, solve};

use super::pending_pods::{Need, PendingPod, demand};
use super::reservations::Reservations;
use crate::pass::Pass;

/// Like the scheduler, a search for a pod's node stops once it has found this many that would do.
const ENOUGH_FEASIBLE: usize = 100;

/// What happens to the pods that have reservations on held nodes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ReservedPods {
    /// They come last, find no other room, and are bound to those nodes.
    BoundLast,
    /// They come first, and the scheduler gives them whatever room is open.
    ScheduledElsewhere,
}

/// The free room on Ready nodes, in which the scheduler can be simulated.
#[derive(Debug)]
pub(crate) struct FreeRoom {
    filters: SchedulerFilters,
    /// The hosts that have changed, each as it was before.
    changed: BTreeMap<usize, Host>,
    /// The host at which the next search starts.
    cursor: usize,
    /// Pending pods that a spread or anti-affinity blocks. They would be scheduled first once other pods had gone.
    blocked_pods: Vec<(Shape, u32)>,
}

impl FreeRoom {
    /// The room that is left after pending pods, the pods of drains under way, and headroom.
    pub(crate) fn new(pass: &Pass, reservations: &Reservations) -> Self {
        let mut hosts = reservations.hosts(pass);
        for (host, inflight) in hosts.iter_mut().zip(&reservations.inflight) {
            host.closed |= inflight.machine.status.phase != Phase::Seating;
        }
        let mut room = Self {
            filters: SchedulerFilters::new(hosts),
            changed: BTreeMap::new(),
            cursor: 0,
            blocked_pods: Vec::new(),
        };
        let is_under_way = |it: &&PendingPod| {
            it.is_waiting() || it.displaced_from().is_some_and(|machine| machine.status.phase == Phase::Draining)
        };
        room.blocked_pods = room.schedule(reservations.unreserved.iter().filter(is_under_way).map(|it| it.pod));
        room.blocked_pods.retain(|(shape, _)| !shape.spreads.is_empty() || !shape.anti_affinity.is_empty());
        // Headroom can be anywhere, so it is put on the fullest nodes, where it blocks the fewest removals.
        for it in reservations.unreserved.iter().filter(|it| matches!(it.need, Need::Headroom)) {
            if let Some((_, host)) = room.feasible_hosts(&it.pod.shape).into_iter().min() {
                room.place(&it.pod.shape, host);
            }
        }
        room
    }

    pub(crate) fn hosts(&self) -> &[Host] {
        self.filters.hosts()
    }

    /// Whether pending or displaced pods need this node's free room.
    pub(crate) fn is_needed(&self, node: &Name) -> bool {
        self.changed.values().any(|host| host.name == *node)
    }

    /// Runs `trial`, and then undoes what it did. That costs far less than a copy of the cluster.
    pub(crate) fn try_out<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let (earlier, cursor, count) = (std::mem::take(&mut self.changed), self.cursor, self.hosts().len());
        let result = trial(self);
        for (index, host) in std::mem::replace(&mut self.changed, earlier) {
            self.filters.replace(index, host);
        }
        self.filters.truncate(count);
        self.cursor = cursor;
        result
    }

    /// Closes `nodes` and takes all but the `staying` of their workload off them. They still form topology domains.
    pub(crate) fn vacate(&mut self, nodes: &[&Node], staying: &[&Shape]) {
        for name in nodes.iter().map(|node| &node.meta.name) {
            let Some((index, host)) = self.hosts().iter().find_position(|host| host.name == *name) else { continue };
            let pods = host
                .pods
                .iter()
                .filter(|(shape, _)| shape.is_node_bound() || staying.contains(&shape))
                .cloned()
                .collect();
            let vacant = Host { pods, terminating: Vec::new(), closed: true, ..host.clone() };
            self.replace(index, vacant);
        }
        self.schedule_shapes(self.blocked_pods.clone());
    }

    /// Places pods as the scheduler would once they are evicted, each on the emptiest node that takes it.
    /// Returns those that find none.
    pub(crate) fn schedule<'a>(&mut self, pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<(Shape, u32)> {
        self.schedule_shapes(demand(pods))
    }

    /// The same, for shapes with counts.
    pub(crate) fn schedule_shapes(&mut self, mut left: Vec<(Shape, u32)>) -> Vec<(Shape, u32)> {
        // A StatefulSet's successor is made only once the pod is gone, and so finds the room that the others have left.
        left.sort_by_key(|(shape, _)| (shape.workload.kind == WorkloadKind::StatefulSet, eviction_order(shape)));
        for (shape, count) in &mut left {
            while *count > 0
                && let Some((_, host)) = self.feasible_hosts(shape).into_iter().max()
            {
                self.place(shape, host);
                *count -= 1;
            }
        }
        left.into_iter().filter(|&(_, count)| count > 0).sorted().collect()
    }

    /// Adds a node, until the current trial ends, and returns its index.
    pub(crate) fn add(&mut self, host: Host) -> usize {
        self.filters.add_host(host)
    }

    /// Whether `pods` all find room, when some have `reservations` on hosts that are closed until those are taken.
    pub(crate) fn fits_with_reservations(
        &mut self,
        pods: &[&Arc<Pod>],
        reservations: &[(usize, &[(Shape, u32)])],
        how: ReservedPods,
    ) -> bool {
        let mut unreserved: BTreeMap<_, _> = demand(pods.iter().copied()).into_iter().collect();
        let mut waiting = BTreeMap::<_, u32>::new();
        for (shape, count) in reservations.iter().flat_map(|&(_, reservations)| reservations) {
            unreserved.entry(shape.clone()).and_modify(|left| *left -= count);
            *waiting.entry(shape.clone()).or_default() += count;
        }
        self.try_out(|room| {
            if let ReservedPods::ScheduledElsewhere = how {
                waiting = room.schedule_shapes(waiting.into_iter().collect()).into_iter().collect();
            }
            for &(index, reservations) in reservations {
                let mut host = Host { closed: false, ..room.hosts()[index].clone() };
                for (shape, count) in reservations {
                    let Some(left) = waiting.get_mut(shape).filter(|left| **left > 0) else { continue };
                    host.add(shape, (*left).min(*count));
                    *left = left.saturating_sub(*count);
                }
                room.replace(index, host);
            }
            room.schedule_shapes(unreserved.into_iter().collect()).is_empty()
        })
    }

    /// Whether `pods` all find room when they come in a random order, each to the emptiest node or to any.
    pub(crate) fn fits_in_random_order(&mut self, pods: &[&Arc<Pod>], seed: u64) -> bool {
        let (mut rng, mut pods) = (ChaCha8Rng::seed_from_u64(seed), pods.to_vec());
        pods.shuffle(&mut rng);
        self.try_out(|room| {
            pods.iter().all(|pod| {
                let feasible_hosts = room.feasible_hosts(&pod.shape);
                let chosen = if rng.random() { feasible_hosts.iter().max() } else { feasible_hosts.choose(&mut rng) };
                chosen.inspect(|&&(_, host)| room.place(&pod.shape, host)).is_some()
            })
        })
    }

    /// Places all of `pods` and returns true, or else places none.
    pub(crate) fn place_all_or_none(&mut self, pods: &[&Arc<Pod>]) -> bool {
        if self.try_out(|room| room.schedule(pods.iter().copied()).is_empty()) {
            return self.schedule(pods.iter().copied()).is_empty();
        }
        // A scale-up buys nothing for pods that the solver can fit, so its answer has to count here too.
        let demand = demand(pods.iter().copied());
        let plan =
            solve(&Problem { demand: &demand, hosts: self.hosts(), pools: &[], daemons: &[], effort: Effort::Fast });
        if plan.unschedulable.is_empty() {
            for placed in &plan.placed {
                (0..placed.count).for_each(|_| self.place(&placed.shape, placed.host));
            }
        }
        plan.unschedulable.is_empty()
    }

    fn replace(&mut self, index: usize, host: Host) {
        let before = self.filters.replace(index, host);
        self.changed.entry(index).or_insert(before);
    }

    fn place(&mut self, shape: &Shape, host: usize) {
        self.changed.entry(host).or_insert_with(|| self.filters.hosts()[host].clone());
        self.filters.place(shape, host);
    }

    /// Hosts that would take `shape`, each with a score for how empty it would then be.
    fn feasible_hosts(&mut self, shape: &Shape) -> Vec<(i64, usize)> {
        let (filters, hosts) = (&self.filters, self.filters.hosts());
        let pre_filter = LazyCell::new(|| filters.pre_filter(shape));
        let takes = |&host: &usize| {
            shape.requests.fits_in(filters.room(host)) && shape.obstacle.is_none() && pre_filter.failure(host).is_none()
        };
        let feasible_hosts =
            (self.cursor..hosts.len()).chain(0..self.cursor).filter(takes).take(ENOUGH_FEASIBLE).collect_vec();
        if let Some(&last) = feasible_hosts.get(ENOUGH_FEASIBLE - 1) {
            self.cursor = last + 1;
        }
        let free_share = |host: usize, resource: &Resource| {
            let free = filters.room(host).get(resource) - shape.requests.get(resource);
            free.saturating_mul(1000) / hosts[host].allocatable.get(resource).max(1)
        };
        feasible_hosts
            .into_iter()
            .map(|host| (free_share(host, &Resource::Cpu) + free_share(host, &Resource::Memory), host))
            .collect()
    }
}

/// Large pods are evicted first, while there is still the most room for them.
pub(crate) fn eviction_order(shape: &Shape) -> Reverse<i64> {
    // A core weighs as much as 4 GiB, as on general-purpose instances.
    Reverse(shape.requests.get(&Resource::Cpu).saturating_add(shape.requests.get(&Resource::Memory) >> 22))
}
