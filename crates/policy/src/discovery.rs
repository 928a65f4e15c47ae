//! Keeping what is known about the account fresh.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::Resolved;
use tenon_model::{Phase, Provisioner, Snapshot};

use crate::{Action, Agenda};

const REFRESH: SignedDuration = SignedDuration::from_mins(5);
/// Whoever has just fixed a tag or a permission should not wait for long.
const RETRY: SignedDuration = SignedDuration::from_secs(30);
const TIDY: SignedDuration = SignedDuration::from_mins(10);

/// What the Provisioner's present settings came to. `None` until they have been looked up.
pub(crate) fn resolution<'a>(
    snapshot: &'a Snapshot,
    provisioner: &Provisioner,
) -> Option<&'a Result<Resolved, String>> {
    let settings = &provisioner.spec.as_ref().ok()?.aws;
    let known = snapshot.cloud.resolutions.get(&provisioner.meta.name)?;
    (known.settings == *settings).then_some(&known.result)
}

/// Asks again for whatever is missing or old.
pub(crate) fn refresh(snapshot: &Snapshot, agenda: &mut Agenda) {
    let cloud = &snapshot.cloud;
    if cloud.catalog_at.is_none_or(|at| agenda.is_due(at + REFRESH)) {
        agenda.push(Action::FetchCatalog);
    }
    for provisioner in snapshot.provisioners() {
        let Ok(spec) = &provisioner.spec else { continue };
        let known = cloud.resolutions.get(&provisioner.meta.name).filter(|known| known.settings == spec.aws);
        if known.is_none_or(|known| agenda.is_due(known.at + if known.result.is_ok() { REFRESH } else { RETRY })) {
            agenda.push(Action::Resolve(provisioner.meta.name.clone(), Arc::new(spec.aws.clone())));
        }
    }
    if snapshot.synced && cloud.tidied_at.is_none_or(|at| agenda.is_due(at + TIDY)) {
        let launching = snapshot.machines_and_drafts().filter(|machine| machine.status.phase == Phase::Launching);
        let pending = launching.map(|machine| &machine.spec.launch).unique_by(|request| &request.token);
        agenda.push(Action::Tidy(pending.cloned().collect()));
    }
}
