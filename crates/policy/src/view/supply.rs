//! What can be launched now. The solver and the launch requests both use these pools, so they cannot disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::provisioner::{Resolved, Subnet};
use tenon_model::{
    Choice, ExhaustedQuota, Name, NodeTemplate, Offering, Pool, Provisioner, Quota, Shortage, spot_pool,
};

use super::outage::Outage;
use crate::pass::Pass;
use crate::state::quota_usage;
use crate::status::{self, DesiredStatuses};

/// What is unavailable at this moment, each with the time of its next try.
#[derive(Debug, Hash)]
pub(crate) struct Availability<'a> {
    offerings: BTreeMap<&'a Offering, Timestamp>,
    /// Each also has the smallest instance that it is expected to refuse, now that some vCPUs may have been freed.
    quotas: BTreeMap<Quota, (u32, Timestamp)>,
    subnets: BTreeMap<&'a str, Timestamp>,
    failing_zones: BTreeSet<Name>,
}

impl<'a> Availability<'a> {
    pub(super) fn new(pass: &Pass<'a>, outage: &Outage) -> Self {
        let (all, applies) = (&pass.state.unavailable, |until| !pass.is_due(until));
        let quota = |it: &ExhaustedQuota| (it.quota, (it.refused_at(quota_usage(pass.snapshot, it.quota)), it.until));
        Self {
            offerings: all
                .offerings
                .values()
                .filter(|it| applies(it.until))
                .map(|it| (&it.offering, it.until))
                .collect(),
            quotas: all.quotas.values().filter(|it| applies(it.until)).map(quota).collect(),
            subnets: all.subnets.values().filter(|it| applies(it.until)).map(|it| (&*it.subnet, it.until)).collect(),
            failing_zones: outage.zones.clone(),
        }
    }

    /// Whether the quota has refused an instance. Smaller ones may still fit in it.
    pub(crate) fn is_exhausted(&self, quota: Quota) -> bool {
        self.quotas.contains_key(&quota)
    }

    /// The subnet of `zone` that has the most free addresses, if any has some.
    pub(crate) fn subnet<'r>(&self, resolved: &'r Resolved, zone: &str) -> Option<&'r Subnet> {
        let usable = |it: &&Subnet| it.zone == zone && it.free_addresses > 0 && !self.subnets.contains_key(&*it.id);
        resolved.subnets.iter().filter(usable).max_by_key(|subnet| subnet.free_addresses)
    }

    fn shortage(&self, choice: &Choice, resolved: &Resolved) -> Option<Shortage> {
        let (offering, quota) = (&choice.offering, choice.offering.quota());
        if let Some(&(refused, until)) = self.quotas.get(&quota)
            && choice.template.instance_type.vcpus >= refused
        {
            Some(Shortage::Quota { quota, until })
        } else if let Some(&until) = self.offerings.get(offering) {
            Some(Shortage::Capacity { until })
        } else if self.failing_zones.contains(&offering.zone) {
            Some(Shortage::ZoneOutage)
        } else {
            self.subnet(resolved, &offering.zone).is_none().then_some(Shortage::Addresses)
        }
    }
}

/// The Provisioners that can launch, each as a pool.
#[derive(Debug, Default)]
pub(crate) struct Supply<'a> {
    pub pools: Vec<Pool>,
    /// For each pool, its Provisioner and what that resolved to.
    pub sources: Vec<(&'a Provisioner, &'a Resolved)>,
}

impl<'a> Supply<'a> {
    pub(super) fn new(
        &Pass { snapshot, state, now, .. }: &Pass<'a>,
        statuses: &DesiredStatuses,
        availability: &Availability,
    ) -> Self {
        let (mut supply, risks) = (Self::default(), status::spot_risks(statuses.iter(), now));
        for provisioner in snapshot.provisioners().filter(|provisioner| !provisioner.meta.deleting) {
            let name = &provisioner.meta.name;
            let (Some(catalog), Ok(spec), Some(Ok(resolved)), Some(status)) =
                (&snapshot.catalog, &provisioner.spec, snapshot.resolution_of(provisioner), statuses.get(name))
            else {
                continue;
            };
            let refused = status::given_up(status).map(|it| it.digest.clone()).collect();
            let mut pool = Pool { usage: status.usage.clone(), refused, ..state.pools.pool(name, spec, catalog) };
            pool.choices.retain(|choice| {
                resolved.subnets.iter().any(|subnet| subnet.zone == choice.offering.zone)
                    && resolved.image_for(&choice.template.instance_type).is_some()
            });
            let backoff = status.paused_until(now).map(|until| Shortage::Backoff { until });
            for choice in &mut pool.choices {
                choice.shortage = backoff.or_else(|| availability.shortage(choice, resolved));
                choice.risk_percent += spot_pool(choice).and_then(|pool| risks.get(&pool).copied()).unwrap_or(0);
                if let Some(allocatable) = status::corrected_allocatable(status, &choice.template) {
                    choice.template = Arc::new(NodeTemplate { allocatable, ..NodeTemplate::clone(&choice.template) });
                }
            }
            supply.pools.push(pool);
            supply.sources.push((provisioner, resolved));
        }
        supply
    }
}
