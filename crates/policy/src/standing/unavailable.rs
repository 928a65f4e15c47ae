//! Which of the cloud's shortages a Provisioner's status shows.

use tenon_model::{
    FamilyClass, InstanceType, Labelled, Offering, Provisioner, Requirement, Shortages, Snapshot, label,
};

use crate::Agenda;

/// The most offerings that a status lists, which keeps it far below the API server's limit on size.
const MAX_LISTED: usize = 500;

/// The holds in force on what `provisioner` could otherwise launch.
pub(super) fn to(snapshot: &Snapshot, provisioner: &Provisioner, agenda: &mut Agenda) -> Shortages {
    let (Ok(spec), Some(catalog)) = (&provisioner.spec, &snapshot.catalog) else {
        return provisioner.status.unavailable.clone();
    };
    let requirements = spec.effective_requirements();
    let subnets = || provisioner.status.resolved.iter().flat_map(|resolved| &resolved.subnets);

    let mut held = Shortages::clone(&snapshot.cloud.shortages);
    held.subnets.retain(|hold| !agenda.is_due(hold.until) && subnets().any(|subnet| subnet.id == hold.subnet));
    held.offerings.retain(|hold| {
        let instance_type = || catalog.instance_type(&hold.offering.instance_type);
        !agenda.is_due(hold.until) && instance_type().is_some_and(|it| allows(&requirements, it, &hold.offering))
    });
    held.offerings.truncate(MAX_LISTED);
    held.quotas.retain(|hold| {
        let mut covered =
            catalog.instance_types.iter().filter(|it| FamilyClass::of(&it.name) == hold.quota.family_class);
        !agenda.is_due(hold.until)
            && covered.any(|instance_type| {
                let mut offerings = instance_type.offerings.iter().map(|listing| instance_type.offering(listing));
                offerings.any(|it| it.quota() == hold.quota && allows(&requirements, instance_type, &it))
            })
    });
    held
}

/// Whether the requirements that are about the offering itself allow it. This is far cheaper than making a pool.
fn allows(requirements: &[Requirement], instance_type: &InstanceType, offering: &Offering) -> bool {
    requirements.iter().all(|requirement| match label::canonical(&requirement.key) {
        label::ZONE => requirement.allows(Some(&offering.zone)),
        label::CAPACITY_TYPE => requirement.allows(Some(offering.capacity_type.into())),
        key @ (label::INSTANCE_TYPE | label::ARCH) => requirement.allows(instance_type.labels.label(key)),
        key => !key.starts_with(label::INSTANCE_PREFIX) || requirement.allows(instance_type.labels.label(key)),
    })
}
