//! Handing the room that each group got to its workloads, so that replicas end up apart.
//!
//! Seating skips the scheduler's own soft spread, so the plan does that job. No node is bought or changed for it.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenon_model::{Labelled, Shape, label};

use crate::Placement;
use crate::amounts::Amounts;
use crate::draft::{Draft, Move, add_to};
use crate::interner::Interner;
use crate::survey::Test;

/// How many other nodes are asked to trade with one that has all of a workload.
const PARTNERS: usize = 48;
/// How many such offers one plan may make in all.
const TRADES: usize = 20_000;
/// The most replicas that one trade moves.
const MOVED: u32 = 4;

/// Slots on nodes, dealt one from each node in turn.
pub(crate) struct Round(VecDeque<(usize, u32)>);

impl Round {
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
    rooms: Vec<Amounts>,
    /// By workload, its placed pods.
    replicas: Vec<u32>,
    /// By group, the nodes that got pods of it in a trade.
    traded_to: Vec<Vec<usize>>,
}

/// Turns a draft's groups back into shapes.
pub(crate) fn deal<'a>(draft: &Draft<'a>) -> Table<'a> {
    let survey = draft.survey;
    let (mut workloads, mut hands, mut replicas) = (Interner::default(), Vec::new(), Vec::new());
    for (index, group) in survey.groups.iter().enumerate() {
        let mut slots = group.count - draft.left[index];
        for &(shape, count) in &group.shapes {
            let (placed, workload) = (count.min(slots), workloads.intern(&shape.workload));
            slots -= placed;
            replicas.resize(workloads.len(), 0);
            replicas[workload] += placed;
            hands.push(Hand { shape, group: index, unplaced: count - placed, placed, workload });
        }
    }

    let mut names = Interner::default();
    let hosts = survey.problem.hosts.iter().map(|host| host.label(label::ZONE));
    let bought = draft.bought().map(|(_, offer)| survey.choice(offer).label(label::ZONE));
    let zones = hosts.chain(bought).map(|zone| names.intern(zone)).collect_vec();
    let mut slots = vec![Vec::new(); survey.groups.len()];
    for (index, node) in draft.nodes.iter().enumerate() {
        for &(group, count) in &node.pods {
            slots[group].push((index, count));
        }
    }
    let mut rounds = slots.into_iter().map(|slots| Round::new(alternate(slots, &zones))).collect_vec();

    // The first turns reach the most nodes, which small workloads need most and lone pods not at all.
    let mut nodes = vec![Vec::new(); draft.nodes.len()];
    let urgency = |(_, hand): &(usize, &Hand)| (replicas[hand.workload] == 1, replicas[hand.workload], hand.workload);
    for (index, hand) in hands.iter().enumerate().sorted_by_key(urgency) {
        for (node, count) in rounds[hand.group].deal(hand.placed) {
            nodes[node].push((index, count));
        }
    }

    let rooms = draft.nodes.iter().map(|node| node.room.clone()).collect();
    let mut table = Table { hands, nodes, rooms, replicas, traded_to: vec![Vec::new(); survey.groups.len()] };
    table.scatter(draft, &zones);
    table.scatter(draft, &(0..zones.len()).collect_vec());
    table
}

/// Orders slots so that neighbours are in different zones.
fn alternate(mut slots: Vec<(usize, u32)>, zones: &[usize]) -> Vec<(usize, u32)> {
    slots.sort_by_key(|&(node, _)| zones[node]);
    let by_zone = slots.chunk_by(|a, b| zones[a.0] == zones[b.0]);
    by_zone.flat_map(|slots| slots.iter().enumerate()).sorted_by_key(|&(turn, _)| turn).map(|(_, &slot)| slot).collect()
}

/// Pods of one hand leaving one node for another.
#[derive(Clone, Copy)]
struct Transfer {
    hand: usize,
    count: u32,
    from: usize,
    to: usize,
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

    /// Trades pods between nodes so that fewer workloads are wholly in one of `domains`, which lists each node's.
    fn scatter(&mut self, draft: &Draft, domains: &[usize]) {
        let mut present = FxHashMap::<(usize, usize), u32>::default();
        for (node, pods) in self.nodes.iter().enumerate() {
            for &(hand, count) in pods {
                *present.entry((self.hands[hand].workload, domains[node])).or_default() += count;
            }
        }
        let (hosts, mut budget) = (draft.survey.hosts.len(), TRADES);
        for from in 0..self.nodes.len() {
            // Hosts trade with hosts, so that what fitted them stays off the new nodes.
            let (start, end) = if from < hosts { (0, hosts) } else { (hosts, self.nodes.len()) };
            for (hand, _) in self.nodes[from].clone() {
                let workload = self.hands[hand].workload;
                let replicas = self.replicas[workload];
                if replicas < 2 || present[&(workload, domains[from])] < replicas || !self.is_loose(draft, hand) {
                    continue;
                }
                let Some(&(_, here)) = self.nodes[from].iter().find(|&&(other, _)| other == hand) else { continue };
                let partners = (from + 1..end).chain(start..from).filter(|&to| domains[to] != domains[from]);
                let trade = partners.take(PARTNERS.min(budget)).find_map(|to| {
                    budget -= 1;
                    let mut counts = (1..=here.min(replicas / 2).min(MOVED)).rev();
                    counts.find_map(|count| self.trade(draft, Transfer { hand, count, from, to }, domains, &present))
                });
                for Transfer { hand, count, from, to } in trade.into_iter().flatten() {
                    let Hand { group, workload, .. } = self.hands[hand];
                    self.nodes[from].iter_mut().filter(|(it, _)| *it == hand).for_each(|(_, here)| *here -= count);
                    self.nodes[from].retain(|&(_, here)| here > 0);
                    add_to(&mut self.nodes[to], hand, count);
                    self.traded_to[group].push(to);
                    *present.entry((workload, domains[from])).or_default() -= count;
                    *present.entry((workload, domains[to])).or_default() += count;
                    (self.rooms[from], self.rooms[to]) = (self.room(draft, from), self.room(draft, to));
                }
            }
        }
    }

