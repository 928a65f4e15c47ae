//! Keeping new pods off nodes that have expired or drifted, so that a roll moves each pod once.
//!
//! A broken image or a full quota must never close the cluster. So a node is marked only while it can be replaced, it
//! is cordoned for drift only once an up-to-date node works, and a pod that has waited too long lifts the cordon.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{Cordon, Machine, Name, Node, Phase, Pod, Scheduling, Taint};
use tenon_solver::SchedulerFilters;

use super::candidate::{Candidate, ImageKind};
use super::{blockers, drift};
use crate::reason::DisruptionCause;
use crate::state::Mark;
use crate::view::{View, demand};

/// How long a pod waits for a new node before it is let onto a cordoned one.
const PENDING_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);
/// The longest that it waits if its new node is on its way, however slowly nodes start.
const LONGEST_PENDING_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

/// What a scan knows of the rolls under way. Each part is worked out only if there is one.
pub(super) struct Rolls<'a> {
    view: &'a View<'a>,
    up_to_date: OnceCell<BTreeSet<ImageKind<'a>>>,
    needed_nodes: OnceCell<BTreeSet<Name>>,
}

impl<'a> Rolls<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self { view, up_to_date: OnceCell::new(), needed_nodes: OnceCell::new() }
    }

    /// Whether an up-to-date node with the same kind of image is Ready for pods.
    pub(super) fn has_working_successor(&self, candidate: Candidate<'a>) -> bool {
        let snapshot = self.view.snapshot;
        let up_to_date = self.up_to_date.get_or_init(|| {
            let ready = Candidate::all(snapshot, Phase::Seating..=Phase::Running).filter(|it| it.node.ready);
            ready.filter(|it| drift::of(snapshot, it.machine).is_none()).map(Candidate::image_kind).collect()
        });
        up_to_date.contains(&candidate.image_kind())
    }

    /// The mark of a node that should be replaced for `cause`.
    pub(super) fn mark(&self, candidate: Candidate<'a>, cause: &DisruptionCause) -> Mark {
        let (view, Candidate { machine, node }) = (self.view, candidate);
        let can_be_replaced = matches!(cause, DisruptionCause::Expired(_) | DisruptionCause::Drifted(_))
            && !node.do_not_disrupt
            && !view.budgets()[machine.provisioner()].is_zero()
            && blockers::of_cluster(view, node).is_none()
            && self.has_room_to_launch(machine);
        if !can_be_replaced {
            return Mark::default();
        }
        let is_cordoned = (matches!(cause, DisruptionCause::Expired(_)) || self.has_working_successor(candidate))
            && !self.needed_nodes.get_or_init(|| needed_nodes(view)).contains(&node.meta.name);
        Mark { taint: Some(Taint::outdated()), is_cordoned, cause: Some(cause.clone()) }
    }

    /// Whether the Provisioner could launch one more node like `machine`, once those that are leaving have gone.
    fn has_room_to_launch(&self, machine: &Machine) -> bool {
        let (view, provisioner) = (self.view, machine.provisioner());
        let Some((spec, status)) = view.snapshot.spec_of(machine).zip(view.statuses.get(provisioner)) else {
            return false;
        };
        let is_within_limits = || {
            let mut usage = status.usage.clone();
            let own = view.snapshot.machines().filter(|other| other.provisioner() == provisioner);
            let leaving = own.filter(|other| (Phase::Replacing..Phase::Gone).contains(&other.status.phase));
            leaving.for_each(|other| usage.remove(other.capacity()));
            spec.limits.broken_by(&usage, machine.capacity()).is_none()
        };
        status.backoff.is_none() && status.not_ready().is_none() && (spec.limits.is_empty() || is_within_limits())
    }
}

/// The nodes that would take an overdue pod, if they had no cordon of tenon's.
fn needed_nodes(view: &View) -> BTreeSet<Name> {
    let waiting = view.snapshot.pods.unbound().filter(|it| it.pod.scheduling == Scheduling::Unschedulable);
    let reserved: BTreeSet<_> =
        view.reservations.inflight.iter().flat_map(|it| &it.pods).map(|it| &it.pod.uid).collect();
    let for_new_node = (usual_start_time(view) * 2).clamp(PENDING_TIMEOUT, LONGEST_PENDING_TIMEOUT);
    let timeout = |pod: &Pod| if reserved.contains(&pod.uid) { for_new_node } else { PENDING_TIMEOUT };
    let overdue = demand(waiting.filter(|it| view.is_due(it.since + timeout(&it.pod))).map(|it| &it.pod));
    if overdue.is_empty() {
        return BTreeSet::new();
    }
    let mut hosts = view.reservations.hosts(view);
    for host in &mut hosts {
        let is_marked =
            |node: &&Arc<Node>| node.taints.contains(&Taint::outdated()) && !node.taints.contains(&Taint::leaving());
        if let Some(node) = view.snapshot.node(&host.name).filter(is_marked) {
            host.closed = false;
            host.taints.retain(|taint| *taint != Taint::cordoned() || node.cordon() != Some(Cordon::Removal));
        }
    }
    let filters = SchedulerFilters::new(hosts);
    let pods = overdue
        .iter()
        .filter(|(shape, _)| shape.obstacle.is_none())
        .map(|(it, _)| filters.pre_filter(it))
        .collect_vec();
    let needed =
        filters.hosts().iter().enumerate().filter(|&(index, _)| pods.iter().any(|pod| pod.failure(index).is_none()));
    needed.map(|(_, host)| host.name.clone()).collect()
}

/// The median of the time from launch to service, over the nodes that are in service.
fn usual_start_time(view: &View) -> SignedDuration {
    let in_service = view
        .snapshot
        .machines()
        .map(|it| &it.status)
        .filter(|it| it.phase == Phase::Running && it.cancellations.is_none());
    let times = in_service
        .filter_map(|it| Some(it.since.duration_since(it.instance.as_ref()?.launched_at)))
        .sorted()
        .collect_vec();
    times.get(times.len() / 2).copied().unwrap_or_default()
}
