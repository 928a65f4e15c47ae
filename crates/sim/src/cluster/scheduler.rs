//! kube-scheduler: it filters with the [`SchedulerFilters`], reserves room for nominated pods, and takes the node with
//! the best score. It does not preempt.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rand::prelude::*;
use tenon_model::{Host, Name, Obstacle, Pod, Resource, Resources, Scheduling};
use tenon_solver::{FilterFailure, SchedulerFilters};

use super::scheduler_cache::SchedulerCache;
use super::score;
use super::store::ObjectStore;
use super::workloads::WorkloadControllers;

/// Tries to schedule every pending pod, in order of priority and then of age.
pub(super) fn schedule(store: &mut ObjectStore, workloads: &mut WorkloadControllers) {
    let waiting = store.unbound_pods().filter(|pod| pod.scheduling != Scheduling::Gated);
    let queue = waiting.cloned().sorted_by_key(|pod| (Reverse(pod.shape.priority), pod.created)).collect_vec();
    let mut nominated_pods = BTreeMap::<Name, Vec<_>>::new();
    for pod in &queue {
        if let (Scheduling::Nominated(node), None) = (&pod.scheduling, &store.pod_records[&pod.key].target_node) {
            nominated_pods.entry(node.clone()).or_default().push(pod.clone());
        }
    }
    // Skipping a shape that has failed is safe: each binding queues another scheduling pass.
    let mut unschedulable_shapes = BTreeSet::new();
    for pod in queue {
        let nominated = matches!(pod.scheduling, Scheduling::Nominated(_));
        let reserved = |node: &Name| -> Resources {
            let others = nominated_pods.get(node).into_iter().flatten();
            let ahead = others.filter(|other| other.key != pod.key && other.shape.priority >= pod.shape.priority);
            ahead.map(|other| &other.shape.requests).sum()
        };
        let node = if nominated || !unschedulable_shapes.contains(&pod.shape) {
            choose_node(store, &pod, reserved)
        } else {
            None
        };
        if let Some(node) = node {
            if let Scheduling::Nominated(wanted) = &pod.scheduling {
                nominated_pods.entry(wanted.clone()).or_default().retain(|other| other.key != pod.key);
            }
            bind(store, workloads, &pod, &node);
        } else if !nominated || nomination_expired(store, &pod) {
            unschedulable_shapes.insert(pod.shape.clone());
            store.edit_pod(&pod.key, |pod| pod.scheduling = Scheduling::Unschedulable);
        }
    }
}

/// Binds a pod, and has the node's kubelet start it.
pub(super) fn bind(store: &mut ObjectStore, workloads: &mut WorkloadControllers, pod: &Pod, node: &Name) {
    let shape = workloads.provision_volumes(store, pod, node);
    store.edit_pod(&pod.key, |pod| (pod.scheduling, pod.shape) = (Scheduling::Bound(node.clone()), shape));
    store.enqueue_pod_start(pod, node);
}

/// A nomination lasts while its node is still starting.
fn nomination_expired(store: &ObjectStore, pod: &Pod) -> bool {
    let (Scheduling::Nominated(node), Some(cache)) = (&pod.scheduling, &store.scheduler_cache) else { return false };
    let starting = |failure: FilterFailure| {
        matches!(failure, FilterFailure::Taint(_) | FilterFailure::Short(Resource::Extended(_)))
    };
    store.pod_records[&pod.key].target_node.is_none() && !cache.failure(&pod.shape, node).is_some_and(starting)
}

/// The node for `pod`, given the room that is `reserved` on each node for nominated pods.
fn choose_node(store: &mut ObjectStore, pod: &Pod, reserved: impl Fn(&Name) -> Resources) -> Option<Name> {
    let cache = store.scheduler_cache.take().unwrap_or_else(|| build_cache(store));
    let SchedulerCache { filters, index } = &*store.scheduler_cache.insert(cache);
    if matches!(pod.shape.obstacle, Some(Obstacle::Waiting(_))) {
        return None;
    }
    let pre_filter = filters.pre_filter(&pod.shape);
    let fits = |&host: &usize| {
        pre_filter.failure(host).is_none()
            && pod.shape.requests.fits_in(&(filters.room(host).clone() - &reserved(&filters.hosts()[host].name)))
    };
    if let Scheduling::Nominated(node) = &pod.scheduling {
        let fits_nominated = index.get(node).is_some_and(fits);
        if fits_nominated || store.pod_records[&pod.key].target_node.is_some() {
            return fits_nominated.then(|| node.clone());
        }
    }
    let feasible = (0..index.len()).filter(fits).collect_vec();
    let best = score::best(filters, &pod.shape, &feasible);
    best.choose(&mut store.rng).map(|&host| filters.hosts()[host].name.clone())
}

pub(super) fn filters(store: &ObjectStore) -> SchedulerFilters {
    build_cache(store).filters
}

fn build_cache(store: &ObjectStore) -> SchedulerCache {
    let hosts = store.state.nodes.values().map(|node| {
        let mut host = Host::of(node);
        for pod in store.pods_on(&node.meta.name) {
            if pod.is_deleting() { host.terminating.push(pod.shape.clone()) } else { host.add(&pod.shape, 1) }
        }
        host
    });
    SchedulerCache::new(hosts.collect())
}
