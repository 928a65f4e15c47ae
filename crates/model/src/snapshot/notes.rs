//! What one pass leaves for the next. Losing it costs a second look, and nothing else.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use jiff::Timestamp;

use crate::{BindingLease, Disruption, InstanceId, Key, Machine, Name, Reservation};

/// The daemon's working memory.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The daemon's name in the lease.
    pub identity: Name,
    /// Its own pod.
    pub own_pod: Option<Key>,
    /// Machines that are decided and not yet stored. They count as launches in flight, so nothing is bought twice.
    pub drafts: OrdMap<Name, Arc<Machine>>,
    /// By Machine, the seats of later pods that fit in its spare room.
    pub extra_seats: OrdMap<Name, Vec<Reservation>>,
    /// The last time that pods were planned.
    pub last_plan: LastPlan,
    /// Bindings are on their way to the API server.
    pub binding: bool,
    /// By Machine, another daemon's turn at binding, and when it began by this one's clock. `None` until the first pass.
    pub others_turns: Option<OrdMap<Name, (BindingLease, Timestamp)>>,
    /// The UIDs of the pods whose binding the API server refused, which are left to the scheduler.
    pub unbindable: OrdSet<Name>,
    /// Since when each of the cloud's instances has been without a Machine.
    pub strays: OrdMap<InstanceId, Timestamp>,
    /// The last look at the Machines past their watch.
    pub roll_call: Option<RollCall>,
    /// When each Provisioner's status was last sent to be stored.
    pub published: OrdMap<Name, Timestamp>,
    /// What the latest survey proposed, the most pressing first.
    pub proposals: Vec<Arc<Proposal>>,
}

/// What a list of the Machines' names has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollCall {
    /// When it was asked for.
    pub at: Timestamp,
    /// Those that the snapshot lacked, because the watch lags or they cannot be read.
    pub unseen: Arc<[Name]>,
}

/// What the last plan saw, so that the same problem is not solved in every pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LastPlan {
    /// When it was made.
    pub at: Timestamp,
    /// When the last batch closed. Pods that became unschedulable later are in the open one.
    pub batch_closed: Timestamp,
    /// A plan_hash of its demand and supply.
    pub plan_hash: u64,
    /// The Provisioners that quotas left with nothing to try for some pod.
    pub starved: BTreeSet<Name>,
}

/// Nodes that could leave together, as a survey of an older snapshot found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// The time of the snapshot.
    pub at: Timestamp,
    /// Why they leave, and what replaces them.
    pub disruption: Disruption,
    /// Why, in a sentence.
    pub message: String,
    /// Their Machines, all of one Provisioner.
    pub machines: Vec<Name>,
    /// The Machines that a consolidation buys in their place.
    pub drafts: Vec<Machine>,
}
