//! Storing drafts: first their share of the limits, then the Machines.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::ClaimedShare;
use tenon_model::{Event, EventReason, Machine, Name, Phase, Snapshot};

use crate::standing::Standings;
use crate::{Action, Agenda, counted};

/// A draft that cannot be stored in this time is dropped, and its pods are planned again.
pub(super) const DRAFT_LIFE: SignedDuration = SignedDuration::from_mins(1);

/// Stores each draft that has its share of the limits, and claims a share for the others.
pub(super) fn store_drafts(snapshot: &Snapshot, standings: &mut Standings, agenda: &mut Agenda) {
    let is_arriving = |name: &Name| {
        snapshot.machine(name).or(snapshot.notes.drafts.get(name)).is_some_and(|it| it.status.phase.is_arriving())
    };
    for name in snapshot.notes.extra_seats.keys().filter(|name| !is_arriving(name)) {
        agenda.notes.extra_seats.remove(name);
    }

    let launching = snapshot.machines().filter(|machine| machine.status.phase == Phase::Launching);
    let committed: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();
    for draft in snapshot.notes.drafts.values() {
        // Once one of a request's Machines is stored, the request will go out, and so the others have to be stored too.
        if committed.contains(&draft.spec.launch.token) {
            agenda.push(Action::CreateMachine(draft.clone())).announce(planned(draft));
            continue;
        }
        let provisioner = snapshot.provisioner(draft.provisioner());
        let limits = provisioner.and_then(|provisioner| provisioner.spec.as_ref().ok()).map(|spec| &spec.limits);
        let (Some(provisioner), Some(limits), Some(status), false) = (
            provisioner,
            limits,
            standings.get_mut(draft.provisioner()),
            agenda.is_due(draft.spec.decided_at + DRAFT_LIFE),
        ) else {
            discard(draft, agenda);
            continue;
        };
        if limits.is_empty() || provisioner.status.launching.iter().any(|claim| claim.machine == *draft.name()) {
            agenda.push(Action::CreateMachine(draft.clone())).announce(planned(draft));
            continue;
        }
        // The status is written on the condition that nobody else has claimed anything since it was read.
        let mut others = status.usage.clone();
        others.nodes -= 1;
        others.capacity -= draft.capacity();
        if limits.broken_by(&others, draft.capacity()).is_none() {
            status.launching.push(ClaimedShare {
                machine: draft.name().clone(),
                capacity: draft.capacity().clone(),
                at: agenda.now,
            });
            continue;
        }
        // A request launches its whole count, so the drafts that share it stand or fall together.
        for sibling in snapshot.notes.drafts.values().filter(|it| it.spec.launch.token == draft.spec.launch.token) {
            status.launching.retain(|claim| claim.machine != *sibling.name());
            discard(sibling, agenda);
        }
    }
}

fn discard(draft: &Arc<Machine>, agenda: &mut Agenda) {
    agenda.notes.drafts.remove(draft.name());
    agenda.wake_at(agenda.now);
}

fn planned(machine: &Machine) -> Event {
    const NAMED: usize = 3;
    let reservations = &machine.status.reservations;
    let pods = counted(reservations.iter().map(|seat| seat.count as usize).sum(), "pod");
    let mut workloads = reservations.iter().take(NAMED).map(|seat| &seat.workload).join(", ");
    if reservations.len() > NAMED {
        workloads += &format!(" and {} more", reservations.len() - NAMED);
    }
    let purpose = if reservations.is_empty() {
        "a launch that an earlier leader began".into()
    } else {
        format!("{pods} of {workloads}")
    };
    Event::new(machine, EventReason::Planned, format!("{} for {purpose}", machine.offering()))
}
