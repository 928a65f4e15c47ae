//! Instances that have no Machine.

use std::collections::{BTreeSet, HashSet};

use jiff::SignedDuration;
use tenon_model::snapshot::InstanceList;
use tenon_model::{
    Event, EventReason, Instance, InstanceId, InstanceState, Meta, Phase, Snapshot, Subject, SubjectKind,
};

use super::adoption;
use crate::{Action, Agenda, counted, growth, hosts};

/// How long an instance is without a Machine before its node is adopted, and before it is terminated if it has none.
const ADOPT_AFTER: SignedDuration = SignedDuration::from_mins(1);
const TERMINATE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// More leaks than this, and than a fifth of all instances, are more likely a fault in the view than real.
const PLAUSIBLE_LEAKS: usize = 10;

/// Adopts those whose nodes are alive and terminates the others, each after a grace period.
pub(super) fn round_up(
    snapshot: &Snapshot,
    instance_list: &InstanceList,
    recorded: &HashSet<&InstanceId>,
    agenda: &mut Agenda,
) {
    let launching = snapshot.machines().filter(|machine| machine.status.phase == Phase::Launching);
    let awaited: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();
    let strays = instance_list.instances.values().filter(|instance| {
        !recorded.contains(&instance.id)
            && instance.token.as_ref().is_none_or(|token| !awaited.contains(token))
            && snapshot.cloud.halted.get(&instance.id) != Some(&InstanceState::Terminated)
    });
    let (mut leaks, mut nodeless) = (Vec::new(), 0);
    for instance in strays {
        let since = snapshot.notes.strays.get(&instance.id).copied().unwrap_or(agenda.now);
        agenda.notes.strays.insert(instance.id.clone(), since);
        let node = snapshot.node_on(&instance.id).filter(|node| node.ready || hosts::has_workload(snapshot, node));
        nodeless += usize::from(node.is_none());
        if instance_list.at < since + if node.is_some() { ADOPT_AFTER } else { TERMINATE_AFTER } {
            continue;
        }
        match (snapshot.notes.roll_call.as_ref().filter(|roll_call| roll_call.at >= instance_list.at), node) {
            (None, _) => {
                agenda.push(Action::CallRoll);
            }
            (Some(roll_call), _) if roll_call.unseen.iter().any(|name| may_record(name, instance)) => {}
            (Some(_), Some(node)) => adoption::adopt(snapshot, instance, node, agenda),
            (Some(_), None) => leaks.push(instance),
        }
    }
    for id in
        snapshot.notes.strays.keys().filter(|id| recorded.contains(id) || !instance_list.instances.contains_key(id))
    {
        agenda.notes.strays.remove(id);
    }

    // Those whose grace period still runs count too, or a flood that is seen over two lists would pass for two
    // trickles.
    let implausible = nodeless > PLAUSIBLE_LEAKS.max(instance_list.instances.len() / 5);
    for leak in &leaks {
        let found = |what: String| {
            Event::new(
                subject(snapshot, leak),
                EventReason::LeakFound,
                format!("{} ({}) has no Machine and no node{what}", leak.id, leak.offering),
            )
        };
        if implausible {
            agenda.tell(found(format!(
                ", like {} in all; that is too many to be believed, so it is left running",
                counted(nodeless, "instance")
            )));
        } else {
            agenda.push(Action::Terminate(leak.id.clone())).announce(found(", and is terminated".into()));
        }
    }
}

/// Whether a Machine of this name may be the instance's. It is named after its request, or after the instance if
/// adopted.
fn may_record(name: &str, instance: &Instance) -> bool {
    let launch = instance.provisioner.as_ref().zip(instance.token.as_ref());
    name.ends_with(instance.id.0.as_str())
        || launch.is_some_and(|(provisioner, token)| name.starts_with(&growth::name_stem(provisioner, token)))
}

/// Its Provisioner, or for want of that the Machine that it does not have.
fn subject(snapshot: &Snapshot, instance: &Instance) -> Subject {
    let provisioner = instance.provisioner.as_ref().and_then(|name| snapshot.provisioner(name));
    provisioner.map_or_else(
        || Subject::of(SubjectKind::Machine, &Meta::named(instance.id.0.clone())),
        |it| Subject::from(&**it),
    )
}
