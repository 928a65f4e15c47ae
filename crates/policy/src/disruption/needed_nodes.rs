//! The cordoned nodes that pending pods need. No cordon ahead of a drain may keep a pod from running.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::{Cordon, Name, Phase, Pod, Scheduling, Taint};
use tenon_solver::SchedulerFilters;

use crate::view::{View, demand};

/// How long a pod waits for a new node before it is let onto a cordoned one.
const PENDING_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);
/// The longest that it waits if its new node is on its way, however slowly nodes start.
const LONGEST_PENDING_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

/// The nodes that would take an overdue pod, if they had no cordon of tenon's.
pub(super) fn needed_nodes(view: &View) -> BTreeSet<Name> {
    let waiting = view.snapshot.pods.unbound().filter(|it| it.pod.scheduling == Scheduling::Unschedulable);
    let reserved: BTreeSet<_> =
        view.reservations().inflight.iter().flat_map(|it| &it.pods).map(|it| &it.pod.uid).collect();
    let for_new_node = (usual_start_time(view) * 2).clamp(PENDING_TIMEOUT, LONGEST_PENDING_TIMEOUT);
    let timeout = |pod: &Pod| if reserved.contains(&pod.uid) { for_new_node } else { PENDING_TIMEOUT };
    let overdue = demand(waiting.filter(|it| view.is_due(it.since + timeout(&it.pod))).map(|it| &it.pod));
    if overdue.is_empty() {
        return BTreeSet::new();
    }
    let mut hosts = view.reservations().hosts(view);
    for host in &mut hosts {
        let Some(node) = view.snapshot.node(&host.name).filter(|node| !node.taints.contains(&Taint::leaving())) else {
            continue;
        };
        if node.taints.contains(&Taint::outdated()) || node.removal_candidate_since().is_some() {
            host.closed = false;
            host.taints.retain(|taint| *taint != Taint::cordoned() || node.cordon() != Some(Cordon::Removal));
            // The scheduler keeps no room for a DaemonSet's pod that does not fit.
            let bound = || view.snapshot.pods.on(&node.meta.name).filter(|pod| pod.node().is_some());
            host.pods
                .retain(|(shape, _)| !shape.is_node_bound() || bound().any(|pod| pod.shape.workload == shape.workload));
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
