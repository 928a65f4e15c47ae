//! The best mix of fills for items that come in large numbers, by column generation.
//!
//! A linear program chooses how often to use each known fill, fractions allowed. Its duals value the items, a fill
//! that is worth more than its bin's price under those values joins the program, and so on until none is found.
//! Rounding down then packs all but a few nodes' worth, with none of the leftovers that greed makes.

use itertools::Itertools;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::fill::Filler;
use super::market::Market;
use super::pass::Cut;
use super::simplex::{Simplex, TOLERANCE};
use super::worth;

/// Fills are greedy, so a round can miss. This many in a row, each under other noise, end the search.
const MISSES: u32 = 40;
/// The most noise on the values, and on the weights of the resources.
const VALUE_NOISE: f64 = 0.3;
const WEIGHT_NOISE: f64 = 8.0;
/// A bin whose fill is worth less than this share of its price is left out until a round misses.
const PROMISING: f64 = 0.95;
/// A fill of more pods than this is tight enough without polishing.
const POLISHED_PODS: u32 = 16;
/// A fill that is worth less than this share of its price is beyond polishing.
const POLISHABLE: f64 = 0.85;
/// A known fill that falls below this share of its price is forgotten, since it only slows the pivots down.
const REMEMBERED: f64 = 0.97;

/// The program's answer.
pub(super) struct Bulk {
    /// Whole nodes, which hold no more than the demand.
    pub(super) cuts: Vec<Cut>,
    /// The demand that they leave.
    pub(super) rest: Vec<(usize, u32)>,
    /// By item, its dual.
    pub(super) values: Vec<f64>,
}

/// Runs the program, from the `known` fills on, until no better fill is found or `work` is spent. It ignores limits.
pub(super) fn plan(market: &Market, mut known: Vec<Cut>, work: u64, rng: &mut ChaCha8Rng) -> Bulk {
    let Market { bins, demand, .. } = market;
    let (mut simplex, mut filler) = (Simplex::new(market), Filler::new(market));
    let mut values = vec![0.0; market.items.len()];
    let mut promising = (0..bins.len()).collect_vec();
    let is_few = |items: &[(usize, u32)]| items.iter().map(|(_, count)| count).sum::<u32>() <= POLISHED_PODS;
    // Where nodes hold few pods, plain greed seldom finds the best fill, so every round is a gamble.
    let is_coarse = 2 * known.iter().filter(|cut| is_few(&cut.items)).count() > known.len();
    let mut misses = 0;
    while misses < MISSES && filler.work < work {
        while filler.work < work && simplex.improve(market, &known, &mut values).is_some() {
            filler.work += (demand.len() * demand.len() / 16 + known.len()) as u64;
        }
        known.retain(|cut| worth(&cut.items, &values) > REMEMBERED * bins[cut.bin].price);
        // The noise grows with each miss, and then starts over.
        let daring = f64::from(misses % 8) / 7.0;
        let shaken = values
            .iter()
            .map(|value| value.max(0.0) * (1.0 + daring * VALUE_NOISE * rng.random::<f64>()))
            .collect_vec();
        let before = known.len();
        promising.retain(|&bin| {
            filler.shake(if is_coarse { WEIGHT_NOISE } else { daring * WEIGHT_NOISE }, rng);
            let mut fill = filler.fill(&bins[bin], demand.iter().copied(), &shaken);
            if is_few(&fill.items) && worth(&fill.items, &values) > POLISHABLE * bins[bin].price {
                filler.polish(&bins[bin], demand, &values, &mut fill);
            }
            let (ratio, items) = (worth(&fill.items, &values) / bins[bin].price, fill.items);
            known.extend((ratio > 1.0 + 100.0 * TOLERANCE).then_some(Cut { bin, items, times: 1 }));
            ratio > PROMISING
        });
        misses = if known.len() > before { 0 } else { misses + 1 };
        if misses % 4 == 1 {
            promising = (0..bins.len()).collect();
        }
    }

    let mut rest = demand.clone();
    let cuts = simplex.round_down(&mut rest);
    rest.retain(|&(_, count)| count > 0);
    Bulk { cuts, rest, values }
}
