//! Turning a finished [`PartialPlan`] into a [`Plan`], which has shapes, pools and choices in place of IDs.

use std::collections::BTreeMap;

use itertools::Itertools;
use tenon_model::{Price, Shape};
use typed_index_collections::{TiVec, ti_vec};

use crate::diagnose::diagnose;
use crate::ids::{NodeId, ShapeId};
use crate::partial_plan::PartialPlan;
use crate::plan::{Placement, Plan, PlannedNode, Unschedulable};
use crate::reason::UnschedulableReason;
use crate::replicas::ReplicaLayout;

/// The plan that has the pods where `layout` puts them, and a reason for each pod that has no room.
pub(crate) fn to_plan(mut partial: PartialPlan, layout: &ReplicaLayout) -> Plan {
    let compiled = partial.compiled;
    // Shapes are slow to compare, so they are sorted once and not for each node.
    let mut ranks: TiVec<ShapeId, _> = ti_vec![0; layout.shapes.len()];
    for (rank, shape) in layout.shapes.keys().sorted_by_key(|&shape| layout.shapes[shape].shape).enumerate() {
        ranks[shape] = rank;
    }
    let pods = |node: NodeId| {
        let in_order = layout.nodes[node].iter().sorted_unstable_by_key(|&&(shape, _)| ranks[shape]);
        in_order.map(|&(shape, count)| (layout.shapes[shape].shape.clone(), count))
    };

    let nodes = partial.new_nodes().map(|(node, offer)| {
        let (pool, choice) = (compiled.offers[offer].pool, compiled.offers[offer].choice());
        let price = compiled.price(offer, &layout.requests(compiled, &layout.nodes[node]));
        PlannedNode { pool, choice, price, pods: pods(node).collect() }
    });
    let nodes = nodes.collect();
    let on_host = |host: NodeId| pods(host).map(move |(shape, count)| Placement { host: host.into(), shape, count });
    let placed = compiled.hosts.keys().flat_map(on_host).collect();
    let (unschedulable, order) = (unschedulable(&mut partial, layout), layout.binding_order(&partial));
    Plan { nodes, placed, unschedulable, order, premium: Price::ZERO }
}

/// The pods that have an obstacle and those that got no room, sorted by shape.
fn unschedulable(partial: &mut PartialPlan, layout: &ReplicaLayout) -> Vec<Unschedulable> {
    let obstructed = |(shape, count): &(Shape, u32)| {
        let reason = UnschedulableReason::obstacle(shape.obstacle.as_ref().filter(|_| *count > 0)?);
        Some(Unschedulable { shape: shape.clone(), count: *count, reason })
    };
    let mut all = partial.compiled.problem.demand.iter().filter_map(obstructed).collect_vec();
    let mut reasons = BTreeMap::new();
    for pending in layout.shapes.iter().filter(|pending| pending.unplaced > 0) {
        let reason = reasons.entry(pending.group).or_insert_with(|| diagnose(partial, pending.group)).clone();
        all.push(Unschedulable { shape: pending.shape.clone(), count: pending.unplaced, reason });
    }
    all.sort_by(|a, b| a.shape.cmp(&b.shape));
    all
}
