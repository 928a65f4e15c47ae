//! Everything that has been observed of the cluster and the cloud.
//!
//! Its collections are persistent, so a copy for a background search is cheap.

mod bill;
mod cloud;
mod daemon_sets;
mod differences;
mod pdbs;
mod pods;
mod reservations;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use cloud::{Absence, CloudState, InstanceList, LaunchResult, Resolution};
pub use daemon_sets::DaemonSets;
pub use differences::Differences;
use imbl::shared_ptr::DefaultSharedPtr;
use imbl::{GenericHashMap, OrdMap, OrdSet};
use itertools::Itertools;
use jiff::Timestamp;
pub use pdbs::PdbIndex;
pub use pods::{PodIndex, Unbound, UnschedulablePods};
use rustc_hash::FxBuildHasher;

use crate::provisioner::Resolved;
use crate::{
    Catalog, Change, Commitment, InstanceId, KarpenterPools, Key, Machine, Meta, Name, Node, Override, Phase, Pod,
    Provisioner, ProvisionerSpec,
};

/// It is never iterated, so its order cannot affect a decision.
type ByInstance<T> = GenericHashMap<InstanceId, Arc<T>, FxBuildHasher, DefaultSharedPtr>;

/// The cluster and the cloud, as last observed.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// How far the watches can be trusted.
    pub watches: WatchHealth,
    /// When they last stopped being stale.
    pub synced_at: Timestamp,
    /// The pods.
    pub pods: PodIndex,
    nodes: OrdMap<Name, Arc<Node>>,
    nodes_by_instance: ByInstance<Node>,
    machines: OrdMap<Name, Arc<Machine>>,
    machines_by_instance: ByInstance<Machine>,
    /// By the name of each node that is being taken over, the Machine that stands in for it.
    stand_ins: OrdMap<Name, Arc<Machine>>,
    provisioners: OrdMap<Name, Arc<Provisioner>>,
    headroom_pods: OrdMap<Name, Arc<[Arc<Pod>]>>,
    commitments: OrdMap<Name, Arc<Commitment>>,
    /// The DaemonSets.
    pub daemon_sets: DaemonSets,
    /// The PodDisruptionBudgets.
    pub pdbs: PdbIndex,
    /// The Deployments that ask for a running successor before a lone replica is evicted.
    pub surge_deployments: OrdSet<Key>,
    /// Which of Karpenter's pools can launch nodes.
    pub karpenter: KarpenterPools,
    /// The UIDs of what the daemon knows to be gone, until the watch has caught up.
    tombstones: OrdSet<Name>,
    /// What the region sells.
    pub catalog: Option<Arc<Catalog>>,
    /// What else the cloud has said.
    pub cloud: CloudState,
    /// The latest list of the Machines that was read directly from the API server.
    pub machine_list: Option<MachineList>,
    /// Bindings have been sent and not yet answered, so it is not known where those pods are.
    pub bindings_in_flight: bool,
}

/// How far the watches can be trusted. Each is the state after the [`Change`] of the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WatchHealth {
    /// Anything may be missing or out of date.
    #[default]
    Stale,
    /// Pods, nodes, Machines and Provisioners are current. Other kinds are as they were last seen.
    Degraded,
    /// Everything is current.
    Synced,
}

/// What a list of the Machines showed that their watch had not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineList {
    /// When it was requested.
    pub at: Timestamp,
    /// The Machines that the snapshot lacked, because the watch lags or they cannot be read.
    pub unseen: Arc<[Name]>,
}

