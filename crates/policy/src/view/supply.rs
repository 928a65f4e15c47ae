//! What can be launched now. The solver and the launch requests both use these pools, so they cannot disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::provisioner::{CapacityReservation, Network, Resolved};
use tenon_model::{
    AccountRefusal, Choice, ExhaustedQuota, Name, Offering, Pool, Provisioner, Quota, Resource, Shortage, addresses,
    spot_pool,
};

use super::addresses::FreeAddresses;
use super::outage::Outage;
use crate::pass::Pass;
use crate::replicas;
use crate::state::quota_usage;
use crate::status::{self, DesiredStatuses};

/// What is unavailable at this moment, each with the time of its next try.
#[derive(Debug, Hash)]
pub(crate) struct Availability<'a> {
    offerings: BTreeMap<&'a Offering, Timestamp>,
    /// Each also has the smallest instance that it is expected to refuse, now that some vCPUs may have been freed.
    quotas: BTreeMap<Quota, (u32, Timestamp)>,
    subnets: BTreeMap<&'a str, Timestamp>,
    refusals: BTreeMap<(&'a str, &'a str), Timestamp>,
    failing_zones: BTreeSet<Name>,
}

impl<'a> Availability<'a> {
    pub(super) fn new(pass: &Pass<'a>, outage: &Outage) -> Self {
        let (all, applies) = (&pass.state.unavailable, |until| !pass.is_due(until));
        let quota = |it: &ExhaustedQuota| (it.quota, (it.refused_at(quota_usage(pass.snapshot, it.quota)), it.until));
        let refusals = all.refusals.iter().filter(|(_, it)| applies(it.until));
        Self {
            offerings: all
                .offerings
                .values()
                .filter(|it| applies(it.until))
                .map(|it| (&it.offering, it.until))
                .collect(),
            quotas: all.quotas.values().filter(|it| applies(it.until)).map(quota).collect(),
            subnets: all.subnets.values().filter(|it| applies(it.until)).map(|it| (&*it.subnet, it.until)).collect(),
            refusals: refusals.map(|((of, subject), it)| ((&**of, &**subject), it.until)).collect(),
            failing_zones: outage.zones.clone(),
        }
    }

    /// Whether the quota has refused an instance. Smaller ones may still fit in it.
    pub(crate) fn is_exhausted(&self, quota: Quota) -> bool {
        self.quotas.contains_key(&quota)
    }

    fn shortage(&self, provisioner: &str, choice: &Choice) -> Option<Shortage> {
        let (offering, quota) = (&choice.offering, choice.offering.quota());
        let of_reservation =
            || self.refusals.get(&(provisioner, choice.capacity_reservation.as_ref()?.target.id.as_str()));
        if let Some(&(refused, until)) = self.quotas.get(&quota)
            && choice.template.instance_type.vcpus >= refused
        {
            Some(Shortage::Quota { quota, until })
        } else if let Some(&until) = self.offerings.get(offering).or_else(of_reservation) {
            Some(Shortage::Capacity { until })
        } else if let Some(until) =
            AccountRefusal::subjects(offering).iter().find_map(|&it| self.refusals.get(&(provisioner, it)).copied())
        {
            Some(Shortage::Refused { until })
        } else {
            self.failing_zones.contains(&offering.zone).then_some(Shortage::ZoneOutage)
        }
    }
}

/// The Provisioners that can launch, each as a pool.
#[derive(Debug, Default)]
pub(crate) struct Supply<'a> {
    pub pools: Vec<Pool>,
    /// For each pool, its Provisioner and what that resolved to.
    pub sources: Vec<(&'a Provisioner, &'a Resolved)>,
    pub addresses: FreeAddresses<'a>,
}

impl<'a> Supply<'a> {
    pub(super) fn new(
        pass @ &Pass { snapshot, state, now, .. }: &Pass<'a>,
        statuses: &DesiredStatuses,
        availability: &Availability,
    ) -> Self {
        let mut supply = Self { addresses: FreeAddresses::new(pass), ..Self::default() };
        let risks = status::spot_risks(statuses.iter(), now);
        let reservations = snapshot.capacity_reservations(state.pending_machines.values());
        for provisioner in snapshot.provisioners().filter(|provisioner| !provisioner.meta.deleting) {
            let name = &provisioner.meta.name;
            let (Ok(spec), Some(Ok(resolved)), Some(status)) =
                (&provisioner.spec, snapshot.resolution_of(provisioner), statuses.get(name))
            else {
                continue;
            };
            let Some(pool) = state.pools.pool(name, spec, snapshot) else { continue };
            let refused = status::given_up(status).map(|it| it.digest.clone()).collect();
            let mut pool = Pool { usage: status.usage.clone(), refused, ..pool.into_owned() };
            pool.spec.aws.network.overlay |= resolved.ipv6;
            replicas::limit(&mut pool, || replicas::being_replaced(pass.snapshot, name));
            pool.choices.retain(|choice| resolved.can_launch(&choice.template.instance_type, &choice.offering.zone));
            let backoff = status.paused_until(now).map(|until| Shortage::Backoff { until });
            for choice in &mut pool.choices {
                choice.shortage = backoff.or_else(|| availability.shortage(name, choice)).map(Box::new);
                if let Some(current) =
                    choice.capacity_reservation.as_ref().and_then(|it| reservations.get(&it.target.id))
                {
                    limit_to_reservation(choice, current, pass);
                }
                choice.risk_percent += spot_pool(choice).and_then(|pool| risks.get(&pool).copied()).unwrap_or(0);
                if let Some(allocatable) = status::corrected_allocatable(status, &choice.template) {
                    Arc::make_mut(&mut choice.template).allocatable = allocatable;
                }
                let free = supply.addresses.best(resolved, &choice.offering.zone).map_or(0, |(_, free)| free);
                limit_to_addresses(choice, pool.spec.aws.network, free);
            }
            supply.pools.push(pool);
            supply.sources.push((provisioner, resolved));
        }
        supply
    }
}

/// Leaves `choice` only the room that its capacity reservation has now.
fn limit_to_reservation(choice: &mut Choice, current: &CapacityReservation, pass: &Pass) {
    let is_ending = current.closes_at().is_some_and(|at| pass.is_due(at));
    let free = if is_ending { 0 } else { current.free };
    let shortage = if is_ending { Shortage::ReservationEnding } else { Shortage::ReservationFull };
    choice.shortage = (free == 0).then(|| Box::new(shortage)).or(choice.shortage.take());
    choice.capacity_reservation = Some(Arc::new(CapacityReservation { free, ..current.clone() }));
}

/// Leaves `choice` only the pod slots that its subnet has addresses for.
fn limit_to_addresses(choice: &mut Choice, network: Network, free: u32) {
    match addresses::pod_limit(&choice.template.instance_type, network, free).map(i64::from) {
        Some(0) => _ = choice.shortage.get_or_insert_with(|| Box::new(Shortage::Addresses)),
        Some(pods) if pods < choice.template.allocatable.get(&Resource::Pods) => {
            Arc::make_mut(&mut choice.template).allocatable.set(&Resource::Pods, pods);
        }
        _ => {}
    }
}
