//! When to refresh what is known about the AWS account.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::Resolved;
use tenon_model::snapshot::Resolution;
use tenon_model::{Event, EventReason, Phase};

use crate::action::{Action, Decision};
use crate::pass::Pass;

const REFRESH_EVERY: SignedDuration = SignedDuration::from_mins(5);
/// Whoever has just fixed a tag or a permission should not wait for long.
const RETRY_EVERY: SignedDuration = SignedDuration::from_secs(30);
/// Others may take or free a reservation's room, or cancel it, and EC2 sends tenon no notice of that.
const REFRESH_RESERVATIONS_EVERY: SignedDuration = SignedDuration::from_mins(1);
const DELETE_TEMPLATES_EVERY: SignedDuration = SignedDuration::from_mins(10);

/// Asks again for whatever is missing or old.
pub(crate) fn refresh(pass: &Pass, decision: &mut Decision) {
    let cloud = &pass.snapshot.cloud;
    if cloud.catalog_at.is_none_or(|at| pass.is_due(at + REFRESH_EVERY)) {
        decision.push(Action::FetchCatalog);
    }
    for provisioner in pass.snapshot.provisioners() {
        let Ok(spec) = &provisioner.spec else { continue };
        let known = cloud.resolutions.get(&provisioner.meta.name).filter(|known| known.settings == spec.aws);
        if known.is_none_or(|known| is_old(pass, known)) {
            decision.push(Action::Resolve(provisioner.meta.name.clone(), Arc::new(spec.aws.clone())));
        }
        let warnings = known.into_iter().flat_map(|it| &it.result).flat_map(|it| it.capacity_reservations.warnings());
        decision.events.extend(warnings.map(|it| Event::new(&**provisioner, EventReason::InvalidProvisioner, it)));
    }
    if pass.snapshot.is_synced() && cloud.templates_deleted_at.is_none_or(|at| pass.is_due(at + DELETE_TEMPLATES_EVERY))
    {
        let launching = pass.unsettled_or_pending().filter(|machine| machine.status.phase == Phase::Launching);
        let in_use = launching.map(|machine| &machine.spec.launch).unique_by(|request| &request.token);
        decision.push(Action::DeleteLaunchTemplates(in_use.cloned().collect()));
    }
}

fn is_old(pass: &Pass, Resolution { settings, at, result }: &Resolution) -> bool {
    match result {
        Ok(_) if settings.capacity_reservations.is_empty() => pass.is_due(*at + REFRESH_EVERY),
        Ok(Resolved { capacity_reservations, .. }) if capacity_reservations.error.is_none() => {
            // A Machine is deleted within moments of its end, and then only EC2's count shows the room that it left.
            let mut ended = pass.unsettled_machines().filter(|it| it.status.phase == Phase::Gone);
            pass.is_due(*at + REFRESH_RESERVATIONS_EVERY)
                || ended.any(|it| it.capacity_reservation().is_some() && (*at..=pass.now).contains(&it.status.since))
        }
        _ => pass.is_due(*at + RETRY_EVERY),
    }
}
