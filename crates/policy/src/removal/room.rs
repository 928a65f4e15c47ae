//! Whether pods that lose their node would find room on the others.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{Name, Phase, Pod, Resource, Shape, Snapshot};
use tenon_solver::{Effort, Problem, Referee, solve};

use crate::ledger::{self, Ledger, Need, Want};

/// The cluster's Ready room, as pods are moved about in it.
#[derive(Clone, Debug)]
pub(super) struct Floor {
    referee: Referee,
    /// The nodes that have been given pods.
    receivers: BTreeSet<Name>,
}

impl Floor {
    /// The room that is left once pending pods, those of the drains under way, and spare room have taken theirs.
    pub(super) fn spoken_for(snapshot: &Snapshot, ledger: &Ledger, now: Timestamp) -> Self {
        let mut hosts = ledger.hosts(snapshot, now);
        for (host, berth) in hosts.iter_mut().zip(&ledger.berths) {
            host.closed |= berth.machine.status.phase != Phase::Seating;
        }
        let mut floor = Self { referee: Referee::new(hosts), receivers: BTreeSet::new() };
        let is_under_way = |want: &&Want| {
            want.is_pending() || want.leaves().is_some_and(|machine| machine.status.phase == Phase::Draining)
        };
        floor.scatter(ledger.uncovered.iter().filter(is_under_way).map(|want| want.pod));
        // Spare room can be anywhere, so it is counted where it keeps the fewest nodes from going.
        for shape in ledger.uncovered.iter().filter(|want| matches!(want.need, Need::Spare)).map(|want| &want.pod.shape)
        {
            if let Some((_, host)) = floor.takers(shape).into_iter().min() {
                floor.place(shape, host);
            }
        }
        floor
    }

    pub(super) fn referee(&self) -> &Referee {
        &self.referee
    }

    /// Whether pods are counting on this node's spare room.
    pub(super) fn receives(&self, node: &Name) -> bool {
        self.receivers.contains(node)
    }

    /// Closes `node`, and takes its workload off it.
    pub(super) fn vacate(&mut self, node: &Name) {
        if let Some(host) = self.referee.hosts().iter().position(|host| host.name == *node) {
            self.referee.vacate(host);
        }
    }

    /// Places pods as the scheduler would once they are evicted, each on the emptiest node that takes it.
    /// Returns those that find none.
    pub(super) fn scatter<'a>(&mut self, pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<(Shape, u32)> {
        let mut left = ledger::demand(pods);
        left.sort_by_key(|(shape, _)| eviction_order(shape));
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

    /// Places all of `pods` and returns true, or else places none.
    pub(super) fn take_in(&mut self, pods: &[&Arc<Pod>]) -> bool {
        let mut trial = self.clone();
        if trial.scatter(pods.iter().copied()).is_empty() {
            *self = trial;
            return true;
        }
        // A scale-up buys nothing for pods that the solver can fit, so its word has to be good enough here too.
        let demand = ledger::demand(pods.iter().copied());
        let plan = solve(&Problem {
            demand: &demand,
            hosts: self.referee.hosts(),
            pools: &[],
            daemons: &[],
            effort: Effort::Fast,
        });
        if plan.unschedulable.is_empty() {
            for placed in &plan.placed {
                (0..placed.count).for_each(|_| self.place(&placed.shape, placed.host));
            }
        }
        plan.unschedulable.is_empty()
    }

    fn place(&mut self, shape: &Shape, host: usize) {
        self.referee.place(shape, host);
        self.receivers.insert(self.referee.hosts()[host].name.clone());
    }

    /// The hosts that would take `shape`, each after a measure of how empty it would then be.
    fn takers(&self, shape: &Shape) -> Vec<(i64, usize)> {
        let hosts = self.referee.hosts();
        let has_room = |&host: &usize| !hosts[host].closed && shape.requests.fits_in(self.referee.room(host));
        let free_share = |host: usize, resource: &Resource| {
            let free = self.referee.room(host).get(resource) - shape.requests.get(resource);
            free.saturating_mul(1000) / hosts[host].allocatable.get(resource).max(1)
        };
        let hearing = LazyCell::new(|| self.referee.hearing(shape));
        let takers = (0..hosts.len())
            .filter(has_room)
            .filter(|&host| shape.obstacle.is_none() && hearing.objection(host).is_none());
        takers.map(|host| (free_share(host, &Resource::Cpu) + free_share(host, &Resource::Memory), host)).collect()
    }
}

/// Large pods are evicted first, while there is still the most room for them.
pub(super) fn eviction_order(shape: &Shape) -> Reverse<i64> {
    // A core weighs as much as 4 GiB, as on general-purpose instances.
    Reverse(shape.requests.get(&Resource::Cpu).saturating_add(shape.requests.get(&Resource::Memory) >> 22))
}
