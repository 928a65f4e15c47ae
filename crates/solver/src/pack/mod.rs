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
//! Floats that are never negative sort as their bits do, which is why keys and heaps use `to_bits`.

mod bins;
mod budget;
mod bulk;
mod fill;
mod item;
mod pass;
mod pattern;
mod repack;
mod search;
mod simplex;
mod values;

use std::cmp::Reverse;

pub(crate) use bins::Bins;
pub(crate) use item::{Item, total_requests};
use itertools::Itertools;
use typed_index_collections::TiSlice;
pub(crate) use values::relax;

use crate::compile::{CompiledProblem, Offer};
use crate::ids::{ItemId, OfferId};

/// Nodes with the same offer and the same contents.
#[derive(Clone, Debug)]
pub(crate) struct PackedNodes {
    pub(crate) offer: OfferId,
    /// How many of each item one node holds.
    pub(crate) items: Vec<(ItemId, u32)>,
    /// How many nodes.
    pub(crate) times: u32,
}

/// Packs as many of the items as the limits allow. The pools of each weight get what higher weights could not take.
pub(crate) fn pack(compiled: &CompiledProblem, items: &TiSlice<ItemId, Item>) -> Vec<PackedNodes> {
    let weights = compiled.problem.pools.iter().map(|pool| i64::from(pool.spec.weight));
    let (mut items, mut limits_left) = (items.to_vec(), compiled.limits_left.clone());
    let mut all = Vec::new();
    for weight in weights.sorted_by_key(|&weight| Reverse(weight)).dedup() {
        if items.iter().all(|item| item.count == 0) {
            break;
        }
        let is_usable = |offer: &Offer| offer.weight == weight && offer.limit_use.fits_in(&limits_left);
        let bins = Bins::new(compiled, &items, is_usable);
        let patterns = search::search(&bins, &limits_left, compiled.problem.effort).into_iter();
        let packed = patterns.map(|it| PackedNodes { offer: bins[it.bin].offer, items: it.items, times: it.times });
        for nodes in packed.collect_vec() {
            limits_left.subtract(&compiled.offers[nodes.offer].limit_use, nodes.times);
            for &(item, count) in &nodes.items {
                items[item].count -= count * nodes.times;
            }
            all.push(nodes);
        }
    }
    all
}
