//! Which pods are on which node, by shape and no longer by group.

use tenon_model::Shape;
use typed_index_collections::{TiSlice, TiVec, ti_vec};

use super::caps::{DomainCaps, NodeDomains};
use crate::amounts::Amounts;
use crate::compile::{CompiledProblem, RuleKind};
use crate::counts::add_to;
use crate::id_set::IdSet;
use crate::ids::{GroupId, NodeId, ShapeId, WorkloadId};
use crate::interner::Interner;
use crate::partial_plan::{Assignment, PartialPlan};
use crate::plan::Placement;

/// The pending pods of one shape.
pub(crate) struct PendingShape<'a> {
    pub(crate) shape: &'a Shape,
    pub(crate) group: GroupId,
    pub(crate) workload: WorkloadId,
    /// How many get a slot, and how many do not.
    pub(super) placed: u32,
    pub(crate) unplaced: u32,
}

/// Pods of one shape that move from one node to another.
#[derive(Clone, Copy)]
pub(super) struct PodTransfer {
    pub(super) shape: ShapeId,
    pub(super) count: u32,
    pub(super) from: NodeId,
    pub(super) to: NodeId,
}

/// Which pods are on which node.
pub(crate) struct ReplicaLayout<'a> {
    pub(crate) shapes: TiVec<ShapeId, PendingShape<'a>>,
    /// How many pods of each shape each node has.
    pub(crate) nodes: TiVec<NodeId, Vec<(ShapeId, u32)>>,
    /// The room that is left on each node.
    pub(super) rooms: TiVec<NodeId, Amounts>,
    /// How many pods of each workload are placed.
    pub(crate) replicas: TiVec<WorkloadId, u32>,
    /// The nodes to which pods of each group have been transferred.
    transferred_to: TiVec<GroupId, Vec<NodeId>>,
}

impl<'a> ReplicaLayout<'a> {
    /// The pending shapes of `partial`. The caller fills in `nodes`.
    pub(crate) fn empty(partial: &PartialPlan<'a>) -> Self {
        let groups = &partial.compiled.groups;
        let (mut workloads, mut shapes, mut replicas) = (Interner::default(), TiVec::new(), TiVec::new());
        for (id, group) in groups.iter_enumerated() {
            let mut slots = group.count - partial.unplaced[id];
            for &(shape, count) in &group.shapes {
                let placed = count.min(slots);
                let workload: WorkloadId = workloads.intern(&shape.workload);
                slots -= placed;
                replicas.resize(workloads.len(), 0);
                replicas[workload] += placed;
                shapes.push(PendingShape { shape, group: id, workload, placed, unplaced: count - placed });
            }
        }
        let nodes = ti_vec![Vec::new(); partial.nodes.len()];
        let rooms = partial.nodes.iter().map(|node| node.room.clone()).collect();
        Self { shapes, nodes, rooms, replicas, transferred_to: ti_vec![Vec::new(); groups.len()] }
    }

    /// Each node with each of its shapes, and the count.
    pub(crate) fn placements(&self) -> impl Iterator<Item = (NodeId, ShapeId, u32)> {
        let nodes = self.nodes.iter_enumerated();
        nodes.flat_map(|(node, pods)| pods.iter().map(move |&(shape, count)| (node, shape, count)))
    }

    /// Adds its replicas to `caps`, given each node's `domains`.
    pub(crate) fn count_in(&self, caps: &mut DomainCaps, domains: &TiSlice<NodeId, NodeDomains>) {
        self.placements().for_each(|(node, shape, count)| caps.add(self.shapes[shape].workload, domains[node], count));
    }

    /// How many of `pods` each group has.
    pub(crate) fn by_group(&self, pods: &[(ShapeId, u32)]) -> Vec<(GroupId, u32)> {
        let mut groups = Vec::new();
        for &(shape, count) in pods {
            add_to(&mut groups, self.shapes[shape].group, count);
        }
        groups
    }

    /// What `pods` request together.
    pub(crate) fn requests(&self, compiled: &CompiledProblem, pods: &[(ShapeId, u32)]) -> Amounts {
        let mut total = Amounts::zero(compiled.resources.len());
        for &(shape, count) in pods {
            total.add(&compiled.groups[self.shapes[shape].group].requests, count);
        }
        total
    }

    /// Moves pods, without checking that they may go there.
    pub(super) fn transfer(&mut self, partial: &PartialPlan, PodTransfer { shape, count, from, to }: PodTransfer) {
        self.nodes[from].iter_mut().filter(|(it, _)| *it == shape).for_each(|(_, here)| *here -= count);
        self.nodes[from].retain(|&(_, here)| here > 0);
        add_to(&mut self.nodes[to], shape, count);
        self.transferred_to[self.shapes[shape].group].push(to);
        (self.rooms[from], self.rooms[to]) = (self.room(partial, from), self.room(partial, to));
    }

    /// The assignments of `partial` whose order matters to the scheduler, adjusted for the transfers.
    pub(crate) fn binding_order(&self, partial: &PartialPlan) -> Vec<Placement> {
        let compiled = partial.compiled;
        let rules = compiled.groups.iter().flat_map(|group| &group.inter_pod.rules);
        let order_dependent: IdSet<_> =
            rules.filter(|it| it.is_required() && it.kind != RuleKind::AntiAffinity).map(|it| it.counter).collect();
        let matters: TiVec<GroupId, _> = compiled
            .groups
            .iter()
            .map(|group| group.inter_pod.counters().any(|it| order_dependent.contains(it)))
            .collect();
        let topology = |node: NodeId| partial.nodes[node].position.topology;
        let mut unlisted = self.nodes.clone();
        let mut order = Vec::new();
        for &Assignment { group, node, mut count } in partial.assignments.iter().filter(|it| matters[it.group]) {
            // A pod that was transferred is on a node that looks the same as this one to its rules.
            let counters = || compiled.groups[group].inter_pod.counters();
            let is_same = |&to: &NodeId| compiled.look_the_same(counters(), topology(node), topology(to));
            for host in std::iter::once(node).chain(self.transferred_to[group].iter().copied().filter(is_same)) {
                for (id, here) in unlisted[host].iter_mut().filter(|(id, _)| self.shapes[*id].group == group) {
                    let (shape, listed) = (self.shapes[*id].shape, count.min(*here));
                    (count, *here) = (count - listed, *here - listed);
                    if listed > 0 {
                        order.push(Placement { host: host.into(), shape: shape.clone(), count: listed });
                    }
                }
            }
        }
        order
    }

    /// The room that is left on `node` with the pods that it has now.
    fn room(&self, partial: &PartialPlan, node: NodeId) -> Amounts {
        let compiled = partial.compiled;
        let mut room = partial.nodes[node].room.clone();
        room.add(&compiled.total_requests(&partial.nodes[node].pods), 1);
        room.subtract(&self.requests(compiled, &self.nodes[node]), 1);
        room
    }
}
