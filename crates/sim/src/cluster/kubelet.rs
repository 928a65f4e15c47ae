//! What happens on a node: it registers, gets its devices, and starts and stops pods.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Change, InstanceId, Key, Name, Node, Pod, Resource, Scheduling, Shape, Taint};

use super::lifecycle::not_ready_taint;
use super::{SimCluster, Task};

/// How long before it is Ready a node registers.
const REGISTRATION_LEAD: SignedDuration = SignedDuration::from_secs(8);
const REGISTRATION_RETRY: SignedDuration = SignedDuration::from_secs(7);
const POD_START: SignedDuration = SignedDuration::from_secs(1);
const POD_STOP: SignedDuration = SignedDuration::from_secs(3);
const GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(30);
const STARTUP_TAINTS: SignedDuration = SignedDuration::from_secs(5);
const DEVICES: SignedDuration = SignedDuration::from_secs(15);
const VOLUME_DETACH: SignedDuration = SignedDuration::from_secs(10);

/// An instance that is on its way to becoming a node.
#[derive(Clone, Debug)]
pub(crate) struct Boot {
    /// The node that it registers, with the devices that it has in the end.
    pub(crate) node: Node,
    /// Those of its taints that something other than tenon removes.
    pub(crate) startup_taints: Vec<Taint>,
    pub(crate) ready_at: Timestamp,
}

#[derive(Debug)]
pub(super) struct Kubelet {
    pub(super) boot: Boot,
    pub(super) running: bool,
}

impl SimCluster {
    pub(crate) fn boot(&mut self, instance: &InstanceId, boot: Boot) {
        self.at(self.now.max(boot.ready_at - REGISTRATION_LEAD), Task::Register(instance.clone()));
        self.kubelets.insert(instance.clone(), Kubelet { boot, running: true });
    }

    pub(super) fn register(&mut self, instance: &InstanceId) {
        let Some(Kubelet { boot, running: true }) = self.kubelets.get(instance) else { return };
        let (mut node, ready_at) = (boot.node.clone(), boot.ready_at);
        // The name is taken while the node of an earlier instance with the same address lingers.
        if self.is_partitioned(&node) || self.state.nodes.contains_key(&node.meta.name) {
            return self.after(REGISTRATION_RETRY, Task::Register(instance.clone()));
        }
        for (device, _) in boot.node.allocatable.extended().filter(|(resource, _)| !resource.is_huge_pages()) {
            node.allocatable.set(&device, 0);
        }
        node.taints.push(not_ready_taint());
        node.meta = self.new_meta(&node.meta.name);
        node.ready_changed = self.now;
        self.at(self.now.max(ready_at), Task::Heartbeat(node.meta.name.clone()));
        self.commit(Change::Node(Arc::new(node)));
    }

    pub(super) fn kubelet(&self, node: &Node) -> Option<&Kubelet> {
        self.kubelets.get(node.instance.as_ref()?)
    }

    /// Takes up the work of a node that has become Ready.
    pub(super) fn resume(&mut self, name: &Name) {
        self.initialize(name);
        for pod in self.pods_on(name).cloned().collect::<Vec<_>>() {
            let (key, uid) = (pod.key.clone(), pod.uid.clone());
            self.after(POD_START, if pod.is_deleting() { Task::StopPod(key, uid) } else { Task::StartPod(key, uid) });
        }
    }

    fn initialize(&mut self, name: &Name) {
        self.after(STARTUP_TAINTS, Task::RemoveStartupTaints(name.clone()));
        self.after(DEVICES, Task::AdvertiseDevices(name.clone()));
    }

    /// A startup taint goes once the DaemonSets that name it in a toleration run on the node.
    pub(super) fn remove_startup_taints(&mut self, name: &Name) {
        let Some((node, boot)) = self.working_node(name) else { return };
        let names =
            |shape: &Shape, taint: &Taint| shape.tolerations.iter().any(|it| it.key.as_ref() == Some(&taint.key));
        let mut done = boot.startup_taints.clone();
        done.retain(|taint| self.daemons_run(node, |shape| names(shape, taint)));
        self.edit_node(name, |node| node.taints.retain(|taint| !done.contains(taint)));
    }

