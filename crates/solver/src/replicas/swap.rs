//! Swapping pods between nodes, so that no workload is all in one zone or on one node where that can be avoided.

use std::cmp::Reverse;
use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::layout::{PodTransfer, ReplicaLayout};
use crate::amounts::Amounts;
use crate::ids::{GroupId, NodeId, OfferId, ShapeId, WorkloadId};
use crate::partial_plan::PartialPlan;

/// How many other nodes are tried for a swap with a node whose domain has all of a workload.
const MAX_PARTNERS: usize = 48;
/// How many nodes are tried in one call of [`separate`].
const MAX_ATTEMPTS: usize = 20_000;
/// The most replicas that one swap moves.
const MAX_MOVED: u32 = 4;

/// Swaps pods between nodes so that fewer workloads are all in one domain. `domain` gives each node's domain.
pub(super) fn separate<D: Eq + Hash>(layout: &mut ReplicaLayout, partial: &PartialPlan, domain: impl Fn(NodeId) -> D) {
    let mut in_domain = FxHashMap::<(WorkloadId, D), u32>::default();
    for (node, pods) in layout.nodes.iter_enumerated() {
        for &(shape, count) in pods {
            *in_domain.entry((layout.shapes[shape].workload, domain(node))).or_default() += count;
        }
    }
    let mut attempts_left = MAX_ATTEMPTS;
    for from in partial.nodes.keys() {
        for (shape, _) in layout.nodes[from].clone() {
            let (group, workload) = (layout.shapes[shape].group, layout.shapes[shape].workload);
            let replicas = layout.replicas[workload];
            if replicas < 2 || in_domain[&(workload, domain(from))] < replicas || !is_movable(partial, group) {
                continue;
            }
            let Some(&(_, here)) = layout.nodes[from].iter().find(|&&(other, _)| other == shape) else { continue };
            let in_source = |workload| in_domain.get(&(workload, domain(from))).copied().unwrap_or(0);
            let partners = partners(partial, from).filter(|&to| domain(to) != domain(from));
            let swap = partners.take(MAX_PARTNERS.min(attempts_left)).find_map(|to| {
                attempts_left -= 1;
                let mut counts = (1..=here.min(replicas / 2).min(MAX_MOVED)).rev();
                counts.find_map(|count| find_swap(layout, partial, PodTransfer { shape, count, from, to }, in_source))
            });
            for transfer in swap.into_iter().flatten() {
                layout.transfer(partial, transfer);
                let workload = layout.shapes[transfer.shape].workload;
                *in_domain.entry((workload, domain(transfer.from))).or_default() -= transfer.count;
                *in_domain.entry((workload, domain(transfer.to))).or_default() += transfer.count;
            }
        }
    }
}

/// The nodes that `node` may swap with, starting after it.
///
/// Hosts swap only with hosts, so that pods that fit the hosts stay off the new nodes.
fn partners(partial: &PartialPlan, node: NodeId) -> impl Iterator<Item = NodeId> {
    let (index, hosts) = (usize::from(node), partial.compiled.hosts.len());
    let (start, end) = if index < hosts { (0, hosts) } else { (hosts, partial.nodes.len()) };
    (index + 1..end).chain(start..index).map(NodeId::from)
}

/// The transfers in the other direction that make room for `wanted`, followed by `wanted`, if that is possible.
///
/// `in_source` gives the number of a workload's pods in the domain that `wanted` leaves.
fn find_swap(
    layout: &ReplicaLayout,
    partial: &PartialPlan,
    wanted @ PodTransfer { from, to, .. }: PodTransfer,
    in_source: impl Fn(WorkloadId) -> u32,
) -> Option<Vec<PodTransfer>> {
    if !may_move(partial, layout.shapes[wanted.shape].group, from, to) {
        return None;
    }
    let requests = |shape: ShapeId| &partial.compiled.groups[layout.shapes[shape].group].requests;
    let mut moved = Amounts::zero(partial.compiled.resources.len());
    moved.add(requests(wanted.shape), wanted.count);
    let returnable = layout.nodes[to].iter().filter_map(|&(shape, count)| {
        // The pods that come back must not bring all of their own workload into one domain.
        let (group, workload) = (layout.shapes[shape].group, layout.shapes[shape].workload);
        let elsewhere = layout.replicas[workload] - in_source(workload);
        let count = if layout.replicas[workload] > 1 { count.min(elsewhere.saturating_sub(1)) } else { count };
        (count > 0 && is_movable(partial, group) && may_move(partial, group, to, from)).then_some((shape, count))
    });
    let returnable = returnable
        .sorted_by_cached_key(|&(shape, _)| Reverse(requests(shape).share_of(&moved).to_bits()))
        .collect_vec();

    // The largest pods come back first. If that fails, the next attempt leaves them out.
    (0..returnable.len().max(1)).find_map(|skipped| {
        let (mut here, mut there) = (layout.rooms[from].clone(), layout.rooms[to].clone());
        here.add(&moved, 1);
        let mut transfers = Vec::new();
        for &(shape, most) in &returnable[skipped..] {
            let mut count = 0;
            while count < most && !moved.fits_in(&there) && requests(shape).fits_in(&here) {
                here.subtract(requests(shape), 1);
                there.add(requests(shape), 1);
                count += 1;
            }
            transfers.extend((count > 0).then_some(PodTransfer { shape, count, from: to, to: from }));
        }
        let stays_used = !transfers.is_empty() || layout.nodes[from] != [(wanted.shape, wanted.count)];
        if !moved.fits_in(&there) || !stays_used {
            return None;
        }
        there.subtract(&moved, 1);
        transfers.push(wanted);
        (!opens_room(partial, from, &here) && !opens_room(partial, to, &there)).then_some(transfers)
    })
}

/// Whether `room` on `node` would fit a pod that the plan reports as unschedulable, and that did not fit there before.
fn opens_room(partial: &PartialPlan, node: NodeId, room: &Amounts) -> bool {
    let mut unplaced = partial.compiled.groups.iter().zip(&partial.unplaced).filter(|&(_, &count)| count > 0);
    unplaced.any(|(group, _)| group.requests.fits_in(room) && !group.requests.fits_in(&partial.nodes[node].room))
}

/// Whether no per-node rule involves the pods of `group`, so that they can move within a topology class.
fn is_movable(PartialPlan { compiled, .. }: &PartialPlan, group: GroupId) -> bool {
    !compiled.groups[group].inter_pod.counters().any(|counter| compiled.registry.counters[counter].is_per_node())
}

/// Whether `to` is at least as good as `from` for a movable pod of `group`, in its rules, its score and the weight.
fn may_move(partial: &PartialPlan, group: GroupId, from: NodeId, to: NodeId) -> bool {
    let (compiled, from, to) = (partial.compiled, &partial.nodes[from], &partial.nodes[to]);
    let weight = |offer: Option<OfferId>| offer.map(|offer| compiled.offers[offer].weight);
    let counters = compiled.groups[group].inter_pod.counters();
    !to.closed
        && weight(to.offer) >= weight(from.offer)
        && compiled.scores_no_lower(&[(group, 1)], from.profile, to.profile)
        && compiled.look_the_same(counters, from.position.topology, to.position.topology)
}
