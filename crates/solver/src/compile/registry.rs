//! Turning each pod's inter-pod rules into counters, and finding the counters that count it.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenon_model::{AffinityTerm, Operator, PodSelector, PodSpec, Spread, label};

use super::rules::{CountedPods, InterPodRules, PodCounter, PodRule, RuleKind, SpreadScope, TopologyKey};
use crate::ids::{CounterId, LabelKeyId, ScopeId};
use crate::interner::Interner;

/// The weight of a `ScheduleAnyway` constraint. Other preferences weigh at most 100, so spread comes first.
const SPREAD_WEIGHT: u32 = 1000;

/// The counters of one problem. Every pod must be registered before [`Self::complete`] is called for any.
#[derive(Debug, Default)]
pub(crate) struct CounterRegistry<'a> {
    /// The labels that multi-node counters divide nodes by.
    pub(crate) label_keys: Interner<LabelKeyId, &'a str>,
    pub(crate) scopes: Interner<ScopeId, SpreadScope<'a>>,
    pub(crate) counters: Interner<CounterId, PodCounter<'a>>,
    /// Counters by a label that their selector requires, so that a pod is not tested against every counter.
    by_label: FxHashMap<(&'a str, &'a str), Vec<CounterId>>,
    /// The counters that require no particular label.
    unindexed: Vec<CounterId>,
}

impl<'a> CounterRegistry<'a> {
    /// Registers and returns the rules that a pending pod states, with or without its preferences.
    pub(crate) fn register_pending(&mut self, pod: &'a PodSpec, preferences: bool) -> InterPodRules {
        let mut inter_pod = InterPodRules::default();
        for port in &pod.host_ports {
            let pods = CountedPods::UsingPort(port);
            inter_pod.rules.push(self.rule(TopologyKey::Node, pods, None, RuleKind::AntiAffinity, None));
        }
        for spread in &pod.spreads {
            inter_pod.rules.push(self.spread(pod, spread, &pod.spreads, None));
        }
        for term in &pod.affinity {
            // Another pod counts only if it meets every term.
            let pods = CountedPods::Matching(pod.affinity.iter().map(|term| &term.selector).collect());
            let key = self.topology_key(&term.key);
            inter_pod.rules.push(self.rule(key, pods, None, RuleKind::Affinity, None));
        }
        for term in &pod.anti_affinity {
            inter_pod.rules.push(self.term(term, RuleKind::AntiAffinity, None));
            inter_pod.counted_by.push(self.anti_affinity_counter(term, None));
        }
        if preferences {
            for spread in &pod.preferences.spreads {
                inter_pod.rules.push(self.spread(pod, spread, &pod.preferences.spreads, Some(SPREAD_WEIGHT)));
            }
            for preferred in &pod.preferences.affinity {
                inter_pod.rules.push(self.term(&preferred.term, RuleKind::Affinity, Some(preferred.weight)));
            }
            for preferred in &pod.preferences.anti_affinity {
                inter_pod.rules.push(self.term(&preferred.term, RuleKind::AntiAffinity, Some(preferred.weight)));
                inter_pod.counted_by.push(self.anti_affinity_counter(&preferred.term, Some(preferred.weight)));
            }
        }
        inter_pod
    }

    /// Registers a pod that has a node, and returns the counters of its anti-affinity, which restricts pending pods.
    pub(crate) fn register_existing(&mut self, pod: &'a PodSpec) -> Vec<CounterId> {
        pod.anti_affinity.iter().map(|term| self.anti_affinity_counter(term, None)).collect()
    }

    /// Adds to a pod's own rules the counters that count it, and the rules from other pods' anti-affinity to it.
    pub(crate) fn complete(&self, pod: &PodSpec, mut inter_pod: InterPodRules) -> InterPodRules {
        let labelled = pod.labels.iter().filter_map(|(key, value)| self.by_label.get(&(key.as_str(), value.as_str())));
        for &id in labelled.flatten().chain(&self.unindexed) {
            let counter = &self.counters[id];
            match &counter.pods {
                CountedPods::Matching(selectors) if selectors.iter().all(|selector| selector.matches(pod)) => {
                    inter_pod.counted_by.push(id);
                }
                CountedPods::UsingPort(port) if pod.host_ports.iter().any(|held| held.conflicts_with(port)) => {
                    inter_pod.counted_by.push(id);
                }
                &CountedPods::WithAntiAffinityTo(selector, weight) if selector.matches(pod) => {
                    let (kind, per_node) = (RuleKind::AntiAffinity, counter.is_per_node());
                    inter_pod.rules.push(PodRule { counter: id, kind, weight, counts_self: false, per_node });
                }
                _ => {}
            }
        }
        inter_pod.counted_by.sort_unstable();
        inter_pod.counted_by.dedup();
        for rule in &mut inter_pod.rules {
            rule.counts_self = inter_pod.counted_by.contains(&rule.counter);
        }
        inter_pod
    }

