//! Which pods need room, and which of them a launch in flight already has a seat for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{
    Host, Machine, Name, Phase, Pod, Reservation, Scheduling, Shape, ShapeDigest, Snapshot, WorkloadKind,
};

use crate::removal::surge;
use crate::{growth, hosts, standing};

/// Why a pod needs room.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need<'a> {
    /// The scheduler has found none since this time.
    Unschedulable(Timestamp),
    /// It runs on this Machine, which is leaving. It stands for its successor.
    Displaced(&'a Machine),
    /// The scheduler has yet to judge it. It may take a seat, and buys none.
    Queued,
    /// It is a placeholder for spare room, and is never bound.
    Spare,
}

/// A pod that needs room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Want<'a> {
    pub pod: &'a Arc<Pod>,
    pub need: Need<'a>,
}

impl<'a> Want<'a> {
    /// The Machine that the pod has to leave.
    pub(crate) fn leaves(&self) -> Option<&'a Machine> {
        match self.need {
            Need::Displaced(machine) => Some(machine),
            Need::Unschedulable(_) | Need::Queued | Need::Spare => None,
        }
    }

    /// Whether the pod is waiting in the cluster now, as opposed to standing for one that may come.
    pub(crate) fn is_pending(&self) -> bool {
        matches!(self.need, Need::Unschedulable(_) | Need::Queued)
    }
}

/// An arriving machine, and the pods that its seats are good for.
#[derive(Debug)]
pub(crate) struct Berth<'a> {
    pub machine: &'a Arc<Machine>,
    /// The node that it will be, with those pods on it.
    pub host: Host,
    pub pods: Vec<Want<'a>>,
}

/// Every pod that needs room, each either with a berth or uncovered.
#[derive(Debug)]
pub(crate) struct Ledger<'a> {
    /// In the order of [`seniority`].
    pub berths: Vec<Berth<'a>>,
    pub uncovered: Vec<Want<'a>>,
}

impl<'a> Ledger<'a> {
    /// Deals the pods out over the seats. A seat counts only as far as its pod fits the node that really came.
    pub(crate) fn draw_up(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let mut queues = BTreeMap::<&ShapeDigest, VecDeque<Want>>::new();
        for want in wants(snapshot, now) {
            queues.entry(want.pod.shape.digest()).or_default().push_back(want);
        }
        let arriving = snapshot.machines_and_drafts().filter(|machine| keeps_seats(snapshot, machine, now));
        let mut berths = Vec::new();
        for machine in arriving.sorted_by_key(|machine| seniority(machine)) {
            let Some(host) = hosts::arriving(snapshot, machine, now) else { continue };
            let mut berth = Berth { machine, host, pods: Vec::new() };
            berth.host.closed = !machine.status.phase.is_arriving();
            let mut room = berth.host.room();
            for (digest, count) in empty_seats(snapshot, machine) {
                let Some(queue) = queues.get_mut(digest) else { continue };
                for _ in 0..count {
                    let fits = |want: &mut Want| {
                        want.pod.shape.requests.fits_in(&room)
                            && want.pod.shape.may_run_on(&berth.host, &berth.host.taints)
                    };
                    let Some(want) = queue.pop_front_if(fits) else { break };
                    room -= &want.pod.shape.requests;
                    berth.host.add(&want.pod.shape, 1);
                    berth.pods.push(want);
                }
            }
            berths.push(berth);
        }
        Self { berths, uncovered: queues.into_values().flatten().collect() }
    }

    /// The berth of `machine`, if it is arriving.
    pub(crate) fn berth_of(&self, machine: &Machine) -> Option<&Berth<'a>> {
        let index = self.berths.binary_search_by_key(&seniority(machine), |berth| seniority(berth.machine));
        index.ok().map(|index| &self.berths[index])
    }

    /// Every pod that needs room, those with a berth first.
    pub(crate) fn wants(&self) -> impl Iterator<Item = &Want<'a>> {
        self.berths.iter().flat_map(|berth| &berth.pods).chain(&self.uncovered)
    }

    /// The berths' hosts, in order, and then every other node without the pods that have to leave it.
    pub(crate) fn hosts(&self, snapshot: &Snapshot, now: Timestamp) -> Vec<Host> {
        let berthed: BTreeSet<_> = self.berths.iter().filter_map(|berth| berth.machine.instance_id()).collect();
        let machines: BTreeMap<_, _> = snapshot.machines().filter_map(|it| Some((it.instance_id()?, &**it))).collect();
        let others = snapshot.nodes().filter(|node| node.instance.as_ref().is_none_or(|id| !berthed.contains(id)));
        let established = others.map(|node| {
            let machine = node.instance.as_ref().and_then(|id| machines.get(id)).copied();
            let leaving = machine.filter(|machine| machine.status.phase.is_leaving());
            // A pod that waits for its successor still counts in that one's spread and anti-affinity.
            let stays =
                |pod: &Pod| leaving.is_none_or(|it| pod.shape.is_node_bound() || surge::applies(snapshot, it, pod));
            hosts::established(snapshot, node, machine, now, stays)
        });
        self.berths.iter().map(|berth| berth.host.clone()).chain(established).collect()
    }
}

