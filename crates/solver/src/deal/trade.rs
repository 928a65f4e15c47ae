//! Swapping pods between nodes, so that no workload is wholly in one zone or on one node where that can be helped.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Table;
use crate::amounts::Amounts;
use crate::counts::add_to;
use crate::draft::Draft;

/// How many other nodes are asked to trade with one that has all of a workload.
const PARTNERS: usize = 48;
/// How many such offers one plan may make in all.
const TRADES: usize = 20_000;
/// The most replicas that one trade moves.
const MOVED: u32 = 4;

/// By workload and domain, how many pods are there.
type Presence = FxHashMap<(usize, usize), u32>;

/// Pods of one hand leaving one node for another.
#[derive(Clone, Copy)]
struct Transfer {
    hand: usize,
    count: u32,
    from: usize,
    to: usize,
}

impl Table<'_> {
    /// Trades pods between nodes so that fewer workloads are wholly in one of `domains`, which lists each node's.
    pub(super) fn scatter(&mut self, draft: &Draft, domains: &[usize]) {
        let mut present = Presence::default();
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
                for transfer in trade.into_iter().flatten() {
                    self.make(draft, transfer);
                    let workload = self.hands[transfer.hand].workload;
                    *present.entry((workload, domains[transfer.from])).or_default() -= transfer.count;
                    *present.entry((workload, domains[transfer.to])).or_default() += transfer.count;
                }
            }
        }
    }

    fn make(&mut self, draft: &Draft, Transfer { hand, count, from, to }: Transfer) {
        self.nodes[from].iter_mut().filter(|(it, _)| *it == hand).for_each(|(_, here)| *here -= count);
        self.nodes[from].retain(|&(_, here)| here > 0);
        add_to(&mut self.nodes[to], hand, count);
        self.traded_to[self.hands[hand].group].push(to);
        (self.rooms[from], self.rooms[to]) = (self.room(draft, from), self.room(draft, to));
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
        present: &Presence,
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
        let spare =
            spare.sorted_by_cached_key(|&(hand, _)| Reverse(need(hand).share_of(&load).to_bits())).collect_vec();

        // The largest pods come back first. Where that fails, it is tried without them.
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
