//! Measuring consolidation against what it promised, and pausing it when it fails or does not pay.
//!
//! This is what brings a cluster to rest whatever the search has got wrong: a move that is undone does not lower the
//! cost, and each such move makes the next wait longer.

use std::collections::BTreeMap;

use derive_more::Display;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::commitment::CommitmentSpec;
use tenon_model::provisioner::{ConsolidationBackoff, ConsolidationRound};
use tenon_model::{
    DisruptionReason, Event, EventReason, Machine, Name, Offering, Phase, Price, Provisioner, ProvisionerStatus,
    Resource, Resources, Snapshot,
};

use crate::pass::Pass;
use crate::{backoff, estimate, text};

/// How long after its last move a round is measured. A pod that the move left pending has its launch by then.
const SETTLE_TIME: SignedDuration = SignedDuration::from_secs(90);
/// How often a round records that it is still under way.
const RECORD_EVERY: SignedDuration = SignedDuration::from_secs(30);
/// A round is measured at this age even if its moves follow each other without a break.
const LONGEST_ROUND: SignedDuration = SignedDuration::from_mins(15);
/// How long after its pause a backoff is remembered.
const FORGET_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// How long after its pause moves do without the covered offerings that EC2 lacked, and the most that it lists.
const AVOID_FOR: SignedDuration = SignedDuration::from_hours(3);
const MOST_AVOIDED: usize = 300;
/// The percentage of its promise that a round has to save.
const ENOUGH_SAVED: u32 = 50;
/// By what percentage the pods' requests have to change to count as another load, which ends a backoff.
const OTHER_LOAD: i64 = 10;

/// A move that the gate has admitted.
#[derive(Debug)]
pub(crate) struct PromisedSaving {
    /// The ID of its disruption.
    pub id: Name,
    pub saving: Price,
}

impl PromisedSaving {
    /// Adds it to the round under way, or starts one.
    pub(super) fn record_in(&self, pass: &Pass, status: &mut ProvisionerStatus) {
        let round = status.consolidating.get_or_insert_with(|| ConsolidationRound {
            moves: Vec::new(),
            started_at: pass.now,
            active_at: pass.now,
            promised: Price::ZERO,
            cost_before: cost(pass),
            requests_before: pass.snapshot.pods.requested(),
            committed: committed(pass),
        });
        if !round.moves.contains(&self.id) {
            round.moves.push(self.id.clone());
            round.promised += self.saving;
            round.active_at = pass.now;
        }
    }
}

/// Why a round did not save what it promised.
#[derive(Display)]
enum Shortfall {
    #[display("a move was cancelled; see the events of machine {_0}")]
    Cancelled(Name),
    #[display("moves that were to save {promised} have changed the cost from {before} to {after}")]
    DidNotPay { promised: Price, before: Price, after: Price },
}

/// Brings the round and the backoff up to date, and returns the event that reports a new backoff.
pub(super) fn update(
    pass: &Pass,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &mut ProvisionerStatus,
) -> Option<Event> {
    status.consolidating.take_if(|round| round.committed != committed(pass));
    let ended = status.consolidating.take_if(|round| has_ended(pass, machines, round));
    status.consolidation_backoff.take_if(|backoff| {
        // After the pause, the failures are kept until a round ends, so that a load that comes back finds them.
        let matters = ended.is_some() || !pass.is_due(backoff.retry_at);
        backoff.generation != provisioner.generation
            || backoff.committed != committed(pass)
            || pass.is_due(backoff.retry_at + FORGET_AFTER)
            || matters && is_another_load(&backoff.requests, &pass.snapshot.pods.requested())
    });

    let (round, cost, requests) = (ended?, cost(pass), pass.snapshot.pods.requested());
    let Some(shortfall) = shortfall(pass.snapshot, &round, cost, &requests) else {
        // One step of a circle may well pay, but only progress leads to a cost that is lower than ever.
        status.consolidation_backoff.take_if(|backoff| cost < backoff.lowest_cost);
        return None;
    };
    let earlier = status.consolidation_backoff.take();
    // A move that did not pay has also evicted pods for nothing.
    let steps = if matches!(shortfall, Shortfall::DidNotPay { .. }) { 2 } else { 1 };
    let failures = earlier.as_ref().map_or(0, |it| it.failures).saturating_add(steps);
    let retry_at = pass.now + backoff::after(failures, backoff::CONSOLIDATION);
    let avoided = earlier.iter().flat_map(|it| it.avoided.iter().cloned()).chain(lacking(pass, &round));
    let avoided = avoided.unique().take(MOST_AVOIDED).collect();
    status.consolidation_backoff = Some(ConsolidationBackoff {
        message: shortfall.to_string(),
        failures,
        retry_at,
        lowest_cost: earlier.iter().map(|it| it.lowest_cost).fold(cost.min(round.cost_before), Price::min),
        requests: earlier.map_or(requests, |it| it.requests),
        generation: provisioner.generation,
        committed: round.committed,
        avoided,
    });
    let pause = text::duration(retry_at.duration_since(pass.now));
    let message = format!("{shortfall}; consolidation is backing off for {pause}, until {retry_at:.0}");
    Some(Event::new(provisioner, EventReason::ConsolidationBackingOff, message))
}