/// The machines that are furthest along are the first to get pods.
fn seniority(machine: &Machine) -> (Reverse<Phase>, &Name) {
    (Reverse(machine.status.phase), machine.name())
}

/// `pods` as shapes with counts.
pub(crate) fn demand<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<(Shape, u32)> {
    let mut counts = BTreeMap::<&Shape, u32>::new();
    for pod in pods {
        *counts.entry(&pod.shape).or_default() += 1;
    }
    counts.into_iter().map(|(shape, count)| (shape.clone(), count)).collect()
}

/// Seats for `pods`.
pub(crate) fn reservations<'a>(pods: impl IntoIterator<Item = (&'a Shape, u32)>) -> Vec<Reservation> {
    let mut reservations = BTreeMap::new();
    for (shape, count) in pods {
        let empty =
            || Reservation { workload: shape.workload.to_string().into(), digest: shape.digest().clone(), count: 0 };
        reservations.entry((&shape.workload, shape.digest())).or_insert_with(empty).count += count;
    }
    reservations.into_values().collect()
}

/// A Machine's seats that no pod is bound or nominated to yet.
pub(crate) fn empty_seats<'a>(snapshot: &'a Snapshot, machine: &'a Machine) -> BTreeMap<&'a ShapeDigest, u32> {
    let mut empty = BTreeMap::<_, u32>::new();
    for seat in
        machine.status.reservations.iter().chain(snapshot.notes.extra_seats.get(machine.name()).into_iter().flatten())
    {
        *empty.entry(&seat.digest).or_default() += seat.count;
    }
    for pod in snapshot.node_of(machine).into_iter().flat_map(|node| snapshot.pods.on(&node.meta.name)) {
        if let Some(count) = empty.get_mut(pod.shape.digest()) {
            *count = count.saturating_sub(1);
        }
    }
    empty.retain(|_, count| *count > 0);
    empty
}

/// A machine that has failed keeps its seats until that is judged, or its pods would buy the same failure again.
fn keeps_seats(snapshot: &Snapshot, machine: &Machine, now: Timestamp) -> bool {
    let is_wanted = || !machine.meta.deleting && snapshot.node_of(machine).is_none_or(|node| !node.meta.deleting);
    let coming = machine.status.phase.is_arriving() && is_wanted() && !growth::is_turned_away(snapshot, machine);
    coming || standing::awaits_verdict(snapshot, machine, now)
}

/// The pods that need room, in the order in which they get seats.
fn wants(snapshot: &Snapshot, now: Timestamp) -> Vec<Want<'_>> {
    let (mut wants, mut queued) = (Vec::new(), Vec::new());
    let unbound = snapshot.pods.unbound().filter(|it| !it.pod.is_deleting() && !it.pod.shape.is_node_bound());
    for unbound in unbound.sorted_by_key(|unbound| unbound.since) {
        let pod = &unbound.pod;
        match pod.scheduling {
            Scheduling::Queued => queued.push(Want { pod, need: Need::Queued }),
            Scheduling::Gated | Scheduling::Bound(_) => {}
            Scheduling::Nominated(_) if hosts::is_awaited(snapshot, pod, now) => {}
            Scheduling::Unschedulable | Scheduling::Nominated(_) => {
                wants.push(Want { pod, need: Need::Unschedulable(unbound.since) });
            }
        }
    }
    for machine in snapshot.machines().filter(|it| matches!(it.status.phase, Phase::Replacing | Phase::Draining)) {
        let pods = snapshot.node_of(machine).into_iter().flat_map(|node| snapshot.pods.on(&node.meta.name));
        let displaced = pods.filter(|pod| awaits_successor(snapshot, machine, pod));
        wants.extend(displaced.map(|pod| Want { pod, need: Need::Displaced(machine) }));
    }
    wants.extend(queued);
    wants.extend(snapshot.placeholders().map(|pod| Want { pod, need: Need::Spare }));
    wants
}

/// Whether `pod` will have a successor that does not exist yet.
fn awaits_successor(snapshot: &Snapshot, machine: &Machine, pod: &Pod) -> bool {
    let workload = &pod.shape.workload;
    match workload.kind {
        _ if pod.node().is_none() => false,
        WorkloadKind::Pod | WorkloadKind::DaemonSet | WorkloadKind::Static => false,
        // Its successor has its name, and so is made only once it is gone.
        WorkloadKind::StatefulSet => true,
        // A restart makes the successor while the pod is still there.
        _ if machine.status.phase == Phase::Draining && surge::is_possible(snapshot, machine, pod) => false,
        _ => !pod.is_deleting(),
    }
}
