//! What the controller remembers between passes.
//!
//! Losing it is harmless: whatever matters is stored in a Machine or a Provisioner's status, and the rest is worked
//! out again.

mod cached_machine;
mod leases;
mod machine_cache;
mod mark;
mod pools;
mod unavailable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Disruption, InstanceId, Key, Machine, Name, Reservation, Snapshot};

pub(crate) use self::cached_machine::{CachedMachine, Memo};
pub(crate) use self::leases::ForeignLeases;
use self::machine_cache::MachineCache;
pub use self::mark::Mark;
use self::pools::PoolCache;
pub(crate) use self::unavailable::{UnavailableOfferings, quota_usage};
use crate::reason::DisruptionCause;

/// Which daemon is deciding.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Its name in the lease, which no other running daemon may have.
    pub name: Name,
    /// Its own pod, which it evicts last.
    pub pod: Option<Key>,
    /// Its writes are logged and not made.
    pub dry_run: bool,
}

/// The controller's memory.
#[derive(Clone, Debug)]
pub struct ControllerState {
    pub(crate) identity: Identity,
    /// Machines that are decided and not yet stored. They count as in-flight nodes, so nothing is launched twice.
    pub pending_machines: BTreeMap<Name, Arc<Machine>>,
    /// By Machine, the reservations for pods that came after it was planned and fit in its free room.
    pub(crate) extra_reservations: BTreeMap<Name, Vec<Reservation>>,
    pub(crate) last_plan: LastPlan,
    /// What the latest scan proposed and the gate has not finished with, the most urgent first.
    pub proposals: Vec<Arc<Proposal>>,
    /// By Machine, the marks that the latest scan wants changed. The next pass writes them.
    pub marks: BTreeMap<Name, Mark>,
    /// Until when scans look for no consolidation, because the last search found none.
    pub search_paused_until: Timestamp,
    pub(crate) unavailable: UnavailableOfferings,
    pub(crate) foreign_leases: ForeignLeases,
    pub(crate) pools: PoolCache,
    pub(crate) machines: MachineCache,
    /// Since when each instance without a Machine has had none.
    pub(crate) orphaned_since: BTreeMap<InstanceId, Timestamp>,
    /// When each Provisioner's status was last written.
    pub(crate) status_written_at: BTreeMap<Name, Timestamp>,
    /// When the Commitments' statuses are next worked out.
    pub(crate) commitments_due_at: Timestamp,
}

impl ControllerState {
    /// The state of a daemon that starts to lead, with what earlier leaders stored in `snapshot`.
    pub fn new(identity: Identity, snapshot: &Snapshot, now: Timestamp) -> Self {
        let mut machines = MachineCache::default();
        machines.update(snapshot, &BTreeMap::new());
        Self {
            pending_machines: BTreeMap::new(),
            extra_reservations: BTreeMap::new(),
            last_plan: LastPlan::default(),
            proposals: Vec::new(),
            marks: BTreeMap::new(),
            search_paused_until: Timestamp::MIN,
            unavailable: UnavailableOfferings::restore(snapshot),
            foreign_leases: ForeignLeases::restore(snapshot, &identity.name, now),
            pools: PoolCache::default(),
            machines,
            orphaned_since: BTreeMap::new(),
            status_written_at: BTreeMap::new(),
            commitments_due_at: Timestamp::MIN,
            identity,
        }
    }

    /// Learns from what has been observed since the last pass, and forgets what no longer applies.
    pub(crate) fn catch_up(&mut self, snapshot: &Snapshot, now: Timestamp) {
        self.pending_machines.retain(|name, _| snapshot.machine(name).is_none());
        let machine = |name: &Name| snapshot.machine(name).or_else(|| self.pending_machines.get(name));
        self.extra_reservations.retain(|name, _| machine(name).is_some_and(|it| it.status.phase.is_starting()));
        self.status_written_at.retain(|name, _| snapshot.provisioner(name).is_some());
        self.unavailable.update(snapshot, now);
        self.pools.update(snapshot);
        self.machines.update(snapshot, &self.pending_machines);
        self.foreign_leases.update(self.machines.unsettled(), &self.identity.name, now);

        let notices = snapshot.cloud.notices.values().flat_map(|notice| notice.about.iter().flatten());
        let warned = notices.filter_map(|(id, _)| Some(snapshot.machine_on(id)?.name()));
        let proposed = self.proposals.iter().flat_map(|proposal| &proposal.machines);
        warned.chain(proposed).chain(self.marks.keys()).for_each(|name| self.machines.unsettle(name));
    }

    pub(crate) fn add_pending(&mut self, machine: Machine) -> Arc<Machine> {
        let machine = Arc::new(machine);
        self.pending_machines.insert(machine.name().clone(), machine.clone());
        machine
    }

    pub(crate) fn is_own_pod(&self, pod: &Key) -> bool {
        self.identity.pod.as_ref() == Some(pod)
    }
}

/// What the last scale-up saw, so that the same problem is not solved in every pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct LastPlan {
    pub at: Timestamp,
    /// When the last batch closed. Pods that became unschedulable later are in the open batch.
    pub batch_closed: Timestamp,
    /// A hash of its demand and supply.
    pub inputs: u64,
    /// The Provisioners for which quotas left nothing to try.
    pub blocked_by_quota: BTreeSet<Name>,
}

/// Nodes that could be removed together, as a scan of an older snapshot found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// The time of that snapshot.
    pub at: Timestamp,
    /// What their Machines will record.
    pub disruption: Disruption,
    /// Why they should be removed.
    pub cause: DisruptionCause,
    /// Their Machines, all of one Provisioner.
    pub machines: Vec<Name>,
    /// The Machines that a consolidation launches in their place, until they have become pending Machines.
    pub(crate) replacements: Vec<Machine>,
}
