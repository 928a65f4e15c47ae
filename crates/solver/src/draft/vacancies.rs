//! Filling room that is there already.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::{Draft, Move};
use crate::counts::count_of;
use crate::survey::Rule;

/// How well a node suits a pod, leaving wide rules aside. Less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    discomfort: u64,
    liking: Reverse<Option<i64>>,
    crowding: u32,
    slack: i64,
    node: usize,
}

/// The nodes that have room for one group, the most suitable first.
pub(crate) struct Vacancies {
    group: usize,
    /// It has affinity by hostname.
    follows: bool,
    /// By place, since a wide rule opens and closes all of a place's nodes at once.
    queues: BTreeMap<usize, BinaryHeap<Reverse<Fit>>>,
}

impl Vacancies {
    /// Those of `nodes` that have room for `group`.
    pub(crate) fn among(draft: &Draft, group: usize, nodes: impl Iterator<Item = usize>) -> Self {
        let follows = draft.survey.groups[group].ties.rules.iter().any(Rule::shares_node);
        let mut vacancies = Self { group, follows, queues: BTreeMap::new() };
        for node in nodes {
            vacancies.add(draft, node);
        }
        vacancies
    }

    /// Adds `node`, if it has room.
    pub(crate) fn add(&mut self, draft: &Draft, node: usize) {
        if !draft.has_room(self.group, node) {
            return;
        }
        let (group, vacant) = (&draft.survey.groups[self.group], &draft.nodes[node]);
        // The tightest fit keeps large gaps for large pods. Followers need the gaps, and are dealt over their hosts.
        let tightness = group.need.share_of(&vacant.room).to_bits() as i64;
        let own = || count_of(&vacant.pods, self.group);
        let fit = Fit {
            discomfort: draft.ledger.discomfort(group, vacant.at, |rule| rule.local),
            liking: Reverse(group.liking(&draft.survey.sites[vacant.site])),
            crowding: draft.ledger.crowding(group, vacant.at, |rule| rule.local) + if self.follows { own() } else { 0 },
            slack: if self.follows { tightness } else { -tightness },
            node,
        };
        self.queues.entry(vacant.at.place).or_default().push(Reverse(fit));
    }

    /// Puts some of the group's waiting pods on the most suitable node that accepts them, if one does.
    pub(crate) fn fill_one(&mut self, draft: &mut Draft) -> bool {
        let group = &draft.survey.groups[self.group];
        let wide = |rule: &Rule| !rule.local;
        let mut best = None;
        for (&place, queue) in &mut self.queues {
            while let Some(&Reverse(fit)) = queue.peek() {
                let (ledger, at) = (&draft.ledger, draft.nodes[fit.node].at);
                if ledger.allowance(group, at, wide) == 0 {
                    break;
                }
                if draft.allowance(self.group, fit.node) > 0 {
                    let discomfort = fit.discomfort + ledger.discomfort(group, at, wide);
                    let candidate = (discomfort, fit.liking, ledger.crowding(group, at, wide), fit, place);
                    best = Some(best.map_or(candidate, |best| candidate.min(best)));
                    break;
                }
                queue.pop();
            }
        }
        let Some((.., Fit { node, .. }, place)) = best else { return false };
        self.queues.get_mut(&place).and_then(BinaryHeap::pop);
        let singly = self.follows || group.ties.rules.iter().any(Rule::scatters);
        draft.attempt(Move { group: self.group, node, count: if singly { 1 } else { u32::MAX } });
        self.add(draft, node);
        true
    }
}
