//! Nodes as the pending pods see them. Thousands of offerings and hosts come down to a few sites.

use fixedbitset::FixedBitSet;
use itertools::{Itertools, chain};
use rustc_hash::FxHashMap;
use tenon_model::{Effect, Labelled, NodeSelector, NodeTerm, PodSpec, Taint, Toleration, Weighted, label};

use super::rulebook::Rulebook;
use super::rules::{Axis, Scope};
use crate::amounts::Amounts;
use crate::interner::Interner;

/// How much a `PreferNoSchedule` taint counts against a node: more than a preferred term can count for it.
const TAINT_DISLIKE: i64 = 300;

/// What a pod asks of a node's labels and taints.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Filter<'a> {
    selector: &'a NodeSelector,
    volumes: &'a [NodeSelector],
    tolerations: &'a [Toleration],
    /// Its preferred terms, or `None` if preferences are ignored.
    preferred: Option<&'a [Weighted<NodeTerm>]>,
}

impl<'a> Filter<'a> {
    pub(super) fn of(pod: &'a PodSpec, preferences: bool) -> Self {
        let preferred = preferences.then_some(pod.preferences.nodes.as_slice());
        Self { selector: &pod.node_selector, volumes: &pod.volumes.topology, tolerations: &pod.tolerations, preferred }
    }

    fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let required = chain([self.selector], self.volumes).flat_map(|selector| &selector.0);
        let terms = required.chain(self.preferred.into_iter().flatten().map(|preferred| &preferred.term));
        terms.flat_map(|term| &term.0).map(|requirement| requirement.key.as_str())
    }

    /// How much the pod likes a node, or `None` if it may not run there.
    fn liking(&self, node: &impl Labelled, taints: &[Taint]) -> Option<i64> {
        let selected = chain([self.selector], self.volumes).all(|selector| selector.matches(node));
        if !selected || taints.iter().any(|taint| taint.repels(self.tolerations)) {
            return None;
        }
        Some(self.preferred.map_or(0, |preferred| {
            let met = preferred.iter().filter(|preferred| preferred.term.matches(node));
            let unwelcome = taints.iter().filter(|taint| {
                taint.effect == Effect::PreferNoSchedule && !self.tolerations.iter().any(|any| any.tolerates(taint))
            });
            met.map(|preferred| i64::from(preferred.weight)).sum::<i64>() - TAINT_DISLIKE * unwelcome.count() as i64
        }))
    }
}

/// Nodes that no rule between pods can tell apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// The value of each of the rulebook's keys, as an index into the survey's values.
    pub(crate) domains: Vec<Option<usize>>,
    pub(crate) has_hostname: bool,
    /// The scopes that it is in.
    pub(crate) scopes: FixedBitSet,
    /// The tallies that count a new node's DaemonSet pods, once for each pod.
    pub(crate) daemons: Vec<usize>,
}

impl Place {
    fn has(&self, axis: Axis) -> bool {
        match axis {
            Axis::Node => true,
            Axis::Hostname => self.has_hostname,
            Axis::Label(index) => self.domains[index].is_some(),
        }
    }

    fn is_in(&self, scope: &Scope, node: &impl Labelled, taints: &[Taint]) -> bool {
        scope.required.iter().all(|&axis| self.has(axis))
            && scope.selector.is_none_or(|selector| selector.matches(node))
            && scope.tolerations.is_none_or(|tolerations| !taints.iter().any(|taint| taint.repels(tolerations)))
    }
}

/// Nodes that differ, for the pending pods, only in size and price.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) origin: Origin,
    pub(crate) place: usize,
    /// By filter, how much its pods like it, or `None` if they may not run there.
    pub(crate) likings: Vec<Option<i64>>,
    /// What a new node's DaemonSet pods request.
    pub(crate) overhead: Amounts,
}

/// Where a node comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// It is there already.
    Host,
    /// It is bought. Accelerated types are told apart only while something is short.
    Pool { pool: usize, accelerated: bool },
}

/// A DaemonSet, as it bears on a new node.
pub(super) struct Daemon<'a> {
    pub(super) filter: Filter<'a>,
    pub(super) need: Amounts,
    pub(super) counted: Vec<usize>,
}

/// All that is read of a node to find its site.
type Signature<'a> = (Origin, &'a [Taint], Vec<Option<&'a str>>, bool);

/// Sorts nodes into sites, and evaluates selectors once for each distinct set of the labels that they name.
pub(super) struct Atlas<'a, 'b> {
    rulebook: &'b Rulebook<'a>,
    filters: &'b [Filter<'a>],
    daemons: &'b [Daemon<'a>],
    resources: usize,
    keys: Vec<&'a str>,
    known: FxHashMap<Signature<'a>, usize>,
    pub(super) sites: Interner<Site>,
    pub(super) places: Interner<Place>,
    pub(super) values: Interner<&'a str>,
}

impl<'a, 'b> Atlas<'a, 'b> {
    pub(super) fn new(
        rulebook: &'b Rulebook<'a>,
        filters: &'b [Filter<'a>],
        daemons: &'b [Daemon<'a>],
        resources: usize,
    ) -> Self {
        let selected = filters.iter().chain(daemons.iter().map(|daemon| &daemon.filter)).flat_map(Filter::keys);
        let keys = selected.chain(rulebook.keys.iter().copied()).unique().collect();
        let (known, sites, places, values) = Default::default();
        Self { rulebook, filters, daemons, resources, keys, known, sites, places, values }
    }

    /// The site of a node with these labels and taints.
    pub(super) fn locate(&mut self, origin: Origin, node: &'a impl Labelled, taints: &'a [Taint]) -> usize {
        let has_hostname = origin != Origin::Host || node.label(label::HOSTNAME).is_some();
        let signature = (origin, taints, self.keys.iter().map(|key| node.label(key)).collect(), has_hostname);
        if let Some(&site) = self.known.get(&signature) {
            return site;
        }

        let mut place = Place {
            domains: self.rulebook.keys.iter().map(|key| Some(self.values.intern(node.label(key)?))).collect(),
            has_hostname,
            scopes: FixedBitSet::new(),
            daemons: Vec::new(),
        };
        place.scopes = self.rulebook.scopes.iter().positions(|scope| place.is_in(scope, node, taints)).collect();
        let mut overhead = Amounts::zero(self.resources);
        // A host's DaemonSet pods are among its own.
        let daemons = if origin == Origin::Host { &[] } else { self.daemons };
        for daemon in daemons.iter().filter(|daemon| daemon.filter.liking(node, taints).is_some()) {
            overhead.add(&daemon.need, 1);
            place.daemons.extend(&daemon.counted);
        }
        let likings = self.filters.iter().map(|filter| filter.liking(node, taints)).collect();
        let site = self.sites.intern(Site { origin, place: self.places.intern(place), likings, overhead });
        self.known.insert(signature, site);
        site
    }
}
