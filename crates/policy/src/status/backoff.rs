//! Pausing a Provisioner whose scale-up has failed as a whole.

use derive_more::Display;
use jiff::SignedDuration;
use tenon_model::provisioner::{Backoff, FailureCause};
use tenon_model::{Event, EventReason, Machine, Phase, Provisioner, ProvisionerStatus};

use crate::pass::Pass;
use crate::{backoff, text};

/// How long a failure is remembered.
pub(super) const FORGET_AFTER: SignedDuration = SignedDuration::from_hours(3);
/// How long a backoff waits for the failed instances to be terminated, since they still use the quota.
const TERMINATION_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

/// Why a backoff is over.
#[derive(Display)]
enum Recovery {
    #[display("its spec has changed")]
    SpecChanged,
    #[display("a new node has joined")]
    NodeJoined,
    #[display("nothing has failed for {}", text::duration(FORGET_AFTER))]
    Forgotten,
    #[display("no pod is waiting for the quota")]
    QuotaNotNeeded,
}

/// Whether `machine` has failed, and is not counted as a failure yet because its instance is still being terminated.
pub(crate) fn is_failure_pending(pass: &Pass, machine: &Machine) -> bool {
    let status = &machine.status;
    status.failure.is_some()
        && status.phase == Phase::Terminating
        && machine.instance_id().is_none_or(|id| !pass.snapshot.cloud.stopped.contains_key(id))
        && !pass.is_due(status.since + TERMINATION_TIMEOUT)
}

/// Whether the stored status has counted `machine`'s failure and released its claim, so that it can be deleted.
pub(crate) fn is_accounted_for(provisioner: &Provisioner, machine: &Machine) -> bool {
    let status = &provisioner.status;
    uncounted_failure(provisioner, status, machine).is_none()
        && status.launching.iter().all(|claim| claim.machine != *machine.name())
}

/// Brings `status.backoff` up to date, and returns the events that report the change.
pub(super) fn update(
    pass: &Pass,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &mut ProvisionerStatus,
) -> Vec<Event> {
    let joined = machines.iter().filter(|machine| matches!(machine.status.phase, Phase::Seating | Phase::Running));
    status.last_good_scale_up = joined.map(|machine| machine.spec.decided_at).chain(status.last_good_scale_up).max();

    let mut events = Vec::new();
    if let Some(why) = recovery(pass, provisioner, machines, status) {
        status.backoff = None;
        events.push(Event::new(provisioner, EventReason::Recovered, format!("no longer backing off: {why}")));
    }
    if let Some(new) =
        after_failed_scale_up(pass, provisioner, machines, status).or_else(|| for_quota(pass, provisioner, status))
    {
        let delay = text::duration(new.retry_at.duration_since(new.failed_at));
        let message = format!("{}; backing off for {delay}, until {:.0}", new.message, new.retry_at);
        events.push(Event::new(provisioner, EventReason::BackingOff, message));
        status.backoff = Some(new);
    }
    events
}

fn recovery(
    pass: &Pass,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &ProvisionerStatus,
) -> Option<Recovery> {
    let backoff = status.backoff.as_ref()?;
    let (retry_is_due, last_plan) = (pass.is_due(backoff.retry_at), &pass.state.last_plan);
    if backoff.generation != provisioner.generation {
        Some(Recovery::SpecChanged)
    } else if status.last_good_scale_up.is_some_and(|good| good > backoff.failed_at) {
        Some(Recovery::NodeJoined)
    } else if pass.is_due(backoff.failed_at + FORGET_AFTER) {
        Some(Recovery::Forgotten)
    } else {
        let is_idle = retry_is_due
            && last_plan.at >= backoff.retry_at
            && !last_plan.blocked_by_quota.contains(&provisioner.meta.name)
            && machines.iter().all(|it| it.status.phase == Phase::Running || it.status.disruption.is_some());
        (backoff.cause == FailureCause::QuotaExceeded && is_idle).then_some(Recovery::QuotaNotNeeded)
    }
}

/// The cause for which `machine`'s scale-up counts as failed, unless it has been counted.
fn uncounted_failure(provisioner: &Provisioner, status: &ProvisionerStatus, machine: &Machine) -> Option<FailureCause> {
    let decided = machine.spec.decided_at;
    // Whatever was decided before the last failure counts as part of it, so a scale-up's Machines count once.
    let covers = |backoff: &Backoff| backoff.cause != FailureCause::QuotaExceeded && decided <= backoff.failed_at;
    let outdated =
        machine.spec.provisioner_generation != provisioner.generation || status.backoff.as_ref().is_some_and(covers);
    let good = status.last_good_scale_up;
    machine.status.failure.filter(|cause| match cause {
        _ if outdated => false,
        FailureCause::LaunchFailed => good.is_none_or(|good| good <= decided),
        // One bad instance does not count against a Provisioner whose other instances have joined.
        FailureCause::NotRegistered => good.is_none_or(|good| good < decided),
        FailureCause::InsufficientCapacity | FailureCause::QuotaExceeded => false,
    })
}

fn after_failed_scale_up(
    pass: &Pass,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &ProvisionerStatus,
) -> Option<Backoff> {
    let now = pass.now;
    let (cause, machine) = machines.iter().find_map(|machine| {
        let cause = uncounted_failure(provisioner, status, machine).filter(|_| !is_failure_pending(pass, machine))?;
        // A Machine that still cannot be terminated when its failure is forgotten is no new failure.
        let is_recent = now < machine.status.since + FORGET_AFTER;
        let may_join =
            |other: &&Machine| other.spec.decided_at == machine.spec.decided_at && other.status.phase.is_starting();
        let timeout = provisioner.spec.as_ref().map_or(SignedDuration::ZERO, |spec| spec.registration_timeout.0);
        let died_early = cause == FailureCause::NotRegistered && now < machine.spec.decided_at + timeout;
        (is_recent && !(died_early && machines.iter().any(may_join))).then_some((cause, machine))
    })?;
    let earlier = status.backoff.as_ref().filter(|backoff| backoff.cause != FailureCause::QuotaExceeded);
    let failures = earlier.map_or(0, |backoff| backoff.failures).saturating_add(1);
    Some(Backoff {
        cause,
        message: format!("scale-up failed: {}", machine.status.message),
        failures,
        failed_at: now,
        retry_at: now + backoff::after(failures, backoff::SCALE_UP),
        generation: provisioner.generation,
    })
}

/// The backoff of a Provisioner for which quotas leave nothing to try. It ends when the first quota is tried again.
fn for_quota(pass: &Pass, provisioner: &Provisioner, status: &ProvisionerStatus) -> Option<Backoff> {
    let backing_off = status.backoff.as_ref().is_some_and(|backoff| pass.now < backoff.retry_at);
    let blocked = pass.state.last_plan.blocked_by_quota.contains(&provisioner.meta.name);
    let first = status.unavailable.quotas.iter().min_by_key(|it| it.until).filter(|_| blocked && !backing_off)?;
    Some(Backoff {
        cause: FailureCause::QuotaExceeded,
        message: format!("the vCPU quota \"{}\" leaves nothing to launch; raise it in Service Quotas", first.quota),
        failures: first.failures,
        failed_at: pass.now,
        retry_at: first.until,
        generation: provisioner.generation,
    })
}
