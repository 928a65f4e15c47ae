//! Reconciling both ways: Machines whose instances are gone, and instances that have no Machine.
//!
//! A list can lag or come back short, so it only ever raises a suspicion. An instance is gone once the cloud says so, or
//! once look-ups by its ID have missed it for minutes.

mod adoption;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::Cause;
use tenon_model::snapshot::Census;
use tenon_model::{
    Event, Instance, InstanceId, InstanceState, Launched, Machine, Meta, Phase, Reason, Snapshot, Subject, SubjectKind,
};

use crate::{Action, Agenda, counted, growth, hosts, removal};

const CENSUS_EVERY: SignedDuration = SignedDuration::from_mins(1);
/// Twice as long as EC2 can take to show a new instance.
const NEWBORN: SignedDuration = SignedDuration::from_mins(10);
/// How far apart the first and the last look-up that missed an instance must be.
const CONFIRMATION: SignedDuration = SignedDuration::from_mins(2);
/// How long an instance is without a Machine before its node is adopted, and before it is terminated if it has none.
const ADOPT_AFTER: SignedDuration = SignedDuration::from_mins(1);
const TERMINATE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// More leaks than this, and than a fifth of all instances, are more likely a fault in the view than real.
const PLAUSIBLE_LEAKS: usize = 10;

pub(crate) fn reconcile(snapshot: &Snapshot, agenda: &mut Agenda) {
    let census = snapshot.cloud.census.as_deref();
    if census.is_none_or(|census| agenda.is_due(census.at + CENSUS_EVERY)) {
        agenda.push(Action::TakeCensus);
    }
    for machine in snapshot.machines().filter(|machine| machine.status.phase != Phase::Gone) {
        if let Some(instance) = &machine.status.instance {
            check_on(snapshot, machine, instance, agenda);
        }
    }
    let Some(census) = census else { return };
    let recorded: BTreeSet<_> = snapshot.machines().filter_map(|machine| machine.instance_id()).collect();
    for node in snapshot.nodes().filter(|node| node.finalizer) {
        // A node that has lost both its Machine and its instance would keep tenon's finalizer for ever.
        if node
            .instance
            .as_ref()
            .is_some_and(|id| !recorded.contains(id) && is_gone(snapshot, id, node.meta.created, agenda))
        {
            agenda.push(Action::RemoveNode(node.clone()));
        }
    }
    round_up_strays(snapshot, census, &recorded, agenda);
}

fn check_on(snapshot: &Snapshot, machine: &Machine, instance: &Launched, agenda: &mut Agenda) {
    let Launched { id, offering, .. } = instance;
    let status = &machine.status;
    if is_gone(snapshot, id, instance.launched_at, agenda) {
        let how = if status.phase == Phase::Terminating { "is terminated" } else { "has gone without tenon's doing" };
        let stillborn = status.phase < Phase::Seating && status.failure.is_none();
        let task = agenda.enter(machine, Phase::Gone, |status| {
            if stillborn {
                status.failure = Some(Cause::NotRegistered);
                status.message = format!("{id} ({offering}) was terminated before its node was Ready");
            }
        });
        task.announce(Event::new(machine, Reason::Terminated, format!("{id} ({offering}) {how}")));
    } else if snapshot.cloud.halted.contains_key(id) && status.phase < Phase::Terminating {
        removal::write_off(snapshot, machine, Phase::Terminating, &format!("EC2 stopped {id}"), agenda);
    }
}

/// Whether the instance is known to be gone. Looks it up if the census gives cause.
fn is_gone(snapshot: &Snapshot, id: &InstanceId, born: Timestamp, agenda: &mut Agenda) -> bool {
    let cloud = &snapshot.cloud;
    if cloud.halted.get(id) == Some(&InstanceState::Terminated) {
        return true;
    }
    let Some(census) = cloud.census.as_ref().filter(|census| census.at > born && !census.instances.contains_key(id))
    else {
        return false;
    };
    let absence = cloud.absences.get(id);
    if absence.is_none_or(|absence| absence.last < census.at) {
        agenda.push(Action::Probe(id.clone()));
    }
    // A node that still reports is better evidence than any look-up.
    absence.is_some_and(|it| it.last >= it.first.max(born + NEWBORN) + CONFIRMATION)
        && snapshot.node_on(id).is_none_or(|node| !node.ready)
}

fn round_up_strays(snapshot: &Snapshot, census: &Census, recorded: &BTreeSet<&InstanceId>, agenda: &mut Agenda) {
    let launching = snapshot.machines().filter(|machine| machine.status.phase == Phase::Launching);
    let awaited: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();
    let strays = census.instances.values().filter(|instance| {
        !recorded.contains(&instance.id)
            && !may_be_recorded(snapshot, instance)
            && instance.token.as_ref().is_none_or(|token| !awaited.contains(token))
            && snapshot.cloud.halted.get(&instance.id) != Some(&InstanceState::Terminated)
    });
    let mut leaks = Vec::new();
    for instance in strays {
        let since = snapshot.notes.strays.get(&instance.id).copied().unwrap_or(agenda.now);
        agenda.notes.strays.insert(instance.id.clone(), since);
        match snapshot.node_on(&instance.id).filter(|node| node.ready || hosts::has_workload(snapshot, node)) {
            Some(node) if census.at >= since + ADOPT_AFTER => adoption::adopt(snapshot, instance, node, agenda),
            None if census.at >= since + TERMINATE_AFTER => leaks.push(instance),
            _ => {}
        }
    }
    for id in snapshot.notes.strays.keys().filter(|id| recorded.contains(id) || !census.instances.contains_key(id)) {
        agenda.notes.strays.remove(id);
    }

    let implausible = leaks.len() > PLAUSIBLE_LEAKS.max(census.instances.len() / 5);
    for leak in &leaks {
        let found = |what: String| {
            Event::new(
                subject(snapshot, leak),
                Reason::LeakFound,
                format!("{} ({}) has no Machine and no node{what}", leak.id, leak.offering),
            )
        };
        if implausible {
            agenda.tell(found(format!(
                ", like {} in all; that is too many to be believed, so it is left running",
                counted(leaks.len(), "instance")
            )));
        } else {
            agenda.push(Action::Terminate(leak.id.clone())).announce(found(", and is terminated".into()));
        }
    }
}

/// Whether a Machine that cannot be read may be this instance's, by its name.
fn may_be_recorded(snapshot: &Snapshot, instance: &Instance) -> bool {
    snapshot.unreadable_machines.iter().any(|name| {
        let launch = instance.provisioner.as_ref().zip(instance.token.as_ref());
        name.ends_with(instance.id.0.as_str())
            || launch.is_some_and(|(provisioner, token)| name.starts_with(&growth::name_stem(provisioner, token)))
    })
}

/// Its Provisioner, or for want of that the Machine that it does not have.
fn subject(snapshot: &Snapshot, instance: &Instance) -> Subject {
    let provisioner = instance.provisioner.as_ref().and_then(|name| snapshot.provisioner(name));
    provisioner.map_or_else(
        || Subject::of(SubjectKind::Machine, &Meta::named(instance.id.0.clone())),
        |it| Subject::from(&**it),
    )
}
