//! The nodes of a partial plan, their pods, and the room and limits that are left.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::{Labelled, label};
use typed_index_collections::TiVec;

use super::topology_counts::{NodePosition, TopologyCounts};
use crate::amounts::Amounts;
use crate::compile::{CompiledProblem, TopologyKey};
use crate::counts::add_to;
use crate::ids::{GroupId, NodeId, OfferId, ProfileId, TopologyId};
use crate::limits::LimitsLeft;
use crate::plan::Plan;

/// A host, or a node to buy.
#[derive(Clone, Debug)]
pub(crate) struct PartialNode {
    /// What is bought. A host has none.
    pub(crate) offer: Option<OfferId>,
    pub(crate) profile: ProfileId,
    pub(crate) position: NodePosition,
    /// It accepts no new pods.
    pub(crate) closed: bool,
    /// The room that is left.
    pub(crate) room: Amounts,
    /// The pending pods that are assigned to it.
    pub(crate) pods: Vec<(GroupId, u32)>,
}

/// Pods of one group that go on one node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub(crate) group: GroupId,
    pub(crate) node: NodeId,
    pub(crate) count: u32,
}

/// The hosts, the nodes bought so far and the pods placed so far.
#[derive(Clone, Debug)]
pub(crate) struct PartialPlan<'a> {
    pub(crate) compiled: &'a CompiledProblem<'a>,
    pub(crate) counts: TopologyCounts<'a>,
    /// The hosts, then the new nodes.
    pub(crate) nodes: TiVec<NodeId, PartialNode>,
    /// How many pods of each group have no node.
    pub(crate) unplaced: TiVec<GroupId, u32>,
    /// The part of each limit that is still unused.
    pub(crate) limits_left: LimitsLeft,
    /// Every assignment so far, in order.
    pub(crate) assignments: Vec<Assignment>,
}

impl<'a> PartialPlan<'a> {
    /// The hosts as they are, with no pending pod placed.
    pub(crate) fn new(compiled: &'a CompiledProblem<'a>) -> Self {
        let mut counts = TopologyCounts::new(compiled);
        let by_hostname = compiled.registry.counters.iter().any(|counter| counter.key == TopologyKey::Hostname);
        let mut hostnames = FxHashMap::default();
        let mut nodes = TiVec::with_capacity(compiled.hosts.len());
        for ((node, host), original) in compiled.hosts.iter_enumerated().zip(compiled.problem.hosts) {
            let hostname =
                if by_hostname { *hostnames.entry(original.label(label::HOSTNAME)).or_insert(node) } else { node };
            let position = NodePosition::new(compiled.profiles[host.profile].topology, node, hostname);
            counts.add_node(position);
            for &(counter, count) in &host.counts {
                counts.add_pods(counter, position, count.into());
            }
            let (profile, closed, room) = (host.profile, original.closed, host.room.clone());
            nodes.push(PartialNode { offer: None, profile, position, closed, room, pods: Vec::new() });
        }
        let unplaced = compiled.groups.iter().map(|group| group.count).collect();
        Self { compiled, counts, nodes, unplaced, limits_left: compiled.limits_left.clone(), assignments: Vec::new() }
    }

    /// A finished `plan`, translated back into IDs.
    pub(crate) fn from_plan(compiled: &'a CompiledProblem<'a>, plan: &Plan) -> Self {
        let groups = compiled.groups.iter_enumerated();
        let groups: FxHashMap<_, _> =
            groups.flat_map(|(id, group)| group.shapes.iter().map(move |&(shape, _)| (shape, id))).collect();
        let planned: FxHashSet<_> = plan.nodes.iter().map(|node| (node.pool, node.choice)).collect();
        let offers = compiled.offers.iter_enumerated().map(|(id, offer)| ((offer.pool, offer.choice()), id));
        let offers: FxHashMap<_, _> = offers.filter(|(choice, _)| planned.contains(choice)).collect();
        let mut partial = Self::new(compiled);
        for placed in &plan.placed {
            partial.assign(Assignment { group: groups[&placed.shape], node: placed.host.into(), count: placed.count });
        }
        for planned in &plan.nodes {
            let node = partial.buy(offers[&(planned.pool, planned.choice)]);
            for (shape, count) in &planned.pods {
                partial.assign(Assignment { group: groups[shape], node, count: *count });
            }
        }
        partial
    }

