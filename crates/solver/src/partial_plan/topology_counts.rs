//! The current value of each counter in each domain, and what the inter-pod rules allow as a result.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use typed_index_collections::{TiVec, ti_vec};

use crate::compile::{CompiledProblem, PodGroup, PodRule, RuleKind, TopologyKey};
use crate::id_set::IdSet;
use crate::ids::{CounterId, LabelValueId, NodeId, ScopeId, TopologyId};

/// One domain of a topology key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum TopologyDomain {
    /// One node.
    Node(NodeId),
    /// A new node that the packer has yet to choose. No pods are recorded in it.
    UnchosenNode,
    /// The nodes that have this value for the key.
    Label(LabelValueId),
}

/// Everything that decides which domains a node is in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodePosition {
    pub(crate) topology: TopologyId,
    node: TopologyDomain,
    hostname: TopologyDomain,
}

impl NodePosition {
    /// The position of `node`. `hostname` is the first node with the same hostname, which is nearly always itself.
    pub(super) fn new(topology: TopologyId, node: NodeId, hostname: NodeId) -> Self {
        Self { topology, node: TopologyDomain::Node(node), hostname: TopologyDomain::Node(hostname) }
    }

    /// The position of any new node of `topology`. Per-node counters see only its DaemonSet pods.
    pub(crate) fn unchosen(topology: TopologyId) -> Self {
        Self { topology, node: TopologyDomain::UnchosenNode, hostname: TopologyDomain::UnchosenNode }
    }
}

/// A count for each domain. It holds no zeros.
type DomainCounts = FxHashMap<TopologyDomain, u32>;

/// The values of one counter.
#[derive(Clone, Debug, Default)]
struct CounterValues {
    by_domain: DomainCounts,
    /// How many domains have each count. It is kept only for spreads, which need the lowest count.
    histogram: BTreeMap<u32, u32>,
}

/// How many pods each counter has in each domain, and which domains exist.
#[derive(Clone, Debug)]
pub(crate) struct TopologyCounts<'a> {
    compiled: &'a CompiledProblem<'a>,
    pods: TiVec<CounterId, CounterValues>,
    /// How many nodes each domain of each spread scope has.
    nodes: TiVec<ScopeId, DomainCounts>,
}

impl<'a> TopologyCounts<'a> {
    /// A cluster with no nodes.
    pub(super) fn new(compiled: &'a CompiledProblem<'a>) -> Self {
        let pods = ti_vec![CounterValues::default(); compiled.registry.counters.len()];
        Self { compiled, pods, nodes: ti_vec![DomainCounts::default(); compiled.registry.scopes.len()] }
    }

    /// Adds a node with its DaemonSet pods.
    pub(super) fn add_node(&mut self, at: NodePosition) {
        self.change_nodes(at, 1);
    }

    /// Undoes [`Self::add_node`].
    pub(super) fn remove_node(&mut self, at: NodePosition) {
        self.change_nodes(at, -1);
    }

    /// Makes the domains of `topology` count toward `group`'s spread constraints, as if they had a node.
    pub(crate) fn assume_node(&mut self, group: &PodGroup, topology: TopologyId) {
        let compiled = self.compiled;
        for scope in group.inter_pod.rules.iter().filter_map(|rule| compiled.registry.counters[rule.counter].scope) {
            if compiled.topologies[topology].scopes.contains(scope) {
                self.change_scope(scope, NodePosition::unchosen(topology), 1);
            }
        }
    }

    /// Adds `change`, which may be negative, to `counter` in the domain of `at`.
    pub(crate) fn add_pods(&mut self, counter: CounterId, at: NodePosition, change: i64) {
        let Some(domain) = self.domain(counter, at).filter(|&it| it != TopologyDomain::UnchosenNode) else { return };
        let values = &mut self.pods[counter];
        let (before, after) = adjust(&mut values.by_domain, domain, change);
        if self.compiled.registry.counters[counter].scope.is_some() {
            if let Some(domains) = values.histogram.get_mut(&before) {
                *domains -= 1;
                if *domains == 0 {
                    values.histogram.remove(&before);
                }
            }
            if after > 0 {
                *values.histogram.entry(after).or_default() += 1;
            }
        }
    }

