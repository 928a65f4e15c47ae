//! Matching pending pods to the room that in-flight nodes have reserved for them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{ErrorScope, Host, Machine, Name, Phase, Pod, Reservation, Shape, ShapeDigest, Snapshot};

use super::pending_pods::{PendingPod, PodQueues};
use super::{hosts, surge};
use crate::pass::Pass;
use crate::status;

/// A starting Machine, and the pods that its reservations cover.
pub(crate) struct InflightNode<'a> {
    pub machine: &'a Arc<Machine>,
    /// The node that it will be, with those pods on it.
    pub host: Host,
    pub pods: Vec<PendingPod<'a>>,
}

impl<'a> InflightNode<'a> {
    /// A reservation counts only if its pod fits the node that EC2 really launched.
    fn new(pass: &Pass<'a>, machine: &'a Arc<Machine>, queues: &mut PodQueues<'a>) -> Self {
        // If the catalog lacks the type, the recorded reservations are trusted and nothing is added to them.
        let known = hosts::starting(pass, machine);
        let is_trusted = known.is_none();
        let mut host = known.unwrap_or_else(|| Host { name: machine.name().clone(), ..Host::default() });
        host.closed = is_trusted || !machine.status.phase.is_starting();
        let (mut room, mut pods) = (host.room(), Vec::new());
        for (digest, count) in unfilled(pass, machine) {
            for _ in 0..count {
                let fits = |it: &Shape| is_trusted || it.requests.fits_in(&room) && it.may_run_on(&host, &host.taints);
                let Some(pending) = queues.take(digest, |_| true, fits) else { break };
                room -= &pending.pod.shape.requests;
                host.add(&pending.pod.shape, 1);
                pods.push(pending);
            }
        }
        Self { machine, host, pods }
    }
}

/// Every pod that needs room, either on an in-flight node or unreserved.
pub(crate) struct Reservations<'a> {
    /// In the order of [`rank`].
    pub inflight: Vec<InflightNode<'a>>,
    pub unreserved: Vec<PendingPod<'a>>,
}

impl<'a> Reservations<'a> {
    pub(super) fn new(pass: &Pass<'a>) -> Self {
        let mut queues = PodQueues::new(PendingPod::all(pass));
        let machines =
            pass.unsettled_or_pending().filter(|it| keeps_reservations(pass, it)).sorted_by_key(|it| rank(it));
        let inflight = machines.map(|machine| InflightNode::new(pass, machine, &mut queues)).collect();
        Self { inflight, unreserved: queues.into_remaining() }
    }

    /// The pods that have a reservation on `machine`.
    pub(crate) fn on(&self, machine: &Machine) -> &[PendingPod<'a>] {
        self.inflight_node(machine).map_or(&[], |inflight| &inflight.pods)
    }

    /// Every pod that needs room, those with a reservation first.
    pub(super) fn pods(&self) -> impl Iterator<Item = &PendingPod<'a>> {
        self.inflight.iter().flat_map(|inflight| &inflight.pods).chain(&self.unreserved)
    }

    /// The in-flight nodes in order, and then every other node without the pods that have to leave it.
    pub(crate) fn hosts(&self, pass: &Pass) -> Vec<Host> {
        self.hosts_with_pods_of(pass, |_| false)
    }

    /// The same, but the Machines that `keeps_pods` accepts keep all of their pods.
    pub(crate) fn hosts_with_pods_of(
        &self,
        pass @ &Pass { snapshot, now, .. }: &Pass,
        keeps_pods: impl Fn(&Machine) -> bool,
    ) -> Vec<Host> {
        let established = snapshot.nodes().filter_map(|node| {
            let machine = snapshot.record_of(node).map(Arc::as_ref);
            if machine.is_some_and(|it| it.status.phase != Phase::Running && self.inflight_node(it).is_some()) {
                return None;
            }
            let is_leaving =
                |machine: &Machine| machine.status.phase.is_leaving() || snapshot.is_displacing(machine, now);
            let Some(leaving) = machine.filter(|machine| is_leaving(machine) && !keeps_pods(machine)) else {
                return Some(hosts::with_all_pods(pass, node, machine));
            };
            // A pod that waits for its successor still counts in that one's spread and anti-affinity.
            let stays = |pod: &Pod| pod.shape.is_node_bound() || surge::applies(snapshot, leaving, pod);
            Some(hosts::established(snapshot, node, machine, now, stays))
        });
        self.inflight.iter().map(|inflight| inflight.host.clone()).chain(established).collect()
    }

    fn inflight_node(&self, machine: &Machine) -> Option<&InflightNode<'a>> {
        let index = self.inflight.binary_search_by_key(&rank(machine), |inflight| rank(inflight.machine));
        index.ok().map(|index| &self.inflight[index])
    }
}

/// The Machines that are furthest along are the first to get pods.
fn rank(machine: &Machine) -> (Reverse<Phase>, &Name) {
    (Reverse(machine.status.phase), machine.name())
}

/// Reservations for `pods`.
pub(crate) fn reservations_for<'a>(pods: impl IntoIterator<Item = (&'a Shape, u32)>) -> Vec<Reservation> {
    let mut all = BTreeMap::new();
    for (shape, count) in pods {
        let empty =
            || Reservation { workload: shape.workload.to_string().into(), digest: shape.digest().clone(), count: 0 };
        all.entry((&shape.workload, shape.digest())).or_insert_with(empty).count += count;
    }
    all.into_values().collect()
}

/// A Machine's reservations to which no pod is bound or nominated yet.
pub(super) fn unfilled<'a>(pass: &Pass<'a>, machine: &'a Machine) -> BTreeMap<&'a ShapeDigest, u32> {
    let extra = pass.state.extra_reservations.get(machine.name()).into_iter().flatten();
    let mut unfilled = BTreeMap::<_, u32>::new();
    for reservation in machine.status.reservations.iter().chain(extra) {
        *unfilled.entry(&reservation.digest).or_default() += reservation.count;
    }
    for pod in pass.snapshot.node_of(machine).into_iter().flat_map(|node| pass.snapshot.pods.on(&node.meta.name)) {
        if let Some(count) = unfilled.get_mut(pod.shape.digest()) {
            *count = count.saturating_sub(1);
        }
    }
    unfilled.retain(|_, count| *count > 0);
    unfilled
}

/// A failed Machine keeps its reservations until its failure is counted, or its pods would repeat the same launch.
fn keeps_reservations(pass: &Pass, machine: &Machine) -> bool {
    let is_deleted = || machine.meta.deleting || pass.snapshot.node_of(machine).is_some_and(|node| node.meta.deleting);
    let is_coming = machine.status.phase.is_starting() && !is_deleted() && !hit_a_shortage(pass.snapshot, machine);
    is_coming || status::is_failure_pending(pass, machine)
}

/// Whether a shortage has left `machine` without an instance. Its pods need not wait for that to be stored.
fn hit_a_shortage(snapshot: &Snapshot, machine: &Machine) -> bool {
    let launch =
        snapshot.cloud.launches.get(&machine.spec.launch.token).filter(|_| machine.status.phase == Phase::Launching);
    launch.is_some_and(|launch| {
        let mut scopes = launch.outcome.errors.iter().map(|error| error.scope);
        machine.spec.index as usize >= launch.outcome.instances.len()
            && scopes.any(|scope| matches!(scope, ErrorScope::Capacity | ErrorScope::Quota | ErrorScope::Subnet))
    })
}
