//! A plan in the making: the nodes, the pods that are on them so far, and what the scheduler would accept next.
//!
//! The draft keeps track of room and limits, and its [`ledger`] of the rules between pods.

mod ledger;
mod vacancies;

pub(crate) use ledger::{Ledger, Position};
use rustc_hash::FxHashMap;
use tenon_model::{Labelled, label};
pub(crate) use vacancies::Vacancies;

use crate::Plan;
use crate::amounts::Amounts;
use crate::counts::add_to;
use crate::survey::Survey;

/// A host, or a node to buy.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// What is bought. A host has none.
    pub(crate) offer: Option<usize>,
    pub(crate) site: usize,
    pub(crate) at: Position,
    /// It takes no further pods.
    pub(crate) closed: bool,
    /// What is left.
    pub(crate) room: Amounts,
    /// The pending pods put here, by group.
    pub(crate) pods: Vec<(usize, u32)>,
}

/// Pods of one group going onto one node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) group: usize,
    pub(crate) node: usize,
    pub(crate) count: u32,
}

/// The hosts, the nodes bought so far and the pods placed so far.
#[derive(Clone, Debug)]
pub(crate) struct Draft<'a> {
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) ledger: Ledger<'a>,
    /// The hosts under their own indices, then the new nodes.
    pub(crate) nodes: Vec<Node>,
    /// By group, the pods that have no node.
    pub(crate) left: Vec<u32>,
    /// What is still unused of each limit.
    pub(crate) headroom: Amounts,
    /// Every placement, in order.
    pub(crate) moves: Vec<Move>,
}

impl<'a> Draft<'a> {
    /// The hosts as they stand.
    pub(crate) fn new(survey: &'a Survey<'a>) -> Self {
        let mut ledger = Ledger::new(survey);
        let mut hostnames = FxHashMap::default();
        let mut nodes = Vec::with_capacity(survey.hosts.len());
        for (node, (surveyed, host)) in survey.hosts.iter().zip(survey.problem.hosts).enumerate() {
            let hostname = *hostnames.entry(host.label(label::HOSTNAME)).or_insert(node);
            let at = Position { place: survey.sites[surveyed.site].place, node, hostname };
            ledger.enter(at, 1);
            for &(tally, count) in &surveyed.counts {
                ledger.record(tally, at, count.into());
            }
            let (site, room) = (surveyed.site, surveyed.room.clone());
            nodes.push(Node { offer: None, site, at, closed: host.closed, room, pods: Vec::new() });
        }
        let left = survey.groups.iter().map(|group| group.count).collect();
        Self { survey, ledger, nodes, left, headroom: survey.headroom.clone(), moves: Vec::new() }
    }

    /// A finished `plan`, in the survey's terms.
    pub(crate) fn of_plan(survey: &'a Survey<'a>, plan: &Plan) -> Self {
        let shapes = survey.groups.iter().enumerate();
        let groups: FxHashMap<_, _> =
            shapes.flat_map(|(index, group)| group.shapes.iter().map(move |&(shape, _)| (shape, index))).collect();
        let offers: FxHashMap<_, _> =
            survey.offers.iter().enumerate().map(|(index, offer)| ((offer.pool, offer.choice), index)).collect();
        let mut draft = Self::new(survey);
        for placed in &plan.placed {
            draft.place(Move { group: groups[&placed.shape], node: placed.host, count: placed.count });
        }
        for planned in &plan.nodes {
            let node = draft.buy(offers[&(planned.pool, planned.choice)]);
            for (shape, count) in &planned.pods {
                draft.place(Move { group: groups[shape], node, count: *count });
            }
        }
        draft
    }

    /// The new nodes, each with its index and its offer.
    pub(crate) fn bought(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        (self.survey.hosts.len()..self.nodes.len()).filter_map(|node| Some((node, self.nodes[node].offer?)))
    }

    /// Whether every pod has a node.
    pub(crate) fn is_complete(&self) -> bool {
        self.left.iter().all(|&left| left == 0)
    }

    /// Adds an empty node of `offer`, and returns its index.
    pub(crate) fn buy(&mut self, offer: usize) -> usize {
        let (at, bought) = (self.next_position(self.survey.place_of(offer)), &self.survey.offers[offer]);
        self.ledger.enter(at, 1);
        self.headroom.take(&bought.draw, 1);
        let (site, room) = (bought.site, bought.room.clone());
        self.nodes.push(Node { offer: Some(offer), site, at, closed: false, room, pods: Vec::new() });
        at.node
    }

    /// Makes a new node one of `offer`, which is in the same place and has room for its pods.
    pub(crate) fn resize(&mut self, node: usize, offer: usize) {
        let (node, offers) = (&mut self.nodes[node], &self.survey.offers);
        if let Some(former) = node.offer.replace(offer) {
            self.headroom.add(&offers[former].draw, 1);
        }
        self.headroom.take(&offers[offer].draw, 1);
        node.site = offers[offer].site;
        node.room = offers[offer].room.clone();
        node.room.take(&self.survey.load(&node.pods), 1);
    }

    /// Asks the ledger something as it would be with one more node in `place`.
    pub(crate) fn with_node_in<T>(&mut self, place: usize, ask: impl FnOnce(&Ledger, Position) -> T) -> T {
        let at = self.next_position(place);
        self.ledger.enter(at, 1);
        let answer = ask(&self.ledger, at);
        self.ledger.enter(at, -1);
        answer
    }

    /// Whether `node` is open to `group` and has room for one of its pods, whatever other pods are where.
    pub(crate) fn has_room(&self, group: usize, node: usize) -> bool {
        let (group, node) = (&self.survey.groups[group], &self.nodes[node]);
        group.need.fits_in(&node.room) && !node.closed && group.liking(&self.survey.sites[node.site]).is_some()
    }

    /// How many of `group`'s waiting pods in a row the scheduler would accept on `node`.
    pub(crate) fn allowance(&self, group: usize, node: usize) -> u32 {
        if !self.has_room(group, node) {
            return 0;
        }
        let (left, group, node) = (self.left[group], &self.survey.groups[group], &self.nodes[node]);
        group.need.times_in(&node.room).min(self.ledger.allowance(group, node.at, |_| true)).min(left)
    }

    /// Puts pods on a node, without asking whether they may go there.
    pub(crate) fn place(&mut self, step @ Move { group, node, count }: Move) {
        let (node, placed) = (&mut self.nodes[node], &self.survey.groups[group]);
        node.room.take(&placed.need, count);
        add_to(&mut node.pods, group, count);
        for &tally in &placed.ties.counted {
            self.ledger.record(tally, node.at, count.into());
        }
        self.left[group] -= count;
        self.moves.push(step);
    }

    /// Makes as much of a move as the scheduler would accept at one go, and returns how many pods that is.
    pub(crate) fn attempt(&mut self, step: Move) -> u32 {
        let count = self.allowance(step.group, step.node).min(step.count);
        if count > 0 {
            self.place(Move { count, ..step });
        }
        count
    }

    fn next_position(&self, place: usize) -> Position {
        Position { place, node: self.nodes.len(), hostname: self.nodes.len() }
    }
}
