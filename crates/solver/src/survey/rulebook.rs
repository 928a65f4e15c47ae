//! Reading each pod's rules into tallies, and finding the tallies that count it.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenon_model::{AffinityTerm, Operator, PodSelector, PodSpec, Spread, label};

use super::rules::{Axis, Members, Rule, Scope, Tally, Test, Ties};
use crate::interner::Interner;

/// The weight of a `ScheduleAnyway` constraint. Other preferences weigh at most 100, so spread comes first.
const SPREAD_WEIGHT: u32 = 1000;

/// The tallies of one problem. Every pod is declared to it before any is asked about.
#[derive(Debug, Default)]
pub(crate) struct Rulebook<'a> {
    /// The labels that wide tallies divide nodes by.
    pub(crate) keys: Interner<&'a str>,
    pub(crate) scopes: Interner<Scope<'a>>,
    pub(crate) tallies: Interner<Tally<'a>>,
    /// Tallies by a label that each pod that they select has, so that no pod is tested against them all.
    by_label: FxHashMap<(&'a str, &'a str), Vec<usize>>,
    /// The tallies that no one label leads to.
    unindexed: Vec<usize>,
}

impl<'a> Rulebook<'a> {
    /// Takes note of a pending pod's rules, with or without its preferences. [`Self::complete`] finishes the result.
    pub(crate) fn declare(&mut self, pod: &'a PodSpec, preferences: bool) -> Ties {
        let mut ties = Ties::default();
        for port in &pod.host_ports {
            ties.rules.push(self.rule(Axis::Node, Members::Holding(port), None, Test::Avoid, None));
        }
        for spread in &pod.spreads {
            ties.rules.push(self.spread(pod, spread, &pod.spreads, None));
        }
        for term in &pod.affinity {
            // Another pod counts only if it meets every term.
            let members = Members::Matching(pod.affinity.iter().map(|term| &term.selector).collect());
            let axis = self.axis(&term.key);
            ties.rules.push(self.rule(axis, members, None, Test::Near, None));
        }
        for term in &pod.anti_affinity {
            ties.rules.push(self.term(term, Test::Avoid, None));
            ties.counted.push(self.repelling(term, None));
        }
        if preferences {
            for spread in &pod.preferences.spreads {
                ties.rules.push(self.spread(pod, spread, &pod.preferences.spreads, Some(SPREAD_WEIGHT)));
            }
            for liked in &pod.preferences.affinity {
                ties.rules.push(self.term(&liked.term, Test::Near, Some(liked.weight)));
            }
            for disliked in &pod.preferences.anti_affinity {
                ties.rules.push(self.term(&disliked.term, Test::Avoid, Some(disliked.weight)));
                ties.counted.push(self.repelling(&disliked.term, Some(disliked.weight)));
            }
        }
        ties
    }

    /// Takes note of a pod that has its node, and returns the tallies of its anti-affinity, which binds newcomers.
    pub(crate) fn declare_resident(&mut self, pod: &'a PodSpec) -> Vec<usize> {
        pod.anti_affinity.iter().map(|term| self.repelling(term, None)).collect()
    }

    /// Adds to a pod's own ties those that other pods' rules give it.
    pub(crate) fn complete(&self, pod: &PodSpec, mut ties: Ties) -> Ties {
        let labelled = pod.labels.iter().filter_map(|(key, value)| self.by_label.get(&(key.as_str(), value.as_str())));
        for &index in labelled.flatten().chain(&self.unindexed) {
            let tally = &self.tallies[index];
            match &tally.members {
                Members::Matching(selectors) if selectors.iter().all(|selector| selector.matches(pod)) => {
                    ties.counted.push(index);
                }
                Members::Holding(port) if pod.host_ports.iter().any(|held| held.conflicts_with(port)) => {
                    ties.counted.push(index);
                }
                &Members::Repelling(selector, weight) if selector.matches(pod) => {
                    let local = tally.is_local();
                    ties.rules.push(Rule { tally: index, test: Test::Avoid, weight, reflexive: false, local });
                }
                _ => {}
            }
        }
        ties.counted.sort_unstable();
        ties.counted.dedup();
        for rule in &mut ties.rules {
            rule.reflexive = ties.counted.contains(&rule.tally);
        }
        ties
    }

