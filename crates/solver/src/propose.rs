//! A cheap plan under a simpler picture of the rules.
//!
//! [`allot()`] makes lots, lots that are alike become one item, [`pack`] puts the items on nodes, and the nodes' room
//! is handed back to the lots.

use std::iter::repeat_n;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use crate::allot::{Allotment, Lot, allot};
use crate::counts::add_to;
use crate::draft::{Draft, Move};
use crate::interner::Interner;
use crate::pack::{self, Item, Load};
use crate::slots::Slots;
use crate::survey::{Survey, Test};
use crate::zones::Zones;

/// A plan that the ledger has yet to accept.
pub(crate) struct Proposal {
    /// The offer of each new node.
    pub(crate) offers: Vec<usize>,
    /// Nodes are numbered as in a [`Draft`].
    pub(crate) moves: Vec<Move>,
}

/// Allots and packs the pods.
pub(crate) fn propose(start: &Draft, order: &[usize]) -> Proposal {
    let (proposal, unpacked) = attempt(start.clone(), order);
    let is_spread = |group: usize| start.survey.groups[group].ties.scatters_widely();
    if !unpacked.iter().any(|&(group, _)| is_spread(group)) {
        return proposal;
    }
    // A limit has cut some zones short and not others. Asking for only as many as fit spreads the cut evenly.
    let mut fewer = start.clone();
    for (group, count) in unpacked {
        fewer.left[group] -= count;
    }
    attempt(fewer, order).0
}

/// A proposal for the pods that `draft` has left, and those that the limits kept out of it.
fn attempt(draft: Draft, order: &[usize]) -> (Proposal, Vec<(usize, u32)>) {
    let survey = draft.survey;
    let Allotment { on_hosts: mut moves, lots } = allot(draft, order);
    let (items, lots_of) = itemise(survey, &lots);
    let loads = pack::pack(survey, &items);
    let offers = choose_offers(survey, &items, &loads);

    let mut slots = vec![Vec::new(); items.len()];
    let nodes = loads.iter().flat_map(|load| repeat_n(load, load.times as usize));
    for (node, load) in (survey.hosts.len()..).zip(nodes) {
        for &(item, count) in &load.items {
            slots[item].push((node, count));
        }
    }
    let mut unpacked = Vec::new();
    for (mut slots, lots) in slots.into_iter().map(Slots::new).zip(lots_of) {
        for lot in lots.into_iter().sorted_by_key(|lot| lot.copies) {
            let dealt = slots.deal(lot.copies);
            let missing = lot.copies - dealt.iter().map(|(_, copies)| copies).sum::<u32>();
            for &(group, each) in &lot.pods {
                moves.extend(dealt.iter().map(|&(node, copies)| Move { group, node, count: copies * each }));
                unpacked.extend((missing > 0).then_some((group, missing * each)));
            }
        }
    }
    (Proposal { offers, moves }, unpacked)
}

/// Merges the lots that are the same to the packer, and lists the lots of each item.
fn itemise<'l>(survey: &Survey, lots: &'l [Lot]) -> (Vec<Item>, Vec<Vec<&'l Lot>>) {
    let rules = survey.groups.iter().flat_map(|group| &group.ties.rules);
    let capped: FixedBitSet =
        rules.filter(|rule| rule.local && rule.test != Test::Near).map(|rule| rule.tally).collect();
    let mut kinds = Interner::default();
    let mut lots_of = Vec::new();
    for lot in lots {
        let kind = kinds.intern(item(survey, lot, &capped));
        lots_of.resize(kinds.len(), Vec::new());
        lots_of[kind].push(lot);
    }
    let counted =
        |(kind, lots): (&Item, &Vec<&Lot>)| Item { count: lots.iter().map(|l| l.copies).sum(), ..kind.clone() };
    (kinds.iter().zip(&lots_of).map(counted).collect(), lots_of)
}

/// `lot` as the packer sees it. It marks only the tallies that some pod has `capped`, so that more lots are alike.
fn item(survey: &Survey, lot: &Lot, capped: &FixedBitSet) -> Item {
    let (mut marks, mut caps, mut priority) = (Vec::new(), Vec::new(), i32::MIN);
    for &(group, count) in &lot.pods {
        let group = &survey.groups[group];
        for &tally in group.ties.counted.iter().filter(|&&tally| capped.contains(tally)) {
            add_to(&mut marks, tally, count);
        }
        caps.extend(group.ties.rules.iter().filter(|rule| rule.local).filter_map(|rule| match rule.test {
            Test::Avoid => Some((rule.tally, u32::from(rule.reflexive))),
            // A further node would be empty, so a node's skew is its own count.
            Test::Spread { max_skew, .. } => Some((rule.tally, max_skew)),
            Test::Near => None,
        }));
        // Priority matters only where a limit can leave pods out.
        priority = priority.max(if survey.limits.is_empty() { 0 } else { group.priority });
    }
    Item::new(survey.load(&lot.pods), lot.sites.clone(), marks, caps, priority)
}

/// An offer for each node of `loads`. Equal prices go to the emptiest zone.
fn choose_offers(survey: &Survey, items: &[Item], loads: &[Load]) -> Vec<usize> {
    let by_load = loads.iter().map(|load| equal_offers(survey, items, load)).collect_vec();
    let by_node = loads.iter().zip(&by_load).flat_map(|(load, offers)| repeat_n(&offers[..], load.times as usize));
    Zones::new(survey).balance(&by_node.collect_vec())
}

/// The offers that hold `load` as its own does, at the same price and within the same limits.
fn equal_offers(survey: &Survey, items: &[Item], load: &Load) -> Vec<usize> {
    let packed = &survey.offers[load.offer];
    let need = pack::need_of(items, &load.items);
    let first = survey.offers.partition_point(|offer| offer.price < packed.price);
    let same_price = (first..).zip(&survey.offers[first..]).take_while(|(_, offer)| offer.price == packed.price);
    let serving = same_price.filter(|(_, offer)| {
        offer.available
            && offer.weight == packed.weight
            && offer.draw.fits_in(&packed.draw)
            && need.fits_in(&offer.room)
            && load.items.iter().all(|&(item, _)| items[item].sites.contains(offer.site))
    });
    serving.map(|(index, _)| index).collect()
}
