//! The problem as numbers. Selectors are evaluated here, once, and the search for a plan only compares IDs.
//!
//! | Module | Reads | Produces |
//! |---|---|---|
//! | [`registry`] | Spread, affinity and host ports | The counters and rules that [`rules`] defines |
//! | [`groups`] | The pending pods | Groups |
//! | [`profiles`] | Labels and taints | Node profiles and topology classes |
//! | [`offers`] | The pools | Offers and limits |
//! | [`commitments`] | The bill | The Commitments that cover each offer |
//! | [`hosts`] | The existing nodes | Their room, and what they add to each counter |

mod commitments;
mod groups;
mod hosts;
mod offers;
mod profiles;
mod registry;
mod rules;

use commitments::OfferCommitments;
pub(crate) use groups::PodGroup;
pub(crate) use hosts::CompiledHost;
use hosts::ExistingPods;
use itertools::Itertools;
pub(crate) use offers::Offer;
use offers::PoolLimit;
use profiles::{CompiledDaemonSet, NodeClassifier, NodeFilter, NodeProfile, NodeSource, TopologyClass};
use registry::CounterRegistry;
use rules::PodCounter;
pub(crate) use rules::{CountedPods, PodRule, RuleKind, TopologyKey};
use tenon_model::{Choice, Host, Price, Resource, Shape};
use typed_index_collections::{TiSlice, TiVec, ti_vec};

use crate::amounts::Amounts;
use crate::id_set::IdSet;
use crate::ids::{CounterId, GroupId, LabelValueId, LimitId, NodeId, OfferId, ProfileId, ResourceId, TopologyId};
use crate::limits::LimitsLeft;
use crate::problem::Problem;

/// A [`Problem`] with its selectors evaluated, and its pods and nodes merged into classes.
#[derive(Debug)]
pub(crate) struct CompiledProblem<'a> {
    pub(crate) problem: Problem<'a>,
    /// The resources that the pending pods and the DaemonSets request. Every [`Amounts`] has one entry for each.
    pub(crate) resources: TiVec<ResourceId, Resource>,
    pub(crate) registry: CounterRegistry<'a>,
    /// Pods with an obstacle are in no group.
    pub(crate) groups: TiVec<GroupId, PodGroup<'a>>,
    pub(crate) hosts: TiVec<NodeId, CompiledHost>,
    /// The cheapest first.
    pub(crate) offers: TiVec<OfferId, Offer>,
    pub(crate) commitments: OfferCommitments,
    pub(crate) limits: TiVec<LimitId, PoolLimit>,
    /// The unused part of each limit.
    pub(crate) limits_left: LimitsLeft,
    /// The profiles of which some offer uses no limit.
    pub(crate) with_unlimited_offers: IdSet<ProfileId>,
    /// The offers' profiles come first, and then the hosts'.
    pub(crate) profiles: TiVec<ProfileId, NodeProfile>,
    pub(crate) topologies: TiVec<TopologyId, TopologyClass>,
    /// The label values that name multi-node domains.
    pub(crate) label_values: TiVec<LabelValueId, &'a str>,
    /// For each of the offers' profiles, the offers that can be bought now, the cheapest first.
    available: TiVec<ProfileId, Vec<OfferId>>,
    /// The offers of each pool, the cheapest first.
    by_pool: Vec<Vec<OfferId>>,
}

impl<'a> CompiledProblem<'a> {
    /// Compiles `problem`.
    pub(crate) fn new(problem: &Problem<'a>) -> Self {
        Self::compile(problem, true)
    }

    /// Compiles `problem` as if no pod had preferences.
    pub(crate) fn without_preferences(problem: &Problem<'a>) -> Self {
        Self::compile(problem, false)
    }

    fn compile(problem: &Problem<'a>, preferences: bool) -> Self {
        let pending = problem.demand.iter().filter(|(shape, count)| *count > 0 && shape.obstacle.is_none());
        let pending = pending.sorted_by_key(|(shape, _)| shape).collect_vec();
        let requested = pending.iter().flat_map(|(shape, _)| shape.requests.iter().map(|(resource, _)| resource));
        // A node has to hold its DaemonSets, even in what no pending pod requests. No node may have a device for them.
        let of_daemons = problem.daemons.iter().flat_map(|daemon| daemon.requests.iter().map(|(resource, _)| resource));
        let of_daemons = of_daemons.filter(|resource| !matches!(resource, Resource::Extended(_)));
        let resources: TiVec<_, _> = requested.chain(of_daemons).unique().sorted().collect();

        // One pod's rule can count or restrict any other pod, so all are registered before any are compared.
        let mut registry = CounterRegistry::default();
        let own_rules = pending.iter().map(|(shape, _)| registry.register_pending(shape, preferences)).collect_vec();
        let existing = ExistingPods::register(problem, &mut registry);
        let (mut groups, filters) =
            groups::merge(pending.into_iter().zip(own_rules), &registry, &resources, problem.pools, preferences);

        let daemon = |shape: &'a Shape| CompiledDaemonSet {
            filter: NodeFilter::of(shape, false),
            requests: Amounts::of(&resources, &shape.requests),
            counted_by: existing.counted_by(shape).to_vec(),
        };
        let daemons = problem.daemons.iter().map(daemon).collect_vec();
        let mut classifier = NodeClassifier::new(&registry, &filters, &daemons, resources.len());
        let limits = PoolLimit::all(problem.pools);
        let limits_left = limits.iter().map(|limit| limit.left(problem.pools)).collect();
        let offers = offers::list(problem.pools, &resources, &limits, &limits_left, &mut classifier);
        let mut available: TiVec<ProfileId, _> = ti_vec![Vec::new(); classifier.profiles.len()];
        let mut by_pool = vec![Vec::new(); problem.pools.len()];
        for (id, offer) in offers.iter_enumerated() {
            available[offer.profile].extend(offer.available.then_some(id));
            by_pool[offer.pool].push(id);
        }

