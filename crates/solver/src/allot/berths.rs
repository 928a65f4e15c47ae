//! Gathering the pods that want to share a node.
//!
//! A berth is a stand-in for a new node. One pod opens it, and its followers find it among their vacancies when their
//! turn comes. In the end its pods are one lot, and the packer chooses the real node.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::{Allotter, Cell, Follower, Lot};
use crate::draft::Move;
use crate::survey::{Group, Survey};

/// The most pods of one group that a mere preference puts beside one pod, since more would call for huge nodes.
const PREFERRED_COMPANY: u32 = 16;

impl Allotter<'_> {
    /// How many of `group`'s pods open a berth: one for each pod of its largest follower, as far as they go.
    pub(super) fn berths_wanted(&self, group: usize, followers: &[Follower]) -> u32 {
        let companions = followers.iter().filter(|follower| follower.rule.local);
        let wanted = companions.map(|other| if other.group == group { 1 } else { self.draft.left[other.group] });
        wanted.max().unwrap_or(0).min(self.draft.left[group])
    }

    /// The pods that each of `group`'s berths should have room for.
    pub(super) fn company(&self, group: usize, followers: &[Follower], berths: u32) -> Vec<(usize, u32)> {
        let companions = followers.iter().filter(|follower| follower.rule.local).map(|&Follower { group, rule }| {
            let all = self.draft.left[group];
            (group, if rule.is_hard() { all } else { all.div_ceil(berths.max(1)).min(PREFERRED_COMPANY) })
        });
        companions.chain([(group, 1)]).unique_by(|&(member, _)| member).collect()
    }

    /// Puts one pod of `group` on a new berth in `cell`, and returns the berth's index among the draft's nodes.
    pub(super) fn open_berth(&mut self, group: usize, cell: &mut Cell, company: &[(usize, u32)]) -> usize {
        let node = self.draft.buy(self.roomiest(&self.survey.groups[group], cell, company));
        self.draft.place(Move { group, node, count: 1 });
        cell.berthed += 1;
        node
    }

    /// Whether `node` has a pod that `group` wants to share a node with.
    pub(super) fn is_drawn_to(&self, group: &Group, node: usize) -> bool {
        let mut affinity = group.ties.rules.iter().filter(|rule| rule.shares_node());
        affinity.any(|rule| self.draft.ledger.count(rule.tally, self.draft.nodes[node].at) > Some(0))
    }

    /// The pods of `berth`, free to go to any site that is as good for them all.
    pub(super) fn lot_of(&self, berth: usize) -> Lot {
        let (Survey { groups, sites, .. }, berth) = (self.survey, &self.draft.nodes[berth]);
        let members = || berth.pods.iter().map(|&(member, _)| &groups[member]);
        let tallies = || members().flat_map(|member| member.ties.tallies());
        let is_as_good = |site: usize| {
            members().all(|member| member.sites.contains(site))
                && self.survey.suits(&berth.pods, berth.site, site)
                && self.survey.alike(tallies(), berth.at.place, sites[site].place)
        };
        let mut allowed = FixedBitSet::with_capacity(groups[0].sites.len());
        allowed.extend((0..allowed.len()).filter(|&site| site == berth.site || is_as_good(site)));
        Lot { pods: berth.pods.clone(), copies: 1, sites: allowed }
    }

    /// The offer of `cell` that takes a pod of `group` and the most of its company. It only bounds the berth's size.
    fn roomiest(&self, group: &Group, cell: &Cell, company: &[(usize, u32)]) -> usize {
        let Survey { groups, headroom, .. } = self.survey;
        let load = self.survey.load(company);
        let offers = cell.sites.ones().flat_map(|site| self.survey.on_sale(site));
        let offers = offers.filter(|(_, offer)| group.need.fits_in(&offer.room) && offer.draw.fits_in(headroom));
        let best = offers.min_by_key(|&(index, offer)| {
            let barred = company.iter().filter(|&&(member, _)| !groups[member].sites.contains(offer.site)).count();
            (barred, load.share_of(&offer.room).max(1.0).to_bits(), Reverse(offer.weight), index)
        });
        best.map_or(cell.offer, |(index, _)| index)
    }
}
