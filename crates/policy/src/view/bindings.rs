//! Which pods can be bound now to the nodes that were launched for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{Host, Machine, Name, Node, Phase, Pod, Scheduling, Shape, ShapeDigest, Snapshot, label};
use tenon_solver::{FilterFailure, SchedulerFilters};

use super::hold::{Hold, SCHEDULER_LAG};
use super::hosts;
use super::pending_pods::{PendingPod, PodQueues};
use super::reservations::{self, Reservations};
use crate::action::{Binding, Bindings};
use crate::pass::Pass;

/// A daemon stops binding well before another may take the lease over.
const LEASE_DURATION: SignedDuration = SignedDuration::from_secs(10);
const LEASE_TAKEOVER: SignedDuration = SignedDuration::from_secs(15);
/// The most bindings that are sent in one pass: one after another, and in any order.
const MAX_ORDERED: usize = 512;
const MAX_UNORDERED: usize = 1024;

/// The bindings of one pass.
#[derive(Default)]
pub(crate) struct BindingPlan<'a> {
    pub bindings: Bindings,
    /// For each Seating Machine whose node gets no pod in this pass, what it still waits for.
    pub idle: BTreeMap<&'a Name, BindingProgress<'a>>,
    /// Pods are planned for a zone, or another domain of their spread, that has no node yet.
    pub awaits_a_domain: bool,
}

/// How far a Seating Machine has got.
pub(crate) struct BindingProgress<'a> {
    pub lease: LeaseState,
    /// Pods could be bound if this daemon had the lease.
    pub has_work: bool,
    pub hold: Hold<'a>,
    /// One waiting pod for each of its unfilled reservations.
    pub unbound: Vec<UnboundPod<'a>>,
}

/// A pod that has a reservation and is not bound.
pub(crate) struct UnboundPod<'a> {
    pub pod: &'a Pod,
    /// Why the scheduler would not put it on the node.
    pub failure: Option<FilterFailure>,
    /// tenon may bind it. Otherwise only the scheduler can, once the hold is lifted.
    pub is_bindable: bool,
}

/// Who may bind pods to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeaseState {
    Ours,
    Foreign,
    Free,
}

/// A Seating Machine's node, while pods are assigned to it.
struct BindingTarget<'a> {
    machine: &'a Machine,
    node: &'a Node,
    /// Its index among the filters' hosts.
    host: usize,
    unfilled: BTreeMap<&'a ShapeDigest, u32>,
    progress: BindingProgress<'a>,
}

impl<'a> BindingPlan<'a> {
    pub(super) fn new<'r>(pass: &Pass<'a>, reservations: impl FnOnce() -> &'r Reservations<'a>) -> Self
    where
        'a: 'r,
    {
        let snapshot = pass.snapshot;
        let seating = pass.unsettled_machines().filter(|machine| machine.status.phase == Phase::Seating);
        let seating = seating.filter_map(|machine| Some((machine, snapshot.node_of(machine)?))).collect_vec();
        if seating.is_empty() || snapshot.bindings_in_flight {
            return Self::default();
        }
        let reservations = reservations();
        let mut queues = PodQueues::new(reservations.pods().copied().filter(PendingPod::is_waiting));
        let names = snapshot.nodes().map(|node| &node.meta.name).collect_vec();
        let index = |node: &Node| names.partition_point(|&name| *name < node.meta.name);
        let changes = seating.iter().filter_map(|(_, node)| snapshot.pods.changed_on(&node.meta.name));
        let latest_binding = changes.max().unwrap_or_default();
        let target = |(machine, node): (&'a Arc<Machine>, &'a Arc<Node>)| {
            let hold = Hold::of(pass, machine, node).during_burst(machine, latest_binding);
            BindingTarget::new(pass, machine, node, index(node), hold, &queues)
        };
        let mut targets = seating.into_iter().map(target).collect_vec();

        // A replacement can wait a long time for its pods, and until one comes the filters need no hosts.
        let any_pod_waits =
            targets.iter().flat_map(|it| it.unfilled.keys()).any(|digest| queues.peek(digest).is_some());
        let mut filters = SchedulerFilters::new(if any_pod_waits { all_hosts(pass, reservations) } else { Vec::new() });

        // Only a pod's own spread and affinity make its binding depend on others, so those pods go first.
        let is_ordered = |shape: &Shape| !shape.spreads.is_empty() || !shape.affinity.is_empty();
        let ordered = assign(snapshot, &mut filters, &mut targets, &mut queues, MAX_ORDERED, is_ordered);
        let unordered = assign(snapshot, &mut filters, &mut targets, &mut queues, MAX_UNORDERED, |it| !is_ordered(it));

        let busy: BTreeSet<_> = ordered.iter().chain(&unordered).map(|(_, node)| node).collect();
        let idle = targets.into_iter().filter(|target| !busy.contains(&target.node.meta.name)).map(|target| {
            let waiting = target.unfilled.iter().filter(|(_, count)| **count > 0).filter_map(|(it, _)| queues.peek(it));
            let unbound = waiting.map(|pod| UnboundPod {
                pod,
                failure: filters.pre_filter(&pod.shape).failure(target.host),
                is_bindable: is_bindable(snapshot, pod),
            });
            (target.machine.name(), BindingProgress { unbound: unbound.collect(), ..target.progress })
        });
        let idle = idle.collect();
        let bindings = Bindings { chains: chains(&ordered), unordered };
        Self { bindings, idle, awaits_a_domain: awaits_a_domain(snapshot, reservations) }
    }
}

