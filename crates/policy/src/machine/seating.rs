//! Seating: the node is Ready and held, while tenon binds the pods that it was launched for.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Event, EventReason, Machine, Node, Scheduling, Shape, Taint};
use tenon_solver::FilterFailure;

use super::hold;
use super::step::Step;
use super::transition::Transition;
use crate::action::{Action, Task};
use crate::status::PlacementFailure;
use crate::view::{BindingProgress, HOLD_TIMEOUT, LeaseState, SCHEDULER_LAG, UnboundPod, View};

/// Lifts the hold once no pod is left to wait for, and then puts the Machine in service.
pub(super) fn await_pods(machine: &Machine, view: &View) -> Step {
    let (Some(node), Some(progress)) = (view.snapshot.node_of(machine), view.bindings().idle.get(machine.name()))
    else {
        return Step::wait();
    };
    let take_lease = (progress.has_work && progress.lease == LeaseState::Free).then_some(Transition::TakeBindingLease);
    let finish = (!must_wait(machine, node, progress, view)).then(|| finish(machine, node, progress, view));
    // The previous release held a Ready node with the taint.
    let keep_hold =
        || Some(hold::keep(node)).filter(|it| !it.is_empty()).map(|it| Action::PatchNode(node.clone(), it)).into();
    nominate(machine, node, view)
        .and(repelled_successors(machine, node, view))
        .and(take_lease)
        .and(finish.unwrap_or_else(keep_hold))
}

/// Counts it as a failure that a replacement has kept a taint which its pods do not tolerate.
///
/// Those pods are never evicted toward it, so they never wait for it, and the same launch would be repeated for ever.
fn repelled_successors(machine: &Machine, node: &Node, view: &View) -> Step {
    let displaced = view.reservations().on(machine).iter().filter(|pending| pending.displaced_from().is_some());
    let failures = displaced.map(|pending| &pending.pod.shape).filter_map(|shape| {
        let taint = node.taints.iter().find(|taint| !node.is_hold(taint) && taint.repels(&shape.tolerations))?;
        let failure = FilterFailure::Taint(taint.clone());
        is_the_nodes_fault(machine, node, shape, &failure, view)
            .then(|| PlacementFailure::new(machine, shape, failure, view.now))
    });
    Step { placement_failures: failures.collect(), ..Step::wait() }
}

/// Asks the scheduler to keep room on `node` for the pods that have reservations and that tenon cannot bind.
pub(super) fn nominate(machine: &Machine, node: &Node, view: &View) -> Step {
    if !node.ready || !view.snapshot.spec_of(machine).is_some_and(|spec| spec.seating) {
        return Step::wait();
    }
    let is_held = node.is_held();
    let pods = view.reservations().on(machine).iter().map(|pending| pending.pod).filter(|pod| {
        pod.scheduling == Scheduling::Unschedulable
            && !pod.shape.foreign_scheduler
            && (!is_held || pod.shape.volumes.unbound)
    });
    Step {
        tasks: pods.map(|pod| Action::Nominate(pod.clone(), node.meta.name.clone()).into()).collect(),
        ..Step::wait()
    }
}

fn must_wait(machine: &Machine, node: &Node, progress: &BindingProgress, view: &View) -> bool {
    let BindingProgress { hold, unbound, .. } = progress;
    let is_new = || !view.is_due(hold.pods_deadline);
    let may_fit = |pod: &UnboundPod| pod.failure.as_ref().is_none_or(may_clear);
    if !node.is_held() {
        return unbound.iter().any(may_fit) && is_new();
    }
    let awaits_pods = || {
        // The scheduler knows nothing of a zone without a node, and would put that zone's pods on the first open node.
        view.bindings().awaits_a_domain && is_new()
            // A pod that only the scheduler can place is waiting for the hold to end.
            || hold.serves_a_drain && unbound.iter().all(|pod| pod.is_bindable) && !view.is_due(hold.deadline)
            || unbound.iter().any(|pod| pod.is_bindable && may_fit(pod)) && is_new()
            || progress.lease == LeaseState::Foreign
    };
    !hold.missing_daemons.is_empty() && is_new()
        || view.snapshot.spec_of(machine).is_some_and(|spec| spec.seating) && awaits_pods()
        || !scheduler_has_seen_bindings(node, hold.deadline, view)
}

