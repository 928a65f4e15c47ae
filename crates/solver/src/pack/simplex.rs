//! The linear program that mixes fills, solved by the revised simplex method on a dense inverse.

use itertools::Itertools;
use typed_index_collections::{TiVec, ti_vec};

use super::bins::Bins;
use super::item::{ItemValues, total_value};
use super::pattern::Pattern;
use crate::ids::{BinId, ItemId};

/// Anything smaller than this is treated as rounding error.
pub(super) const TOLERANCE: f64 = 1e-7;

/// The least cost of fills that together hold at least the demand. It has one row for each item in demand.
pub(super) struct Simplex {
    /// The row of each item.
    rows: TiVec<ItemId, usize>,
    inverse: Vec<Vec<f64>>,
    /// The fill that is basic in each row, if it is not a surplus, and how often it is used.
    basis: Vec<(Option<Pattern>, f64)>,
    duals: Vec<f64>,
}

impl Simplex {
    /// Starts with each item on nodes of its own.
    pub(super) fn new(bins: &Bins) -> Self {
        let size = bins.demand.len();
        let (rows, inverse) = (ti_vec![0; bins.items.len()], vec![vec![0.0; size]; size]);
        let mut simplex = Self { rows, inverse, basis: Vec::new(), duals: Vec::new() };
        for (row, &(item, count)) in bins.demand.iter().enumerate() {
            let accepting = bins.accepting(item);
            let alone = accepting.map(|(id, bin)| (id, bins.items[item].most_in(&bin.room), bin.price));
            let each = |&(_, most, price): &(BinId, u32, f64)| price / f64::from(most);
            let best = alone.min_by(|a, b| each(a).total_cmp(&each(b))).expect("a bin for each item in demand");
            let (bin, most, _) = best;
            simplex.rows[item] = row;
            simplex.inverse[row][row] = 1.0 / f64::from(most);
            // Raising each demand by a tiny, distinct amount keeps the method from stalling on ties.
            let times = (f64::from(count) + 1e-5 * (1.0 + row as f64 / size as f64)) / f64::from(most);
            simplex.basis.push((Some(Pattern { bin, items: vec![(item, most)], times: 1 }), times));
            simplex.duals.push(each(&best));
        }
        simplex
    }

    /// Brings a column of these rows and coefficients into the basis.
    fn pivot(&mut self, pattern: Option<Pattern>, column: &[(usize, f64)], price: f64) -> Option<()> {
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
        self.basis[leaving] = (pattern, amount);
        Some(())
    }

    /// Makes the best pivot among the `known` fills and the surpluses, if any lowers the cost. Keeps `values` current.
    pub(super) fn improve(&mut self, bins: &Bins, known: &[Pattern], values: &mut ItemValues) -> Option<()> {
        bins.demand.iter().zip(&self.duals).for_each(|(&(item, _), &dual)| values[item] = dual);
        if let Some(row) = self.duals.iter().position(|&dual| dual < -TOLERANCE) {
            return self.pivot(None, &[(row, -1.0)], 0.0);
        }
        let ratios =
            known.iter().map(|pattern| (total_value(&pattern.items, values) / bins[pattern.bin].price, pattern));
        let (_, pattern) = ratios.filter(|(ratio, _)| *ratio > 1.0 + TOLERANCE).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let column = pattern.items.iter().map(|&(item, count)| (self.rows[item], f64::from(count))).collect_vec();
        self.pivot(Some(pattern.clone()), &column, bins[pattern.bin].price)
    }

    /// The work of one call to [`Self::improve`].
    pub(super) fn work_of_a_pivot(&self, known: &[Pattern]) -> u64 {
        (self.duals.len() * self.duals.len() / 16 + known.len()) as u64
    }

    /// The whole nodes of the solution. Their items are subtracted from `demand`, a copy of [`Bins::demand`].
    pub(super) fn round_down(self, demand: &mut [(ItemId, u32)]) -> Vec<Pattern> {
        let mut patterns = Vec::new();
        for (pattern, times) in self.basis.into_iter().filter_map(|(pattern, times)| Some((pattern?, times as u32))) {
            let times =
                pattern.items.iter().map(|&(item, count)| demand[self.rows[item]].1 / count).fold(times, u32::min);
            pattern.items.iter().for_each(|&(item, count)| demand[self.rows[item]].1 -= count * times);
            patterns.extend((times > 0).then_some(Pattern { times, ..pattern }));
        }
        patterns
    }
}
