//! What each item should cost, from the dual of a linear relaxation.
//!
//! Split a bin's price among the things that it can run out of: each resource, and the slots for each item. An item
//! then costs, in that bin, the parts that it uses up, and a full bin collects at most its price. So if each item's
//! value is its least cost in any bin, the values of all the items add up to a true lower bound, whatever the splits.
//! The best splits make that bound tight, and are found by shifting each bin's price toward what it runs out of first.

use super::market::{Bin, Market};
use super::worth;

/// How sharply items prefer their cheapest bin in the first and in the last round, as a power of two.
const SHARPNESS: (u32, u32) = (3, 8);

/// How far a split moves in one round, times the sharpness: the sharper the items react, the smaller the step.
const STEP: f64 = 24.0;
/// With more items than this, the splits are found on a [`SAMPLE`] of them, which leaves work for more rounds.
const WHOLE: usize = 512;
const SAMPLE: usize = 128;

/// A lower bound, and the values that give it.
pub(crate) struct Relaxation {
    /// By item, in dollars an hour.
    pub(crate) values: Vec<f64>,
    pub(crate) bound: f64,
}

/// One item in one bin.
struct Pairing {
    bin: usize,
    /// The share of the bin's slots for this item that one takes.
    slot: f64,
    /// The part of the bin's price that is put on those slots.
    part: f64,
    /// What one costs in this bin.
    cost: f64,
    /// How many such nodes the item's slots call for.
    usage: f64,
}

/// Improves the splits for as many rounds as `work` allows, up to `most_rounds`. One pairing in one round is one step.
pub(crate) fn relax(market: &Market, work: usize, most_rounds: usize) -> Relaxation {
    let Market { items, demand, .. } = market;
    let stride = if demand.len() > WHOLE { demand.len().div_ceil(SAMPLE) } else { 1 };
    let sample: Vec<_> = demand.iter().copied().step_by(stride).collect();
    let (mut values, rates) = split(market, &sample, work, most_rounds);
    for (_, &(item, _)) in demand.iter().enumerate().filter(|(index, _)| index % stride != 0) {
        let need = floats(&items[item].need);
        let costs = market.bins_for(item).map(|(index, bin)| bin.price * share(&need, &rates, index));
        values[item] = costs.fold(f64::INFINITY, f64::min);
    }
    Relaxation { bound: worth(demand, &values), values }
}

fn floats(amounts: &[i64]) -> Vec<f64> {
    amounts.iter().map(|&amount| amount as f64).collect()
}

/// The share of `bin`'s price that `need` uses up.
fn share(need: &[f64], rates: &[f64], bin: usize) -> f64 {
    need.iter().zip(&rates[bin * need.len()..]).map(|(&need, rate)| need * rate).sum()
}

