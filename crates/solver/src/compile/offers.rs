//! What can be bought, and how much of it the limits allow.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::provisioner::Limits;
use tenon_model::{Choice, CpuCredits, Name, Pool, Price, Resource, Resources};
use typed_index_collections::{TiSlice, TiVec};

use super::profiles::{NodeClassifier, NodeSource};
use crate::amounts::Amounts;
use crate::ids::{LimitId, OfferId, ProfileId, ResourceId};
use crate::limits::{LimitUse, LimitsLeft};

/// How many offers a burstable choice becomes.
const CREDIT_STEPS: i64 = 6;

/// One choice of one pool. A burstable choice is several, since its price rises with the CPU that pods request.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub(crate) pool: usize,
    /// A hundred pools have some 300,000 offers, so this is kept small.
    choice: u32,
    pub(crate) profile: ProfileId,
    pub(crate) price: Price,
    pub(crate) weight: i32,
    /// It has no shortage.
    pub(crate) available: bool,
    /// What is left once the DaemonSets run.
    pub(crate) room: Arc<Amounts>,
    /// How much one node uses of each [`PoolLimit`].
    pub(crate) limit_use: LimitUse,
}

impl Offer {
    /// The index of its choice in its pool.
    pub(crate) fn choice(&self) -> usize {
        self.choice as usize
    }
}

/// A limit on what the pools may buy.
#[derive(Clone, Debug)]
pub(crate) enum PoolLimit {
    /// One of a pool's `spec.limits`, in the resource's units. With no `resource`, it is the number of nodes.
    Spec { pool: usize, resource: Option<Resource>, max: i64 },
    /// The room in a capacity reservation, which all pools that select it share.
    Reservation { id: Name, free: u32 },
}

impl PoolLimit {
    /// The limits of all the pools, in one list.
    pub(super) fn all(pools: &[Pool]) -> TiVec<LimitId, Self> {
        let of_pools = pools.iter().enumerate().flat_map(|(index, pool)| {
            pool.spec.limits.0.iter().map(move |(name, value)| {
                let resource = (name != Limits::NODES).then(|| Resource::named(name));
                let max = if resource == Some(Resource::Cpu) { value.to_milli() } else { value.to_milli() / 1000 };
                Self::Spec { pool: index, resource, max }
            })
        });
        let reserving = pools.iter().filter(|pool| !pool.spec.aws.capacity_reservations.is_empty());
        let reservations = reserving.flat_map(|pool| &pool.choices).filter_map(|it| it.capacity_reservation.as_deref());
        let reservations = reservations.unique_by(|it| &it.target.id);
        of_pools.chain(reservations.map(|it| Self::Reservation { id: it.target.id.clone(), free: it.free })).collect()
    }

    /// How much of it is unused.
    pub(super) fn left(&self, pools: &[Pool]) -> i64 {
        match self {
            Self::Spec { pool, resource, max } => {
                let usage = &pools[*pool].usage;
                max - resource.as_ref().map_or(usage.nodes.into(), |resource| usage.capacity.get(resource))
            }
            Self::Reservation { free, .. } => (*free).into(),
        }
    }

    fn applies_to(&self, index: usize) -> bool {
        !matches!(self, Self::Spec { pool, .. } if *pool != index)
    }

    /// How much of it one node of `choice` uses, whose pool it applies to.
    fn used_by(&self, choice: &Choice) -> i64 {
        match self {
            Self::Spec { resource, .. } => resource.as_ref().map_or(1, |it| choice.template.capacity.get(it)),
            Self::Reservation { id, .. } => {
                choice.capacity_reservation.as_ref().is_some_and(|it| it.target.id == *id).into()
            }
        }
    }

    /// The resource and the value, if it is one of `spec.limits`.
    pub(crate) fn in_spec(&self) -> Option<(Option<&Resource>, i64)> {
        match self {
            Self::Spec { resource, max, .. } => Some((resource.as_ref(), *max)),
            Self::Reservation { .. } => None,
        }
    }
}

