//! Putting the planned pods on the node that was bought for them, while a taint keeps the scheduler away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{Host, Machine, Node, NodePatch, Phase, Pod, Scheduling, Shape, ShapeDigest, Snapshot, Taint, label};
use tenon_solver::{FilterFailure, SchedulerFilters};

use super::turn;
use crate::ledger::{self, Berth, Ledger};
use crate::standing::{self, Standings};
use crate::{Action, Agenda, Binding, Bindings, hosts};

/// The longest that a Ready node is held,
const HOLD: SignedDuration = SignedDuration::from_mins(1);
/// unless it waits for the pods of a node that is being drained.
const REPLACEMENT_HOLD: SignedDuration = SignedDuration::from_mins(30);
/// How long a hold outlasts the last binding. No pod is bound in so many last seconds of the longest hold.
const CATCH_UP: SignedDuration = SignedDuration::from_secs(5);
/// How much of the hold may go to waiting for DaemonSets' pods, whose room is kept in any case.
const DAEMON_PATIENCE: SignedDuration = SignedDuration::from_secs(15);
/// The most bindings that go out on one look at the cluster: one after another, and in any order.
const MAX_ORDERED: usize = 512;
const MAX_FREE: usize = 1024;

/// A Ready node that still has seats to fill.
struct Table<'a> {
    machine: &'a Machine,
    node: &'a Arc<Node>,
    /// Its index among the referee's hosts.
    host: usize,
    empty: BTreeMap<&'a ShapeDigest, u32>,
    /// Pods may be bound to it now.
    open: bool,
}

/// The pods without a node, by the seats that they can take.
type Guests<'a> = BTreeMap<&'a ShapeDigest, Vec<&'a Arc<Pod>>>;

/// Whether pods are bound to `machine`'s node.
pub(super) fn is_on(snapshot: &Snapshot, machine: &Machine) -> bool {
    snapshot.spec_of(machine).is_some_and(|spec| spec.seating)
}

/// Asks the scheduler to keep room on `node` for those of its berth's pods that tenon cannot bind there.
pub(super) fn nominate(snapshot: &Snapshot, node: &Node, berth: Option<&Berth>, agenda: &mut Agenda) {
    let Some(berth) = berth.filter(|berth| node.ready && is_on(snapshot, berth.machine)) else { return };
    let held = node.taints.contains(&Taint::held());
    for pod in berth.pods.iter().map(|want| want.pod).filter(|pod| pod.scheduling == Scheduling::Unschedulable) {
        if !pod.shape.foreign_scheduler && (!held || pod.shape.volumes.unbound) {
            agenda.push(Action::Nominate(pod.clone(), node.meta.name.clone()));
        }
    }
}

