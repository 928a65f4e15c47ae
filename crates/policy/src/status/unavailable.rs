//! Which unavailable offerings, quotas, subnets and instance types a Provisioner's status lists.

use tenon_model::{
    ExhaustedQuota, FullSubnet, InstanceType, Labelled, Offering, Provisioner, Requirement, Shortages,
    UnavailableOffering, label,
};

use crate::pass::Pass;

/// The most offerings that a status lists, which keeps it far below the API server's limit on size.
const MAX_LISTED: usize = 500;

/// What `provisioner` could launch if it were not unavailable now.
pub(super) fn listed_for(pass: &Pass, provisioner: &Provisioner) -> Shortages {
    let (Ok(spec), Some(catalog)) = (&provisioner.spec, &pass.snapshot.catalog) else {
        return provisioner.status.unavailable.clone();
    };
    let requirements = spec.effective_requirements();
    let has_subnet = |full: &&FullSubnet| {
        provisioner.status.resolved.iter().flat_map(|resolved| &resolved.subnets).any(|it| it.id == full.subnet)
    };
    let has_offering = |UnavailableOffering { offering, .. }: &&UnavailableOffering| {
        catalog.instance_type(&offering.instance_type).is_some_and(|it| allows(&requirements, it, offering))
    };
    let allows_any = |is_affected: &dyn Fn(&Offering) -> bool| {
        catalog.instance_types.iter().any(|instance_type| {
            let mut offerings = instance_type.offerings.iter().map(|listing| instance_type.offering(listing));
            offerings.any(|it| is_affected(&it) && allows(&requirements, instance_type, &it))
        })
    };
    let uses_quota = |it: &&ExhaustedQuota| allows_any(&|offering| offering.quota() == it.quota);
    let all = &pass.state.unavailable;
    let offerings = all.offerings.values().filter(|it| !pass.is_due(it.until)).filter(has_offering);
    let refusals = all.refusals.iter().filter(|((of, _), it)| *of == provisioner.meta.name && !pass.is_due(it.until));
    Shortages {
        offerings: offerings.take(MAX_LISTED).cloned().collect(),
        quotas: all.quotas.values().filter(|it| !pass.is_due(it.until)).filter(uses_quota).cloned().collect(),
        subnets: all.subnets.values().filter(|it| !pass.is_due(it.until)).filter(has_subnet).cloned().collect(),
        refusals: refusals.take(MAX_LISTED).map(|(_, it)| it.clone()).collect(),
    }
}

/// Whether the requirements that are about the offering itself allow it. This is far cheaper than making a pool.
fn allows(requirements: &[Requirement], instance_type: &InstanceType, offering: &Offering) -> bool {
    requirements.iter().all(|requirement| match label::canonical(&requirement.key) {
        label::ZONE => requirement.allows(Some(&offering.zone)),
        label::TENANCY => true,
        label::CAPACITY_TYPE => requirement.allows(Some(offering.capacity_type.into())),
        key @ (label::INSTANCE_TYPE | label::ARCH) => requirement.allows(instance_type.labels.label(key)),
        key => !key.starts_with(label::INSTANCE_PREFIX) || requirement.allows(instance_type.labels.label(key)),
    })
}
