//! What would happen to the pods if some nodes were removed.

use std::cell::{OnceCell, RefCell, RefMut};
use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Host, Machine, Node, Phase, Pod, Price, Resources, Shape};
use tenon_solver::{Effort, Plan, PlannedNode, Problem, solve};

use crate::estimate;
use crate::reason::Blocker;
use crate::view::{FreeRoom, ReservedPods, View, hosts, surge};

/// How many random orders a move is tried in, and how many pods that may add up to. Order matters most in small moves.
const MAX_ORDERS: usize = 32;
const MAX_ORDERED_PODS: usize = 256;

/// Simulates disruptions. The free room is worked out only if a scan needs it.
pub(super) struct DisruptionSimulator<'a> {
    pub view: &'a View<'a>,
    room: OnceCell<RefCell<FreeRoom>>,
    daemons: Vec<Shape>,
}

impl<'a> DisruptionSimulator<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self { view, room: OnceCell::new(), daemons: view.snapshot.daemon_sets.shapes().cloned().collect() }
    }

    /// The free room that is left once the disruptions under way have finished.
    fn room(&self) -> RefMut<'_, FreeRoom> {
        let room = self.room.get_or_init(|| {
            let mut room = FreeRoom::new(self.view, &self.view.reservations);
            let unreserved = self.view.reservations.unreserved.iter();
            let replacing =
                unreserved.filter(|it| it.displaced_from().is_some_and(|it| it.status.phase == Phase::Replacing));
            room.schedule(replacing.map(|pending| pending.pod));
            RefCell::new(room)
        });
        room.borrow_mut()
    }

    /// Whether pods that are pending, or about to be evicted, need this node's free room.
    pub(super) fn is_room_needed(&self, node: &Node) -> bool {
        !self.view.reservations.unreserved.is_empty() && self.room().is_needed(&node.meta.name)
    }

    /// The pods that would have to move if `node` were removed.
    pub(super) fn pods_to_move(&self, node: &Node) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.view.snapshot.workload_on(node).filter(|pod| !pod.is_deleting())
    }

    /// Applies `question` to the problem that is left once `nodes` are drained and their pods have taken the free room.
    pub(super) fn without<T>(&self, nodes: &[&Node], question: impl FnOnce(&Problem) -> T) -> T {
        self.room().try_out(|room| {
            room.vacate(nodes, &self.surging(nodes));
            let demand = room.schedule(nodes.iter().flat_map(|node| self.pods_to_move(node)));
            let (pools, daemons) = (&self.view.supply().pools, &self.daemons);
            question(&Problem { demand: &demand, hosts: room.hosts(), pools, daemons, effort: Effort::Fast })
        })
    }

    /// What would have to be launched for the pods of `node`, or why one of them would have nowhere to go.
    pub(super) fn plan_replacement(&self, node: &Node) -> Result<Plan, Blocker> {
        let plan = self.without(&[node], solve);
        match plan.unschedulable.first() {
            Some(left) => Err(Blocker::NoRoom(left.shape.workload.clone(), left.reason.clone())),
            None => Ok(plan),
        }
    }

    /// Whether the pods of `nodes` would really find room, on the other nodes and on those of `plan`.
    ///
    /// A pod that did not would launch a node like the removed one, and the same move would be made again and again.
    pub(super) fn pods_would_fit(&self, nodes: &[&Node], plan: &Plan) -> bool {
        let surging = self.surging(nodes);
        // Of a Deployment's several pods, the first successor finds all still there, and the last may find none.
        self.fit_beside(nodes, plan, &surging) && (surging.len() < 2 || self.fit_beside(nodes, plan, &[]))
    }

    fn fit_beside(&self, nodes: &[&Node], plan: &Plan, staying: &[&Shape]) -> bool {
        let pods = nodes.iter().flat_map(|node| self.pods_to_move(node)).collect_vec();
        let are_held =
            !plan.nodes.is_empty() && plan.nodes.iter().all(|node| self.view.supply().pools[node.pool].spec.seating);
        self.room().try_out(|room| {
            // The new nodes may add a zone, which changes where the pods that were not planned for them may go.
            let new_hosts = plan.nodes.iter().enumerate().map(|(index, node)| self.empty_host(node, index));
            let added = new_hosts.map(|host| room.add(Host { closed: are_held, ..host })).collect_vec();
            room.vacate(nodes, staying);
            if are_held {
                let reserved = added.into_iter().zip(plan.nodes.iter().map(|node| node.pods.as_slice())).collect_vec();
                let cases = [ReservedPods::BoundLast, ReservedPods::ScheduledElsewhere];
                return cases.into_iter().all(|case| room.fits_with_reservations(&pods, &reserved, case));
            }
            // The scheduler takes the pods in any order, and knows nothing of the plan.
            let orders = (MAX_ORDERED_PODS / pods.len().max(1)).clamp(1, MAX_ORDERS) as u64;
            (0..orders).all(|seed| room.fits_in_random_order(&pods, seed))
        })
    }

    /// The shape of each pod of `nodes` that would stay until its successor runs.
    fn surging(&self, nodes: &[&Node]) -> Vec<&'a Shape> {
        let pods = nodes.iter().flat_map(|node| self.pods_to_move(node));
        pods.filter(|pod| surge::would_apply(self.view.snapshot, pod)).map(|pod| &pod.shape).collect()
    }

    /// A planned node with only its DaemonSets' pods.
    fn empty_host(&self, node: &PlannedNode, index: usize) -> Host {
        let pool = &self.view.supply().pools[node.pool];
        let mut host = pool.choices[node.choice].host(format!("new node {index}").into(), &pool.spec);
        hosts::add_missing_daemons(self.view.snapshot, &mut host);
        host
    }

    /// What the Machine costs at today's prices.
    pub(super) fn price(&self, machine: &Machine) -> Price {
        let paid = || machine.status.instance.as_ref().map(|instance| instance.price_per_hour);
        estimate::node(self.view.snapshot, machine).map(|choice| choice.price).or_else(paid).unwrap_or_default()
    }

    /// The lowest price of each size of node on offer, with the room that its DaemonSets leave, the cheapest first.
    pub(super) fn sizes(&self) -> Vec<(Price, Resources)> {
        let offered = self.view.supply().pools.iter().flat_map(|pool| {
            let choices = pool.choices.iter().filter(|choice| choice.shortage.is_none());
            choices.unique_by(|choice| &choice.template.allocatable).map(|choice| {
                let daemons = self.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
                (choice.price, daemons.fold(choice.template.allocatable.clone(), |room, it| room - &it.requests))
            })
        });
        offered.sorted_by_key(|&(price, _)| price).collect()
    }
}
