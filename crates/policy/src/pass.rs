//! The inputs of one pass.

use std::cell::Cell;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Bill, Choice, Machine, Snapshot};

use crate::estimate;
use crate::state::{CachedMachine, ControllerState};

/// What a pass may read. It also collects the deadlines that the pass checks, so that none is slept through.
pub(crate) struct Pass<'a> {
    pub snapshot: &'a Snapshot,
    pub state: &'a ControllerState,
    pub now: Timestamp,
    wake: Cell<Option<Timestamp>>,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, state: &'a ControllerState, now: Timestamp) -> Self {
        Self { snapshot, state, now, wake: Cell::new(None) }
    }

    /// Whether `deadline` has come. If it has not, another pass is scheduled for then.
    pub(crate) fn is_due(&self, deadline: Timestamp) -> bool {
        if self.now < deadline {
            self.wake_at(deadline);
        }
        self.now >= deadline
    }

    pub(crate) fn wake_at(&self, time: Timestamp) {
        self.wake.set(Some(self.wake.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// When the next pass is due.
    pub(crate) fn wake(&self) -> Option<Timestamp> {
        self.wake.get()
    }

    /// The stored Machines, and then the pending ones.
    pub(crate) fn all_machines(&self) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.snapshot.machines().chain(self.state.pending_machines.values())
    }

    /// The stored Machines that are not settled. All that are not Running are among them.
    pub(crate) fn unsettled_machines(&self) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.state.machines.unsettled()
    }

    /// The stored Machines that are not settled, and then the stand-ins.
    pub(crate) fn unsettled_records(&self) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.unsettled_machines().chain(self.snapshot.stand_ins())
    }

    /// The stored Machines that are not settled, and then the pending ones.
    pub(crate) fn unsettled_or_pending(&self) -> impl Iterator<Item = &'a Arc<Machine>> + use<'a> {
        self.unsettled_machines().chain(self.state.pending_machines.values())
    }

    /// What has been worked out about a stored Machine, a stand-in or a pending Machine.
    pub(crate) fn cached(&self, machine: &Machine) -> &'a CachedMachine {
        self.state.machines.get(machine.name()).expect("the cache has caught up with the snapshot")
    }

    /// The same as [`estimate::node`].
    pub(crate) fn estimate(&self, machine: &Machine) -> Option<&'a Choice> {
        self.cached(machine).estimate.get(|| estimate::node(self.snapshot, machine)).as_ref()
    }

    /// The bill once the nodes that are starting have come, and those that are leaving have gone.
    pub(crate) fn future_bill(&self) -> Bill {
        let ends = self.snapshot.commitments().filter_map(|commitment| commitment.active_at(self.now)?.until);
        ends.for_each(|end| self.wake_at(end));
        let stays = |machine: &Machine| !machine.status.phase.is_leaving();
        self.snapshot.bill_for(self.all_machines().filter(|machine| stays(machine)), stays, self.now)
    }

    /// The stored or pending Machine called `name`.
    pub(crate) fn any_machine(&self, name: &str) -> Option<&'a Arc<Machine>> {
        self.snapshot.machine(name).or_else(|| self.state.pending_machines.get(name))
    }
}
