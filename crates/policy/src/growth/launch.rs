//! From a stored Machine to its instance.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::FailureCause;
use tenon_model::{
    ErrorScope, Event, EventReason, InstanceId, LaunchOutcome, Launched, Machine, MachineSpec, MachineStatus, Meta,
    Name, Override, Phase, Snapshot,
};

use super::order;
use super::record::DRAFT_LIFE;
use crate::{Action, Agenda, counted, hosts};

/// How long pods wait for another try after a launch that failed through nobody's fault.
const TRANSIENT_PAUSE: SignedDuration = SignedDuration::from_secs(10);
/// How long a launch may go unanswered before that is worth an event.
const ANSWER_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

/// The instance of its request's outcome that is `machine`'s. Every leader deals them out alike.
pub(crate) fn allotted<'a>(snapshot: &'a Snapshot, machine: &Machine) -> Option<&'a (InstanceId, Override)> {
    let outcome = snapshot.cloud.outcomes.get(&machine.spec.launch.token)?;
    outcome.instances.iter().sorted_by_key(|(id, _)| id).nth(machine.spec.index as usize)
}

/// Whether a shortage has left `machine` without an instance. Its pods need not wait for that to be stored.
pub(crate) fn is_turned_away(snapshot: &Snapshot, machine: &Machine) -> bool {
    let outcome =
        snapshot.cloud.outcomes.get(&machine.spec.launch.token).filter(|_| machine.status.phase == Phase::Launching);
    outcome.is_some_and(|outcome| {
        machine.spec.index as usize >= outcome.instances.len()
            && outcome
                .errors
                .iter()
                .any(|refusal| matches!(refusal.scope, ErrorScope::Capacity | ErrorScope::Quota | ErrorScope::Subnet))
    })
}

/// Sends each request whose Machines are stored, and records what it came to.
pub(super) fn advance(snapshot: &Snapshot, agenda: &mut Agenda) {
    let mut calls = BTreeMap::<&Name, Vec<&Arc<Machine>>>::new();
    for machine in snapshot.machines().filter(|machine| machine.status.phase == Phase::Launching) {
        calls.entry(&machine.spec.launch.token).or_default().push(machine);
    }
    for (token, machines) in calls {
        match snapshot.cloud.outcomes.get(token) {
            Some(outcome) => machines.iter().for_each(|machine| record(snapshot, machine, outcome, agenda)),
            None => send(snapshot, &machines, agenda),
        }
    }
}

/// Even a deleted Machine's request is sent: it may have gone out before, and only the answer tells what to terminate.
fn send(snapshot: &Snapshot, machines: &[&Arc<Machine>], agenda: &mut Agenda) {
    let spec = &machines[0].spec;
    let shares = |machine: &&Arc<Machine>| machine.spec.launch.token == spec.launch.token;
    if machines.len() < spec.launch.count as usize {
        // A daemon that died while storing them took the other drafts with it, and the request launches its whole
        // count.
        let known: BTreeSet<_> = snapshot.machines_and_drafts().filter(shares).map(|it| it.spec.index).collect();
        for index in (0..spec.launch.count).filter(|index| !known.contains(index)) {
            let draft = Machine {
                meta: Meta::named(order::machine_name(&spec.launch, index)),
                spec: MachineSpec { index, ..spec.clone() },
                status: MachineStatus::new(Phase::Launching, agenda.now),
            };
            agenda.notes.drafts.insert(draft.name().clone(), Arc::new(draft));
            agenda.wake_at(agenda.now);
        }
    }
    let unstored = agenda.notes.drafts.values().filter(shares).map(|draft| draft.status.since).min();
    if unstored.is_none_or(|since| agenda.is_due(since + DRAFT_LIFE)) {
        agenda.push(Action::Launch(spec.launch.clone()));
    }
    if agenda.is_due(spec.decided_at + ANSWER_PATIENCE) {
        for machine in machines {
            let message = format!(
                "EC2 has not answered the launch of {}; the same request is being repeated",
                machine.offering()
            );
            agenda.tell(Event::new(&***machine, EventReason::LaunchFailed, message));
        }
    }
}

