//! Placing the pods that a proposal left out, until none fits any node or any further node.
//!
//! It is plain greed under the full rules: a pod takes room that is there, or else the best [`Bid`] to grow a new node
//! or to buy another.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::amounts::Amounts;
use crate::draft::{Draft, Move, Vacancies};
use crate::order::serve_in_turn;

/// Each round's purchases can undo moves of the round before. Nearly all problems settle in two or three.
const ROUNDS: usize = 24;
/// How many of the latest nodes are considered for a larger type before another is bought.
const GROWN: usize = 6;

/// Completes a ratified draft. `start` is the draft that it began as.
pub(crate) fn mend<'a>(start: &Draft<'a>, mut draft: Draft<'a>, order: &[usize]) -> Draft<'a> {
    if draft.is_complete() {
        return draft;
    }
    for round in 0..=ROUNDS {
        draft = replay(start, draft);
        trim(&mut draft);
        let nodes = draft.nodes.len();
        serve_in_turn(order, |group| serve(&mut draft, group, round < ROUNDS));
        if draft.nodes.len() == nodes {
            break;
        }
    }
    draft
}

/// Makes `draft`'s moves again, with its new nodes there from the start and without those that end up empty.
///
/// A node that was bought late can be a new domain, or bring a DaemonSet pod, that earlier moves did not reckon with.
fn replay<'a>(start: &Draft<'a>, mut draft: Draft<'a>) -> Draft<'a> {
    loop {
        let mut again = start.clone();
        let mut renumbered: Vec<_> = (0..draft.nodes.len()).collect();
        for (node, offer) in draft.bought().filter(|&(node, _)| !draft.nodes[node].pods.is_empty()) {
            renumbered[node] = again.buy(offer);
        }
        for step in &draft.moves {
            again.attempt(Move { node: renumbered[step.node], ..*step });
        }
        if again.bought().all(|(node, _)| !again.nodes[node].pods.is_empty()) {
            return again;
        }
        draft = again;
    }
}

/// Gives each new node the cheapest type that holds the pods that it really got.
fn trim(draft: &mut Draft) {
    for (node, offer) in draft.bought().collect::<Vec<_>>() {
        let load = draft.survey.load(&draft.nodes[node].pods);
        let cheaper = resizings(draft, node, offer, &load).next();
        if let Some(cheaper) = cheaper.filter(|&to| draft.survey.offers[to].price < draft.survey.offers[offer].price) {
            draft.resize(node, cheaper);
        }
    }
}

/// The offers that `node` could become with room for `load`, and no rule the wiser, the cheapest first.
fn resizings(draft: &Draft, node: usize, offer: usize, load: &Amounts) -> impl Iterator<Item = usize> {
    let (survey, node) = (draft.survey, &draft.nodes[node]);
    let current = &survey.offers[offer];
    let mut headroom = draft.headroom.clone();
    headroom.add(&current.draw, 1);
    let serving = survey.offers.iter().enumerate().filter(move |(_, other)| {
        other.draw.fits_in(&headroom)
            && other.available
            && load.fits_in(&other.room)
            && survey.sites[other.site].origin == survey.sites[current.site].origin
            && survey.sites[other.site].place == node.at.place
            && survey.suits(&node.pods, node.site, other.site)
    });
    serving.map(|(index, _)| index)
}

/// Places what it can of one group, and says whether that was anything.
fn serve(draft: &mut Draft, group: usize, may_buy: bool) -> bool {
    let before = draft.left[group];
    if before == 0 {
        return false;
    }
    let mut vacancies = Vacancies::among(draft, group, 0..draft.nodes.len());
    while draft.left[group] > 0 {
        if vacancies.fill_one(draft) {
            continue;
        }
        let mut bids = growths(draft, group);
        if may_buy {
            bids.extend(purchase(draft, group));
        }
        let Some(Bid { node, offer, .. }) = bids.into_iter().min() else { break };
        let node = match node {
            Some(node) => {
                draft.resize(node, offer);
                node
            }
            None => draft.buy(offer),
        };
        draft.attempt(Move { group, node, count: u32::MAX });
        vacancies.add(draft, node);
    }
    draft.left[group] < before
}

/// A way to make room. Less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bid {
    weight: Reverse<i64>,
    liking: Reverse<Option<i64>>,
    nanos_per_pod: i64,
    offer: usize,
    /// The node that grows, unless one is bought.
    node: Option<usize>,
}

impl Bid {
    /// `offer`, for `nanos` more than is paid now, which makes room for `pods` of `group`.
    fn new(draft: &Draft, group: usize, offer: usize, nanos: i64, pods: u32) -> Self {
        let (survey, listed) = (draft.survey, &draft.survey.offers[offer]);
        let liking = Reverse(survey.groups[group].liking(&survey.sites[listed.site]));
        let nanos_per_pod = nanos / i64::from(pods.min(draft.left[group]));
        Self { weight: Reverse(listed.weight), liking, nanos_per_pod, offer, node: None }
    }
}

/// The best further node for `group`.
fn purchase(draft: &mut Draft, index: usize) -> Option<Bid> {
    let survey = draft.survey;
    let group = &survey.groups[index];
    let mut allowances = FxHashMap::default();
    let mut best = None;
    for site in group.sites.ones() {
        let place = survey.sites[site].place;
        let allowed = *allowances
            .entry(place)
            .or_insert_with(|| draft.with_node_in(place, |ledger, at| ledger.allowance(group, at, |_| true)));
        let offers = survey
            .on_sale(site)
            .filter(|(_, offer)| allowed > 0 && offer.draw.fits_in(&draft.headroom) && group.need.fits_in(&offer.room));
        let bids = offers.map(|(offer, listed)| {
            Bid::new(draft, index, offer, listed.price.nanos(), group.need.times_in(&listed.room).min(allowed))
        });
        best = bids.chain(best).min();
    }
    best
}

/// The smallest step up of each of the latest nodes that would accept a pod of `group` if they had room.
fn growths(draft: &Draft, index: usize) -> Vec<Bid> {
    let survey = draft.survey;
    let group = &survey.groups[index];
    let accepting = draft.bought().rev().filter_map(|(node, offer)| {
        let allowed = draft.ledger.allowance(group, draft.nodes[node].at, |_| true);
        (allowed > 0).then_some((node, offer, allowed))
    });
    let grow = |(node, offer, allowed): (usize, usize, u32)| {
        let load = survey.load(&draft.nodes[node].pods);
        let mut more = load.clone();
        more.add(&group.need, 1);
        let larger = resizings(draft, node, offer, &more).find(|&to| group.sites.contains(survey.offers[to].site))?;
        let mut gained = survey.offers[larger].room.clone();
        gained.take(&load, 1);
        let extra = (survey.offers[larger].price - survey.offers[offer].price).nanos();
        let bid = Bid::new(draft, index, larger, extra, group.need.times_in(&gained).min(allowed));
        Some(Bid { node: Some(node), ..bid })
    };
    accepting.take(GROWN).filter_map(grow).collect()
}
