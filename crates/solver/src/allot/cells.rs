//! The choices that a group has among wide domains. A group with no wide rule and no follower has one cell.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use itertools::{Itertools, chain};

use super::{Allotter, Follower};
use crate::draft::Position;
use crate::survey::{Group, Survey};

/// The sites that are all the same to one group's rules, such as those of one zone.
pub(super) struct Cell {
    pub(super) sites: FixedBitSet,
    /// The best offer here: the most liked, then of the highest weight, then the cheapest.
    pub(super) offer: usize,
    liking: Option<i64>,
    /// How many of the groups that want to be near this one can come here.
    followers: usize,
    /// A node will be bought here in any case.
    needed: bool,
    /// The pods allotted here.
    pub(super) count: u32,
    /// How many of them are in berths.
    pub(super) berthed: u32,
}

impl Cell {
    /// Whether a pod here could mean one more node than a pod elsewhere.
    fn is_idle(&self) -> bool {
        !self.needed && self.count == 0
    }
}

impl Allotter<'_> {
    /// The tallies whose domains must be settled for `group` before packing. Most groups have none.
    pub(super) fn watched(&self, group: &Group, followers: &[Follower]) -> Vec<usize> {
        if followers.is_empty() && group.ties.rules.iter().all(|rule| rule.local) {
            return Vec::new();
        }
        let theirs = followers.iter().flat_map(|follower| self.survey.groups[follower.group].ties.tallies());
        let tallies = chain(group.ties.tallies(), theirs);
        tallies.filter(|&tally| !self.survey.rulebook.tallies[tally].is_local()).sorted().dedup().collect()
    }

    /// The cells in which a node could be bought for `group`.
    pub(super) fn cells(&self, group: &Group, watched: &[usize], followers: &[Follower]) -> Vec<Cell> {
        let Survey { sites, groups, offers, .. } = self.survey;
        let mut cells: Vec<Cell> = Vec::new();
        for site in group.sites.ones() {
            let place = sites[site].place;
            if self.draft.ledger.allowance(group, Position::fresh(place), |rule| rule.local) == 0 {
                continue;
            }
            let Some((offer, _)) = self.survey.cheapest(site, &group.need) else { continue };
            let liking = group.liking(&sites[site]);
            let is_alike = |other: usize| self.survey.alike(watched.iter().copied(), place, other);
            let can_come = |it: &&Follower| groups[it.group].sites.ones().any(|other| is_alike(sites[other].place));
            let mut only = FixedBitSet::with_capacity(group.sites.len());
            only.insert(site);
            let followers = followers.iter().filter(can_come).count();
            let new = Cell { sites: only, offer, liking, followers, needed: false, count: 0, berthed: 0 };
            // A cell keeps only the sites that the group likes best.
            match cells.iter_mut().find(|cell| is_alike(self.survey.place_of(cell.offer))) {
                None => cells.push(new),
                Some(cell) if liking > cell.liking => *cell = new,
                Some(cell) if liking == cell.liking => {
                    cell.sites.insert(site);
                    cell.offer = std::cmp::min_by_key(cell.offer, offer, |&any| (Reverse(offers[any].weight), any));
                }
                Some(_) => {}
            }
        }
        if cells.len() > 1 {
            for cell in &mut cells {
                cell.needed = self.reaches.iter().any(|reach| reach.is_subset(&cell.sites));
            }
        }
        cells
    }

    /// The cell for `group`'s next pod, and how many in a row may go there. `evenly` favours the least used.
    pub(super) fn best_cell<'c>(
        &self,
        group: &Group,
        cells: &'c mut [Cell],
        evenly: bool,
    ) -> Option<(&'c mut Cell, u32)> {
        let ledger = &self.draft.ledger;
        let at = |cell: &Cell| Position::fresh(self.survey.place_of(cell.offer));
        let open = cells.iter_mut().filter_map(|cell| {
            let allowed = ledger.allowance(group, at(cell), |_| true);
            (allowed > 0).then_some((cell, allowed))
        });
        open.min_by_key(|(cell, _)| {
            let offer = &self.survey.offers[cell.offer];
            let company = (Reverse(cell.followers), if evenly { cell.count } else { 0 });
            let wishes = (ledger.discomfort(group, at(cell), |rule| !rule.local), Reverse(cell.liking));
            let balance = (ledger.crowding(group, at(cell), |rule| !rule.local), cell.is_idle());
            (company, wishes, Reverse(offer.weight), offer.price, balance, self.zones.fullness(cell.offer))
        })
    }
}