    /// The label that `axis` divides nodes by.
    pub(crate) fn key(&self, axis: Axis) -> &'a str {
        match axis {
            Axis::Node | Axis::Hostname => label::HOSTNAME,
            Axis::Label(index) => self.keys[index],
        }
    }

    fn axis(&mut self, key: &'a str) -> Axis {
        if key == label::HOSTNAME { Axis::Hostname } else { Axis::Label(self.keys.intern(key)) }
    }

    fn spread(&mut self, pod: &'a PodSpec, spread: &'a Spread, all: &'a [Spread], weight: Option<u32>) -> Rule {
        let scope = Scope {
            axis: self.axis(&spread.key),
            required: all.iter().map(|other| self.axis(&other.key)).collect(),
            selector: spread.honor_node_affinity.then_some(&pod.node_selector),
            tolerations: spread.honor_taints.then_some(&pod.tolerations),
        };
        // The scheduler counts no pod for a selector without requirements, though it matches them all.
        let selective = spread.selector.labels.as_ref().is_some_and(|labels| !labels.0.is_empty());
        let members = Members::Matching(selective.then_some(&spread.selector).into_iter().collect());
        let test = Test::Spread { max_skew: spread.max_skew, min_domains: spread.min_domains };
        let (axis, scope) = (scope.axis, self.scopes.intern(scope));
        self.rule(axis, members, Some(scope), test, weight)
    }

    fn term(&mut self, term: &'a AffinityTerm, test: Test, weight: Option<u32>) -> Rule {
        let axis = self.axis(&term.key);
        self.rule(axis, Members::Matching(vec![&term.selector]), None, test, weight)
    }

    fn repelling(&mut self, term: &'a AffinityTerm, weight: Option<u32>) -> usize {
        let axis = self.axis(&term.key);
        self.tally(Tally { axis, members: Members::Repelling(&term.selector, weight), scope: None })
    }

    fn rule(
        &mut self,
        axis: Axis,
        members: Members<'a>,
        scope: Option<usize>,
        test: Test,
        weight: Option<u32>,
    ) -> Rule {
        let tally = self.tally(Tally { axis, members, scope });
        Rule { tally, test, weight, reflexive: false, local: self.tallies[tally].is_local() }
    }

    fn tally(&mut self, tally: Tally<'a>) -> usize {
        let known = self.tallies.len();
        let index = self.tallies.intern(tally);
        if index == known {
            match &self.tallies[index].members {
                Members::Matching(selectors) => {
                    // A tally with no selector is filed nowhere, and so counts nobody.
                    if let Some(selector) = selectors.first() {
                        self.file(index, selector);
                    }
                }
                Members::Repelling(selector, _) => self.file(index, selector),
                Members::Holding(_) => self.unindexed.push(index),
            }
        }
        index
    }

    /// Files a tally under the least crowded of the labels that `selector` requires.
    fn file(&mut self, tally: usize, selector: &'a PodSelector) {
        let Some(labels) = &selector.labels else { return };
        let entries = labels.0.iter().filter(|requirement| requirement.operator == Operator::In).map(|requirement| {
            requirement.values.iter().map(|value| (requirement.key.as_str(), value.as_str())).collect_vec()
        });
        let crowd = |entry| self.by_label.get(&entry).map_or(0, Vec::len);
        match entries.min_by_key(|entries| entries.iter().copied().map(crowd).sum::<usize>()) {
            Some(entries) => entries.into_iter().for_each(|entry| self.by_label.entry(entry).or_default().push(tally)),
            None => self.unindexed.push(tally),
        }
    }
}
