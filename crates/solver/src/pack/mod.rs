//! Packing items onto the cheapest offers: a cutting-stock problem with several dimensions and many bin sizes.
//!
//! An [`Item`] is a kind of thing to pack, a *bin* is an offer, and a *fill* is the contents of one node. A *cut* is a
//! fill of one bin, repeated so many times, and a *packing* is a list of cuts.
//!
//! 1. [`market`]: drop each offer that a cheaper one matches. The rest are the bins.
//! 2. [`values`]: give each item a value, the share of a node's price that it should cost.
//! 3. [`fill`]: fill a bin greedily by value for room.
//! 4. [`pass`]: take the fill with the best value for its price, as often as the counts allow, until all is packed.
//! 5. [`search`]: move each value toward what the item really paid, pass again, and keep the best pass.
//! 6. [`bulk`]: where items come in large numbers, let a linear program ([`simplex`]) choose the mix of fills instead.
//! 7. [`repack`]: again and again, take a few wasteful nodes apart and keep any cheaper way of packing their items.
//!
//! Steps 3 to 5 are known as sequential value correction. [`search`] drives steps 2 to 7, within a [`budget`].
//!
//! Floats that are never negative sort as their bits do, which is what `to_bits` is for in keys and heaps.

mod budget;
mod bulk;
mod fill;
mod market;
mod pass;
mod repack;
mod search;
mod simplex;
mod values;

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
pub(crate) use market::Market;
pub(crate) use values::relax;

use crate::amounts::Amounts;
use crate::counts::count_of;
use crate::survey::Survey;

/// Things to pack that are all the same to the packer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub(crate) count: u32,
    pub(crate) need: Amounts,
    /// The sites that its node may be at.
    pub(crate) sites: FixedBitSet,
    /// What each adds to its node's local tallies.
    pub(crate) marks: Vec<(usize, u32)>,
    /// The most that its node may have in a local tally, its own marks included.
    pub(crate) caps: Vec<(usize, u32)>,
    /// Where the limits leave too little for all, the higher goes first.
    pub(crate) priority: i32,
}

impl Item {
    /// An item with a count of zero.
    ///
    /// Its caps are raised so that one always fits an empty node: pods that must share one outweigh a wish to be apart.
    pub(crate) fn new(
        need: Amounts,
        sites: FixedBitSet,
        marks: Vec<(usize, u32)>,
        caps: Vec<(usize, u32)>,
        priority: i32,
    ) -> Self {
        let mut item = Self { count: 0, need, sites, marks, caps: Vec::new(), priority };
        item.caps = caps.into_iter().map(|(tally, cap)| (tally, cap.max(item.mark(tally)))).collect();
        item
    }

    fn mark(&self, tally: usize) -> u32 {
        count_of(&self.marks, tally)
    }

    /// How many fit in `room`, with nothing else there.
    fn most_in(&self, room: &Amounts) -> u32 {
        let capped = self.caps.iter().filter_map(|&(tally, cap)| cap.checked_div(self.mark(tally)));
        capped.fold(self.need.times_in(room).min(self.count), u32::min)
    }
}

/// Nodes with the same offer and the same contents: a cut, in the survey's terms.
#[derive(Clone, Debug)]
pub(crate) struct Load {
    pub(crate) offer: usize,
    /// How many of each item one node holds.
    pub(crate) items: Vec<(usize, u32)>,
    /// How many nodes.
    pub(crate) times: u32,
}

/// The room that `contents` take.
pub(crate) fn need_of(items: &[Item], contents: &[(usize, u32)]) -> Amounts {
    let mut need = Amounts::zero(items.first().map_or(0, |item| item.need.len()));
    for &(item, count) in contents {
        need.add(&items[item].need, count);
    }
    need
}

/// The value of `contents`.
fn worth(contents: &[(usize, u32)], values: &[f64]) -> f64 {
    contents.iter().map(|&(item, count)| values[item] * f64::from(count)).sum()
}

/// Packs as many of the items as the limits allow. The pools of each weight get what those above could not take.
pub(crate) fn pack(survey: &Survey, items: &[Item]) -> Vec<Load> {
    let weights = survey.problem.pools.iter().map(|pool| i64::from(pool.spec.weight));
    let (mut items, mut headroom) = (items.to_vec(), survey.headroom.clone());
    let mut loads = Vec::new();
    for weight in weights.sorted_by_key(|&weight| Reverse(weight)).dedup() {
        if items.iter().all(|item| item.count == 0) {
            break;
        }
        let market = Market::new(survey, &items, |offer| offer.weight == weight && offer.draw.fits_in(&headroom));
        let cuts = search::search(&market, &headroom, survey.problem.effort);
        let packed = cuts.into_iter().map(|cut| market.load(cut)).collect_vec();
        for load in packed {
            headroom.take(&survey.offers[load.offer].draw, load.times);
            for &(item, count) in &load.items {
                items[item].count -= count * load.times;
            }
            loads.push(load);
        }
    }
    loads
}
