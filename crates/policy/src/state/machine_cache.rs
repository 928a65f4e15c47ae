//! Following the snapshot's changes, so that a pass works on what has changed and not on the whole cluster.
//!
//! A Machine is *settled* once a pass has found nothing to do about it, and nothing to wait for. Later passes skip it,
//! with its node and its instance, until one of those changes. A change to its Provisioner, the DaemonSets or the
//! catalog counts too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use itertools::{Itertools, chain};
use jiff::Timestamp;
use tenon_model::provisioner::Usage;
use tenon_model::snapshot::{Differences, Resolution};
use tenon_model::{InstanceId, Machine, Name, Node, Price, Snapshot};

use super::cached_machine::CachedMachine;

type CachedMachines = OrdMap<Name, Arc<CachedMachine>>;

/// Every stored Machine, stand-in and pending Machine. It changes how long a pass takes, and never what it decides.
#[derive(Clone, Debug, Default)]
pub(crate) struct MachineCache {
    /// What the rest is true of.
    snapshot: Snapshot,
    settled: CachedMachines,
    unsettled: CachedMachines,
    pending: CachedMachines,
    /// By Provisioner.
    totals: OrdMap<Name, SettledTotals>,
    /// The nodes and the listed instances that are not those of a settled Machine.
    other_nodes: OrdMap<Name, Arc<Node>>,
    other_instances: OrdSet<InstanceId>,
}

/// What one Provisioner's settled Machines add up to.
#[derive(Clone, Debug, Default)]
pub(crate) struct SettledTotals {
    pub usage: Usage,
    pub cost_per_hour: Price,
}

impl MachineCache {
    /// What is known about the Machine or stand-in called `name`.
    pub(crate) fn get(&self, name: &str) -> Option<&CachedMachine> {
        [&self.settled, &self.unsettled, &self.pending].into_iter().find_map(|all| all.get(name)).map(Arc::as_ref)
    }

    /// The stored Machines and the stand-ins, by name.
    pub(crate) fn records(&self) -> impl Iterator<Item = &CachedMachine> {
        self.settled.iter().merge_by(&self.unsettled, |a, b| a.0 < b.0).map(|(_, cached)| &**cached)
    }

    pub(crate) fn settled(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.settled.values().map(|cached| &cached.machine)
    }

    /// The stored Machines that are not settled, by name. All that are not Running are among them.
    pub(crate) fn unsettled(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.unsettled.values().map(|cached| &cached.machine).filter(|machine| !machine.is_stand_in())
    }

    /// The totals of each Provisioner that has settled Machines.
    pub(crate) fn totals(&self) -> &OrdMap<Name, SettledTotals> {
        &self.totals
    }

