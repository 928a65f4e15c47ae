//! Evicting a node's pods.

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{DisruptionReason, EventReason, Machine, Node, Phase, Pod, Snapshot, Taint, WorkloadKind};

use super::blocker::{self, Blocker};
use super::{cordon, disruption, news, room, surge};
use crate::outage::Outage;
use crate::{Action, Agenda};

/// How long a drain may stand still before an event says why,
const REPORT_AFTER: SignedDuration = SignedDuration::from_secs(10);
/// and before a voluntary one is called off, so that its share of the budget serves other nodes.
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// How long a pod may outlast its grace period before it is taken for dead.
const OVERTIME: SignedDuration = SignedDuration::from_secs(30);
/// How long a node has to be both NotReady and draining before its pods are taken for dead.
const DEAD_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// How long load balancers get to notice that a node is leaving, however quick its drain.
const DEREGISTRATION: SignedDuration = SignedDuration::from_secs(10);
/// The API server cuts a pod's time of creation to whole seconds.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(1);
/// The priority of `system-cluster-critical`.
const CRITICAL: i32 = 2_000_000_000;

/// Pods go in waves, each once the one before is gone, so that what the others depend on outlives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Wave {
    Ordinary,
    Critical,
    Daemons,
    /// The next leader finishes the drain.
    OwnPod,
}

/// Evicts the next wave, and moves on once there is none.
pub(super) fn advance(snapshot: &Snapshot, machine: &Machine, outage: &Outage, agenda: &mut Agenda) {
    let since = machine.status.since;
    let Some(node) = snapshot.node_of(machine) else {
        agenda.enter(machine, Phase::Terminating, |_| ());
        return;
    };
    if !cordon::close(machine, node, agenda) {
        return;
    }
    let reason = machine.status.disruption.as_ref().map(|disruption| disruption.reason);
    if reason == Some(DisruptionReason::Unhealthy) && !disruption::is_forced(machine) && (node.ready || outage.any) {
        let why = if node.ready { "it is Ready again" } else { "too many nodes are failing" };
        return disruption::call_off(snapshot, machine, why, agenda);
    }
    let dead = !node.ready && !outage.any && agenda.is_due(since.max(node.ready_changed) + DEAD_AFTER);
    let pods = next_wave(snapshot, node, since, agenda);
    if dead || pods.is_empty() && (!node.ready || agenda.is_due(since + DEREGISTRATION)) {
        agenda.enter(machine, if node.attached_volumes > 0 { Phase::Detaching } else { Phase::Terminating }, |_| ());
        return;
    }

    let moved = snapshot.pods.changed_on(&node.meta.name).map_or(since, |changed| changed.max(since));
    let staying = pods.iter().filter(|pod| !pod.is_deleting());
    let holdups = staying.filter_map(|pod| evict(snapshot, machine, pod, moved, agenda)).collect_vec();
    if pods.is_empty() || pods.iter().any(|pod| pod.is_deleting()) || !agenda.is_due(moved + REPORT_AFTER) {
        return;
    }
    let why =
        holdups.into_iter().next().unwrap_or_else(|| format!("the eviction of pod {} is being refused", pods[0].key));
    if !disruption::is_forced(machine) && node.ready && agenda.is_due(moved + GIVE_UP_AFTER) {
        disruption::call_off(snapshot, machine, &why, agenda);
    } else {
        let message = |title| format!("the drain of {title} waits: {why}");
        agenda.events.extend(news::of(snapshot, machine, EventReason::DisruptionBlocked, message));
    }
}

/// Whether `node` runs a workload's pod that a drain would move for good.
pub(super) fn has_pods_to_lose(snapshot: &Snapshot, node: &Node, agenda: &mut Agenda) -> bool {
    living(snapshot, node, agenda).any(|pod| pod.node().is_some() && !pod.shape.is_node_bound() && !comes_back(pod))
}

/// The pods on `node`, but for those that have long outlasted their grace period.
fn living<'a>(snapshot: &'a Snapshot, node: &Node, agenda: &mut Agenda) -> impl Iterator<Item = &'a Arc<Pod>> {
    // The grace period ends by the API server's clock, so the overtime also has to pass on the daemon's own.
    let changed = snapshot.pods.changed_on(&node.meta.name).unwrap_or_default();
    let is_alive = move |pod: &&Arc<Pod>| pod.deleted_by.is_none_or(|by| !agenda.is_due(by.max(changed) + OVERTIME));
    snapshot.pods.on(&node.meta.name).filter(is_alive)
}

/// Whether the pod's successor could land on the same node.
fn comes_back(pod: &Pod) -> bool {
    !Taint::leaving().repels(&pod.shape.tolerations)
}

/// The earliest wave that still has pods on `node`, in the order in which they are evicted.
fn next_wave<'a>(snapshot: &'a Snapshot, node: &Node, since: Timestamp, agenda: &mut Agenda) -> Vec<&'a Arc<Pod>> {
    let wave = |pod: &Pod| match pod.shape.workload.kind {
        _ if pod.node().is_none() => None,
        WorkloadKind::Static => None,
        // A DaemonSet's pod goes with the node if evicting it would only bring another, or would stall a drain that is
        // done.
        WorkloadKind::DaemonSet => {
            (!comes_back(pod) && blocker::of_budgets(snapshot, pod).is_none()).then_some(Wave::Daemons)
        }
        // A successor that has ignored the taint would be followed by one that does the same.
        _ if comes_back(pod) && pod.created >= since - CLOCK_SLACK => None,
        _ if snapshot.notes.own_pod.as_ref() == Some(&pod.key) => Some(Wave::OwnPod),
        _ if pod.shape.priority >= CRITICAL => Some(Wave::Critical),
        _ => Some(Wave::Ordinary),
    };
    let first =
        living(snapshot, node, agenda).filter_map(|pod| Some((wave(pod)?, pod))).min_set_by_key(|&(wave, _)| wave);
    first.into_iter().map(|(_, pod)| pod).sorted_by_key(|pod| room::eviction_order(&pod.shape)).collect()
}

/// Asks for `pod`'s eviction, or says what it waits for.
fn evict(
    snapshot: &Snapshot,
    machine: &Machine,
    pod: &Arc<Pod>,
    moved: Timestamp,
    agenda: &mut Agenda,
) -> Option<String> {
    let forced = disruption::is_forced(machine);
    if pod.do_not_disrupt && !forced {
        return Some(Blocker::PodAnnotation(pod.key.clone()).to_string());
    }
    if surge::applies(snapshot, machine, pod) && !(forced && agenda.is_due(moved + GIVE_UP_AFTER)) {
        agenda.push(Action::Restart(pod.shape.workload.key.clone(), machine.status.since));
        return Some(format!("pod {} has no running successor yet", pod.key));
    }
    let id = machine.status.disruption.as_ref().map(|disruption| &disruption.id);
    let is_unfinished =
        |other: &Arc<Machine>| other.status.phase.is_arriving() && id.is_some() && other.status.serves.as_ref() == id;
    if snapshot.notes.own_pod.as_ref() == Some(&pod.key) && snapshot.machines_and_drafts().any(is_unfinished) {
        return Some("tenon's own pod stays until the replacement is in service".into());
    }
    // The API server has the last word: it lets a pod that has not started go, whatever its budget says.
    let blocker = blocker::of_budgets(snapshot, pod);
    if blocker.is_none() || !pod.ready {
        agenda.push(Action::Evict(pod.clone()));
    }
    blocker.map(|blocker| blocker.to_string())
}
