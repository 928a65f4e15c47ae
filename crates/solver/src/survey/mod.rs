//! The problem in numbers. After this, nothing reads a label or a selector.

mod offers;
mod rules;
mod sites;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
pub(crate) use offers::{Limit, Offer};
pub(crate) use rules::{Axis, Members, Rule, Rulebook, Test, Ties};
use rustc_hash::FxHashMap;
use sites::{Atlas, Daemon, Filter};
pub(crate) use sites::{Origin, Place, Site};
use tenon_model::{Choice, Host, Resource, Resources, Shape};

use crate::Problem;
use crate::amounts::Amounts;
use crate::interner::Interner;

/// Pending pods that no rule can tell apart, whatever their workloads.
#[derive(Clone, Debug)]
pub(crate) struct Group<'a> {
    pub(crate) shapes: Vec<(&'a Shape, u32)>,
    pub(crate) count: u32,
    pub(crate) need: Amounts,
    pub(crate) ties: Ties,
    pub(crate) priority: i32,
    /// The sites at which a node may be bought for it.
    pub(crate) sites: FixedBitSet,
    filter: usize,
}

impl Group<'_> {
    /// How much its pods like `site`, or `None` if they may not run there.
    pub(crate) fn liking(&self, site: &Site) -> Option<i64> {
        site.likings[self.filter]
    }
}

/// A host of the problem.
#[derive(Clone, Debug)]
pub(crate) struct Standing {
    pub(crate) site: usize,
    pub(crate) room: Amounts,
    /// How many of its pods a tally counts. A tally can appear more than once.
    pub(crate) counts: Vec<(usize, u32)>,
}

/// A [`Problem`], read once.
#[derive(Debug)]
pub(crate) struct Survey<'a> {
    pub(crate) problem: Problem<'a>,
    /// What the pending pods request. Requests and rooms are amounts of these.
    pub(crate) resources: Vec<Resource>,
    pub(crate) rulebook: Rulebook<'a>,
    /// Pods with an obstacle are in none.
    pub(crate) groups: Vec<Group<'a>>,
    pub(crate) hosts: Vec<Standing>,
    /// The cheapest first.
    pub(crate) offers: Vec<Offer>,
    pub(crate) limits: Vec<Limit<'a>>,
    /// What is unused of each limit.
    pub(crate) headroom: Amounts,
    pub(crate) sites: Interner<Site>,
    pub(crate) places: Interner<Place>,
    /// The label values that name wide domains.
    pub(crate) values: Interner<&'a str>,
    /// By site, the offers that can be bought now, the cheapest first.
    on_sale: Vec<Vec<usize>>,
}

impl<'a> Survey<'a> {
    /// Reads `problem`, with or without the pods' preferences.
    pub(crate) fn new(problem: &Problem<'a>, preferences: bool) -> Self {
        let pending = problem.demand.iter().filter(|(shape, count)| *count > 0 && shape.obstacle.is_none());
        let pending = pending.sorted_by_key(|(shape, _)| shape).collect_vec();
        let requested = pending.iter().flat_map(|(shape, _)| shape.requests.iter().map(|(resource, _)| resource));
        let resources = requested.unique().sorted().collect_vec();
        let amounts = |of: &Resources| resources.iter().map(|resource| of.get(resource)).collect::<Amounts>();

        let mut rulebook = Rulebook::default();
        let declared = pending.iter().map(|(shape, _)| rulebook.declare(shape, preferences)).collect_vec();
        let residents = count_residents(problem, &mut rulebook);
        let counted = |shape: &Shape| residents.get(shape).map_or(&[][..], Vec::as_slice);

        let mut filters = Interner::default();
        let mut kinds = Interner::default();
        let mut groups = Vec::new();
        for (&(shape, count), ties) in pending.iter().zip(declared) {
            let filter = filters.intern(Filter::of(shape, preferences));
            let kind = kinds.intern((amounts(&shape.requests), rulebook.complete(shape, ties), shape.priority, filter));
            if kind == groups.len() {
                let (need, ties, priority, filter) = kinds[kind].clone();
                let sites = FixedBitSet::new();
                groups.push(Group { shapes: Vec::new(), count: 0, need, ties, priority, sites, filter });
            }
            groups[kind].shapes.push((shape, *count));
            groups[kind].count += count;
        }

        let daemon = |shape: &'a Shape| Daemon {
            filter: Filter::of(shape, false),
            need: amounts(&shape.requests),
            counted: counted(shape).to_vec(),
        };
        let daemons = problem.daemons.iter().map(daemon).collect_vec();
        let mut atlas = Atlas::new(&rulebook, &filters, &daemons, resources.len());
        let limits = Limit::all(problem.pools);
        let offers = offers::list(problem.pools, &resources, &limits, &mut atlas);
        let mut on_sale = vec![Vec::new(); atlas.sites.len()];
        for (index, offer) in offers.iter().enumerate().filter(|(_, offer)| offer.available) {
            on_sale[offer.site].push(index);
        }

