//! Finding the rule that keeps one group off one pool's nodes.

use itertools::{Itertools, chain};
use tenon_model::{Choice, Labelled, Name, NodeSelector, PodSelector, Pool, Shortage, label};

use super::amount::ReadableAmount;
use super::cause::UnschedulableCause;
use crate::draft::Draft;
use crate::survey::{Axis, Group, Members, Offer, Rule, Survey, Test};

/// How far a Provisioner gets with a pod. The later, the smaller the fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Offering,
    Selector,
    Size,
    Taint,
    Rules,
    Supply,
}

/// One group against one pool.
pub(super) struct Inquiry<'a> {
    pub(super) survey: &'a Survey<'a>,
    pub(super) group: &'a Group<'a>,
    pub(super) index: usize,
    pub(super) pool: &'a Pool,
}

impl Inquiry<'_> {
    /// Narrows the pool's offers rule by rule, and names the rule that leaves none.
    pub(super) fn run(
        &self,
        draft: &mut Draft,
        shortages: &mut Vec<(Name, Shortage)>,
    ) -> Option<(Stage, UnschedulableCause)> {
        let (pod, pool) = (self.group.shapes[0].0, self.pool.name.clone());
        let mut offers = self.survey.offers.iter().filter(|offer| offer.pool == self.index).collect_vec();
        if offers.is_empty() {
            return Some((Stage::Offering, UnschedulableCause::NoOffering { pool }));
        }
        for (volume, selector) in chain([(false, &pod.node_selector)], pod.volumes.topology.iter().map(|v| (true, v))) {
            let selected = |offer: &&Offer| {
                self.group.liking(&self.survey.sites[offer.site]).is_some() || selector.matches(self.choice(offer))
            };
            if !offers.iter().any(selected) {
                return Some((Stage::Selector, self.unselected(&offers, selector, volume)));
            }
            offers.retain(selected);
        }
        if !offers.iter().any(|offer| self.group.need.fits_in(&offer.room)) {
            return Some((Stage::Size, self.too_large(&offers)));
        }
        if let Some(taint) = self.pool.spec.taints.iter().find(|taint| taint.repels(&pod.tolerations)) {
            return Some((Stage::Taint, UnschedulableCause::Taint { pool, taint: taint.clone() }));
        }
        offers.retain(|offer| self.group.need.fits_in(&offer.room) && self.group.sites.contains(offer.site));

        let mut objections = vec![None; self.survey.places.len()];
        let mut objection = |offer: &Offer| {
            let place = self.survey.sites[offer.site].place;
            objections[place].get_or_insert_with(|| self.objection(draft, place)).clone()
        };
        let first = objection(offers.first()?);
        offers.retain(|offer| objection(offer).is_none());
        let Some(cheapest) = offers.first() else { return Some((Stage::Rules, first?)) };

        let allowed = offers.iter().filter(|offer| offer.draw.fits_in(&draft.headroom)).map(|offer| self.choice(offer));
        let short = allowed.filter_map(|choice| Some((choice, choice.shortage?))).collect_vec();
        shortages.extend(short.iter().map(|&(_, shortage)| (pool.clone(), shortage)).sorted().dedup());
        if let Some(&(choice, shortage)) = short.first() {
            return Some((
                Stage::Supply,
                UnschedulableCause::Shortage { pool, offering: choice.offering.clone(), shortage },
            ));
        }
        let broken = cheapest.draw.iter().zip(draft.headroom.iter()).position(|(draw, headroom)| draw > headroom)?;
        let limit = &self.survey.limits[broken];
        Some((Stage::Supply, UnschedulableCause::Limit { pool, resource: limit.resource.clone(), max: limit.max }))
    }

    fn choice(&self, offer: &Offer) -> &Choice {
        &self.pool.choices[offer.choice]
    }

    /// The requirement that leaves none of `offers`, in the term that gets furthest.
    fn unselected(&self, offers: &[&Offer], selector: &NodeSelector, volume: bool) -> UnschedulableCause {
        let dead_ends = selector.0.iter().filter_map(|term| {
            let mut left = offers.iter().map(|offer| self.choice(offer)).collect_vec();
            let (met, wanted) = term.0.iter().find_position(|requirement| {
                let meeting = left.iter().copied().filter(|&choice| requirement.matches(choice)).collect_vec();
                meeting.is_empty() || std::mem::replace(&mut left, meeting).is_empty()
            })?;
            Some((term.0.len() - met, wanted, left))
        });
        let Some((_, wanted, left)) = dead_ends.min_by_key(|(unmet, ..)| *unmet) else {
            return UnschedulableCause::NoTerms;
        };
        let names_node = [label::HOSTNAME, NodeSelector::NAME_FIELD].contains(&wanted.key.as_str());
        let values = left.iter().filter(|_| !names_node).filter_map(|choice| choice.label(&wanted.key));
        let offered = values.unique().map(Name::from).collect();
        UnschedulableCause::Selector { pool: self.pool.name.clone(), volume, wanted: wanted.clone(), offered }
    }

    fn too_large(&self, offers: &[&Offer]) -> UnschedulableCause {
        let pool = self.pool.name.clone();
        let needs = || self.survey.resources.iter().zip(self.group.need.iter().copied()).enumerate();
        for (index, (resource, need)) in needs() {
            if let Some(largest) = offers.iter().max_by_key(|offer| offer.room[index]).filter(|o| o.room[index] < need)
            {
                let most = largest.room[index];
                let daemons = self.survey.sites[largest.site].overhead[index] > 0;
                return UnschedulableCause::Size { pool, resource: resource.clone(), request: need, most, daemons };
            }
        }
        let scarce = needs().filter(|&(index, (_, need))| offers.iter().any(|offer| offer.room[index] < need));
        let scarce = scarce.map(|(_, (resource, need))| ReadableAmount::rounded_up(resource, need));
        UnschedulableCause::Proportions { pool, requests: scarce.collect() }
    }

    /// The rule between pods that keeps the group off a further node in `place`, if one does.
    fn objection(&self, draft: &mut Draft, place: usize) -> Option<UnschedulableCause> {
        draft.with_node_in(place, |ledger, at| {
            let mut hard = self.group.ties.rules.iter().filter(|rule| rule.is_hard());
            let &Rule { tally: index, test, .. } =
                hard.find(|rule| ledger.allowance_under(rule, self.group, at) == 0)?;
            let tally = &self.survey.rulebook.tallies[index];
            let (pool, key) = (self.pool.name.clone(), Name::from(self.survey.rulebook.key(tally.axis)));
            let pods = |selector: &PodSelector| selector.clone();
            Some(match (test, &tally.members) {
                (_, Members::Holding(held)) => UnschedulableCause::Port { pool, port: held.port },
                (_, Members::Repelling(selector, _)) => {
                    UnschedulableCause::OthersAntiAffinity { pool, key, pods: pods(selector) }
                }
                (Test::Avoid, Members::Matching(all)) => {
                    UnschedulableCause::AntiAffinity { pool, key, pods: pods(all[0]) }
                }
                (_, _) if ledger.count(index, at).is_none() => self.missing_key(test, place, tally.axis),
                (Test::Near, Members::Matching(all)) => UnschedulableCause::Affinity { pool, key, pods: pods(all[0]) },
                (Test::Spread { max_skew, min_domains: wanted }, _) => match ledger.domains(index).len() {
                    found if found < wanted as usize => UnschedulableCause::MinDomains { pool, key, wanted, found },
                    _ => {
                        let named = ledger.emptiest(index).filter(|_| !tally.is_local());
                        let emptiest = named.map_or("another node", |domain| self.survey.values[domain]).into();
                        UnschedulableCause::Skew { pool, key, max_skew, emptiest }
                    }
                },
            })
        })
    }

    /// A node that lacks the key of one spread constraint is outside them all, so this finds the key that it lacks.
    fn missing_key(&self, test: Test, place: usize, axis: Axis) -> UnschedulableCause {
        let rulebook = &self.survey.rulebook;
        let spreads =
            self.group.ties.rules.iter().filter(|rule| rule.is_hard() && matches!(rule.test, Test::Spread { .. }));
        let lacks = |axis: &Axis| matches!(axis, Axis::Label(key) if self.survey.places[place].domains[*key].is_none());
        let axis = chain([axis], spreads.map(|rule| rulebook.tallies[rule.tally].axis)).find(lacks).unwrap_or(axis);
        let rule = if test == Test::Near { "pod affinity" } else { "a topology spread" };
        UnschedulableCause::MissingKey { pool: self.pool.name.clone(), rule, key: rulebook.key(axis).into() }
    }
}
