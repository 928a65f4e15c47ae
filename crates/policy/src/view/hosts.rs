//! Nodes and in-flight nodes, as the solver and the scheduler's filters see them.

use jiff::{SignedDuration, Timestamp};
use tenon_model::{
    Host, Labelled, Machine, Node, Phase, Pod, ProvisionerSpec, Resource, Resources, Scheduling, Shape, Snapshot,
    Taint, label,
};

use crate::pass::Pass;
use crate::state::{CachedMachine, Memo};

/// How long after a node registers its device plugins are still expected.
const DEVICE_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
/// How long a pod may stay nominated with no pod being preempted for it, before it counts as unschedulable again.
const NOMINATION_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

/// A starting Machine as it will be once it is Ready, with its DaemonSets' pods and those that are already there.
pub(super) fn starting(pass @ &Pass { snapshot, now, .. }: &Pass, machine: &Machine) -> Option<Host> {
    let work_out = || {
        let mut host = pass.estimate(machine)?.host(machine.name().clone(), &ProvisionerSpec::default());
        host.taints = machine.spec.launch.node.taints.clone();
        if let Some(node) = snapshot.node_of(machine) {
            host.name = node.meta.name.clone();
            host.labels.extend(node.labels.clone());
            if !node.allocatable.is_empty() {
                host.allocatable = with_devices(&node.allocatable, &host.allocatable);
            }
            add_pods(snapshot, &mut host, now, |_| true);
        }
        add_missing_daemons(snapshot, &mut host);
        Some(Box::new(host))
    };
    let cached = pass.cached(machine);
    let host = if cached.pods.has_nominated { work_out() } else { cached.starting_host.get(work_out).clone() };
    host.map(|host| *host)
}

/// The host that `work_out` makes of `node`. If it has a Machine, the `memo` of that keeps it for later passes.
fn remembered(
    pass: &Pass,
    node: &Node,
    memo: fn(&CachedMachine) -> &Memo<Box<Host>>,
    work_out: impl Fn() -> Host,
) -> Host {
    let cached = pass.snapshot.machine_of(node).map(|machine| pass.cached(machine));
    // An instance that has registered again under another name has two nodes.
    let is_its = |cached: &CachedMachine| cached.node.as_ref().is_some_and(|own| own.meta.name == node.meta.name);
    match cached.filter(|cached| is_its(cached) && !cached.pods.has_nominated) {
        Some(cached) => Host::clone(memo(cached).get(|| Box::new(work_out()))),
        None => work_out(),
    }
}

/// The taints that a Seating Machine's node has really kept, where a plan expects only its Provisioner's.
pub(super) fn taints_once_started(snapshot: &Snapshot, machine: &Machine) -> Option<Vec<Taint>> {
    let node = snapshot.node_of(machine).filter(|_| machine.status.phase == Phase::Seating)?;
    Some(node.taints.iter().filter(|taint| !node.is_hold(taint)).cloned().collect())
}

/// A node as it is, with the pods that `stays` accepts, and with room kept for DaemonSets whose pods are not there yet.
fn present(snapshot: &Snapshot, node: &Node, now: Timestamp, stays: impl Fn(&Pod) -> bool) -> Host {
    let mut host = without_hold(node);
    add_pods(snapshot, &mut host, now, stays);
    add_missing_daemons(snapshot, &mut host);
    host
}

/// A node as a binding finds it. A pod that is not bound yet has its room kept, but meets no spread and no affinity.
pub(super) fn for_binding(pass @ &Pass { snapshot, now, .. }: &Pass, node: &Node) -> Host {
    let work_out = || {
        let mut host = without_hold(node);
        add_pods(snapshot, &mut host, now, |pod| pod.node().is_some());
        let nominated =
            snapshot.workload_on(node).filter(|pod| !pod.is_deleting() && is_nomination_live(snapshot, pod, now));
        let to_come: Resources =
            absent_daemons(snapshot, &host).chain(nominated.map(|pod| &pod.shape)).map(|it| &it.requests).sum();
        Host { allocatable: host.allocatable.clone() - &to_come, ..host }
    };
    remembered(pass, node, |cached| &cached.host_for_binding, work_out)
}

