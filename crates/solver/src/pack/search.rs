//! Looking for a cheaper packing until the work allowed is spent.

use std::cmp::Reverse;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::budget::Budget;
use super::market::Market;
use super::pass::{Brief, Cut, Packer, Packing};
use super::values::Relaxation;
use super::{bulk, relax, worth};
use crate::Effort;
use crate::amounts::Amounts;

/// Costs that differ by less than this are equal.
pub(super) const EPSILON: f64 = 1e-10;

/// How far a value moves toward what the item paid.
const CORRECTION: Range<f64> = 0.3..0.7;
/// The noise on the weights of the resources, after the first pass.
const NOISE: f64 = 2.0;
/// How much a node's share of the limits weighs against its price, in each of the passes that ration them.
const THRIFT: [f64; 4] = [0.0, 1.0, 10.0, 1e9];
/// A bin is dropped from later passes if its best fill gave less than this share of a pass's mean value for money.
const COMPETITIVE: f64 = 0.97;

/// The cheapest packing found of as much of the market's demand as `headroom` allows.
pub(super) fn search(market: &Market, headroom: &Amounts, effort: Effort) -> Vec<Cut> {
    if market.demand.is_empty() {
        return Vec::new();
    }
    let budget = Budget::of(market, effort);
    let Relaxation { values, bound } = relax(market, budget.relaxing, budget.relaxing_rounds);
    let run = |seed: u64| {
        let (packer, rng) = (Packer::new(market), ChaCha8Rng::seed_from_u64(seed));
        Search { market, headroom, values: values.clone(), bound, budget: &budget, packer, rng }.run()
    };
    let cheapest = |packings: Vec<Packing>| {
        let unpacked = packings[0].unpacked.clone();
        packings.into_iter().filter(|it| it.unpacked == unpacked).min_by(|a, b| a.cost.total_cmp(&b.cost))
    };
    // A lone search starts no thread.
    let packings =
        if budget.searches == 1 { vec![run(0)] } else { (0..budget.searches).into_par_iter().map(run).collect() };
    cheapest(packings).expect("at least one search").cuts
}

/// One search, on one thread.
pub(super) struct Search<'a> {
    pub(super) market: &'a Market<'a>,
    pub(super) headroom: &'a Amounts,
    /// What each item should cost. A node's price beyond the values of its items is waste.
    pub(super) values: Vec<f64>,
    /// No packing of everything costs less.
    pub(super) bound: f64,
    pub(super) budget: &'a Budget,
    pub(super) packer: Packer<'a>,
    pub(super) rng: ChaCha8Rng,
}

