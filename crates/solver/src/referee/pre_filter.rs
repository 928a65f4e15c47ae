//! One pod against each host.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{AffinityTerm, Host, Labelled, Name, Resource, Shape, Spread, Taint, Workload};

use super::SchedulerFilters;
use super::whereabouts::{Presence, Whereabouts};

/// Why the scheduler would not put a pod on a host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterFailure {
    /// The host takes no further pods.
    #[error("the node takes no further pods")]
    Closed,
    /// The pod does not tolerate this taint.
    #[error("the pod does not tolerate the taint {0}")]
    Taint(Taint),
    /// The pod's selector or node affinity excludes it.
    #[error("the node does not match the pod's selector or node affinity")]
    Selector,
    /// One of the pod's volumes cannot be attached there.
    #[error("one of the pod's volumes is out of the node's reach")]
    Volume,
    /// It has too little of this.
    #[error("the node has too little {0}")]
    Short(Resource),
    /// Another pod holds this port.
    #[error("host port {0} is taken")]
    Port(u16),
    /// The pod would break its spread over this key, or the host lacks the key.
    #[error("the pod would break its spread over {0}")]
    Spread(Name),
    /// No pod that it must be near is in the host's domain of this key.
    #[error("no pod that it has affinity to is in the same {0}")]
    Affinity(Name),
    /// A pod of this workload is in the host's domain of this key, and one of the two forbids that.
    #[error("anti-affinity keeps it from {1} in the same {0}")]
    AntiAffinity(Name, Workload),
}

/// A label and its value: one topology domain.
type Domain<'a> = (&'a str, &'a str);

/// What the rest of the cluster means for one pod.
#[derive(Debug)]
pub struct PreFilterState<'a> {
    referee: &'a SchedulerFilters,
    pod: &'a Shape,
    /// For each spread constraint, the pods that it counts in each domain that has any, and the global minimum.
    spreads: Vec<(BTreeMap<&'a str, u32>, u32)>,
    /// The domains with a pod that meets all of its affinity terms.
    attractive: BTreeSet<Domain<'a>>,
    /// By key and value, the domains that anti-affinity in either direction closes, each with a workload that does so.
    forbidden: BTreeMap<&'a str, BTreeMap<&'a str, &'a Workload>>,
}

impl<'a> PreFilterState<'a> {
    pub(super) fn new(referee: &'a SchedulerFilters, pod: &'a Shape) -> Self {
        let domain = |term: &'a AffinityTerm, host: usize| Some((&*term.key, referee.hosts[host].label(&term.key)?));

        let mut attractive = BTreeSet::new();
        let candidates = pod.affinity.iter().take(1).flat_map(|term| referee.whereabouts.selected(&term.selector));
        for (_, presence) in candidates.filter(|(other, _)| attracts(pod, other)) {
            attractive.extend(pod.affinity.iter().filter_map(|term| domain(term, presence.host)));
        }

        let mut forbidden = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (term, other, presence) in repulsions(&referee.whereabouts, pod) {
            if let Some((key, value)) = domain(term, presence.host) {
                forbidden.entry(key).or_default().insert(value, &other.workload);
            }
        }

        let spreads = pod.spreads.iter().map(|spread| tally(referee, pod, spread)).collect();
        Self { referee, pod, spreads, attractive, forbidden }
    }

    /// The first rule that keeps the pod off `host`, if any does.
    pub fn failure(&self, host: usize) -> Option<FilterFailure> {
        let (room, host) = (&self.referee.rooms[host], &self.referee.hosts[host]);
        self.node_objection(host)
            .or_else(|| self.pod.requests.short_of(room).map(FilterFailure::Short))
            .or_else(|| self.port_objection(host))
            .or_else(|| self.spread_objection(host))
            .or_else(|| self.affinity_objection(host))
            .or_else(|| self.anti_affinity_objection(host))
    }

    fn node_objection(&self, host: &Host) -> Option<FilterFailure> {
        if host.closed {
            Some(FilterFailure::Closed)
        } else if let Some(taint) = host.taints.iter().find(|taint| taint.repels(&self.pod.tolerations)) {
            Some(FilterFailure::Taint(taint.clone()))
        } else if !self.pod.node_selector.matches(host) {
            Some(FilterFailure::Selector)
        } else {
            self.pod.volumes.topology.iter().any(|topology| !topology.matches(host)).then_some(FilterFailure::Volume)
        }
    }

