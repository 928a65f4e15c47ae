//! Whether pods that lose their node would find room on the others.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::sync::Arc;

use itertools::Itertools;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{
    Bill, Host, Labelled, Machine, Name, Node, Phase, Pod, ReplicaCounts, Resource, Resources, Shape, Workload,
    WorkloadKind, label,
};
use tenon_solver::{Effort, Problem, solve};

use super::eviction_order::{Order, eviction_order};
use super::hosts;
use super::pending_pods::{Need, PendingPod, demand, is_capped_per_domain};
use super::reservations::Reservations;
use super::reversible_filters::ReversibleFilters;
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

/// A host that would take a pod. Of two, the scheduler prefers the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ScoredHost {
    /// The soft taints that the pod does not tolerate.
    taints: Reverse<usize>,
    /// The weight of the preferences that it would miss.
    penalty: Reverse<u64>,
    /// The pod's own replicas there, if it has the scheduler's default spread.
    replicas: Reverse<u32>,
    /// How empty the host would still be.
    emptiness: i64,
    index: usize,
}

/// What a trial asks of a pod's host, beyond what the scheduler does.
#[derive(Clone, Copy, Debug)]
struct HostConditions {
    least_weight: i32,
    meets_preferences: bool,
}

/// The free room on Ready nodes, in which the scheduler can be simulated.
#[derive(Debug)]
pub(crate) struct FreeRoom {
    filters: ReversibleFilters,
    /// The host at which the next search starts.
    cursor: usize,
    /// Pending pods that a spread or anti-affinity blocks. They would be scheduled first once other pods had gone.
    blocked_pods: Vec<(Shape, u32)>,
    /// The headroom that has no reservation, the largest first. It can be anywhere, so it is never placed.
    headroom: Vec<(Shape, u32)>,
    /// The weight of each host's Provisioner, if it has one.
    weights: Vec<Option<i32>>,
    conditions: HostConditions,
}

impl FreeRoom {
    /// The room that is left after pending pods and the pods of drains under way.
    pub(crate) fn new(pass: &Pass, reservations: &Reservations) -> Self {
        Self::after_drains(pass, reservations, |machine| machine.status.phase == Phase::Draining)
    }

    /// The room that is left after pending pods and the pods of the Machines that `is_drained` accepts.
    pub(crate) fn after_drains(
        pass: &Pass,
        reservations: &Reservations,
        is_drained: impl Fn(&Machine) -> bool,
    ) -> Self {
        let mut hosts = reservations.hosts(pass);
        for (host, inflight) in hosts.iter_mut().zip(&reservations.inflight) {
            match hosts::taints_once_started(pass.snapshot, inflight.machine) {
                Some(taints) => host.taints = taints,
                None => host.closed = true,
            }
        }
        let weight =
            |host: &Host| Some(pass.snapshot.provisioner(host.label(label::PROVISIONER)?)?.spec.as_ref().ok()?.weight);
        let mut room = Self {
            weights: hosts.iter().map(weight).collect(),
            conditions: HostConditions { least_weight: i32::MIN, meets_preferences: false },
            headroom: Vec::new(),
            filters: ReversibleFilters::new(hosts),
            cursor: 0,
            blocked_pods: Vec::new(),
        };
        let is_under_way = |it: &&PendingPod| it.is_waiting() || it.displaced_from().is_some_and(&is_drained);
        room.blocked_pods = room.schedule(reservations.unreserved.iter().filter(is_under_way).map(|it| it.pod));
        room.blocked_pods.retain(|(shape, _)| !shape.spreads.is_empty() || !shape.anti_affinity.is_empty());
        let headroom = reservations.unreserved.iter().filter(|it| matches!(it.need, Need::Headroom));
        room.headroom = demand(headroom.map(|it| it.pod));
        room.headroom.sort_by_key(|(shape, _)| eviction_order(shape));
        room
    }

    pub(crate) fn hosts(&self) -> &[Host] {
        self.filters.hosts()
    }

    /// The headroom that a move has to keep.
    pub(crate) fn headroom(&self) -> &[(Shape, u32)] {
        &self.headroom
    }

    /// Forgets the headroom that does not fit now, so that it blocks no move.
    pub(crate) fn reduce_headroom_to_what_fits(&mut self) {
        self.headroom = self.fitting(&self.headroom);
    }

    /// Whether the headroom still fits.
    pub(crate) fn has_headroom(&self) -> bool {
        self.headroom.is_empty() || self.fitting(&self.headroom) == self.headroom
    }

    /// How far the pods that are alike to `shape` miss each of its preferences.
    pub(crate) fn missed_preferences(&self, shape: &Shape) -> Vec<u64> {
        self.filters.preferences(shape).misses()
    }

