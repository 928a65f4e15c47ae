//! A Provisioner's conditions.

use tenon_model::provisioner::{Condition, ConditionStatus};
use tenon_model::{Event, EventReason, Provisioner, ProvisionerStatus, Snapshot};

use crate::pass::Pass;
use crate::reason::NoOffering;
use crate::take_over;

/// The reason of a true condition, or the reason and message of a false one.
type Evaluation = Result<&'static str, (String, String)>;

/// Brings the conditions up to date. One that cannot be evaluated yet stays as it is.
pub(super) fn update(pass: &Pass, provisioner: &Provisioner, status: &mut ProvisionerStatus) {
    let scaling = match status.backoff.as_ref().filter(|backoff| pass.now < backoff.retry_at) {
        Some(it) => Err((it.cause.to_string(), format!("{}; next try at {:.0}", it.message, it.retry_at))),
        None => Ok("NotBackingOff"),
    };
    let prices = pass.snapshot.catalog.as_ref().map(|catalog| {
        let message = "the Pricing API has not answered, so tenon uses its built-in estimates";
        if catalog.estimated { Err(("Estimated".into(), message.into())) } else { Ok("Fetched") }
    });
    let ready = readiness(pass, provisioner);
    let take_over = taking_over(pass.snapshot, provisioner);
    status.conditions.retain(|condition| condition.kind != Condition::TAKE_OVER || take_over.is_some());

    let all = [
        (Condition::READY, ready),
        ("Scaling", Some(scaling)),
        ("LivePrices", prices),
        (Condition::TAKE_OVER, take_over),
    ];
    for (kind, evaluation) in all {
        let (value, reason, message) = match evaluation {
            None => continue,
            Some(Ok(reason)) => (ConditionStatus::True, reason.into(), String::new()),
            Some(Err((reason, message))) => (ConditionStatus::False, reason.into(), message),
        };
        let known = status.conditions.iter_mut().find(|condition| condition.kind == kind);
        let unchanged = known.as_ref().filter(|known| known.status == value);
        let condition = Condition {
            kind: kind.into(),
            status: value,
            reason,
            message,
            observed_generation: provisioner.generation,
            last_transition_time: unchanged.map_or(pass.now, |known| known.last_transition_time),
        };
        match known {
            Some(known) => *known = condition,
            None => status.conditions.push(condition),
        }
    }
}

/// An event for each thing that is wrong with the stored Provisioner.
pub(super) fn warnings(pass: &Pass, provisioner: &Provisioner) -> impl Iterator<Item = Event> {
    let unready = readiness(pass, provisioner).and_then(Result::err).map(|(_, why)| format!("launches nothing: {why}"));
    let unreadable =
        provisioner.status_errors.iter().map(|error| format!("tenon ignores a field that it cannot read: {error}"));
    let of_user_data = provisioner.status.resolved.iter().flat_map(|resolved| resolved.warnings.clone());
    unready
        .into_iter()
        .chain(unreadable)
        .chain(of_user_data)
        .map(move |message| Event::new(provisioner, EventReason::InvalidProvisioner, message))
}

fn taking_over(snapshot: &Snapshot, provisioner: &Provisioner) -> Option<Evaluation> {
    let mut nodes = take_over::remaining(snapshot, provisioner)?.peekable();
    let progress = if nodes.peek().is_some() { "InProgress" } else { "Done" };
    let waiting = nodes.find_map(|node| take_over::karpenter_blocker(snapshot, node));
    Some(waiting.map_or(Ok(progress), |blocker| Err(("WaitingForKarpenter".into(), blocker.to_string()))))
}

fn readiness(&Pass { snapshot, state, .. }: &Pass, provisioner: &Provisioner) -> Option<Evaluation> {
    let spec = match &provisioner.spec {
        Ok(spec) => spec,
        Err(error) => return Some(Err(("InvalidSpec".into(), error.to_string()))),
    };
    let resolved = match snapshot.resolution_of(provisioner)? {
        Ok(resolved) => resolved,
        Err(message) => return Some(Err(("Unresolved".into(), message.clone()))),
    };
    let pool = state.pools.pool(&provisioner.meta.name, spec, snapshot)?;
    Some(NoOffering::of(&pool, resolved).map_or(Ok("Resolved"), |cause| Err(("NoOffering".into(), cause.to_string()))))
}
