//! Which of several nodes goes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{Machine, Name, Node, Phase, Snapshot, label};

/// A node in service, and its Machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub machine: &'a Machine,
    pub node: &'a Node,
}

/// A Provisioner, an architecture and a maker of GPUs: the nodes that boot the same image.
pub(super) type Kind<'a> = (&'a Name, Option<&'a Name>, Option<&'a Name>);

impl<'a> Candidate<'a> {
    pub(super) fn kind(self) -> Kind<'a> {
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

/// `graded`, the highest grade first. Within a grade the fullest zone gives up a node, its youngest, and then the UID
/// decides. Youngest-first alone would empty the zone that was rolled last.
pub(super) fn order<'a, G: Ord>(
    snapshot: &'a Snapshot,
    graded: Vec<(G, Candidate<'a>)>,
    now: Timestamp,
) -> Vec<Candidate<'a>> {
    let mut sizes = BTreeMap::<_, usize>::new();
    for machine in snapshot.machines().filter(|machine| machine.status.phase <= Phase::Running) {
        *sizes.entry((machine.provisioner(), &machine.offering().zone)).or_default() += 1;
    }
    let seniority = |candidate: &Candidate<'a>| (candidate.age(now), &candidate.node.meta.uid);
    let mut grades = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (grade, candidate) in graded.into_iter().sorted_by_key(|(_, candidate)| Reverse(seniority(candidate))) {
        grades.entry(Reverse(grade)).or_default().entry(candidate.zone()).or_default().push(candidate);
    }

    let mut ordered = Vec::new();
    for mut zones in grades.into_values() {
        while let Some(next) = zones
            .values_mut()
            .filter_map(|queue| {
                Some((queue.last().map(|next| (Reverse(sizes.get(&next.zone()).copied()), seniority(next)))?, queue))
            })
            .min_by_key(|(rank, _)| *rank)
            .and_then(|(_, queue)| queue.pop())
        {
            sizes.entry(next.zone()).and_modify(|size| *size = size.saturating_sub(1));
            ordered.push(next);
        }
    }
    ordered
}
