//! Whether pods that lose their node would find room on the others.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Host, Name, Node, Phase, Pod, Resource, Shape, Snapshot, WorkloadKind};
use tenon_solver::{Effort, Problem, SchedulerFilters, solve};

use crate::ledger::{self, Ledger, Need, Want};

/// Like the scheduler, a search for a pod's node stops once it has found this many that would do.
const ENOUGH_TAKERS: usize = 100;

/// What becomes of the pods that have seats on held nodes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Seated {
    /// They come last, find no other room, and are bound to their seats.
    Wait,
    /// They come first, and the scheduler gives them whatever room is open.
    Stray,
}

/// The cluster's Ready room, as pods are moved about in it.
#[derive(Debug)]
pub(super) struct Floor {
    referee: SchedulerFilters,
    /// The hosts that have changed, each as it was before.
    touched: BTreeMap<usize, Host>,
    /// The host at which the next search starts.
    cursor: usize,
    /// The pending pods that other pods may be keeping out, and that would be the first to come once those had gone.
    shut_out: Vec<(Shape, u32)>,
}

impl Floor {
    /// The room that is left once pending pods, those of the drains under way, and spare room have taken theirs.
    pub(super) fn spoken_for(snapshot: &Snapshot, ledger: &Ledger, now: Timestamp) -> Self {
        let mut hosts = ledger.hosts(snapshot, now);
        for (host, berth) in hosts.iter_mut().zip(&ledger.berths) {
            host.closed |= berth.machine.status.phase != Phase::Seating;
        }
        let mut floor =
            Self { referee: SchedulerFilters::new(hosts), touched: BTreeMap::new(), cursor: 0, shut_out: Vec::new() };
        let is_under_way = |want: &&Want| {
            want.is_pending() || want.leaves().is_some_and(|machine| machine.status.phase == Phase::Draining)
        };
        floor.shut_out = floor.scatter(ledger.uncovered.iter().filter(is_under_way).map(|want| want.pod));
        floor.shut_out.retain(|(shape, _)| !shape.spreads.is_empty() || !shape.anti_affinity.is_empty());
        // Spare room can be anywhere, so it is counted where it keeps the fewest nodes from going.
        for want in ledger.uncovered.iter().filter(|want| matches!(want.need, Need::Spare)) {
            if let Some((_, host)) = floor.takers(&want.pod.shape).into_iter().min() {
                floor.place(&want.pod.shape, host);
            }
        }
        floor
    }

    pub(super) fn hosts(&self) -> &[Host] {
        self.referee.hosts()
    }

    /// Whether pods are counting on this node's spare room.
    pub(super) fn receives(&self, node: &Name) -> bool {
        self.touched.values().any(|host| host.name == *node)
    }

