//! When to refresh what is known about the AWS account.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::Phase;

use crate::action::{Action, Decision};
use crate::pass::Pass;

const REFRESH_EVERY: SignedDuration = SignedDuration::from_mins(5);
/// Whoever has just fixed a tag or a permission should not wait for long.
const RETRY_EVERY: SignedDuration = SignedDuration::from_secs(30);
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
        if known.is_none_or(|it| pass.is_due(it.at + if it.result.is_ok() { REFRESH_EVERY } else { RETRY_EVERY })) {
            decision.push(Action::Resolve(provisioner.meta.name.clone(), Arc::new(spec.aws.clone())));
        }
    }
    if pass.snapshot.is_synced() && cloud.templates_deleted_at.is_none_or(|at| pass.is_due(at + DELETE_TEMPLATES_EVERY))
    {
        let launching = pass.all_machines().filter(|machine| machine.status.phase == Phase::Launching);
        let in_use = launching.map(|machine| &machine.spec.launch).unique_by(|request| &request.token);
        decision.push(Action::DeleteLaunchTemplates(in_use.cloned().collect()));
    }
}
