//! Holding a proposal to the scheduler's rules.
//!
//! The proposal was made with a simpler picture of them. Here its pods go onto its nodes one move at a time, and
//! whatever the scheduler would refuse is left out, so a draft is valid however it came about.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use crate::draft::{Draft, Move};
use crate::order::serve_in_turn;
use crate::propose::Proposal;

/// Buys the proposal's nodes, and makes those of its moves for which it finds an order.
pub(crate) fn ratify<'a>(mut draft: Draft<'a>, proposal: Proposal, order: &[usize]) -> Draft<'a> {
    for offer in proposal.offers {
        draft.buy(offer);
    }
    let mut waiting = vec![Vec::new(); draft.left.len()];
    for step in proposal.moves {
        waiting[step.group].push(step);
    }
    serve_in_turn(order, |group| {
        let before = draft.moves.len();
        if !waiting[group].is_empty() {
            waiting[group] = admit(&mut draft, group, &waiting[group]);
        }
        draft.moves.len() > before
    });
    draft
}

/// Makes one group's moves, always in the emptiest domain that is open, and returns those that it could not make.
fn admit(draft: &mut Draft, group: usize, moves: &[Move]) -> Vec<Move> {
    let group = &draft.survey.groups[group];
    let mut queues = BTreeMap::<usize, VecDeque<Move>>::new();
    for &step in moves {
        queues.entry(draft.nodes[step.node].at.place).or_default().push_back(step);
    }
    let mut refused = Vec::new();
    loop {
        let open = queues.values_mut().filter_map(|queue| {
            let at = draft.nodes[queue.front()?.node].at;
            let rank = (draft.ledger.crowding(group, at, |rule| !rule.local), Reverse(queue.len()));
            (draft.ledger.allowance(group, at, |rule| !rule.local) > 0).then_some((rank, queue))
        });
        let Some((_, queue)) = open.min_by_key(|(rank, _)| *rank) else { break };
        let Some(step) = queue.pop_front() else { break };
        match draft.attempt(step) {
            0 => refused.push(step),
            made if made < step.count => queue.push_back(Move { count: step.count - made, ..step }),
            _ => {}
        }
    }
    refused.extend(queues.into_values().flatten());
    refused
}
