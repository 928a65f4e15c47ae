//! A pod's hard scheduling constraints, checked one by one against every pod and node.
//!
//! tenon decides its bindings with [`tenon_solver::SchedulerFilters`], so those cannot also judge them. This is written
//! from kube-scheduler's plugins, and has no index or cache to get wrong.

use std::collections::BTreeMap;

use tenon_model::{
    AffinityTerm, Cordon, Key, Labelled, Name, Node, NodeSelector, Pod, Resource, Resources, Spread, Taint, label,
};

use crate::cluster::State;

/// A constraint that keeps a pod off a node.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub(super) enum UnmetConstraint {
    #[display("the node does not match its selector or node affinity")]
    Selector,
    #[display("one of its volumes cannot be attached to the node")]
    Volume,
    #[display("the node has too little {_0}")]
    Resource(Resource),
    #[display("another pod on the node uses host port {_0}")]
    HostPort(u16),
    #[display("it does not tolerate the taint {_0}")]
    Taint(Taint),
    #[display("that violates its topology spread over {_0}")]
    Spread(Name),
    #[display("no pod in the same {_0} matches its affinity")]
    Affinity(Name),
    #[display("anti-affinity forbids running in the same {_0} as {_1}")]
    AntiAffinity(Name, Key),
}

impl UnmetConstraint {
    /// Whether it depends on the pods of other nodes too.
    pub(super) fn is_topological(&self) -> bool {
        matches!(self, Self::Spread(_) | Self::Affinity(_) | Self::AntiAffinity(..))
    }
}

/// The first constraint that keeps `pod` off `node`, given all other pods. tenon's hold is not one.
pub(super) fn unmet_constraint(state: &State, pod: &Pod, node: &Node) -> Option<UnmetConstraint> {
    let check = ConstraintCheck { state, pod, node };
    check
        .labels()
        .or_else(|| check.resources())
        .or_else(|| check.host_ports())
        .or_else(|| untolerated_taint(pod, node).cloned().map(UnmetConstraint::Taint))
        .or_else(|| check.spread())
        .or_else(|| check.affinity())
        .or_else(|| check.anti_affinity())
}

/// Whether `pod` would break a spread on `node`, whatever else keeps it off.
pub(super) fn breaks_spread(state: &State, pod: &Pod, node: &Node) -> bool {
    ConstraintCheck { state, pod, node }.spread().is_some()
}

/// The taints of `node`, without the taint or cordon of tenon's hold.
pub(super) fn taints_without_hold(node: &Node) -> impl Iterator<Item = &Taint> {
    let is_hold =
        |taint: &Taint| *taint == Taint::held() || (*taint == Taint::cordoned() && node.cordon() == Some(Cordon::Held));
    node.taints.iter().filter(move |taint| !is_hold(taint))
}

fn untolerated_taint<'a>(pod: &Pod, node: &'a Node) -> Option<&'a Taint> {
    taints_without_hold(node).find(|taint| taint.repels(&pod.shape.tolerations))
}

/// A node as selectors read it.
pub(super) struct NodeLabels<'a>(pub(super) &'a Node);

impl Labelled for NodeLabels<'_> {
    fn label(&self, key: &str) -> Option<&str> {
        let Self(Node { meta, labels, .. }) = self;
        if key == NodeSelector::NAME_FIELD { Some(&meta.name) } else { domain_in(labels, key) }
    }
}

/// The value of `node`'s label `key`.
pub(super) fn domain<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    domain_in(&node.labels, key)
}

/// A node from a manifest may lack the aliases that a real one has.
fn domain_in<'a>(labels: &'a impl Labelled, key: &str) -> Option<&'a str> {
    labels.label(key).or_else(|| labels.label(label::canonical(key)))
}

struct ConstraintCheck<'a> {
    state: &'a State,
    pod: &'a Pod,
    node: &'a Node,
}

