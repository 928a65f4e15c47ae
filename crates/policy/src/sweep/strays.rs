//! Instances that have no Machine.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use tenon_model::snapshot::Census;
use tenon_model::{Event, Instance, InstanceId, InstanceState, Meta, Phase, Reason, Snapshot, Subject, SubjectKind};

use super::adoption;
use crate::{Action, Agenda, counted, growth, hosts};

/// How long an instance is without a Machine before its node is adopted, and before it is terminated if it has none.
const ADOPT_AFTER: SignedDuration = SignedDuration::from_mins(1);
const TERMINATE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// More leaks than this, and than a fifth of all instances, are more likely a fault in the view than real.
const PLAUSIBLE_LEAKS: usize = 10;

/// Adopts those whose nodes are alive and terminates the others, each after a grace period.
pub(super) fn round_up(snapshot: &Snapshot, census: &Census, recorded: &BTreeSet<&InstanceId>, agenda: &mut Agenda) {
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::Timestamp;
    use tenon_model::{CapacityType, Change, Offering};

    use super::*;

    #[test]
    fn the_instance_of_a_machine_that_cannot_be_read_is_no_leak() {
        let (id, start) = (InstanceId("i-1".into()), Timestamp::UNIX_EPOCH);
        let instance = Instance {
            id: id.clone(),
            offering: Offering {
                instance_type: "m5.large".into(),
                zone: "a".into(),
                capacity_type: CapacityType::Spot,
            },
            state: InstanceState::Running,
            launched_at: start,
            private_dns_name: None,
            subnet: None,
            provisioner: Some("general".into()),
            token: Some("bcdfghjklm".into()),
        };
        let census = Arc::new(Census { at: start + TERMINATE_AFTER, instances: [(id.clone(), instance)].into() });
        for (unreadable, is_leak) in [("general-bcdfghj-3", false), ("general-i-1", false), ("general-zzzzzzz-0", true)]
        {
            let mut snapshot = Snapshot::default();
            snapshot.notes.strays.insert(id.clone(), start);
            snapshot.apply(Change::UnreadableMachine(unreadable.into()), start);
            let mut agenda = Agenda::new(&snapshot, census.at);
            round_up(&snapshot, &census, &BTreeSet::new(), &mut agenda);
            assert_eq!(
                agenda.tasks.iter().any(|it| it.action == Action::Terminate(id.clone())),
                is_leak,
                "{unreadable}"
            );
        }
    }
}