        let standing = |host: &'a Host| {
            let live = host.pods.iter().flat_map(|(shape, count)| counted(shape).iter().map(|&tally| (tally, *count)));
            let leaving = host.terminating.iter().flat_map(counted);
            let leaving = leaving.filter(|&&tally| rulebook.tallies[tally].scope.is_none()).map(|&tally| (tally, 1));
            Standing {
                site: atlas.locate(Origin::Host, host, &host.taints),
                room: resources.iter().map(|resource| unused(host, resource)).collect(),
                counts: live.chain(leaving).collect(),
            }
        };
        let hosts = problem.hosts.iter().map(standing).collect();

        let Atlas { sites, places, values, .. } = atlas;
        let short = offers.iter().filter(|offer| !offer.available).collect_vec();
        for group in &mut groups {
            group.sites = markets(problem, group, &sites[..on_sale.len()], &short);
        }
        let headroom = limits.iter().map(|limit| limit.headroom(problem.pools)).collect();
        let problem = *problem;
        Self { problem, resources, rulebook, groups, hosts, offers, limits, headroom, sites, places, values, on_sale }
    }

    /// The offers of `site` that can be bought now, the cheapest first.
    pub(crate) fn on_sale(&self, site: usize) -> impl Iterator<Item = (usize, &Offer)> {
        self.on_sale[site].iter().map(|&index| (index, &self.offers[index]))
    }

    /// The cheapest offer of `site` that has room for `need`, and that the limits allow.
    pub(crate) fn cheapest(&self, site: usize, need: &Amounts) -> Option<(usize, &Offer)> {
        self.on_sale(site).find(|(_, offer)| need.fits_in(&offer.room) && offer.draw.fits_in(&self.headroom))
    }

    /// The choice that `offer` stands for.
    pub(crate) fn choice(&self, offer: usize) -> &'a Choice {
        let Offer { pool, choice, .. } = self.offers[offer];
        &self.problem.pools[pool].choices[choice]
    }

    /// The place of a node of `offer`.
    pub(crate) fn place_of(&self, offer: usize) -> usize {
        self.sites[self.offers[offer].site].place
    }

    /// What so many pods of each of these groups request together.
    pub(crate) fn load(&self, pods: &[(usize, u32)]) -> Amounts {
        let mut load = Amounts::zero(self.resources.len());
        for &(group, count) in pods {
            load.add(&self.groups[group].need, count);
        }
        load
    }

    /// Whether `pods` may all run at the site `to`, and like it no less than `from`.
    pub(crate) fn suits(&self, pods: &[(usize, u32)], from: usize, to: usize) -> bool {
        let mut groups = pods.iter().map(|&(group, _)| &self.groups[group]);
        groups.all(|group| group.liking(&self.sites[to]) >= group.liking(&self.sites[from]))
    }

    /// All that `tally` sees of `place`: its domain (zero for a local one), and the DaemonSet pods counted there.
    pub(crate) fn view(&self, tally: usize, place: usize) -> Option<(usize, u32)> {
        let (place, rules::Tally { axis, scope, .. }) = (&self.places[place], &self.rulebook.tallies[tally]);
        let domain = match *axis {
            Axis::Node => Some(0),
            Axis::Hostname => place.has_hostname.then_some(0),
            Axis::Label(key) => place.domains[key],
        };
        let domain = domain.filter(|_| scope.is_none_or(|scope| place.scopes.contains(scope)))?;
        Some((domain, place.daemons.iter().filter(|&&counted| counted == tally).count() as u32))
    }

    /// Whether none of `tallies` can tell two places apart.
    pub(crate) fn alike(&self, tallies: impl IntoIterator<Item = usize>, one: usize, other: usize) -> bool {
        one == other || tallies.into_iter().all(|tally| self.view(tally, one) == self.view(tally, other))
    }
}

/// The tallies that count each shape that is on a host or comes with a new node. Those in none are left out.
fn count_residents<'a>(problem: &Problem<'a>, rulebook: &mut Rulebook<'a>) -> FxHashMap<&'a Shape, Vec<usize>> {
    let residents = || {
        let on_hosts = problem.hosts.iter().flat_map(|host| host.occupants().map(|(shape, _)| shape));
        on_hosts.chain(problem.daemons)
    };
    // Unless a pending pod has a rule, only a resident's own anti-affinity can matter.
    let watched = !rulebook.tallies.is_empty();
    let mut counted = FxHashMap::default();
    for shape in residents().filter(|shape| watched || !shape.anti_affinity.is_empty()) {
        counted.entry(shape).or_insert_with(|| rulebook.declare_resident(shape));
    }
    counted.retain(|shape, counted| {
        *counted = rulebook.complete(shape, Ties { rules: Vec::new(), counted: std::mem::take(counted) }).counted;
        !counted.is_empty()
    });
    counted
}

fn unused(host: &Host, resource: &Resource) -> i64 {
    let requests = host.occupants().map(|(shape, count)| shape.requests.get(resource).saturating_mul(count.into()));
    requests.fold(host.allocatable.get(resource), i64::saturating_sub)
}

/// The sites at which a node may be bought for `group`.
///
/// Pods that a plain type would take but for a shortage wait for that, and are not pushed onto accelerators.
fn markets(problem: &Problem, group: &Group, sites: &[Site], short: &[&Offer]) -> FixedBitSet {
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
