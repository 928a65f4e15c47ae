//! Putting a finished draft in the problem's own terms.

use std::collections::BTreeMap;

use itertools::Itertools;
use tenon_model::Shape;

use crate::deal::{Hand, deal};
use crate::draft::Draft;
use crate::survey::Offer;
use crate::{Placement, Plan, PlannedNode, Unschedulable, UnschedulableReason};

/// Deals the draft's room to the workloads, and finds a reason for each pod that gets none.
pub(crate) fn publish(mut draft: Draft) -> Plan {
    let survey = draft.survey;
    let table = deal(&draft);
    // Shapes are slow to compare, so they are sorted once and not for each node.
    let mut ranks = vec![0; table.hands.len()];
    for (rank, hand) in (0..ranks.len()).sorted_by_key(|&hand| table.hands[hand].shape).enumerate() {
        ranks[hand] = rank;
    }
    let pods = |node: usize| {
        let in_order = table.nodes[node].iter().sorted_unstable_by_key(|&&(hand, _)| ranks[hand]);
        in_order.map(|&(hand, count)| (table.hands[hand].shape.clone(), count))
    };

    let nodes = draft.bought().map(|(node, offer)| {
        let Offer { pool, choice, price, .. } = survey.offers[offer];
        PlannedNode { pool, choice, price, pods: pods(node).collect() }
    });
    let nodes = nodes.collect();
    let on_host = |host: usize| pods(host).map(move |(shape, count)| Placement { host, shape, count });
    let placed = (0..survey.hosts.len()).flat_map(on_host).collect();
    Plan { nodes, placed, unschedulable: unschedulable(&mut draft, &table.hands), order: table.order(&draft) }
}

/// The pods that have an obstacle and those that got no room, in order.
fn unschedulable(draft: &mut Draft, hands: &[Hand]) -> Vec<Unschedulable> {
    let obstructed = |(shape, count): &(Shape, u32)| {
        let reason = UnschedulableReason::obstacle(shape.obstacle.as_ref().filter(|_| *count > 0)?);
        Some(Unschedulable { shape: shape.clone(), count: *count, reason })
    };
    let mut all = draft.survey.problem.demand.iter().filter_map(obstructed).collect_vec();
    let mut reasons = BTreeMap::new();
    for hand in hands.iter().filter(|hand| hand.unplaced > 0) {
        let reason = reasons.entry(hand.group).or_insert_with(|| UnschedulableReason::find(draft, hand.group)).clone();
        all.push(Unschedulable { shape: hand.shape.clone(), count: hand.unplaced, reason });
    }
    all.sort_by(|a, b| a.shape.cmp(&b.shape));
    all
}
