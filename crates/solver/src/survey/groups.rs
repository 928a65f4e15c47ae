//! Merging the pending pods into groups.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use tenon_model::{Resource, Shape};

use super::sites::Filter;
use super::{Offer, Origin, Rulebook, Site, Ties};
use crate::Problem;
use crate::amounts::Amounts;
use crate::interner::Interner;

/// Pending pods that no rule can tell apart, whatever their workloads.
#[derive(Clone, Debug)]
pub(crate) struct Group<'a> {
    pub(crate) shapes: Vec<(&'a Shape, u32)>,
    pub(crate) count: u32,
    /// What one pod requests.
    pub(crate) need: Amounts,
    pub(crate) ties: Ties,
    pub(crate) priority: i32,
    /// The sites at which a node may be bought for it.
    pub(crate) sites: FixedBitSet,
    /// What it asks of labels and taints, as an index into each site's likings.
    filter: usize,
}

impl Group<'_> {
    /// How much its pods like `site`, or `None` if they may not run there.
    pub(crate) fn liking(&self, site: &Site) -> Option<i64> {
        site.likings[self.filter]
    }
}

/// The groups of the `pending` pods, each of which comes with the ties that it declared, and the groups' filters.
///
/// The groups have no sites yet, since it takes the filters to find those.
pub(super) fn merge<'a>(
    pending: impl Iterator<Item = (&'a (Shape, u32), Ties)>,
    rulebook: &Rulebook,
    resources: &[Resource],
    preferences: bool,
) -> (Vec<Group<'a>>, Interner<Filter<'a>>) {
    let (mut groups, mut filters, mut kinds) = (Vec::new(), Interner::default(), Interner::default());
    for ((shape, count), ties) in pending {
        let filter = filters.intern(Filter::of(shape, preferences));
        let need = Amounts::of(resources, &shape.requests);
        let kind = kinds.intern((need, rulebook.complete(shape, ties), shape.priority, filter));
        if kind == groups.len() {
            let (need, ties, priority, filter) = kinds[kind].clone();
            let sites = FixedBitSet::new();
            groups.push(Group { shapes: Vec::new(), count: 0, need, ties, priority, sites, filter });
        }
        groups[kind].shapes.push((shape, *count));
        groups[kind].count += count;
    }
    (groups, filters)
}

/// The sites at which a node may be bought for `group`, given the offers that are `short`.
///
/// Pods that a plain type would take but for a shortage wait for that, and are not pushed onto accelerators.
pub(super) fn open_sites(problem: &Problem, group: &Group, sites: &[Site], short: &[&Offer]) -> FixedBitSet {
    let would_take = |offer: &&&Offer| {
        let site = &sites[offer.site];
        matches!(site.origin, Origin::Pool { accelerated: false, .. })
            && group.liking(site).is_some()
            && group.need.fits_in(&offer.room)
    };
    let awaited = short.iter().filter(would_take).map(|offer| offer.weight).max();
    let is_open = |site: &Site| match site.origin {
        Origin::Pool { pool, accelerated: true } => awaited < Some(problem.pools[pool].spec.weight.into()),
        _ => true,
    };
    let mut open = FixedBitSet::with_capacity(sites.len());
    open.extend(sites.iter().positions(|site| group.liking(site).is_some() && is_open(site)));
    open
}
