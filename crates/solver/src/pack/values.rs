//! What each item should cost, from the dual of a linear relaxation.
//!
//! Split a bin's price among the things that it can run out of: each resource, and the slots for each item. An item
//! then costs, in that bin, the parts that it uses up, and a full bin collects at most its price. So if each item's
//! value is its least cost in any bin, the values of all the items add up to a true lower bound, whatever the splits.
//! The best splits make that bound tight, and are found by shifting each bin's price toward what it runs out of first.

use typed_index_collections::{TiVec, ti_vec};

use super::bins::{Bin, Bins};
use super::item::total_value;
use crate::amounts::Amounts;
use crate::ids::{BinId, ItemId};

/// How sharply items prefer their cheapest bin in the first and in the last round, as a power of two.
const SHARPNESS: (u32, u32) = (3, 8);

/// How far a split moves in one round, times the sharpness: the sharper the items react, the smaller the step.
const STEP: f64 = 24.0;
/// With more items than this, the splits are found on a [`SAMPLE`] of them, which leaves work for more rounds.
const SAMPLE_THRESHOLD: usize = 512;
const SAMPLE: usize = 128;

/// A lower bound, and the values that give it.
pub(crate) struct Relaxation {
    /// In dollars an hour.
    pub(crate) values: TiVec<ItemId, f64>,
    pub(crate) bound: f64,
}

/// One item in one bin.
struct ItemInBin {
    bin: BinId,
    /// The share of the bin's slots for this item that one takes.
    slot: f64,
    /// The part of the bin's price that is put on those slots.
    part: f64,
    /// What one costs in this bin.
    cost: f64,
    /// How many such nodes the item's slots require.
    usage: f64,
}

/// Improves the splits for as many rounds as `work` allows, up to `max_rounds`.
///
/// A round takes one unit of work for each item in each bin.
pub(crate) fn relax(bins: &Bins, work: usize, max_rounds: usize) -> Relaxation {
    let Bins { items, demand, .. } = bins;
    let stride = if demand.len() > SAMPLE_THRESHOLD { demand.len().div_ceil(SAMPLE) } else { 1 };
    let sample: Vec<_> = demand.iter().copied().step_by(stride).collect();
    let (mut values, rates) = split_prices(bins, &sample, work, max_rounds);
    for (_, &(item, _)) in demand.iter().enumerate().filter(|(index, _)| index % stride != 0) {
        let requests = floats(&items[item].requests);
        let costs = bins.accepting(item).map(|(id, bin)| bin.price * share(&requests, &rates, id));
        values[item] = costs.fold(f64::INFINITY, f64::min);
    }
    Relaxation { bound: total_value(demand, &values), values }
}

fn floats(amounts: &Amounts) -> Vec<f64> {
    amounts.iter().map(|&amount| amount as f64).collect()
}

/// The share of `bin`'s price that `requests` uses up.
fn share(requests: &[f64], rates: &[f64], bin: BinId) -> f64 {
    requests.iter().zip(&rates[usize::from(bin) * requests.len()..]).map(|(&requests, rate)| requests * rate).sum()
}

