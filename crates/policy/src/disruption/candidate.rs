//! The nodes that could be removed, and which of several goes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{Machine, Name, Node, Phase, Snapshot, label};

use crate::pass::Pass;

/// A node in service, and its Machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub machine: &'a Machine,
    pub node: &'a Node,
}

/// A Provisioner, an architecture and a maker of GPUs: the nodes that boot the same image.
pub(super) type ImageKind<'a> = (&'a Name, Option<&'a Name>, Option<&'a Name>);

impl<'a> Candidate<'a> {
    /// The nodes whose Machines are in one of `phases`, and are not being deleted.
    pub(super) fn all(snapshot: &'a Snapshot, phases: RangeInclusive<Phase>) -> impl Iterator<Item = Self> {
        let machines = snapshot.machines().filter(move |it| phases.contains(&it.status.phase) && !it.meta.deleting);
        machines.filter_map(|machine| Some(Self { machine, node: snapshot.node_of(machine)? }))
    }

    /// The nodes that are being taken over, and have not passed the gate.
    pub(super) fn stand_ins(snapshot: &'a Snapshot) -> impl Iterator<Item = Self> {
        let machines = snapshot.stand_ins().filter(|machine| machine.status.phase == Phase::Running);
        machines.filter_map(|machine| Some(Self { machine, node: snapshot.node_of(machine)? }))
    }

    /// Whether the daemon's own pod is on it.
    pub(super) fn runs_own_pod(self, pass: &Pass) -> bool {
        let own_pod = pass.state.identity.pod.as_ref().and_then(|key| pass.snapshot.pods.get(key));
        own_pod.is_some_and(|pod| pod.node() == Some(&self.node.meta.name))
    }

    pub(super) fn image_kind(self) -> ImageKind<'a> {
        (self.machine.provisioner(), self.node.labels.get(label::ARCH), self.node.labels.get(label::GPU_MANUFACTURER))
    }

    fn zone(self) -> (&'a Name, &'a Name) {
        (self.machine.provisioner(), &self.machine.offering().zone)
    }

    /// On this scale, nodes that one rolling upgrade replaced soon count as being of one age.
    fn age(self, now: Timestamp) -> u32 {
        let born = self.machine.status.instance.as_ref().map_or(self.node.meta.created, |it| it.launched_at);
        now.duration_since(born).as_nanos().max(1).ilog2()
    }
}

/// `graded`, the highest grade first. Ties go to the fullest zone, then to its youngest node, then to the lowest
/// UID. Youngest-first alone would empty the zone that was rolled last.
pub(super) fn order<'a, G: Ord + Copy>(
    snapshot: &'a Snapshot,
    graded: Vec<(G, Candidate<'a>)>,
    now: Timestamp,
) -> Vec<Candidate<'a>> {
    merge_zones(snapshot, graded, now, |grade, zone_size| (grade, zone_size))
}

/// The same, but with the fullest zone first and the grade second.
pub(super) fn order_by_zone<'a, G: Ord + Copy>(
    snapshot: &'a Snapshot,
    graded: Vec<(G, Candidate<'a>)>,
    now: Timestamp,
) -> Vec<Candidate<'a>> {
    merge_zones(snapshot, graded, now, |grade, zone_size| (zone_size, grade))
}

/// Takes from the zone whose best node has the highest `rank`, given how many nodes the zone has left by then.
fn merge_zones<'a, G: Ord + Copy, R: Ord>(
    snapshot: &'a Snapshot,
    graded: Vec<(G, Candidate<'a>)>,
    now: Timestamp,
    rank: impl Fn(G, usize) -> R,
) -> Vec<Candidate<'a>> {
    let youth = |candidate: Candidate<'a>| Reverse((candidate.age(now), &candidate.node.meta.uid));
    let mut zones = BTreeMap::<_, (usize, Vec<_>)>::new();
    // A node that is waiting to empty counts only where it is one of those to choose from.
    let is_waiting = |node: &Node| node.removal_candidate_since().is_some();
    let staying = snapshot.records().filter(|machine| {
        machine.status.phase <= Phase::Running && snapshot.node_of(machine).is_none_or(|node| !is_waiting(node))
    });
    let waiting = graded.iter().filter(|(_, it)| is_waiting(it.node)).map(|(_, it)| it.machine);
    for machine in staying.map(Arc::as_ref).chain(waiting) {
        zones.entry((machine.provisioner(), &machine.offering().zone)).or_default().0 += 1;
    }
    for (grade, candidate) in graded.into_iter().sorted_by_key(|&(grade, candidate)| (grade, youth(candidate))) {
        zones.entry(candidate.zone()).or_default().1.push((grade, candidate));
    }
    let next = || {
        let best = |(size, queue): &&mut (usize, Vec<(G, Candidate<'a>)>)| {
            queue.last().map(|&(grade, it)| (rank(grade, *size), youth(it)))
        };
        let (size, queue) = zones.values_mut().max_by_key(best)?;
        *size = size.saturating_sub(1);
        queue.pop().map(|(_, candidate)| candidate)
    };
    std::iter::from_fn(next).collect()
}