    /// The nodes that have no settled Machine, by name. All that are not Ready are among them.
    pub(crate) fn other_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.other_nodes.values()
    }

    /// The listed instances that have no settled Machine.
    pub(crate) fn other_instances(&self) -> impl Iterator<Item = &InstanceId> {
        self.other_instances.iter()
    }

    /// Lets later passes skip the stored Machine called `name`, which has a node and a listed instance.
    pub(crate) fn settle(&mut self, name: &Name) {
        let Some(cached) = self.unsettled.remove(name) else { return };
        if let Some((node, instance)) = cached.node.as_ref().zip(cached.machine.status.instance.as_ref()) {
            self.other_nodes.remove(&node.meta.name);
            self.other_instances.remove(&instance.id);
            let totals = self.totals.entry(cached.machine.provisioner().clone()).or_default();
            totals.usage.add(&instance.capacity);
            totals.cost_per_hour += instance.price_per_hour;
        }
        self.settled.insert(name.clone(), cached);
    }

    /// Makes the next pass visit the Machine called `name`.
    pub(super) fn unsettle(&mut self, name: &Name) {
        let Some(cached) = self.settled.remove(name) else { return };
        if let Some((node, instance)) = cached.node.as_ref().zip(cached.machine.status.instance.as_ref()) {
            self.other_nodes.insert(node.meta.name.clone(), node.clone());
            self.other_instances.insert(instance.id.clone());
            let provisioner = cached.machine.provisioner();
            let mut totals = self.totals.remove(provisioner).unwrap_or_default();
            totals.usage.remove(&instance.capacity);
            totals.cost_per_hour -= instance.price_per_hour;
            self.totals.extend((totals.usage.nodes > 0).then(|| (provisioner.clone(), totals)));
        }
        self.unsettled.insert(name.clone(), cached);
    }

    /// Catches up with `snapshot` and the `pending` Machines.
    pub(crate) fn update(&mut self, snapshot: &Snapshot, pending: &BTreeMap<Name, Arc<Machine>>) {
        let earlier = std::mem::replace(&mut self.snapshot, snapshot.clone());
        let differences = snapshot.differences_from(&earlier);
        let is_reconfigured = reconfigured(&earlier, snapshot);
        let mut outdated = self.affected_by(&differences, [&earlier, snapshot]);
        if let Some(is_reconfigured) = &is_reconfigured {
            let machines = self.records().map(|it| &it.machine).filter(|it| is_reconfigured(it.provisioner()));
            outdated.extend(machines.map(|machine| machine.name().clone()));
            self.pending.clear();
        }
        for name in outdated {
            self.unsettle(&name);
            match snapshot.record(&name) {
                Some(machine) => self.unsettled.insert(name, Arc::new(CachedMachine::new(snapshot, machine))),
                None => self.unsettled.remove(&name),
            };
        }
        self.update_others(&differences, snapshot);
        self.update_pending(pending, snapshot);
    }

    /// The Machines and stand-ins that `differences` are about, in either of the `snapshots`.
    fn affected_by(&self, differences: &Differences, snapshots: [&Snapshot; 2]) -> BTreeSet<Name> {
        let machines = snapshots.iter().flat_map(|all| differences.machines.iter().filter_map(|it| all.machine(it)));
        let nodes = snapshots.iter().flat_map(|all| differences.nodes.iter().filter_map(|name| all.node(name)));
        let instances: BTreeSet<_> = chain!(
            differences.instances.iter().copied(),
            machines.filter_map(|machine| machine.instance_id()),
            nodes.clone().filter_map(|node| node.instance.as_ref()),
        )
        .collect();
        // Several Machines can record one instance. Only the one that a snapshot finds by it is ever settled.
        let found = snapshots.iter().flat_map(|all| instances.iter().filter_map(|id| all.machine_on(id)));
        let unsettled = self.unsettled().filter(|it| it.instance_id().is_some_and(|id| instances.contains(id)));
        let names = chain(found, unsettled).map(|it| it.name()).chain(differences.machines.iter().copied()).cloned();
        names.chain(nodes.filter_map(|node| node.stand_in()).map(|stand_in| stand_in.meta.name)).collect()
    }

    /// Whatever has changed belongs to no settled Machine by now.
    fn update_others(&mut self, differences: &Differences, snapshot: &Snapshot) {
        for &name in &differences.nodes {
            match snapshot.node(name) {
                Some(node) => self.other_nodes.insert(name.clone(), node.clone()),
                None => self.other_nodes.remove(name),
            };
        }
        for &id in &differences.instances {
            match snapshot.cloud.listed(id) {
                Some(_) => self.other_instances.insert(id.clone()),
                None => self.other_instances.remove(id),
            };
        }
    }

    fn update_pending(&mut self, pending: &BTreeMap<Name, Arc<Machine>>, snapshot: &Snapshot) {
        let cached = |(name, machine): (&Name, &Arc<Machine>)| {
            let known = self.pending.get(name).filter(|known| known.machine == *machine).cloned();
            (name.clone(), known.unwrap_or_else(|| Arc::new(CachedMachine::new(snapshot, machine))))
        };
        self.pending = pending.iter().map(cached).collect();
    }
}

/// A test of whether all that is known of a Provisioner's Machines is out of date, unless that is so for none.
fn reconfigured<'a>(old: &'a Snapshot, new: &'a Snapshot) -> Option<impl Fn(&Name) -> bool + use<'a>> {
    let all = old.catalog.as_ref().map(Arc::as_ptr) != new.catalog.as_ref().map(Arc::as_ptr)
        || old.daemon_sets.shapes().ne(new.daemon_sets.shapes());
    let settings = |snapshot: &'a Snapshot, name: &Name| {
        let it = snapshot.provisioner(name)?;
        Some((&it.meta.uid, it.meta.deleting, it.generation, &it.status.attachment_limits, &it.spec))
    };
    let is_changed = |name: &&Name| {
        let [before, after] = [old, new].map(|snapshot| snapshot.cloud.resolutions.get(*name));
        let is_refreshed = before.map(Arc::as_ptr) != after.map(Arc::as_ptr);
        settings(old, name) != settings(new, name)
            || is_refreshed && before.map(|it| without_counts(it)) != after.map(|it| without_counts(it))
    };
    let names = [old, new].map(|it| it.provisioners().map(|it| &it.meta.name)).into_iter().kmerge();
    let changed: BTreeSet<_> = names.dedup().filter(is_changed).collect();
    (all || !changed.is_empty()).then_some(move |name: &Name| all || changed.contains(name))
}

/// `resolution` without what each refresh changes: its time, and the free addresses.
fn without_counts(resolution: &Resolution) -> Resolution {
    let mut resolution = Resolution { at: Timestamp::UNIX_EPOCH, ..resolution.clone() };
    resolution.result.iter_mut().flat_map(|it| &mut it.subnets).for_each(|subnet| subnet.free_addresses = 0);
    resolution
}
