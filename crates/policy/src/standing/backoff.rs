//! Pausing a Provisioner whose scale-up has failed as a whole.

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::{Backoff, FailureCause};
use tenon_model::{Event, EventReason, Machine, Period, Phase, Provisioner, ProvisionerStatus, Snapshot};

use crate::{Agenda, Doubling};

/// How long a Provisioner, or a quota, is left alone after a failure.
pub const BACKOFF: Doubling = Doubling { first: SignedDuration::from_mins(5), longest: SignedDuration::from_mins(30) };
/// How long a failure is remembered.
pub(super) const MEMORY: SignedDuration = SignedDuration::from_hours(3);
/// How long the verdict on a scale-up waits for its instances to be terminated.
const TERMINATION_PATIENCE: SignedDuration = SignedDuration::from_secs(30);

/// Whether `machine` has failed and its instance is still being terminated, which comes before any verdict.
pub(crate) fn awaits_verdict(snapshot: &Snapshot, machine: &Machine, now: Timestamp) -> bool {
    let status = &machine.status;
    let halted = machine.instance_id().is_some_and(|id| snapshot.cloud.halted.contains_key(id));
    status.failure.is_some()
        && status.phase == Phase::Terminating
        && !halted
        && now < status.since + TERMINATION_PATIENCE
}

/// Whether the stored status has taken in all that `machine` has to say, so that its record can go.
pub(crate) fn is_judged(provisioner: &Provisioner, machine: &Machine) -> bool {
    let status = &provisioner.status;
    verdict(provisioner, status, machine).is_none()
        && status.launching.iter().all(|claim| claim.machine != *machine.name())
}

/// Brings `status.backoff` up to date, and returns the events that tell of the change.
pub(super) fn judge(
    snapshot: &Snapshot,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &mut ProvisionerStatus,
    agenda: &mut Agenda,
) -> Vec<Event> {
    let joined = machines.iter().filter(|machine| matches!(machine.status.phase, Phase::Seating | Phase::Running));
    status.last_good_scale_up = joined.map(|machine| machine.spec.decided_at).chain(status.last_good_scale_up).max();

    let mut events = Vec::new();
    if let Some(why) = recovery(snapshot, provisioner, machines, status, agenda) {
        status.backoff = None;
        events.push(Event::new(provisioner, EventReason::Recovered, format!("no longer backing off: {why}")));
    }
    let failed = failed_scale_up(snapshot, provisioner, machines, status, agenda)
        .or_else(|| starvation(snapshot, provisioner, status, agenda.now));
    if let Some(backoff) = failed {
        let delay = Period(SignedDuration::from_secs(
            backoff.retry_at.duration_since(backoff.failed_at).as_secs_f64().round() as i64,
        ));
        let message = format!("{}; backing off for {delay}, until {:.0}", backoff.message, backoff.retry_at);
        events.push(Event::new(provisioner, EventReason::BackingOff, message));
        status.backoff = Some(backoff);
    }
    events
}

/// Why the backoff is over, if it is.
fn recovery(
    snapshot: &Snapshot,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &ProvisionerStatus,
    agenda: &mut Agenda,
) -> Option<&'static str> {
    let backoff = status.backoff.as_ref()?;
    let retry_is_due = agenda.is_due(backoff.retry_at);
    let last_plan = &snapshot.notes.last_plan;
    if backoff.generation != provisioner.generation {
        Some("its spec has changed")
    } else if status.last_good_scale_up.is_some_and(|good| good > backoff.failed_at) {
        Some("a new node has joined")
    } else if agenda.is_due(backoff.failed_at + MEMORY) {
        Some("nothing has failed for three hours")
    } else {
        let idle = retry_is_due
            && last_plan.at >= backoff.retry_at
            && !last_plan.starved.contains(&provisioner.meta.name)
            && machines
                .iter()
                .all(|machine| machine.status.phase == Phase::Running || machine.status.disruption.is_some());
        (backoff.cause == FailureCause::QuotaExceeded && idle).then_some("no pod waits for the quota")
    }
}

/// The cause for which `machine`'s scale-up counts as failed, unless it has been counted.
fn verdict(provisioner: &Provisioner, status: &ProvisionerStatus, machine: &Machine) -> Option<FailureCause> {
    let decided = machine.spec.decided_at;
    // Whatever was decided before the last verdict failed along with it, so a scale-up's machines count once.
    let counted = |backoff: &Backoff| backoff.cause != FailureCause::QuotaExceeded && decided <= backoff.failed_at;
    let outdated =
        machine.spec.provisioner_generation != provisioner.generation || status.backoff.as_ref().is_some_and(counted);
    let good = status.last_good_scale_up;
    match machine.status.failure.filter(|_| !outdated)? {
        FailureCause::LaunchFailed if good.is_none_or(|good| good <= decided) => Some(FailureCause::LaunchFailed),
        // One dud says nothing against a Provisioner whose other machines have joined.
        FailureCause::NotRegistered if good.is_none_or(|good| good < decided) => Some(FailureCause::NotRegistered),
        _ => None,
    }
}

fn failed_scale_up(
    snapshot: &Snapshot,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &ProvisionerStatus,
    agenda: &mut Agenda,
) -> Option<Backoff> {
    let now = agenda.now;
    let (cause, machine) = machines.iter().find_map(|machine| {
        let cause = verdict(provisioner, status, machine)?;
        if awaits_verdict(snapshot, machine, now) {
            agenda.wake_at(machine.status.since + TERMINATION_PATIENCE);
            return None;
        }
        // Past the memory of the verdict, a machine that still cannot be terminated is no new failure.
        let recent = now < machine.status.since + MEMORY;
        let sibling_may_join =
            |other: &&Machine| other.spec.decided_at == machine.spec.decided_at && other.status.phase.is_arriving();
        let timeout = provisioner.spec.as_ref().map_or(SignedDuration::ZERO, |spec| spec.registration_timeout.0);
        let died_early = cause == FailureCause::NotRegistered && now < machine.spec.decided_at + timeout;
        (recent && !(died_early && machines.iter().any(sibling_may_join))).then_some((cause, machine))
    })?;
    let earlier = status.backoff.as_ref().filter(|backoff| backoff.cause != FailureCause::QuotaExceeded);
    let failures = earlier.map_or(0, |backoff| backoff.failures) + 1;
    Some(Backoff {
        cause,
        message: format!("scale-up failed: {}", machine.status.message),
        failures,
        failed_at: now,
        retry_at: now + BACKOFF.after(failures),
        generation: provisioner.generation,
    })
}

/// The backoff of a Provisioner that quotas leave nothing to try. It lasts as long as the hold on the quota.
fn starvation(
    snapshot: &Snapshot,
    provisioner: &Provisioner,
    status: &ProvisionerStatus,
    now: Timestamp,
) -> Option<Backoff> {
    let backing_off = status.backoff.as_ref().is_some_and(|backoff| now < backoff.retry_at);
    let starved = snapshot.notes.last_plan.starved.contains(&provisioner.meta.name);
    let hold = status.unavailable.quotas.iter().min_by_key(|hold| hold.until).filter(|_| starved && !backing_off)?;
    Some(Backoff {
        cause: FailureCause::QuotaExceeded,
        message: format!("the vCPU quota \"{}\" leaves nothing to try, so raise it", hold.quota),
        failures: hold.failures,
        failed_at: now,
        retry_at: hold.until,
        generation: provisioner.generation,
    })
}
