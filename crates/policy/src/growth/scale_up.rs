//! When to plan, and what to make of the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use tenon_model::snapshot::LastPlan;
use tenon_model::{Choice, Event, EventReason, Machine, Name, Pool, Price, Provisioner, Shape, Shortage, Snapshot};
use tenon_solver::{Effort, Plan, Problem, solve};

use super::order::{self, Ceiling};
use crate::ledger::{self, Ledger, Need, Want};
use crate::standing::{self, Standings};
use crate::supply::{self, Holds, Supply};
use crate::{Agenda, counted, discovery};

/// A batch closes once no pod has joined it for this long,
const BATCH_IDLE: SignedDuration = SignedDuration::from_secs(1);
/// or once it is this old.
const BATCH_MAX: SignedDuration = SignedDuration::from_secs(10);
/// How often pods are planned again when nothing seems to have changed.
const REPLAN: SignedDuration = SignedDuration::from_mins(1);
/// The same where spare room is kept, which pods use up without ever being unschedulable.
const RESTOCK: SignedDuration = SignedDuration::from_secs(10);
/// How long a pod that fits a node may stay pending before that is worth an event.
const SCHEDULER_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

/// Plans the pods that have no seat, if their batch has closed and the answer could differ from the last one.
pub(super) fn plan(
    snapshot: &Snapshot,
    ledger: &Ledger,
    standings: &Standings,
    agenda: &mut Agenda,
    rng: &mut impl Rng,
) {
    let now = agenda.now;
    // A plan without a Provisioner that is about to resolve would ignore its weight.
    let resolving = |it: &Arc<Provisioner>| it.spec.is_ok() && discovery::resolution(snapshot, it).is_none();
    if snapshot.provisioners().any(resolving) {
        return;
    }
    // The ledger was drawn up without the drafts that this pass has added, and the next pass is due at once.
    if agenda.notes.drafts.len() > snapshot.notes.drafts.len() {
        return;
    }
    let batch_closed = close_batch(ledger, agenda);
    let mut wants = ledger.uncovered.iter().filter(|want| buys(want, batch_closed)).copied().collect_vec();
    wants.retain(|want| !given_up(snapshot, standings, want, agenda));
    if wants.is_empty() {
        agenda.notes.last_plan = LastPlan { at: now, batch_closed, ..LastPlan::default() };
        return;
    }

    let demand = ledger::demand(wants.iter().map(|want| want.pod));
    let holds = Holds::at(snapshot, now);
    let plan_hash = plan_hash(snapshot, standings, &demand, &holds, now);
    agenda.notes.last_plan.batch_closed = batch_closed;
    holds.next_lapse().inspect(|&lapse| agenda.wake_at(lapse));
    let replan = if snapshot.placeholders().next().is_some() { RESTOCK } else { REPLAN };
    if plan_hash == snapshot.notes.last_plan.plan_hash && !agenda.is_due(snapshot.notes.last_plan.at + replan) {
        return;
    }

    let supply = Supply::new(snapshot, standings, holds, now);
    let hosts = ledger.hosts(snapshot, now);
    let daemons = snapshot.daemons.values().cloned().collect_vec();
    let problem =
        Problem { demand: &demand, hosts: &hosts, pools: &supply.pools, daemons: &daemons, effort: Effort::Fast };
    let plan = solve(&problem);

    let mut waiting = Waiting::new(&wants);
    buy(&problem, &plan, &supply, &mut waiting, agenda, rng);
    use_spare_room(&problem, &plan, ledger, &mut waiting, agenda);
    for left in &plan.unschedulable {
        for want in waiting.take(&left.shape, left.count).filter(Want::is_pending) {
            agenda.tell(Event::new(&**want.pod, EventReason::Unschedulable, left.reason.to_string()));
        }
    }
    agenda.notes.last_plan = LastPlan { at: now, batch_closed, plan_hash, starved: starved(&plan, &supply) };
    // The next pass stores the drafts and reports the starved.
    agenda.wake_at(now);
}

/// When the last batch closed, which is now if the open one is due.
fn close_batch(ledger: &Ledger, agenda: &mut Agenda) -> Timestamp {
    let closed = agenda.notes.last_plan.batch_closed;
    let open = ledger.uncovered.iter().filter_map(|want| match want.need {
        Need::Unschedulable(since) => (since > closed).then_some(since),
        Need::Displaced(_) | Need::Queued | Need::Spare => None,
    });
    let closes = open.minmax().into_option().map(|(first, last)| (last + BATCH_IDLE).min(first + BATCH_MAX));
    if closes.is_some_and(|closes| agenda.is_due(closes)) { agenda.now } else { closed }
}

/// Whether nodes are bought for this pod now. A consolidation has bought its own, at a price that pays.
fn buys(want: &Want, batch_closed: Timestamp) -> bool {
    match want.need {
        Need::Unschedulable(since) => since <= batch_closed,
        Need::Displaced(machine) => !machine.status.disruption.as_ref().is_some_and(|it| it.reason.is_consolidation()),
        Need::Spare => true,
        Need::Queued => false,
    }
}

fn given_up(snapshot: &Snapshot, standings: &Standings, want: &Want, agenda: &mut Agenda) -> bool {
    let mut statuses = snapshot.provisioners().filter_map(|provisioner| standings.get(&provisioner.meta.name));
    let reason = statuses.find_map(|status| standing::give_up_reason(status, &want.pod.shape));
    reason.map(|reason| agenda.tell(Event::new(&**want.pod, EventReason::Unschedulable, reason))).is_some()
}

