//! The controllers that make and remove pods.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rand::prelude::*;
use tenon_engine::ClusterError;
use tenon_model::{
    Change, Host, Key, LabelSelector, Labelled, Name, NodeSelector, Pod, PodSpec, Requirement, Scheduling, Shape,
    Workload, WorkloadKind, label,
};

use super::{Life, SimCluster, Task};

/// The letters of a generated name.
const SUFFIX: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// A Deployment, ReplicaSet, StatefulSet or Job.
#[derive(Debug)]
pub(super) struct Controller {
    spec: tenon_api::Controller,
    /// Rises when its pods are to be replaced.
    revision: u32,
    restarted_at: Option<Timestamp>,
    /// By a StatefulSet's pod, the zone in which its volumes were made.
    volume_zones: BTreeMap<Key, Name>,
}

/// What `kubectl` does.
impl SimCluster {
    pub(crate) fn apply_workload(&mut self, spec: &tenon_api::Controller) {
        let workload = &spec.shape.workload;
        let new = || Controller { spec: spec.clone(), revision: 0, restarted_at: None, volume_zones: BTreeMap::new() };
        let controller = self.controllers.entry(workload.clone()).or_insert_with(new);
        let old = std::mem::replace(&mut controller.spec, spec.clone());
        controller.revision += u32::from(old.shape != spec.shape || old.do_not_disrupt != spec.do_not_disrupt);
        if spec.surge != self.state.surging.contains(&workload.key) {
            self.commit(Change::Surge(workload.key.clone(), spec.surge));
        }
        self.soon(Task::Reconcile(workload.clone()));
    }

    pub(crate) fn apply_daemon_set(&mut self, key: &Key, shape: Option<Shape>) {
        self.commit(Change::DaemonSet(key.clone(), shape));
        for node in self.state.nodes.keys().cloned().collect_vec() {
            self.soon(Task::RunDaemons(node));
        }
    }

    /// Adds a pod as it stands in a file. Its controller, if that is there too, adopts it.
    pub(crate) fn apply_pod(&mut self, pod: &Pod) {
        if self.state.pods.contains_key(&pod.key) || pod.is_deleting() {
            return;
        }
        let pinned = match &pod.scheduling {
            Scheduling::Bound(node) | Scheduling::Nominated(node) if pod.shape.is_node_bound() => Some(node.clone()),
            _ => None,
        };
        let mut pod = Pod { created: self.now, ..pod.clone() };
        // A DaemonSet would otherwise replace every pod of a dump, for the labels that its controller added.
        if let Some(shape) = self.state.daemon_sets.get(&pod.shape.workload.key).filter(|_| pinned.is_some()) {
            pod.shape = shape.clone();
        }
        self.lives.insert(pod.key.clone(), Life { revision: 0, pinned, ready_since: pod.node().map(|_| self.now) });
        if let Some(node) = pod.node() {
            self.launch_pod(&pod, node);
        }
        self.commit(Change::Pod(Arc::new(pod)));
    }

    pub(crate) fn delete_workload(&mut self, workload: &Workload) {
        self.controllers.remove(workload);
        for key in self.pods_of(workload).map(|pod| pod.key.clone()).collect_vec() {
            self.delete_pod(&key);
        }
    }

    /// The workload called `key`, of whatever kind.
    pub(crate) fn workload(&self, key: &Key) -> Option<Workload> {
        self.controllers.keys().find(|workload| workload.key == *key).cloned()
    }

    pub(crate) fn scale(&mut self, key: &Key, replicas: u32) {
        self.edit_workload(key, |controller| controller.spec.replicas = replicas).ok();
    }

    pub(crate) fn restart(&mut self, key: &Key, at: Timestamp) -> Result<(), ClusterError> {
        self.edit_workload(key, |it| it.revision += u32::from(it.restarted_at.replace(at) != Some(at)))
    }

