//! How well a pod's preferences are met: by one more pod on some host, and by the replicas that are already placed.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};
use tenon_model::{AffinityTerm, Host, Labelled, PodSelector, Shape, Spread, Weighted, label};

use super::pod_index::{PodsByShape, PodsOnHost};

/// What each pod beyond a preferred spread's `maxSkew` weighs: as much as the heaviest of other preferences.
const SPREAD_WEIGHT: u64 = 100;

/// The number of certain pods in each domain of one label.
#[derive(Debug)]
struct PodsByDomain<'a> {
    key: &'a str,
    counts: BTreeMap<&'a str, u64>,
}

impl<'a> PodsByDomain<'a> {
    fn new(key: &'a str, hosts: &'a [Host], pods: impl Iterator<Item = PodsOnHost>) -> Self {
        let mut counts = BTreeMap::new();
        for (domain, live) in pods.filter_map(|found| Some((hosts[found.host].label(key)?, found.live))) {
            *counts.entry(domain).or_default() += u64::from(live);
        }
        Self { key, counts }
    }

    fn at(&self, domain: &str) -> u64 {
        self.counts.get(domain).copied().unwrap_or(0)
    }

    fn beside(&self, host: &Host) -> u64 {
        host.label(self.key).map_or(0, |domain| self.at(domain))
    }
}

/// What is computed once for a pod with preferences.
#[derive(Debug)]
pub struct PreferenceState<'a> {
    pod: &'a Shape,
    hosts: &'a [Host],
    pods: &'a PodsByShape,
    /// The pods that each preferred term selects, in the order of the terms.
    affinity: Vec<PodsByDomain<'a>>,
    anti_affinity: Vec<PodsByDomain<'a>>,
    /// The same for each preferred spread, with the count of its emptiest domain.
    spreads: Vec<(PodsByDomain<'a>, u64)>,
}

impl<'a> PreferenceState<'a> {
    pub(super) fn new(pod: &'a Shape, hosts: &'a [Host], pods: &'a PodsByShape) -> Self {
        let selected = |key: &'a str, selector: &'a PodSelector| {
            PodsByDomain::new(key, hosts, pods.selected(selector).map(|(_, found)| found))
        };
        let of_terms = |terms: &'a [Weighted<AffinityTerm>]| {
            terms.iter().map(|it| selected(&it.term.key, &it.term.selector)).collect()
        };
        let of_spread = |Spread { key, selector, .. }: &'a Spread| {
            let selected = selected(key, selector);
            // A node that is being removed stops being a domain. Its zone does not, or emptying a zone would meet a spread.
            let domains = hosts.iter().filter(|host| {
                host.label(key).is_some()
                    && pod.may_run_on(*host, &host.taints)
                    && !(host.closed && key == label::HOSTNAME)
            });
            let least = domains.map(|host| selected.beside(host)).min().unwrap_or(0);
            (selected, least)
        };
        let preferences = &pod.preferences;
        let (affinity, anti_affinity) = (of_terms(&preferences.affinity), of_terms(&preferences.anti_affinity));
        Self { pod, hosts, pods, affinity, anti_affinity, spreads: preferences.spreads.iter().map(of_spread).collect() }
    }

    /// The weight of the preferences that one more pod would miss on `host`.
    pub fn penalty(&self, host: usize) -> u64 {
        let (host, preferences) = (&self.hosts[host], &self.pod.preferences);
        let affinity = preferences
            .affinity
            .iter()
            .zip(&self.affinity)
            .map(|(term, selected)| u64::from(term.weight) * u64::from(selected.beside(host) == 0));
        let anti_affinity = preferences.anti_affinity.iter().zip(&self.anti_affinity);
        let anti_affinity = anti_affinity.map(|(term, selected)| u64::from(term.weight) * selected.beside(host));
        let spreads = preferences.spreads.iter().zip(&self.spreads).map(|(spread, (selected, least))| {
            SPREAD_WEIGHT * (selected.beside(host) + 1).saturating_sub(least + u64::from(spread.max_skew))
        });
        self.unmet_node_terms(host) + chain!(affinity, anti_affinity, spreads).sum::<u64>()
    }

    /// For each preference, how far the pod's replicas miss it now. The numbers compare two layouts of the same pods.
    ///
    /// A preference about nodes is met or broken, so that one which is broken does not keep every node it is broken
    /// on. One about zones is a matter of degree: two zones are better than one, even for three replicas.
    pub fn misses(&self) -> Vec<u64> {
        let preferences = &self.pod.preferences;
        let replicas = self.pods.replicas_of(self.pod).collect_vec();
        let nodes = replicas.iter().map(|it| u64::from(it.live) * self.unmet_node_terms(&self.hosts[it.host])).sum();
        // Adds up `missed(replicas, other selected pods)` over the domains.
        let over_domains = |term: &AffinityTerm, selected: &PodsByDomain, missed: &dyn Fn(u64, u64) -> u64| {
            let own = PodsByDomain::new(&term.key, self.hosts, replicas.iter().copied());
            let itself = u64::from(term.selector.matches(self.pod));
            own.counts.iter().map(|(domain, &own)| missed(own, selected.at(domain).saturating_sub(itself))).sum::<u64>()
        };
        let affinity =
            preferences.affinity.iter().zip(&self.affinity).map(|(it, selected)| {
                over_domains(&it.term, selected, &|own, others| if others == 0 { own } else { 0 })
            });
        let anti_affinity = preferences.anti_affinity.iter().zip(&self.anti_affinity).map(|(it, selected)| {
            let first_is_apart = it.term.key != label::HOSTNAME && it.term.selector.matches(self.pod);
            let missed = |own: u64, others| if others == 0 { 0 } else { own.saturating_sub(first_is_apart.into()) };
            over_domains(&it.term, selected, &missed)
        });
        let spreads = preferences.spreads.iter().zip(&self.spreads).map(|(spread, (selected, least))| {
            let most = selected.counts.values().max().unwrap_or(&0);
            let excess = most.saturating_sub(least + u64::from(spread.max_skew));
            if spread.key == label::HOSTNAME { excess.min(1) } else { excess }
        });
        chain!([nodes], affinity, anti_affinity, spreads).collect()
    }

    fn unmet_node_terms(&self, host: &Host) -> u64 {
        self.pod.preferences.nodes.iter().filter(|it| !it.term.matches(host)).map(|it| u64::from(it.weight)).sum()
    }
}
