//! What can be bought now. Packing and launching both read the pools that are made here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::provisioner::{FailureCause, Resolved, Subnet};
use tenon_model::{
    Choice, ExhaustedQuota, Machine, Name, NodeTemplate, Offering, Phase, Pool, Provisioner, ProvisionerStatus, Quota,
    Resource, Shortage, Snapshot,
};

use crate::outage::Outage;
use crate::standing::{self, Standings};
use crate::{discovery, growth};

/// The vCPUs of `quota` that tenon's instances hold.
pub fn quota_use(snapshot: &Snapshot, quota: Quota) -> u32 {
    let vcpus = |machine: &Arc<Machine>| match &machine.status.instance {
        Some(_) if machine.status.phase == Phase::Gone => None,
        Some(instance) => (instance.offering.quota() == quota).then(|| instance.capacity.get(&Resource::Cpu) / 1000),
        None => {
            let (_, chosen) = growth::allotted(snapshot, machine)?;
            let instance_type = snapshot.catalog.as_ref()?.instance_type(&chosen.instance_type)?;
            (machine.spec.launch.offering(chosen).quota() == quota).then_some(instance_type.vcpus.into())
        }
    };
    u32::try_from(snapshot.machines().filter_map(vcpus).sum::<i64>()).unwrap_or(u32::MAX)
}

/// The holds that are in force at one moment.
#[derive(Debug, Hash)]
pub(crate) struct Holds<'a> {
    offerings: BTreeMap<&'a Offering, Timestamp>,
    /// Each with the smallest instance that it is expected to refuse, now that some vCPUs may have been given back.
    quotas: BTreeMap<Quota, (u32, Timestamp)>,
    subnets: BTreeMap<&'a str, Timestamp>,
    failing_zones: BTreeSet<Name>,
}

impl<'a> Holds<'a> {
    pub(crate) fn at(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let held = &snapshot.cloud.shortages;
        let refused = |hold: &ExhaustedQuota| hold.refused_at(quota_use(snapshot, hold.quota));
        Self {
            offerings: held.offerings.iter().filter(|it| now < it.until).map(|it| (&it.offering, it.until)).collect(),
            quotas: held
                .quotas
                .iter()
                .filter(|it| now < it.until)
                .map(|it| (it.quota, (refused(it), it.until)))
                .collect(),
            subnets: held.subnets.iter().filter(|it| now < it.until).map(|it| (&*it.subnet, it.until)).collect(),
            failing_zones: Outage::of(snapshot).zones,
        }
    }

    /// When the first of them runs out.
    pub(crate) fn next_lapse(&self) -> Option<Timestamp> {
        let quotas = self.quotas.values().map(|(_, until)| until);
        self.offerings.values().chain(self.subnets.values()).chain(quotas).min().copied()
    }

    /// Whether the quota has been hit, though smaller instances may still fit in it.
    pub(crate) fn has(&self, quota: Quota) -> bool {
        self.quotas.contains_key(&quota)
    }

    /// The subnet of `zone` that has the most free addresses, if any has some.
    pub(crate) fn subnet<'r>(&self, resolved: &'r Resolved, zone: &str) -> Option<&'r Subnet> {
        let usable = |subnet: &&Subnet| {
            subnet.zone == zone && subnet.free_addresses > 0 && !self.subnets.contains_key(&*subnet.id)
        };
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

/// The Provisioners that can launch, each as a pool, with what launching from it takes.
#[derive(Debug)]
pub(crate) struct Supply<'a> {
    pub pools: Vec<Pool>,
    /// For each pool, its Provisioner and what that resolved to.
    pub sources: Vec<(&'a Provisioner, &'a Resolved)>,
    pub holds: Holds<'a>,
}

impl<'a> Supply<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, standings: &Standings, holds: Holds<'a>, now: Timestamp) -> Self {
        let mut supply = Self { pools: Vec::new(), sources: Vec::new(), holds };
        for provisioner in snapshot.provisioners().filter(|provisioner| !provisioner.meta.deleting) {
            let (Some(catalog), Ok(spec), Some(Ok(resolved)), Some(status)) = (
                &snapshot.catalog,
                &provisioner.spec,
                discovery::resolution(snapshot, provisioner),
                standings.get(&provisioner.meta.name),
            ) else {
                continue;
            };
            let mut pool = Pool { usage: status.usage.clone(), ..Pool::new(&provisioner.meta.name, spec, catalog) };
            pool.choices.retain(|choice| {
                resolved.subnets.iter().any(|subnet| subnet.zone == choice.offering.zone)
                    && resolved.image_for(&choice.template.instance_type).is_some()
            });
            let pause = paused_until(status, now).map(|until| Shortage::Backoff { until });
            for choice in &mut pool.choices {
                choice.shortage = pause.or_else(|| supply.holds.shortage(choice, resolved));
                if let Some(allocatable) = standing::corrected(status, &choice.template) {
                    choice.template = Arc::new(NodeTemplate { allocatable, ..NodeTemplate::clone(&choice.template) });
                }
            }
            supply.pools.push(pool);
            supply.sources.push((provisioner, resolved));
        }
        supply
    }
}

/// Until when the Provisioner launches nothing at all. A quota's backoff stops only what the quota covers.
pub(crate) fn paused_until(status: &ProvisionerStatus, now: Timestamp) -> Option<Timestamp> {
    let backoff = status.backoff.as_ref()?;
    (backoff.cause != FailureCause::QuotaExceeded && now < backoff.retry_at).then_some(backoff.retry_at)
}
