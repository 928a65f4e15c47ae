//! Finding the rule that keeps a group's pods off each pool's nodes.

use std::cmp::Reverse;

use itertools::{Itertools, chain};
use rustc_hash::FxHashSet;
use tenon_model::{Choice, Labelled, Name, NodeSelector, Pool, Resource, Shortage, label};
use typed_index_collections::{TiVec, ti_vec};

use crate::compile::{CompiledProblem, CountedPods, Offer, PodGroup, PodRule, RuleKind, TopologyKey};
use crate::ids::{GroupId, TopologyId};
use crate::partial_plan::{PartialPlan, TopologyDomain};
use crate::reason::{CatalogGap, ReadableAmount, UnschedulableCause as Cause, UnschedulableReason};

/// Why no node can be bought for a pod of `group`.
pub(crate) fn diagnose(partial: &mut PartialPlan, group: GroupId) -> UnschedulableReason {
    let compiled = partial.compiled;
    let (pools, group) = (compiled.problem.pools, &compiled.groups[group]);
    let mut shortages = Vec::new();
    let mut diagnose_pools = |indices: Vec<usize>| {
        let indices = indices.into_iter().sorted_by_key(|&index| Reverse(pools[index].spec.weight));
        let diagnoses =
            indices.map(|pool_index| PoolDiagnosis { compiled, group, pool_index, pool: &pools[pool_index] });
        diagnoses.filter_map(|diagnosis| diagnosis.run(partial, &mut shortages)).collect_vec()
    };
    // A pool whose nodes the pod does not select or tolerate fails early, and is slow to say why.
    let suitable = compiled.offer_profiles().iter().filter(|profile| group.may_run_on(profile));
    let mut found = diagnose_pools(suitable.filter_map(|profile| profile.pool()).dedup().collect());
    if found.iter().all(|(check, _)| *check <= FailedCheck::Taint) {
        found = diagnose_pools((0..pools.len()).collect());
    }
    let closest = found.into_iter().max_set_by_key(|(check, _)| *check);
    let reported = if matches!(closest.first(), Some((FailedCheck::Availability, _))) { closest.len() } else { 1 };
    let causes = closest.into_iter().take(reported).map(|(_, cause)| cause).collect_vec();
    UnschedulableReason { causes: if causes.is_empty() { vec![Cause::NoProvisioner] } else { causes }, shortages }
}

/// The first check that a pool fails for a pod. The later it is, the smaller the fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum FailedCheck {
    Offering,
    Selector,
    Size,
    Taint,
    InterPod,
    /// A shortage or a limit.
    Availability,
}

/// The checks of one pool for one group.
struct PoolDiagnosis<'a> {
    compiled: &'a CompiledProblem<'a>,
    group: &'a PodGroup<'a>,
    pool_index: usize,
    pool: &'a Pool,
}

