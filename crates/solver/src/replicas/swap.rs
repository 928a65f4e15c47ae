//! Swapping pods between nodes, so that fewer replicas are above their caps. It costs nothing.

use std::cmp::Reverse;

use itertools::Itertools;
use typed_index_collections::TiSlice;

use super::caps::{DomainCaps, NodeDomains};
use super::layout::{PodTransfer, ReplicaLayout};
use crate::amounts::Amounts;
use crate::counts::count_of;
use crate::ids::{GroupId, NodeId, OfferId, ShapeId, WorkloadId};
use crate::partial_plan::PartialPlan;

/// How many other nodes are tried for one swap.
const MAX_PARTNERS: usize = 48;
/// The most replicas that one swap moves.
const MAX_MOVED: u32 = 4;

/// Swaps pods between nodes so that domains keep to `caps`, which count the replicas of `layout`.
pub(crate) struct ReplicaSwapper<'s, 'a> {
    pub(crate) layout: &'s mut ReplicaLayout<'a>,
    pub(crate) partial: &'s PartialPlan<'a>,
    pub(crate) caps: &'s mut DomainCaps,
    pub(crate) domains: &'s TiSlice<NodeId, NodeDomains>,
    /// How many more pairs of nodes may be tried.
    pub(crate) attempts_left: usize,
}

impl ReplicaSwapper<'_, '_> {
    /// Moves replicas off each of the nodes that `pods` list, while one of its domains has too many of them.
    pub(crate) fn relieve(&mut self, pods: impl IntoIterator<Item = (NodeId, ShapeId)>) {
        for (from, shape) in pods {
            while let Some(transfers) = self.find(from, shape) {
                for transfer @ PodTransfer { shape, count, from, to } in transfers {
                    self.layout.transfer(self.partial, transfer);
                    let workload = self.layout.shapes[shape].workload;
                    self.caps.remove(workload, self.domains[from], count);
                    self.caps.add(workload, self.domains[to], count);
                }
            }
        }
    }

    /// A swap that takes pods of `shape` on `from` out of a domain that has too many.
    fn find(&mut self, from: NodeId, shape: ShapeId) -> Option<Vec<PodTransfer>> {
        let (layout, partial, caps, domains) = (&*self.layout, self.partial, &*self.caps, self.domains);
        let (group, workload) = (layout.shapes[shape].group, layout.shapes[shape].workload);
        let overfull = caps.overfull(workload, domains[from]);
        if overfull == NodeDomains::default() || !is_movable(partial, group) {
            return None;
        }
        let here = Some(count_of(&layout.nodes[from], shape)).filter(|&here| here > 0)?;
        let most = here.min(layout.replicas[workload].max(2) / 2).min(MAX_MOVED);
        let leaves_one = |&to: &NodeId| overfull.iter().zip(domains[to]).any(|(&it, new)| it.is_some() && it != new);
        partners(partial, from).filter(leaves_one).take(MAX_PARTNERS.min(self.attempts_left)).find_map(|to| {
            self.attempts_left -= 1;
            let room_back = |workload| caps.room(workload, domains[to], domains[from]);
            let mut counts = (1..=most.min(caps.room(workload, domains[from], domains[to]))).rev();
            counts.find_map(|count| find_swap(layout, partial, PodTransfer { shape, count, from, to }, room_back))
        })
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
/// `room_back` says how many of a workload's replicas may go in that direction.
fn find_swap(
    layout: &ReplicaLayout,
    partial: &PartialPlan,
    wanted @ PodTransfer { from, to, .. }: PodTransfer,
    room_back: impl Fn(WorkloadId) -> u32,
) -> Option<Vec<PodTransfer>> {
    if !may_move(partial, layout.shapes[wanted.shape].group, from, to) {
        return None;
    }
    let requests = |shape: ShapeId| &partial.compiled.groups[layout.shapes[shape].group].requests;
    let mut moved = Amounts::zero(partial.compiled.resources.len());
    moved.add(requests(wanted.shape), wanted.count);
    let returnable = layout.nodes[to].iter().filter_map(|&(shape, count)| {
        let (group, count) = (layout.shapes[shape].group, count.min(room_back(layout.shapes[shape].workload)));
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