impl Snapshot {
    /// Applies what a watch reported or a write returned. An older version of an object is ignored, so the daemon
    /// sees its own writes however far a watch lags.
    pub fn apply(&mut self, change: Change, now: Timestamp) {
        match change {
            Change::Synced => self.set_watches(WatchHealth::Synced, now),
            Change::Degraded => self.set_watches(WatchHealth::Degraded, now),
            Change::Stale => self.watches = WatchHealth::Stale,
            Change::Pod(pod) if !self.tombstones.contains(&pod.uid) => {
                self.daemon_sets.observe(&pod);
                self.pods.put(pod, now);
            }
            Change::Node(node) if self.node(&node.meta.name) == Some(&node) => {}
            Change::Machine(machine) if self.machine(machine.name()) == Some(&machine) => {}
            Change::Node(node) if self.is_current(&node.meta, self.node(&node.meta.name).map(|known| &known.meta)) => {
                self.drop_node(&node.meta.name);
                self.nodes_by_instance.extend(node.instance.clone().map(|id| (id, node.clone())));
                self.stand_ins.extend(node.stand_in().map(|machine| (node.meta.name.clone(), Arc::new(machine))));
                self.nodes.insert(node.meta.name.clone(), node);
            }
            Change::Machine(machine)
                if self.is_current(&machine.meta, self.machine(machine.name()).map(|it| &it.meta)) =>
            {
                let recorded = self.machine(machine.name()).and_then(|known| known.instance_id());
                if recorded.is_some_and(|id| Some(id) != machine.instance_id()) {
                    self.drop_machine(machine.name());
                }
                self.machines_by_instance.extend(machine.instance_id().map(|id| (id.clone(), machine.clone())));
                self.machines.insert(machine.name().clone(), machine);
            }
            Change::Provisioner(new)
                if self.is_current(&new.meta, self.provisioner(&new.meta.name).map(|it| &it.meta)) =>
            {
                self.headroom_pods.insert(new.meta.name.clone(), new.headroom_pods().map(Arc::new).collect());
                self.provisioners.insert(new.meta.name.clone(), new);
            }
            Change::Pod(_) | Change::Node(_) | Change::Machine(_) | Change::Provisioner(_) => {}
            Change::PodRemoved(_, ref uid)
            | Change::NodeRemoved(_, ref uid)
            | Change::MachineRemoved(_, ref uid)
            | Change::ProvisionerRemoved(_, ref uid) => {
                self.tombstones.remove(uid);
                self.remove(&change, now);
            }
            Change::Commitment(name, Some(new)) => {
                if self.is_current(&new.meta, self.commitments.get(&name).map(|it| &it.meta)) {
                    self.commitments.insert(name, new);
                }
            }
            Change::Commitment(name, None) => drop(self.commitments.remove(&name)),
            Change::DaemonSet(key, shape) => self.daemon_sets.set_template(&key, shape),
            Change::PodDisruptionBudget(key, pdb) => self.pdbs.set(&key, pdb),
            Change::KarpenterPools(pools) => self.karpenter = pools,
            Change::Surge(key, true) => drop(self.surge_deployments.insert(key)),
            Change::Surge(key, false) => drop(self.surge_deployments.remove(&key)),
        }
    }

    fn set_watches(&mut self, health: WatchHealth, now: Timestamp) {
        if std::mem::replace(&mut self.watches, health) == WatchHealth::Stale {
            self.synced_at = now;
        }
    }

    /// Whether the cluster has been read whole, and all of its watches work.
    pub fn is_synced(&self) -> bool {
        self.watches == WatchHealth::Synced
    }

    /// Applies a removal that the daemon made or discovered, so that a lagging watch cannot bring the object back.
    pub fn tombstone(&mut self, removal: &Change, now: Timestamp) {
        let uid = self.remove(removal, now);
        self.tombstones.extend(uid);
    }

    /// Drops the object that `removal` names and returns its UID, unless it is gone or its name has been reused.
    fn remove(&mut self, removal: &Change, now: Timestamp) -> Option<Name> {
        let uid = match removal {
            Change::PodRemoved(key, uid) if self.pods.get(key)?.uid == *uid => {
                let node = self.pods.get(key)?.node().filter(|node| self.node(node).is_none()).cloned();
                self.pods.remove(key, now);
                node.inspect(|gone| self.pods.forget_node(gone));
                uid
            }
            Change::NodeRemoved(name, uid) if self.node(name)?.meta.uid == *uid => {
                self.drop_node(name);
                self.pods.forget_node(name);
                uid
            }
            Change::MachineRemoved(name, uid) if self.machine(name)?.meta.uid == *uid => {
                self.drop_machine(name);
                uid
            }
            Change::ProvisionerRemoved(name, uid) if self.provisioner(name)?.meta.uid == *uid => {
                self.provisioners.remove(name);
                self.headroom_pods.remove(name);
                uid
            }
            _ => return None,
        };
        Some(uid.clone())
    }

    fn is_current(&self, new: &Meta, known: Option<&Meta>) -> bool {
        !self.tombstones.contains(&new.uid) && known.is_none_or(|known| new.version >= known.version)
    }

    fn drop_node(&mut self, name: &Name) {
        self.stand_ins.remove(name);
        let instance = self.nodes.remove(name).and_then(|node| node.instance.clone());
        if let Some(id) = instance.filter(|id| self.node_on(id).is_some_and(|node| node.meta.name == *name)) {
            self.nodes_by_instance.remove(&id);
        }
    }

    fn drop_machine(&mut self, name: &Name) {
        if let Some(id) = self.machines.remove(name).and_then(|machine| machine.instance_id().cloned()) {
            // A restored backup can bring a second Machine for an instance that has been adopted.
            let other = self.machines.values().find(|other| other.instance_id() == Some(&id));
            self.machines_by_instance.remove(&id);
            self.machines_by_instance.extend(other.map(|other| (id, other.clone())));
        }
    }