    fn edit_workload(&mut self, key: &Key, edit: impl FnOnce(&mut Controller)) -> Result<(), ClusterError> {
        let workload = self.workload(key).ok_or(ClusterError::NotFound)?;
        self.controllers.entry(workload.clone()).and_modify(edit);
        self.soon(Task::Reconcile(workload));
        Ok(())
    }
}

/// What the controllers do.
impl SimCluster {
    pub(super) fn replicas(&self, workload: &Workload) -> Option<u32> {
        Some(self.controllers.get(workload)?.spec.replicas)
    }

    pub(super) fn reconcile(&mut self, workload: &Workload) {
        match workload.kind {
            _ if !self.controllers.contains_key(workload) => {}
            WorkloadKind::StatefulSet => self.reconcile_ordinals(workload),
            _ => self.reconcile_replicas(workload),
        }
    }

    /// Keeps the count. A Deployment also rolls to its latest revision, by the default 25% surge and unavailability.
    fn reconcile_replicas(&mut self, workload: &Workload) {
        let Controller { spec, revision, .. } = &self.controllers[workload];
        let (shape, wanted) = (spec.shape.clone(), spec.replicas as usize);
        let is_current =
            |pod: &Arc<Pod>| workload.kind != WorkloadKind::Deployment || self.lives[&pod.key].revision == *revision;
        let (new, old): (Vec<_>, Vec<_>) =
            self.pods_of(workload).filter(|pod| !pod.is_deleting()).cloned().partition(is_current);

        let surge_room = (wanted + wanted.div_ceil(4)).saturating_sub(new.len() + old.len());
        let ready = new.iter().chain(&old).filter(|pod| pod.ready).count();
        let spare_old = old.iter().filter(|pod| !pod.ready).count() + ready.saturating_sub(wanted - wanted / 4);
        for pod in
            [self.first_to_go(&new, new.len().saturating_sub(wanted)), self.first_to_go(&old, spare_old)].concat()
        {
            self.delete_pod(&pod);
        }
        for _ in 0..wanted.saturating_sub(new.len()).min(surge_room) {
            let key = self.generate_name(&workload.key);
            self.create_pod(key, shape.clone(), None);
        }
    }

    /// The `count` pods that a ReplicaSet removes first.
    fn first_to_go(&self, pods: &[Arc<Pod>], count: usize) -> Vec<Key> {
        if count == 0 {
            return Vec::new();
        }
        let neighbours = pods.iter().counts_by(|pod| pod.node());
        let log_age = |since: Timestamp| self.now.duration_since(since).as_nanos().checked_ilog2();
        let order = |pod: &&Arc<Pod>| {
            let ready_since = self.lives[&pod.key].ready_since;
            let progress = (pod.node().is_some(), ready_since.is_some(), pod.ready);
            let age = log_age(ready_since.filter(|_| pod.ready).unwrap_or(pod.created));
            (progress, Reverse(neighbours[&pod.node()]), age, pod.uid.clone())
        };
        pods.iter().sorted_by_cached_key(order).take(count).map(|pod| pod.key.clone()).collect()
    }

    /// Keeps one pod for each ordinal, as under `podManagementPolicy: Parallel`, and updates them one at a time.
    fn reconcile_ordinals(&mut self, workload: &Workload) {
        let Controller { spec, revision, .. } = &self.controllers[workload];
        let Key { namespace, name } = &workload.key;
        let wanted =
            (0..spec.replicas).map(|ordinal| (Key::new(namespace.clone(), format!("{name}-{ordinal}")), ordinal));
        let mut missing: BTreeMap<_, _> = wanted.collect();
        let (mut kept, mut surplus) = (Vec::new(), Vec::new());
        for pod in self.pods_of(workload) {
            match missing.remove(&pod.key) {
                Some(ordinal) => kept.push((ordinal, pod)),
                None => surplus.push(pod.key.clone()),
            }
        }
        if missing.is_empty() && kept.iter().all(|(_, pod)| pod.ready) {
            let outdated = kept.iter().filter(|(_, pod)| self.lives[&pod.key].revision != *revision);
            surplus.extend(outdated.max_by_key(|(ordinal, _)| ordinal).map(|(_, pod)| pod.key.clone()));
        }
        let missing = missing.into_iter().map(|(key, ordinal)| (self.with_volumes(&key, spec.replica(ordinal)), key));
        for (shape, key) in missing.collect_vec() {
            self.create_pod(key, shape, None);
        }
        for key in surplus {
            self.delete_pod(&key);
        }
    }