/// Binds what can be bound, and ends the holds that have served their purpose.
pub(super) fn advance(snapshot: &Snapshot, ledger: &Ledger, standings: &mut Standings, agenda: &mut Agenda) {
    let seating = snapshot.machines().filter(|it| it.status.phase == Phase::Seating).map(Arc::as_ref).collect_vec();
    turn::watch(&seating, agenda);
    // While bindings are under way, the snapshot shows neither where those pods are nor which holds they rely on.
    if seating.is_empty() || snapshot.notes.binding {
        return;
    }
    let mut guests = Guests::new();
    for want in ledger.wants().filter(|want| want.is_pending()) {
        guests.entry(want.pod.shape.digest()).or_default().push(want.pod);
    }
    let names = snapshot.nodes().map(|node| &node.meta.name).collect_vec();
    let (mut tables, mut anyone) = (Vec::new(), false);
    for machine in seating {
        let Some(node) = snapshot.node_of(machine) else { continue };
        let empty = ledger::empty_seats(snapshot, machine);
        let has_guests = empty.keys().any(|digest| guests.contains_key(digest));
        anyone |= has_guests;
        let open = node.taints.contains(&Taint::held())
            && is_on(snapshot, machine)
            && (daemons_are_placed(snapshot, node) || agenda.is_due(machine.status.since + DAEMON_PATIENCE))
            && has_guests
            && agenda.now + CATCH_UP < machine.status.since + longest_hold(snapshot, machine)
            && turn::take(snapshot, machine, node, agenda);
        let host = names.partition_point(|&name| *name < node.meta.name);
        tables.push(Table { machine, node, host, empty, open });
    }
    // The referee hears only guests who have a seat, and a replacement can wait for its own for a long time.
    let nodes = snapshot.nodes().filter(|_| anyone);
    let mut referee =
        SchedulerFilters::new(nodes.map(|node| hosts::present(snapshot, node, agenda.now, |_| true)).collect());

    // Only a pod's own spread and affinity make its binding depend on others, and those go first.
    let is_ordered = |shape: &Shape| !shape.spreads.is_empty() || !shape.affinity.is_empty();
    let ordered = fill(snapshot, &mut referee, &mut tables, &mut guests, MAX_ORDERED, is_ordered);
    let free = fill(snapshot, &mut referee, &mut tables, &mut guests, MAX_FREE, |shape| !is_ordered(shape));
    let domain_is_coming = is_domain_coming(snapshot, ledger);
    let busy: BTreeSet<_> = ordered.iter().chain(&free).map(|(_, node)| node).collect();
    for table in tables.iter().filter(|table| !busy.contains(&table.node.meta.name)) {
        nominate(snapshot, table.node, ledger.berth_of(table.machine), agenda);
        let shields_a_spread = domain_is_coming && table.node.taints.contains(&Taint::held());
        if !shields_a_spread || agenda.is_due(table.machine.status.since + HOLD) {
            conclude(snapshot, &referee, table, &guests, standings, agenda);
        }
    }
    if !ordered.is_empty() || !free.is_empty() {
        agenda.push(Action::Bind(Bindings { chains: chains(&ordered), free }));
    }
}

/// Splits `ordered` so that pods whose rules do not see each other are bound side by side.
fn chains(ordered: &[Binding]) -> Vec<Vec<Binding>> {
    let sees = |one: &Shape, other: &Shape| {
        let selectors = one.spreads.iter().map(|spread| &spread.selector);
        selectors.chain(one.affinity.iter().map(|term| &term.selector)).any(|selector| selector.matches(other))
    };
    let mut groups = Vec::<Vec<Shape>>::new();
    for shape in ordered.iter().map(|(pod, _)| &pod.shape).unique() {
        let linked = groups.extract_if(.., |group| group.iter().any(|other| sees(shape, other) || sees(other, shape)));
        let merged = linked.flatten().chain([shape.clone()]).collect();
        groups.push(merged);
    }
    let chain = |group: &Vec<Shape>| ordered.iter().filter(|(pod, _)| group.contains(&pod.shape)).cloned().collect();
    groups.iter().map(chain).collect()
}

/// Whether pods are planned for a zone, or other domain of their spread, that has no node yet. The scheduler knows
/// nothing of it, and would pile them onto the first node that it is let at.
fn is_domain_coming(snapshot: &Snapshot, ledger: &Ledger) -> bool {
    let domains = ledger.berths.iter().flat_map(|berth| {
        let keys = berth
            .pods
            .iter()
            .filter(|want| want.is_pending())
            .flat_map(|want| &want.pod.shape.spreads)
            .map(|spread| &spread.key);
        keys.filter(|key| **key != label::HOSTNAME).filter_map(|key| Some((key, berth.host.labels.get(key)?)))
    });
    domains.unique().any(|(key, value)| snapshot.nodes().all(|node| node.labels.get(key) != Some(value)))
}

/// Whether each DaemonSet that the hold lets on has its pod there.
fn daemons_are_placed(snapshot: &Snapshot, node: &Node) -> bool {
    let host = Host::of(node);
    let is_placed = |daemon: &Shape| {
        snapshot.pods.on(&host.name).any(|pod| pod.shape.workload == daemon.workload && pod.node().is_some())
    };
    snapshot.daemons.values().filter(|daemon| daemon.may_run_on(&host, &host.taints)).all(is_placed)
}