    /// Where the replicas of `workload` are.
    pub(crate) fn replicas(&self, workload: &Workload) -> ReplicaCounts<'_> {
        self.filters.replica_counts(workload)
    }

    /// Leaves the nodes of lighter Provisioners unused, until the current trial ends.
    pub(crate) fn require_weight(&mut self, weight: i32) {
        self.conditions.least_weight = weight;
    }

    /// Places no pod where it would miss a preference, until the current trial ends.
    pub(crate) fn require_preferences(&mut self) {
        self.conditions.meets_preferences = true;
    }

    /// Whether `host` belongs to a Provisioner that weighs less than `weight`.
    pub(crate) fn is_lighter(&self, host: usize, weight: i32) -> bool {
        self.weights.get(host).copied().flatten().is_some_and(|own| own < weight)
    }

    /// Whether pending or displaced pods need this node's free room.
    pub(crate) fn is_needed(&self, node: &Name) -> bool {
        self.filters.is_changed(node)
    }

    /// Whether some open host has the resources and the ports for a pod of `shape`, whatever its other rules say.
    pub(crate) fn has_room_for(&self, shape: &Shape) -> bool {
        (0..self.hosts().len()).any(|host| self.filters.has_room_for(shape, host))
    }

    /// Runs `trial`, and then undoes what it did.
    pub(crate) fn try_out<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let (checkpoint, cursor, conditions) = (self.filters.checkpoint(), self.cursor, self.conditions);
        let result = trial(self);
        self.filters.roll_back(checkpoint);
        (self.cursor, self.conditions) = (cursor, conditions);
        result
    }

    /// Closes `nodes` and takes all but the `staying` of their workload off them. They still form topology domains.
    pub(crate) fn vacate(&mut self, nodes: &[&Node], staying: &[&Shape]) {
        let mut blocked_pods = self.blocked_pods.clone();
        for name in nodes.iter().map(|node| &node.meta.name) {
            let Some(index) = self.filters.index_of(name) else { continue };
            let host = &self.hosts()[index];
            let is_here = |shape: &Shape| host.pods.iter().any(|(it, _)| it.digest() == shape.digest());
            blocked_pods.retain(|(shape, _)| !(is_capped_per_domain(shape) && is_here(shape)));
            let pods = host
                .pods
                .iter()
                .filter(|(shape, _)| shape.is_node_bound() || staying.contains(&shape))
                .cloned()
                .collect();
            let vacant = Host { pods, terminating: Vec::new(), closed: true, ..host.clone() };
            self.filters.replace(index, vacant);
        }
        self.schedule_shapes(blocked_pods);
    }

    /// Places pods as the scheduler would once they are evicted, and returns those that find no node.
    pub(crate) fn schedule<'a>(&mut self, pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<(Shape, u32)> {
        self.schedule_shapes(demand(pods))
    }

    /// The same, for shapes with counts.
    pub(crate) fn schedule_shapes(&mut self, mut left: Vec<(Shape, u32)>) -> Vec<(Shape, u32)> {
        // A StatefulSet's successor is made only once the pod is gone, and so finds the room that the others have left.
        left.sort_by_key(|(shape, _)| (shape.workload.kind == WorkloadKind::StatefulSet, eviction_order(shape)));
        for (shape, count) in &mut left {
            while *count > 0
                && let Some(best) = self.feasible_hosts(shape).into_iter().max()
            {
                self.filters.place(shape, best.index);
                *count -= 1;
            }
        }
        left.into_iter().filter(|&(_, count)| count > 0).sorted().collect()
    }

    /// Adds a node, until the current trial ends, and returns its index.
    pub(crate) fn add(&mut self, host: Host) -> usize {
        self.filters.add_host(host)
    }

    /// Places `pods`, of which some have `reservations` on hosts that are closed until those are taken. Returns
    /// whether all found room.
    pub(crate) fn schedule_with_reservations(
        &mut self,
        pods: &[(Shape, u32)],
        reservations: &[(usize, &[(Shape, u32)])],
        how: ReservedPods,
    ) -> bool {
        let mut unreserved: BTreeMap<_, _> = pods.iter().cloned().collect();
        let mut waiting = BTreeMap::<_, u32>::new();
        for (shape, count) in reservations.iter().flat_map(|&(_, reservations)| reservations) {
            // The other reservations are for headroom.
            if let Some(left) = unreserved.get_mut(shape) {
                *left -= count;
                *waiting.entry(shape.clone()).or_default() += count;
            }
        }
        if let ReservedPods::ScheduledElsewhere = how {
            waiting = self.schedule_shapes(waiting.into_iter().collect()).into_iter().collect();
        }
        for &(index, reservations) in reservations {
            let mut host = Host { closed: false, ..self.hosts()[index].clone() };
            for (shape, count) in reservations {
                let Some(left) = waiting.get_mut(shape).filter(|left| **left > 0) else { continue };
                host.add(shape, (*left).min(*count));
                *left = left.saturating_sub(*count);
            }
            self.filters.replace(index, host);
        }
        self.schedule_shapes(unreserved.into_iter().collect()).is_empty()
    }

    /// Places each of `pods` on the best node or on any, at random, and returns those that find none.
    pub(crate) fn schedule_at_random(&mut self, pods: &[(Shape, u32)], order: Order, seed: u64) -> Vec<(Shape, u32)> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut pods = pods.iter().flat_map(|(shape, count)| repeat_n(shape, *count as usize)).collect_vec();
        order.arrange(&mut pods, &mut rng);
        let left = pods.into_iter().filter(|shape| {
            let feasible_hosts = self.feasible_hosts(shape);
            let chosen = if rng.random() { feasible_hosts.iter().max() } else { feasible_hosts.choose(&mut rng) };
            chosen.inspect(|chosen| self.filters.place(shape, chosen.index)).is_none()
        });
        left.map(|shape| (shape.clone(), 1)).collect()
    }

    /// Lets `host` take pods.
    pub(crate) fn open(&mut self, host: usize) {
        self.filters.replace(host, Host { closed: false, ..self.hosts()[host].clone() });
    }

    /// Places all of `pods` and returns true, or else places none.
    pub(crate) fn place_all_or_none(&mut self, pods: &[&Arc<Pod>]) -> bool {
        let demand = demand(pods.iter().copied());
        if demand.iter().any(|(shape, count)| self.slots_for(shape).take(*count as usize).count() < *count as usize) {
            return false;
        }
        if self.try_out(|room| room.schedule_shapes(demand.clone()).is_empty()) {
            return self.schedule_shapes(demand).is_empty();
        }
        // A scale-up buys nothing for pods that the solver can fit, so its answer has to count here too.
        let (hosts, bill) = (self.hosts(), &Bill::default());
        let plan = solve(&Problem { demand: &demand, hosts, pools: &[], daemons: &[], bill, effort: Effort::Fast });
        if plan.unschedulable.is_empty() {
            for placed in &plan.placed {
                (0..placed.count).for_each(|_| self.filters.place(&placed.shape, placed.host));
            }
        }
        plan.unschedulable.is_empty()
    }

    /// One item for each pod of `shape` that the open hosts have the resources for, whatever its other rules say.
    fn slots_for(&self, shape: &Shape) -> impl Iterator<Item = ()> {
        let open = self.hosts().iter().positions(|host| !host.closed);
        open.flat_map(|host| repeat_n((), shape.requests.times_in(self.filters.room(host)) as usize))
    }

    /// As much of `headroom` as fits together. Its pods have no rules about other pods, so they are placed in bulk.
    fn fitting(&self, headroom: &[(Shape, u32)]) -> Vec<(Shape, u32)> {
        let mut taken = BTreeMap::<usize, Resources>::new();
        let mut count_fitting = |shape: &Shape, wanted: u32| {
            let mut count = 0;
            for (index, host) in self.hosts().iter().enumerate() {
                let room = self.filters.room(index);
                if count < wanted && shape.requests.fits_in(room) && !host.closed && shape.may_run_on(host, &[]) {
                    let taken = taken.entry(index).or_default();
                    let here = shape.requests.times_in(&(room.clone() - taken)).min(wanted - count);
                    *taken += &(&shape.requests * here);
                    count += here;
                }
            }
            count
        };
        let counted = headroom.iter().map(|(shape, wanted)| (shape.clone(), count_fitting(shape, *wanted)));
        counted.filter(|&(_, count)| count > 0).collect()
    }

    fn feasible_hosts(&mut self, shape: &Shape) -> Vec<ScoredHost> {
        let (filters, hosts) = (&self.filters, self.filters.hosts());
        let pre_filter = LazyCell::new(|| filters.pre_filter(shape));
        let takes = |&host: &usize| {
            filters.has_room_for(shape, host)
                && shape.obstacle.is_none()
                && !self.is_lighter(host, self.conditions.least_weight)
                && pre_filter.failure(host).is_none()
        };
        let feasible_hosts =
            (self.cursor..hosts.len()).chain(0..self.cursor).filter(takes).take(ENOUGH_FEASIBLE).collect_vec();
        if let Some(&last) = feasible_hosts.get(ENOUGH_FEASIBLE - 1) {
            self.cursor = last + 1;
        }
        let must_meet = self.conditions.meets_preferences;
        let matter = !shape.preferences.is_empty() && feasible_hosts.len() > usize::from(!must_meet);
        let preferences = matter.then(|| filters.preferences(shape));
        let free_share = |host: usize, resource: &Resource| {
            let free = filters.room(host).get(resource) - shape.requests.get(resource);
            free.saturating_mul(1000) / hosts[host].allocatable.get(resource).max(1)
        };
        let has_default_spread = shape.is_replica() && shape.spreads.is_empty() && shape.preferences.spreads.is_empty();
        let replicas_on = filters.pods_by_host(shape);
        let score = |index: usize| {
            let taints = hosts[index].taints.iter().filter(|taint| taint.discourages(&shape.tolerations)).count();
            ScoredHost {
                taints: Reverse(taints),
                penalty: Reverse(preferences.as_ref().map_or(0, |it| it.penalty(index))),
                replicas: Reverse(if has_default_spread { replicas_on(index) } else { 0 }),
                emptiness: free_share(index, &Resource::Cpu) + free_share(index, &Resource::Memory),
                index,
            }
        };
        feasible_hosts.into_iter().map(score).filter(|it| !must_meet || it.penalty == Reverse(0)).collect()
    }
}
