//! Everything that a decision may depend on, at one moment.
//!
//! It is kept up to date by changes, and its collections are persistent, so a copy for a slow search costs nothing.

mod cloud;
mod notes;
mod pods;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use cloud::{Absence, CloudView, InstanceList, Resolution};
use imbl::{HashMap, OrdMap, OrdSet};
use jiff::Timestamp;
pub use notes::{LastPlan, Notes, Proposal, RollCall};
pub use pods::{PodIndex, Unbound};

use crate::{
    Catalog, Change, InstanceId, Key, Machine, Meta, Name, Node, Pod, PodDisruptionBudget, Provisioner,
    ProvisionerSpec, Shape,
};

/// The cluster, the cloud and the daemon's own notes.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The cluster has been read whole, and its watches are alive.
    pub synced: bool,
    /// When it was last read whole.
    pub synced_at: Timestamp,
    /// The pods.
    pub pods: PodIndex,
    nodes: OrdMap<Name, Arc<Node>>,
    /// A pass looks here several times for each Machine. It is never walked, so its order cannot reach a decision.
    nodes_by_instance: HashMap<InstanceId, Arc<Node>>,
    machines: OrdMap<Name, Arc<Machine>>,
    provisioners: OrdMap<Name, Arc<Provisioner>>,
    placeholders: OrdMap<Name, Arc<[Arc<Pod>]>>,
    /// The shape of each DaemonSet's pods.
    pub daemons: OrdMap<Key, Shape>,
    /// The PodDisruptionBudgets.
    pub budgets: OrdMap<Key, PodDisruptionBudget>,
    /// The Deployments that ask for a running successor before a lone replica is evicted.
    pub surging: OrdSet<Key>,
    /// The UIDs of what the daemon knows to be gone, until the watch has caught up.
    buried: OrdSet<Name>,
    /// What the region sells.
    pub catalog: Option<Arc<Catalog>>,
    /// What else the cloud has said.
    pub cloud: CloudView,
    /// What one pass leaves for the next.
    pub notes: Notes,
}

impl Snapshot {
    /// Takes in what a watch reports, or what a write returned. News older than what is known changes nothing, so
    /// the daemon reads its own writes however far a watch lags.
    pub fn apply(&mut self, change: Change, now: Timestamp) {
        match change {
            Change::Synced => (self.synced, self.synced_at) = (true, now),
            Change::Stale => self.synced = false,
            Change::Pod(pod) if !self.buried.contains(&pod.uid) => self.pods.put(pod, now),
            Change::Node(node) if self.is_news(&node.meta, self.node(&node.meta.name).map(|known| &known.meta)) => {
                self.drop_node(&node.meta.name);
                self.nodes_by_instance.extend(node.instance.clone().map(|id| (id, node.clone())));
                self.nodes.insert(node.meta.name.clone(), node);
            }
            Change::Machine(machine)
                if self.is_news(&machine.meta, self.machine(machine.name()).map(|it| &it.meta)) =>
            {
                self.notes.drafts.remove(machine.name());
                self.machines.insert(machine.name().clone(), machine);
            }
            Change::Provisioner(new)
                if self.is_news(&new.meta, self.provisioner(&new.meta.name).map(|it| &it.meta)) =>
            {
                self.placeholders.insert(new.meta.name.clone(), new.placeholders().map(Arc::new).collect());
                self.provisioners.insert(new.meta.name.clone(), new);
            }
            Change::Pod(_) | Change::Node(_) | Change::Machine(_) | Change::Provisioner(_) => {}
            Change::PodRemoved(_, ref uid)
            | Change::NodeRemoved(_, ref uid)
            | Change::MachineRemoved(_, ref uid)
            | Change::ProvisionerRemoved(_, ref uid) => {
                self.buried.remove(uid);
                self.remove(&change, now);
            }
            Change::DaemonSet(key, shape) => put_or_remove(&mut self.daemons, key, shape),
            Change::PodDisruptionBudget(key, budget) => put_or_remove(&mut self.budgets, key, budget),
            Change::Surge(key, true) => drop(self.surging.insert(key)),
            Change::Surge(key, false) => drop(self.surging.remove(&key)),
        }
    }

    /// Takes in a removal that the daemon made or ran into. A lagging watch cannot bring the object back.
    pub fn bury(&mut self, removal: &Change, now: Timestamp) {
        let uid = self.remove(removal, now);
        self.buried.extend(uid);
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
                self.machines.remove(name);
                uid
            }
            Change::ProvisionerRemoved(name, uid) if self.provisioner(name)?.meta.uid == *uid => {
                self.provisioners.remove(name);
                self.placeholders.remove(name);
                uid
            }
            _ => return None,
        };
        Some(uid.clone())
    }

    fn is_news(&self, new: &Meta, known: Option<&Meta>) -> bool {
        !self.buried.contains(&new.uid) && known.is_none_or(|known| new.version >= known.version)
    }

    fn drop_node(&mut self, name: &Name) {
        let instance = self.nodes.remove(name).and_then(|node| node.instance.clone());
        if let Some(id) = instance.filter(|id| self.node_on(id).is_some_and(|node| node.meta.name == *name)) {
            self.nodes_by_instance.remove(&id);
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

    /// The node of a Machine's instance.
    pub fn node_of(&self, machine: &Machine) -> Option<&Arc<Node>> {
        self.node_on(machine.instance_id()?)
    }

    /// The stored Machines, by name.
    pub fn machines(&self) -> impl ExactSizeIterator<Item = &Arc<Machine>> {
        self.machines.values()
    }

    /// The stored Machines, and then those that are decided and not yet stored.
    pub fn machines_and_drafts(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.machines().chain(self.notes.drafts.values())
    }

    /// The stored Machine called `name`.
    pub fn machine(&self, name: &str) -> Option<&Arc<Machine>> {
        self.machines.get(name)
    }

    /// The Provisioners, by name.
    pub fn provisioners(&self) -> impl Iterator<Item = &Arc<Provisioner>> {
        self.provisioners.values()
    }

    /// The pods that stand for the Provisioners' spare room.
    pub fn placeholders(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.placeholders.values().flat_map(|pods| pods.iter())
    }

    /// The Provisioner called `name`.
    pub fn provisioner(&self, name: &str) -> Option<&Arc<Provisioner>> {
        self.provisioners.get(name)
    }

    /// The spec of a Machine's Provisioner, unless that is deleted or invalid.
    pub fn spec_of(&self, machine: &Machine) -> Option<&ProvisionerSpec> {
        self.provisioner(machine.provisioner())?.spec.as_ref().ok()
    }
}

fn put_or_remove<V: Clone>(map: &mut OrdMap<Key, V>, key: Key, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
