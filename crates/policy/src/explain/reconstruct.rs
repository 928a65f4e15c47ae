//! The daemon's snapshot, as far as the cluster's objects show it.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::provisioner::{Image, Resolved, Subnet};
use tenon_model::snapshot::Resolution;
use tenon_model::{Change, Name, Snapshot};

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

/// Takes each Provisioner that no daemon has reported on to have subnets and images for all of the catalog.
///
/// A dry run looks those up, and writes no status.
pub fn assume_resolved(snapshot: &mut Snapshot, now: Timestamp) {
    let listings = snapshot.catalog.iter().flat_map(|it| &it.instance_types).flat_map(|it| &it.offerings);
    let subnet = |zone: &Name| Subnet { id: zone.clone(), zone: zone.clone(), free_addresses: u32::MAX };
    let image = |architecture: &str| Image {
        id: architecture.into(),
        architecture: architecture.into(),
        nvidia: None,
        neuron: false,
    };
    let resolved = Resolved {
        subnets: listings.map(|listing| &listing.zone).unique().map(subnet).collect(),
        images: ["amd64", "arm64"].map(image).into(),
        ..Resolved::default()
    };
    for provisioner in snapshot.provisioners().filter(|it| it.status.conditions.is_empty()).cloned().collect_vec() {
        let Ok(spec) = &provisioner.spec else { continue };
        let resolution = Resolution { settings: spec.aws.clone(), at: now, result: Ok(resolved.clone()) };
        snapshot.cloud.resolutions.insert(provisioner.meta.name.clone(), Arc::new(resolution));
    }
}
