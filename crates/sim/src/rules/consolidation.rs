//! The rule that consolidation undoes nothing that a launch has paid for: a Provisioner's weight, or a preference.
//!
//! The scheduler places most evicted pods, and tenon cannot direct it. So a move is judged as its first drain starts,
//! by whether the nodes that stay leave any way to keep what the pods have now.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{Machine, Name, Node, Pod, Resources, label};

use super::checker::RuleChecker;
use super::constraints::{NodeLabels, domain, taints_without_hold};
use super::managed_node::ManagedNode;
use super::rule::Rule;

/// How old the view may be on which a move was decided.
const SEARCH_TIME: SignedDuration = SignedDuration::from_mins(1);

impl<'a> RuleChecker<'a> {
    /// Checks the consolidation of `machine`, which passed the gate at `decided` and has just started its drain.
    pub(super) fn check_consolidation(&mut self, machine: &Machine, decided: Timestamp) {
        let Some(id) = machine.disruption_id().filter(|&id| self.history.judged_moves.insert(id.clone())) else {
            return;
        };
        // After a change of the load, the room that the move counted on may be gone.
        if decided - SEARCH_TIME < self.history.disturbances.last_change {
            return;
        }
        let machines = self.cluster.state().machines.values().filter(|it| it.disruption_id() == Some(id));
        let leaving = machines.filter_map(|it| self.managed_node(it)).collect_vec();
        if let Some(loss) = self.lighter_replacement(id, &leaving).or_else(|| self.lost_preference(&leaving)) {
            self.report(Rule::NoWorse, format!("the consolidation of {} {loss}", machine.name()));
        }
    }

    fn lighter_replacement(&self, id: &Name, leaving: &[ManagedNode]) -> Option<String> {
        let (state, lightest) = (self.cluster.state(), leaving.iter().map(|it| it.spec.weight).min()?);
        let mut replacements = state.machines.values().filter(|it| it.status.serves.as_ref() == Some(id));
        let lighter =
            replacements.find(|it| state.spec_of(it.provisioner()).is_some_and(|spec| spec.weight < lightest))?;
        Some(format!("moves pods to the lighter Provisioner {}", lighter.provisioner()))
    }

    fn lost_preference(&self, leaving: &[ManagedNode]) -> Option<String> {
        let stays = |node: &&Node| leaving.iter().all(|it| it.node.meta.name != node.meta.name);
        let staying = self.cluster.state().nodes.values().map(|node| &**node).filter(stays).collect_vec();
        let moving = leaving.iter().flat_map(|it| self.workload_on(it.node).map(|pod| (pod, it.node)));
        moving.unique_by(|(pod, node)| (&pod.shape, &node.meta.name)).find_map(|(pod, node)| {
            let preferences = &pod.shape.preferences;
            let mut met = preferences.nodes.iter().filter(|it| it.term.matches(&NodeLabels(node)));
            let is_left = |term: &tenon_model::NodeTerm| {
                staying.iter().any(|node| term.matches(&NodeLabels(node)) && self.has_room(node, pod))
            };
            if let Some(lost) = met.find(|it| !is_left(&it.term)) {
                return Some(format!("leaves {} no node with {}, which it prefers", pod.key, lost.term));
            }
            let key = self.keys_kept_apart(pod).find(|key| self.loses_a_domain(pod, key, &staying))?;
            Some(format!("leaves {} fewer domains of {key} than it prefers and has", pod.shape.workload))
        })
    }

    /// The bound pods of the workload of `pod`, with their nodes.
    fn replicas(&self, pod: &Pod) -> impl Iterator<Item = &'a Node> + use<'a> {
        let (state, pods) = (self.cluster.state(), self.cluster.store.pods_of(&pod.shape.workload));
        pods.filter(|pod| !pod.is_deleting()).filter_map(|pod| state.nodes.get(pod.node()?)).map(|node| &**node)
    }

    /// The topology keys over which the replicas of `pod` prefer to be apart, and are.
    fn keys_kept_apart(&self, pod: &'a Pod) -> impl Iterator<Item = &'a Name> {
        let preferences = &pod.shape.preferences;
        let counts = |key: &Name| self.replicas(pod).counts_by(|node| domain(node, key));
        let apart = preferences.anti_affinity.iter().map(|it| &it.term).filter(move |term| {
            term.selector.matches(&pod.shape) && counts(&term.key).values().all(|&replicas| replicas == 1)
        });
        // A spread by hostname asks for no node, so it cannot lose one.
        let spread = preferences.spreads.iter().filter(move |spread| {
            let counts = counts(&spread.key);
            let is_met = |(least, most): (&usize, &usize)| most - least <= spread.max_skew as usize;
            spread.key != label::HOSTNAME
                && spread.max_skew == 1
                && spread.selector.matches(&pod.shape)
                && counts.values().minmax().into_option().is_some_and(is_met)
                && counts.len() >= self.domains_for(pod, &spread.key).min(counts.values().sum())
        });
        apart.map(|term| &term.key).chain(spread.map(|spread| &spread.key))
    }

    /// How many domains of `key` have a node that `pod` selects.
    fn domains_for(&self, pod: &Pod, key: &str) -> usize {
        let nodes = self.cluster.state().nodes.values().filter(|it| pod.shape.node_selector.matches(&NodeLabels(it)));
        nodes.filter_map(|node| domain(node, key)).unique().count()
    }

    fn loses_a_domain(&self, pod: &Pod, key: &str, staying: &[&Node]) -> bool {
        let hosts: BTreeSet<_> = self.replicas(pod).map(|node| &node.meta.name).collect();
        let usable = staying.iter().filter(|node| hosts.contains(&node.meta.name) || self.has_room(node, pod));
        usable.filter_map(|node| domain(node, key)).unique().count()
            < self.replicas(pod).filter_map(|node| domain(node, key)).unique().count()
    }

    fn has_room(&self, node: &Node, pod: &Pod) -> bool {
        let present = self.cluster.store.pods_on(&node.meta.name).filter(|other| !other.is_deleting());
        let used: Resources = present.map(|other| &other.shape.requests).sum();
        pod.shape.may_run_on(&NodeLabels(node), &[])
            && !taints_without_hold(node).any(|taint| taint.repels(&pod.shape.tolerations))
            && pod.shape.requests.fits_in(&(node.allocatable.clone() - &used))
    }
}
