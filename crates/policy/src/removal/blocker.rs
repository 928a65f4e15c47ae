//! What forbids taking a node away voluntarily.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use tenon_model::{DisruptionReason, Key, Node, Pod, Snapshot, WorkloadKind};

use super::{Candidate, surge};

/// Why a node, or one pod on it, has to stay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Blocker {
    NodeAnnotation,
    PodAnnotation(Key),
    BarePod(Key),
    Job(Key),
    /// The Eviction API refuses such a pod whatever the budgets allow.
    SeveralBudgets {
        pod: Key,
        budgets: Vec<Key>,
    },
    Budget {
        pod: Key,
        budget: Key,
    },
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeAnnotation => f.write_str("the node is annotated not to be disrupted"),
            Self::PodAnnotation(pod) => write!(f, "pod {pod} is annotated not to be disrupted"),
            Self::BarePod(pod) => write!(f, "pod {pod} has no controller to bring it back"),
            Self::Job(pod) => write!(f, "pod {pod} is a Job's, and is left to finish"),
            Self::SeveralBudgets { pod, budgets } => {
                write!(f, "pod {pod} is covered by more than one PodDisruptionBudget ({})", budgets.iter().format(", "))
            }
            Self::Budget { pod, budget } => write!(f, "PodDisruptionBudget {budget} allows no eviction of pod {pod}"),
        }
    }
}

/// The first thing that forbids `node` to leave for `reason`. An exhausted budget comes last, as it may soon pass.
pub(crate) fn of_node(snapshot: &Snapshot, node: &Node, reason: DisruptionReason) -> Option<Blocker> {
    if node.do_not_disrupt {
        return Some(Blocker::NodeAnnotation);
    }
    // The pods of a dead node are not running, so there is nothing left to protect.
    if reason == DisruptionReason::Unhealthy {
        return None;
    }
    let pods = snapshot.pods.on(&node.meta.name).filter(|pod| !pod.is_deleting());
    let blockers = pods.filter_map(|pod| of_pod(snapshot, pod, reason));
    blockers.min_by_key(|blocker| matches!(blocker, Blocker::Budget { .. }))
}

/// Keeps the `candidates` that nothing forbids to consolidate. Pods that are alike are judged once for all nodes.
pub(super) fn keep_consolidable(snapshot: &Snapshot, candidates: &mut Vec<Candidate>) {
    let mut verdicts = HashMap::new();
    candidates.retain(|&Candidate { node, .. }| {
        let mut pods = snapshot.pods.on(&node.meta.name).filter(|pod| !pod.is_deleting());
        !node.do_not_disrupt
            && pods.all(|pod| {
                let may_go = || of_pod(snapshot, pod, DisruptionReason::Underused).is_none();
                *verdicts.entry((&pod.shape, pod.ready, pod.do_not_disrupt)).or_insert_with(may_go)
            })
    });
}

fn of_pod(snapshot: &Snapshot, pod: &Pod, reason: DisruptionReason) -> Option<Blocker> {
    match pod.shape.workload.kind {
        _ if pod.do_not_disrupt => Some(Blocker::PodAnnotation(pod.key.clone())),
        WorkloadKind::Pod if reason.is_consolidation() => Some(Blocker::BarePod(pod.key.clone())),
        WorkloadKind::Job if reason.is_consolidation() => Some(Blocker::Job(pod.key.clone())),
        WorkloadKind::DaemonSet | WorkloadKind::Static => None,
        _ if surge::is_asked_for(snapshot, pod) => None,
        _ => of_budgets(snapshot, pod),
    }
}

/// Why the Eviction API would refuse `pod` now.
pub(super) fn of_budgets(snapshot: &Snapshot, pod: &Pod) -> Option<Blocker> {
    let from_namespace = snapshot.budgets.range(Key::new(pod.key.namespace.clone(), "")..);
    let in_namespace = from_namespace.take_while(|(key, _)| key.namespace == pod.key.namespace);
    match in_namespace.map(|(_, budget)| budget).filter(|budget| budget.covers(pod)).at_most_one() {
        Ok(None) => None,
        Ok(Some(budget)) => (budget.disruptions_allowed == 0 && (pod.ready || !budget.unhealthy_may_go))
            .then(|| Blocker::Budget { pod: pod.key.clone(), budget: budget.key.clone() }),
        Err(budgets) => {
            Some(Blocker::SeveralBudgets { pod: pod.key.clone(), budgets: budgets.map(|it| it.key.clone()).collect() })
        }
    }
}
