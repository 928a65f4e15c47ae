//! Sharing out room that several kinds of pod could take, so that each kind reaches as many nodes as it can.

use std::collections::VecDeque;

use itertools::Itertools;

/// Slots on nodes, dealt one from each node in turn.
pub(crate) struct Slots(VecDeque<(usize, u32)>);

impl Slots {
    /// So many slots on each of these nodes.
    pub(crate) fn new(slots: Vec<(usize, u32)>) -> Self {
        Self(slots.into())
    }

    /// The next `count` slots, or as many as are left, by node.
    pub(crate) fn deal(&mut self, mut count: u32) -> Vec<(usize, u32)> {
        let mut dealt = Vec::new();
        while count > 0 && !self.0.is_empty() {
            let nodes = self.0.len().min(count as usize);
            // Whole turns that empty no node early are made at once.
            let shallowest = self.0.iter().take(nodes).map(|&(_, slots)| slots).min().unwrap_or(1);
            let each = (count / nodes as u32).min(shallowest);
            for (node, slots) in self.0.drain(..nodes).collect_vec() {
                dealt.push((node, each));
                self.0.extend((slots > each).then_some((node, slots - each)));
            }
            count -= each * nodes as u32;
        }
        dealt.sort_unstable();
        dealt.into_iter().coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect()
    }
}