/// Differs whenever a plan is likely to. What it leaves out, such as a pod leaving a node, the scheduler acts on
/// itself.
fn plan_hash(
    snapshot: &Snapshot,
    standings: &Standings,
    demand: &[(Shape, u32)],
    holds: &Holds,
    now: Timestamp,
) -> u64 {
    let mut hasher = DefaultHasher::new();
    (demand, holds, snapshot.nodes().len(), snapshot.daemons.values().collect_vec()).hash(&mut hasher);
    for machine in snapshot.machines_and_drafts() {
        (machine.name(), machine.status.phase.is_arriving(), machine.status.phase.is_leaving()).hash(&mut hasher);
    }
    for provisioner in snapshot.provisioners() {
        let status = standings.get(&provisioner.meta.name);
        let standing = status.map(|it| (&it.usage.capacity, it.resolved.is_some(), supply::paused_until(it, now)));
        (&provisioner.meta.uid, provisioner.generation, standing).hash(&mut hasher);
    }
    hasher.finish()
}

/// The planned pods, to be dealt out by shape so that each can be told where it goes.
struct Waiting<'a>(BTreeMap<&'a Shape, Vec<Want<'a>>>);

impl<'a> Waiting<'a> {
    fn new(wants: &[Want<'a>]) -> Self {
        let mut by_shape = BTreeMap::<_, Vec<_>>::new();
        for want in wants.iter().rev() {
            by_shape.entry(&want.pod.shape).or_default().push(*want);
        }
        Self(by_shape)
    }

    fn take(&mut self, shape: &Shape, count: u32) -> impl Iterator<Item = Want<'a>> + use<'a> {
        let taken = self.0.get_mut(shape).map(|wants| wants.split_off(wants.len().saturating_sub(count as usize)));
        taken.into_iter().flatten()
    }
}

fn buy(
    problem: &Problem,
    plan: &Plan,
    supply: &Supply,
    waiting: &mut Waiting,
    agenda: &mut Agenda,
    rng: &mut impl Rng,
) {
    let drafts = order::draft(problem, plan, supply, Ceiling::Usual, agenda.now, rng);
    let mut totals = BTreeMap::<usize, (usize, u32, Price)>::new();
    for (node, mut machine) in plan.nodes.iter().zip(drafts) {
        for want in node.pods.iter().flat_map(|(shape, count)| waiting.take(shape, *count)) {
            match want.leaves().and_then(|leaving| leaving.status.disruption.as_ref()) {
                Some(disruption) => machine.status.serves = Some(disruption.id.clone()),
                None if want.is_pending() => agenda.tell(seated(&want, &machine)),
                None => {}
            }
        }
        let (nodes, pods, cost) = totals.entry(node.pool).or_default();
        *nodes += 1;
        *pods += node.pods.iter().map(|(_, count)| count).sum::<u32>();
        *cost += node.price;
        agenda.notes.drafts.insert(machine.name().clone(), Arc::new(machine));
    }
    for (pool, (nodes, pods, cost)) in totals {
        let message =
            format!("scaling up by {} at {cost} for {}", counted(nodes, "node"), counted(pods as usize, "pod"));
        agenda.tell(Event::new(supply.sources[pool].0, EventReason::Planned, message));
    }
}

/// Keeps seats for the pods that fit on launches in flight. Those that fit on a node are the scheduler's to place.
fn use_spare_room(problem: &Problem, plan: &Plan, ledger: &Ledger, waiting: &mut Waiting, agenda: &mut Agenda) {
    for placed in &plan.placed {
        let berth = ledger.berths.get(placed.host);
        if let Some(berth) = berth {
            let reservations = agenda.notes.extra_seats.entry(berth.machine.name().clone()).or_default();
            reservations.extend(ledger::reservations([(&placed.shape, placed.count)]));
        }
        for want in waiting.take(&placed.shape, placed.count) {
            match (want.need, berth) {
                (Need::Unschedulable(_), Some(berth)) => agenda.tell(seated(&want, berth.machine)),
                (Need::Unschedulable(since), None) if agenda.now >= since + SCHEDULER_PATIENCE => {
                    let node = &problem.hosts[placed.host].name;
                    let message = format!(
                        "fits on {node} by every rule that tenon models, so no node is bought; see the scheduler's events"
                    );
                    agenda.tell(Event::new(&**want.pod, EventReason::Unschedulable, message));
                }
                _ => {}
            }
        }
    }
}

fn seated(want: &Want, machine: &Machine) -> Event {
    Event::new(
        &**want.pod,
        EventReason::Planned,
        format!("has a seat on machine {} ({})", machine.name(), machine.offering()),
    )
}

/// The Provisioners that quotas leave nothing to try, at any of their capacity types.
fn starved(plan: &Plan, supply: &Supply) -> BTreeSet<Name> {
    let by_quota = |shortage: &Shortage| matches!(shortage, Shortage::Quota { .. });
    let is_starved = |pool: &&Pool| {
        // Accelerators are no way out for pods that have no use for them.
        let has_plain = pool.choices.iter().any(|choice| !choice.template.instance_type.is_accelerated());
        let useful = |choice: &&Choice| !has_plain || !choice.template.instance_type.is_accelerated();
        let choices = || pool.choices.iter().filter(useful);
        let mut shortages = plan.unschedulable.iter().flat_map(|left| left.reason.shortages());
        let pods_wait = shortages.any(|(name, shortage)| *name == pool.name && by_quota(shortage));
        let every_kind_is_hit = choices()
            .map(|choice| choice.offering.capacity_type)
            .unique()
            .all(|kind| choices().any(|it| it.offering.capacity_type == kind && supply.holds.has(it.offering.quota())));
        let nothing_left = choices().all(|choice| choice.shortage.is_some())
            && choices().any(|it| it.shortage.as_ref().is_some_and(by_quota));
        (pods_wait && every_kind_is_hit) || nothing_left
    };
    supply.pools.iter().filter(is_starved).map(|pool| pool.name.clone()).collect()
}
