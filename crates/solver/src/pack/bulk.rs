//! The best mix of fills for items that come in large numbers, by column generation.
//!
//! A linear program chooses how often to use each known fill, fractions allowed. Its duals value the items, a fill
//! that is worth more than its bin's price under those values joins the program, and so on until none is found.
//! Rounding down then packs all but a few nodes' worth, with none of the leftovers that greed makes.

use itertools::Itertools;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::bins::Market;
use super::fill::Filler;
use super::pass::Cut;
use super::worth;

const TOLERANCE: f64 = 1e-7;
/// Fills are greedy, so a round can miss. This many in a row, each under other noise, end the search.
const MISSES: u32 = 40;
/// The most noise on the values, and on the weights of the resources.
const NOISE: (f64, f64) = (0.3, 8.0);
/// A bin whose fill is worth less than this share of its price is left out until a round misses.
const PROMISING: f64 = 0.95;
/// A fill of more pods than this is tight enough without polishing.
const POLISHED_PODS: u32 = 16;

/// The program's answer.
pub(super) struct Bulk {
    /// Whole nodes, which hold no more than the demand.
    pub(super) cuts: Vec<Cut>,
    /// The demand that they leave.
    pub(super) rest: Vec<(usize, u32)>,
    /// By item, its dual.
    pub(super) values: Vec<f64>,
}

/// The revised simplex method on a dense inverse, with one row for each item in demand.
struct Simplex {
    /// By item, its row.
    rows: Vec<usize>,
    inverse: Vec<Vec<f64>>,
    /// The fill that is basic in each row, if it is not a surplus, and how often it is used.
    basis: Vec<(Option<Cut>, f64)>,
    duals: Vec<f64>,
}

impl Simplex {
    /// Starts with each item on nodes of its own.
    fn new(market: &Market) -> Self {
        let size = market.demand.len();
        let (rows, inverse) = (vec![0; market.items.len()], vec![vec![0.0; size]; size]);
        let mut simplex = Self { rows, inverse, basis: Vec::new(), duals: Vec::new() };
        for (row, &(item, count)) in market.demand.iter().enumerate() {
            let taking = market.bins.iter().enumerate().filter(|(_, bin)| bin.takes.contains(item));
            let alone = taking.map(|(index, bin)| (index, market.items[item].most_in(&bin.room), bin.price));
            let each = |&(_, most, price): &(usize, u32, f64)| price / f64::from(most);
            let best = alone.min_by(|a, b| each(a).total_cmp(&each(b))).expect("a bin for each item in demand");
            let (bin, most, _) = best;
            simplex.rows[item] = row;
            simplex.inverse[row][row] = 1.0 / f64::from(most);
            // A different sliver more of each item keeps the method from stalling on ties.
            let times = (f64::from(count) + 1e-5 * (1.0 + row as f64 / size as f64)) / f64::from(most);
            simplex.basis.push((Some(Cut { bin, items: vec![(item, most)], times: 1 }), times));
            simplex.duals.push(each(&best));
        }
        simplex
    }

    /// Brings a column of these rows and coefficients into the basis.
    fn pivot(&mut self, cut: Option<Cut>, column: &[(usize, f64)], price: f64) -> Option<()> {
        let times = |vector: &[f64]| column.iter().map(|&(row, count)| vector[row] * count).sum::<f64>();
        let direction = self.inverse.iter().map(|row| times(row)).collect_vec();
        let ratio = |row: usize| self.basis[row].1.max(0.0) / direction[row];
        let blocking = direction.iter().positions(|&step| step > TOLERANCE);
        let leaving = blocking.min_by(|&a, &b| ratio(a).total_cmp(&ratio(b)))?;
        let (amount, gain) = (ratio(leaving), times(&self.duals) - price);
        let pivot = self.inverse[leaving].iter().map(|entry| entry / direction[leaving]).collect_vec();
        let subtract =
            |row: &mut [f64], factor: f64| row.iter_mut().zip(&pivot).for_each(|(it, by)| *it -= factor * by);
        for (row, &step) in direction.iter().enumerate().filter(|&(_, &step)| step != 0.0) {
            subtract(&mut self.inverse[row], step);
            self.basis[row].1 -= amount * step;
        }
        subtract(&mut self.duals, gain);
        self.inverse[leaving] = pivot;
        self.basis[leaving] = (cut, amount);
        Some(())
    }

    /// Makes the best pivot among the `known` fills and the surpluses, if any lowers the cost. Keeps `values` current.
    fn improve(&mut self, market: &Market, known: &[Cut], values: &mut [f64]) -> Option<()> {
        market.demand.iter().zip(&self.duals).for_each(|(&(item, _), &dual)| values[item] = dual);
        if let Some(row) = self.duals.iter().position(|&dual| dual < -TOLERANCE) {
            return self.pivot(None, &[(row, -1.0)], 0.0);
        }
        let yields = known.iter().map(|cut| (worth(&cut.items, values) / market.bins[cut.bin].price, cut));
        let (_, cut) = yields.filter(|(ratio, _)| *ratio > 1.0 + TOLERANCE).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let column = cut.items.iter().map(|&(item, count)| (self.rows[item], f64::from(count))).collect_vec();
        self.pivot(Some(cut.clone()), &column, market.bins[cut.bin].price)
    }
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
        // Fills that have fallen far behind only slow the pivots down.
        known.retain(|cut| worth(&cut.items, &values) > 0.97 * bins[cut.bin].price);
        let daring = f64::from(misses % 8) / 7.0;
        let shaken =
            values.iter().map(|value| value.max(0.0) * (1.0 + daring * NOISE.0 * rng.random::<f64>())).collect_vec();
        let before = known.len();
        promising.retain(|&bin| {
            filler.shake(if is_coarse { NOISE.1 } else { daring * NOISE.1 }, rng);
            let mut fill = filler.fill(&bins[bin], demand.iter().copied(), &shaken);
            if is_few(&fill.items) && worth(&fill.items, &values) > 0.85 * bins[bin].price {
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
    let mut cuts = Vec::new();
    for (cut, times) in simplex.basis.into_iter().filter_map(|(cut, times)| Some((cut?, times as u32))) {
        let times = cut.items.iter().map(|&(item, count)| rest[simplex.rows[item]].1 / count).fold(times, u32::min);
        cut.items.iter().for_each(|&(item, count)| rest[simplex.rows[item]].1 -= count * times);
        cuts.extend((times > 0).then_some(Cut { times, ..cut }));
    }
    rest.retain(|&(_, count)| count > 0);
    Bulk { cuts, rest, values }
}