        let compile_host = |host: &'a Host| {
            let profile = classifier.classify(NodeSource::Host, host, &host.taints);
            CompiledHost::new(host, profile, &resources, &existing, &registry)
        };
        let hosts = problem.hosts.iter().map(compile_host).collect();

        let profiles = classifier.profiles.into_vec();
        let unavailable = offers.iter().filter(|offer| !offer.available).collect_vec();
        let offer_profiles = &profiles[..available.next_key()];
        for group in &mut groups {
            group.profiles = groups::buyable_profiles(problem, group, offer_profiles, &offers, &by_pool, &unavailable);
        }
        Self {
            problem: *problem,
            with_unlimited_offers: offers.iter().filter(|it| it.limit_use.is_zero()).map(|it| it.profile).collect(),
            commitments: OfferCommitments::new(problem, &offers),
            topologies: classifier.topologies.into_vec(),
            label_values: classifier.label_values.into_vec(),
            resources,
            registry,
            groups,
            hosts,
            offers,
            limits,
            limits_left,
            profiles,
            available,
            by_pool,
        }
    }

    /// The profiles of the offers, without those of the hosts.
    pub(crate) fn offer_profiles(&self) -> &TiSlice<ProfileId, NodeProfile> {
        &self.profiles[..self.available.next_key()]
    }

    /// Whether `node` is a host, and not a new node.
    pub(crate) fn is_host(&self, node: NodeId) -> bool {
        node < self.hosts.next_key()
    }

    /// The offers of `profile` that can be bought now, the cheapest first.
    pub(crate) fn available_offers(&self, profile: ProfileId) -> impl Iterator<Item = (OfferId, &Offer)> {
        self.available[profile].iter().map(|&id| (id, &self.offers[id]))
    }

    /// The offers of `pool`, available or not, the cheapest first.
    pub(crate) fn offers_of(&self, pool: usize) -> impl Iterator<Item = (OfferId, &Offer)> {
        self.by_pool[pool].iter().map(|&id| (id, &self.offers[id]))
    }

    /// The pools that `profiles` belong to.
    pub(crate) fn pools_for(&self, profiles: &IdSet<ProfileId>) -> impl Iterator<Item = usize> {
        profiles.iter().filter_map(|profile| self.profiles[profile].pool()).dedup()
    }

    /// The cheapest available offer of `profile` that has room for `requests`, and that the limits allow.
    pub(crate) fn cheapest(&self, profile: ProfileId, requests: &Amounts) -> Option<OfferId> {
        let fits = |offer: &Offer| requests.fits_in(&offer.room) && offer.limit_use.fits_in(&self.limits_left);
        self.available_offers(profile).find(|(_, offer)| fits(offer)).map(|(id, _)| id)
    }

    /// The choice that `offer` stands for.
    pub(crate) fn choice(&self, offer: OfferId) -> &'a Choice {
        let offer = &self.offers[offer];
        &self.problem.pools[offer.pool].choices[offer.choice()]
    }

    /// What a node of `offer` costs with pods that have these `requests`.
    pub(crate) fn price(&self, offer: OfferId, requests: &Amounts) -> Price {
        let overhead = &self.profiles[self.offers[offer].profile].overhead;
        let cpu = self.resources.position(|resource| *resource == Resource::Cpu);
        self.choice(offer).price_at(cpu.map_or(0, |cpu| requests[cpu] + overhead[cpu]))
    }

    /// The topology class of a node of `offer`.
    pub(crate) fn topology_of(&self, offer: OfferId) -> TopologyId {
        self.profiles[self.offers[offer].profile].topology
    }

    /// What `pods` request together.
    pub(crate) fn total_requests(&self, pods: &[(GroupId, u32)]) -> Amounts {
        let mut total = Amounts::zero(self.resources.len());
        for &(group, count) in pods {
            total.add(&self.groups[group].requests, count);
        }
        total
    }

    /// Whether all of `pods` may run on the profile `to`, and none gives it a lower score than `from`.
    pub(crate) fn scores_no_lower(&self, pods: &[(GroupId, u32)], from: ProfileId, to: ProfileId) -> bool {
        let mut groups = pods.iter().map(|&(group, _)| &self.groups[group]);
        groups.all(|group| group.score(&self.profiles[to]) >= group.score(&self.profiles[from]))
    }

    /// Everything about a new node of `topology` that matters to `counter`, or `None` if it is in none of its domains.
    ///
    /// That is the label value of its domain, unless the counter is per-node, and how many of its DaemonSet pods count.
    pub(crate) fn domain_and_daemons(
        &self,
        counter: CounterId,
        topology: TopologyId,
    ) -> Option<(Option<LabelValueId>, u32)> {
        let (topology, PodCounter { key, scope, .. }) = (&self.topologies[topology], &self.registry.counters[counter]);
        if !topology.has(*key) || scope.is_some_and(|scope| !topology.scopes.contains(scope)) {
            return None;
        }
        let value = if let TopologyKey::Label(key) = *key { topology.labels[key] } else { None };
        Some((value, topology.daemon_counters.iter().filter(|&&other| other == counter).count() as u32))
    }

    /// Whether two topology classes look the same to all of `counters`.
    pub(crate) fn look_the_same(
        &self,
        counters: impl IntoIterator<Item = CounterId>,
        one: TopologyId,
        other: TopologyId,
    ) -> bool {
        let same = |counter| self.domain_and_daemons(counter, one) == self.domain_and_daemons(counter, other);
        one == other || counters.into_iter().all(same)
    }
}