impl PoolDiagnosis<'_> {
    /// Narrows the pool's offers rule by rule, and names the rule that leaves none.
    fn run(&self, partial: &mut PartialPlan, shortages: &mut Vec<(Name, Shortage)>) -> Option<(FailedCheck, Cause)> {
        let Self { compiled, group, .. } = self;
        let (pod, pool) = (group.shapes[0].0, self.pool.name.clone());
        let mut offers = compiled.offers_of(self.pool_index).map(|(_, offer)| offer).collect_vec();
        if offers.is_empty() {
            let cause = match (CatalogGap::of_empty(self.pool), self.pool.unmet.as_deref().cloned()) {
                (_, None) if self.pool.spec.uses_reservations() => Cause::NoReservation { pool },
                (Some(gap), _) => Cause::Catalog { pool, gap },
                (None, Some(unmet)) => Cause::Requirement { pool, unmet },
                (None, None) => Cause::NoOffering { pool },
            };
            return Some((FailedCheck::Offering, cause));
        }
        if let Err(cause) = self.keep_selected(&mut offers) {
            return Some((FailedCheck::Selector, cause));
        }
        if !offers.iter().any(|offer| group.requests.fits_in(&offer.room)) {
            let cause = self.size_cause(&offers);
            // Another type would have the same volume.
            let is_about_type = !matches!(cause, Cause::Size { resource: Resource::EphemeralStorage, .. });
            let gap = CatalogGap::among_named_types(self.pool).filter(|_| is_about_type);
            return Some((FailedCheck::Size, gap.map_or(cause, |gap| Cause::Catalog { pool, gap })));
        }
        if let Some(taint) = self.pool.spec.taints.iter().find(|taint| taint.repels(&pod.tolerations)) {
            return Some((FailedCheck::Taint, Cause::Taint { pool, taint: taint.clone() }));
        }
        offers.retain(|offer| group.requests.fits_in(&offer.room) && group.profiles.contains(offer.profile));

        let mut cache: TiVec<TopologyId, _> = ti_vec![None; compiled.topologies.len()];
        let mut inter_pod_cause = |offer: &Offer| {
            let topology = compiled.profiles[offer.profile].topology;
            cache[topology].get_or_insert_with(|| self.inter_pod_cause(partial, topology)).clone()
        };
        let first = inter_pod_cause(offers.first()?);
        offers.retain(|offer| inter_pod_cause(offer).is_none());
        // A reservation is expected to fill up, so what matters is why nothing else can be bought.
        offers.sort_by_key(|offer| self.choice(offer).capacity_reservation.is_some());
        let Some(cheapest) = offers.first() else { return Some((FailedCheck::InterPod, first?)) };

        let left = &partial.limits_left;
        let allowed = offers.iter().filter(|offer| offer.limit_use.fits_in(left)).map(|offer| self.choice(offer));
        let unavailable = allowed.filter_map(|choice| Some((choice, *choice.shortage.as_deref()?))).collect_vec();
        shortages.extend(unavailable.iter().map(|&(_, shortage)| (pool.clone(), shortage)).sorted().dedup());
        if let Some(&(choice, shortage)) = unavailable.first() {
            let offering = choice.offering.clone();
            return Some((FailedCheck::Availability, Cause::Shortage { pool, offering, shortage }));
        }
        let limit = &compiled.limits[cheapest.limit_use.broken_limit(left)?];
        let Choice { offering, shortage, .. } = self.choice(cheapest).clone();
        let cause = match limit.in_spec() {
            Some((resource, max)) => Cause::Limit { pool, resource: resource.cloned(), max },
            None => Cause::Shortage { pool, offering, shortage: shortage.map_or(Shortage::ReservationFull, |it| *it) },
        };
        Some((FailedCheck::Availability, cause))
    }

    /// Keeps the `offers` that the pod's selectors and volumes allow, or says which of those allows none.
    fn keep_selected(&self, offers: &mut Vec<&Offer>) -> Result<(), Cause> {
        let may_run_on = |offer: &&Offer| self.group.may_run_on(&self.compiled.profiles[offer.profile]);
        if offers.iter().any(may_run_on) {
            offers.retain(may_run_on);
            return Ok(());
        }
        // A taint may be the cause instead. Not every choice has an offer, so the choices are tested.
        let (pod, mut choices) = (self.group.shapes[0].0, self.pool.choices.iter().collect_vec());
        for (volume, selector) in chain([(false, &pod.node_selector)], pod.volumes.selectors().map(|v| (true, v))) {
            let selected = choices.iter().copied().filter(|&choice| selector.matches(choice)).collect_vec();
            if selected.is_empty() {
                return Err(self.selector_cause(&choices, selector, volume));
            }
            choices = selected;
        }
        let types: FxHashSet<_> = choices.iter().map(|choice| &choice.offering.instance_type).collect();
        offers.retain(|offer| types.contains(&self.choice(offer).offering.instance_type));
        Ok(())
    }

    fn choice(&self, offer: &Offer) -> &Choice {
        &self.pool.choices[offer.choice()]
    }

    /// The requirement that leaves none of `choices`, in the term that is closest to matching.
    fn selector_cause(&self, choices: &[&Choice], selector: &NodeSelector, volume: bool) -> Cause {
        if let Some(gap) = CatalogGap::of_selector(self.pool, selector) {
            return Cause::Catalog { pool: self.pool.name.clone(), gap };
        }
        let failures = selector.0.iter().filter_map(|term| {
            let mut left = choices.to_vec();
            let (met, wanted) = term.0.iter().find_position(|requirement| {
                let meeting = left.iter().copied().filter(|&choice| requirement.matches(choice)).collect_vec();
                meeting.is_empty() || std::mem::replace(&mut left, meeting).is_empty()
            })?;
            Some((term.0.len() - met, wanted, left))
        });
        let Some((_, wanted, left)) = failures.min_by_key(|(unmet, ..)| *unmet) else { return Cause::NoTerms };
        let names_node = [label::HOSTNAME, NodeSelector::NAME_FIELD].contains(&wanted.key.as_str());
        let values = left.iter().filter(|_| !names_node).filter_map(|choice| choice.label(&wanted.key));
        let offered = values.unique().map(Name::from).collect();
        Cause::Selector { pool: self.pool.name.clone(), volume, wanted: wanted.clone(), offered }
    }

    /// The request that none of `offers` has room for, or else the requests that none has room for together.
    fn size_cause(&self, offers: &[&Offer]) -> Cause {
        let (pool, requests) = (self.pool.name.clone(), &self.group.requests);
        for (id, resource) in self.compiled.resources.iter_enumerated() {
            let largest = offers.iter().max_by_key(|offer| offer.room[id]);
            if let Some(largest) = largest.filter(|largest| largest.room[id] < requests[id]) {
                let (resource, request, most) = (resource.clone(), requests[id], largest.room[id]);
                let daemons = self.compiled.profiles[largest.profile].overhead[id] > 0;
                return Cause::Size { pool, resource, request, most, daemons };
            }
        }
        let resources = self.compiled.resources.iter_enumerated();
        let scarce = resources.filter(|&(id, _)| offers.iter().any(|offer| offer.room[id] < requests[id]));
        let requests = scarce.map(|(id, resource)| ReadableAmount::rounded_up(resource, requests[id])).collect();
        Cause::Proportions { pool, requests }
    }

    /// The inter-pod rule that keeps the group off a new node of `topology`, if one does.
    fn inter_pod_cause(&self, partial: &mut PartialPlan, topology: TopologyId) -> Option<Cause> {
        partial.with_extra_node(topology, |counts, at| {
            let mut required = self.group.inter_pod.rules.iter().filter(|rule| rule.is_required());
            let &PodRule { counter: id, kind, .. } = required.find(|it| counts.allowed_by(it, self.group, at) == 0)?;
            let counter = &self.compiled.registry.counters[id];
            let (pool, key) = (self.pool.name.clone(), Name::from(self.compiled.registry.label_of(counter.key)));
            Some(match (kind, &counter.pods) {
                (_, CountedPods::UsingPort(used)) => Cause::Port { pool, port: used.port },
                (_, &CountedPods::WithAntiAffinityTo(pods, _)) => {
                    Cause::OthersAntiAffinity { pool, key, pods: pods.clone() }
                }
                (RuleKind::AntiAffinity, CountedPods::Matching(all)) => {
                    Cause::AntiAffinity { pool, key, pods: all[0].clone() }
                }
                (_, _) if counts.count(id, at).is_none() => self.missing_key(kind, topology, counter.key),
                (RuleKind::Affinity, CountedPods::Matching(all)) => Cause::Affinity { pool, key, pods: all[0].clone() },
                (RuleKind::Spread { max_skew, min_domains: wanted }, _) => match counts.domains(id).len() {
                    found if found < wanted as usize => Cause::MinDomains { pool, key, wanted, found },
                    _ => {
                        let emptiest = match counts.emptiest(id) {
                            Some(TopologyDomain::Label(value)) => {
                                format!("domain {}", self.compiled.label_values[value])
                            }
                            _ => "another node".into(),
                        };
                        Cause::Skew { pool, key, max_skew, emptiest: emptiest.into() }
                    }
                },
            })
        })
    }

    /// A node that lacks the key of one of a pod's spreads is excluded from them all, so this finds the key it lacks.
    fn missing_key(&self, kind: RuleKind, topology: TopologyId, key: TopologyKey) -> Cause {
        let (registry, labels) = (&self.compiled.registry, &self.compiled.topologies[topology].labels);
        let spreads = self.group.inter_pod.rules.iter().filter(|rule| rule.is_required() && rule.is_spread());
        let is_missing = |key: &TopologyKey| matches!(*key, TopologyKey::Label(key) if labels[key].is_none());
        let key = chain([key], spreads.map(|rule| registry.counters[rule.counter].key)).find(is_missing).unwrap_or(key);
        let rule = if kind == RuleKind::Affinity { "pod affinity" } else { "a topology spread" };
        Cause::MissingKey { pool: self.pool.name.clone(), rule, key: registry.label_of(key).into() }
    }
}
