//! The daemon's snapshot, as far as the cluster's objects show it.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::snapshot::Resolution;
use tenon_model::{Change, Snapshot};

/// A snapshot of `objects`, with the subnets and images that the Provisioners' statuses record. It has no catalog.
///
/// A pod counts as unchanged since its creation, and deleted pods leave no trace. So the daemon's timers may have
/// started later than these.
pub fn reconstruct(objects: impl IntoIterator<Item = Change>, now: Timestamp) -> Snapshot {
    let seen = |change: &Change| if let Change::Pod(pod) = change { pod.created.min(now) } else { now };
    let mut snapshot = Snapshot::default();
    for change in objects.into_iter().sorted_by_key(seen) {
        let at = seen(&change);
        snapshot.apply(change, at);
    }
    for provisioner in snapshot.provisioners().cloned().collect_vec() {
        let (Ok(spec), status) = (&provisioner.spec, &provisioner.status) else { continue };
        let why_not = status.not_ready().map_or("no daemon has looked up its subnets and images yet", |it| &it.message);
        let resolution = Resolution {
            settings: spec.aws.clone(),
            at: now,
            result: status.resolved.clone().ok_or_else(|| why_not.into()),
        };
        snapshot.cloud.resolutions.insert(provisioner.meta.name.clone(), Arc::new(resolution));
    }
    snapshot
}
