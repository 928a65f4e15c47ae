//! Deciding all that the packer cannot see: what goes on the hosts, and which domains the other pods are bought in.
//!
//! What comes out is [`Lot`]s, each free to go on any new node at some sites. Pods that must share a node are one lot.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use itertools::{Itertools, chain};

use crate::amounts::Amounts;
use crate::draft::{Draft, Move};
use crate::interner::Interner;
use crate::ledger::Position;
use crate::survey::{Group, Rule, Survey, Test};
use crate::vacancies::Vacancies;
use crate::zones::Zones;

/// The most pods of one group that a mere preference puts beside one pod, since more would call for huge nodes.
const PREFERRED_COMPANY: u32 = 16;
/// About how many of the groups that want to be near a pod have a say in where it goes.
const MOST_FOLLOWERS: usize = 32;

/// Pods that go on one new node together, so many times over.
#[derive(Clone, Debug)]
pub(crate) struct Lot {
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

/// The sites that are all the same to one group's rules, such as those of one zone.
struct Cell {
    sites: FixedBitSet,
    /// The best offer here: the most liked, then of the heaviest pool, then the cheapest.
    offer: usize,
    liking: Option<i64>,
    /// How many of the groups that want to be near this one can come here.
    followers: usize,
    /// A node will be bought here in any case.
    needed: bool,
    /// The pods allotted here.
    count: u32,
    /// How many of them are in berths.
    berthed: u32,
}

impl Cell {
    /// Whether a pod here could mean one more node than a pod elsewhere.
    fn is_idle(&self) -> bool {
        !self.needed && self.count == 0
    }
}

/// The order in which groups are served: by priority, then the hardest to place first.
pub(crate) fn order(survey: &Survey) -> Vec<usize> {
    let mut total = Amounts::zero(survey.resources.len());
    for group in &survey.groups {
        total.add(&group.need, group.count);
    }
    let key = |&group: &usize| {
        let Group { ties, priority, sites, need, .. } = &survey.groups[group];
        // A pod that a spread counts and does not bind can only get in the way of those that it binds.
        let is_spread = |&tally: &usize| survey.rulebook.tallies[tally].scope.is_some();
        let bystander = ties.rules.is_empty() && ties.counted.iter().any(is_spread);
        let follows = ties.rules.iter().any(|rule| rule.test == Test::Near && !rule.reflexive);
        (Reverse(*priority), follows, bystander, sites.count_ones(..), Reverse(need.share_of(&total).to_bits()))
    };
    (0..survey.groups.len()).sorted_by_cached_key(key).collect()
}

/// Finds a host or a lot for as many as it can of the pods that `draft` has left.
pub(crate) fn allot(draft: Draft, order: &[usize]) -> Allotment {
    let survey = draft.survey;
    let mut seekers = vec![Vec::new(); survey.rulebook.tallies.len()];
    for (index, group) in survey.groups.iter().enumerate() {
        for rule in group.ties.rules.iter().filter(|rule| rule.test == Test::Near) {
            seekers[rule.tally].push((index, *rule));
        }
    }
    let zones = Zones::new(survey);
    let mut allotter = Allotter { survey, draft, seekers, zones, lots: Vec::new(), reaches: Interner::default() };
    // One group's pods can make way for another's that came before it.
    while order.iter().filter(|&&group| allotter.serve(group)).count() > 0 {}
    allotter.finish()
}

struct Allotter<'a> {
    survey: &'a Survey<'a>,
    /// Its new nodes are berths: stand-ins on which a pod and those that must share its node are gathered.
    draft: Draft<'a>,
    /// By tally, the groups that want to be near its pods.
    seekers: Vec<Vec<(usize, Rule)>>,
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
        let scatters = |group: &Group| group.ties.rules.iter().any(|rule| !rule.local && rule.scatters());
        let evenly = followers.iter().any(|&(follower, _)| scatters(&self.survey.groups[follower]));
        let companions = followers.iter().filter(|(_, rule)| rule.local);
        let companions = companions.map(|&(other, _)| if other == index { 1 } else { self.draft.left[other] });
        let mut berths = companions.max().unwrap_or(0).min(before);
        let company = self.company(index, &followers, berths);

