//! Draining: the node's pods are evicted.

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{DisruptionReason, Machine, Name, Node, Pod, Taint, WorkloadKind};

use super::cordon::cordon;
use super::involuntary::is_irreversible;
use super::replacing::awaits_plan;
use super::step::Step;
use super::transition::Transition;
use crate::action::Action;
use crate::reason::Blocker;
use crate::view::{View, blockers, eviction_delay, eviction_order, is_critical, surge};

/// How long a drain may make no progress before an event says why.
const REPORT_AFTER: SignedDuration = SignedDuration::from_secs(10);
/// How long before a voluntary one is cancelled, so that other nodes can use its share of the budget.
const CANCEL_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// How long a pod may outlast its grace period before it counts as gone.
const GRACE_MARGIN: SignedDuration = SignedDuration::from_secs(30);
/// How long a node has to be both NotReady and draining before its pods count as gone.
const DEAD_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// How long load balancers get to notice that a node is being removed, however quick its drain.
const DEREGISTRATION: SignedDuration = SignedDuration::from_secs(10);
/// How long before EC2 takes an instance its last pods are ended: the default grace period.
const SHUTDOWN_TIME: SignedDuration = SignedDuration::from_secs(30);
/// How long before EC2 takes it the replicas that have waited for a replacement are evicted.
const LAST_EVICTIONS: SignedDuration = SignedDuration::from_secs(60);
/// The API server rounds a pod's time of creation down to whole seconds.
const CREATION_ROUNDING: SignedDuration = SignedDuration::from_secs(1);

/// Pods are evicted in groups, each once the one before is gone, so that what other pods depend on outlives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum EvictionGroup {
    /// Only their operator can move these. If it does not, the node stays, and no other pod has moved in vain.
    Blocked,
    Ordinary,
    Critical,
    DaemonSets,
    /// The next leader finishes the drain.
    OwnPod,
}

/// Evicts the next group of pods, and moves on once there is none.
pub(super) fn drain(machine: &Arc<Machine>, view: &View) -> Step {
    let Some(node) = view.snapshot.node_of(machine) else { return Transition::Terminate.into() };
    let (since, is_outage) = (machine.status.since, view.outage.affects(node));
    if let Some(task) = cordon(machine, node, view) {
        return task.into();
    }
    let can_cancel = !is_irreversible(machine);
    if machine.disruption_reason() == Some(DisruptionReason::Unhealthy) && can_cancel && (node.ready || is_outage) {
        return Transition::CancelDisruption(if node.ready { Blocker::ReadyAgain } else { Blocker::Outage }).into();
    }
    let is_dead = !node.ready && !is_outage && view.is_due(since.max(node.ready_changed) + DEAD_AFTER);
    let grace_period =
        view.snapshot.spec_of(machine).and_then(|it| it.disruption.grace_period(machine.disruption_reason()?));
    let deadlines = [machine.deadline().map(|it| it - SHUTDOWN_TIME), grace_period.map(|period| since + period)];
    if deadlines.into_iter().flatten().any(|deadline| view.is_due(deadline))
        && let Some(step) = end_remaining_pods(node, view)
    {
        return step;
    }
    let pods = next_group(machine, node, view);
    let last_progress = view.snapshot.pods.changed_on(&node.meta.name).map_or(since, |changed| changed.max(since));
    // An outdated node may have stayed in the load balancers until its last pod began to stop.
    let excluded_at =
        if machine.disruption_reason().is_some_and(DisruptionReason::is_outdated) { last_progress } else { since };
    if is_dead || pods.is_empty() && (!node.ready || view.is_due(excluded_at + DEREGISTRATION)) {
        return if node.attached_volumes > 0 { Transition::AwaitDetachment } else { Transition::Terminate }.into();
    }

    let waiting = awaiting_replacement(machine, &pods, view);
    let due = pods.iter().filter(|pod| !pod.is_deleting() && view.is_due(since + delay(machine, pod)));
    let due = due.filter(|pod| !waiting.contains(&&pod.uid));
    let evictions = due.map(|pod| evict(machine, pod, last_progress, view));
    let mut step = evictions.fold(Step::wait(), Step::and);
    let blocker = step.drain_blocker.take();
    if pods.is_empty() || pods.iter().any(|pod| pod.is_deleting()) || !view.is_due(last_progress + REPORT_AFTER) {
        return step;
    }
    let may_have_waited = |deadline| !view.is_due(deadline - LAST_EVICTIONS + REPORT_AFTER);
    if blocker.is_none() && machine.deadline().is_some_and(may_have_waited) {
        return step;
    }
    let blocker = blocker.unwrap_or_else(|| Blocker::EvictionRefused(pods[0].key.clone()));
    if can_cancel && grace_period.is_none() && node.ready && view.is_due(last_progress + CANCEL_AFTER) {
        Transition::CancelDisruption(blocker).into()
    } else {
        Step { drain_blocker: Some(blocker), ..step }
    }
}

/// The UIDs of the `pods` that stay on an interrupted node for now: the last replica of each workload, while the node
/// that is to keep it apart from the others is starting.
fn awaiting_replacement<'a>(machine: &Machine, pods: &[&'a Arc<Pod>], view: &View) -> Vec<&'a Name> {
    let is_starting = |it: &Arc<Machine>| {
        it.is_replacement_for(machine) && it.status.opens_before_drain && it.status.phase.is_starting()
    };
    let waits = machine.deadline().is_some_and(|deadline| {
        (awaits_plan(machine, view) || view.unsettled_or_pending().any(is_starting))
            && !view.is_due(deadline - LAST_EVICTIONS)
    });
    let replicas = pods.iter().rev().filter(|pod| waits && pod.shape.is_replica() && pod.ready && !pod.is_deleting());
    replicas.unique_by(|pod| &pod.shape.workload).map(|pod| &pod.uid).collect()
}