    /// The count in the domain of `at`, or `None` if `at` is in none of the counter's domains.
    pub(crate) fn count(&self, counter: CounterId, at: NodePosition) -> Option<u32> {
        if at.node == TopologyDomain::UnchosenNode && self.compiled.registry.counters[counter].is_per_node() {
            return self.compiled.domain_and_daemons(counter, at.topology).map(|(_, daemons)| daemons);
        }
        Some(self.pods[counter].by_domain.get(&self.domain(counter, at)?).copied().unwrap_or(0))
    }

    /// How many pods of `group` in a row the scheduler would accept at `at`, under the required rules that pass `pick`.
    ///
    /// Zero is exact. Any other number may be too low, since a spread's minimum can rise as pods are added.
    pub(crate) fn allowed_pods(&self, group: &PodGroup, at: NodePosition, pick: impl Fn(&PodRule) -> bool) -> u32 {
        let rules = group.inter_pod.rules.iter().filter(|rule| rule.is_required() && pick(rule));
        rules.map(|rule| self.allowed_by(rule, group, at)).min().unwrap_or(u32::MAX)
    }

    /// [`Self::allowed_pods`] for one rule.
    pub(crate) fn allowed_by(&self, rule: &PodRule, group: &PodGroup, at: NodePosition) -> u32 {
        let any_if = |allowed: bool| if allowed { u32::MAX } else { 0 };
        match (rule.kind, self.count(rule.counter, at)) {
            (RuleKind::AntiAffinity, Some(0)) if rule.counts_self => 1,
            (RuleKind::AntiAffinity, count) => any_if(count.unwrap_or(0) == 0),
            (_, None) => 0,
            (RuleKind::Affinity, Some(count)) => any_if(count > 0 || self.is_first(group)),
            (RuleKind::Spread { max_skew, min_domains }, Some(count)) => {
                let most = self.global_minimum(rule.counter, min_domains).saturating_add(max_skew);
                if rule.counts_self { most.saturating_sub(count) } else { any_if(count <= most) }
            }
        }
    }

    /// How badly a pod of `group` at `at` would miss those of its preferred rules that pass `pick`. Lower is better.
    pub(crate) fn penalty(&self, group: &PodGroup, at: NodePosition, pick: impl Fn(&PodRule) -> bool) -> u64 {
        let of = |rule: &PodRule| {
            let weight = u64::from(rule.weight?);
            let misses = match (rule.kind, self.count(rule.counter, at)) {
                (RuleKind::AntiAffinity, count) => count.unwrap_or(0),
                (RuleKind::Affinity, count) => u32::from(count.unwrap_or(0) == 0),
                (RuleKind::Spread { .. }, count) => count.unwrap_or(u32::MAX),
            };
            Some(weight * u64::from(misses))
        };
        group.inter_pod.rules.iter().filter(|rule| pick(rule)).filter_map(of).sum()
    }

    /// The pods that `group`'s spreads that pass `pick` count in the domains of `at`. The lowest is the safest to fill.
    pub(crate) fn spread_count(&self, group: &PodGroup, at: NodePosition, pick: impl Fn(&PodRule) -> bool) -> u32 {
        let spreads = group.inter_pod.rules.iter().filter(|rule| rule.is_spread() && pick(rule));
        spreads.filter_map(|rule| self.count(rule.counter, at)).sum()
    }

    /// The domains that exist for a spread constraint, in no order.
    pub(crate) fn domains(&self, counter: CounterId) -> impl ExactSizeIterator<Item = TopologyDomain> {
        let scope = self.compiled.registry.counters[counter].scope.expect("a spread constraint's counter");
        self.nodes[scope].keys().copied()
    }

    /// The one of those domains with the lowest count.
    pub(crate) fn emptiest(&self, counter: CounterId) -> Option<TopologyDomain> {
        self.domains(counter).min_by_key(|domain| (self.pods[counter].by_domain.get(domain), *domain))
    }

