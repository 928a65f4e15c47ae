//! What would happen to the pods if some nodes were removed.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use tenon_model::{
    Bill, CpuCredits, Host, Labelled, Machine, Name, Node, Offering, Phase, Pool, Price, Shape, Shortage, label,
};
use tenon_solver::{Effort, Plan, Problem, solve};

use super::displacement::Displacement;
use super::order::RemovalOrder;
use super::sizes::NodeSizes;
use super::strategy::Strategy;
use crate::reason::Blocker;
use crate::view::{FreeRoom, View};
use crate::{estimate, status};

/// Simulates disruptions. The free room is worked out only if a scan needs it.
pub(super) struct DisruptionSimulator<'a> {
    pub view: &'a View<'a>,
    room: OnceCell<RefCell<FreeRoom>>,
    daemons: Vec<Shape>,
    /// The burstable hosts of the room, by index.
    burstables: OnceCell<Vec<(usize, CpuCredits)>>,
    /// The Machines of the nodes that have been taken out of the simulations.
    assumed_removed: RefCell<Vec<&'a Machine>>,
    /// The bill without them.
    bill: OnceCell<RefCell<Bill>>,
    sizes: OnceCell<NodeSizes>,
    order: OnceCell<RemovalOrder<'a>>,
    /// For each shape that has been asked about, whether the free room may have a place for it.
    has_room: RefCell<FxHashMap<Shape, bool>>,
    /// How many problems the searches have given to the solver.
    pub solves: Cell<usize>,
    /// The most dollars an hour that each whole Commitment could take off the prices of nodes.
    commitment_worths: OnceCell<Vec<f64>>,
    avoided: BTreeMap<&'a Offering, Timestamp>,
    /// By weight, the pools that a move may use for a node of that weight. Empty if those are the supply's.
    pools_by_weight: BTreeMap<i32, OnceCell<Vec<Pool>>>,
}