/// The choices of all pools, the cheapest first. Of a type that the limits rule out, each profile has only one.
pub(super) fn list<'a>(
    pools: &'a [Pool],
    resources: &TiSlice<ResourceId, Resource>,
    limits: &TiSlice<LimitId, PoolLimit>,
    limits_left: &LimitsLeft,
    classifier: &mut NodeClassifier<'a, '_>,
) -> TiVec<OfferId, Offer> {
    let any_unavailable = pools.iter().flat_map(|pool| &pool.choices).any(|choice| choice.shortage.is_some());
    let mut offers = Vec::with_capacity(pools.iter().map(|pool| pool.choices.len()).sum());
    let has_cpu = resources.iter().contains(&Resource::Cpu);
    // Many types have the same room, and many pools the same types.
    let mut rooms = FxHashSet::<Arc<Amounts>>::default();
    for (pool, whole @ Pool { spec, choices, .. }) in pools.iter().enumerate() {
        let own_limits = limits.iter_enumerated().filter(|(_, limit)| limit.applies_to(pool)).collect_vec();
        // The choices of one type differ in little but their price.
        let (mut sizes, mut limit_uses) = (FxHashMap::<_, (_, LimitUse)>::default(), FxHashSet::default());
        for (choice, listed @ Choice { template, shortage, .. }) in (0..).zip(choices) {
            let accelerated = any_unavailable && template.instance_type.is_accelerated();
            let source = NodeSource::Pool { pool, accelerated, opt_in: whole.is_opt_in(listed) };
            let profile = classifier.classify(source, listed, &spec.taints);
            let overhead = &classifier.profiles[profile].overhead;
            let mut room_in = |allocatable: &Resources| {
                let room = resources.iter().zip(overhead.iter()).map(|(it, overhead)| allocatable.get(it) - overhead);
                shared(&mut rooms, Arc::new(room.collect()))
            };
            let key = (Arc::as_ptr(template), profile, listed.capacity_reservation.as_ref().map(Arc::as_ptr));
            let size = match sizes.entry(key) {
                // One is enough to say that a limit is the cause.
                Entry::Occupied(known) if !known.get().1.fits_in(limits_left) => continue,
                entry => entry,
            };
            let size = size.or_insert_with(|| {
                let limit_use = own_limits.iter().map(|&(id, it)| (id, it.used_by(listed))).collect();
                (room_in(&template.allocatable), shared(&mut limit_uses, limit_use))
            });
            let (room, limit_use) = size.clone();
            let (price, weight, available) = (listed.price, spec.weight, shortage.is_none());
            let offer = Offer { pool, choice, profile, price, weight, available, room, limit_use };
            match template.instance_type.cpu_credits().filter(|_| has_cpu) {
                None => offers.push(offer),
                // Each step has the price at which it begins, so that the lower bound stays true.
                Some(credits) => offers.extend(cpu_steps(credits, &template.allocatable).map(|(from, to)| Offer {
                    price: listed.price_at(from),
                    room: room_in(&template.allocatable.clone().with(&Resource::Cpu, to)),
                    ..offer.clone()
                })),
            }
        }
    }
    // A stable sort would take as much memory again. Of the steps of one choice, the smaller goes first.
    offers.sort_unstable_by(|a, b| {
        (a.price, a.pool, a.choice).cmp(&(b.price, b.pool, b.choice)).then_with(|| a.room.raw.cmp(&b.room.raw))
    });
    offers.into()
}

/// The one of `known` that equals `value`, which is added if it is new.
fn shared<T: Clone + Eq + Hash>(known: &mut FxHashSet<T>, value: T) -> T {
    known.get(&value).cloned().unwrap_or_else(|| {
        known.insert(value.clone());
        value
    })
}

/// Equal ranges of millicores, from the baseline up to what is allocatable.
fn cpu_steps(credits: CpuCredits, allocatable: &Resources) -> impl Iterator<Item = (i64, i64)> {
    let most = allocatable.get(&Resource::Cpu);
    let least = credits.baseline.min(most);
    (0..=CREDIT_STEPS).map(move |step| least + (most - least) * step / CREDIT_STEPS).tuple_windows()
}
