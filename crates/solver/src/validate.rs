//! Checking a tentative plan against the scheduler's full rules.
//!
//! The tentative plan was made under simplified rules. Here its assignments are made one at a time, and any that the
//! scheduler would reject is left out. So the result is valid whatever the earlier steps did.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use typed_index_collections::{TiVec, ti_vec};

use crate::compile::PodRule;
use crate::ids::{GroupId, TopologyId};
use crate::order::repeat_until_stuck;
use crate::partial_plan::{Assignment, PartialPlan};
use crate::propose::TentativePlan;

/// Buys the nodes of `tentative`, and makes those of its assignments for which it finds a valid order.
pub(crate) fn validate<'a>(
    mut partial: PartialPlan<'a>,
    tentative: TentativePlan,
    order: &[GroupId],
) -> PartialPlan<'a> {
    for offer in tentative.offers {
        partial.buy(offer);
    }
    let mut waiting: TiVec<GroupId, _> = ti_vec![Vec::new(); partial.unplaced.len()];
    for assignment in tentative.assignments {
        waiting[assignment.group].push(assignment);
    }
    repeat_until_stuck(order, |group| {
        let before = partial.assignments.len();
        if !waiting[group].is_empty() {
            waiting[group] = assign_group(&mut partial, group, &waiting[group]);
        }
        partial.assignments.len() > before
    });
    partial
}

/// Makes one group's assignments, always in the emptiest domain that accepts a pod. Returns the rejected ones.
fn assign_group(partial: &mut PartialPlan, group: GroupId, assignments: &[Assignment]) -> Vec<Assignment> {
    let group = &partial.compiled.groups[group];
    let mut queues = BTreeMap::<TopologyId, VecDeque<Assignment>>::new();
    for &assignment in assignments {
        queues.entry(partial.nodes[assignment.node].position.topology).or_default().push_back(assignment);
    }
    let mut rejected = Vec::new();
    loop {
        let accepting = queues.values_mut().filter_map(|queue| {
            let at = partial.nodes[queue.front()?.node].position;
            let rank = (partial.counts.spread_count(group, at, PodRule::is_multi_node), Reverse(queue.len()));
            (partial.counts.allowed_pods(group, at, PodRule::is_multi_node) > 0).then_some((rank, queue))
        });
        let Some((_, queue)) = accepting.min_by_key(|(rank, _)| *rank) else { break };
        let Some(next) = queue.pop_front() else { break };
        match partial.try_assign(next) {
            0 => rejected.push(next),
            made if made < next.count => queue.push_back(Assignment { count: next.count - made, ..next }),
            _ => {}
        }
    }
    rejected.extend(queues.into_values().flatten());
    rejected
}
