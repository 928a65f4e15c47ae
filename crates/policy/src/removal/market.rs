//! The room that there is and what can be bought, for a survey's questions of the form "what if these nodes went?".

use std::cell::{LazyCell, RefCell};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{Host, Machine, Node, Phase, Pod, Price, Resources, Shape, Snapshot};
use tenon_solver::{Effort, Plan, PlannedNode, Problem, solve};

use super::room::{Floor, Seated};
use super::surge;
use crate::ledger::Ledger;
use crate::standing::Standings;
use crate::supply::{Holds, Supply};
use crate::{growth, hosts};

/// How many orders a move is tried in, and how many pods that may come to. Small moves are the ones that chance
/// decides.
const MAX_SHUFFLES: usize = 32;
const SHUFFLED_PODS: usize = 256;

type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

/// The floor and the supply are each worked out only if a survey comes to need it.
pub(crate) struct Market<'a> {
    pub snapshot: &'a Snapshot,
    pub now: Timestamp,
    pub supply: Lazy<'a, Supply<'a>>,
    floor: Lazy<'a, RefCell<Floor>>,
    anyone_waits: bool,
    daemons: Vec<Shape>,
}

impl<'a> Market<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, ledger: &'a Ledger, standings: &'a Standings, now: Timestamp) -> Self {
        let floor = move || {
            let mut floor = Floor::spoken_for(snapshot, ledger, now);
            let replacing = ledger
                .uncovered
                .iter()
                .filter(|want| want.leaves().is_some_and(|it| it.status.phase == Phase::Replacing));
            floor.scatter(replacing.map(|want| want.pod));
            RefCell::new(floor)
        };
        Self {
            snapshot,
            now,
            supply: LazyCell::new(Box::new(move || Supply::new(snapshot, standings, Holds::at(snapshot, now), now))),
            floor: LazyCell::new(Box::new(floor)),
            anyone_waits: !ledger.uncovered.is_empty(),
            daemons: snapshot.daemons.values().cloned().collect(),
        }
    }

    /// Whether pods that are pending, or about to be evicted, need this node's spare room.
    pub(super) fn is_counted_on(&self, node: &Node) -> bool {
        self.anyone_waits && self.floor.borrow().receives(&node.meta.name)
    }

    /// The pods that would have to move if `node` went.
    pub(crate) fn movers(&self, node: &Node) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.snapshot.pods.on(&node.meta.name).filter(|pod| !pod.shape.is_node_bound() && !pod.is_deleting())
    }

    /// Asks `question` of the problem that is left once `nodes` are drained and their pods have taken the spare room.
    pub(super) fn without<T>(&self, nodes: &[&Node], question: impl FnOnce(&Problem) -> T) -> T {
        self.floor.borrow_mut().suppose(|floor| {
            floor.vacate(nodes, &self.surging(nodes));
            let demand = floor.scatter(nodes.iter().flat_map(|node| self.movers(node)));
            let (pools, daemons) = (&self.supply.pools, &self.daemons);
            question(&Problem { demand: &demand, hosts: floor.hosts(), pools, daemons, effort: Effort::Fast })
        })
    }

    /// Whether the pods of `nodes` would really find room, on the other nodes and on those of `plan`.
    ///
    /// One that did not would buy a node like the one that has gone, and the same move would be made again, for ever.
    pub(super) fn absorbs(&self, nodes: &[&Node], plan: &Plan) -> bool {
        let surging = self.surging(nodes);
        // Of a Deployment's several pods, the first successor finds all still there, and the last may find none.
        self.absorbs_beside(nodes, plan, &surging) && (surging.len() < 2 || self.absorbs_beside(nodes, plan, &[]))
    }

    fn absorbs_beside(&self, nodes: &[&Node], plan: &Plan, staying: &[&Shape]) -> bool {
        let pods = nodes.iter().flat_map(|node| self.movers(node)).collect_vec();
        let are_held = !plan.nodes.is_empty() && plan.nodes.iter().all(|node| self.is_seated(node));
        self.floor.borrow_mut().suppose(|floor| {
            // The new nodes may bring a zone, which changes where the pods that were not planned for them may go.
            let new_hosts = plan.nodes.iter().enumerate().map(|(index, node)| self.empty_host(node, index));
            let added = new_hosts.map(|host| floor.add(Host { closed: are_held, ..host })).collect_vec();
            floor.vacate(nodes, staying);
            if are_held {
                let reservations =
                    added.into_iter().zip(plan.nodes.iter().map(|node| node.pods.as_slice())).collect_vec();
                return [Seated::Wait, Seated::Stray]
                    .into_iter()
                    .all(|how| floor.survives_seating(&pods, &reservations, how));
            }
            // The scheduler takes the pods in any order, and knows nothing of the plan.
            let shuffles = (SHUFFLED_PODS / pods.len().max(1)).clamp(1, MAX_SHUFFLES) as u64;
            (0..shuffles).all(|seed| floor.survives_shuffle(&pods, seed))
        })
    }

    /// The shape of each pod of `nodes` that would stay until its successor runs.
    fn surging(&self, nodes: &[&Node]) -> Vec<&'a Shape> {
        let movers = nodes.iter().flat_map(|node| self.movers(node));
        movers.filter(|pod| surge::would_apply(self.snapshot, pod)).map(|pod| &pod.shape).collect()
    }

    /// Whether the node will be kept for the pods that are planned for it.
    fn is_seated(&self, node: &PlannedNode) -> bool {
        let devices = node.pods.iter().flat_map(|(shape, _)| shape.requests.extended()).map(|(device, _)| device);
        growth::would_hold(self.snapshot, &self.supply.pools[node.pool].spec, devices)
    }

    /// A planned node with only its DaemonSets' pods.
    fn empty_host(&self, node: &PlannedNode, index: usize) -> Host {
        let pool = &self.supply.pools[node.pool];
        let mut host = pool.choices[node.choice].host(format!("new node {index}").into(), &pool.spec);
        hosts::expect_daemons(self.snapshot, &mut host);
        host
    }

    /// Why some pod of `node` would have nowhere to go, if one would.
    pub(super) fn lack_of_room(&self, node: &Node) -> Option<String> {
        self.rehouse(node).err()
    }

    /// What would have to be bought for the pods of `node`, or why one of them would have nowhere to go.
    pub(crate) fn rehouse(&self, node: &Node) -> Result<Plan, String> {
        let plan = self.without(&[node], solve);
        match plan.unschedulable.first() {
            Some(it) => Err(format!("a pod of {} would have nowhere to go: {}", it.shape.workload, it.reason)),
            None => Ok(plan),
        }
    }

    /// What the machine costs at today's prices.
    pub(crate) fn price(&self, machine: &Machine) -> Price {
        let paid = || machine.status.instance.as_ref().map(|instance| instance.price_per_hour);
        hosts::expected(self.snapshot, machine).map(|choice| choice.price).or_else(paid).unwrap_or_default()
    }

    /// The lowest price of each kind of node on offer, with the room that its DaemonSets leave. The cheapest comes
    /// first.
    pub(super) fn rates(&self) -> Vec<(Price, Resources)> {
        let offered = self.supply.pools.iter().flat_map(|pool| {
            let choices = pool.choices.iter().filter(|choice| choice.shortage.is_none());
            choices.unique_by(|choice| &choice.template.allocatable).map(|choice| {
                let daemons = self.daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
                (
                    choice.price,
                    daemons.fold(choice.template.allocatable.clone(), |room, daemon| room - &daemon.requests),
                )
            })
        });
        offered.sorted_by_key(|&(price, _)| price).collect()
    }
}