impl Search<'_> {
    fn run(mut self) -> Packing {
        let demand = &self.market.demand;
        let mut packing = self.correct_values(demand, self.values.clone(), self.budget.passes);
        let nodes: usize = packing.cuts.iter().map(|cut| cut.times as usize).sum();
        if !packing.unpacked.is_empty() {
            packing = self.ration();
        } else if (2..=self.budget.bulk_items).contains(&demand.len()) && nodes > 2 * demand.len() {
            // The program rounds off up to a node for each item, so it pays only where there are many more.
            packing = self.in_bulk(packing);
        }
        self.repack(&mut packing);
        packing
    }

    /// The linear program's packing, unless it is dearer than `greedy` or breaks a limit.
    fn in_bulk(&mut self, greedy: Packing) -> Packing {
        let bins = &self.market.bins;
        let bulk = bulk::plan(self.market, greedy.cuts.clone(), self.budget.bulk, &mut self.rng);
        // An item that rides for nothing still has to be worth packing.
        let values = bulk.values.iter().zip(&self.values).map(|(dual, value)| dual.max(value / 8.0)).collect_vec();
        let mut packing = self.correct_values(&bulk.rest, values.clone(), self.budget.passes.div_ceil(4));
        packing.cost += self.market.cost(&bulk.cuts);
        packing.cuts.extend(bulk.cuts);
        let mut drawn = Amounts::zero(self.headroom.len());
        packing.cuts.iter().for_each(|cut| drawn.add(&bins[cut.bin].draw, cut.times));
        if packing.cost >= greedy.cost || !packing.unpacked.is_empty() || !drawn.fits_in(self.headroom) {
            return greedy;
        }
        self.values = values;
        packing
    }

    /// Passes again and again, each time valuing an item more if it ended up on wasteful nodes, so that it is packed
    /// earlier and in better company. Stops at once if the limits leave items out.
    fn correct_values(&mut self, demand: &[(usize, u32)], mut values: Vec<f64>, passes: usize) -> Packing {
        let mut priced = self.market.bins.iter().map(|bin| bin.price).enumerate().collect_vec();
        let (mut demand, deadline) = (demand.to_vec(), self.packer.work() + self.budget.passing);
        let mut best: Option<Packing> = None;
        for _ in 0..passes {
            demand.shuffle(&mut self.rng);
            let brief = Brief { demand: &demand, values: &values, bins: &priced, headroom: self.headroom, ranks: &[] };
            let before = self.packer.work();
            let packing = self.packer.pass(brief);
            if !packing.unpacked.is_empty() {
                return best.unwrap_or(packing);
            }
            let (mean, yields) = (worth(&demand, &values) / packing.cost, &self.packer.yields);
            let used: FixedBitSet = packing.cuts.iter().map(|cut| cut.bin).collect();
            priced.retain(|&(bin, _)| used.contains(bin) || yields[bin] >= COMPETITIVE * mean);

            self.move_toward_paid(&mut values, &demand, &packing);
            if best.as_ref().is_none_or(|best| packing.cost < best.cost - EPSILON) {
                best = Some(packing);
            }
            self.packer.filler.shake(NOISE, &mut self.rng);
            let next_pass = self.packer.work() - before;
            if self.packer.work() + next_pass > deadline {
                break;
            }
        }
        best.expect("at least one pass")
    }

    /// Moves each value toward what the item paid in `packing`, where a node's items share its price by their values.
    fn move_toward_paid(&mut self, values: &mut [f64], demand: &[(usize, u32)], packing: &Packing) {
        let mut paid = vec![0.0; values.len()];
        for cut in &packing.cuts {
            let markup = self.market.bins[cut.bin].price / worth(&cut.items, values);
            for &(item, count) in &cut.items {
                paid[item] += markup * values[item] * f64::from(count * cut.times);
            }
        }
        for &(item, count) in demand {
            let step = self.rng.random_range(CORRECTION);
            values[item] += step * (paid[item] / f64::from(count) - values[item]);
        }
    }

    /// Packs the most that the limits allow, by rank. Each pass weighs a node's share of the limits more against its
    /// price, since the cheapest nodes are seldom those that hold the most for what they draw.
    fn ration(&mut self) -> Packing {
        let Market { items, bins, demand, .. } = self.market;
        // An item that a pool without limits can take loses nothing by giving way.
        let claims = items.iter().map(|item| (self.market.has_way_out(item), Reverse(item.priority))).collect_vec();
        let levels = claims.iter().sorted().dedup().collect_vec();
        let ranks = claims.iter().map(|claim| levels.partition_point(|level| *level < claim) as u32).collect_vec();
        let demand = demand.iter().copied().sorted_by_key(|&(item, _)| ranks[item]).collect_vec();
        let total = worth(&demand, &self.values);

        let packings = THRIFT.map(|thrift| {
            let costs = bins.iter().map(|bin| bin.price + thrift * total * bin.draw.share_of(self.headroom));
            let bins = costs.enumerate().collect_vec();
            let (values, headroom) = (&self.values, self.headroom);
            self.packer.pass(Brief { demand: &demand, values, bins: &bins, headroom, ranks: &ranks })
        });
        let shortfall = |packing: &Packing| {
            let mut by_rank = vec![0.0; levels.len()];
            for &(item, count) in &packing.unpacked {
                by_rank[ranks[item] as usize] += self.values[item] * f64::from(count);
            }
            by_rank.into_iter().chain([packing.cost]).map(f64::to_bits).collect_vec()
        };
        packings.into_iter().min_by_key(shortfall).expect("at least one pass")
    }
}
