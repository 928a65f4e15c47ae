//! When to plan a scale-up.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use tenon_model::snapshot::UnschedulablePods;
use tenon_model::{CapacityType, Phase, Shape};

use super::exposure;
use super::scale_up::ScaleUp;
use crate::action::Decision;
use crate::state::{ControllerState, LastPlan};
use crate::view::{Need, View, demand};

/// A batch closes once no pod has joined it for this long.
const BATCH_IDLE: SignedDuration = SignedDuration::from_secs(1);
/// It also closes once it is this old.
const BATCH_MAX: SignedDuration = SignedDuration::from_secs(10);
/// How long a plan waits for EC2 to say which pools the last spot launches have landed in.
const SPOT_ANSWER_WAIT: SignedDuration = SignedDuration::from_secs(3);
/// How often pods are planned again when nothing seems to have changed.
const REPLAN_EVERY: SignedDuration = SignedDuration::from_mins(1);
/// The same with `spareRoom`, which pods use up without ever being unschedulable.
const REPLAN_HEADROOM_EVERY: SignedDuration = SignedDuration::from_secs(10);

/// Plans the pods that have no reservation, if their batch has closed and the plan could differ from the last one.
pub(super) fn plan_if_due(view: &View, state: &mut ControllerState, decision: &mut Decision, rng: &mut impl Rng) {
    let (snapshot, last) = (view.snapshot, &view.state.last_plan);
    // A plan without a Provisioner that is about to resolve would ignore its weight.
    if snapshot.provisioners().any(|it| it.spec.is_ok() && snapshot.resolution_of(it).is_none()) {
        return;
    }
    let replan_every = if snapshot.headroom_pods().next().is_some() { REPLAN_HEADROOM_EVERY } else { REPLAN_EVERY };
    let is_planned = |demand: &[_]| hash_inputs(view, demand) == last.inputs && !view.is_due(last.at + replan_every);
    if lasting_demand(view).is_some_and(|demand| is_planned(&demand)) {
        return;
    }
    let batch_closed = close_batch(view);
    let pods = ScaleUp::pods(view, batch_closed);
    if pods.is_empty() {
        state.last_plan = LastPlan { at: view.now, batch_closed, ..LastPlan::default() };
        return;
    }
    let demand = demand(pods.iter().map(|pending| pending.pod));
    if is_planned(&demand) || awaits_spot_launch(view) {
        state.last_plan.batch_closed = batch_closed;
        return;
    }

    // After such replacements, the next pass plans for the other pods.
    let scale_up = exposure::replacements(view, &pods, rng).unwrap_or_else(|| ScaleUp::plan(view, pods, rng));
    decision.events.extend(scale_up.events(view));
    state.pending_machines.extend(scale_up.machines.into_iter().map(|machine| (machine.name().clone(), machine)));
    for (machine, reservation) in scale_up.extra_reservations {
        state.extra_reservations.entry(machine).or_default().push(reservation);
    }
    let inputs = hash_inputs(view, &demand);
    state.last_plan = LastPlan { at: view.now, batch_closed, inputs, blocked_by_quota: scale_up.blocked_by_quota };
    // The next pass acts on the plan.
    view.wake_at(view.now);
}

/// The unschedulable pods, if no batch is open and no node is starting or leaving. It visits none of them, so pods that
/// fit nothing cost a pass next to nothing. A pod whose nomination expires meanwhile joins the next regular plan.
fn lasting_demand(view: &View) -> Option<Vec<(Shape, u32)>> {
    let is_at_rest = view.unsettled_or_pending().all(|machine| machine.status.phase == Phase::Running)
        && view.snapshot.stand_ins().all(|machine| !view.snapshot.is_displacing(machine, view.now));
    let closed = view.state.last_plan.batch_closed;
    let of_closed_batches =
        |(shape, pods): (&Shape, &UnschedulablePods)| (pods.latest <= closed).then(|| (shape.clone(), pods.count));
    is_at_rest.then(|| view.snapshot.pods.unschedulable().map(of_closed_batches).collect())?
}

/// Whether a spot launch may be about to fall back to a pool that a plan would then fill beyond a cap.
fn awaits_spot_launch(view: &View) -> bool {
    view.unsettled_or_pending()
        .filter(|it| it.status.phase == Phase::Launching && it.offering().capacity_type == CapacityType::Spot)
        .any(|it| !view.is_due(it.status.since + SPOT_ANSWER_WAIT))
}

/// When the last batch closed, which is now if the open one is due.
fn close_batch(view: &View) -> Timestamp {
    let closed = view.state.last_plan.batch_closed;
    let open = view.reservations().unreserved.iter().filter_map(|pending| match pending.need {
        Need::Unschedulable(since) => (since > closed).then_some(since),
        Need::Displaced(_) | Need::Queued | Need::Headroom => None,
    });
    let closes = open.minmax().into_option().map(|(first, last)| (last + BATCH_IDLE).min(first + BATCH_MAX));
    if closes.is_some_and(|closes| view.is_due(closes)) { view.now } else { closed }
}

/// Differs whenever a plan is likely to. What it leaves out, such as a pod leaving a node, the scheduler handles.
fn hash_inputs(view: &View, demand: &[(Shape, u32)]) -> u64 {
    let (snapshot, mut hasher) = (view.snapshot, DefaultHasher::new());
    (demand, view.availability(), snapshot.nodes().len(), snapshot.machines().len()).hash(&mut hasher);
    snapshot.daemon_sets.shapes().for_each(|daemon| daemon.hash(&mut hasher));
    for machine in view.unsettled_or_pending().filter(|machine| machine.status.phase != Phase::Running) {
        (machine.name(), machine.status.phase.is_leaving()).hash(&mut hasher);
    }
    for (provisioner, status) in snapshot.provisioners().zip(view.statuses.iter()) {
        (&provisioner.meta.uid, provisioner.generation).hash(&mut hasher);
        (&status.usage.capacity, status.resolved.is_some(), status.paused_until(view.now), status.misses.len())
            .hash(&mut hasher);
        for reservation in status.resolved.iter().flat_map(|resolved| &resolved.capacity_reservations.usable) {
            (&reservation.target.id, reservation.free, reservation.end).hash(&mut hasher);
        }
    }
    hasher.finish()
}