    /// Devices appear once the DaemonSets with `device-plugin` in their names run on the node.
    pub(super) fn advertise_devices(&mut self, name: &Name) {
        let Some((node, boot)) = self.working_node(name) else { return };
        if self.daemons_run(node, |shape| shape.workload.key.name.contains("device-plugin")) {
            let allocatable = boot.node.allocatable.clone();
            self.edit_node(name, |node| node.allocatable = allocatable);
        }
    }

    fn working_node(&self, name: &Name) -> Option<(&Node, &Boot)> {
        let node = self.state.nodes.get(name).filter(|node| self.is_working(node))?;
        Some((node, &self.kubelet(node)?.boot))
    }

    /// Whether each of the `needed` DaemonSets that selects `node` has a Ready pod there.
    fn daemons_run(&self, node: &Node, needed: impl Fn(&Shape) -> bool) -> bool {
        let runs = |shape: &Shape| self.pods_on(&node.meta.name).any(|pod| pod.ready && pod.shape == *shape);
        let daemons = self.state.daemon_sets.values();
        daemons.filter(|shape| needed(shape) && shape.node_selector.matches(&node.labels)).all(runs)
    }

    /// Binds a pod, and has the node's kubelet start it.
    pub(super) fn assign(&mut self, pod: &Pod, node: &Name) {
        let shape = self.provision_volumes(pod, node);
        self.edit_pod(&pod.key, |pod| (pod.scheduling, pod.shape) = (Scheduling::Bound(node.clone()), shape));
        self.launch_pod(pod, node);
    }

    pub(super) fn launch_pod(&mut self, pod: &Pod, node: &Name) {
        self.after(POD_START, Task::StartPod(pod.key.clone(), pod.uid.clone()));
        if !self.state.nodes.contains_key(node) {
            self.after(super::lifecycle::POD_COLLECTION, Task::CollectPods(node.clone()));
        }
    }

    /// The pod and its node, if a kubelet looks after it.
    fn tended(&self, key: &Key, uid: &Name) -> Option<(Arc<Pod>, Name)> {
        let pod = self.state.pods.get(key).filter(|pod| pod.uid == *uid)?;
        let node = self.state.nodes.get(pod.node()?).filter(|node| self.is_working(node))?;
        Some((pod.clone(), node.meta.name.clone()))
    }

    pub(super) fn start_pod(&mut self, key: &Key, uid: &Name) {
        let Some((pod, node)) = self.tended(key, uid).filter(|(pod, _)| !pod.ready && !pod.is_deleting()) else {
            return;
        };
        let first_time = self.lives.entry(key.clone()).or_default().ready_since.replace(self.now).is_none();
        self.edit_pod(key, |pod| pod.ready = true);
        if pod.shape.is_node_bound() {
            self.initialize(&node);
        } else if first_time {
            self.waits.push(self.now.duration_since(pod.created));
        }
        if volumes(&pod) > 0 {
            self.count_volumes(&node);
        }
    }

    /// Deletes a pod gracefully. One that has no node goes at once.
    pub(crate) fn delete_pod(&mut self, key: &Key) {
        let Some(pod) = self.state.pods.get(key).filter(|pod| !pod.is_deleting()).cloned() else { return };
        if pod.node().is_none() {
            return self.commit(Change::PodRemoved(key.clone(), pod.uid.clone()));
        }
        let deadline = self.now + GRACE_PERIOD;
        self.edit_pod(key, |pod| (pod.deleted_by, pod.ready) = (Some(deadline), false));
        self.after(POD_STOP, Task::StopPod(key.clone(), pod.uid.clone()));
    }

    pub(super) fn stop_pod(&mut self, key: &Key, uid: &Name) {
        let Some((pod, node)) = self.tended(key, uid) else { return };
        self.commit(Change::PodRemoved(key.clone(), uid.clone()));
        if volumes(&pod) > 0 {
            self.after(VOLUME_DETACH, Task::DetachVolumes(node));
        }
    }

    pub(super) fn count_volumes(&mut self, name: &Name) {
        let attached = self.pods_on(name).map(|pod| volumes(pod)).sum();
        self.edit_node(name, |node| node.attached_volumes = attached);
    }
}

fn volumes(pod: &Pod) -> u32 {
    pod.shape.requests.get(&Resource::VolumeAttachments) as u32
}
