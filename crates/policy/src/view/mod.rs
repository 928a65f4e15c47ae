//! What a pass derives from the snapshot and the controller's state. Each part is worked out at most once.

mod addresses;
mod bindings;
pub(crate) mod blockers;
mod budget;
mod eviction_order;
mod hold;
pub(crate) mod hosts;
mod outage;
mod pending_pods;
mod replacements;
mod reservations;
mod reversible_filters;
mod room;
mod supply;
pub(crate) mod surge;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Bill, DisruptionReason, Host, Labelled, Machine, Name, Node, Price, Shape, label};

pub(crate) use self::bindings::{BindingPlan, BindingProgress, LeaseState, UnboundPod};
use self::blockers::ConsolidationBlockers;
pub(crate) use self::budget::RemainingBudget;
pub(crate) use self::eviction_order::{Order, eviction_delay, eviction_order, is_critical};
pub(crate) use self::hold::{HOLD_TIMEOUT, SCHEDULER_LAG};
use self::outage::Outage;
pub(crate) use self::pending_pods::{Need, PendingPod, demand};
pub(crate) use self::replacements::ReplacementRoom;
pub(crate) use self::reservations::{Reservations, reservations_for};
pub(crate) use self::room::{FreeRoom, ReservedPods};
pub(crate) use self::supply::{Availability, Supply};
use crate::pass::Pass;
use crate::premium;
use crate::reason::Blocker;
use crate::status::DesiredStatuses;
use crate::take_over::DaemonNodes;

/// A [`Pass`], and what follows from it.
pub(crate) struct View<'a> {
    pass: Pass<'a>,
    pub statuses: DesiredStatuses,
    pub outage: Outage,
    reservations: OnceCell<Reservations<'a>>,
    availability: OnceCell<Availability<'a>>,
    supply: OnceCell<Supply<'a>>,
    bill: OnceCell<Bill>,
    bindings: OnceCell<BindingPlan<'a>>,
    budgets: OnceCell<BTreeMap<&'a Name, RemainingBudget>>,
    replacement_room: OnceCell<BTreeMap<&'a Name, ReplacementRoom>>,
    unused_premiums: OnceCell<Vec<OnceCell<Price>>>,
    daemon_nodes: OnceCell<DaemonNodes<'a>>,
    consolidation_blockers: ConsolidationBlockers<'a>,
    waiting_for_storage: OnceCell<Vec<&'a Shape>>,
}

impl<'a> View<'a> {
    pub(crate) fn new(pass: Pass<'a>) -> Self {
        Self {
            statuses: DesiredStatuses::new(&pass),
            outage: Outage::of(&pass),
            reservations: OnceCell::new(),
            availability: OnceCell::new(),
            supply: OnceCell::new(),
            bill: OnceCell::new(),
            bindings: OnceCell::new(),
            budgets: OnceCell::new(),
            replacement_room: OnceCell::new(),
            unused_premiums: OnceCell::new(),
            daemon_nodes: OnceCell::new(),
            consolidation_blockers: ConsolidationBlockers::default(),
            waiting_for_storage: OnceCell::new(),
            pass,
        }
    }

