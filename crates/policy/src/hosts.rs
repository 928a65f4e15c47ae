//! Nodes and launches in flight, as places for pods.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{
    Choice, Host, Labelled, Machine, Node, NodeTemplate, Offering, Phase, Pod, ProvisionerSpec, Resource, Resources,
    Scheduling, Snapshot, Taint, label,
};

/// How long after a node registers its device plugins are still expected.
const DEVICE_PATIENCE: SignedDuration = SignedDuration::from_mins(10);
/// How long a nomination may stand with nothing making way for it, before the pod counts as unschedulable again.
const NOMINATION_PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// The node that `machine` is expected to be, from the settings that it was launched with.
pub(crate) fn expected(snapshot: &Snapshot, machine: &Machine) -> Option<Choice> {
    expected_as(snapshot, machine, machine.offering())
}

/// The same, were it launched as `offering`.
pub(crate) fn expected_as(snapshot: &Snapshot, machine: &Machine, offering: &Offering) -> Option<Choice> {
    let catalog = snapshot.catalog.as_ref()?;
    let offering = offering.clone();
    let settings = &machine.spec.launch.node;
    let current = snapshot.spec_of(machine);
    let spec = ProvisionerSpec {
        kubelet: settings.kubelet.clone(),
        aws: settings.aws.clone(),
        resources: current.map(|spec| spec.resources.clone()).unwrap_or_default(),
        ..ProvisionerSpec::default()
    };
    let instance_type = catalog.instance_type(&offering.instance_type)?;
    let list = catalog.price(&offering).or(machine.status.instance.as_ref().map(|it| it.price_per_hour))?;
    Some(Choice {
        price: current.map_or(list, |spec| spec.pricing.apply(&offering.instance_type, offering.capacity_type, list)),
        template: Arc::new(NodeTemplate::new(instance_type, &catalog.region, &spec, Arc::new(settings.labels.clone()))),
        offering,
        shortage: None,
    })
}

/// An arriving machine as it will be once it is up, with the pods that are there already and its DaemonSets'.
pub(crate) fn arriving(snapshot: &Snapshot, machine: &Machine, now: Timestamp) -> Option<Host> {
    let choice = expected(snapshot, machine)?;
    let mut host = choice.host(machine.name().clone(), &ProvisionerSpec::default());
    host.taints = machine.spec.launch.node.taints.clone();
    if let Some(node) = snapshot.node_of(machine) {
        host.name = node.meta.name.clone();
        host.labels.extend(node.labels.clone());
        if !node.allocatable.is_empty() {
            host.allocatable = with_devices(&node.allocatable, &host.allocatable);
        }
        settle(snapshot, &mut host, now, |_| true);
    }
    expect_daemons(snapshot, &mut host);
    Some(host)
}

/// A node as it is, with the pods that `stays` accepts, and with room kept for DaemonSets whose pods are not there yet.
pub(crate) fn present(snapshot: &Snapshot, node: &Node, now: Timestamp, stays: impl Fn(&Pod) -> bool) -> Host {
    let mut host = Host { closed: !node.ready || node.meta.deleting, ..Host::of(node) };
    host.taints.retain(|taint| *taint != Taint::held());
    settle(snapshot, &mut host, now, stays);
    expect_daemons(snapshot, &mut host);
    host
}

/// A node that is no arriving machine's, as a plan should count on it.
pub(crate) fn established(
    snapshot: &Snapshot,
    node: &Node,
    machine: Option<&Machine>,
    now: Timestamp,
    stays: impl Fn(&Pod) -> bool,
) -> Host {
    let mut host = present(snapshot, node, now, stays);
    host.closed |= match machine {
        Some(machine) => machine.status.phase != Phase::Running,
        // Nothing lifts the hold of a node that has no Machine until the sweep has adopted it.
        None => node.taints.contains(&Taint::held()),
    };
    if machine.is_none()
        && now < node.meta.created + DEVICE_PATIENCE
        && let Some(catalog) = &snapshot.catalog
        && let Some(instance_type) = host.label(label::INSTANCE_TYPE).and_then(|name| catalog.instance_type(name))
    {
        host.allocatable = with_devices(&host.allocatable, &instance_type.allocatable);
    }
    host
}

/// Whether the room that is kept for `pod` on another's word is still worth believing in.
pub(crate) fn is_awaited(snapshot: &Snapshot, pod: &Pod, now: Timestamp) -> bool {
    let Scheduling::Nominated(node) = &pod.scheduling else { return false };
    let recent = snapshot.pods.unbound_since(&pod.key).is_some_and(|since| now < since + NOMINATION_PATIENCE);
    snapshot.node(node).is_some()
        && (recent || pod.shape.is_node_bound() || snapshot.pods.on(node).any(|other| other.is_deleting()))
}

/// Whether any pod is on `node`, or expected there, that is not the node's own.
pub(crate) fn has_workload(snapshot: &Snapshot, node: &Node) -> bool {
    snapshot.pods.on(&node.meta.name).any(|pod| !pod.shape.is_node_bound())
}

fn settle(snapshot: &Snapshot, host: &mut Host, now: Timestamp, stays: impl Fn(&Pod) -> bool) {
    for pod in snapshot.pods.on(&host.name).filter(|pod| stays(pod)) {
        match (pod.node(), pod.is_deleting()) {
            // A DaemonSet's pod is replaced in place, and `expect_daemons` counts the successor.
            (Some(_), true) if !pod.shape.is_node_bound() => host.terminating.push(pod.shape.clone()),
            (Some(_), false) => host.add(&pod.shape, 1),
            (None, false) if is_awaited(snapshot, pod, now) => host.add(&pod.shape, 1),
            _ => {}
        }
    }
}

/// Keeps room on `host` for the DaemonSets whose pods are not there yet.
pub(crate) fn expect_daemons(snapshot: &Snapshot, host: &mut Host) {
    for daemon in snapshot.daemons.values() {
        let is_there = host.pods.iter().any(|(shape, _)| shape.workload == daemon.workload);
        if !is_there && daemon.may_run_on(host, &host.taints) {
            host.add(daemon, 1);
        }
    }
}

/// What a node reports, with the devices and volume slots that its plugins have yet to.
fn with_devices(reported: &Resources, estimate: &Resources) -> Resources {
    let late = estimate.extended().filter(|(resource, _)| reported.get(resource) == 0 && !resource.is_huge_pages());
    let mut all = late.fold(reported.clone(), |all, (resource, units)| all.with(&resource, units));
    let slots = estimate.get(&Resource::VolumeAttachments);
    if slots > 0 && reported.get(&Resource::VolumeAttachments) == Node::UNLIMITED {
        all.set(&Resource::VolumeAttachments, slots);
    }
    all
}
