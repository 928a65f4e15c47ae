//! Pods, and the budgets that protect them.

use jiff::Timestamp;

use crate::{DoNotDisrupt, Key, LabelSelector, Name, Protection, Shape, WorkloadKind};

/// How far the scheduler has got with a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheduling {
    /// A scheduling gate keeps it from the scheduler.
    Gated,
    /// The scheduler has not judged it yet.
    Queued,
    /// The scheduler found no node for it.
    Unschedulable,
    /// Room is kept for it on this node, as when it preempts others there.
    Nominated(Name),
    /// It is on this node.
    Bound(Name),
}

/// A pod that has not finished. One that has takes no room, and leaves the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    /// Its name, which a StatefulSet reuses.
    pub key: Key,
    /// Its identity.
    pub uid: Name,
    /// What it asks of a node. A DaemonSet's pod has its template's selector, without the pin to one node.
    pub shape: Shape,
    /// Where it is. A DaemonSet's pod that is not bound yet counts as nominated to its node.
    pub scheduling: Scheduling,
    /// When it was created.
    pub created: Timestamp,
    /// Its `Ready` condition is true.
    pub ready: bool,
    /// Once it is being deleted, when its grace period ends.
    pub deleted_by: Option<Timestamp>,
    /// What it says about being evicted.
    pub protection: Protection,
}

impl Pod {
    /// The node that it is bound to.
    pub fn node(&self) -> Option<&Name> {
        match &self.scheduling {
            Scheduling::Bound(node) => Some(node),
            _ => None,
        }
    }

    /// Whether it is being deleted.
    pub fn is_deleting(&self) -> bool {
        self.deleted_by.is_some()
    }

    /// Until when an annotation forbids evicting it voluntarily. That can be [`Timestamp::MAX`].
    pub fn protected_until(&self) -> Option<Timestamp> {
        Some(match self.protection.do_not_disrupt? {
            DoNotDisrupt::Always => Timestamp::MAX,
            DoNotDisrupt::UntilAge(age) => self.created.checked_add(age).unwrap_or(Timestamp::MAX),
        })
    }

    /// Whether an annotation forbids evicting it voluntarily at `now`.
    pub fn is_protected(&self, now: Timestamp) -> bool {
        self.protected_until().is_some_and(|until| now < until)
    }

    /// Whether it ends by itself, as a Job's pod does, whoever owns it.
    pub fn is_job(&self) -> bool {
        self.shape.workload.kind == WorkloadKind::Job
            || self.protection.runs_to_completion && !self.shape.is_node_bound()
    }

    /// Whether consolidation has to wait for it to end.
    pub fn is_left_to_finish(&self) -> bool {
        self.is_job() && !self.protection.safe_to_evict
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodDisruptionBudget {
    /// Its name.
    pub key: Key,
    /// The pods of its namespace that it covers. `None` covers none.
    pub selector: Option<LabelSelector>,
    /// How many healthy pods may be evicted now.
    pub disruptions_allowed: u32,
    /// It asks for all of its pods to be healthy, so it never allows an eviction.
    pub is_closed: bool,
    /// A pod that is not Ready may be evicted now, by its `unhealthyPodEvictionPolicy` or because enough others are.
    pub unhealthy_may_go: bool,
}

impl PodDisruptionBudget {
    /// Whether it protects `pod`.
    pub fn covers(&self, pod: &Pod) -> bool {
        self.key.namespace == pod.key.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.shape.labels))
    }
}