/// Whether `pod` is tenon's to bind once the default scheduler has called it unschedulable.
fn is_bindable(snapshot: &Snapshot, pod: &Pod) -> bool {
    let shape = &pod.shape;
    !shape.foreign_scheduler
        && !shape.volumes.unbound
        && shape.obstacle.is_none()
        && !snapshot.notes.unbindable.contains(&pod.uid)
}

/// Seats up to `most` of the pods whose shape passes `wanted`. It goes round, since one binding can allow another.
fn fill<'a>(
    snapshot: &Snapshot,
    referee: &mut SchedulerFilters,
    tables: &mut [Table<'a>],
    guests: &mut Guests<'a>,
    most: usize,
    wanted: impl Fn(&Shape) -> bool,
) -> Vec<Binding> {
    let mut bindings = Vec::new();
    loop {
        let before = bindings.len();
        for table in tables.iter_mut().filter(|table| table.open) {
            for (digest, empty) in &mut table.empty {
                let Some(pods) = guests.get_mut(digest) else { continue };
                let is_due = |pod: &&Arc<Pod>| {
                    pod.scheduling == Scheduling::Unschedulable && is_bindable(snapshot, pod) && wanted(&pod.shape)
                };
                while *empty > 0
                    && bindings.len() < most
                    && let Some(next) = pods.iter().position(is_due)
                    && referee.pre_filter(&pods[next].shape).failure(table.host).is_none()
                {
                    let pod = pods.remove(next);
                    referee.place(&pod.shape, table.host);
                    *empty -= 1;
                    bindings.push((pod.clone(), table.node.meta.name.clone()));
                }
            }
        }
        if bindings.len() == before {
            return bindings;
        }
    }
}

/// Lifts the hold and puts the machine in service, once nothing is left to wait for.
fn conclude(
    snapshot: &Snapshot,
    referee: &SchedulerFilters,
    table: &Table,
    guests: &Guests,
    standings: &mut Standings,
    agenda: &mut Agenda,
) {
    let Table { machine, node, host, .. } = *table;
    let held = node.taints.contains(&Taint::held());

    let deadline = machine.status.since + HOLD;
    let unseated =
        table.empty.iter().filter(|(_, empty)| **empty > 0).filter_map(|(digest, _)| guests.get(digest)?.first());
    let unseated = unseated.map(|&pod| (pod, referee.pre_filter(&pod.shape).failure(host))).collect_vec();
    // Whoever only the scheduler can place is waiting for the hold to end.
    let all_bindable = unseated.iter().all(|(pod, _)| is_bindable(snapshot, pod));
    if held
        && all_bindable
        && serves_a_drain(snapshot, machine)
        && !agenda.is_due(machine.status.since + REPLACEMENT_HOLD)
    {
        return;
    }
    let worth_waiting = |(pod, objection): &(&Arc<Pod>, Option<FilterFailure>)| {
        objection.as_ref().is_none_or(may_clear) && (!held || is_bindable(snapshot, pod))
    };
    if unseated.iter().any(worth_waiting) && !agenda.is_due(deadline) {
        return;
    }
    if held && (turn::is_anothers(machine, agenda) || !scheduler_has_caught_up(snapshot, table, agenda)) {
        return;
    }

    for (pod, objection) in &unseated {
        if let (Some(objection), Some(status)) = (objection, standings.get_mut(machine.provisioner()))
            && is_miss(snapshot, table, &pod.shape, objection)
        {
            standing::record_miss(status, machine, &pod.shape, &objection.to_string(), agenda.now);
        }
    }
    if held {
        agenda.push(Action::PatchNode(
            node.clone(),
            NodePatch { remove_taints: vec![Taint::held()], ..NodePatch::default() },
        ));
    } else if lessons_are_stored(snapshot, machine, standings, deadline + HOLD, agenda) {
        agenda
            .enter(machine, Phase::Running, |status| (status.reservations, status.binding_lease) = (Vec::new(), None));
    }
}