    /// Runs `trial`, and then undoes what it did. That costs far less than a copy of the cluster.
    pub(super) fn suppose<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let (earlier, cursor, count) = (std::mem::take(&mut self.touched), self.cursor, self.hosts().len());
        let result = trial(self);
        for (index, host) in std::mem::replace(&mut self.touched, earlier) {
            self.referee.replace(index, host);
        }
        self.referee.truncate(count);
        self.cursor = cursor;
        result
    }

    /// Closes `nodes` and takes all but the `staying` of their workload off them. They still form topology domains.
    pub(super) fn vacate(&mut self, nodes: &[&Node], staying: &[&Shape]) {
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
        self.scatter_shapes(self.shut_out.clone());
    }

    /// Places pods as the scheduler would once they are evicted, each on the emptiest node that takes it.
    /// Returns those that find none.
    pub(super) fn scatter<'a>(&mut self, pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<(Shape, u32)> {
        self.scatter_shapes(ledger::demand(pods))
    }

    /// The same, of shapes with counts.
    pub(super) fn scatter_shapes(&mut self, mut left: Vec<(Shape, u32)>) -> Vec<(Shape, u32)> {
        // A StatefulSet's successor is made only once the pod is gone, and so finds the room that the others have left.
        left.sort_by_key(|(shape, _)| (shape.workload.kind == WorkloadKind::StatefulSet, eviction_order(shape)));
        for (shape, count) in &mut left {
            while *count > 0
                && let Some((_, host)) = self.takers(shape).into_iter().max()
            {
                self.place(shape, host);
                *count -= 1;
            }
        }
        left.into_iter().filter(|&(_, count)| count > 0).sorted().collect()
    }

    /// Adds a node, until the supposition under way ends, and returns its index.
    pub(super) fn add(&mut self, host: Host) -> usize {
        self.referee.add_host(host)
    }

    /// Whether `pods` all find room, when some have `reservations` on hosts that are closed until those are taken.
    pub(super) fn survives_seating(
        &mut self,
        pods: &[&Arc<Pod>],
        reservations: &[(usize, &[(Shape, u32)])],
        how: Seated,
    ) -> bool {
        let mut unseated: BTreeMap<_, _> = ledger::demand(pods.iter().copied()).into_iter().collect();
        let mut waiting = BTreeMap::<_, u32>::new();
        for (shape, count) in reservations.iter().flat_map(|&(_, reservations)| reservations) {
            unseated.entry(shape.clone()).and_modify(|left| *left -= count);
            *waiting.entry(shape.clone()).or_default() += count;
        }
        self.suppose(|floor| {
            if let Seated::Stray = how {
                waiting = floor.scatter_shapes(waiting.into_iter().collect()).into_iter().collect();
            }
            for &(index, reservations) in reservations {
                let mut host = Host { closed: false, ..floor.hosts()[index].clone() };
                for (shape, count) in reservations {
                    let Some(left) = waiting.get_mut(shape).filter(|left| **left > 0) else { continue };
                    host.add(shape, (*left).min(*count));
                    *left = left.saturating_sub(*count);
                }
                floor.replace(index, host);
            }
            floor.scatter_shapes(unseated.into_iter().collect()).is_empty()
        })
    }

    /// Whether `pods` all find room when they come in a random order, each to the emptiest node or to any.
    pub(super) fn survives_shuffle(&mut self, pods: &[&Arc<Pod>], seed: u64) -> bool {
        let (mut rng, mut pods) = (ChaCha8Rng::seed_from_u64(seed), pods.to_vec());
        pods.shuffle(&mut rng);
        self.suppose(|floor| {
            pods.iter().all(|pod| {
                let takers = floor.takers(&pod.shape);
                let taker = if rng.random() { takers.iter().max() } else { takers.choose(&mut rng) };
                taker.inspect(|&&(_, host)| floor.place(&pod.shape, host)).is_some()
            })
        })
    }

    /// Places all of `pods` and returns true, or else places none.
    pub(super) fn take_in(&mut self, pods: &[&Arc<Pod>]) -> bool {
        if self.suppose(|floor| floor.scatter(pods.iter().copied()).is_empty()) {
            return self.scatter(pods.iter().copied()).is_empty();
        }
        // A scale-up buys nothing for pods that the solver can fit, so its word has to be good enough here too.
        let demand = ledger::demand(pods.iter().copied());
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
        let before = self.referee.replace(index, host);
        self.touched.entry(index).or_insert(before);
    }

    fn place(&mut self, shape: &Shape, host: usize) {
        self.touched.entry(host).or_insert_with(|| self.referee.hosts()[host].clone());
        self.referee.place(shape, host);
    }

    /// Hosts that would take `shape`, each after a measure of how empty it would then be.
    fn takers(&mut self, shape: &Shape) -> Vec<(i64, usize)> {
        let (referee, hosts) = (&self.referee, self.referee.hosts());
        let pre_filter = LazyCell::new(|| referee.pre_filter(shape));
        let takes = |&host: &usize| {
            shape.requests.fits_in(referee.room(host)) && shape.obstacle.is_none() && pre_filter.failure(host).is_none()
        };
        let takers = (self.cursor..hosts.len()).chain(0..self.cursor).filter(takes).take(ENOUGH_TAKERS).collect_vec();
        if let Some(&last) = takers.get(ENOUGH_TAKERS - 1) {
            self.cursor = last + 1;
        }
        let free_share = |host: usize, resource: &Resource| {
            let free = referee.room(host).get(resource) - shape.requests.get(resource);
            free.saturating_mul(1000) / hosts[host].allocatable.get(resource).max(1)
        };
        takers
            .into_iter()
            .map(|host| (free_share(host, &Resource::Cpu) + free_share(host, &Resource::Memory), host))
            .collect()
    }
}

/// Large pods are evicted first, while there is still the most room for them.
pub(super) fn eviction_order(shape: &Shape) -> Reverse<i64> {
    // A core weighs as much as 4 GiB, as on general-purpose instances.
    Reverse(shape.requests.get(&Resource::Cpu).saturating_add(shape.requests.get(&Resource::Memory) >> 22))
}
