//! The tallies' running counts, and what they allow.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::survey::{Axis, Group, Rule, Survey, Test};

/// Where a node stands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub(crate) place: usize,
    pub(crate) node: usize,
    /// The first node with its hostname, which is nearly always itself.
    pub(crate) hostname: usize,
}

impl Position {
    const FRESH: usize = usize::MAX;

    /// Any new node of `place`. It holds its DaemonSet pods, and is never filled.
    pub(crate) fn fresh(place: usize) -> Self {
        Self { place, node: Self::FRESH, hostname: Self::FRESH }
    }

    fn is_fresh(self) -> bool {
        self.node == Self::FRESH
    }
}

/// One tally's counts.
#[derive(Clone, Debug, Default)]
struct Counts {
    /// Holds no zeros.
    by_domain: FxHashMap<usize, u32>,
    /// How many domains have each count, for spread, which needs the lowest.
    levels: BTreeMap<u32, u32>,
}

/// How many pods each tally has in each domain, and which domains exist.
#[derive(Clone, Debug)]
pub(crate) struct Ledger<'a> {
    survey: &'a Survey<'a>,
    counts: Vec<Counts>,
    /// By scope, how many nodes each domain has. Holds no zeros.
    domains: Vec<FxHashMap<usize, u32>>,
}

impl<'a> Ledger<'a> {
    /// A cluster with no nodes.
    pub(crate) fn new(survey: &'a Survey<'a>) -> Self {
        let counts = vec![Counts::default(); survey.rulebook.tallies.len()];
        Self { survey, counts, domains: vec![FxHashMap::default(); survey.rulebook.scopes.len()] }
    }

    /// Adds a node with its DaemonSet pods, or takes it away again if `change` is -1.
    pub(crate) fn enter(&mut self, at: Position, change: i64) {
        let place = &self.survey.places[at.place];
        for scope in place.scopes.ones() {
            self.open(scope, at, change);
        }
        for &tally in &place.daemons {
            self.record(tally, at, change);
        }
    }

    /// Lets `group`'s spread constraints see the domains of `place`, as if a node stood there.
    pub(crate) fn foresee(&mut self, group: &Group, place: usize) {
        for scope in group.ties.rules.iter().filter_map(|rule| self.survey.rulebook.tallies[rule.tally].scope) {
            if self.survey.places[place].scopes.contains(scope) {
                self.open(scope, Position::fresh(place), 1);
            }
        }
    }

    /// Counts `change` more pods in `tally`.
    pub(crate) fn record(&mut self, tally: usize, at: Position, change: i64) {
        let Some(domain) = self.domain(tally, at).filter(|&domain| domain != Position::FRESH) else { return };
        let counts = &mut self.counts[tally];
        let (before, after) = adjust(&mut counts.by_domain, domain, change);
        if self.survey.rulebook.tallies[tally].scope.is_some() {
            if let Some(level) = counts.levels.get_mut(&before) {
                *level -= 1;
                if *level == 0 {
                    counts.levels.remove(&before);
                }
            }
            if after > 0 {
                *counts.levels.entry(after).or_default() += 1;
            }
        }
    }

    /// The count in the domain of `at`, or `None` if `at` is in none of the tally's domains.
    pub(crate) fn count(&self, tally: usize, at: Position) -> Option<u32> {
        if at.is_fresh() && self.survey.rulebook.tallies[tally].is_local() {
            return self.survey.view(tally, at.place).map(|(_, daemons)| daemons);
        }
        Some(self.counts[tally].by_domain.get(&self.domain(tally, at)?).copied().unwrap_or(0))
    }

    /// How many pods of `group` in a row the scheduler would accept at `at`, going by the hard rules that pass `pick`.
    ///
    /// Zero is exact. Any other number may be low, since a spread's minimum can rise on the way.
    pub(crate) fn allowance(&self, group: &Group, at: Position, pick: impl Fn(&Rule) -> bool) -> u32 {
        let rules = group.ties.rules.iter().filter(|rule| rule.is_hard() && pick(rule));
        rules.map(|rule| self.allowance_under(rule, group, at)).min().unwrap_or(u32::MAX)
    }

    /// The same, going by one rule.
    pub(crate) fn allowance_under(&self, rule: &Rule, group: &Group, at: Position) -> u32 {
        let any_if = |allowed: bool| if allowed { u32::MAX } else { 0 };
        match (rule.test, self.count(rule.tally, at)) {
            (Test::Avoid, Some(0)) if rule.reflexive => 1,
            (Test::Avoid, count) => any_if(count.unwrap_or(0) == 0),
            (_, None) => 0,
            (Test::Near, Some(count)) => any_if(count > 0 || self.is_first(group)),
            (Test::Spread { max_skew, min_domains }, Some(count)) => {
                let most = self.least(rule.tally, min_domains).saturating_add(max_skew);
                if rule.reflexive { most.saturating_sub(count) } else { any_if(count <= most) }
            }
        }
    }