    /// The label that `key` divides nodes by.
    pub(crate) fn label_of(&self, key: TopologyKey) -> &'a str {
        match key {
            TopologyKey::Node | TopologyKey::Hostname => label::HOSTNAME,
            TopologyKey::Label(id) => self.label_keys[id],
        }
    }

    fn topology_key(&mut self, key: &'a str) -> TopologyKey {
        if key == label::HOSTNAME { TopologyKey::Hostname } else { TopologyKey::Label(self.label_keys.intern(key)) }
    }

    fn spread(&mut self, pod: &'a PodSpec, spread: &'a Spread, all: &'a [Spread], weight: Option<u32>) -> PodRule {
        let scope = SpreadScope {
            key: self.topology_key(&spread.key),
            required: all.iter().map(|other| self.topology_key(&other.key)).collect(),
            selector: spread.honor_node_affinity.then_some(&pod.node_selector),
            tolerations: spread.honor_taints.then_some(&pod.tolerations),
        };
        // The scheduler counts no pod for a selector without requirements, though it matches them all.
        let selective = spread.selector.labels.as_ref().is_some_and(|labels| !labels.0.is_empty());
        let pods = CountedPods::Matching(selective.then_some(&spread.selector).into_iter().collect());
        let kind = RuleKind::Spread { max_skew: spread.max_skew, min_domains: spread.min_domains };
        let (key, scope) = (scope.key, self.scopes.intern(scope));
        self.rule(key, pods, Some(scope), kind, weight)
    }

    fn term(&mut self, term: &'a AffinityTerm, kind: RuleKind, weight: Option<u32>) -> PodRule {
        let key = self.topology_key(&term.key);
        self.rule(key, CountedPods::Matching(vec![&term.selector]), None, kind, weight)
    }

    fn anti_affinity_counter(&mut self, term: &'a AffinityTerm, weight: Option<u32>) -> CounterId {
        let key = self.topology_key(&term.key);
        self.counter(PodCounter { key, pods: CountedPods::WithAntiAffinityTo(&term.selector, weight), scope: None })
    }

    fn rule(
        &mut self,
        key: TopologyKey,
        pods: CountedPods<'a>,
        scope: Option<ScopeId>,
        kind: RuleKind,
        weight: Option<u32>,
    ) -> PodRule {
        let counter = self.counter(PodCounter { key, pods, scope });
        PodRule { counter, kind, weight, counts_self: false, per_node: self.counters[counter].is_per_node() }
    }

    fn counter(&mut self, counter: PodCounter<'a>) -> CounterId {
        let next = CounterId::from(self.counters.len());
        let id = self.counters.intern(counter);
        if id == next {
            match &self.counters[id].pods {
                CountedPods::Matching(selectors) => {
                    // A counter with no selector is not indexed, and so counts no pod.
                    if let Some(selector) = selectors.first() {
                        self.index_by_label(id, selector);
                    }
                }
                CountedPods::WithAntiAffinityTo(selector, _) => self.index_by_label(id, selector),
                CountedPods::UsingPort(_) => self.unindexed.push(id),
            }
        }
        id
    }

    /// Indexes a counter under one of the labels that `selector` requires: the one with the fewest counters so far.
    fn index_by_label(&mut self, counter: CounterId, selector: &'a PodSelector) {
        let Some(labels) = &selector.labels else { return };
        let entries = labels.0.iter().filter(|requirement| requirement.operator == Operator::In).map(|requirement| {
            requirement.values.iter().map(|value| (requirement.key.as_str(), value.as_str())).collect_vec()
        });
        let indexed = |entry| self.by_label.get(&entry).map_or(0, Vec::len);
        match entries.min_by_key(|entries| entries.iter().copied().map(indexed).sum::<usize>()) {
            Some(entries) => {
                entries.into_iter().for_each(|entry| self.by_label.entry(entry).or_default().push(counter));
            }
            None => self.unindexed.push(counter),
        }
    }
}
