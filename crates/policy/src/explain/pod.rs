//! Why a pod waits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{EventReason, Machine, Pod, Reservation, Scheduling, Snapshot, Subject};
use tenon_solver::SchedulerFilters;

use super::{Explanation, SEED, Verdict};
use crate::ledger::{Ledger, empty_seats};
use crate::{Agenda, counted, decide, discovery, hosts};

/// Why `pod` has no node, and what tenon does about that.
pub fn explain_pod(snapshot: &Snapshot, pod: &Pod, now: Timestamp) -> Explanation {
    let waiting = |reason: String| Explanation::new(Verdict::Waiting, reason);
    match &pod.scheduling {
        Scheduling::Bound(node) => {
            let state = match (pod.is_deleting(), pod.ready) {
                (true, _) => "is being deleted",
                (false, true) => "is Ready",
                (false, false) => "is not Ready; `kubectl describe` has the kubelet's reasons",
            };
            Explanation::new(Verdict::Placed, format!("it is on node {node}, and {state}"))
        }
        _ if pod.is_deleting() => waiting("it is being deleted, so no node is bought for it".into()),
        _ if pod.shape.is_node_bound() => waiting("it belongs to one node, so no other is bought for it".into()),
        Scheduling::Gated => waiting("a scheduling gate keeps it from the scheduler, and from tenon".into()),
        Scheduling::Nominated(node) if hosts::is_awaited(snapshot, pod, now) => {
            waiting(format!("room is kept for it on node {node}, where the scheduler is to put it"))
        }
        Scheduling::Queued | Scheduling::Unschedulable | Scheduling::Nominated(_) => in_need(snapshot, pod, now),
    }
}

fn in_need(snapshot: &Snapshot, pod: &Pod, now: Timestamp) -> Explanation {
    let ledger = Ledger::draw_up(snapshot, now);
    if let Some(berth) = ledger.berths.iter().find(|berth| berth.pods.iter().any(|want| want.pod.key == pod.key)) {
        return seated(berth.machine);
    }
    if let Some(machine) = recorded_seat(snapshot, &ledger, pod) {
        return seated(machine);
    }
    if pod.scheduling == Scheduling::Queued {
        let reason = "the scheduler has not judged it yet, and nodes are bought only for the pods that it turns away";
        return Explanation::new(Verdict::Waiting, reason);
    }
    let agenda = decide(snapshot, now, SEED);
    let event = agenda.events.iter().find(|event| event.subject == Subject::from(pod));
    let answer = match event {
        Some(event) if event.reason == EventReason::Planned => {
            planned(snapshot, pod, &agenda).unwrap_or_else(|| Explanation::by_catalog(Verdict::Planned, &event.message))
        }
        Some(event) => Explanation::by_catalog(Verdict::Unschedulable, &event.message),
        None => {
            Explanation::new(Verdict::Waiting, "it fits on a node that is there, so it is the scheduler's to place")
        }
    };
    let requests = pod.shape.requests.iter().filter(|&(_, units)| units > 0);
    let requests = requests.map(|(resource, units)| format!("{resource} {}", resource.quantity(units))).join(", ");
    let referee = SchedulerFilters::new(ledger.hosts(snapshot, now));
    answer.with([format!("it requests {requests}")]).with(objections(&referee, pod)).with(idle_provisioners(snapshot))
}

/// The arriving Machine whose recorded seats reach to `pod`, among those that the ledger passes over.
///
/// The catalog at hand may lack a type that the daemon's has. Such a Machine gets no berth, though it is coming.
fn recorded_seat<'a>(snapshot: &'a Snapshot, ledger: &Ledger, pod: &Pod) -> Option<&'a Machine> {
    let digest = pod.shape.digest();
    let mut alike = ledger.uncovered.iter().filter(|want| want.pod.shape.digest() == digest);
    let mut ahead = alike.position(|want| want.pod.key == pod.key)?;
    let arriving = snapshot.machines().filter(|it| it.status.phase.is_arriving() && !it.meta.deleting);
    for machine in arriving.filter(|it| hosts::expected(snapshot, it).is_none()) {
        let reservations = empty_seats(snapshot, machine).get(digest).map_or(0, |&count| count as usize);
        if ahead < reservations {
            return Some(machine);
        }
        ahead -= reservations;
    }
    None
}

fn seated(machine: &Machine) -> Explanation {
    let (name, offering, status) = (machine.name(), machine.offering(), &machine.status);
    let reason =
        format!("it has a seat on machine {name} ({offering}), which is {} since {:.0}", status.phase, status.since);
    Explanation::new(Verdict::Planned, reason).with(Some(status.message.clone()).filter(|it| !it.is_empty()))
}

/// Where the pass has put the pod's shape. A draft goes unnamed, as the daemon will draw another name.
fn planned(snapshot: &Snapshot, pod: &Pod, agenda: &Agenda) -> Option<Explanation> {
    let admit = |reservations: &[Reservation]| reservations.iter().any(|seat| seat.digest == *pod.shape.digest());
    let Some(draft) = agenda.notes.drafts.values().find(|draft| admit(&draft.status.reservations)) else {
        let (name, _) = agenda.notes.extra_seats.iter().find(|(_, reservations)| admit(reservations))?;
        return snapshot.machine(name).map(|machine| seated(machine));
    };
    let reason =
        format!("the next scale-up buys {} for it, under Provisioner {}", draft.offering(), draft.provisioner());
    Some(Explanation::by_catalog(Verdict::Planned, reason))
}

/// What the nodes that are there say to the pod, the commonest answer first.
fn objections(referee: &SchedulerFilters, pod: &Pod) -> impl Iterator<Item = String> + use<> {
    let pre_filter = referee.pre_filter(&pod.shape);
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    for (index, host) in referee.hosts().iter().enumerate() {
        let answer = pre_filter.failure(index).map_or_else(|| "the node has room for it".into(), |it| it.to_string());
        nodes.entry(answer).or_default().push(&host.name);
    }
    let line = |(answer, names): (String, Vec<_>)| match names[..] {
        [only] => format!("{only}: {answer}"),
        _ => format!("{} and {}: {answer}", names[0], counted(names.len() - 1, "other")),
    };
    nodes.into_iter().sorted_by_key(|(_, names)| Reverse(names.len())).map(line).collect_vec().into_iter()
}

/// The Provisioners that a plan leaves out or that have lately failed, which its own reason does not go into.
fn idle_provisioners(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    snapshot.provisioners().filter_map(|provisioner| {
        let why = match (&provisioner.spec, discovery::resolution(snapshot, provisioner)) {
            _ if provisioner.meta.deleting => "launches nothing: it is being deleted".into(),
            (Err(error), _) => format!("launches nothing: {error}"),
            (_, Some(Err(message))) => format!("launches nothing: {message}"),
            _ => format!("failed its last scale-up: {}", provisioner.status.backoff.as_ref()?.message),
        };
        Some(format!("Provisioner {} {why}", provisioner.meta.name))
    })
}