    pub(crate) fn reservations(&self) -> &Reservations<'a> {
        self.reservations.get_or_init(|| Reservations::new(self))
    }

    pub(crate) fn availability(&self) -> &Availability<'a> {
        self.availability.get_or_init(|| Availability::new(self, &self.outage))
    }

    pub(crate) fn supply(&self) -> &Supply<'a> {
        self.supply.get_or_init(|| Supply::new(self, &self.statuses, self.availability()))
    }

    /// The same as [`Pass::future_bill`].
    pub(crate) fn bill(&self) -> &Bill {
        self.bill.get_or_init(|| self.future_bill())
    }

    pub(crate) fn bindings(&self) -> &BindingPlan<'a> {
        self.bindings.get_or_init(|| BindingPlan::new(self, || self.reservations()))
    }

    /// The shape of each unschedulable pod whose volumes some node has too little room for.
    pub(crate) fn waiting_for_storage(&self) -> &[&'a Shape] {
        self.waiting_for_storage.get_or_init(|| {
            let waiting = self.pass.snapshot.pods.unschedulable().map(|(shape, _)| shape);
            waiting.filter(|shape| !shape.volumes.capacity.is_empty()).collect()
        })
    }

    /// The disruption budget of each Provisioner that has a stored Machine or a stand-in.
    pub(crate) fn budgets(&self) -> &BTreeMap<&'a Name, RemainingBudget> {
        self.budgets.get_or_init(|| RemainingBudget::of_all(self))
    }

    /// How much of its premium the pool at this index of the supply has left. It can be below zero.
    pub(crate) fn unused_premium(&self, pool: usize) -> Price {
        let all = self.unused_premiums.get_or_init(|| vec![OnceCell::new(); self.supply().pools.len()]);
        *all[pool].get_or_init(|| self.affordable_for(pool, Vec::new()))
    }

    /// What that pool may spend on new nodes for `pods`, and stay within its premium.
    pub(crate) fn affordable_for(&self, pool: usize, mut pods: Vec<(Shape, u32)>) -> Price {
        let (snapshot, supply) = (self.snapshot, self.supply());
        pods.extend(demand(&supply.sources[pool].0.headroom_pods().map(Arc::new).collect_vec()));
        let (pool, daemons) = (&supply.pools[pool], snapshot.daemon_sets.shapes().cloned().collect_vec());
        let mut hosts = self.reservations().hosts(self);
        hosts.retain(|host| host.label(label::PROVISIONER) == Some(&pool.name));
        let unused = |hosts: &[Host]| premium::unused(pool, hosts, &daemons, &pods, self.bill());
        let of_all = unused(&hosts);

        // What is wasted on a node that consolidation may not touch has bought no resilience.
        let nodes = hosts.iter().filter_map(|host| snapshot.node(&host.name));
        let is_lasting = |it: Blocker| !matches!(it, Blocker::Pdb { pdb, .. } if !snapshot.pdbs[&pdb].is_closed);
        let blocked = nodes.filter(|node| self.consolidation_blocker(node).is_some_and(is_lasting));
        let blocked: BTreeSet<_> = blocked.map(|node| &node.meta.name).collect();
        hosts.retain(|host| !blocked.contains(&host.name));
        if blocked.is_empty() { of_all } else { of_all.max(unused(&hosts)) }
    }

    /// What its annotation or its pods have against consolidating `node`.
    pub(crate) fn consolidation_blocker(&self, node: &Node) -> Option<Blocker> {
        self.consolidation_blockers.of_node(self, node)
    }

    /// What makes the state of the cluster too uncertain to start removing `node`.
    pub(crate) fn cluster_blocker(&self, node: &Node) -> Option<Blocker> {
        let watch_is_broken = (!self.snapshot.is_synced()).then_some(Blocker::WatchBroken);
        self.outage.affects(node).then_some(Blocker::Outage).or(watch_is_broken)
    }

    /// Why tenon leaves another manager's node wholly alone, though a Provisioner selects it.
    pub(crate) fn take_over_blocker(&self, node: &Node) -> Option<Blocker> {
        self.daemon_nodes.get_or_init(|| DaemonNodes::new(self)).blocker(self.snapshot, node)
    }

    /// Working nodes are not replaced while the Provisioner's new nodes fail.
    pub(crate) fn provisioner_blocker(&self, machine: &Machine, reason: DisruptionReason) -> Option<Blocker> {
        let until = self.statuses.get(machine.provisioner())?.paused_until(self.now)?;
        reason.is_outdated().then_some(Blocker::ProvisionerBackingOff(until))
    }

    /// Whether there is room for the pods of a Machine that is Replacing, and of those that are removed with it.
    pub(crate) fn replacement_room(&self, machine: &Machine) -> Option<ReplacementRoom> {
        let all = self.replacement_room.get_or_init(|| ReplacementRoom::of_all(self, self.reservations()));
        all.get(machine.disruption_id()?).copied()
    }
}

impl<'a> Deref for View<'a> {
    type Target = Pass<'a>;

    fn deref(&self) -> &Pass<'a> {
        &self.pass
    }
}