    /// How far a pod of `group` at `at` would be from those of its preferences that pass `pick`.
    pub(crate) fn discomfort(&self, group: &Group, at: Position, pick: impl Fn(&Rule) -> bool) -> u64 {
        let of = |rule: &Rule| {
            let weight = u64::from(rule.weight?);
            let misses = match (rule.test, self.count(rule.tally, at)) {
                (Test::Avoid, count) => count.unwrap_or(0),
                (Test::Near, count) => u32::from(count.unwrap_or(0) == 0),
                (Test::Spread { .. }, count) => count.unwrap_or(u32::MAX),
            };
            Some(weight * u64::from(misses))
        };
        group.ties.rules.iter().filter(|rule| pick(rule)).filter_map(of).sum()
    }

    /// The pods that `group`'s spread constraints count in the domains of `at`. The emptiest is the safest to fill.
    pub(crate) fn crowding(&self, group: &Group, at: Position, pick: impl Fn(&Rule) -> bool) -> u32 {
        let spreads = group.ties.rules.iter().filter(|rule| matches!(rule.test, Test::Spread { .. }) && pick(rule));
        spreads.filter_map(|rule| self.count(rule.tally, at)).sum()
    }

    /// The count that a spread constraint measures skew from.
    pub(crate) fn least(&self, tally: usize, min_domains: u32) -> u32 {
        let (counts, domains) = (&self.counts[tally], self.domains(tally).len());
        let all_used = counts.by_domain.len() >= domains && domains >= min_domains as usize;
        counts.levels.keys().next().copied().filter(|_| all_used).unwrap_or(0)
    }

    /// The domains that exist for a spread constraint, in no order.
    pub(crate) fn domains(&self, tally: usize) -> impl ExactSizeIterator<Item = usize> {
        let scope = self.survey.rulebook.tallies[tally].scope.expect("a spread constraint's tally");
        self.domains[scope].keys().copied()
    }

    /// The emptiest of those domains.
    pub(crate) fn emptiest(&self, tally: usize) -> Option<usize> {
        self.domains(tally).min_by_key(|domain| (self.counts[tally].by_domain.get(domain), *domain))
    }

    /// The places where a further node would be a new, empty domain of a spread whose pods rely on there being none.
    pub(crate) fn unsettling(&self) -> FixedBitSet {
        let Survey { groups, places, rulebook, .. } = self.survey;
        let mut fragile = FixedBitSet::new();
        for rule in groups.iter().flat_map(|group| &group.ties.rules).filter(|rule| rule.is_hard()) {
            if matches!(rule.test, Test::Spread { min_domains, .. } if self.least(rule.tally, min_domains) > 0) {
                fragile.extend(rulebook.tallies[rule.tally].scope);
            }
        }
        let adds_domain = |place: usize, scope: usize| {
            let domain = self.domain_on(rulebook.scopes[scope].axis, Position::fresh(place));
            domain.is_some_and(|domain| !self.domains[scope].contains_key(&domain))
        };
        let unsettles = |&place: &usize| places[place].scopes.intersection(&fragile).any(|s| adds_domain(place, s));
        (0..places.len()).filter(unsettles).collect()
    }

    /// The first of a group that is drawn to itself may go anywhere, or none could ever start.
    fn is_first(&self, group: &Group) -> bool {
        let mut affinity = group.ties.rules.iter().filter(|rule| rule.is_hard() && rule.test == Test::Near);
        affinity.all(|rule| rule.reflexive && self.counts[rule.tally].by_domain.is_empty())
    }

    fn open(&mut self, scope: usize, at: Position, change: i64) {
        if let Some(domain) = self.domain_on(self.survey.rulebook.scopes[scope].axis, at) {
            adjust(&mut self.domains[scope], domain, change);
        }
    }

    fn domain(&self, tally: usize, at: Position) -> Option<usize> {
        let tally = &self.survey.rulebook.tallies[tally];
        let in_scope = tally.scope.is_none_or(|scope| self.survey.places[at.place].scopes.contains(scope));
        self.domain_on(tally.axis, at).filter(|_| in_scope)
    }

    fn domain_on(&self, axis: Axis, at: Position) -> Option<usize> {
        let place = &self.survey.places[at.place];
        match axis {
            Axis::Node => Some(at.node),
            Axis::Hostname => place.has_hostname.then_some(at.hostname),
            Axis::Label(key) => place.domains[key],
        }
    }
}

/// Changes the count under `key`, keeping no zeros, and returns it as it was and as it is.
fn adjust(counts: &mut FxHashMap<usize, u32>, key: usize, change: i64) -> (u32, u32) {
    let count = counts.entry(key).or_default();
    let before = *count;
    let after = u32::try_from(i64::from(before) + change).unwrap_or(u32::MAX);
    *count = after;
    if after == 0 {
        counts.remove(&key);
    }
    (before, after)
}