    /// What is left on `node` with the pods that it has now.
    fn room(&self, draft: &Draft, node: usize) -> Amounts {
        let survey = draft.survey;
        let mut room = draft.nodes[node].room.clone();
        room.add(&survey.load(&draft.nodes[node].pods), 1);
        for &(hand, count) in &self.nodes[node] {
            room.take(&survey.groups[self.hands[hand].group].need, count);
        }
        room
    }

    /// `wanted`, after the transfers the other way that make room for it, if there are such.
    fn trade(
        &self,
        draft: &Draft,
        wanted @ Transfer { from, to, .. }: Transfer,
        domains: &[usize],
        present: &FxHashMap<(usize, usize), u32>,
    ) -> Option<Vec<Transfer>> {
        if !self.may_go(draft, wanted.hand, from, to) {
            return None;
        }
        let need = |hand: usize| &draft.survey.groups[self.hands[hand].group].need;
        let mut load = Amounts::zero(draft.survey.resources.len());
        load.add(need(wanted.hand), wanted.count);
        let spare = self.nodes[to].iter().filter_map(|&(hand, count)| {
            // What comes back must not complete its own workload here.
            let workload = self.hands[hand].workload;
            let elsewhere = self.replicas[workload] - present.get(&(workload, domains[from])).unwrap_or(&0);
            let count = if self.replicas[workload] > 1 { count.min(elsewhere.saturating_sub(1)) } else { count };
            (count > 0 && self.is_loose(draft, hand) && self.may_go(draft, hand, to, from)).then_some((hand, count))
        });
        let spare = spare.sorted_by_cached_key(|&(hand, _)| !need(hand).share_of(&load).to_bits()).collect_vec();

        (0..spare.len().max(1)).find_map(|skipped| {
            let (mut here, mut there) = (self.rooms[from].clone(), self.rooms[to].clone());
            here.add(&load, 1);
            let mut transfers = Vec::new();
            for &(hand, most) in &spare[skipped..] {
                let mut count = 0;
                while count < most && !load.fits_in(&there) && need(hand).fits_in(&here) {
                    here.take(need(hand), 1);
                    there.add(need(hand), 1);
                    count += 1;
                }
                transfers.extend((count > 0).then_some(Transfer { hand, count, from: to, to: from }));
            }
            let stays_used = !transfers.is_empty() || self.nodes[from] != [(wanted.hand, wanted.count)];
            if !load.fits_in(&there) || !stays_used {
                return None;
            }
            there.take(&load, 1);
            transfers.push(wanted);
            (!self.opens_room(draft, from, &here) && !self.opens_room(draft, to, &there)).then_some(transfers)
        })
    }

    /// Whether `room` on `node` could take a pod that the plan calls unschedulable, and that the draft's could not.
    fn opens_room(&self, draft: &Draft, node: usize, room: &Amounts) -> bool {
        let mut waiting = draft.survey.groups.iter().zip(&draft.left).filter(|&(_, &left)| left > 0);
        waiting.any(|(group, _)| group.need.fits_in(room) && !group.need.fits_in(&draft.nodes[node].room))
    }

    /// Whether no rule cares which node of a place the pods of `hand` are on.
    fn is_loose(&self, draft: &Draft, hand: usize) -> bool {
        let survey = draft.survey;
        !survey.groups[self.hands[hand].group].ties.tallies().any(|tally| survey.rulebook.tallies[tally].is_local())
    }

    /// Whether a loose pod is as well off on `to` as on `from`, and in a pool of the same weight.
    fn may_go(&self, draft: &Draft, hand: usize, from: usize, to: usize) -> bool {
        let (survey, group, from, to) = (draft.survey, self.hands[hand].group, &draft.nodes[from], &draft.nodes[to]);
        let weight = |offer: Option<usize>| offer.map(|offer| survey.offers[offer].weight);
        !to.closed
            && weight(to.offer) >= weight(from.offer)
            && survey.suits(&[(group, 1)], from.site, to.site)
            && survey.alike(survey.groups[group].ties.tallies(), from.at.place, to.at.place)
    }
}
