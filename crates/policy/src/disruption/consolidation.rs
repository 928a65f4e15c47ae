//! Consolidation's part of a scan: which move to make now, or else which nodes to give time to empty.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use rand::seq::SliceRandom;
use tenon_model::DisruptionReason::Underused;
use tenon_model::{Name, Taint};

use super::candidate::Candidate;
use super::displacement::Displacement;
use super::moves::Move;
use super::search;
use super::simulator::DisruptionSimulator;
use super::waiting::{self, Purpose};
use crate::reason::Blocker;
use crate::state::{Mark, Proposal};
use crate::view::{RemainingBudget, View};

/// How often to scan while a node waits, since time alone makes its move worth making, and opens budgets.
pub(super) const RETRY_EVERY: SignedDuration = SignedDuration::from_mins(1);

/// What the pause after a search that found no move grows by with each node, and its limits.
const PAUSE_PER_NODE: SignedDuration = SignedDuration::from_millis(200);
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(4);

/// Past this many Provisioners, a scan stops once it has a move or has made so many solves. A later one draws others.
const ENOUGH_PROVISIONERS: usize = 3;
const ENOUGH_SOLVES: usize = 128;

/// The nodes that consolidation may consider.
pub(super) struct Consolidator<'a> {
    view: &'a View<'a>,
    nodes: Vec<ConsideredNode<'a>>,
    /// A search has left some Provisioners to a later scan.
    is_cut_short: Cell<bool>,
    /// Time alone may let a later search find a move.
    needs_retry: Cell<bool>,
}

struct ConsideredNode<'a> {
    candidate: Candidate<'a>,
    /// Its pods have not changed for `consolidateAfter`, and no other pod is about to need its room.
    is_stable: bool,
    /// What its annotation or its pods have against its removal. Most scans need that of only a few nodes.
    blocker: OnceCell<Option<Blocker>>,
}

impl<'a> Consolidator<'a> {
    /// `nodes` are those with no other cause to be removed, each with whether it is stable.
    pub(super) fn new(view: &'a View<'a>, mut nodes: Vec<(Candidate<'a>, bool)>) -> Self {
        nodes.retain(|&(it, _)| view.cluster_blocker(it.node).is_none() && backoff(view, it).is_none());
        let considered = |(candidate, is_stable)| ConsideredNode { candidate, is_stable, blocker: OnceCell::new() };
        Self {
            view,
            nodes: nodes.into_iter().map(considered).collect(),
            is_cut_short: Cell::new(false),
            needs_retry: Cell::new(false),
        }
    }

    /// The marks of the nodes that go on waiting to empty.
    pub(super) fn kept_marks(&self) -> impl Iterator<Item = (&'a Name, Mark)> {
        let waiting = self.waiting();
        let unblocked = waiting.clone().filter(|it| self.blocker(it).is_none());
        let first = unblocked.filter_map(|it| it.candidate.node.removal_candidate_since()).min();
        let gives_way = move |it: &ConsideredNode| {
            self.blocker(it).is_none() && first.is_some_and(|first| waiting::gives_way(self.view, it.candidate, first))
        };
        waiting.filter(move |it| self.may_be_removed(it) && !gives_way(it)).map(|it| {
            self.needs_retry.set(true);
            let has_jobs = matches!(self.blocker(it), Some(Blocker::Job(_)));
            (it.candidate.machine.name(), waiting::kept_mark(self.view, it.candidate, has_jobs))
        })
    }

    /// The move with the highest gain that can be made now, within `budgets`.
    pub(super) fn propose(
        &self,
        simulator: &DisruptionSimulator<'a>,
        budgets: &BTreeMap<&Name, RemainingBudget>,
        rng: &mut impl Rng,
    ) -> Option<Proposal> {
        let stable = self.nodes.iter().filter(|it| it.is_stable);
        let (mut untainted, ready): (Vec<_>, Vec<_>) =
            stable.partition(|it| waiting::needs_taint(self.view, it.candidate));
        let movable = |nodes: Vec<&ConsideredNode<'a>>| {
            nodes.into_iter().filter(|it| self.blocker(it).is_none()).map(|it| it.candidate).collect()
        };
        let most = |provisioner: &Name, is_own: bool| {
            let budget = &budgets[provisioner];
            if is_own && !budget.is_unused() { 0 } else { budget.left(Underused) }
        };
        let best = self.best_move(simulator, movable(ready), Purpose::Evict, most, rng).or_else(|| {
            untainted.retain(|it| it.candidate.cached.pods.has_preferences);
            self.best_move(simulator, movable(untainted), Purpose::Evict, most, rng)
        });
        Some(best?.into_proposal(simulator, rng))
    }

