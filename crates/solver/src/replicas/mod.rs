//! Dividing each group's room among its workloads, so that the replicas of each end up on different nodes and zones.
//!
//! tenon binds these pods itself, which skips the scheduler's default soft spread, so the plan does that job. No node
//! is bought or changed for it.
//!
//! Each group's slots are handed out round-robin over the nodes and zones, which gives a [`layout`]. A workload that is
//! still all in one zone or on one node then tries to [`swap`] some of its pods with those of another node.

mod layout;
mod swap;

use itertools::Itertools;
use layout::PendingShape;
pub(crate) use layout::ReplicaLayout;
use tenon_model::{Labelled, label};
use typed_index_collections::{TiSlice, TiVec, ti_vec};

use crate::ids::{GroupId, NodeId, ShapeId, ZoneId};
use crate::interner::Interner;
use crate::partial_plan::PartialPlan;
use crate::slots::RoundRobinSlots;

/// Decides which shape takes each of the slots that `partial` gives to a group.
pub(crate) fn spread_replicas<'a>(partial: &PartialPlan<'a>) -> ReplicaLayout<'a> {
    let mut layout = ReplicaLayout::empty(partial);
    let zones = zones(partial);
    let mut slots: TiVec<GroupId, _> = ti_vec![Vec::new(); partial.compiled.groups.len()];
    for (id, node) in partial.nodes.iter_enumerated() {
        for &(group, count) in &node.pods {
            slots[group].push((id, count));
        }
    }
    let mut slots: TiVec<GroupId, _> =
        slots.into_iter().map(|slots| RoundRobinSlots::new(alternate_zones(slots, &zones))).collect();

    // The first slots cover the most nodes. Small workloads need that most, and single pods do not need it at all.
    let turn = |&(_, &PendingShape { workload, .. }): &(ShapeId, &PendingShape)| {
        (layout.replicas[workload] == 1, layout.replicas[workload], workload)
    };
    for (id, shape) in layout.shapes.iter_enumerated().sorted_by_key(turn) {
        for (node, count) in slots[shape.group].take(shape.placed) {
            layout.nodes[node].push((id, count));
        }
    }

    // First over the zones, then with each node as a domain of its own.
    swap::separate(&mut layout, partial, |node| zones[node]);
    swap::separate(&mut layout, partial, |node| node);
    layout
}

/// The zone of each node.
fn zones(partial: &PartialPlan) -> TiVec<NodeId, ZoneId> {
    let mut names = Interner::default();
    let hosts = partial.compiled.problem.hosts.iter().map(|host| host.label(label::ZONE));
    let new = partial.new_nodes().map(|(_, offer)| partial.compiled.choice(offer).label(label::ZONE));
    hosts.chain(new).map(|zone| names.intern(zone)).collect()
}

/// Orders slots so that neighbours are in different zones.
fn alternate_zones(mut slots: Vec<(NodeId, u32)>, zones: &TiSlice<NodeId, ZoneId>) -> Vec<(NodeId, u32)> {
    slots.sort_by_key(|&(node, _)| zones[node]);
    let by_zone = slots.chunk_by(|a, b| zones[a.0] == zones[b.0]);
    by_zone.flat_map(|slots| slots.iter().enumerate()).sorted_by_key(|&(turn, _)| turn).map(|(_, &slot)| slot).collect()
}
