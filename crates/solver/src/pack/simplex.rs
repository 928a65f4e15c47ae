//! The linear program that mixes fills, solved by the revised simplex method on a dense inverse.

use itertools::Itertools;

use super::market::Market;
use super::pass::Cut;
use super::worth;

/// What is smaller than this is taken for rounding error.
pub(super) const TOLERANCE: f64 = 1e-7;

/// The least cost of fills that together hold at least the demand. It has one row for each item in demand.
pub(super) struct Simplex {
    /// By item, its row.
    rows: Vec<usize>,
    inverse: Vec<Vec<f64>>,
    /// The fill that is basic in each row, if it is not a surplus, and how often it is used.
    basis: Vec<(Option<Cut>, f64)>,
    duals: Vec<f64>,
}

impl Simplex {
    /// Starts with each item on nodes of its own.
    pub(super) fn new(market: &Market) -> Self {
        let size = market.demand.len();
        let (rows, inverse) = (vec![0; market.items.len()], vec![vec![0.0; size]; size]);
        let mut simplex = Self { rows, inverse, basis: Vec::new(), duals: Vec::new() };
        for (row, &(item, count)) in market.demand.iter().enumerate() {
            let taking = market.bins_for(item);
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
    pub(super) fn improve(&mut self, market: &Market, known: &[Cut], values: &mut [f64]) -> Option<()> {
        market.demand.iter().zip(&self.duals).for_each(|(&(item, _), &dual)| values[item] = dual);
        if let Some(row) = self.duals.iter().position(|&dual| dual < -TOLERANCE) {
            return self.pivot(None, &[(row, -1.0)], 0.0);
        }
        let yields = known.iter().map(|cut| (worth(&cut.items, values) / market.bins[cut.bin].price, cut));
        let (_, cut) = yields.filter(|(ratio, _)| *ratio > 1.0 + TOLERANCE).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let column = cut.items.iter().map(|&(item, count)| (self.rows[item], f64::from(count))).collect_vec();
        self.pivot(Some(cut.clone()), &column, market.bins[cut.bin].price)
    }

    /// The whole nodes of the solution. Their items are taken off `demand`, which is the market's.
    pub(super) fn round_down(self, demand: &mut [(usize, u32)]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        for (cut, times) in self.basis.into_iter().filter_map(|(cut, times)| Some((cut?, times as u32))) {
            let times = cut.items.iter().map(|&(item, count)| demand[self.rows[item]].1 / count).fold(times, u32::min);
            cut.items.iter().for_each(|&(item, count)| demand[self.rows[item]].1 -= count * times);
            cuts.extend((times > 0).then_some(Cut { times, ..cut }));
        }
        cuts
    }
}
