//! Timing other daemons' binding leases.
//!
//! A binding cannot be made conditional on the node's free room, so two leaders would each fill the same node. A daemon
//! therefore binds only while it has the lease in the Machine's status, which it takes with a conditional write.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{BindingLease, Machine, Name, Phase, Snapshot};

/// By Machine, another daemon's lease and when it began by this daemon's clock, which may differ from the other's.
#[derive(Clone, Debug)]
pub(crate) struct ForeignLeases(BTreeMap<Name, (BindingLease, Timestamp)>);

impl ForeignLeases {
    /// A new leader has not seen the leases begin, so it has to trust their timestamps.
    pub(super) fn restore(snapshot: &Snapshot, own_name: &Name, now: Timestamp) -> Self {
        Self::timed(snapshot.machines(), own_name, |_, lease| lease.since.min(now))
    }

    /// `machines` has at least those that are Seating.
    pub(super) fn update<'a>(
        &mut self,
        machines: impl Iterator<Item = &'a Arc<Machine>>,
        own_name: &Name,
        now: Timestamp,
    ) {
        *self = Self::timed(machines, own_name, |machine, lease| {
            self.0.get(machine).filter(|(known, _)| known == lease).map_or(now, |&(_, began)| began)
        });
    }

    /// When another daemon's lease on this Machine began.
    pub(crate) fn began(&self, machine: &Name) -> Option<Timestamp> {
        self.0.get(machine).map(|&(_, began)| began)
    }

    fn timed<'a>(
        machines: impl Iterator<Item = &'a Arc<Machine>>,
        own_name: &Name,
        began: impl Fn(&Name, &BindingLease) -> Timestamp,
    ) -> Self {
        let leases = machines.filter(|machine| machine.status.phase == Phase::Seating).filter_map(|machine| {
            let lease = machine.status.binding_lease.as_ref().filter(|lease| lease.daemon != *own_name)?;
            Some((machine.name().clone(), (lease.clone(), began(machine.name(), lease))))
        });
        Self(leases.collect())
    }
}