/// A node with no pods, as it will be once its hold is lifted.
pub(crate) fn without_hold(node: &Node) -> Host {
    let mut host = Host { closed: !node.ready || node.meta.deleting, ..Host::of(node) };
    host.taints.retain(|taint| !node.is_hold(taint));
    host
}

/// A node that is not in flight, as a plan may use it.
pub(crate) fn established(
    snapshot: &Snapshot,
    node: &Node,
    machine: Option<&Machine>,
    now: Timestamp,
    stays: impl Fn(&Pod) -> bool,
) -> Host {
    let mut host = present(snapshot, node, now, stays);
    host.closed |= match machine {
        // A pod that was planned onto an outdated node would have to move twice.
        Some(machine) => {
            machine.status.phase != Phase::Running
                || snapshot.planned_at(machine).is_some()
                || node.taints.contains(&Taint::outdated())
        }
        // Nothing lifts the hold of a node that has no Machine until it is adopted.
        None => node.is_held(),
    };
    if machine.is_none()
        && now < node.meta.created + DEVICE_TIMEOUT
        && let Some(catalog) = &snapshot.catalog
        && let Some(instance_type) = host.label(label::INSTANCE_TYPE).and_then(|name| catalog.instance_type(name))
    {
        host.allocatable = with_devices(&host.allocatable, &instance_type.allocatable);
    }
    host
}

/// The same with all of its pods.
pub(super) fn with_all_pods(pass: &Pass, node: &Node, machine: Option<&Machine>) -> Host {
    let work_out = || established(pass.snapshot, node, machine, pass.now, |_| true);
    remembered(pass, node, |cached| &cached.established_host, work_out)
}

/// Whether `pod` is nominated to a node, and can still be expected to go there.
pub(crate) fn is_nomination_live(snapshot: &Snapshot, pod: &Pod, now: Timestamp) -> bool {
    let Scheduling::Nominated(node) = &pod.scheduling else { return false };
    let recent = snapshot.pods.unbound_since(&pod.key).is_some_and(|since| now < since + NOMINATION_TIMEOUT);
    snapshot.node(node).is_some()
        && (recent || pod.shape.is_node_bound() || snapshot.pods.on(node).any(|other| other.is_deleting()))
}

fn add_pods(snapshot: &Snapshot, host: &mut Host, now: Timestamp, stays: impl Fn(&Pod) -> bool) {
    for pod in snapshot.pods.on(&host.name).filter(|pod| stays(pod)) {
        match (pod.node(), pod.is_deleting()) {
            // A DaemonSet's pod is replaced in place, and `add_missing_daemons` counts the successor.
            (Some(_), true) if !pod.shape.is_node_bound() => host.terminating.push(pod.shape.clone()),
            (Some(_), false) => host.add(&pod.shape, 1),
            (None, false) if is_nomination_live(snapshot, pod, now) => host.add(&pod.shape, 1),
            _ => {}
        }
    }
}

/// Keeps room on `host` for the DaemonSets whose pods are not there yet.
pub(crate) fn add_missing_daemons(snapshot: &Snapshot, host: &mut Host) {
    let absent: Vec<_> = absent_daemons(snapshot, host).map(|daemon| (daemon.clone(), 1)).collect();
    host.pods.extend(absent);
}

fn absent_daemons<'a>(snapshot: &'a Snapshot, host: &'a Host) -> impl Iterator<Item = &'a Shape> {
    let is_there = |daemon: &Shape| host.pods.iter().any(|(shape, _)| shape.workload == daemon.workload);
    snapshot.daemon_sets.shapes().filter(move |daemon| !is_there(daemon) && daemon.may_run_on(host, &host.taints))
}

/// What a node reports, with the devices and volume slots that its plugins have not reported yet.
fn with_devices(reported: &Resources, estimate: &Resources) -> Resources {
    let late = estimate.extended().filter(|(resource, _)| reported.get(resource) == 0 && !resource.is_huge_pages());
    let mut all = late.fold(reported.clone(), |all, (resource, units)| all.with(&resource, units));
    let slots = estimate.get(&Resource::VolumeAttachments);
    if slots > 0 && reported.get(&Resource::VolumeAttachments) == Node::UNLIMITED {
        all.set(&Resource::VolumeAttachments, slots);
    }
    all
}
