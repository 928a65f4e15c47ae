//! Which of several nodes goes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use tenon_model::{Machine, Name, Node, Phase};

use super::candidate::Candidate;
use crate::pass::Pass;

/// One Provisioner's part of a zone.
type ProvisionerZone<'a> = (&'a Name, &'a Name);

/// Orders nodes by a grade, and so that the zones stay balanced.
pub(super) struct RemovalOrder<'a> {
    /// How many nodes each zone has that are neither leaving nor waiting to empty.
    staying: FxHashMap<ProvisionerZone<'a>, usize>,
    /// When a Machine last changed its phase.
    pub last_change: Timestamp,
}

impl<'a> RemovalOrder<'a> {
    pub(super) fn new(pass: &Pass<'a>) -> Self {
        let (mut staying, mut last_change) = (FxHashMap::default(), Timestamp::UNIX_EPOCH);
        for cached in pass.state.machines.records() {
            if cached.machine.status.phase <= Phase::Running && !cached.node.as_deref().is_some_and(is_waiting) {
                *staying.entry(zone_of(&cached.machine)).or_default() += 1;
            }
            if !cached.machine.is_stand_in() {
                last_change = last_change.max(cached.machine.status.since);
            }
        }
        Self { staying, last_change }
    }

    /// `graded`, the highest grade first. Ties go to the fullest zone, then to its youngest node, then to the lowest
    /// UID. Youngest-first alone would empty the zone that was rolled last.
    pub(super) fn by_grade<G: Ord + Copy>(&self, graded: &[(G, Candidate<'a>)], now: Timestamp) -> Vec<Candidate<'a>> {
        self.merge_zones(graded, now, |grade, zone_size| (grade, zone_size))
    }

    /// The same, but with the fullest zone first and the grade second.
    pub(super) fn by_zone<G: Ord + Copy>(&self, graded: &[(G, Candidate<'a>)], now: Timestamp) -> Vec<Candidate<'a>> {
        self.merge_zones(graded, now, |grade, zone_size| (zone_size, grade))
    }

    /// Takes from the zone whose best node has the highest `rank`, given how many nodes the zone has left by then.
    fn merge_zones<G: Ord + Copy, R: Ord>(
        &self,
        graded: &[(G, Candidate<'a>)],
        now: Timestamp,
        rank: impl Fn(G, usize) -> R,
    ) -> Vec<Candidate<'a>> {
        let with_youth = graded.iter().map(|&(grade, it)| (grade, Reverse((age(it, now), &it.node.meta.uid)), it));
        let mut zones = BTreeMap::new();
        for entry @ (.., candidate) in with_youth.sorted_by_key(|&(grade, youth, _)| (grade, youth)) {
            let zone = zone_of(candidate.machine);
            let (size, queue) =
                zones.entry(zone).or_insert_with(|| (self.staying.get(&zone).copied().unwrap_or(0), Vec::new()));
            // A node that is waiting to empty counts only where it is one of those to choose from.
            *size += usize::from(is_waiting(candidate.node));
            queue.push(entry);
        }
        let next = || {
            let fronts = zones.values_mut();
            let (size, queue) = fronts
                .max_by_key(|(size, queue)| queue.last().map(|&(grade, youth, _)| (rank(grade, *size), youth)))?;
            *size = size.saturating_sub(1);
            queue.pop().map(|(.., candidate)| candidate)
        };
        std::iter::from_fn(next).collect()
    }
}

fn zone_of(machine: &Machine) -> ProvisionerZone<'_> {
    (machine.provisioner(), &machine.offering().zone)
}

fn is_waiting(node: &Node) -> bool {
    node.removal_candidate_since().is_some()
}

/// On this scale, nodes that one rolling upgrade replaced soon count as being of one age.
fn age(Candidate { machine, node, .. }: Candidate, now: Timestamp) -> u32 {
    let born = machine.status.instance.as_ref().map_or(node.meta.created, |it| it.launched_at);
    now.duration_since(born).as_nanos().max(1).ilog2()
}
