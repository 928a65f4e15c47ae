//! Packing items onto the cheapest offers: a cutting-stock problem with several dimensions and many bin sizes.
//!
//! An [`item`] is a kind of thing to pack, a *bin* is an offer, and a *fill* is the contents of one node. A [`pattern`]
//! is a fill of one bin with the number of nodes that have it, and a *packing* is a list of patterns.
//!
//! 1. [`bins`]: drop each offer that is no better than a cheaper one. The rest are the bins.
//! 2. [`values`]: give each item a value, the share of a node's price that it should cost.
//! 3. [`fill`]: fill a bin greedily, by value per unit of room.
//! 4. [`pass`]: take the fill with the best value for its price, as often as the counts allow, until all is packed.
//! 5. [`search`]: move each value toward what the item really cost, pass again, and keep the best pass.
//! 6. [`bulk`]: where items come in large numbers, let a linear program ([`simplex`]) choose the mix of fills instead.
//! 7. [`repack`]: repeatedly unpack a few wasteful nodes, and keep any cheaper way of packing their items.
//!
//! Steps 3 to 5 are known as sequential value correction. [`search`] drives steps 2 to 7, within a [`budget`].
//!
//! Those steps know only prices. So [`tier`] first lets [`committed`] choose the nodes that Commitments pay for, by
//! the [`running_bill`], and gives the search the items that are left. For a few pods, [`exact`] then tries to beat both.
//!
//! For lower bounds, [`fill_bound`] improves on the values of step 2, with the best fills that [`knapsack`] finds.
//! [`node_bound`] is for plans of a few nodes. Both searches prune by [`weights`].
//!
//! Floats that are never negative sort as their bits do, which is why keys and heaps use `to_bits`.

mod bins;
mod budget;
mod bulk;
mod committed;
mod exact;
mod fill;
mod fill_bound;
mod item;
mod knapsack;
mod node_bound;
mod pass;
mod pattern;
mod repack;
mod running_bill;
mod search;
mod simplex;
mod tier;
mod values;
mod weights;

use std::cmp::{Reverse, min_by_key};

pub(crate) use bins::Bins;
pub(crate) use fill_bound::relax_by_fills;
pub(crate) use item::{Item, total_requests};
use itertools::Itertools;
pub(crate) use node_bound::cheapest_whole_nodes;
pub(crate) use pattern::PackedNodes;
use tier::{PackingOrder, PackingState};
use typed_index_collections::TiSlice;
pub(crate) use values::relax;

use crate::compile::CompiledProblem;
use crate::ids::{ItemId, OfferId};

/// Packs as many of the items as the limits allow. The pools of each weight get what higher weights could not take.
pub(crate) fn pack(compiled: &CompiledProblem, items: &TiSlice<ItemId, Item>) -> Vec<PackedNodes> {
    let mut state = PackingState::new(compiled, items);
    let tiers = connected_pools(compiled, items, |one, other| weight(compiled, one) == weight(compiled, other));
    for pools in connected_pools(compiled, items, |_, _| true) {
        let pack_all = |order| {
            let own = tiers.iter().filter(|tier| pools.contains(&tier[0]));
            own.fold(state.clone(), |state, tier| {
                let offers = tier.iter().map(|&pool| compiled.offers_of(pool).map(|(id, _)| id));
                if state.has_items_for(tier) { state.pack(&offers.kmerge().collect_vec(), order) } else { state }
            })
        };
        let mut packed = pack_all(PackingOrder::PrepaidFirst);
        // What is paid for can be small nodes, which must not leave more pods out by using up a limit.
        if packed.has_items_for(&pools)
            && packed.nodes[state.nodes.len()..].iter().any(|it| is_prepaid(compiled, it.offer))
        {
            packed = min_by_key(packed, pack_all(PackingOrder::ByPrice), PackingState::left_by_priority);
        }
        state = packed;
    }
    state.nodes
}

fn weight(compiled: &CompiledProblem, pool: usize) -> Reverse<i32> {
    Reverse(compiled.problem.pools[pool].spec.weight)
}

fn is_prepaid(compiled: &CompiledProblem, offer: OfferId) -> bool {
    compiled.commitments.of(offer).is_some() || compiled.choice(offer).capacity_reservation.is_some()
}

/// The sets of pools that share items, directly or through others, and that `may_join`. The heaviest come first.
///
/// Packing each set alone keeps the work in proportion to their number.
fn connected_pools(
    compiled: &CompiledProblem,
    items: &TiSlice<ItemId, Item>,
    may_join: impl Fn(usize, usize) -> bool,
) -> Vec<Vec<usize>> {
    let mut set_of = (0..compiled.problem.pools.len()).collect_vec();
    for profiles in items.iter().map(|item| &item.profiles).unique() {
        for (one, other) in compiled.pools_for(profiles).sorted_by_key(|&pool| weight(compiled, pool)).tuple_windows() {
            let (kept, merged) = (set_of[one], set_of[other]);
            if kept != merged && may_join(one, other) {
                set_of.iter_mut().filter(|set| **set == merged).for_each(|set| *set = kept);
            }
        }
    }
    let sets = (0..set_of.len()).into_group_map_by(|&pool| set_of[pool]).into_values();
    sets.sorted_by_key(|pools| (pools.iter().map(|&pool| weight(compiled, pool)).min(), pools[0])).collect()
}
