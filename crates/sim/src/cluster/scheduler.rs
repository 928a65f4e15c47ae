//! kube-scheduler: it filters with the [`SchedulerFilters`], keeps room for nominated pods, and takes the best score.
//!
//! It does not preempt.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::SignedDuration;
use rand::prelude::*;
use tenon_model::{Host, Key, Name, Obstacle, Pod, PodSpec, Resource, Resources, Scheduling, Shape, Taint, Toleration};
use tenon_solver::{FilterFailure, SchedulerFilters};

use super::{SimCluster, score};

/// How long after a change in the cluster the scheduler tries unschedulable pods again.
pub(super) const BACKOFF: SignedDuration = SignedDuration::from_secs(1);

/// The nodes and their pods, as the filters read them.
pub(super) struct View {
    referee: SchedulerFilters,
    index: BTreeMap<Name, usize>,
}

impl View {
    pub(super) fn place(&mut self, shape: &Shape, node: &Name) {
        if let Some(&host) = self.index.get(node) {
            self.referee.place(shape, host);
        }
    }

    fn failure(&self, shape: &Shape, node: &Name) -> Option<FilterFailure> {
        self.index.get(node).map_or(Some(FilterFailure::Closed), |&host| self.referee.pre_filter(shape).failure(host))
    }
}

impl SimCluster {
    /// Why the scheduler would not put `pod` on `node`, if tenon did not hold that. The pod may be there already.
    pub(crate) fn failure(&mut self, pod: &Pod, node: &Name) -> Option<FilterFailure> {
        let mut spec = PodSpec::clone(&pod.shape);
        spec.tolerations.push(Toleration { key: Some(Taint::held().key), ..Toleration::default() });
        let shape = Shape::from(spec);
        if pod.node().is_some() {
            return self.survey(Some(&pod.key)).failure(&shape, node);
        }
        let view = self.view.take().unwrap_or_else(|| self.survey(None));
        self.view.insert(view).failure(&shape, node)
    }

    pub(crate) fn referee(&self) -> SchedulerFilters {
        self.survey(None).referee
    }

    fn survey(&self, without: Option<&Key>) -> View {
        let hosts = self.state.nodes.values().map(|node| {
            let mut host = Host::of(node);
            for pod in self.pods_on(&node.meta.name).filter(|pod| Some(&pod.key) != without) {
                if pod.is_deleting() { host.terminating.push(pod.shape.clone()) } else { host.add(&pod.shape, 1) }
            }
            host
        });
        View {
            referee: SchedulerFilters::new(hosts.collect()),
            index: self.state.nodes.keys().cloned().zip(0..).collect(),
        }
    }

    /// Tries every pod that waits, the highest priority and then the oldest first.
    pub(super) fn schedule(&mut self) {
        let waiting = self.unbound_pods().filter(|pod| pod.scheduling != Scheduling::Gated);
        let queue = waiting.cloned().sorted_by_key(|pod| (Reverse(pod.shape.priority), pod.created)).collect_vec();
        let mut nominees = BTreeMap::<Name, Vec<_>>::new();
        for pod in &queue {
            if let (Scheduling::Nominated(node), None) = (&pod.scheduling, &self.lives[&pod.key].pinned) {
                nominees.entry(node.clone()).or_default().push(pod.clone());
            }
        }
        // A binding puts the scheduler on the agenda again, so a shape that it helps is not forgotten.
        let mut hopeless = BTreeSet::new();
        for pod in queue {
            let nominated = matches!(pod.scheduling, Scheduling::Nominated(_));
            let kept = |node: &Name| -> Resources {
                let others = nominees.get(node).into_iter().flatten();
                let ahead = others.filter(|other| other.key != pod.key && other.shape.priority >= pod.shape.priority);
                ahead.map(|other| &other.shape.requests).sum()
            };
            let node = if nominated || !hopeless.contains(&pod.shape) { self.choose(&pod, kept) } else { None };
            if let Some(node) = node {
                if let Scheduling::Nominated(wanted) = &pod.scheduling {
                    nominees.entry(wanted.clone()).or_default().retain(|other| other.key != pod.key);
                }
                self.assign(&pod, &node);
            } else if !nominated || self.nomination_lapses(&pod) {
                hopeless.insert(pod.shape.clone());
                self.edit_pod(&pod.key, |pod| pod.scheduling = Scheduling::Unschedulable);
            }
        }
    }

    /// A nomination lasts while its node is still starting.
    fn nomination_lapses(&self, pod: &Pod) -> bool {
        let (Scheduling::Nominated(node), Some(view)) = (&pod.scheduling, &self.view) else { return false };
        let starting = |objection: FilterFailure| {
            matches!(objection, FilterFailure::Taint(_) | FilterFailure::Short(Resource::Extended(_)))
        };
        self.lives[&pod.key].pinned.is_none() && !view.failure(&pod.shape, node).is_some_and(starting)
    }

    /// The node for `pod`, given the room that is `kept` on each for others.
    fn choose(&mut self, pod: &Pod, kept: impl Fn(&Name) -> Resources) -> Option<Name> {
        let view = self.view.take().unwrap_or_else(|| self.survey(None));
        let View { referee, index } = &*self.view.insert(view);
        if matches!(pod.shape.obstacle, Some(Obstacle::Waiting(_))) {
            return None;
        }
        let pre_filter = referee.pre_filter(&pod.shape);
        let fits = |&host: &usize| {
            pre_filter.failure(host).is_none()
                && pod.shape.requests.fits_in(&(referee.room(host).clone() - &kept(&referee.hosts()[host].name)))
        };
        if let Scheduling::Nominated(node) = &pod.scheduling {
            let welcome = index.get(node).is_some_and(fits);
            if welcome || self.lives[&pod.key].pinned.is_some() {
                return welcome.then(|| node.clone());
            }
        }
        let feasible = (0..index.len()).filter(fits).collect_vec();
        let best = score::best(referee, &pod.shape, &feasible);
        best.choose(&mut self.rng).map(|&host| referee.hosts()[host].name.clone())
    }
}