/// Whether a failure can end as other nodes and pods arrive, or as an agent removes its taint.
fn may_clear(failure: &FilterFailure) -> bool {
    matches!(
        failure,
        FilterFailure::Spread(_) | FilterFailure::Affinity(_) | FilterFailure::Taint(_) | FilterFailure::Closed
    )
}

/// The scheduler watches nodes and pods separately, and would fill the node again if it saw the hold end first.
fn scheduler_has_seen_bindings(node: &Node, latest: Timestamp, view: &View) -> bool {
    let any_is_bound = view.snapshot.workload_on(node).any(|pod| pod.node().is_some());
    let last_binding = view.snapshot.pods.changed_on(&node.meta.name).filter(|_| any_is_bound);
    last_binding.is_none_or(|at| view.is_due(latest.min(at + SCHEDULER_LAG)))
}

fn finish(machine: &Machine, node: &Arc<Node>, progress: &BindingProgress, view: &View) -> Step {
    let failures = progress.unbound.iter().filter_map(|UnboundPod { pod, failure, .. }| {
        let failure =
            failure.as_ref().filter(|failure| is_the_nodes_fault(machine, node, &pod.shape, failure, view))?;
        Some(PlacementFailure::new(machine, &pod.shape, failure, view.now))
    });
    let placement_failures: Vec<_> = failures.collect();
    let next = if node.is_held() {
        let missing = |daemon: &&Shape| {
            let message = format!(
                "DaemonSet {} has no pod on node {} yet; tenon stops waiting for it",
                daemon.workload, node.meta.name
            );
            Event::new(machine, EventReason::DaemonSetPodMissing, message)
        };
        let events = progress.hold.missing_daemons.iter().map(missing).collect();
        Task { events, ..Action::PatchNode(node.clone(), hold::lift(node)).into() }.into()
    } else {
        findings_are_stored(machine, &placement_failures, view).then_some(Transition::EnterService).into()
    };
    Step { placement_failures, ..next }
}

/// Whether the node was launched for `shape`, and took no such pod for a reason that has nothing to do with other pods.
fn is_the_nodes_fault(machine: &Machine, node: &Node, shape: &Shape, failure: &FilterFailure, view: &View) -> bool {
    let is_about_the_node = match failure {
        FilterFailure::Taint(taint) => *taint != Taint::cordoned(),
        FilterFailure::Selector | FilterFailure::Volume => true,
        FilterFailure::Short(_) | FilterFailure::Port(_) => !view.snapshot.has_workload(node),
        FilterFailure::Closed
        | FilterFailure::Spread(_)
        | FilterFailure::Affinity(_)
        | FilterFailure::AntiAffinity(..) => false,
    };
    let generation = view.snapshot.provisioner(machine.provisioner()).map(|provisioner| provisioner.generation);
    is_about_the_node
        && generation == Some(machine.spec.provisioner_generation)
        && machine.status.reservations.iter().any(|reservation| reservation.digest == *shape.digest())
        && view.snapshot.workload_on(node).all(|pod| pod.shape.digest() != shape.digest())
}

/// Only a starting Machine is checked for what its node offers, so it stays one until that would survive a restart.
fn findings_are_stored(machine: &Machine, failures: &[PlacementFailure], view: &View) -> bool {
    let stored = view.snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.status);
    stored.zip(view.statuses.get(machine.provisioner())).is_none_or(|(stored, desired)| {
        let is_stored = (&stored.learned, &stored.misses) == (&desired.learned, &desired.misses)
            && failures.iter().all(|failure| failure.is_recorded_in(stored));
        is_stored || view.is_due(machine.status.since + HOLD_TIMEOUT * 2)
    })
}
