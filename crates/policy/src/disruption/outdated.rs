//! Keeping new pods off nodes that have expired or drifted, so that a roll moves each pod once.
//!
//! A broken image or a full quota must never close the cluster. So a node is marked only while it can be replaced, and
//! cordoned for drift only once an up-to-date node works.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Machine, Node, Phase, Taint};

use super::candidate::{Candidate, ImageKind};
use super::{daemon_pods, drift};
use crate::reason::{Blocker, DisruptionCause};
use crate::state::Mark;
use crate::view::{View, blockers};

/// A pod that has been protected for this long is taken to stay, and its node's free room is used again.
const LASTING_PROTECTION: SignedDuration = SignedDuration::from_hours(24);

/// What a scan knows of the rolls under way. It is worked out only if there is one.
pub(super) struct Rolls<'a> {
    view: &'a View<'a>,
    up_to_date: OnceCell<BTreeSet<ImageKind<'a>>>,
}

impl<'a> Rolls<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self { view, up_to_date: OnceCell::new() }
    }

    /// Whether an up-to-date node with the same kind of image is Ready for pods.
    pub(super) fn has_working_successor(&self, candidate: Candidate<'a>) -> bool {
        let snapshot = self.view.snapshot;
        let up_to_date = self.up_to_date.get_or_init(|| {
            let ready = Candidate::all(self.view, Phase::Seating..=Phase::Running).filter(|it| it.node.ready);
            let is_crowded =
                |node: &Node| snapshot.pods.on(&node.meta.name).any(|pod| daemon_pods::lacks_room(snapshot, node, pod));
            ready
                .filter(|it| drift::of_cached(snapshot, it.cached).is_none() && !is_crowded(it.node))
                .map(Candidate::image_kind)
                .collect()
        });
        up_to_date.contains(&candidate.image_kind())
    }

    /// The mark of a node that should be replaced for `cause`.
    pub(super) fn mark(&self, candidate: Candidate<'a>, cause: &DisruptionCause) -> Mark {
        let (view, Candidate { machine, node, .. }) = (self.view, candidate);
        let can_be_replaced = matches!(cause, DisruptionCause::Expired(_) | DisruptionCause::Drifted(_))
            && !node.do_not_disrupt
            && !view.budgets()[machine.provisioner()].is_zero(cause.reason())
            && view.cluster_blocker(node).is_none()
            && self.has_room_to_launch(machine);
        if !can_be_replaced {
            return Mark::default();
        }
        let is_cordoned = (matches!(cause, DisruptionCause::Expired(_)) || self.has_working_successor(candidate))
            && !is_kept_for_good(view, candidate);
        Mark { taint: Some(Taint::outdated()), is_cordoned, cause: Some(cause.clone()), ..Mark::default() }
    }

    /// Whether the Provisioner could launch one more node like `machine`, once those that are leaving have gone.
    fn has_room_to_launch(&self, machine: &Machine) -> bool {
        let (view, provisioner) = (self.view, machine.provisioner());
        let Some((spec, status)) = view.snapshot.spec_of(machine).zip(view.statuses.get(provisioner)) else {
            return false;
        };
        let is_within_limits = || {
            let mut usage = status.usage.clone();
            let own = view.unsettled_machines().filter(|other| other.provisioner() == provisioner);
            let leaving = own.filter(|other| (Phase::Replacing..Phase::Gone).contains(&other.status.phase));
            leaving.for_each(|other| usage.remove(other.capacity()));
            spec.limits.broken_by(&usage, machine.capacity()).is_none()
        };
        status.backoff.is_none() && status.not_ready().is_none() && (spec.limits.is_empty() || is_within_limits())
    }
}

/// Whether a pod that does not end by itself has long forbidden the node's drain, or has outlasted one.
pub(super) fn is_kept_for_good(view: &View, Candidate { machine, node, .. }: Candidate) -> bool {
    view.snapshot.workload_on(node).filter(|pod| !pod.is_job()).any(|pod| {
        let is_protected = || {
            pod.protected_until() == Some(Timestamp::MAX)
                || matches!(blockers::of_pdbs(view.snapshot, pod), Some(Blocker::SeveralPdbs { .. }))
        };
        is_protected() && view.is_due(pod.created + LASTING_PROTECTION)
            || machine.status.cancellations.is_some() && blockers::has_closed_pdb(view.snapshot, pod)
    })
}