/// Ends the pods that are left once time is up, as shortly before EC2 takes their node. They still shut down in order.
fn end_remaining_pods(node: &Node, view: &View) -> Option<Step> {
    let pods = view.snapshot.workload_on(node).filter(|pod| pod.node().is_some() && !pod.is_deleting());
    let end = |pod: &Arc<Pod>| match blockers::of_pdbs(view.snapshot, pod) {
        Some(_) => Action::DeletePod(pod.clone()),
        None => Action::Evict(pod.clone()),
    };
    pods.filter(|pod| !may_return(pod) && !view.state.is_own_pod(&pod.key)).map(end).map(Step::from).reduce(Step::and)
}

/// Whether `node` runs a workload's pod that a drain would move to another node.
pub(super) fn has_pods_to_evict(node: &Node, view: &View) -> bool {
    live_pods(node, view).any(|pod| pod.node().is_some() && !pod.shape.is_node_bound() && !may_return(pod))
}

/// The pods on `node`, except those that have long outlasted their grace period.
fn live_pods<'a>(node: &Node, view: &View<'a>) -> impl Iterator<Item = &'a Arc<Pod>> {
    // The grace period ends by the API server's clock, so the margin also has to pass on the daemon's own.
    let changed = view.snapshot.pods.changed_on(&node.meta.name).unwrap_or_default();
    let is_live = move |pod: &&Arc<Pod>| pod.deleted_by.is_none_or(|by| !view.is_due(by.max(changed) + GRACE_MARGIN));
    view.snapshot.pods.on(&node.meta.name).filter(is_live)
}

/// Whether the pod's successor could be scheduled on the same node.
fn may_return(pod: &Pod) -> bool {
    !Taint::leaving().repels(&pod.shape.tolerations)
}

/// The earliest group that still has pods on `node`, in the order in which they are evicted.
fn next_group<'a>(machine: &Machine, node: &Node, view: &View<'a>) -> Vec<&'a Arc<Pod>> {
    let (since, is_outdated) =
        (machine.status.since, machine.disruption_reason().is_some_and(DisruptionReason::is_outdated));
    let group = |pod: &Pod| match pod.shape.workload.kind {
        _ if pod.node().is_none() => None,
        WorkloadKind::Static => None,
        // Its owner decides when another manager's node ends, and until then it needs its agents.
        WorkloadKind::DaemonSet if machine.is_stand_in() => None,
        // A DaemonSet's pod stays if evicting it would only create another, or would block a drain that is done.
        WorkloadKind::DaemonSet => {
            (!may_return(pod) && blockers::of_pdbs(view.snapshot, pod).is_none()).then_some(EvictionGroup::DaemonSets)
        }
        // A successor that has ignored the taint would be followed by one that does the same.
        _ if may_return(pod) && pod.created >= since - CREATION_ROUNDING => None,
        _ if is_outdated && blockers::has_closed_pdb(view.snapshot, pod) => Some(EvictionGroup::Blocked),
        _ if view.state.is_own_pod(&pod.key) => Some(EvictionGroup::OwnPod),
        _ if is_critical(&pod.shape) => Some(EvictionGroup::Critical),
        _ => Some(EvictionGroup::Ordinary),
    };
    let first = live_pods(node, view).filter_map(|pod| Some((group(pod)?, pod))).min_set_by_key(|&(group, _)| group);
    first.into_iter().map(|(_, pod)| pod).sorted_by_key(|pod| eviction_order(&pod.shape)).collect()
}

/// How long after the start of the drain `pod` is evicted. Only a consolidation fills the free room tightly.
fn delay(machine: &Machine, pod: &Pod) -> SignedDuration {
    let is_move = machine.disruption_reason() == Some(DisruptionReason::Underused);
    if is_move { eviction_delay(&pod.shape) } else { SignedDuration::ZERO }
}

/// Evicts `pod`, or says what its eviction waits for.
fn evict(machine: &Machine, pod: &Arc<Pod>, last_progress: Timestamp, view: &View) -> Step {
    let blocked = |blocker| Step { drain_blocker: Some(blocker), ..Step::wait() };
    let is_forced = is_irreversible(machine);
    if !is_forced && blockers::is_protected(view, pod) {
        return blocked(Blocker::PodAnnotation(pod.key.clone()));
    }
    if surge::applies(view.snapshot, machine, pod) && !(is_forced && view.is_due(last_progress + CANCEL_AFTER)) {
        let restart = Action::Restart(pod.shape.workload.key.clone(), machine.status.since);
        return blocked(Blocker::NoSuccessor(pod.key.clone())).and(restart);
    }
    let is_starting_replacement = |it: &Arc<Machine>| it.status.phase.is_starting() && it.is_replacement_for(machine);
    if view.state.is_own_pod(&pod.key) && view.unsettled_or_pending().any(is_starting_replacement) {
        return blocked(Blocker::OwnPod);
    }
    // The API server evicts a pod that has not started whatever its budget says, and an operator may see a refusal.
    let blocker = blockers::of_pdbs(view.snapshot, pod);
    let is_worth_asking = blocker.is_none() || !pod.ready || blockers::has_closed_pdb(view.snapshot, pod);
    let eviction = is_worth_asking.then(|| Action::Evict(pod.clone()));
    Step::from(blocker.map(blocked)).and(eviction)
}