/// The scheduler watches nodes and pods apart, and would fill a node again if it saw the hold go before the bindings.
fn scheduler_has_caught_up(snapshot: &Snapshot, &Table { machine, node, .. }: &Table, agenda: &mut Agenda) -> bool {
    let name = &node.meta.name;
    let any_is_bound = snapshot.pods.on(name).any(|pod| pod.node().is_some() && !pod.shape.is_node_bound());
    // A replacement's last pods are bound while the drain lasts, and it may have ended since.
    let latest = machine.status.since + if machine.status.serves.is_some() { REPLACEMENT_HOLD } else { HOLD };
    let last_binding = snapshot.pods.changed_on(name).filter(|_| any_is_bound);
    last_binding.is_none_or(|at| agenda.is_due(latest.min(at + CATCH_UP)))
}

fn longest_hold(snapshot: &Snapshot, machine: &Machine) -> SignedDuration {
    if serves_a_drain(snapshot, machine) { REPLACEMENT_HOLD } else { HOLD }
}

fn serves_a_drain(snapshot: &Snapshot, machine: &Machine) -> bool {
    let Some(served) = &machine.status.serves else { return false };
    let mut leaving =
        snapshot.machines().filter(|other| matches!(other.status.phase, Phase::Replacing | Phase::Draining));
    // The daemon's own successor has to find the node open, since there may be nobody left to seat it.
    let has_others = |node: &Arc<Node>| {
        snapshot
            .pods
            .on(&node.meta.name)
            .any(|pod| !pod.shape.is_node_bound() && snapshot.notes.own_pod.as_ref() != Some(&pod.key))
    };
    let only_own_pod = |other: &Machine| {
        other.status.phase == Phase::Draining
            && snapshot.node_of(other).is_some_and(|node| hosts::has_workload(snapshot, node) && !has_others(node))
    };
    leaving.any(|other| {
        other.status.disruption.as_ref().is_some_and(|disruption| disruption.id == *served) && !only_own_pod(other)
    })
}

/// Whether an objection can pass as other nodes and pods arrive, or as an agent takes its taint off.
fn may_clear(objection: &FilterFailure) -> bool {
    matches!(
        objection,
        FilterFailure::Spread(_) | FilterFailure::Affinity(_) | FilterFailure::Taint(_) | FilterFailure::Closed
    )
}

/// Whether the node was bought for `shape` and is itself the reason that it took none. Other pods are no such reason.
fn is_miss(snapshot: &Snapshot, table: &Table, shape: &Shape, objection: &FilterFailure) -> bool {
    let on_node = || snapshot.pods.on(&table.node.meta.name);
    let at_fault = match objection {
        FilterFailure::Taint(_) | FilterFailure::Selector | FilterFailure::Volume => true,
        FilterFailure::Short(_) | FilterFailure::Port(_) => on_node().all(|pod| pod.shape.is_node_bound()),
        FilterFailure::Closed
        | FilterFailure::Spread(_)
        | FilterFailure::Affinity(_)
        | FilterFailure::AntiAffinity(..) => false,
    };
    let current = snapshot.provisioner(table.machine.provisioner()).map(|provisioner| provisioner.generation);
    at_fault
        && current == Some(table.machine.spec.provisioner_generation)
        && table.machine.status.reservations.iter().any(|seat| seat.digest == *shape.digest())
        && on_node().all(|pod| pod.shape.digest() != shape.digest())
}

/// A node teaches only while it is new, so it stays so until its lessons would survive a restart.
fn lessons_are_stored(
    snapshot: &Snapshot,
    machine: &Machine,
    standings: &Standings,
    deadline: Timestamp,
    agenda: &mut Agenda,
) -> bool {
    let stored = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.status);
    stored.zip(standings.get(machine.provisioner())).is_none_or(|(stored, due)| {
        (stored.learned == due.learned && stored.misses == due.misses) || agenda.is_due(deadline)
    })
}
