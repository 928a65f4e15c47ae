//! A Provisioner's conditions.

use tenon_model::provisioner::{Condition, ConditionStatus};
use tenon_model::{Event, EventReason, Provisioner, ProvisionerStatus, Snapshot};

use crate::{Agenda, discovery};

/// The reason of a condition that holds, or the reason and message of one that does not.
type Finding = Result<&'static str, (String, String)>;

/// Brings the conditions up to date. One that cannot be judged yet stays as it is.
pub(super) fn update(
    snapshot: &Snapshot,
    provisioner: &Provisioner,
    status: &mut ProvisionerStatus,
    agenda: &mut Agenda,
) {
    let ready = readiness(snapshot, provisioner);
    if let Some(Err((_, message))) = &ready {
        agenda.tell(Event::new(provisioner, EventReason::InvalidProvisioner, format!("launches nothing: {message}")));
    }
    let scaling = match status.backoff.as_ref().filter(|backoff| agenda.now < backoff.retry_at) {
        Some(backoff) => {
            Err((backoff.cause.to_string(), format!("{}; next try at {:.0}", backoff.message, backoff.retry_at)))
        }
        None => Ok("NotBackingOff"),
    };
    let prices = snapshot.catalog.as_ref().map(|catalog| {
        let estimates = || ("Estimated".into(), "the Pricing API has not answered, so built-in estimates serve".into());
        if catalog.estimated { Err(estimates()) } else { Ok("Fetched") }
    });

    for (kind, finding) in [("Ready", ready), ("Scaling", Some(scaling)), ("LivePrices", prices)] {
        let Some(finding) = finding else { continue };
        let (holds, reason, message) = match finding {
            Ok(reason) => (ConditionStatus::True, reason.into(), String::new()),
            Err((reason, message)) => (ConditionStatus::False, reason.into(), message),
        };
        let known = status.conditions.iter_mut().find(|condition| condition.kind == kind);
        let unchanged_since =
            known.as_ref().filter(|known| known.status == holds).map(|known| known.last_transition_time);
        let condition = Condition {
            kind: kind.into(),
            status: holds,
            reason,
            message,
            observed_generation: provisioner.generation,
            last_transition_time: unchanged_since.unwrap_or(agenda.now),
        };
        match known {
            Some(known) => *known = condition,
            None => status.conditions.push(condition),
        }
    }
}

fn readiness(snapshot: &Snapshot, provisioner: &Provisioner) -> Option<Finding> {
    if let Err(error) = &provisioner.spec {
        return Some(Err(("InvalidSpec".into(), error.to_string())));
    }
    Some(match discovery::resolution(snapshot, provisioner)? {
        Err(message) => Err(("Unresolved".into(), message.clone())),
        Ok(_) => Ok("Resolved"),
    })
}
