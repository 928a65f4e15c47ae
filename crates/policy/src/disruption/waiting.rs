//! Giving a node time to empty by itself before consolidation evicts its pods.
//!
//! The node gets a soft taint, so that rollouts, scale-downs and Jobs take pods off it and put none back. Waiting costs
//! the saving, so it ends once it has cost as much as the evictions would: a move that saves three times what
//! `minSavingPerPod` asks for waits for a third of `waitToEmpty`.

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Price, Taint};

use super::candidate::Candidate;
use super::displacement::pods_to_move;
use crate::pass::Pass;
use crate::state::Mark;

/// What a move is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// To taint its nodes.
    Taint,
    /// To evict its pods now.
    Evict,
    /// To say whether it will be made, in time.
    Explain,
}

impl Purpose {
    /// What a move must save to evict the pods of `candidates`.
    pub(super) fn price_of_evictions(self, pass: &Pass, candidates: &[Candidate]) -> Price {
        candidates.iter().map(|&it| self.price_of_eviction(pass, it) * it.cached.pods.to_move as u32).sum()
    }

    /// The same for one pod of `candidate`.
    fn price_of_eviction(self, pass: &Pass, candidate: Candidate) -> Price {
        let spec = pass.snapshot.spec_of(candidate.machine);
        let least = spec.map_or(Price::ZERO, |spec| spec.disruption.min_saving_per_pod);
        let Some(since) = candidate.node.removal_candidate_since().filter(|_| self == Self::Evict) else {
            return least;
        };
        let (waited, longest) =
            (pass.now.duration_since(since).as_secs().max(1), longest_wait(pass, candidate).as_secs());
        least.percent(u32::try_from(longest.saturating_mul(100) / waited).unwrap_or(u32::MAX).clamp(100, 1_000_000))
    }

    /// Whether a move of `candidates` serves it. `waits` says that the move lets them wait to empty.
    pub(super) fn allows(self, waits: bool, pass: &Pass, candidates: &[Candidate]) -> bool {
        match self {
            Self::Taint => waits,
            Self::Evict => !waits || !candidates.iter().any(|&it| needs_taint(pass, it)),
            Self::Explain => true,
        }
    }
}

/// The longest that `candidate` is given to empty. A dry run writes no taint, and so would wait for ever.
pub(super) fn longest_wait(pass: &Pass, candidate: Candidate) -> SignedDuration {
    let spec = pass.snapshot.spec_of(candidate.machine).filter(|_| !pass.state.identity.dry_run);
    spec.map_or(SignedDuration::ZERO, |spec| spec.disruption.wait_to_empty())
}

/// Whether `candidate` has pods to lose, and has not begun to wait for that.
pub(super) fn needs_taint(pass: &Pass, candidate: Candidate) -> bool {
    longest_wait(pass, candidate).is_positive()
        && candidate.node.removal_candidate_since().is_none()
        && candidate.cached.pods.has_workload
}

/// When `candidate`'s wait is over at the latest, if it is not yet.
pub(super) fn end_of_wait(pass: &Pass, candidate: Candidate) -> Option<Timestamp> {
    let since = candidate.node.removal_candidate_since().or(needs_taint(pass, candidate).then_some(pass.now))?;
    Some(since + longest_wait(pass, candidate)).filter(|&end| pass.now < end)
}

/// Whether every Job on `candidate` has started since `time`. Such Jobs are short, and a taint keeps the next ones off.
pub(super) fn has_only_jobs_since(pass: &Pass, candidate: Candidate, time: Timestamp) -> bool {
    let mut pods = pods_to_move(pass.snapshot, candidate.node);
    pods.all(|pod| !pod.is_left_to_finish() || pod.created > time)
}

/// The mark that a node keeps from earlier scans. If no move has taken it in twice the wait, it is no longer wanted.
///
/// `has_jobs` says that only Jobs block its removal. If they keep coming despite the taint, it is cordoned.
pub(super) fn kept_mark(pass: &Pass, candidate @ Candidate { node, .. }: Candidate, has_jobs: bool) -> Mark {
    let wait = longest_wait(pass, candidate);
    let Some(since) = node.removal_candidate_since().filter(|&since| !pass.is_due(since + wait + wait)) else {
        return Mark::default();
    };
    let is_cordoned = has_jobs && pass.is_due(since + wait) && has_only_jobs_since(pass, candidate, since);
    Mark { taint: Some(Taint::removal_candidate(since)), is_cordoned, ..Mark::default() }
}

/// Whether `candidate` has waited in vain, and gives its taint up for a node that has waited longer, since `first`.
///
/// A taint changes where the scheduler puts the pods of other nodes, so a later one can spoil the move of an earlier.
pub(super) fn gives_way(pass: &Pass, candidate: Candidate, first: Timestamp) -> bool {
    let wait = longest_wait(pass, candidate);
    let is_later_and_over = |since: Timestamp| first < since && pass.is_due(since + wait);
    candidate.node.removal_candidate_since().is_some_and(is_later_and_over) && pass.is_due(first + wait + wait / 2)
}
