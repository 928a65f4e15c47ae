//! The scheduler's PreFilter and Filter phases, for one pod.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_model::{AffinityTerm, Host, Labelled, Name, Shape, Spread, Workload};

use super::domain_index::{DomainIndex, LabelDomains};
use super::failure::FilterFailure;
use super::host_usage::HostUsage;
use super::pod_index::{PodsByShape, PodsOnHost};
use crate::ids::DomainId;

/// A label and its value: one topology domain.
type LabelPair<'a> = (&'a str, &'a str);

/// What is computed once for a pod, so that each host can then be filtered cheaply.
#[derive(Debug)]
pub struct PreFilterState<'a> {
    hosts: &'a [Host],
    usage: &'a [HostUsage],
    pod: &'a Shape,
    /// For each spread constraint.
    spreads: Vec<SpreadCounts>,
    /// The domains with a pod that meets all of its affinity terms.
    affinity_domains: BTreeSet<LabelPair<'a>>,
    /// By topology key.
    forbidden: BTreeMap<&'a Name, ForbiddenDomains<'a>>,
}

/// The pods that one spread constraint counts.
#[derive(Debug)]
struct SpreadCounts {
    domains: Arc<LabelDomains>,
    /// For each domain that has any.
    counts: FxHashMap<DomainId, u32>,
    /// The highest count that a domain may have, and still take the pod.
    most: u32,
}

/// The domains of one label that anti-affinity in either direction forbids.
#[derive(Debug)]
struct ForbiddenDomains<'a> {
    domains: Arc<LabelDomains>,
    /// For each, a workload that is the cause.
    causes: FxHashMap<DomainId, &'a Workload>,
}

impl<'a> PreFilterState<'a> {
    pub(super) fn new(
        pod: &'a Shape,
        hosts: &'a [Host],
        usage: &'a [HostUsage],
        pods: &'a PodsByShape,
        domains: &DomainIndex,
    ) -> Self {
        let domain = |term: &'a AffinityTerm, host: usize| Some((&*term.key, hosts[host].label(&term.key)?));
        let mut affinity_domains = BTreeSet::new();
        let candidates = pod.affinity.iter().take(1).flat_map(|term| pods.selected(&term.selector));
        for (_, found) in candidates.filter(|(other, _)| matches_affinity(pod, other)) {
            affinity_domains.extend(pod.affinity.iter().filter_map(|term| domain(term, found.host)));
        }

        let mut forbidden = BTreeMap::new();
        for (AffinityTerm { key, .. }, other, found) in anti_affinity_conflicts(pods, pod) {
            let none = || ForbiddenDomains { domains: domains.of(key, hosts), causes: FxHashMap::default() };
            let ForbiddenDomains { domains, causes } = forbidden.entry(key).or_insert_with(none);
            causes.extend(domains.of(found.host).map(|domain| (domain, &other.workload)));
        }

        let spreads = pod.spreads.iter().map(|it| SpreadCounts::new(pod, it, hosts, pods, domains)).collect();
        Self { hosts, usage, pod, spreads, affinity_domains, forbidden }
    }

    /// The first filter that rejects the host at `index`, if any does.
    pub fn failure(&self, index: usize) -> Option<FilterFailure> {
        let (usage, host) = (&self.usage[index], &self.hosts[index]);
        self.node_failure(host)
            .or_else(|| self.pod.requests.short_of(&usage.room).map(FilterFailure::Short))
            .or_else(|| usage.taken_port(self.pod).map(|taken| FilterFailure::Port(taken.port)))
            .or_else(|| self.spread_failure(index))
            .or_else(|| self.affinity_failure(host))
            .or_else(|| self.anti_affinity_failure(index))
    }

    fn node_failure(&self, host: &Host) -> Option<FilterFailure> {
        if host.closed {
            Some(FilterFailure::Closed)
        } else if let Some(taint) = host.taints.iter().find(|taint| taint.repels(&self.pod.tolerations)) {
            Some(FilterFailure::Taint(taint.clone()))
        } else if !self.pod.node_selector.matches(host) {
            Some(FilterFailure::Selector)
        } else {
            self.pod.volumes.selectors().any(|topology| !topology.matches(host)).then_some(FilterFailure::Volume)
        }
    }

