//! Handing the room that each group got to its workloads, so that replicas end up apart.
//!
//! Seating skips the scheduler's own soft spread, so the plan does that job. No node is bought or changed for it.
//!
//! Each group's slots are dealt round the nodes and zones. A workload that still ends up in one zone or on one node
//! then tries to [`trade`] some of its pods away.

mod trade;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use tenon_model::{Labelled, Shape, label};

use crate::Placement;
use crate::amounts::Amounts;
use crate::draft::{Draft, Move};
use crate::interner::Interner;
use crate::slots::Slots;
use crate::survey::Test;

/// The pending pods of one shape.
pub(crate) struct Hand<'a> {
    pub(crate) shape: &'a Shape,
    pub(crate) group: usize,
    /// How many got no slot.
    pub(crate) unplaced: u32,
    placed: u32,
    workload: usize,
}

/// Which pods are on which node.
pub(crate) struct Table<'a> {
    pub(crate) hands: Vec<Hand<'a>>,
    /// By node, how many pods of each hand.
    pub(crate) nodes: Vec<Vec<(usize, u32)>>,
    /// By node, what is left.
    rooms: Vec<Amounts>,
    /// By workload, its placed pods.
    replicas: Vec<u32>,
    /// By group, the nodes that got pods of it in a trade.
    traded_to: Vec<Vec<usize>>,
}

/// Turns a draft's groups back into shapes.
pub(crate) fn deal<'a>(draft: &Draft<'a>) -> Table<'a> {
    let survey = draft.survey;
    let (hands, replicas) = hands(draft);
    let zones = zones(draft);
    let mut slots = vec![Vec::new(); survey.groups.len()];
    for (index, node) in draft.nodes.iter().enumerate() {
        for &(group, count) in &node.pods {
            slots[group].push((index, count));
        }
    }
    let mut slots = slots.into_iter().map(|slots| Slots::new(alternate(slots, &zones))).collect_vec();

    // The first turns reach the most nodes, which small workloads need most and lone pods not at all.
    let mut nodes = vec![Vec::new(); draft.nodes.len()];
    let urgency = |(_, hand): &(usize, &Hand)| (replicas[hand.workload] == 1, replicas[hand.workload], hand.workload);
    for (index, hand) in hands.iter().enumerate().sorted_by_key(urgency) {
        for (node, count) in slots[hand.group].deal(hand.placed) {
            nodes[node].push((index, count));
        }
    }

    let rooms = draft.nodes.iter().map(|node| node.room.clone()).collect();
    let mut table = Table { hands, nodes, rooms, replicas, traded_to: vec![Vec::new(); survey.groups.len()] };
    // First over the zones, then with each node as a domain of its own.
    table.scatter(draft, &zones);
    table.scatter(draft, &(0..zones.len()).collect_vec());
    table
}

/// A hand for each pending shape, and by workload how many pods are placed.
fn hands<'a>(draft: &Draft<'a>) -> (Vec<Hand<'a>>, Vec<u32>) {
    let (mut workloads, mut hands, mut replicas) = (Interner::default(), Vec::new(), Vec::new());
    for (index, group) in draft.survey.groups.iter().enumerate() {
        let mut slots = group.count - draft.left[index];
        for &(shape, count) in &group.shapes {
            let (placed, workload) = (count.min(slots), workloads.intern(&shape.workload));
            slots -= placed;
            replicas.resize(workloads.len(), 0);
            replicas[workload] += placed;
            hands.push(Hand { shape, group: index, unplaced: count - placed, placed, workload });
        }
    }
    (hands, replicas)
}

/// By node, a number for its zone.
fn zones(draft: &Draft) -> Vec<usize> {
    let mut names = Interner::default();
    let hosts = draft.survey.problem.hosts.iter().map(|host| host.label(label::ZONE));
    let bought = draft.bought().map(|(_, offer)| draft.survey.choice(offer).label(label::ZONE));
    hosts.chain(bought).map(|zone| names.intern(zone)).collect()
}

/// Orders slots so that neighbours are in different zones.
fn alternate(mut slots: Vec<(usize, u32)>, zones: &[usize]) -> Vec<(usize, u32)> {
    slots.sort_by_key(|&(node, _)| zones[node]);
    let by_zone = slots.chunk_by(|a, b| zones[a.0] == zones[b.0]);
    by_zone.flat_map(|slots| slots.iter().enumerate()).sorted_by_key(|&(turn, _)| turn).map(|(_, &slot)| slot).collect()
}

impl Table<'_> {
    /// The draft's moves whose order matters, as they stand after the trades.
    pub(crate) fn order(&self, draft: &Draft) -> Vec<Placement> {
        let survey = draft.survey;
        let rules = survey.groups.iter().flat_map(|group| &group.ties.rules);
        let read: FixedBitSet = rules.filter(|it| it.is_hard() && it.test != Test::Avoid).map(|it| it.tally).collect();
        let matters = survey.groups.iter().map(|it| it.ties.tallies().any(|tally| read.contains(tally))).collect_vec();
        let mut unlisted = self.nodes.clone();
        let mut order = Vec::new();
        for &Move { group, node, mut count } in draft.moves.iter().filter(|step| matters[step.group]) {
            // A pod that was traded away is on a node that no rule can tell from this one.
            let place = |node: usize| draft.nodes[node].at.place;
            let alike = |&to: &usize| survey.alike(survey.groups[group].ties.tallies(), place(node), place(to));
            for host in std::iter::once(node).chain(self.traded_to[group].iter().copied().filter(alike)) {
                for (hand, here) in unlisted[host].iter_mut().filter(|(hand, _)| self.hands[*hand].group == group) {
                    let (shape, listed) = (self.hands[*hand].shape, count.min(*here));
                    (count, *here) = (count - listed, *here - listed);
                    order.extend((listed > 0).then(|| Placement { host, shape: shape.clone(), count: listed }));
                }
            }
        }
        order
    }
}
