//! The steps of a solve, in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use tenon_model::{Effect, Preferences, Shape};

use crate::deal::deal;
use crate::draft::Draft;
use crate::mend::mend;
use crate::propose::propose;
use crate::ratify::ratify;
use crate::reason::Reason;
use crate::survey::{Offer, Survey};
use crate::{Placement, Plan, PlannedNode, Problem, Unschedulable, allot};

/// Places as many of the pods as can be placed, on the cheapest new nodes that it finds.
///
/// The same problem gives the same plan on any machine.
pub fn solve(problem: &Problem) -> Plan {
    if problem.demand.is_empty() {
        return Plan::default();
    }
    let survey = Survey::new(problem, true);
    let draft = plan(&survey);
    // Meeting a preference can use up a limit or a host's room, and must never leave a pod pending.
    if has_preferences(problem) && (0..survey.groups.len()).any(|group| lost_out(&draft, group)) {
        let indifferent = Survey::new(problem, false);
        let other = plan(&indifferent);
        if waiting(&other).values().lt(waiting(&draft).values()) {
            return publish(other);
        }
    }
    publish(draft)
}

fn plan<'a>(survey: &'a Survey<'a>) -> Draft<'a> {
    let (start, order) = (Draft::new(survey), allot::order(survey));
    let proposal = propose(&start, &order);
    let draft = ratify(start.clone(), proposal, &order);
    mend(&start, draft, &order)
}

fn has_preferences(problem: &Problem) -> bool {
    let of_pools = problem.pools.iter().flat_map(|pool| &pool.spec.taints);
    let mut taints = of_pools.chain(problem.hosts.iter().flat_map(|host| &host.taints));
    problem.demand.iter().any(|(shape, _)| shape.preferences != Preferences::default())
        || taints.any(|taint| taint.effect == Effect::PreferNoSchedule)
}

/// Whether pods of `group` wait that would have had a node if they had come first.
fn lost_out(draft: &Draft, group: usize) -> bool {
    let (survey, left, group) = (draft.survey, draft.left[group], &draft.survey.groups[group]);
    let admits = |site: usize| group.liking(&survey.sites[site]).is_some();
    left > 0
        && (group.sites.ones().any(|site| survey.cheapest(site, &group.need).is_some())
            || survey.hosts.iter().any(|host| admits(host.site) && group.need.fits_in(&host.room)))
}

/// How many pods wait at each priority, the highest first.
fn waiting(draft: &Draft) -> BTreeMap<Reverse<i32>, u64> {
    let mut waiting = BTreeMap::new();
    for (group, &left) in draft.survey.groups.iter().zip(&draft.left) {
        *waiting.entry(Reverse(group.priority)).or_default() += u64::from(left);
    }
    waiting
}

/// Puts a finished draft in the problem's own terms.
fn publish(mut draft: Draft) -> Plan {
    let survey = draft.survey;
    let table = deal(&draft);
    let mut ranks = vec![0; table.hands.len()];
    for (rank, hand) in (0..ranks.len()).sorted_by_key(|&hand| table.hands[hand].shape).enumerate() {
        ranks[hand] = rank;
    }
    let pods = |node: usize| {
        let in_order = table.nodes[node].iter().sorted_unstable_by_key(|&&(hand, _)| ranks[hand]);
        in_order.map(|&(hand, count)| (table.hands[hand].shape.clone(), count))
    };

    let nodes = draft.bought().map(|(node, offer)| {
        let Offer { pool, choice, price, .. } = survey.offers[offer];
        PlannedNode { pool, choice, price, pods: pods(node).collect() }
    });
    let nodes = nodes.collect();
    let on_host = |host: usize| pods(host).map(move |(shape, count)| Placement { host, shape, count });
    let placed = (0..survey.hosts.len()).flat_map(on_host).collect();

    let obstructed = |(shape, count): &(Shape, u32)| {
        let reason = Reason::obstacle(shape.obstacle.as_ref().filter(|_| *count > 0)?);
        Some(Unschedulable { shape: shape.clone(), count: *count, reason })
    };
    let mut unschedulable = survey.problem.demand.iter().filter_map(obstructed).collect_vec();
    let mut reasons = BTreeMap::new();
    for hand in table.hands.iter().filter(|hand| hand.unplaced > 0) {
        let reason = reasons.entry(hand.group).or_insert_with(|| Reason::find(&mut draft, hand.group)).clone();
        unschedulable.push(Unschedulable { shape: hand.shape.clone(), count: hand.unplaced, reason });
    }
    unschedulable.sort_by(|a, b| a.shape.cmp(&b.shape));
    Plan { nodes, placed, unschedulable, order: table.order(&draft) }
}