impl<'a> ConstraintCheck<'a> {
    /// The other bound pods that are `wanted`, with their nodes. Terminating pods are among them.
    fn others(&self, wanted: impl Fn(&Pod) -> bool) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
        let others = self.state.pods.values().filter(move |other| wanted(other) && other.key != self.pod.key);
        others.filter_map(|other| Some((&**other, &**self.state.nodes.get(other.node()?)?)))
    }

    fn neighbours(&self) -> impl Iterator<Item = &'a Pod> {
        self.others(|other| other.node() == Some(&self.node.meta.name)).map(|(other, _)| other)
    }

    fn shares_domain(&self, key: &str, other: &Node) -> bool {
        domain(self.node, key).is_some_and(|own| domain(other, key) == Some(own))
    }

    fn labels(&self) -> Option<UnmetConstraint> {
        let (shape, node) = (&self.pod.shape, NodeLabels(self.node));
        if !shape.node_selector.matches(&node) {
            return Some(UnmetConstraint::Selector);
        }
        shape.volumes.selectors().any(|topology| !topology.matches(&node)).then_some(UnmetConstraint::Volume)
    }

    fn resources(&self) -> Option<UnmetConstraint> {
        let used: Resources = self.neighbours().map(|other| &other.shape.requests).sum();
        let mut requests = self.pod.shape.requests.iter().filter(|&(_, amount)| amount > 0);
        let short =
            requests.find(|(resource, amount)| used.get(resource) + amount > self.node.allocatable.get(resource));
        short.map(|(resource, _)| UnmetConstraint::Resource(resource))
    }

    fn host_ports(&self) -> Option<UnmetConstraint> {
        let used = || self.neighbours().flat_map(|other| &other.shape.host_ports);
        let taken = self.pod.shape.host_ports.iter().find(|port| used().any(|used| used.conflicts_with(port)))?;
        Some(UnmetConstraint::HostPort(taken.port))
    }

    fn spread(&self) -> Option<UnmetConstraint> {
        let violated = self.pod.shape.spreads.iter().find(|spread| !self.keeps_spread(spread))?;
        Some(UnmetConstraint::Spread(violated.key.clone()))
    }

    fn keeps_spread(&self, spread: &Spread) -> bool {
        let Some(own_domain) = domain(self.node, &spread.key) else { return false };
        let shape = &self.pod.shape;
        let eligible_domain = |node: &'a Node| {
            let is_eligible = shape.spreads.iter().all(|any| domain(node, &any.key).is_some())
                && (!spread.honor_node_affinity || shape.node_selector.matches(&NodeLabels(node)))
                && (!spread.honor_taints || untolerated_taint(self.pod, node).is_none());
            domain(node, &spread.key).filter(|_| is_eligible)
        };
        let mut counts: BTreeMap<_, u32> =
            self.state.nodes.values().filter_map(|node| Some((eligible_domain(node)?, 0))).collect();
        // kube-scheduler counts no pod for a selector without requirements.
        let selects = spread.selector.labels.as_ref().is_some_and(|labels| !labels.0.is_empty());
        let counted = self.others(|other| selects && !other.is_deleting() && spread.selector.matches(&other.shape));
        for domain in counted.filter_map(|(_, node)| eligible_domain(node)) {
            *counts.entry(domain).or_default() += 1;
        }
        let fewest = if counts.len() < spread.min_domains as usize { None } else { counts.values().min() };
        let after = counts.get(own_domain).unwrap_or(&0) + u32::from(spread.selector.matches(shape));
        after.saturating_sub(*fewest.unwrap_or(&0)) <= spread.max_skew
    }

    fn affinity(&self) -> Option<UnmetConstraint> {
        let terms = &self.pod.shape.affinity;
        let matches_all = |pod: &Pod| terms.iter().all(|term| term.selector.matches(&pod.shape));
        let in_a_domain = |node: &Node| terms.iter().any(|term| domain(node, &term.key).is_some());
        // The first pod of a workload with affinity to itself may go to any node that has the labels.
        let is_first = || matches_all(self.pod) && !self.others(matches_all).any(|(_, node)| in_a_domain(node));
        let is_met = |AffinityTerm { key, .. }: &AffinityTerm| {
            domain(self.node, key).is_some()
                && (self.others(matches_all).any(|(_, node)| self.shares_domain(key, node)) || is_first())
        };
        terms.iter().find(|term| !is_met(term)).map(|term| UnmetConstraint::Affinity(term.key.clone()))
    }

    fn anti_affinity(&self) -> Option<UnmetConstraint> {
        let has_terms = |pod: &Pod| !pod.shape.anti_affinity.is_empty();
        self.others(|other| has_terms(self.pod) || has_terms(other)).find_map(|(other, node)| {
            let own = self.pod.shape.anti_affinity.iter().filter(|term| term.selector.matches(&other.shape));
            let theirs = other.shape.anti_affinity.iter().filter(|term| term.selector.matches(&self.pod.shape));
            let term = own.chain(theirs).find(|term| self.shares_domain(&term.key, node))?;
            Some(UnmetConstraint::AntiAffinity(term.key.clone(), other.key.clone()))
        })
    }
}
