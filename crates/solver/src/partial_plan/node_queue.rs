//! Placing pods on the nodes that a partial plan has already.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::state::{Assignment, PartialPlan};
use crate::compile::PodRule;
use crate::counts::count_of;
use crate::ids::{GroupId, NodeId, TopologyId};

/// How well a node suits a pod, ignoring multi-node rules. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct NodeRank {
    penalty: u64,
    score: Reverse<Option<i64>>,
    spread_count: u32,
    slack: i64,
    node: NodeId,
}

/// The nodes that have room for one group, the most suitable first.
pub(crate) struct NodeQueue {
    group: GroupId,
    /// The group has affinity by hostname.
    joins_others: bool,
    /// One queue for each topology class, because a multi-node rule accepts or rejects all of its nodes together.
    queues: BTreeMap<TopologyId, BinaryHeap<Reverse<NodeRank>>>,
}

impl NodeQueue {
    /// Those of `nodes` that have room for `group`.
    pub(crate) fn new(partial: &PartialPlan, group: GroupId, nodes: impl Iterator<Item = NodeId>) -> Self {
        let joins_others = partial.compiled.groups[group].inter_pod.rules.iter().any(PodRule::is_same_node_affinity);
        let mut queue = Self { group, joins_others, queues: BTreeMap::new() };
        for node in nodes {
            queue.add(partial, node);
        }
        queue
    }

    /// Adds the node `id`, if it has room.
    pub(crate) fn add(&mut self, partial: &PartialPlan, id: NodeId) {
        if !partial.has_room(self.group, id) {
            return;
        }
        let (group, node) = (&partial.compiled.groups[self.group], &partial.nodes[id]);
        // The tightest fit keeps large gaps for large pods. Pods with affinity by hostname take the loosest fit, and
        // are spread over the nodes that they may join.
        let tightness = group.requests.share_of(&node.room).to_bits() as i64;
        let (own_pods, slack) =
            if self.joins_others { (count_of(&node.pods, self.group), tightness) } else { (0, -tightness) };
        let rank = NodeRank {
            penalty: partial.counts.penalty(group, node.position, PodRule::is_per_node),
            score: Reverse(group.score(&partial.compiled.profiles[node.profile])),
            spread_count: partial.counts.spread_count(group, node.position, PodRule::is_per_node) + own_pods,
            slack,
            node: id,
        };
        self.queues.entry(node.position.topology).or_default().push(Reverse(rank));
    }

    /// Puts some of the group's unplaced pods on the most suitable node that accepts them. Returns whether one did.
    pub(crate) fn assign_to_best(&mut self, partial: &mut PartialPlan) -> bool {
        let group = &partial.compiled.groups[self.group];
        let mut best = None;
        for (&topology, queue) in &mut self.queues {
            while let Some(&Reverse(rank)) = queue.peek() {
                let (counts, at) = (&partial.counts, partial.nodes[rank.node].position);
                if counts.allowed_pods(group, at, PodRule::is_multi_node) == 0 {
                    break;
                }
                if partial.allowed_pods(self.group, rank.node) > 0 {
                    let penalty = rank.penalty + counts.penalty(group, at, PodRule::is_multi_node);
                    let spread_count = counts.spread_count(group, at, PodRule::is_multi_node);
                    let candidate = (penalty, rank.score, spread_count, rank, topology);
                    best = Some(best.map_or(candidate, |best| candidate.min(best)));
                    break;
                }
                queue.pop();
            }
        }
        let Some((.., NodeRank { node, .. }, topology)) = best else { return false };
        self.queues.get_mut(&topology).and_then(BinaryHeap::pop);
        let one_at_a_time = self.joins_others || group.inter_pod.rules.iter().any(PodRule::separates_replicas);
        partial.try_assign(Assignment { group: self.group, node, count: if one_at_a_time { 1 } else { u32::MAX } });
        self.add(partial, node);
        true
    }
}
