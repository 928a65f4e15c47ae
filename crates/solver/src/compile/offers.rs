//! What can be bought, and how much of it the limits allow.

use itertools::Itertools;
use tenon_model::provisioner::Limits;
use tenon_model::{Choice, Pool, Price, Resource, Resources};
use typed_index_collections::{TiSlice, TiVec};

use super::profiles::{NodeClassifier, NodeSource};
use crate::amounts::{Amounts, LimitAmounts};
use crate::ids::{LimitId, OfferId, ProfileId, ResourceId};

/// One choice of one pool.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub(crate) pool: usize,
    pub(crate) choice: usize,
    pub(crate) profile: ProfileId,
    pub(crate) price: Price,
    pub(crate) weight: i64,
    /// It has no shortage.
    pub(crate) available: bool,
    /// What is left once the DaemonSets run.
    pub(crate) room: Amounts,
    /// How much one node uses of each [`PoolLimit`].
    pub(crate) limit_use: LimitAmounts,
}

/// One limit of one pool.
#[derive(Clone, Debug)]
pub(crate) struct PoolLimit {
    pub(crate) pool: usize,
    /// `None` is the number of nodes.
    pub(crate) resource: Option<Resource>,
    /// The limit, in nodes or in the resource's units.
    pub(crate) max: i64,
}

impl PoolLimit {
    /// The limits of all the pools, in one list.
    pub(super) fn all(pools: &[Pool]) -> TiVec<LimitId, Self> {
        let of_pools = pools.iter().enumerate().flat_map(|(index, pool)| {
            pool.spec.limits.0.iter().map(move |(name, value)| {
                let resource = (name != Limits::NODES).then(|| Resource::named(name));
                let max = if resource == Some(Resource::Cpu) { value.to_milli() } else { value.to_milli() / 1000 };
                Self { pool: index, resource, max }
            })
        });
        of_pools.collect()
    }

    /// How much of it is unused.
    pub(super) fn left(&self, pools: &[Pool]) -> i64 {
        let usage = &pools[self.pool].usage;
        self.max - self.amount(usage.nodes, &usage.capacity)
    }

    fn amount(&self, nodes: u32, capacity: &Resources) -> i64 {
        self.resource.as_ref().map_or(nodes.into(), |resource| capacity.get(resource))
    }
}

/// Every choice of every pool, the cheapest first.
pub(super) fn list<'a>(
    pools: &'a [Pool],
    resources: &TiSlice<ResourceId, Resource>,
    limits: &TiSlice<LimitId, PoolLimit>,
    classifier: &mut NodeClassifier<'a, '_>,
) -> TiVec<OfferId, Offer> {
    let any_unavailable = pools.iter().flat_map(|pool| &pool.choices).any(|choice| choice.shortage.is_some());
    let mut offers = Vec::with_capacity(pools.iter().map(|pool| pool.choices.len()).sum());
    for (pool, Pool { spec, choices, .. }) in pools.iter().enumerate() {
        for (choice, listed @ Choice { template, price, shortage, .. }) in choices.iter().enumerate() {
            let accelerated = any_unavailable && template.instance_type.is_accelerated();
            let profile = classifier.classify(NodeSource::Pool { pool, accelerated }, listed, &spec.taints);
            let room = resources.iter().zip(classifier.profiles[profile].overhead.iter());
            let room = room.map(|(resource, overhead)| template.allocatable.get(resource) - overhead).collect();
            let limit_use =
                |limit: &PoolLimit| if limit.pool == pool { limit.amount(1, &template.capacity) } else { 0 };
            let limit_use = limits.iter().map(limit_use).collect();
            let (weight, available) = (spec.weight.into(), shortage.is_none());
            offers.push(Offer { pool, choice, profile, price: *price, weight, available, room, limit_use });
        }
    }
    offers.into_iter().sorted_by_key(|offer| offer.price).collect()
}