    /// The new nodes, each with its offer.
    pub(crate) fn new_nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, OfferId)> {
        let ids = (self.compiled.hosts.len()..self.nodes.len()).map(NodeId::from);
        ids.filter_map(|node| Some((node, self.nodes[node].offer?)))
    }

    /// Whether every pod has a node.
    pub(crate) fn is_complete(&self) -> bool {
        self.unplaced.iter().all(|&unplaced| unplaced == 0)
    }

    /// Adds an empty node of `offer`.
    pub(crate) fn buy(&mut self, offer: OfferId) -> NodeId {
        let (position, bought) = (self.next_position(self.compiled.topology_of(offer)), &self.compiled.offers[offer]);
        self.counts.add_node(position);
        self.limits_left.subtract(&bought.limit_use, 1);
        let (offer, profile, room) = (Some(offer), bought.profile, Amounts::clone(&bought.room));
        self.nodes.push_and_get_key(PartialNode { offer, profile, position, closed: false, room, pods: Vec::new() })
    }

    /// Changes a new node to `offer`, which must be in the same topology class and have room for the node's pods.
    pub(crate) fn resize(&mut self, node: NodeId, offer: OfferId) {
        let (node, offers) = (&mut self.nodes[node], &self.compiled.offers);
        if let Some(former) = node.offer.replace(offer) {
            self.limits_left.add(&offers[former].limit_use, 1);
        }
        self.limits_left.subtract(&offers[offer].limit_use, 1);
        node.profile = offers[offer].profile;
        node.room = Amounts::clone(&offers[offer].room);
        node.room.subtract(&self.compiled.total_requests(&node.pods), 1);
    }

    /// Calls `query` with the counts as they would be with one more node of `topology`, and with that node's position.
    pub(crate) fn with_extra_node<T>(
        &mut self,
        topology: TopologyId,
        query: impl FnOnce(&TopologyCounts, NodePosition) -> T,
    ) -> T {
        let position = self.next_position(topology);
        self.counts.add_node(position);
        let answer = query(&self.counts, position);
        self.counts.remove_node(position);
        answer
    }

    /// Whether `node` could take one pod of `group`, if there were no inter-pod rules.
    pub(crate) fn has_room(&self, group: GroupId, node: NodeId) -> bool {
        let (group, node) = (&self.compiled.groups[group], &self.nodes[node]);
        group.requests.fits_in(&node.room) && !node.closed && group.may_run_on(&self.compiled.profiles[node.profile])
    }

    /// How many of `group`'s unplaced pods in a row the scheduler would accept on `node`.
    pub(crate) fn allowed_pods(&self, group: GroupId, node: NodeId) -> u32 {
        if !self.has_room(group, node) {
            return 0;
        }
        let (unplaced, group, node) = (self.unplaced[group], &self.compiled.groups[group], &self.nodes[node]);
        group.requests.times_in(&node.room).min(self.counts.allowed_pods(group, node.position, |_| true)).min(unplaced)
    }

    /// Puts pods on a node, without checking that they may go there.
    pub(crate) fn assign(&mut self, assignment @ Assignment { group, node, count }: Assignment) {
        let (node, pods) = (&mut self.nodes[node], &self.compiled.groups[group]);
        node.room.subtract(&pods.requests, count);
        add_to(&mut node.pods, group, count);
        for &counter in &pods.inter_pod.counted_by {
            self.counts.add_pods(counter, node.position, count.into());
        }
        self.unplaced[group] -= count;
        self.assignments.push(assignment);
    }

    /// Assigns as many of the pods as the scheduler would accept in a row, and returns how many that is.
    pub(crate) fn try_assign(&mut self, assignment: Assignment) -> u32 {
        let count = self.allowed_pods(assignment.group, assignment.node).min(assignment.count);
        if count > 0 {
            self.assign(Assignment { count, ..assignment });
        }
        count
    }

    fn next_position(&self, topology: TopologyId) -> NodePosition {
        NodePosition::new(topology, self.nodes.next_key(), self.nodes.next_key())
    }
}