fn record(snapshot: &Snapshot, machine: &Machine, outcome: &LaunchOutcome, agenda: &mut Agenda) {
    if let Some((id, chosen)) = allotted(snapshot, machine) {
        let instance = launched(snapshot, machine, id, chosen, agenda);
        let message = format!("{} is {}, at {}", instance.id, instance.offering, instance.price_per_hour);
        agenda.enter(machine, Phase::Registering, |status| status.instance = Some(instance)).announce(Event::new(
            machine,
            EventReason::Launched,
            message,
        ));
    } else if let Some((cause, message)) = failure(machine, outcome) {
        let task = agenda
            .enter(machine, Phase::Gone, |status| (status.failure, status.message) = (Some(cause), message.clone()));
        task.announce(Event::new(machine, cause.into(), &message));
        // A Machine is gone within a moment, so whoever asks the Provisioner later must find the cause there.
        if let Some(provisioner) = snapshot.provisioner(machine.provisioner()) {
            task.announce(Event::new(&**provisioner, cause.into(), message));
        }
    } else if agenda.is_due(machine.spec.decided_at + TRANSIENT_PAUSE) {
        let detail = outcome.errors.first().map_or("no reason given", |refusal| &refusal.message);
        let message = format!("EC2 did not launch {}: {detail}", machine.offering());
        agenda.enter(machine, Phase::Gone, |status| status.message.clone_from(&message)).announce(Event::new(
            machine,
            EventReason::LaunchFailed,
            message,
        ));
    }
}

fn launched(snapshot: &Snapshot, machine: &Machine, id: &InstanceId, chosen: &Override, agenda: &Agenda) -> Launched {
    let offering = machine.spec.launch.offering(chosen);
    let choice = hosts::expected_as(snapshot, machine, &offering);
    Launched {
        id: id.clone(),
        offering,
        subnet: chosen.subnet.clone(),
        image: chosen.image.clone(),
        price_per_hour: choice.as_ref().map(|choice| choice.price).unwrap_or_default(),
        capacity: choice.map_or_else(|| machine.spec.max_capacity.clone(), |choice| choice.template.capacity.clone()),
        launched_at: agenda.now,
        private_dns_name: None,
    }
}

/// Why `machine` got no instance, if anything is to blame.
fn failure(machine: &Machine, outcome: &LaunchOutcome) -> Option<(FailureCause, String)> {
    let request = &machine.spec.launch;
    let first = |scope| outcome.errors.iter().find(|refusal| refusal.scope == scope);
    // Settings that one fallback rejects are not refused while the rest fail only for want of capacity.
    let refusal = [ErrorScope::Quota, ErrorScope::Capacity, ErrorScope::Subnet, ErrorScope::Settings]
        .into_iter()
        .find_map(first)?;
    let offering = refusal.of.as_ref().map_or_else(|| machine.offering().clone(), |of| request.offering(of));
    let others = match outcome.errors.iter().filter(|other| other.scope == refusal.scope).count() - 1 {
        0 => String::new(),
        more => format!(" or {}", counted(more, "fallback")),
    };
    Some(match refusal.scope {
        ErrorScope::Quota => {
            let quota = offering.quota();
            (
                FailureCause::QuotaExceeded,
                format!(
                    "the vCPU quota \"{quota}\" has no room for {offering}; raise it in Service Quotas ({})",
                    refusal.message
                ),
            )
        }
        ErrorScope::Capacity => (
            FailureCause::InsufficientCapacity,
            format!("EC2 has no capacity for {offering}{others} ({})", refusal.message),
        ),
        ErrorScope::Subnet => {
            (FailureCause::InsufficientCapacity, format!("no free address for {offering}{others}: {}", refusal.message))
        }
        ErrorScope::Settings | ErrorScope::Transient => {
            (FailureCause::LaunchFailed, format!("EC2 refused to launch {offering}: {}", refusal.message))
        }
    })
}
