//! The spot pools in which EC2 has interrupted nodes. Plans take such a pool to be dearer, less so with each day.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::InterruptedPool;
use tenon_model::{Machine, Offering, ProvisionerStatus, SpotPool};

/// What one interruption adds to a pool's risk, and the highest that the risk gets, in percent of the pool's price.
const RISK_OF_ONE: u32 = 25;
const MAX_RISK: u32 = 100;
/// EC2 takes the instances of a pool together, so interruptions within this time count as one.
const SAME_INTERRUPTION: SignedDuration = SignedDuration::from_mins(10);
/// The most pools that a status lists.
const MAX_LISTED: usize = 200;

/// Counts the spot interruption warnings of `machines` that are new, and forgets the pools whose risk has faded.
pub(super) fn observe(machines: &[&Machine], status: &mut ProvisionerStatus, now: Timestamp) {
    let pools = &mut status.interrupted_pools;
    for (Offering { instance_type, zone, .. }, at) in
        machines.iter().filter_map(|it| Some((it.offering(), it.spot_deadline()?)))
    {
        let known = pools.extract_if(.., |it| it.instance_type == *instance_type && it.zone == *zone).next();
        pools.push(match known {
            Some(known) if at < known.at + SAME_INTERRUPTION => known,
            known => {
                let risk_percent =
                    known.map_or(0, |it| it.risk_percent_at(at)).saturating_add(RISK_OF_ONE).min(MAX_RISK);
                InterruptedPool { instance_type: instance_type.clone(), zone: zone.clone(), risk_percent, at }
            }
        });
    }
    pools.retain(|pool| pool.risk_percent_at(now) > 0);
    pools.sort_by_key(|pool| (Reverse(pool.at), pool.instance_type.clone(), pool.zone.clone()));
    pools.truncate(MAX_LISTED);
}

/// The risk of each spot pool, as the highest that any of the `statuses` has. All Provisioners draw on the same pools.
pub(crate) fn spot_risks<'a>(
    statuses: impl Iterator<Item = &'a ProvisionerStatus>,
    now: Timestamp,
) -> BTreeMap<SpotPool<'a>, u32> {
    let mut risks = BTreeMap::new();
    for pool in statuses.flat_map(|status| &status.interrupted_pools) {
        let risk: &mut u32 = risks.entry((pool.instance_type.as_str(), pool.zone.as_str())).or_default();
        *risk = pool.risk_percent_at(now).clamp(*risk, MAX_RISK);
    }
    risks
}
