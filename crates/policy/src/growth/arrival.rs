//! From an instance to a Ready node.

use std::sync::Arc;

use jiff::SignedDuration;
use tenon_model::provisioner::FailureCause;
use tenon_model::{
    Event, EventReason, Launched, Machine, Node, NodePatch, Period, Phase, ProvisionerSpec, Resource, Shape, Snapshot,
    Taint,
};

use super::{hold, seating, turn};
use crate::ledger::{Berth, Ledger};
use crate::standing::{self, Standings};
use crate::{Action, Agenda, hosts};

/// The least time that a node gets once tenon has seen it, since it may only have been waiting for tenon to come back.
const FIRST_LOOK: SignedDuration = SignedDuration::from_mins(2);
/// For how long after a launch the look-up of its name is news.
const NAME_NEWS: SignedDuration = SignedDuration::from_mins(3);

/// Takes each machine that has an instance and is not Ready one step further.
pub(super) fn advance(snapshot: &Snapshot, ledger: &Ledger, standings: &mut Standings, agenda: &mut Agenda) {
    take_late_names(snapshot, agenda);
    for machine in snapshot.machines().filter(|it| matches!(it.status.phase, Phase::Registering | Phase::Initializing))
    {
        let Some(instance) = &machine.status.instance else { continue };
        let Some(node) = snapshot.node_of(machine) else {
            if !time_out(snapshot, machine, instance, "registered a node", agenda) {
                await_name(snapshot, machine, instance, agenda);
            }
            continue;
        };
        let berth = ledger.berth_of(machine);
        let patch = outfit(snapshot, machine, node, berth, agenda);
        if patch != NodePatch::default() {
            agenda.push(Action::PatchNode(node.clone(), patch));
        }
        match lack(snapshot, machine, node, berth) {
            None => {
                let seconds = agenda.now.duration_since(instance.launched_at).as_secs().max(0);
                let took = Period(SignedDuration::from_secs(seconds));
                let message = format!("node {} ({}) is Ready after {took}", node.meta.name, instance.offering);
                let turn = turn::fresh(agenda);
                let task = agenda.enter(machine, Phase::Seating, |status| {
                    (status.node, status.binding_lease) = (Some(node.meta.name.clone()), Some(turn));
                });
                task.announce(Event::new(&**machine, EventReason::Ready, message));
            }
            Some(_) if machine.status.phase == Phase::Registering => {
                agenda.enter(machine, Phase::Initializing, |status| status.node = Some(node.meta.name.clone()));
            }
            Some(lack)
                if agenda.is_due(machine.status.since.max(snapshot.synced_at) + FIRST_LOOK)
                    && time_out(snapshot, machine, instance, &lack, agenda) =>
            {
                let planned = berth.into_iter().flat_map(|berth| &berth.pods).map(|want| &want.pod.shape);
                let lacks_device = |shape: &&Shape| {
                    node.ready && shape.requests.extended().any(|(device, _)| node.allocatable.get(&device) == 0)
                };
                if let Some(status) = standings.get_mut(machine.provisioner()) {
                    for shape in planned.filter(lacks_device) {
                        standing::record_miss(status, machine, shape, &format!("the node had not {lack}"), agenda.now);
                    }
                }
            }
            Some(_) => {
                await_name(snapshot, machine, instance, agenda);
                seating::nominate(snapshot, node, berth, agenda);
            }
        }
    }
}

/// A node can be Ready before the look-up of its name has ended, and the outcome is still recorded or reported.
fn take_late_names(snapshot: &Snapshot, agenda: &mut Agenda) {
    for machine in snapshot.machines().filter(|it| matches!(it.status.phase, Phase::Seating | Phase::Running)) {
        if let Some(instance) = &machine.status.instance
            && agenda.now < instance.launched_at + NAME_NEWS
            && snapshot.cloud.dns_names.contains_key(&instance.id)
        {
            await_name(snapshot, machine, instance, agenda);
        }
    }
}

