//! Instances that have no Machine.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use tenon_model::snapshot::InstanceList;
use tenon_model::{
    Event, EventReason, Instance, InstanceState, LaunchRequest, Meta, Phase, Snapshot, Subject, SubjectKind,
};

use super::adoption;
use crate::action::{Action, Decision};
use crate::pass::Pass;
use crate::state::ControllerState;

/// How long an instance is without a Machine before its node is adopted.
const ADOPT_AFTER: SignedDuration = SignedDuration::from_mins(1);
/// How long before it is terminated, if it has no node.
const TERMINATE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// More leaks than this, and than a fifth of all instances, are more likely a fault in the snapshot than real.
const PLAUSIBLE_LEAKS: usize = 10;

/// Adopts those whose nodes are alive and terminates the others, each after a grace period.
pub(super) fn collect(pass: &Pass, list: &InstanceList, state: &mut ControllerState, decision: &mut Decision) {
    let snapshot = pass.snapshot;
    state.orphaned_since.retain(|id, _| snapshot.machine_on(id).is_none() && list.instances.contains_key(id));
    let launching = pass.unsettled_machines().filter(|machine| machine.status.phase == Phase::Launching);
    let unrecorded_tokens: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();
    let orphans = pass.state.machines.other_instances().filter_map(|id| list.instances.get(id)).filter(|instance| {
        snapshot.machine_on(&instance.id).is_none()
            && instance.token.as_ref().is_none_or(|token| !unrecorded_tokens.contains(token))
            && snapshot.cloud.stopped.get(&instance.id) != Some(&InstanceState::Terminated)
    });
    let (mut leaks, mut without_node) = (Vec::new(), 0);
    for instance in orphans {
        let since = *state.orphaned_since.entry(instance.id.clone()).or_insert(pass.now);
        let node = snapshot.node_on(&instance.id).filter(|node| node.ready || snapshot.has_workload(node));
        without_node += usize::from(node.is_none());
        if list.at < since + if node.is_some() { ADOPT_AFTER } else { TERMINATE_AFTER } {
            continue;
        }
        match (snapshot.machine_list.as_ref().filter(|machines| machines.at >= list.at), node) {
            (None, _) => decision.push(Action::ListMachines),
            (Some(machines), _) if machines.unseen.iter().any(|name| may_be_machine_of(name, instance)) => {}
            (Some(_), Some(node)) => decision.tasks.extend(adoption::adopt(pass, instance, node)),
            (Some(_), None) => leaks.push(instance),
        }
    }

    // Those still in their grace period count too, or many leaks could pass for a few in each of two lists.
    let is_implausible = without_node > PLAUSIBLE_LEAKS.max(list.instances.len() / 5);
    for leak in leaks {
        let event = |consequence: &str| {
            let message = format!("{} ({}) has no Machine and no node{consequence}", leak.id, leak.offering);
            Event::new(subject(snapshot, leak), EventReason::LeakFound, message)
        };
        if is_implausible {
            let consequence =
                format!("; {without_node} such instances are too many to be believed, so it is left running");
            decision.events.push(event(&consequence));
        } else {
            decision.push(Action::Terminate(leak.id.clone()).with_event(event(", so tenon terminates it")));
        }
    }
}

/// A Machine is named after its request, or after its instance if it was adopted.
fn may_be_machine_of(name: &str, instance: &Instance) -> bool {
    let launch = instance.provisioner.as_ref().zip(instance.token.as_ref());
    name.ends_with(instance.id.0.as_str())
        || launch.is_some_and(|(provisioner, token)| name.starts_with(&LaunchRequest::name_prefix(provisioner, token)))
}

/// The instance's Provisioner or, if that is gone, a Machine that is named after the instance.
fn subject(snapshot: &Snapshot, instance: &Instance) -> Subject {
    match instance.provisioner.as_ref().and_then(|name| snapshot.provisioner(name)) {
        Some(provisioner) => Subject::from(&**provisioner),
        None => Subject::of(SubjectKind::Machine, &Meta::named(instance.id.0.clone())),
    }
}