/// The offerings that a Commitment covers, and that EC2 has lacked during `round`.
///
/// They would be the best place for any pod. So every move would try one and fail, and none would ever be made.
fn lacking(pass: &Pass, round: &ConsolidationRound) -> Vec<Offering> {
    let (bill, Some(catalog)) = (pass.future_bill(), &pass.snapshot.catalog) else { return Vec::new() };
    let covered = |offering: &Offering| {
        bill.eligibility(catalog.instance_type(&offering.instance_type)?, offering, Price::ZERO, None)
    };
    let unavailable = pass.state.unavailable.offerings.values().filter(|it| it.until > round.started_at);
    unavailable.map(|it| it.offering.clone()).filter(|offering| covered(offering).is_some()).collect()
}

/// The offerings that moves do without, each with the end of that.
pub(crate) fn avoided_offerings<'s>(
    pass: &Pass,
    statuses: impl Iterator<Item = &'s ProvisionerStatus>,
) -> BTreeMap<&'s Offering, Timestamp> {
    let backoffs = statuses.filter_map(|status| status.consolidation_backoff.as_ref());
    let avoided = backoffs.flat_map(|it| it.avoided.iter().map(|offering| (offering, it.retry_at + AVOID_FOR)));
    avoided.filter(|&(_, until)| !pass.is_due(until)).collect()
}

/// Whether `round` is ready to be measured. If it is still under way, it records that.
fn has_ended(pass: &Pass, machines: &[&Machine], round: &mut ConsolidationRound) -> bool {
    let is_moving = |machine: &&Machine| {
        machine.status.phase.is_displacing() && machine.disruption_reason() == Some(DisruptionReason::Underused)
    };
    if machines.iter().any(is_moving) && pass.is_due(round.active_at + RECORD_EVERY) {
        round.active_at = pass.now;
    }
    pass.is_due((round.active_at + SETTLE_TIME).min(round.started_at + LONGEST_ROUND))
}

/// What went wrong with `round`, unless it has paid, or more load explains why it has not.
fn shortfall(snapshot: &Snapshot, round: &ConsolidationRound, cost: Price, requests: &Resources) -> Option<Shortfall> {
    let has_stayed = |id: &&Name| snapshot.machine(id).is_some_and(|it| it.status.phase == Phase::Running);
    // The cost also falls when a launch for other pods fails.
    let has_moved = round.moves.iter().any(|id| !has_stayed(&id));
    if has_moved && round.cost_before - cost >= round.promised.percent(ENOUGH_SAVED) {
        return None;
    }
    let did_not_pay = Shortfall::DidNotPay { promised: round.promised, before: round.cost_before, after: cost };
    let cancelled = round.moves.iter().find(has_stayed).cloned().map(Shortfall::Cancelled);
    cancelled.or(requests.fits_in(&round.requests_before).then_some(did_not_pay))
}

/// What tenon's nodes will cost once those that are starting have come, and those that are leaving have gone.
fn cost(pass: &Pass) -> Price {
    let staying = pass.all_machines().filter(|machine| !machine.status.phase.is_leaving());
    staying.map(|machine| estimate::price(pass.snapshot, machine)).sum::<Price>() - covered(pass)
}

/// What the Commitments pay of that. Other managers' nodes are left out, as they are of the cost.
fn covered(pass: &Pass) -> Price {
    pass.future_bill().covered() - pass.snapshot.bill_for([].into_iter(), |_| true, pass.now).covered()
}