/// The name is only for people: the instance is tracked by its ID whatever the look-up finds.
fn await_name(snapshot: &Snapshot, machine: &Machine, instance: &Launched, agenda: &mut Agenda) {
    match snapshot.cloud.dns_names.get(&instance.id) {
        _ if instance.private_dns_name.is_some() => {}
        None => {
            agenda.push(Action::LookUpName(instance.id.clone()));
        }
        Some(None) => {
            let message = format!(
                "{} ({}) still has no private DNS name; it is tracked by its ID",
                instance.id, instance.offering
            );
            agenda.tell(Event::new(machine, EventReason::DnsNameMissing, message));
        }
        Some(name) => {
            agenda.amend(machine, |status| {
                status.instance = Some(Launched { private_dns_name: name.clone(), ..instance.clone() });
            });
        }
    }
}

/// Gives the machine up if its time is over, and says whether it was.
fn time_out(snapshot: &Snapshot, machine: &Machine, instance: &Launched, lack: &str, agenda: &mut Agenda) -> bool {
    let timeout = snapshot
        .spec_of(machine)
        .map_or_else(|| ProvisionerSpec::default().registration_timeout, |spec| spec.registration_timeout);
    // An adopted Machine is younger than its instance.
    let due = agenda.is_due(instance.launched_at.max(machine.meta.created) + timeout.0);
    if due {
        let message = format!("{} ({}) has not {lack} after {timeout}", instance.id, instance.offering);
        // A node whose hold was lifted early may have pods, or be about to, and those are drained like any others.
        let phase = if snapshot.node_of(machine).is_some_and(|node| node.ready || hosts::has_workload(snapshot, node)) {
            Phase::Draining
        } else {
            Phase::Terminating
        };
        agenda
            .enter(machine, phase, |status| {
                (status.failure, status.message) = (Some(FailureCause::NotRegistered), message.clone());
            })
            .announce(Event::new(machine, EventReason::NotRegistered, format!("{message}; terminating it")));
    }
    due
}

/// What the node has yet to do before its pods can run, to follow "has not".
fn lack(snapshot: &Snapshot, machine: &Machine, node: &Node, berth: Option<&Berth>) -> Option<String> {
    let declared = &machine.spec.launch.node.startup_taints;
    let starting = |taint: &&Taint| {
        **taint != Taint::held()
            && (taint.is_transient() || declared.iter().any(|own| own.key == taint.key && own.effect == taint.effect))
    };
    if !node.ready {
        Some("become Ready".into())
    } else if let Some(taint) = node.taints.iter().find(starting) {
        Some(format!("lost the taint {taint}"))
    } else if let Some(device) = devices(snapshot, node, berth).find(|device| node.allocatable.get(device) == 0) {
        Some(format!("advertised {device}"))
    } else {
        (!node.finalizer).then(|| "been given its labels".into())
    }
}

/// The extended resources that the pods planned for a node ask for.
fn devices<'a>(
    snapshot: &'a Snapshot,
    node: &Node,
    berth: Option<&'a Berth>,
) -> impl Iterator<Item = Resource> + use<'a> {
    let planned = berth.into_iter().flat_map(|berth| &berth.pods).map(|want| want.pod);
    let nominated = snapshot.pods.on(&node.meta.name).filter(|pod| !pod.shape.is_node_bound());
    planned.chain(nominated).flat_map(|pod| pod.shape.requests.extended()).map(|(resource, _)| resource)
}

/// The labels that a kubelet cannot set, tenon's finalizer, and the end of a hold that would do harm.
fn outfit(
    snapshot: &Snapshot,
    machine: &Machine,
    node: &Arc<Node>,
    berth: Option<&Berth>,
    agenda: &mut Agenda,
) -> NodePatch {
    let mut patch = NodePatch::default();
    if !node.finalizer && !node.meta.deleting {
        patch.finalizer = Some(true);
        patch.set_labels = hosts::expected(snapshot, machine).map(|choice| choice.labels()).unwrap_or_default();
        patch.set_labels.retain(|key, _| !node.labels.contains_key(key));
    }
    if node.taints.contains(&Taint::held())
        && !hold::may_stay(snapshot, machine, devices(snapshot, node, berth), agenda)
    {
        patch.remove_taints.push(Taint::held());
    }
    patch
}