        while self.draft.left[index] > 0 {
            if vacancies.fill_one(&mut self.draft) {
                continue;
            }
            let Some((cell, allowed)) = self.best(group, &mut cells, evenly) else { break };
            let count = if berths > 0 || evenly || scatters(group) { 1 } else { allowed.min(self.draft.left[index]) };
            if berths > 0 {
                berths -= 1;
                cell.berthed += 1;
                let node = self.draft.buy(self.roomiest(group, cell, &company));
                self.draft.place(Move { group: index, node, count });
                if self.is_drawn_to(group, node) {
                    vacancies.add(&self.draft, node);
                }
            } else {
                self.draft.left[index] -= count;
                let at = Position::fresh(self.survey.place_of(cell.offer));
                for &tally in group.ties.counted.iter().filter(|tally| watched.contains(tally)) {
                    self.draft.ledger.record(tally, at, count.into());
                }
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

    /// The waiting groups that want to be near `group`, or near those that do, each with its rule.
    fn followers(&self, group: usize) -> Vec<(usize, Rule)> {
        let seekers = |sought: usize| self.survey.groups[sought].ties.counted.iter().flat_map(|&it| &self.seekers[it]);
        let mut followers: Vec<(usize, Rule)> = Vec::new();
        let mut unvisited = vec![group];
        while let Some(sought) = unvisited.pop().filter(|_| followers.len() < MOST_FOLLOWERS) {
            for &(seeker, rule) in
                seekers(sought).filter(|(seeker, _)| self.draft.left[*seeker] > 0).take(MOST_FOLLOWERS)
            {
                if !followers.iter().any(|(other, its)| (*other, its.local) == (seeker, rule.local)) {
                    followers.push((seeker, rule));
                    unvisited.push(seeker);
                }
            }
        }
        followers
    }

    /// The tallies whose domains must be settled for `group` before packing. Most groups have none.
    fn watched(&self, group: &Group, followers: &[(usize, Rule)]) -> Vec<usize> {
        if followers.is_empty() && group.ties.rules.iter().all(|rule| rule.local) {
            return Vec::new();
        }
        let theirs = followers.iter().flat_map(|&(follower, _)| self.survey.groups[follower].ties.tallies());
        let tallies = chain(group.ties.tallies(), theirs);
        tallies.filter(|&tally| !self.survey.rulebook.tallies[tally].is_local()).sorted().dedup().collect()
    }

    /// The cells in which a node could be bought for `group`.
    fn cells(&self, group: &Group, watched: &[usize], followers: &[(usize, Rule)]) -> Vec<Cell> {
        let Survey { sites, groups, offers, .. } = self.survey;
        let mut cells: Vec<Cell> = Vec::new();
        for site in group.sites.ones() {
            let place = sites[site].place;
            if self.draft.ledger.allowance(group, Position::fresh(place), |rule| rule.local) == 0 {
                continue;
            }
            let Some((offer, _)) = self.survey.cheapest(site, &group.need) else { continue };
            let liking = group.liking(&sites[site]);
            let can_come = |(follower, _): &&(usize, Rule)| {
                let alike = |other: usize| self.survey.alike(watched.iter().copied(), place, sites[other].place);
                groups[*follower].sites.ones().any(alike)
            };
            let mut only = FixedBitSet::with_capacity(group.sites.len());
            only.insert(site);
            let followers = followers.iter().filter(can_come).count();
            let new = Cell { sites: only, offer, liking, followers, needed: false, count: 0, berthed: 0 };
            let same =
                |cell: &&mut Cell| self.survey.alike(watched.iter().copied(), place, self.survey.place_of(cell.offer));
            match cells.iter_mut().find(same) {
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

    /// The cell for `group`'s next pod, and how many in a row may go there.
    fn best<'c>(&self, group: &Group, cells: &'c mut [Cell], evenly: bool) -> Option<(&'c mut Cell, u32)> {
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

    fn is_drawn_to(&self, group: &Group, node: usize) -> bool {
        let mut affinity = group.ties.rules.iter().filter(|rule| rule.local && rule.test == Test::Near);
        affinity.any(|rule| self.draft.ledger.count(rule.tally, self.draft.nodes[node].at) > Some(0))
    }

    /// The pods that each of `group`'s berths should have room for.
    fn company(&self, group: usize, followers: &[(usize, Rule)], berths: u32) -> Vec<(usize, u32)> {
        let companions = followers.iter().filter(|(_, rule)| rule.local).map(|&(follower, rule)| {
            let all = self.draft.left[follower];
            (follower, if rule.is_hard() { all } else { all.div_ceil(berths.max(1)).min(PREFERRED_COMPANY) })
        });
        companions.chain([(group, 1)]).unique_by(|&(member, _)| member).collect()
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

    fn finish(mut self) -> Allotment {
        let Survey { groups, sites, hosts, .. } = self.survey;
        for berth in &self.draft.nodes[hosts.len()..] {
            let members = || berth.pods.iter().map(|&(member, _)| &groups[member]);
            let serves = |&site: &usize| {
                site == berth.site
                    || members().all(|member| member.sites.contains(site))
                        && self.survey.suits(&berth.pods, berth.site, site)
                        && self.survey.alike(
                            members().flat_map(|m| m.ties.tallies()),
                            berth.at.place,
                            sites[site].place,
                        )
            };
            let mut allowed = FixedBitSet::with_capacity(groups[0].sites.len());
            allowed.extend((0..allowed.len()).filter(serves));
            self.lots.push(Lot { pods: berth.pods.clone(), copies: 1, sites: allowed });
        }

        // A node in a domain that spread pods cannot use would hold them all back, so others stay out if they can.
        let unsettling = self.draft.ledger.unsettling();
        for lot in self.lots.iter_mut().filter(|_| !unsettling.is_clear()) {
            let mut safe = lot.sites.clone();
            lot.sites.ones().filter(|&site| unsettling.contains(sites[site].place)).for_each(|site| safe.remove(site));
            let load = self.survey.load(&lot.pods);
            if safe.ones().any(|site| self.survey.cheapest(site, &load).is_some()) {
                lot.sites = safe;
            }
        }
        self.draft.moves.retain(|step| step.node < hosts.len());
        Allotment { on_hosts: self.draft.moves, lots: self.lots }
    }
}