    /// Makes the volumes that wait for a StatefulSet's pod in the zone of `node`, and returns the pod's shape then.
    pub(super) fn provision_volumes(&mut self, pod: &Pod, node: &Name) -> Shape {
        if pod.shape.volumes.unbound
            && pod.shape.workload.kind == WorkloadKind::StatefulSet
            && let Some(controller) = self.controllers.get_mut(&pod.shape.workload)
            && let Some(zone) = self.state.nodes.get(node).and_then(|node| node.labels.label(label::ZONE))
        {
            controller.volume_zones.insert(pod.key.clone(), zone.into());
            return self.with_volumes(&pod.key, &pod.shape);
        }
        pod.shape.clone()
    }

    /// `shape`, tied to the zone of the volumes that were made for the pod `key`.
    fn with_volumes(&self, key: &Key, shape: &Shape) -> Shape {
        let Some(zone) = self.controllers[&shape.workload].volume_zones.get(key) else { return shape.clone() };
        let mut spec = PodSpec::clone(shape);
        spec.volumes.unbound = false;
        spec.volumes.topology =
            vec![NodeSelector(vec![LabelSelector(vec![Requirement::equals(label::ZONE, zone.clone())])])];
        spec.into()
    }

    /// Gives a node one pod of each DaemonSet that may run there, and no other.
    pub(super) fn run_daemons(&mut self, name: &Name) {
        let host = self.state.nodes.get(name).map(|node| Host::of(node));
        let pinned = self.pods_on(name).chain(self.unbound_pods()).filter(|pod| {
            pod.shape.workload.kind == WorkloadKind::DaemonSet && self.lives[&pod.key].pinned.as_ref() == Some(name)
        });
        let present = pinned.cloned().collect_vec();
        for pod in &present {
            let current = self.state.daemon_sets.get(&pod.shape.workload.key) == Some(&pod.shape);
            if !current || host.as_ref().is_none_or(|host| !pod.shape.node_selector.matches(host)) {
                self.delete_pod(&pod.key);
            }
        }
        let Some(host) = host else { return };
        let absent = |shape: &&Shape| present.iter().all(|pod| pod.shape.workload != shape.workload);
        let wanted = self.state.daemon_sets.values().filter(|shape| shape.may_run_on(&host, &host.taints));
        for shape in wanted.filter(absent).cloned().collect_vec() {
            let key = self.generate_name(&shape.workload.key);
            self.create_pod(key, shape, Some(name.clone()));
        }
    }

    fn generate_name(&mut self, owner: &Key) -> Key {
        loop {
            let suffix: String = (0..5).map(|_| char::from(SUFFIX[self.rng.random_range(0..SUFFIX.len())])).collect();
            let key = Key::new(owner.namespace.clone(), format!("{}-{suffix}", owner.name));
            if !self.state.pods.contains_key(&key) {
                return key;
            }
        }
    }

    fn create_pod(&mut self, key: Key, shape: Shape, pinned: Option<Name>) {
        let controller = self.controllers.get(&shape.workload);
        let (revision, do_not_disrupt) = controller.map_or((0, false), |it| (it.revision, it.spec.do_not_disrupt));
        let scheduling = pinned.clone().map_or(Scheduling::Queued, Scheduling::Nominated);
        self.lives.insert(key.clone(), Life { revision, pinned, ready_since: None });
        let (uid, created) = (self.new_uid(), self.now);
        let pod = Pod { key, uid, shape, scheduling, created, ready: false, deleted_by: None, do_not_disrupt };
        self.commit(Change::Pod(Arc::new(pod)));
    }
}
