//! The pods that need room.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{
    Machine, NodeSelector, Phase, Pod, Scheduling, Shape, ShapeDigest, Snapshot, Spread, WorkloadKind, label,
};

use super::{hosts, surge};
use crate::pass::Pass;

/// Why a pod needs room.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need<'a> {
    /// The scheduler has found no node for it since this time.
    Unschedulable(Timestamp),
    /// It runs on this Machine, which is being removed. It represents its own successor.
    Displaced(&'a Machine),
    /// The scheduler has not tried it yet. It may take a reservation, but nothing is launched for it.
    Queued,
    /// It is a placeholder for `spareRoom`, and is never bound.
    Headroom,
}

/// A pod that needs room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PendingPod<'a> {
    pub pod: &'a Arc<Pod>,
    pub need: Need<'a>,
}

impl<'a> PendingPod<'a> {
    /// Every pod that needs room, in the order in which they get reservations.
    pub(super) fn all(pass @ &Pass { snapshot, now, .. }: &Pass<'a>) -> Vec<Self> {
        let (mut all, mut queued) = (Vec::new(), Vec::new());
        let unbound = snapshot.pods.unbound().filter(|it| !it.pod.is_deleting() && !it.pod.shape.is_node_bound());
        for unbound in unbound.sorted_by_key(|unbound| unbound.since) {
            let pod = &unbound.pod;
            match pod.scheduling {
                Scheduling::Queued => queued.push(Self { pod, need: Need::Queued }),
                Scheduling::Gated | Scheduling::Bound(_) => {}
                Scheduling::Nominated(_) if hosts::is_nomination_live(snapshot, pod, now) => {}
                Scheduling::Unschedulable | Scheduling::Nominated(_) => {
                    all.push(Self { pod, need: Need::Unschedulable(unbound.since) });
                }
            }
        }
        let displacing = pass.unsettled_records().filter(|machine| snapshot.is_displacing(machine, now));
        for machine in displacing.sorted_by_key(|machine| machine.status.phase == Phase::Running) {
            let pods = snapshot.node_of(machine).into_iter().flat_map(|node| snapshot.pods.on(&node.meta.name));
            let displaced = pods.filter(|pod| will_have_a_successor(snapshot, machine, pod));
            all.extend(displaced.map(|pod| Self { pod, need: Need::Displaced(machine) }));
        }
        let displaced = all.iter().filter_map(|it| Some((&it.pod.shape, it.displaced_from()?.status.since)));
        let contested = displaced.filter(|(shape, _)| is_capped_per_domain(shape)).collect_vec();
        all.retain(|it| {
            let Need::Unschedulable(since) = it.need else { return true };
            !contested.iter().any(|&(shape, displaced)| shape.digest() == it.pod.shape.digest() && since < displaced)
        });
        all.extend(queued);
        all.extend(snapshot.headroom_pods().map(|pod| Self { pod, need: Need::Headroom }));
        all
    }

    /// The Machine that the pod has to leave.
    pub(crate) fn displaced_from(&self) -> Option<&'a Machine> {
        match self.need {
            Need::Displaced(machine) => Some(machine),
            Need::Unschedulable(_) | Need::Queued | Need::Headroom => None,
        }
    }

    /// Whether the pod is waiting for a node now, as opposed to representing one that may come.
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.need, Need::Unschedulable(_) | Need::Queued)
    }
}

/// Whether a zone, or another domain that no launch adds to, takes only so many replicas like `shape`.
///
/// Surplus replicas then stay pending. One would take the domain of a displaced replica, whose node could never be
/// replaced. As many run whichever of the two gets the domain, so the surplus one is not counted.
pub(super) fn is_capped_per_domain(shape: &Shape) -> bool {
    // The spread can count a domain in which the pod may not run.
    let counts_others = |spread: &Spread| !spread.honor_node_affinity && shape.node_selector != NodeSelector::default();
    shape.anti_affinity.iter().any(|term| term.key != label::HOSTNAME && term.selector.matches(shape))
        || shape
            .spreads
            .iter()
            .any(|spread| spread.key != label::HOSTNAME && (spread.min_domains > 1 || counts_others(spread)))
}

/// Whether `pod` will have a successor that does not exist yet.
fn will_have_a_successor(snapshot: &Snapshot, machine: &Machine, pod: &Pod) -> bool {
    match pod.shape.workload.kind {
        _ if pod.node().is_none() => false,
        WorkloadKind::Pod | WorkloadKind::DaemonSet | WorkloadKind::Static => false,
        // Its successor has the same name, and so is created only once it is gone.
        WorkloadKind::StatefulSet => true,
        // A restart creates the successor while the pod is still there.
        _ if machine.status.phase == Phase::Draining && surge::is_possible(snapshot, machine, pod) => false,
        _ => !pod.is_deleting(),
    }
}

/// Pending pods, queued by the reservations that they can take.
pub(super) struct PodQueues<'a>(BTreeMap<&'a ShapeDigest, VecDeque<PendingPod<'a>>>);

impl<'a> PodQueues<'a> {
    pub(super) fn new(pods: impl IntoIterator<Item = PendingPod<'a>>) -> Self {
        let mut queues = BTreeMap::<_, VecDeque<_>>::new();
        for pending in pods {
            queues.entry(pending.pod.shape.digest()).or_default().push_back(pending);
        }
        Self(queues)
    }

    /// The next pod that could take a reservation for `digest`.
    pub(super) fn peek(&self, digest: &ShapeDigest) -> Option<&'a Arc<Pod>> {
        Some(self.0.get(digest)?.front()?.pod)
    }

    /// Takes the first `eligible` pod for a reservation, if it `fits`. Pods with one digest fit alike.
    pub(super) fn take(
        &mut self,
        digest: &ShapeDigest,
        eligible: impl Fn(&Pod) -> bool,
        fits: impl FnOnce(&Shape) -> bool,
    ) -> Option<PendingPod<'a>> {
        let queue = self.0.get_mut(digest)?;
        let first = queue.iter().position(|it| eligible(it.pod)).filter(|&first| fits(&queue[first].pod.shape))?;
        queue.remove(first)
    }

    pub(super) fn into_remaining(self) -> Vec<PendingPod<'a>> {
        self.0.into_values().flatten().collect()
    }
}

/// `pods` as shapes with counts.
pub(crate) fn demand<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Vec<(Shape, u32)> {
    // Shapes are slow to order, and replicas tend to come in a row.
    let mut counts = BTreeMap::<&Shape, u32>::new();
    for (count, shape) in pods.into_iter().map(|pod| &pod.shape).dedup_with_count() {
        *counts.entry(shape).or_default() += count as u32;
    }
    counts.into_iter().map(|(shape, count)| (shape.clone(), count)).collect()
}