    fn port_objection(&self, host: &Host) -> Option<FilterFailure> {
        let held = || host.occupants().filter(|&(_, count)| count > 0).flat_map(|(shape, _)| &shape.host_ports);
        let taken = self.pod.host_ports.iter().find(|wanted| held().any(|held| held.conflicts_with(wanted)))?;
        Some(FilterFailure::Port(taken.port))
    }

    fn spread_objection(&self, host: &Host) -> Option<FilterFailure> {
        let (spread, _) = self.pod.spreads.iter().zip(&self.spreads).find(|(spread, (counts, least))| {
            host.label(&spread.key).is_none_or(|domain| {
                let after = counts.get(domain).unwrap_or(&0) + u32::from(spread.selector.matches(self.pod));
                after > least.saturating_add(spread.max_skew)
            })
        })?;
        Some(FilterFailure::Spread(spread.key.clone()))
    }

    fn affinity_objection(&self, host: &Host) -> Option<FilterFailure> {
        // The first of a group that is drawn to itself may go anywhere, or none could ever start.
        let first = self.attractive.is_empty() && attracts(self.pod, self.pod);
        let unmet = self.pod.affinity.iter().find(|term| {
            host.label(&term.key).is_none_or(|value| !first && !self.attractive.contains(&(&*term.key, value)))
        })?;
        Some(FilterFailure::Affinity(unmet.key.clone()))
    }

    fn anti_affinity_objection(&self, host: &Host) -> Option<FilterFailure> {
        self.forbidden.iter().find_map(|(&key, domains)| {
            let &other = domains.get(host.label(key)?)?;
            Some(FilterFailure::AntiAffinity(key.into(), other.clone()))
        })
    }
}

/// Whether `other` counts for `pod`'s affinity, for which it must meet every term at once.
fn attracts(pod: &Shape, other: &Shape) -> bool {
    pod.affinity.iter().all(|term| term.selector.matches(other))
}

/// The pods that `pod` must keep away from, each after the term that says so: one of its own, or one of theirs.
fn repulsions<'a>(
    whereabouts: &'a Whereabouts,
    pod: &'a Shape,
) -> impl Iterator<Item = (&'a AffinityTerm, &'a Shape, Presence)> {
    let own = pod
        .anti_affinity
        .iter()
        .flat_map(|term| whereabouts.selected(&term.selector).map(move |(other, presence)| (term, other, presence)));
    let terms = whereabouts.wary().flat_map(|other| other.anti_affinity.iter().map(move |term| (term, other)));
    let theirs = terms
        .filter(|(term, _)| term.selector.matches(pod))
        .flat_map(|(term, other)| whereabouts.of(other).map(move |presence| (term, other, presence)));
    own.chain(theirs)
}

/// The pods that `spread` counts in each domain that has any, and the count that skew is measured from.
fn tally<'a>(referee: &'a SchedulerFilters, pod: &Shape, spread: &'a Spread) -> (BTreeMap<&'a str, u32>, u32) {
    let domain = |host: usize| {
        let host = &referee.hosts[host];
        let included = pod.spreads.iter().all(|any| host.label(&any.key).is_some())
            && (!spread.honor_node_affinity || pod.node_selector.matches(host))
            && (!spread.honor_taints || pod.tolerates(&host.taints));
        host.label(&spread.key).filter(|_| included)
    };

    let mut counts = BTreeMap::new();
    // The scheduler counts no pod for a selector without requirements, though it matches them all.
    if spread.selector.labels.as_ref().is_some_and(|labels| !labels.0.is_empty()) {
        for (_, presence) in referee.whereabouts.selected(&spread.selector) {
            if let Some(domain) = domain(presence.host) {
                *counts.entry(domain).or_default() += presence.live;
            }
        }
    }
    let domains = referee.topology.domains(&spread.key, &referee.hosts);
    let mut uncounted = domains.iter().filter(|(value, _)| !counts.contains_key(value.as_str()));
    let any_is_empty = uncounted.any(|(_, hosts)| hosts.iter().any(|&host| domain(host).is_some()));
    let enough_domains = counts.len() >= spread.min_domains as usize;
    let least = counts.values().copied().min().filter(|_| enough_domains && !any_is_empty).unwrap_or(0);
    (counts, least)
}
