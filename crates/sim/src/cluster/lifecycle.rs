//! What the control plane does about nodes that fall silent: the node lifecycle controller, the cloud controller and
//! the pod garbage collector.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{Change, Effect, InstanceId, Name, Node, Taint, label};

use super::{SimCluster, Task};

/// How long a node may be silent before it counts as NotReady.
const MONITOR_GRACE: SignedDuration = SignedDuration::from_secs(50);
/// How long pods tolerate an unreachable node by default.
const TOLERATION: SignedDuration = SignedDuration::from_mins(5);
const CLOUD_CONTROLLER: SignedDuration = SignedDuration::from_secs(5);
/// How long pods stay after their node is gone.
pub(super) const POD_COLLECTION: SignedDuration = SignedDuration::from_secs(40);

/// Kubelets that run, and cannot reach the API server.
#[derive(Debug)]
pub(super) struct Partition {
    scope: Scope,
    until: Timestamp,
}

#[derive(Debug)]
enum Scope {
    /// A zone, or all of them.
    Zone(Option<Name>),
    /// A node, by its UID.
    Node(Name),
}

pub(super) fn not_ready_taint() -> Taint {
    Taint::no_schedule("node.kubernetes.io/not-ready")
}

fn unreachable_taints() -> [Taint; 2] {
    let taint = Taint::no_schedule("node.kubernetes.io/unreachable");
    [Taint { effect: Effect::NoExecute, ..taint.clone() }, taint]
}

impl SimCluster {
    pub(crate) fn cut_off_zone(&mut self, zone: Option<Name>, until: Timestamp) {
        self.partition(Partition { scope: Scope::Zone(zone), until });
    }

    pub(crate) fn cut_off_node(&mut self, node: &Node, until: Timestamp) {
        self.partition(Partition { scope: Scope::Node(node.meta.uid.clone()), until });
    }

    fn partition(&mut self, partition: Partition) {
        let nodes = self.state.nodes.values().filter(|node| partition.covers(node));
        for name in nodes.map(|node| node.meta.name.clone()).collect_vec() {
            self.after(MONITOR_GRACE, Task::Heartbeat(name.clone()));
            self.at(partition.until, Task::Heartbeat(name));
        }
        self.partitions.push(partition);
    }

    /// Stops the kubelet of an instance that is gone.
    pub(crate) fn power_off(&mut self, instance: &InstanceId) {
        if let Some(kubelet) = self.kubelets.get_mut(instance) {
            kubelet.running = false;
        }
        if let Some(node) = self.state.node_of(instance) {
            self.after(MONITOR_GRACE, Task::Heartbeat(node.meta.name.clone()));
        }
    }

    pub(super) fn is_partitioned(&self, node: &Node) -> bool {
        self.partitions.iter().any(|partition| self.now < partition.until && partition.covers(node))
    }

    /// Whether the node's kubelet runs and is heard, whatever its conditions say yet.
    pub(crate) fn is_reachable(&self, node: &Node) -> bool {
        !self.is_partitioned(node) && self.kubelet(node).is_none_or(|kubelet| kubelet.running)
    }

    pub(crate) fn is_working(&self, node: &Node) -> bool {
        node.ready && self.is_reachable(node)
    }

    /// Brings a node's Ready condition and taints in line with its kubelet.
    pub(super) fn heartbeat(&mut self, name: &Name) {
        let Some(node) = self.state.nodes.get(name).cloned() else { return };
        let reachable = self.is_reachable(&node);
        if reachable && self.kubelet(&node).is_some_and(|kubelet| self.now < kubelet.boot.ready_at) {
            return;
        }
        let now = self.now;
        self.edit_node(name, |node| {
            if std::mem::replace(&mut node.ready, reachable) != reachable {
                node.ready_changed = now;
            }
            node.taints.retain(|taint| *taint != not_ready_taint() && !unreachable_taints().contains(taint));
            node.taints.extend(unreachable_taints().into_iter().filter(|_| !reachable));
        });
        if reachable {
            return self.resume(name);
        }
        for key in self.pods_on(name).map(|pod| pod.key.clone()).collect_vec() {
            self.edit_pod(&key, |pod| pod.ready = false);
        }
        self.after(TOLERATION, Task::EvictFromUnreachable(name.clone()));
        self.after(CLOUD_CONTROLLER, Task::DeleteIfInstanceGone(name.clone()));
    }

    pub(super) fn evict_from_unreachable(&mut self, name: &Name) {
        if self.state.nodes.get(name).is_some_and(|node| !node.ready && node.ready_changed + TOLERATION <= self.now) {
            let pods = self.pods_on(name).filter(|pod| !pod.shape.is_node_bound());
            for key in pods.map(|pod| pod.key.clone()).collect_vec() {
                self.delete_pod(&key);
            }
        }
    }

    pub(super) fn delete_if_instance_gone(&mut self, name: &Name) {
        if self.state.nodes.get(name).and_then(|node| self.kubelet(node)).is_some_and(|kubelet| !kubelet.running) {
            self.delete_node(name);
        }
    }

    /// Removes the pods of a node that is gone. A successor of the same name inherits them instead.
    pub(super) fn collect_pods(&mut self, name: &Name) {
        if !self.state.nodes.contains_key(name) {
            for pod in self.pods_on(name).cloned().collect_vec() {
                self.commit(Change::PodRemoved(pod.key.clone(), pod.uid.clone()));
            }
        }
    }
}

impl Partition {
    fn covers(&self, node: &Node) -> bool {
        match &self.scope {
            Scope::Zone(zone) => zone.is_none() || node.labels.get(label::ZONE) == zone.as_ref(),
            Scope::Node(uid) => node.meta.uid == *uid,
        }
    }
}