/// The best values found for `demand`, and with them each bin's share of its price for a unit of each resource.
fn split_prices(
    bins: &Bins,
    demand: &[(ItemId, u32)],
    work: usize,
    max_rounds: usize,
) -> (TiVec<ItemId, f64>, Vec<f64>) {
    let items = bins.items;
    let width = bins.compiled.resources.len();
    let per_room: Vec<f64> =
        bins.iter().flat_map(|bin| bin.room.iter().map(|&room| 1.0 / room.max(1) as f64)).collect();
    // By bin and then by resource, the part of the price that is put on it. Rates and usage are laid out alike.
    let mut parts = vec![1.0 / width as f64; bins.len() * width];
    // With a sample, slots get no part of the price, because the items outside the sample would not pay it.
    let slots_count = if demand.len() < bins.demand.len() { 0.0 } else { 1.0 };
    let pairs_of = |&(item, _): &(ItemId, u32)| -> Vec<ItemInBin> {
        let pair = |(id, bin): (BinId, &Bin)| {
            let slot = slots_count / f64::from(items[item].most_in(&bin.room));
            ItemInBin { bin: id, slot, part: 0.25 / demand.len() as f64, cost: 0.0, usage: 0.0 }
        };
        bins.accepting(item).map(pair).collect()
    };
    let mut pairs: Vec<_> = demand.iter().map(pairs_of).collect();
    let rounds = (work / pairs.iter().map(Vec::len).sum::<usize>().max(1)).clamp(1, max_rounds);

    let requests: Vec<_> = demand.iter().map(|&(item, _)| floats(&items[item].requests)).collect();
    let mut values: TiVec<ItemId, _> = ti_vec![0.0; items.len()];
    let (mut best, mut best_bound) = ((TiVec::new(), Vec::new()), -1.0);
    for round in 0..rounds {
        let sharpness = SHARPNESS.0 + ((SHARPNESS.1 + 1 - SHARPNESS.0) as usize * round / rounds) as u32;
        normalise(&mut parts, &mut pairs, bins.len());
        let rates: Vec<f64> = parts.iter().zip(&per_room).map(|(part, per_room)| part * per_room).collect();
        let mut usage = vec![0.0; parts.len()];
        for ((&(item, count), requests), pairs) in demand.iter().zip(&requests).zip(&mut pairs) {
            for pair in pairs.iter_mut() {
                pair.cost = bins[pair.bin].price * (share(requests, &rates, pair.bin) + pair.part * pair.slot);
            }
            values[item] = pairs.iter().map(|pair| pair.cost).fold(f64::INFINITY, f64::min);
            add_usage(requests, count, values[item], sharpness, pairs, &mut usage);
        }
        let bound = total_value(demand, &values);
        if bound > best_bound {
            (best, best_bound) = ((values.clone(), rates), bound);
        }
        usage.iter_mut().zip(&per_room).for_each(|(used, per_room)| *used *= per_room);
        shift(&mut parts, &mut pairs, &usage, bins.len(), (STEP / f64::from(1 << sharpness)).min(0.9));
    }
    best
}

/// Adds `count` of an item to the `usage` of the bins in which it costs nearly as little as its `value`. Adding all to
/// the cheapest bin would make the steps oscillate.
fn add_usage(requests: &[f64], count: u32, value: f64, sharpness: u32, pairs: &mut [ItemInBin], usage: &mut [f64]) {
    for pair in pairs.iter_mut() {
        pair.usage = (0..sharpness).fold(value / pair.cost, |ratio, _| ratio * ratio + 1e-100);
    }
    let scale = f64::from(count) / pairs.iter().map(|pair| pair.usage).sum::<f64>();
    for pair in pairs {
        let sent = pair.usage * scale;
        pair.usage = sent * pair.slot;
        for (used, &requests) in usage[usize::from(pair.bin) * requests.len()..].iter_mut().zip(requests) {
            *used += sent * requests;
        }
    }
}

/// Scales each bin's parts to add up to one.
fn normalise(parts: &mut [f64], pairs: &mut [Vec<ItemInBin>], bins: usize) {
    let width = parts.len() / bins.max(1);
    let mut totals: TiVec<BinId, f64> = (0..bins).map(|bin| parts[bin * width..][..width].iter().sum()).collect();
    pairs.iter().flatten().for_each(|pair| totals[pair.bin] += pair.part);
    parts.iter_mut().enumerate().for_each(|(index, part)| *part /= totals[BinId::from(index / width)]);
    pairs.iter_mut().flatten().for_each(|pair| pair.part /= totals[pair.bin]);
}

/// Shrinks each part of a price, and more so the further its resource or slot is from running out first in that bin.
fn shift(parts: &mut [f64], pairs: &mut [Vec<ItemInBin>], usage: &[f64], bins: usize, step: f64) {
    let width = parts.len() / bins.max(1);
    let peak = |bin: usize| usage[bin * width..][..width].iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut peaks: TiVec<BinId, f64> = (0..bins).map(peak).collect();
    pairs.iter().flatten().for_each(|pair| peaks[pair.bin] = peaks[pair.bin].max(pair.usage));
    // No part vanishes, so that each can grow back.
    let shrink = |part: &mut f64, used: f64, peak: f64| *part = (*part * (1.0 - step * (1.0 - used / peak))).max(1e-7);
    parts
        .iter_mut()
        .enumerate()
        .for_each(|(index, part)| shrink(part, usage[index], peaks[BinId::from(index / width)]));
    pairs.iter_mut().flatten().for_each(|pair| shrink(&mut pair.part, pair.usage, peaks[pair.bin]));
}
