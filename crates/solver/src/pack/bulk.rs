//! The best mix of fills for items that come in large numbers, by column generation.
//!
//! A linear program chooses how often to use each known fill, fractions allowed. Its duals value the items, a fill
//! that is worth more than its bin's price under those values joins the program, and so on until none is found.
//! Rounding down then packs all but a few nodes' worth, without the leftovers of a greedy pass.

use itertools::Itertools;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use typed_index_collections::{TiVec, ti_vec};

use super::bins::Bins;
use super::fill::Filler;
use super::item::total_value;
use super::pattern::Pattern;
use super::simplex::{Simplex, TOLERANCE};
use crate::ids::ItemId;

/// A round can miss a better fill, as fills are greedy. This many misses in a row, under varying noise, end the search.
const MAX_MISSES: u32 = 40;
/// The most noise on the values, and on the weights of the resources.
const VALUE_NOISE: f64 = 0.3;
const WEIGHT_NOISE: f64 = 8.0;
/// A bin whose fill is worth less than this share of its price is left out until a round misses.
const MIN_RATIO_TO_RETRY: f64 = 0.95;
/// A fill of more pods than this is tight enough without swaps.
const MAX_PODS_FOR_SWAPS: u32 = 16;
/// A fill that is worth less than this share of its price is too poor for swaps to help.
const MIN_RATIO_FOR_SWAPS: f64 = 0.85;
/// A known fill that falls below this share of its price is forgotten, since it only slows the pivots down.
const MIN_RATIO_TO_KEEP: f64 = 0.97;

/// The program's answer.
pub(super) struct BulkPacking {
    /// Whole nodes, which hold no more than the demand.
    pub(super) patterns: Vec<Pattern>,
    /// The demand that they leave.
    pub(super) rest: Vec<(ItemId, u32)>,
    /// The dual value of each item.
    pub(super) values: TiVec<ItemId, f64>,
}

/// Runs the program from the `known` fills, until no better fill is found or `work` is spent. It ignores limits.
pub(super) fn solve(bins: &Bins, mut known: Vec<Pattern>, work: u64, rng: &mut ChaCha8Rng) -> BulkPacking {
    let demand = &bins.demand;
    let (mut simplex, mut filler) = (Simplex::new(bins), Filler::new(bins));
    let mut values = ti_vec![0.0; bins.items.len()];
    let mut promising = bins.keys().collect_vec();
    let is_few = |items: &[(ItemId, u32)]| items.iter().map(|(_, count)| count).sum::<u32>() <= MAX_PODS_FOR_SWAPS;
    // Where nodes hold few pods, a greedy fill is seldom the best, so every round uses full noise on the weights.
    let is_coarse = 2 * known.iter().filter(|pattern| is_few(&pattern.items)).count() > known.len();
    let mut misses = 0;
    while misses < MAX_MISSES && filler.work < work {
        while filler.work < work && simplex.improve(bins, &known, &mut values).is_some() {
            filler.work += simplex.work_of_a_pivot(&known);
        }
        known.retain(|pattern| total_value(&pattern.items, &values) > MIN_RATIO_TO_KEEP * bins[pattern.bin].price);
        // The noise grows with each miss, and then starts over.
        let noise = f64::from(misses % 8) / 7.0;
        let noisy: TiVec<_, _> =
            values.iter().map(|value| value.max(0.0) * (1.0 + noise * VALUE_NOISE * rng.random::<f64>())).collect();
        let before = known.len();
        promising.retain(|&bin| {
            filler.randomise_weights(if is_coarse { WEIGHT_NOISE } else { noise * WEIGHT_NOISE }, rng);
            let mut fill = filler.fill(&bins[bin], demand.iter().copied(), &noisy);
            if is_few(&fill.items) && total_value(&fill.items, &values) > MIN_RATIO_FOR_SWAPS * bins[bin].price {
                filler.improve_by_swaps(&bins[bin], demand, &values, &mut fill);
            }
            let (ratio, items) = (total_value(&fill.items, &values) / bins[bin].price, fill.items);
            known.extend((ratio > 1.0 + 100.0 * TOLERANCE).then_some(Pattern { bin, items, times: 1 }));
            ratio > MIN_RATIO_TO_RETRY
        });
        misses = if known.len() > before { 0 } else { misses + 1 };
        if misses % 4 == 1 {
            promising = bins.keys().collect();
        }
    }

    let mut rest = demand.clone();
    let patterns = simplex.round_down(&mut rest);
    rest.retain(|&(_, count)| count > 0);
    BulkPacking { patterns, rest, values }
}