    /// The topology classes in which one more node would add an empty domain to a required spread that has none.
    ///
    /// That would lower the spread's global minimum to zero, and pods that rely on a higher one would be rejected.
    pub(crate) fn topologies_that_block_spreads(&self) -> IdSet<TopologyId> {
        let CompiledProblem { groups, topologies, registry, .. } = self.compiled;
        let has_minimum = |rule: &&PodRule| match rule.kind {
            RuleKind::Spread { min_domains, .. } => self.global_minimum(rule.counter, min_domains) > 0,
            _ => false,
        };
        let required = groups.iter().flat_map(|group| &group.inter_pod.rules).filter(|rule| rule.is_required());
        let at_risk: IdSet<_> =
            required.filter(has_minimum).filter_map(|rule| registry.counters[rule.counter].scope).collect();
        let adds_domain = |topology: TopologyId, scope: ScopeId| {
            let domain = self.domain_for(registry.scopes[scope].key, NodePosition::unchosen(topology));
            domain.is_some_and(|domain| !self.nodes[scope].contains_key(&domain))
        };
        let blocks = |&topology: &TopologyId| {
            topologies[topology].scopes.iter().any(|scope| at_risk.contains(scope) && adds_domain(topology, scope))
        };
        topologies.keys().filter(blocks).collect()
    }

    /// The count that a spread constraint measures skew from.
    fn global_minimum(&self, counter: CounterId, min_domains: u32) -> u32 {
        let (values, domains) = (&self.pods[counter], self.domains(counter).len());
        let all_used = values.by_domain.len() >= domains && domains >= min_domains as usize;
        values.histogram.keys().next().copied().filter(|_| all_used).unwrap_or(0)
    }

    /// The first pod of a group with affinity to itself may go anywhere. Otherwise none could ever start.
    fn is_first(&self, group: &PodGroup) -> bool {
        let rules = group.inter_pod.rules.iter();
        let mut affinity = rules.filter(|rule| rule.is_required() && rule.kind == RuleKind::Affinity);
        affinity.all(|rule| rule.counts_self && self.pods[rule.counter].by_domain.is_empty())
    }

    fn change_nodes(&mut self, at: NodePosition, change: i64) {
        let topology = &self.compiled.topologies[at.topology];
        for scope in topology.scopes.iter() {
            self.change_scope(scope, at, change);
        }
        for &counter in &topology.daemon_counters {
            self.add_pods(counter, at, change);
        }
    }

    fn change_scope(&mut self, scope: ScopeId, at: NodePosition, change: i64) {
        if let Some(domain) = self.domain_for(self.compiled.registry.scopes[scope].key, at) {
            adjust(&mut self.nodes[scope], domain, change);
        }
    }

    fn domain(&self, counter: CounterId, at: NodePosition) -> Option<TopologyDomain> {
        let counter = &self.compiled.registry.counters[counter];
        let in_scope = counter.scope.is_none_or(|scope| self.compiled.topologies[at.topology].scopes.contains(scope));
        self.domain_for(counter.key, at).filter(|_| in_scope)
    }

    fn domain_for(&self, key: TopologyKey, at: NodePosition) -> Option<TopologyDomain> {
        let topology = &self.compiled.topologies[at.topology];
        match key {
            TopologyKey::Node => Some(at.node),
            TopologyKey::Hostname => topology.has_hostname.then_some(at.hostname),
            TopologyKey::Label(key) => topology.labels[key].map(TopologyDomain::Label),
        }
    }
}

/// Changes the count of `domain`, and returns its old and new values.
fn adjust(counts: &mut DomainCounts, domain: TopologyDomain, change: i64) -> (u32, u32) {
    let count = counts.entry(domain).or_default();
    let before = *count;
    let after = u32::try_from(i64::from(before) + change).unwrap_or(u32::MAX);
    *count = after;
    if after == 0 {
        counts.remove(&domain);
    }
    (before, after)
}
