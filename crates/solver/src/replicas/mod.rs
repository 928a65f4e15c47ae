//! Dividing each group's room among its workloads, so that the replicas of each end up on different nodes and zones.
//!
//! tenon binds these pods itself, which skips the scheduler's default soft spread, so the plan does that job. No node
//! is bought or changed for it.
//!
//! Each group's slots are handed out round-robin over the nodes and zones, which gives a [`layout`]. A workload that is
//! still all in one zone or on one node then tries to [`swap`] some of its pods with those of another node. [`caps`]
//! counts the replicas for that, and for `resilience`, which has tighter caps.

mod caps;
mod layout;
mod swap;

pub(crate) use caps::{DomainCaps, NodeDomains};
use itertools::Itertools;
pub(crate) use layout::{PendingShape, ReplicaLayout};
pub(crate) use swap::ReplicaSwapper;
use tenon_model::{Labelled, ReplicaCap, label};
use typed_index_collections::{TiSlice, TiVec, ti_vec};

use crate::ids::{DomainId, GroupId, NodeId, ShapeId};
use crate::interner::Interner;
use crate::partial_plan::PartialPlan;
use crate::slots::RoundRobinSlots;

/// How many pairs of nodes are tried for swaps, for the zones and again for the nodes.
const MAX_ATTEMPTS: usize = 20_000;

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

    separate(&mut layout, partial, |node| [None, None, Some(zones[node])]);
    separate(&mut layout, partial, |node| [Some(usize::from(node).into()), None, None]);
    layout
}

/// Swaps pods between nodes so that fewer workloads are all in one of the domains that `domains_of` gives.
fn separate<'a>(layout: &mut ReplicaLayout<'a>, partial: &PartialPlan<'a>, domains_of: impl Fn(NodeId) -> NodeDomains) {
    let all_but_one = |&replicas: &u32| {
        [if replicas < 2 { ReplicaCap::NONE } else { ReplicaCap { replicas, most: replicas - 1 } }; 3]
    };
    let mut caps = DomainCaps::new(layout.replicas.iter().map(all_but_one).collect());
    let domains: TiVec<_, _> = partial.nodes.keys().map(domains_of).collect();
    layout.count_in(&mut caps, &domains);
    let pods = layout.placements().map(|(node, shape, _)| (node, shape)).collect_vec();
    ReplicaSwapper { layout, partial, caps: &mut caps, domains: &domains, attempts_left: MAX_ATTEMPTS }.relieve(pods);
}

/// The zone of each node.
fn zones(partial: &PartialPlan) -> TiVec<NodeId, DomainId> {
    let mut names = Interner::default();
    let hosts = partial.compiled.problem.hosts.iter().map(|host| host.label(label::ZONE));
    let new = partial.new_nodes().map(|(_, offer)| partial.compiled.choice(offer).label(label::ZONE));
    hosts.chain(new).map(|zone| names.intern(zone)).collect()
}

/// Orders slots so that neighbours are in different zones.
fn alternate_zones(mut slots: Vec<(NodeId, u32)>, zones: &TiSlice<NodeId, DomainId>) -> Vec<(NodeId, u32)> {
    slots.sort_by_key(|&(node, _)| zones[node]);
    let by_zone = slots.chunk_by(|a, b| zones[a.0] == zones[b.0]);
    by_zone.flat_map(|slots| slots.iter().enumerate()).sorted_by_key(|&(turn, _)| turn).map(|(_, &slot)| slot).collect()
}