    /// The nodes, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Arc<Node>> {
        self.nodes.values()
    }

    /// The node called `name`.
    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.nodes.get(name)
    }

    /// The node of an instance. A name or an address would not do: both are reused.
    pub fn node_on(&self, instance: &InstanceId) -> Option<&Arc<Node>> {
        self.nodes_by_instance.get(instance)
    }

    /// The node of a Machine's instance, or the one that it stands in for.
    pub fn node_of(&self, machine: &Machine) -> Option<&Arc<Node>> {
        match machine.instance_id() {
            Some(id) => self.node_on(id),
            None => self.node(machine.name().strip_prefix(Machine::STAND_IN_PREFIX)?),
        }
    }

    /// The Machines that stand in for nodes which are being taken over, by the names of those.
    pub fn stand_ins(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.stand_ins.values()
    }

    /// The records of all that tenon may drain: the stored Machines, and then the stand-ins.
    pub fn records(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.machines().chain(self.stand_ins())
    }

    /// The stored Machine or the stand-in called `name`.
    pub fn record(&self, name: &str) -> Option<&Arc<Machine>> {
        name.strip_prefix(Machine::STAND_IN_PREFIX).map_or_else(|| self.machine(name), |node| self.stand_ins.get(node))
    }

    /// The Machine of a node, or its stand-in.
    pub fn record_of(&self, node: &Node) -> Option<&Arc<Machine>> {
        self.machine_of(node).or_else(|| self.stand_ins.get(&node.meta.name))
    }

    /// From when the pods of a stand-in that has not passed the gate yet are planned for, if they are.
    pub fn planned_at(&self, machine: &Machine) -> Option<Timestamp> {
        let is_waiting = machine.is_stand_in() && machine.status.phase == Phase::Running;
        is_waiting.then(|| self.node_of(machine)?.take_over.as_ref()?.planned_at)?
    }

    /// Whether the pods of `machine` need room elsewhere at `now`.
    pub fn is_displacing(&self, machine: &Machine, now: Timestamp) -> bool {
        machine.status.phase.is_displacing() || self.planned_at(machine).is_some_and(|at| at <= now)
    }

    /// The stored Machines, by name.
    pub fn machines(&self) -> impl ExactSizeIterator<Item = &Arc<Machine>> {
        self.machines.values()
    }

    /// The Machine that records an instance.
    pub fn machine_on(&self, instance: &InstanceId) -> Option<&Arc<Machine>> {
        self.machines_by_instance.get(instance)
    }

    /// The Machine of a node, if tenon launched it.
    pub fn machine_of(&self, node: &Node) -> Option<&Arc<Machine>> {
        self.machine_on(node.instance.as_ref()?)
    }

    /// The stored Machine called `name`.
    pub fn machine(&self, name: &str) -> Option<&Arc<Machine>> {
        self.machines.get(name)
    }

    /// The Provisioners, by name.
    pub fn provisioners(&self) -> impl Iterator<Item = &Arc<Provisioner>> {
        self.provisioners.values()
    }

    /// The Commitments, by name.
    pub fn commitments(&self) -> impl ExactSizeIterator<Item = &Arc<Commitment>> {
        self.commitments.values()
    }

    /// The placeholder pods that represent the Provisioners' `spareRoom`.
    pub fn headroom_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.headroom_pods.values().flat_map(|pods| pods.iter())
    }

    /// The Provisioner called `name`.
    pub fn provisioner(&self, name: &str) -> Option<&Arc<Provisioner>> {
        self.provisioners.get(name)
    }

    /// The spec of a Machine's Provisioner, unless that is deleted or invalid.
    pub fn spec_of(&self, machine: &Machine) -> Option<&ProvisionerSpec> {
        self.provisioner(machine.provisioner())?.spec.as_ref().ok()
    }

    /// What a Provisioner's current EC2 settings resolved to. `None` until they have been looked up.
    pub fn resolution_of(&self, provisioner: &Provisioner) -> Option<&Result<Resolved, String>> {
        let settings = &provisioner.spec.as_ref().ok()?.aws;
        let known = self.cloud.resolutions.get(&provisioner.meta.name)?;
        (known.settings == *settings).then_some(&known.result)
    }

    /// The instance that EC2 launched for a Machine. Instances are taken in the order of their IDs, so that every
    /// leader matches them to the same Machines.
    pub fn instance_launched_for(&self, machine: &Machine) -> Option<&(InstanceId, Override)> {
        let outcome = &self.cloud.launches.get(&machine.spec.launch.token)?.outcome;
        outcome.instances.iter().sorted_by_key(|(id, _)| id).nth(machine.spec.index as usize)
    }

    /// The pods that are bound or nominated to a node, other than DaemonSet and static pods.
    pub fn workload_on<'a>(&'a self, node: &Node) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.pods.on(&node.meta.name).filter(|pod| !pod.shape.is_node_bound())
    }

    /// Whether a node has any such pod.
    pub fn has_workload(&self, node: &Node) -> bool {
        self.workload_on(node).next().is_some()
    }
}
