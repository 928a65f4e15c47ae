//! Remembering what the cloud has refused, each thing at its own scope.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use moka::sync::Cache;
use tenon_model::{
    ErrorScope, ExhaustedQuota, FullSubnet, LaunchOutcome, LaunchRequest, Name, Offering, Quota, Shortages, Snapshot,
    UnavailableOffering,
};
use tenon_policy::{BACKOFF, Doubling, quota_use};

const HOLD: Doubling = Doubling { first: SignedDuration::from_mins(3), longest: SignedDuration::from_mins(30) };
/// How long after a hold has run out another failure still counts as one in a row.
const MEMORY: SignedDuration = SignedDuration::from_mins(30);
/// More than a region has.
const MAX_OFFERINGS: u64 = 20_000;

/// The insufficient-capacity cache, and its counterparts for quotas and subnets.
pub(crate) struct Holds {
    /// moka's own expiry would not follow virtual time, so each value carries its deadline and moka bounds the size.
    offerings: Cache<Offering, UnavailableOffering>,
    quotas: BTreeMap<Quota, ExhaustedQuota>,
    subnets: BTreeMap<Name, FullSubnet>,
}

impl Default for Holds {
    fn default() -> Self {
        Self { offerings: Cache::new(MAX_OFFERINGS), quotas: BTreeMap::new(), subnets: BTreeMap::new() }
    }
}

/// The count of failures and the end of the hold after one more. The calls that were in flight together count once.
fn escalate(earlier: Option<(u32, Timestamp)>, now: Timestamp, delay: Doubling) -> (u32, Timestamp) {
    match earlier {
        Some((failures, until)) if now < until => (failures, until),
        Some((failures, until)) if now < until + MEMORY => (failures + 1, now + delay.after(failures + 1)),
        _ => (1, now + delay.after(1)),
    }
}

impl Holds {
    /// Takes over what an earlier leader left in the Provisioners' statuses.
    pub(crate) fn restore(&mut self, snapshot: &mut Snapshot, now: Timestamp) {
        for Shortages { offerings, quotas, subnets } in snapshot.provisioners().map(|it| it.status.unavailable.clone())
        {
            offerings.into_iter().for_each(|hold| self.offerings.insert(hold.offering.clone(), hold));
            self.quotas.extend(quotas.into_iter().map(|hold| (hold.quota, hold)));
            self.subnets.extend(subnets.into_iter().map(|hold| (hold.subnet.clone(), hold)));
        }
        self.show(snapshot, now);
    }

    /// Holds exactly what a launch's errors name.
    pub(crate) fn learn(
        &mut self,
        snapshot: &mut Snapshot,
        request: &LaunchRequest,
        outcome: &LaunchOutcome,
        now: Timestamp,
    ) {
        for (_, chosen) in &outcome.instances {
            let offering = request.offering(chosen);
            if self.offerings.get(&offering).is_some_and(|hold| hold.until <= now) {
                self.offerings.invalidate(&offering);
            }
        }
        let mut smallest_refused = BTreeMap::<Quota, u32>::new();
        for refusal in &outcome.errors {
            for of in refusal.of.as_ref().map_or(request.overrides.as_slice(), std::slice::from_ref) {
                match refusal.scope {
                    ErrorScope::Capacity => self.hold_offering(request.offering(of), now),
                    ErrorScope::Subnet => {
                        let hold = FullSubnet { subnet: of.subnet.clone(), until: now + HOLD.first };
                        self.subnets.insert(of.subnet.clone(), hold);
                    }
                    ErrorScope::Quota => {
                        let instance_type =
                            snapshot.catalog.as_ref().and_then(|catalog| catalog.instance_type(&of.instance_type));
                        let smallest = smallest_refused.entry(request.offering(of).quota()).or_insert(u32::MAX);
                        *smallest = instance_type.map_or(0, |it| it.vcpus).min(*smallest);
                    }
                    ErrorScope::Settings | ErrorScope::Transient => {}
                }
            }
        }
        for (quota, vcpus) in smallest_refused {
            self.hold_quota(quota, vcpus, quota_use(snapshot, quota), now);
        }
        self.show(snapshot, now);
    }

    /// Holds one offering for 3 minutes, and twice as long each time that it fails again.
    pub(crate) fn hold_offering(&mut self, offering: Offering, now: Timestamp) {
        let (failures, until) =
            escalate(self.offerings.get(&offering).map(|hold| (hold.failures, hold.until)), now, HOLD);
        self.offerings.insert(offering.clone(), UnavailableOffering { offering, failures, until });
    }

    fn hold_quota(&mut self, quota: Quota, vcpus: u32, used_vcpus: u32, now: Timestamp) {
        let earlier = self.quotas.get(&quota);
        let in_force = earlier.filter(|hold| now < hold.until);
        let refused_vcpus = in_force.map_or(vcpus, |hold| vcpus.min(hold.refused_at(used_vcpus)));
        let (failures, until) = escalate(earlier.map(|hold| (hold.failures, hold.until)), now, BACKOFF);
        self.quotas.insert(quota, ExhaustedQuota { quota, refused_vcpus, used_vcpus, failures, until });
    }

    /// Puts the holds in force into the snapshot.
    pub(crate) fn show(&mut self, snapshot: &mut Snapshot, now: Timestamp) {
        self.subnets.retain(|_, hold| now < hold.until);
        let offerings = self.offerings.iter().map(|(_, hold)| hold).filter(|hold| now < hold.until);
        snapshot.cloud.shortages = Arc::new(Shortages {
            offerings: offerings.sorted_by(|a, b| a.offering.cmp(&b.offering)).collect(),
            quotas: self.quotas.values().filter(|hold| now < hold.until).cloned().collect(),
            subnets: self.subnets.values().cloned().collect(),
        });
    }
}