impl<'a> DisruptionSimulator<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        let specs = view.snapshot.provisioners().filter_map(|provisioner| provisioner.spec.as_ref().ok());
        let mut pools_by_weight: BTreeMap<_, _> = specs.map(|spec| (spec.weight, OnceCell::new())).collect();
        let avoided = status::avoided_offerings(view, view.statuses.iter());
        if pools_by_weight.len() == 1 && avoided.is_empty() {
            pools_by_weight.clear();
        }
        let daemons = view.snapshot.daemon_sets.shapes().cloned().collect();
        Self {
            view,
            room: OnceCell::new(),
            daemons,
            burstables: OnceCell::new(),
            assumed_removed: RefCell::default(),
            bill: OnceCell::new(),
            sizes: OnceCell::new(),
            order: OnceCell::new(),
            has_room: RefCell::default(),
            solves: Cell::new(0),
            commitment_worths: OnceCell::new(),
            avoided,
            pools_by_weight,
        }
    }

    /// The free room that is left once the disruptions under way have finished.
    pub(super) fn room(&self) -> RefMut<'_, FreeRoom> {
        let room = self.room.get_or_init(|| {
            let mut room = FreeRoom::new(self.view, self.view.reservations());
            let unreserved = self.view.reservations().unreserved.iter();
            let replacing =
                unreserved.filter(|it| it.displaced_from().is_some_and(|it| it.status.phase <= Phase::Replacing));
            room.schedule(replacing.map(|pending| pending.pod));
            room.reduce_headroom_to_what_fits();
            RefCell::new(room)
        });
        room.borrow_mut()
    }

    /// Whether pods that are pending, or about to be evicted, need this node's free room.
    pub(super) fn is_room_needed(&self, node: &Node) -> bool {
        !self.view.reservations().unreserved.is_empty() && self.room().is_needed(&node.meta.name)
    }

    /// Whether a pod of `shape` needs a new node in any move, because no other has the resources and the ports for it.
    pub(super) fn needs_new_node(&self, shape: &Shape) -> bool {
        !*self.has_room.borrow_mut().entry(shape.clone()).or_insert_with(|| self.room().has_room_for(shape))
    }

    /// Whether the headroom would still fit without this empty node.
    pub(super) fn can_spare(&self, node: &Node) -> bool {
        self.view.snapshot.headroom_pods().next().is_none()
            || self.room().try_out(|room| {
                room.vacate(&[node], &[]);
                room.has_headroom()
            })
    }

    /// Takes the nodes out of all later simulations, if their pods and the headroom fit on the others.
    pub(super) fn assume_removed(&self, displacement: &Displacement<'a>) {
        let drain = |room: &mut FreeRoom| {
            room.vacate(&displacement.nodes, &[]);
            room.schedule_shapes(displacement.pods.clone()).is_empty() && room.has_headroom()
        };
        let mut room = self.room();
        if room.try_out(drain) {
            drain(&mut room);
            let machines = displacement.nodes.iter().filter_map(|node| self.view.snapshot.machine_of(node));
            self.bill().replace(self.bill_without(machines.clone().map(Arc::as_ref)));
            self.assumed_removed.borrow_mut().extend(machines.map(Arc::as_ref));
        }
    }

    /// How much of its premium `provisioner` has left, unless it launches nothing. It can be below zero.
    pub(super) fn unused_premium(&self, provisioner: &Name) -> Option<Price> {
        let pool = self.view.supply().pools.iter().position(|pool| pool.name == *provisioner)?;
        let removed = self.assumed_removed.borrow();
        let own = removed.iter().filter(|machine| machine.provisioner() == provisioner);
        let prices: Price = own.map(|machine| estimate::price(self.view.snapshot, machine)).sum();
        Some(self.view.unused_premium(pool) + prices - (self.view.bill().covered() - self.bill().borrow().covered()))
    }

    /// What the surplus CPU credits cost on the `hosts` of the room, in or out of a trial.
    pub(super) fn surplus_credits(&self, hosts: &[Host]) -> Price {
        let credits = |host: &Host| {
            self.view.snapshot.catalog.as_ref()?.instance_type(host.label(label::INSTANCE_TYPE)?)?.cpu_credits()
        };
        let find = || hosts.iter().enumerate().filter_map(|(index, host)| Some((index, credits(host)?))).collect();
        self.burstables.get_or_init(find).iter().map(|&(index, it)| it.surplus(hosts[index].requested_cpu())).sum()
    }

    fn bill(&self) -> &RefCell<Bill> {
        self.bill.get_or_init(|| RefCell::new(self.view.bill().clone()))
    }

    /// The bill without `machines`, and without those that have been taken out of the simulations.
    fn bill_without(&self, machines: impl IntoIterator<Item = &'a Machine>) -> Bill {
        let (snapshot, mut bill) = (self.view.snapshot, self.bill().borrow().clone());
        for machine in machines {
            snapshot.eligibility_of(&bill, machine).inspect(|instance| bill.remove(instance, 1));
        }
        bill
    }

    /// What the bill would fall by without `machines`, and the bill that would be left.
    ///
    /// Nothing is saved on what a Commitment would pay in any case.
    pub(super) fn saving_and_bill(&self, machines: impl Iterator<Item = &'a Machine> + Clone) -> (Price, Bill) {
        let prices: Price = machines.clone().map(|machine| estimate::price(self.view.snapshot, machine)).sum();
        let left = self.bill_without(machines);
        (prices - (self.bill().borrow().covered() - left.covered()), left)
    }

    /// The most that the Commitments of `bill` could still pay for nodes that are on offer.
    pub(super) fn idle(&self, bill: &Bill) -> Price {
        let worths = self.commitment_worths.get_or_init(|| {
            let mut worths = vec![0.0; bill.commitments().len()];
            for pool in &self.view.supply().pools {
                let choices = pool.choices.iter().filter(|choice| choice.shortage.is_none());
                for instance in choices.filter_map(|choice| bill.eligibility_of(choice, &pool.spec)) {
                    let worth = |share: f64| instance.coverable.dollars() / share;
                    instance.shares().for_each(|(index, share)| worths[index] = worth(share).max(worths[index]));
                }
            }
            worths
        });
        Price::saturating(bill.coverage().unused.iter().zip(worths).map(|(unused, worth)| unused * worth).sum())
    }

    /// Applies `question` to the problem that is left once a move's pods have taken the free room.
    pub(super) fn after_move<T>(&self, of: &Displacement, how: Strategy, question: impl FnOnce(&Problem) -> T) -> T {
        self.room().try_out(|room| {
            let mut demand = drain(room, of, how);
            if !room.has_headroom() {
                demand.extend(room.headroom().iter().cloned());
            }
            self.with_problem(&demand, room, of, question)
        })
    }

    /// What would have to be launched for the pods of `node`, or why one of them would have nowhere to go.
    pub(super) fn plan_replacement(&self, node: &'a Node) -> Result<Plan, Blocker> {
        let displacement = Displacement::forced(self.view.snapshot, node);
        placing_all(self.room().try_out(|room| {
            let demand = drain(room, &displacement, Strategy::FillFreeRoom);
            self.with_problem(&demand, room, &displacement, solve)
        }))
    }

    fn with_problem<T>(
        &self,
        demand: &[(Shape, u32)],
        room: &FreeRoom,
        of: &Displacement,
        question: impl FnOnce(&Problem) -> T,
    ) -> T {
        let machines = of.nodes.iter().filter_map(|node| self.view.snapshot.machine_of(node));
        let (pools, bill) = (self.pools(of.least_weight), &self.bill_without(machines.map(Arc::as_ref)));
        question(&Problem { demand, hosts: room.hosts(), pools, daemons: &self.daemons, bill, effort: Effort::Fast })
    }

    /// The pools, at their indices in the supply. Those of at least `weight` compete on price, and the others are empty.
    fn pools(&self, weight: i32) -> &[Pool] {
        let all = &self.view.supply().pools;
        let level = |mut pool: Pool| {
            if std::mem::replace(&mut pool.spec.weight, weight) < weight {
                pool.choices.clear();
            }
            for choice in &mut pool.choices {
                let avoided = self.avoided.get(&choice.offering).map(|&until| Shortage::Capacity { until });
                choice.shortage = choice.shortage.take().or(avoided.map(Box::new));
            }
            pool
        };
        self.pools_by_weight.get(&weight).map_or(all, |it| it.get_or_init(|| all.iter().cloned().map(level).collect()))
    }

    pub(super) fn sizes(&self) -> &NodeSizes {
        self.sizes.get_or_init(|| NodeSizes::new(&self.view.supply().pools, &self.daemons))
    }

    pub(super) fn order(&self) -> &RemovalOrder<'a> {
        self.order.get_or_init(|| RemovalOrder::new(self.view))
    }
}

/// `plan`, unless it leaves a pod out.
pub(super) fn placing_all(plan: Plan) -> Result<Plan, Blocker> {
    match plan.unschedulable.first() {
        Some(left) => Err(Blocker::NoRoom(left.shape.workload.clone(), left.reason.clone())),
        None => Ok(plan),
    }
}

/// Moves the pods into the free room, and returns those that are left for the solver.
fn drain(room: &mut FreeRoom, displacement: &Displacement, strategy: Strategy) -> Vec<(Shape, u32)> {
    room.vacate(&displacement.nodes, &displacement.surging);
    room.require_weight(displacement.least_weight);
    match strategy {
        Strategy::IgnorePreferences | Strategy::FillFreeRoom => {}
        Strategy::KeepPreferences => room.require_preferences(),
        Strategy::Downsize | Strategy::NewNodesOnly => return displacement.pods.clone(),
    }
    room.schedule_shapes(displacement.pods.clone())
}
