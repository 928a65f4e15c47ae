//! Deciding all that the packer cannot see: what goes on the hosts, and which domains the other pods are bought in.
//!
//! One group at a time, pods take the room on the hosts, and the rest are shared out over [`cells`], such as zones.
//! Pods that must share a node are gathered in [`berths`]. What comes out is [`Lot`]s, each free to go on any new node
//! at some sites.

mod berths;
mod cells;

use cells::Cell;
use fixedbitset::FixedBitSet;

use crate::draft::{Draft, Move, Position, Vacancies};
use crate::interner::Interner;
use crate::order::serve_in_turn;
use crate::survey::{Rule, Survey, Test};
use crate::zones::Zones;

/// About how many of the groups that want to be near a pod have a say in where it goes.
const MOST_FOLLOWERS: usize = 32;

/// Pods that go on one new node together, so many times over.
#[derive(Clone, Debug)]
pub(crate) struct Lot {
    /// By group. Unless it comes from a berth, this is one pod.
    pub(crate) pods: Vec<(usize, u32)>,
    pub(crate) copies: u32,
    /// The sites that its node may be at.
    pub(crate) sites: FixedBitSet,
}

/// Where the pods are meant to go.
pub(crate) struct Allotment {
    pub(crate) on_hosts: Vec<Move>,
    pub(crate) lots: Vec<Lot>,
}

/// Finds a host or a lot for as many as it can of the pods that `draft` has left.
pub(crate) fn allot(draft: Draft, order: &[usize]) -> Allotment {
    let survey = draft.survey;
    let mut seekers = vec![Vec::new(); survey.rulebook.tallies.len()];
    for (index, group) in survey.groups.iter().enumerate() {
        for rule in group.ties.rules.iter().filter(|rule| rule.test == Test::Near) {
            seekers[rule.tally].push(Follower { group: index, rule: *rule });
        }
    }
    let zones = Zones::new(survey);
    let mut allotter = Allotter { survey, draft, seekers, zones, lots: Vec::new(), reaches: Interner::default() };
    serve_in_turn(order, |group| allotter.serve(group));
    allotter.finish()
}

/// A group that wants to be near another, and the rule by which it does.
#[derive(Clone, Copy)]
struct Follower {
    group: usize,
    rule: Rule,
}

struct Allotter<'a> {
    survey: &'a Survey<'a>,
    /// Its only new nodes are berths.
    draft: Draft<'a>,
    /// By tally, the groups that want to be near its pods.
    seekers: Vec<Vec<Follower>>,
    zones: Zones<'a>,
    lots: Vec<Lot>,
    /// The distinct sets of sites that lots are confined to.
    reaches: Interner<FixedBitSet>,
}

impl Allotter<'_> {
    /// Allots what it can of one group, and says whether that was anything.
    fn serve(&mut self, index: usize) -> bool {
        let (group, before) = (&self.survey.groups[index], self.draft.left[index]);
        if before == 0 {
            return false;
        }
        let followers = self.followers(index);
        let watched = self.watched(group, &followers);
        let mut cells = self.cells(group, &watched, &followers);
        for cell in &cells {
            self.draft.ledger.foresee(group, self.survey.place_of(cell.offer));
        }
        let hosts = self.survey.hosts.len();
        let nodes = (0..self.draft.nodes.len()).filter(|&node| node < hosts || self.is_drawn_to(group, node));
        let mut vacancies = Vacancies::among(&self.draft, index, nodes);

        // Followers that scatter need one of these pods wherever they go.
        let evenly = followers.iter().any(|follower| self.survey.groups[follower.group].ties.scatters_widely());
        let singly = evenly || group.ties.scatters_widely();
        let mut berths = self.berths_wanted(index, &followers);
        let company = self.company(index, &followers, berths);

        while self.draft.left[index] > 0 {
            if vacancies.fill_one(&mut self.draft) {
                continue;
            }
            let Some((cell, allowed)) = self.best_cell(group, &mut cells, evenly) else { break };
            let count = if berths > 0 || singly { 1 } else { allowed.min(self.draft.left[index]) };
            if berths > 0 {
                berths -= 1;
                let berth = self.open_berth(index, cell, &company);
                if self.is_drawn_to(group, berth) {
                    vacancies.add(&self.draft, berth);
                }
            } else {
                self.count_in(cell, index, count, &watched);
            }
            cell.count += count;
            self.zones.add(cell.offer, &group.shapes[0].0.requests, count);
        }

        for Cell { sites, count, berthed, .. } in cells.into_iter().filter(|cell| cell.count > cell.berthed) {
            self.reaches.intern(sites.clone());
            self.lots.push(Lot { pods: vec![(index, 1)], copies: count - berthed, sites });
        }
        self.draft.left[index] < before
    }

    /// Counts pods of `group` in the `watched` tallies of `cell`, though they have no node yet.
    fn count_in(&mut self, cell: &Cell, group: usize, count: u32, watched: &[usize]) {
        self.draft.left[group] -= count;
        let at = Position::fresh(self.survey.place_of(cell.offer));
        for &tally in self.survey.groups[group].ties.counted.iter().filter(|tally| watched.contains(tally)) {
            self.draft.ledger.record(tally, at, count.into());
        }
    }

    /// The waiting groups that want to be near `group`, or near those that do.
    fn followers(&self, group: usize) -> Vec<Follower> {
        let seekers = |sought: usize| self.survey.groups[sought].ties.counted.iter().flat_map(|&it| &self.seekers[it]);
        let mut followers: Vec<Follower> = Vec::new();
        let mut unvisited = vec![group];
        while let Some(sought) = unvisited.pop().filter(|_| followers.len() < MOST_FOLLOWERS) {
            let waiting = seekers(sought).filter(|seeker| self.draft.left[seeker.group] > 0);
            for &seeker in waiting.take(MOST_FOLLOWERS) {
                if !followers.iter().any(|known| (known.group, known.rule.local) == (seeker.group, seeker.rule.local)) {
                    followers.push(seeker);
                    unvisited.push(seeker.group);
                }
            }
        }
        followers
    }

    fn finish(mut self) -> Allotment {
        let hosts = self.survey.hosts.len();
        for berth in hosts..self.draft.nodes.len() {
            self.lots.push(self.lot_of(berth));
        }
        self.avoid_unsettling_places();
        self.draft.moves.retain(|step| step.node < hosts);
        Allotment { on_hosts: self.draft.moves, lots: self.lots }
    }

    /// A node in a domain that spread pods cannot use would hold them all back, so others stay out if they can.
    fn avoid_unsettling_places(&mut self) {
        let (sites, unsettling) = (&self.survey.sites, self.draft.ledger.unsettling());
        if unsettling.is_clear() {
            return;
        }
        for lot in &mut self.lots {
            let mut safe = lot.sites.clone();
            lot.sites.ones().filter(|&site| unsettling.contains(sites[site].place)).for_each(|site| safe.remove(site));
            let load = self.survey.load(&lot.pods);
            if safe.ones().any(|site| self.survey.cheapest(site, &load).is_some()) {
                lot.sites = safe;
            }
        }
    }
}