/// What the Commitments cost. When one starts or ends, other moves pay than before.
fn committed(pass: &Pass) -> Price {
    let active = pass.snapshot.commitments().filter_map(|commitment| commitment.active_at(pass.now));
    active.map(CommitmentSpec::fee).sum()
}

fn is_another_load(before: &Resources, now: &Resources) -> bool {
    [Resource::Cpu, Resource::Memory].iter().any(|resource| {
        let (before, now) = (before.get(resource), now.get(resource));
        before.abs_diff(now) > (before.saturating_mul(OTHER_LOAD) / 100).unsigned_abs()
    })
}

#[cfg(test)]
mod tests {
    use tenon_model::{Change, Commitment};

    use super::*;
    use crate::fixture::TestCluster;

    /// `cluster` once a move has settled that promised to save $0.10 an hour, and has saved `dollars`.
    fn after_move(mut cluster: TestCluster, dollars: f64) -> TestCluster {
        let mut provisioner = Provisioner::clone(cluster.snapshot.provisioner("general").unwrap());
        provisioner.status.consolidating = Some(ConsolidationRound {
            moves: vec!["removed".into()],
            started_at: cluster.now,
            active_at: cluster.now,
            promised: Price::try_from(0.1).unwrap(),
            cost_before: estimate::price(&cluster.snapshot, cluster.machine()) + Price::try_from(dollars).unwrap(),
            requests_before: cluster.snapshot.pods.requested(),
            committed: Price::ZERO,
        });
        cluster.apply(Change::Provisioner(provisioner.into()));
        cluster.after("90s")
    }

    fn running() -> TestCluster {
        TestCluster::at(Phase::Running).with_pod(|_| ())
    }

    fn pause_in_minutes(cluster: &mut TestCluster) -> Option<i64> {
        cluster.decide();
        let until = cluster.snapshot.provisioner("general")?.status.consolidation_paused_until(cluster.now)?;
        Some(until.duration_since(cluster.now).as_mins())
    }

    #[test]
    fn a_move_has_to_save_half_of_its_promise() {
        assert_eq!(pause_in_minutes(&mut after_move(running(), 0.05)), None);
        assert_eq!(pause_in_minutes(&mut after_move(running(), 0.04)), Some(15));
    }

    #[test]
    fn a_cancelled_move_has_not_paid_even_if_the_cost_has_fallen() {
        let mut cluster = after_move(running(), 0.1);
        let mut provisioner = Provisioner::clone(cluster.snapshot.provisioner("general").unwrap());
        provisioner.status.consolidating.as_mut().unwrap().moves = vec![cluster.machine().name().clone()];
        cluster.apply(Change::Provisioner(provisioner.into()));
        assert_eq!(pause_in_minutes(&mut cluster), Some(5));
    }

    #[test]
    fn moves_that_do_not_pay_pause_for_ever_longer() {
        let mut cluster = running();
        for minutes in [15, 135, 720, 720] {
            cluster = after_move(cluster, 0.0);
            assert_eq!(pause_in_minutes(&mut cluster), Some(minutes));
            cluster = cluster.after("12h");
        }
    }

    #[test]
    fn a_change_of_the_commitments_excuses_a_move_and_ends_a_pause() {
        let spec = serde_json::json!({"savingsPlan": {"dollarsPerHour": 1, "percent": 30}});
        let plan = Commitment::new("plan", serde_json::from_value(spec).unwrap());
        let with_plan = |mut cluster: TestCluster| {
            cluster.apply(Change::Commitment("plan".into(), Some(plan.clone().into())));
            cluster
        };
        let mut paused = after_move(running(), 0.0);
        assert!(pause_in_minutes(&mut paused).is_some());
        assert_eq!(pause_in_minutes(&mut with_plan(paused.after("10s"))), None);
        assert_eq!(pause_in_minutes(&mut with_plan(after_move(running(), 0.0))), None);
    }

    #[test]
    fn more_load_excuses_a_move_and_ends_a_pause() {
        assert_eq!(pause_in_minutes(&mut after_move(running(), 0.0).with_pod(|_| ())), None);

        let mut paused = after_move(running(), 0.0);
        assert!(pause_in_minutes(&mut paused).is_some());
        assert_eq!(pause_in_minutes(&mut paused.after("10s").with_pod(|_| ())), None);
    }
}
