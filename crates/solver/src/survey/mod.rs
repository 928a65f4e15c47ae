//! The problem in numbers. Selectors are evaluated here, once, and the search for a plan only compares indices.
//!
//! | Module | Reads | Into |
//! |---|---|---|
//! | [`rulebook`] | Spread, affinity and host ports | The tallies and tests of [`rules`] |
//! | [`groups`] | The pending pods | Groups |
//! | [`sites`] | Labels and taints | Sites and places |
//! | [`offers`] | The pools | Offers and limits |
//! | [`hosts`] | The nodes that are there | Their room, and what they add to each tally |

mod groups;
mod hosts;
mod offers;
mod rulebook;
mod rules;
mod sites;

pub(crate) use groups::Group;
use hosts::Residents;
pub(crate) use hosts::SurveyedHost;
use itertools::Itertools;
pub(crate) use offers::{Limit, Offer};
pub(crate) use rulebook::Rulebook;
pub(crate) use rules::{Axis, Members, Rule, Test, Ties};
use sites::{Atlas, Daemon, Filter};
pub(crate) use sites::{Origin, Place, Site};
use tenon_model::{Choice, Host, Resource, Shape};

use crate::Problem;
use crate::amounts::Amounts;
use crate::interner::Interner;

/// A [`Problem`], read once.
#[derive(Debug)]
pub(crate) struct Survey<'a> {
    pub(crate) problem: Problem<'a>,
    /// What the pending pods request. Requests and rooms are amounts of these.
    pub(crate) resources: Vec<Resource>,
    pub(crate) rulebook: Rulebook<'a>,
    /// Pods with an obstacle are in none.
    pub(crate) groups: Vec<Group<'a>>,
    pub(crate) hosts: Vec<SurveyedHost>,
    /// The cheapest first.
    pub(crate) offers: Vec<Offer>,
    pub(crate) limits: Vec<Limit>,
    /// What is unused of each limit.
    pub(crate) headroom: Amounts,
    /// Those of the offers come first, and then those of the hosts.
    pub(crate) sites: Interner<Site>,
    pub(crate) places: Interner<Place>,
    /// The label values that name wide domains.
    pub(crate) values: Interner<&'a str>,
    /// By site, the offers that can be bought now, the cheapest first.
    on_sale: Vec<Vec<usize>>,
}

impl<'a> Survey<'a> {
    /// Reads `problem`.
    pub(crate) fn new(problem: &Problem<'a>) -> Self {
        Self::read(problem, true)
    }

    /// Reads `problem` as if no pod preferred anything.
    pub(crate) fn without_preferences(problem: &Problem<'a>) -> Self {
        Self::read(problem, false)
    }

    fn read(problem: &Problem<'a>, preferences: bool) -> Self {
        let pending = problem.demand.iter().filter(|(shape, count)| *count > 0 && shape.obstacle.is_none());
        let pending = pending.sorted_by_key(|(shape, _)| shape).collect_vec();
        let requested = pending.iter().flat_map(|(shape, _)| shape.requests.iter().map(|(resource, _)| resource));
        let resources = requested.unique().sorted().collect_vec();

        // One pod's rule can count or bind any other, so all are declared before any are compared.
        let mut rulebook = Rulebook::default();
        let declared = pending.iter().map(|(shape, _)| rulebook.declare(shape, preferences)).collect_vec();
        let residents = Residents::declare(problem, &mut rulebook);
        let (mut groups, filters) =
            groups::merge(pending.into_iter().zip(declared), &rulebook, &resources, preferences);

        let daemon = |shape: &'a Shape| Daemon {
            filter: Filter::of(shape, false),
            need: Amounts::of(&resources, &shape.requests),
            counted: residents.counted(shape).to_vec(),
        };
        let daemons = problem.daemons.iter().map(daemon).collect_vec();
        let mut atlas = Atlas::new(&rulebook, &filters, &daemons, resources.len());
        let limits = Limit::all(problem.pools);
        let offers = offers::list(problem.pools, &resources, &limits, &mut atlas);
        let mut on_sale = vec![Vec::new(); atlas.sites.len()];
        for (index, offer) in offers.iter().enumerate().filter(|(_, offer)| offer.available) {
            on_sale[offer.site].push(index);
        }

        let surveyed = |host: &'a Host| {
            let site = atlas.locate(Origin::Host, host, &host.taints);
            SurveyedHost::new(host, site, &resources, &residents, &rulebook)
        };
        let hosts = problem.hosts.iter().map(surveyed).collect();

        let Atlas { sites, places, values, .. } = atlas;
        let short = offers.iter().filter(|offer| !offer.available).collect_vec();
        for group in &mut groups {
            group.sites = groups::open_sites(problem, group, &sites[..on_sale.len()], &short);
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