/// The best values found for `demand`, and with them each bin's share of its price for a unit of each resource.
fn split(market: &Market, demand: &[(usize, u32)], work: usize, most_rounds: usize) -> (Vec<f64>, Vec<f64>) {
    let Market { items, bins, .. } = market;
    let width = market.survey.resources.len();
    let per_room: Vec<f64> =
        bins.iter().flat_map(|bin| bin.room.iter().map(|&room| 1.0 / room.max(1) as f64)).collect();
    // By bin and then by resource, the part of the price that is put on it. Rates and usage are laid out alike.
    let mut parts = vec![1.0 / width as f64; bins.len() * width];
    // A price that is put on the slots of a sample would be collected from none of the other items.
    let slots_count = if demand.len() < market.demand.len() { 0.0 } else { 1.0 };
    let pairings_of = |&(item, _): &(usize, u32)| -> Vec<Pairing> {
        let pairing = |(index, bin): (usize, &Bin)| {
            let slot = slots_count / f64::from(items[item].most_in(&bin.room));
            Pairing { bin: index, slot, part: 0.25 / demand.len() as f64, cost: 0.0, usage: 0.0 }
        };
        market.bins_for(item).map(pairing).collect()
    };
    let mut pairings: Vec<_> = demand.iter().map(pairings_of).collect();
    let rounds = (work / pairings.iter().map(Vec::len).sum::<usize>().max(1)).clamp(1, most_rounds);

    let needs: Vec<_> = demand.iter().map(|&(item, _)| floats(&items[item].need)).collect();
    let mut values = vec![0.0; items.len()];
    let (mut best, mut best_bound) = ((Vec::new(), Vec::new()), -1.0);
    for round in 0..rounds {
        let sharpness = SHARPNESS.0 + ((SHARPNESS.1 + 1 - SHARPNESS.0) as usize * round / rounds) as u32;
        normalise(&mut parts, &mut pairings, bins.len());
        let rates: Vec<f64> = parts.iter().zip(&per_room).map(|(part, per_room)| part * per_room).collect();
        let mut usage = vec![0.0; parts.len()];
        for ((&(item, count), need), pairings) in demand.iter().zip(&needs).zip(&mut pairings) {
            for pairing in pairings.iter_mut() {
                pairing.cost =
                    bins[pairing.bin].price * (share(need, &rates, pairing.bin) + pairing.part * pairing.slot);
            }
            values[item] = pairings.iter().map(|pairing| pairing.cost).fold(f64::INFINITY, f64::min);
            send(need, count, values[item], sharpness, pairings, &mut usage);
        }
        let bound = worth(demand, &values);
        if bound > best_bound {
            (best, best_bound) = ((values.clone(), rates), bound);
        }
        usage.iter_mut().zip(&per_room).for_each(|(used, per_room)| *used *= per_room);
        shift(&mut parts, &mut pairings, &usage, bins.len(), (STEP / f64::from(1 << sharpness)).min(0.9));
    }
    best
}

/// Adds `count` of an item to the `usage` of the bins in which it costs nearly as little as its `value`. Sending all to
/// the cheapest would make the steps jump.
fn send(need: &[f64], count: u32, value: f64, sharpness: u32, pairings: &mut [Pairing], usage: &mut [f64]) {
    for pairing in pairings.iter_mut() {
        pairing.usage = (0..sharpness).fold(value / pairing.cost, |liking, _| liking * liking + 1e-100);
    }
    let scale = f64::from(count) / pairings.iter().map(|pairing| pairing.usage).sum::<f64>();
    for pairing in pairings {
        let sent = pairing.usage * scale;
        pairing.usage = sent * pairing.slot;
        for (used, &need) in usage[pairing.bin * need.len()..].iter_mut().zip(need) {
            *used += sent * need;
        }
    }
}

/// Scales each bin's parts to add up to one.
fn normalise(parts: &mut [f64], pairings: &mut [Vec<Pairing>], bins: usize) {
    let width = parts.len() / bins.max(1);
    let mut totals: Vec<f64> = (0..bins).map(|bin| parts[bin * width..][..width].iter().sum()).collect();
    pairings.iter().flatten().for_each(|pairing| totals[pairing.bin] += pairing.part);
    parts.iter_mut().enumerate().for_each(|(index, part)| *part /= totals[index / width]);
    pairings.iter_mut().flatten().for_each(|pairing| pairing.part /= totals[pairing.bin]);
}

/// Shrinks the part of each thing by how far it is from being the first that its bin runs out of.
fn shift(parts: &mut [f64], pairings: &mut [Vec<Pairing>], usage: &[f64], bins: usize, step: f64) {
    let width = parts.len() / bins.max(1);
    let peak = |bin: usize| usage[bin * width..][..width].iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut peaks: Vec<f64> = (0..bins).map(peak).collect();
    pairings.iter().flatten().for_each(|pairing| peaks[pairing.bin] = peaks[pairing.bin].max(pairing.usage));
    // No part vanishes, so that each can grow back.
    let shrink = |part: &mut f64, used: f64, peak: f64| *part = (*part * (1.0 - step * (1.0 - used / peak))).max(1e-7);
    parts.iter_mut().enumerate().for_each(|(index, part)| shrink(part, usage[index], peaks[index / width]));
    pairings.iter_mut().flatten().for_each(|pairing| shrink(&mut pairing.part, pairing.usage, peaks[pairing.bin]));
}