impl<'a> BindingTarget<'a> {
    fn new(
        pass: &Pass<'a>,
        machine: &'a Machine,
        node: &'a Node,
        host: usize,
        hold: Hold<'a>,
        queues: &PodQueues,
    ) -> Self {
        let unfilled = reservations::unfilled(pass, machine);
        let has_work = node.is_held()
            && pass.snapshot.spec_of(machine).is_some_and(|spec| spec.seating)
            && !hold.awaits_daemons
            && unfilled.keys().any(|digest| queues.peek(digest).is_some())
            && pass.now + SCHEDULER_LAG < hold.deadline;
        let progress = BindingProgress { lease: lease_state(pass, machine), has_work, hold, unbound: Vec::new() };
        Self { machine, node, host, unfilled, progress }
    }
}

/// The nodes, and then those that may register before a binding arrives and add an empty domain to its pod's spread.
fn all_hosts(pass @ &Pass { snapshot, .. }: &Pass, reservations: &Reservations) -> Vec<Host> {
    let registering = reservations
        .inflight
        .iter()
        .filter(|it| it.machine.status.phase == Phase::Registering && snapshot.node_of(it.machine).is_none());
    let registering = registering.map(|it| Host { pods: Vec::new(), closed: true, ..it.host.clone() });
    snapshot.nodes().map(|node| hosts::for_binding(pass, node)).chain(registering).collect()
}

fn lease_state(pass: &Pass, machine: &Machine) -> LeaseState {
    let own = machine.status.binding_lease.as_ref().filter(|lease| lease.daemon == pass.state.identity.name);
    if own.is_some_and(|lease| pass.now < lease.since + LEASE_DURATION) {
        LeaseState::Ours
    } else if pass.state.foreign_leases.began(machine.name()).is_some_and(|at| !pass.is_due(at + LEASE_TAKEOVER)) {
        LeaseState::Foreign
    } else {
        LeaseState::Free
    }
}

/// Assigns up to `most` of the pods whose shape is `wanted`. It repeats, since one binding can allow another.
fn assign(
    snapshot: &Snapshot,
    filters: &mut SchedulerFilters,
    targets: &mut [BindingTarget],
    queues: &mut PodQueues,
    most: usize,
    wanted: impl Fn(&Shape) -> bool,
) -> Vec<Binding> {
    let eligible = |pod: &Pod| pod.scheduling != Scheduling::Queued && is_bindable(snapshot, pod) && wanted(&pod.shape);
    let mut bindings = Vec::new();
    loop {
        let before = bindings.len();
        for target in targets.iter_mut().filter(|it| it.progress.has_work && it.progress.lease == LeaseState::Ours) {
            for (digest, unfilled) in &mut target.unfilled {
                while *unfilled > 0
                    && bindings.len() < most
                    && let Some(next) =
                        queues.take(digest, eligible, |it| filters.pre_filter(it).failure(target.host).is_none())
                {
                    filters.place(&next.pod.shape, target.host);
                    *unfilled -= 1;
                    bindings.push((next.pod.clone(), target.node.meta.name.clone()));
                }
            }
        }
        if bindings.len() == before {
            return bindings;
        }
    }
}

/// Splits `ordered` into chains whose pods' rules do not select each other, and which can therefore run in parallel.
fn chains(ordered: &[Binding]) -> Vec<Vec<Binding>> {
    let selects = |one: &Shape, other: &Shape| {
        let selectors = one.spreads.iter().map(|spread| &spread.selector);
        selectors.chain(one.affinity.iter().map(|term| &term.selector)).any(|selector| selector.matches(other))
    };
    let mut groups = Vec::<Vec<Shape>>::new();
    for shape in ordered.iter().map(|(pod, _)| &pod.shape).unique() {
        let linked = groups.extract_if(.., |group| group.iter().any(|it| selects(shape, it) || selects(it, shape)));
        let merged = linked.flatten().chain([shape.clone()]).collect();
        groups.push(merged);
    }
    let chain = |group: &Vec<Shape>| ordered.iter().filter(|(pod, _)| group.contains(&pod.shape)).cloned().collect();
    groups.iter().map(chain).collect()
}

fn awaits_a_domain(snapshot: &Snapshot, reservations: &Reservations) -> bool {
    let domains = reservations.inflight.iter().flat_map(|inflight| {
        let spreads = inflight.pods.iter().filter(|it| it.is_waiting()).flat_map(|it| &it.pod.shape.spreads);
        let keys = spreads.map(|spread| &spread.key).filter(|key| **key != label::HOSTNAME);
        keys.filter_map(|key| Some((key, inflight.host.labels.get(key)?)))
    });
    domains.unique().any(|(key, value)| snapshot.nodes().all(|node| node.labels.get(key) != Some(value)))
}

/// Whether tenon may bind `pod` once the default scheduler has found it unschedulable.
fn is_bindable(snapshot: &Snapshot, pod: &Pod) -> bool {
    let shape = &pod.shape;
    !shape.foreign_scheduler
        && !shape.volumes.unbound
        && shape.obstacle.is_none()
        && !snapshot.pods.is_binding_refused(&pod.key)
}
