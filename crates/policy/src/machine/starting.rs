//! Registering and Initializing: the Machine has an instance, and waits for a node that its pods can run on.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{
    Choice, Cordon, Event, EventReason, Launched, Machine, Node, NodeSettings, Phase, Pod, ProvisionerSpec, Resource,
    Taint, label,
};

use super::step::Step;
use super::transition::Transition;
use super::{hold, seating};
use crate::action::Action;
use crate::reason::{StartFailure, StartupStep};
use crate::status::PlacementFailure;
use crate::view::{HOLD_TIMEOUT, View, hosts};

/// The least time that a node gets once tenon has seen it, since it may only have been waiting for tenon.
const MIN_TIME_TO_START: SignedDuration = SignedDuration::from_mins(2);
/// How long a node is waited for while it has a taint that is neither declared nor well known, and may be meant to stay.
const UNKNOWN_TAINT_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
/// How long a Ready node is held for a device plugin, before the scheduler may try whether claims offer the device.
const DEVICE_HOLD_TIMEOUT: SignedDuration = SignedDuration::from_mins(3);
/// For how long after a launch the result of the DNS name's look-up is still recorded.
const DNS_NAME_WINDOW: SignedDuration = SignedDuration::from_mins(3);

pub(super) fn await_ready_node(machine: &Machine, view: &View) -> Step {
    let Some(instance) = &machine.status.instance else { return Step::wait() };
    let Some(node) = view.snapshot.node_of(machine) else {
        return time_out(machine, instance, StartupStep::Register, view)
            .unwrap_or_else(|| await_dns_name(machine, instance, view));
    };
    let next = match next_startup_step(machine, node, view) {
        None => Transition::BecomeReady(node.meta.name.clone()).into(),
        Some(_) if machine.status.phase == Phase::Registering => Transition::Register(node.meta.name.clone()).into(),
        Some(missing) => {
            let had_time = view.is_due(machine.status.since.max(view.snapshot.synced_at) + MIN_TIME_TO_START);
            let timed_out = had_time.then(|| time_out(machine, instance, missing, view)).flatten();
            timed_out
                .unwrap_or_else(|| await_dns_name(machine, instance, view).and(seating::nominate(machine, node, view)))
        }
    };
    next.and(prepare_node(machine, node, view))
}

/// A node can be Ready before the look-up of its name has finished. The result is still recorded or reported.
pub(super) fn record_late_dns_name(machine: &Machine, view: &View) -> Step {
    let is_late = |it: &&Launched| {
        view.now < it.launched_at + DNS_NAME_WINDOW && view.snapshot.cloud.dns_names.contains_key(&it.id)
    };
    machine.status.instance.as_ref().filter(is_late).map(|instance| await_dns_name(machine, instance, view)).into()
}

/// The name is only for people: the instance is tracked by its ID whatever the look-up finds.
fn await_dns_name(machine: &Machine, Launched { id, offering, private_dns_name, .. }: &Launched, view: &View) -> Step {
    match view.snapshot.cloud.dns_names.get(id) {
        _ if private_dns_name.is_some() => Step::wait(),
        None => Action::LookUpName(id.clone()).into(),
        Some(Some(name)) => Transition::RecordDnsName(name.clone()).into(),
        Some(None) => {
            let message = format!("{id} ({offering}) still has no private DNS name; it is tracked by its ID");
            Event::new(machine, EventReason::DnsNameMissing, message).into()
        }
    }
}

/// Gives the Machine up, if `registrationTimeout` has passed.
fn time_out(machine: &Machine, instance: &Launched, missing: StartupStep, view: &View) -> Option<Step> {
    let (spec, node) = (view.snapshot.spec_of(machine), view.snapshot.node_of(machine));
    let timeout =
        spec.map_or_else(|| ProvisionerSpec::default().registration_timeout, |spec| spec.registration_timeout).0;
    // An adopted Machine is younger than its instance.
    if !view.is_due(instance.launched_at.max(machine.meta.created) + timeout) {
        return None;
    }
    let failure = StartFailure::TimedOut(missing, timeout);
    let lacks = |device: &Resource| node.is_some_and(|node| node.ready && node.allocatable.get(device) == 0);
    let shapes = view.reservations().on(machine).iter().map(|pending| &pending.pod.shape);
    let unplaced = shapes.filter(|shape| shape.requests.extended().any(|(device, _)| lacks(&device)));
    let placement_failures =
        unplaced.map(|it| PlacementFailure::new(machine, it, format!("the node {failure}"), view.now)).collect();
    // A node whose hold was lifted early may have pods, or be about to.
    let drain = node.is_some_and(|node| node.ready || view.snapshot.has_workload(node));
    Some(Step { placement_failures, ..Transition::FailToStart { failure, drain }.into() })
}

