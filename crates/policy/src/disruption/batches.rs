//! Which of the nodes that are being taken over have their pods planned together.
//!
//! Replacing one node at a time would copy the old layout. So room is bought for a whole batch at once, and its nodes
//! then pass the gate as the budget allows. A batch is no larger than the budget can drain soon, since its old and its
//! new nodes are both paid for until then.

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::DisruptionReason::TakenOver;
use tenon_model::{Machine, Name, Phase, Taint};

use super::candidate::Candidate;
use super::consolidation::RETRY_EVERY;
use super::outdated::is_kept_for_good;
use super::simulator::DisruptionSimulator;
use crate::reason::{Blocker, DisruptionCause};
use crate::state::Mark;
use crate::view::{View, blockers};

/// How many times the budget a batch has in nodes. Under the default budget, that is all of them.
const BUDGETS_PER_BATCH: usize = 10;
/// How long a batch takes in further nodes. Each joins by a write of its own, and a plan should wait for all.
const OPEN_FOR: SignedDuration = SignedDuration::from_secs(20);

/// The mark of each node that is being taken over and has not passed the gate.
pub(super) fn marks<'a>(simulator: &DisruptionSimulator<'a>) -> Vec<(Candidate<'a>, Mark)> {
    let by_provisioner = Candidate::stand_ins(simulator.view).into_group_map_by(|it| it.machine.provisioner());
    let sorted = by_provisioner.into_iter().sorted_by_key(|&(provisioner, _)| provisioner);
    sorted.flat_map(|(provisioner, candidates)| marks_of(simulator, provisioner, candidates)).collect()
}

fn marks_of<'a>(
    simulator: &DisruptionSimulator<'a>,
    provisioner: &Name,
    candidates: Vec<Candidate<'a>>,
) -> Vec<(Candidate<'a>, Mark)> {
    let (view, snapshot) = (simulator.view, simulator.view.snapshot);
    let own = || snapshot.stand_ins().filter(|it| it.provisioner() == provisioner);
    let planned = own().filter_map(|machine| snapshot.planned_at(machine)).collect_vec();
    let is_under_way = own().any(|machine| snapshot.is_displacing(machine, view.now));
    let closes_at = planned.first().copied().unwrap_or(view.now + OPEN_FOR);
    let budget = &view.budgets()[provisioner];
    let size = budget.allowed(TakenOver).saturating_mul(BUDGETS_PER_BATCH).min(budget.pace(TakenOver));
    let mut places = if is_under_way { 0 } else { size.saturating_sub(planned.len()) };
    view.wake_at(view.now + RETRY_EVERY);

    // A Provisioner that cannot launch must never close the cluster.
    let takes_the_pods =
        |new: &Machine| new.provisioner() == provisioner || own().next().is_some_and(|old| new.is_replacement_for(old));
    let has_working_node =
        Candidate::all(view, Phase::Seating..=Phase::Running).any(|it| it.node.ready && takes_the_pods(it.machine));
    let mark = |candidate: Candidate<'a>| {
        let (mut planned_at, mut blocker) = (snapshot.planned_at(candidate.machine), lasting_blocker(view, candidate));
        if planned_at.is_none() && blocker.is_none() && places > 0 {
            blocker = simulator.plan_replacement(candidate.node).err();
            planned_at = blocker.is_none().then_some(closes_at);
            places -= usize::from(blocker.is_none());
        }
        let planned_at = planned_at.filter(|_| blocker.is_none());
        planned_at.inspect(|&at| _ = view.is_due(at));
        let is_steered = !budget.is_zero(TakenOver) && view.provisioner_blocker(candidate.machine, TakenOver).is_none();
        let is_kept =
            matches!(blocker, Some(Blocker::NoRoom(..))) && !is_under_way || is_kept_for_good(view, candidate);
        let mark = Mark {
            taint: is_steered.then(Taint::outdated),
            is_cordoned: is_steered && has_working_node && !is_kept,
            cause: Some(DisruptionCause::TakenOver(provisioner.clone())),
            planned_at,
            blocker,
            record: None,
        };
        (candidate, mark)
    };
    candidates.into_iter().map(mark).collect()
}

/// What is unlikely to end before the node's turn. Room would be bought for its pods in vain.
fn lasting_blocker(view: &View, Candidate { machine, node, .. }: Candidate) -> Option<Blocker> {
    if view.budgets()[machine.provisioner()].is_zero(TakenOver) {
        return Some(Blocker::BudgetIsZero);
    }
    // A PodDisruptionBudget is given the benefit of the doubt once.
    let has_failed = machine.status.cancellations.is_some() && view.snapshot.planned_at(machine).is_none();
    let of_node =
        blockers::of_node(view, node, TakenOver).filter(|it| has_failed || !matches!(it, Blocker::Pdb { .. }));
    of_node.or_else(|| blockers::of_cancellation(view, machine))
}
