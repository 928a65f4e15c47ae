//! What forbids removing a node voluntarily.

use std::cell::RefCell;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;
use tenon_model::{DisruptionReason, Key, Machine, Node, Phase, Pod, Protection, Shape, Snapshot, WorkloadKind};

use super::surge;
use crate::backoff;
use crate::pass::Pass;
use crate::reason::Blocker;

/// How long a node is left alone after its disruption was cancelled.
const COOLDOWN: SignedDuration = SignedDuration::from_mins(10);
/// How long a new pod may take to become Ready before its PodDisruptionBudget counts as a lasting blocker.
const POD_STARTUP: SignedDuration = SignedDuration::from_mins(5);

/// What forbids removing `node` for `reason`. What may soon end by itself comes last.
pub(crate) fn of_node(pass: &Pass, node: &Node, reason: DisruptionReason) -> Option<Blocker> {
    let machine = pass.snapshot.record_of(node);
    let spec = machine.and_then(|machine| pass.snapshot.spec_of(machine));
    let may_be_forced = spec.is_some_and(|spec| spec.disruption.grace_period(reason).is_some());
    find(pass.snapshot, node, reason, |pod| {
        match of_annotation(pass, pod).or_else(|| of_pod(pass.snapshot, pod, reason))? {
            _ if may_be_forced => None,
            Blocker::Pdb { pod: key, pdb } if reason.is_outdated() && has_closed_pdb(pass.snapshot, pod) => {
                let until = next_drain(machine?).filter(|&until| !pass.is_due(until))?;
                Some(Blocker::DrainBackingOff { pod: key, pdb, until })
            }
            blocker => Some(blocker),
        }
    })
}

/// Whether a node in service is left alone, because its disruption has lately been cancelled.
pub(crate) fn of_cancellation(pass: &Pass, Machine { status, .. }: &Machine) -> Option<Blocker> {
    let until = status.cancellations.map(|_| status.since + COOLDOWN);
    until.filter(|&until| !pass.is_due(until)).map(Blocker::RecentlyCancelled)
}

/// When a node with a closed PodDisruptionBudget may be drained again, if a disruption of it has been cancelled.
fn next_drain(Machine { status, .. }: &Machine) -> Option<Timestamp> {
    let cancellations = status.cancellations.filter(|_| status.phase == Phase::Running)?;
    Some(status.since + backoff::after(cancellations.get(), backoff::BLOCKED_DRAIN))
}

/// Whether a PodDisruptionBudget allows no eviction of `pod`, and would allow none if all its pods were Ready.
///
/// Waiting does not open such a budget. But an operator may move the pod once it sees a cordon or an eviction request.
pub(crate) fn has_closed_pdb(snapshot: &Snapshot, pod: &Pod) -> bool {
    let Some(Blocker::Pdb { pdb, .. }) = of_pdbs(snapshot, pod) else { return false };
    snapshot.pdbs[&pdb].is_closed && !surge::would_apply(snapshot, pod)
}

/// Whether the PodDisruptionBudget called `key` only waits for a pod that is moving, and will soon allow evictions.
pub(crate) fn is_recovering(pass: &Pass, key: &Key) -> bool {
    let pdb = &pass.snapshot.pdbs[key];
    let is_moving = |pod: &Pod| match pod.deleted_by {
        Some(by) => pdb.covers(pod) && !pass.is_due(by),
        None => !pod.ready && pdb.covers(pod) && !pass.is_due(pod.created + POD_STARTUP),
    };
    !pdb.is_closed && pass.snapshot.pods.in_namespace(&key.namespace).any(|pod| is_moving(pod))
}

/// What forbids consolidating nodes. Pods that are alike are checked once for all nodes.
#[derive(Default)]
pub(super) struct ConsolidationBlockers<'a>(RefCell<FxHashMap<AlikePods<'a>, Option<Blocker>>>);

/// The shape of some pods, whether they are Ready, and how they are protected.
type AlikePods<'a> = (&'a Shape, bool, Protection);

impl<'a> ConsolidationBlockers<'a> {
    pub(super) fn of_node(&self, pass: &Pass<'a>, node: &Node) -> Option<Blocker> {
        let (reason, mut known) = (DisruptionReason::Underused, self.0.borrow_mut());
        find(pass.snapshot, node, reason, |pod| {
            let alike = known.entry((&pod.shape, pod.ready, pod.protection));
            of_annotation(pass, pod).or_else(|| alike.or_insert_with(|| of_pod(pass.snapshot, pod, reason)).clone())
        })
    }
}

fn find<'a>(
    snapshot: &'a Snapshot,
    node: &Node,
    reason: DisruptionReason,
    mut of_pod: impl FnMut(&'a Pod) -> Option<Blocker>,
) -> Option<Blocker> {
    if node.do_not_disrupt {
        return Some(Blocker::NodeAnnotation);
    }
    // The pods of a dead node are not running, so there is nothing left to protect.
    let pods =
        snapshot.pods.on(&node.meta.name).filter(|pod| !pod.is_deleting() && reason != DisruptionReason::Unhealthy);
    pods.filter_map(|pod| of_pod(pod))
        .min_by_key(|blocker| (matches!(blocker, Blocker::Pdb { .. }), matches!(blocker, Blocker::Job(_))))
}

/// Whether an annotation forbids evicting `pod` now. If that will end, the pass is repeated then.
pub(crate) fn is_protected(pass: &Pass, pod: &Pod) -> bool {
    pod.protected_until().is_some_and(|until| until == Timestamp::MAX || !pass.is_due(until))
}

fn of_annotation(pass: &Pass, pod: &Pod) -> Option<Blocker> {
    is_protected(pass, pod).then(|| Blocker::PodAnnotation(pod.key.clone()))
}

fn of_pod(snapshot: &Snapshot, pod: &Pod, reason: DisruptionReason) -> Option<Blocker> {
    match pod.shape.workload.kind {
        _ if reason.is_consolidation() && pod.is_left_to_finish() => Some(Blocker::Job(pod.key.clone())),
        WorkloadKind::Pod if reason.is_consolidation() && !pod.protection.safe_to_evict => {
            Some(Blocker::BarePod(pod.key.clone()))
        }
        WorkloadKind::DaemonSet | WorkloadKind::Static => None,
        _ if surge::would_apply(snapshot, pod) => None,
        _ => of_pdbs(snapshot, pod),
    }
}

/// Why the Eviction API would refuse `pod` now.
pub(crate) fn of_pdbs(snapshot: &Snapshot, pod: &Pod) -> Option<Blocker> {
    match snapshot.pdbs.covering(pod).at_most_one() {
        Ok(None) => None,
        Ok(Some(pdb)) => (pdb.disruptions_allowed == 0 && (pod.ready || !pdb.unhealthy_may_go))
            .then(|| Blocker::Pdb { pod: pod.key.clone(), pdb: pdb.key.clone() }),
        Err(pdbs) => {
            Some(Blocker::SeveralPdbs { pod: pod.key.clone(), pdbs: pdbs.map(|it| it.key.clone()).sorted().collect() })
        }
    }
}