/// What the node still has to do before its pods can run.
fn next_startup_step(machine: &Machine, node: &Node, view: &View) -> Option<StartupStep> {
    let NodeSettings { taints, startup_taints, .. } = &machine.spec.launch.node;
    let keeps_its_pods_off =
        |taint: &Taint| view.reservations().on(machine).iter().any(|it| taint.repels(&it.pod.shape.tolerations));
    let is_startup_taint = |taint: &&Taint| match taint {
        _ if node.is_hold(taint) || **taint == Taint::cordoned() || taints.contains(taint) => false,
        Taint { key, effect, .. } if startup_taints.iter().any(|it| it.key == *key && it.effect == *effect) => true,
        _ => {
            taint.is_known_startup_taint()
                || keeps_its_pods_off(taint) && !view.is_due(node.ready_changed + UNKNOWN_TAINT_TIMEOUT)
        }
    };
    if !node.ready {
        Some(StartupStep::BecomeReady)
    } else if let Some(taint) = node.taints.iter().find(is_startup_taint) {
        Some(StartupStep::LoseTaint(taint.clone()))
    } else if let Some(device) = devices(machine, node, view).into_iter().find(|it| node.allocatable.get(it) == 0) {
        Some(StartupStep::AdvertiseDevice(device))
    } else {
        (!node.finalizer || !node.labels.contains_key(label::INITIALIZED)).then_some(StartupStep::GetLabels)
    }
}

/// The extended resources that the pods planned for a node request, and that no pod has been given there.
///
/// A driver that offers devices through resource claims advertises none, yet the scheduler binds such pods.
fn devices(machine: &Machine, node: &Node, view: &View) -> Vec<Resource> {
    let of = |pod: &Arc<Pod>| pod.shape.requests.extended().map(|(resource, _)| resource).collect_vec();
    let (bound, nominated): (Vec<_>, Vec<_>) = view.snapshot.workload_on(node).partition(|pod| pod.node().is_some());
    let given = bound.into_iter().flat_map(of).collect_vec();
    let planned = view.reservations().on(machine).iter().map(|pending| pending.pod).chain(nominated);
    planned.flat_map(of).filter(|device| !given.contains(device)).collect()
}

/// Adds tenon's finalizer and the labels and taints that the kubelet has not set, and lets the DaemonSets on.
fn prepare_node(machine: &Machine, node: &Arc<Node>, view: &View) -> Step {
    let lifts_hold = hold_may_block_startup(machine, node, view);
    let mut patch = if lifts_hold { hold::lift(node) } else { hold::keep(node) };
    if !node.finalizer && !node.meta.deleting {
        patch.finalizer = Some(true);
        patch.set_labels = view.estimate(machine).map(Choice::labels).unwrap_or_default();
        patch.set_labels.retain(|key, _| !node.labels.contains_key(key) && key != label::INITIALIZED);
        let annotations = machine.spec.launch.node.annotations.clone();
        patch.annotations = annotations.into_iter().map(|(key, value)| (key, Some(value))).collect();
        // An adopted node may have been running for long, and a taint could evict its pods.
        if !machine.is_adopted() {
            patch.add_taints = machine.spec.launch.node.taints.clone();
            patch.add_taints.retain(|taint| !node.taints.contains(taint));
            if !lifts_hold {
                patch.set_cordon(node, Some(Cordon::Held));
            }
        }
    }
    if next_startup_step(machine, node, view) == Some(StartupStep::GetLabels) {
        patch.set_labels.insert(label::INITIALIZED.into(), "true".into());
    }
    (!patch.is_empty()).then(|| Action::PatchNode(node.clone(), patch)).into()
}

/// Whether the hold may keep off the very pod that would show the node to work.
fn hold_may_block_startup(machine: &Machine, node: &Node, view: &View) -> bool {
    let any_pod_tolerates = || {
        let taints = hosts::without_hold(node).taints;
        view.reservations().on(machine).iter().any(|it| it.is_waiting() && it.pod.shape.tolerates(&taints))
    };
    machine.status.phase == Phase::Initializing
        && match next_startup_step(machine, node, view) {
            // A pod that tolerates the startup taints may be what removes them.
            Some(StartupStep::LoseTaint(_)) => any_pod_tolerates() && view.is_due(machine.status.since + HOLD_TIMEOUT),
            Some(StartupStep::AdvertiseDevice(_)) => view.is_due(node.ready_changed + DEVICE_HOLD_TIMEOUT),
            _ => false,
        }
}