    /// Marks for the nodes of the best move that would be left, once the nodes that are waiting had gone.
    ///
    /// Those stay out of the later simulations of `simulator`.
    pub(super) fn new_marks(&self, simulator: &DisruptionSimulator<'a>, rng: &mut impl Rng) -> Vec<(&'a Name, Mark)> {
        let view = self.view;
        let could_empty = |it: &&ConsideredNode| match self.blocker(it) {
            Some(Blocker::Job(_)) => {
                waiting::has_only_jobs_since(view, it.candidate, view.now - waiting::longest_wait(view, it.candidate))
            }
            _ => self.blocker(it).is_none(),
        };
        let unmarked = self.nodes.iter().filter(|it| waiting::needs_taint(view, it.candidate)).filter(could_empty);
        let candidates = unmarked.filter(|it| self.may_be_removed(it)).map(|it| it.candidate).collect_vec();
        if candidates.is_empty() {
            return Vec::new();
        }
        let unblocked = self.waiting().filter(|it| self.blocker(it).is_none()).map(|it| it.candidate);
        let waiting = unblocked.filter_map(|it| Some((it.node.removal_candidate_since()?, it)));
        for (_, candidate) in waiting.sorted_by_key(|&(since, _)| since) {
            simulator.assume_removed(&Displacement::for_saving(view, &[candidate]));
        }
        let most = |provisioner: &Name, _| view.budgets()[provisioner].allowed(Underused);
        let Some(best) = self.best_move(simulator, candidates, Purpose::Taint, most, rng) else { return Vec::new() };
        let mark =
            Mark { taint: Some(Taint::removal_candidate(view.now)), cause: Some(best.cause()), ..Mark::default() };
        best.removal.candidates.iter().map(|it| (it.machine.name(), mark.clone())).collect()
    }

    /// How long after a search that found no move the next one starts.
    ///
    /// Some node of a large cluster changes every few seconds, and each search visits them all. But a waiting node's
    /// taint must not lapse between two searches.
    pub(super) fn pause(&self) -> SignedDuration {
        if self.is_cut_short.get() {
            return SHORTEST_PAUSE;
        }
        let by_size = PAUSE_PER_NODE.saturating_mul(i32::try_from(self.nodes.len()).unwrap_or(i32::MAX));
        let waits = self.waiting().map(|it| waiting::longest_wait(self.view, it.candidate) / 4);
        waits.fold(by_size, SignedDuration::min).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    /// Asks for the next search, at `earliest` or later, if that is worth making even though nothing has changed.
    pub(super) fn schedule_retry(&self, earliest: Timestamp) {
        if self.needs_retry.get() {
            self.view.wake_at(earliest.max(self.view.now + RETRY_EVERY));
        }
    }

    /// The nodes that have been given time to empty.
    fn waiting(&self) -> impl Iterator<Item = &ConsideredNode<'a>> + Clone {
        self.nodes.iter().filter(|it| it.candidate.node.removal_candidate_since().is_some())
    }

    fn blocker<'n>(&self, node: &'n ConsideredNode) -> Option<&'n Blocker> {
        node.blocker.get_or_init(|| self.view.consolidation_blocker(node.candidate.node)).as_ref()
    }

    /// Whether `node` could be removed in time, as things stand. Jobs end, and PodDisruptionBudgets recover.
    fn may_be_removed(&self, node: &ConsideredNode) -> bool {
        let is_zero = self.view.budgets()[node.candidate.machine.provisioner()].is_zero(Underused);
        if is_zero {
            self.needs_retry.set(true);
        }
        !is_zero && matches!(self.blocker(node), None | Some(Blocker::Job(_) | Blocker::Pdb { .. }))
    }

    /// The best move of any one Provisioner, of at `most` so many nodes. The daemon's own node moves last, and alone.
    fn best_move(
        &self,
        simulator: &DisruptionSimulator<'a>,
        candidates: Vec<Candidate<'a>>,
        purpose: Purpose,
        most: impl Fn(&Name, bool) -> usize,
        rng: &mut impl Rng,
    ) -> Option<Move<'a>> {
        let groups =
            candidates.into_iter().into_group_map_by(|it| (it.runs_own_pod(self.view), it.machine.provisioner()));
        let mut groups = groups.into_iter().sorted_by_key(|&(group, _)| group).collect_vec();
        let others = groups.partition_point(|&((is_own, _), _)| !is_own);
        if others > ENOUGH_PROVISIONERS {
            groups[..others].shuffle(rng);
        }
        let (mut best, solves_before) = (None::<Move>, simulator.solves.get());
        for (turn, ((is_own, provisioner), candidates)) in groups.into_iter().enumerate() {
            let most = most(provisioner, is_own);
            let has_done_enough = turn >= ENOUGH_PROVISIONERS
                && (best.is_some() || simulator.solves.get() - solves_before >= ENOUGH_SOLVES);
            self.is_cut_short.update(|is| is || has_done_enough && !is_own);
            if most == 0 || if is_own { best.is_some() } else { has_done_enough } {
                self.needs_retry.set(true);
            } else {
                let found = search::best_move(simulator, candidates, most, purpose, rng);
                best = best.into_iter().chain(found).max_by_key(|it| it.gain);
            }
        }
        best
    }
}

/// The backoff that keeps `candidate` from being consolidated, if there is one.
pub(super) fn backoff(view: &View, candidate: Candidate) -> Option<Blocker> {
    let until = view.statuses.get(candidate.machine.provisioner())?.consolidation_paused_until(view.now)?;
    Some(Blocker::ConsolidationBackingOff(until))
}
