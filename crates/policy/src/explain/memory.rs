//! The daemon's snapshot, as far as the cluster's objects give it away.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::provisioner::{ConditionStatus, Resolved};
use tenon_model::snapshot::Resolution;
use tenon_model::{Change, Provisioner, Snapshot};

/// A snapshot of `objects`, with the cloud's answers that the Provisioners' statuses record. It has no catalog.
///
/// A pod is taken to have been as it is since its creation, and pods that have gone leave no trace. So the daemon's
/// timers may have started later than these.
pub fn reconstruct(objects: impl IntoIterator<Item = Change>, now: Timestamp) -> Snapshot {
    let seen = |change: &Change| if let Change::Pod(pod) = change { pod.created.min(now) } else { now };
    let mut snapshot = Snapshot::default();
    for change in objects.into_iter().sorted_by_key(seen) {
        let at = seen(&change);
        snapshot.apply(change, at);
    }
    for provisioner in snapshot.provisioners().cloned().collect_vec() {
        let (held, known) = (provisioner.status.unavailable.clone(), Arc::make_mut(&mut snapshot.cloud.shortages));
        known.offerings.extend(held.offerings);
        known.quotas.extend(held.quotas);
        known.subnets.extend(held.subnets);
        if let Ok(spec) = &provisioner.spec {
            let resolution = Resolution { settings: spec.aws.clone(), at: now, result: resolved(&provisioner) };
            snapshot.cloud.resolutions.insert(provisioner.meta.name.clone(), Arc::new(resolution));
        }
    }
    snapshot.notes.last_plan.batch_closed = now;
    snapshot
}

fn resolved(Provisioner { status, .. }: &Provisioner) -> Result<Resolved, String> {
    status.resolved.clone().ok_or_else(|| {
        let unready = status.conditions.iter().find(|it| it.kind == "Ready" && it.status == ConditionStatus::False);
        unready.map_or_else(|| "no daemon has looked up its subnets and images yet".into(), |it| it.message.clone())
    })
}