    fn spread_failure(&self, host: usize) -> Option<FilterFailure> {
        let (spread, _) = self.pod.spreads.iter().zip(&self.spreads).find(|(_, counts)| !counts.allow(host))?;
        Some(FilterFailure::Spread(spread.key.clone()))
    }

    fn affinity_failure(&self, host: &Host) -> Option<FilterFailure> {
        // The first pod of a workload with affinity to itself may go anywhere. Otherwise none could ever start.
        let first = self.affinity_domains.is_empty() && matches_affinity(self.pod, self.pod);
        let unmet = self.pod.affinity.iter().find(|term| {
            host.label(&term.key).is_none_or(|value| !first && !self.affinity_domains.contains(&(&*term.key, value)))
        })?;
        Some(FilterFailure::Affinity(unmet.key.clone()))
    }

    fn anti_affinity_failure(&self, host: usize) -> Option<FilterFailure> {
        self.forbidden.iter().find_map(|(&key, ForbiddenDomains { domains, causes })| {
            let &other = causes.get(&domains.of(host)?)?;
            Some(FilterFailure::AntiAffinity(key.clone(), other.clone()))
        })
    }
}

impl SpreadCounts {
    fn new(pod: &Shape, spread: &Spread, hosts: &[Host], pods: &PodsByShape, domains: &DomainIndex) -> Self {
        let domains = domains.of(&spread.key, hosts);
        let is_included = |host: usize| {
            let host = &hosts[host];
            pod.spreads.iter().all(|any| any.key == spread.key || host.label(&any.key).is_some())
                && (!spread.honor_node_affinity || pod.node_selector.matches(host))
                && (!spread.honor_taints || pod.tolerates(&host.taints))
        };

        let mut counts = FxHashMap::default();
        // The scheduler counts no pod for a selector without requirements, though it matches them all.
        if spread.selector.labels.as_ref().is_some_and(|labels| !labels.0.is_empty()) {
            for (_, found) in pods.selected(&spread.selector) {
                if let Some(domain) = domains.of(found.host).filter(|_| is_included(found.host)) {
                    *counts.entry(domain).or_default() += found.live;
                }
            }
        }
        let mut uncounted = domains.hosts.iter_enumerated().filter(|(domain, _)| !counts.contains_key(domain));
        let any_is_empty = uncounted.any(|(_, hosts)| hosts.iter().copied().any(is_included));
        let enough_domains = counts.len() >= spread.min_domains as usize;
        let least: u32 = counts.values().copied().min().filter(|_| enough_domains && !any_is_empty).unwrap_or(0);
        let most = least.saturating_add(spread.max_skew).saturating_sub(spread.selector.matches(pod).into());
        Self { domains, counts, most }
    }

    /// Whether the pod may go on `host`.
    fn allow(&self, host: usize) -> bool {
        self.domains.of(host).is_some_and(|domain| self.counts.get(&domain).is_none_or(|&count| count <= self.most))
    }
}

/// Whether `other` counts for `pod`'s affinity, for which it must meet every term at once.
fn matches_affinity(pod: &Shape, other: &Shape) -> bool {
    pod.affinity.iter().all(|term| term.selector.matches(other))
}

/// The pods that `pod` must not share a domain with, each with the term that forbids it: `pod`'s or the other pod's.
fn anti_affinity_conflicts<'a>(
    pods: &'a PodsByShape,
    pod: &'a Shape,
) -> impl Iterator<Item = (&'a AffinityTerm, &'a Shape, PodsOnHost)> {
    let own = pod
        .anti_affinity
        .iter()
        .flat_map(|term| pods.selected(&term.selector).map(move |(other, found)| (term, other, found)));
    let terms = pods.repelling(pod).flat_map(|other| other.anti_affinity.iter().map(move |term| (term, other)));
    let theirs = terms
        .filter(|(term, _)| term.selector.matches(pod))
        .flat_map(|(term, other)| pods.of(other).map(move |found| (term, other, found)));
    own.chain(theirs)
}
