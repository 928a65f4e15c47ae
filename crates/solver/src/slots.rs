//! Dividing room among several kinds of pod that could take it, so that each kind is on as many nodes as possible.

use std::collections::VecDeque;

use itertools::Itertools;

use crate::ids::NodeId;

/// Slots on nodes, taken one from each node in turn.
pub(crate) struct RoundRobinSlots(VecDeque<(NodeId, u32)>);

impl RoundRobinSlots {
    /// `slots` has the number of slots on each node.
    pub(crate) fn new(slots: Vec<(NodeId, u32)>) -> Self {
        Self(slots.into())
    }

    /// The next `count` slots, or as many as are left, by node.
    pub(crate) fn take(&mut self, mut count: u32) -> Vec<(NodeId, u32)> {
        let mut taken = Vec::new();
        while count > 0 && !self.0.is_empty() {
            let nodes = self.0.len().min(count as usize);
            // Several rounds are made in one step, up to the round in which a node runs out.
            let fewest = self.0.iter().take(nodes).map(|&(_, slots)| slots).min().unwrap_or(1);
            let each = (count / nodes as u32).min(fewest);
            for (node, slots) in self.0.drain(..nodes).collect_vec() {
                taken.push((node, each));
                self.0.extend((slots > each).then_some((node, slots - each)));
            }
            count -= each * nodes as u32;
        }
        taken.sort_unstable();
        taken.into_iter().coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect()
    }
}
