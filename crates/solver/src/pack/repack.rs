//! Improving a packing a few nodes at a time.

use itertools::Itertools;
use rand::RngExt;

use super::pass::{Brief, Cut, Packing};
use super::search::{EPSILON, Search};
use super::worth;
use crate::amounts::Amounts;
use crate::counts::add_to;

/// The most nodes that one step takes apart. It mostly takes fewer.
const MOST_NODES: usize = 5;
/// The first two nodes taken are each the most wasteful of so many drawn.
const ENTRANTS: [usize; 2] = [10, 5];
/// The most noise on the values, and on the weights of the resources.
const VALUE_NOISE: f64 = 0.3;
const WEIGHT_NOISE: f64 = 2.0;
/// How many bins of each kind a step tries besides those that it took apart.
const OTHER_BINS: usize = 2;

impl Search<'_> {
    /// Takes a few nodes apart and packs their items anew under slightly different values, over and over.
    pub(super) fn repack(&mut self, packing: &mut Packing) {
        let bins = &self.market.bins;
        let mut headroom = self.headroom.clone();
        packing.cuts.iter().for_each(|cut| headroom.take(&bins[cut.bin].draw, cut.times));
        let (floor, deadline) = (self.bound, self.packer.work() + self.budget.repacking);
        let mut values = self.values.clone();
        for _ in 0..self.budget.repackings {
            let optimal = packing.unpacked.is_empty() && packing.cost <= floor + EPSILON;
            if optimal || packing.cuts.is_empty() || self.packer.work() > deadline {
                break;
            }
            let taken = self.pick(&packing.cuts);
            let old = taken.iter().map(|&(cut, times)| Cut { times, ..packing.cuts[cut].clone() }).collect_vec();
            let mut freed = headroom.clone();
            old.iter().for_each(|cut| freed.add(&bins[cut.bin].draw, cut.times));
            let new = self.pack_anew(&old, &packing.cuts, &freed, &mut values);
            if !self.is_better(&new, &old) {
                continue;
            }
            // What worked once works for every copy of these nodes, unless limits are in play.
            let copies = taken.iter().map(|&(cut, times)| packing.cuts[cut].times / times).min().unwrap_or(1);
            let copies = if headroom.is_empty() { copies } else { 1 };
            headroom = freed;
            new.cuts.iter().for_each(|cut| headroom.take(&bins[cut.bin].draw, cut.times));
            packing.cost += (new.cost - self.market.cost(&old)) * f64::from(copies);
            exchange(&mut packing.cuts, &taken, new.cuts, copies);
        }
    }

    /// One pass over the items of `old`, which are some of `cuts`. `values` is scratch space, to spare a copy a step.
    fn pack_anew(&mut self, old: &[Cut], cuts: &[Cut], headroom: &Amounts, values: &mut [f64]) -> Packing {
        let mut demand = Vec::new();
        for cut in old {
            cut.items.iter().for_each(|&(item, count)| add_to(&mut demand, item, count * cut.times));
        }
        self.packer.filler.shake(WEIGHT_NOISE, &mut self.rng);
        let noise = VALUE_NOISE * self.rng.random::<f64>();
        for &(item, _) in &demand {
            values[item] = self.values[item] * (1.0 + noise * self.rng.random::<f64>());
        }
        let bins = self.shortlist(cuts, old);
        self.packer.pass(Brief { demand: &demand, values, bins: &bins, headroom, ranks: &[] })
    }

    /// An equal cost is better too if it gathers the waste on fewer nodes, where a later step can shed it.
    fn is_better(&self, new: &Packing, old: &[Cut]) -> bool {
        let cost = self.market.cost(old);
        let tidier = || new.cost < cost + EPSILON && self.unevenness(&new.cuts) > self.unevenness(old) + EPSILON;
        new.unpacked.is_empty() && (new.cost < cost - EPSILON || tidier())
    }

    /// A few nodes, as so many of each cut: a wasteful one or two, and others by chance.
    fn pick(&mut self, cuts: &[Cut]) -> Vec<(usize, u32)> {
        let mut taken = Vec::new();
        for turn in 0..self.rng.random_range(2..=MOST_NODES).min(self.rng.random_range(2..=MOST_NODES)) {
            let entrants = ENTRANTS.get(turn).copied().unwrap_or(1);
            let drawn = (0..entrants).map(|_| self.rng.random_range(0..cuts.len())).collect_vec();
            let cut = drawn.into_iter().max_by(|&a, &b| self.waste(&cuts[a]).total_cmp(&self.waste(&cuts[b])));
            add_to(&mut taken, cut.expect("at least one entrant"), 1);
        }
        taken.into_iter().map(|(cut, times)| (cut, times.min(cuts[cut].times))).collect()
    }

    /// The bins for a repacking: those taken apart, some that serve well elsewhere, and some by chance.
    fn shortlist(&mut self, cuts: &[Cut], old: &[Cut]) -> Vec<(usize, f64)> {
        let (bins, cost) = (&self.market.bins, self.market.cost(old));
        let mut listed = old.iter().map(|cut| cut.bin).collect_vec();
        let affordable = bins.partition_point(|bin| bin.price <= cost + EPSILON);
        for _ in 0..OTHER_BINS {
            listed.push(cuts[self.rng.random_range(0..cuts.len())].bin);
            listed.push(self.rng.random_range(0..affordable));
        }
        listed.into_iter().filter(|&bin| bin < affordable).sorted().dedup().map(|bin| (bin, bins[bin].price)).collect()
    }

    fn waste(&self, cut: &Cut) -> f64 {
        (self.market.bins[cut.bin].price - worth(&cut.items, &self.values)).max(0.0)
    }

    /// Grows as the same waste gathers on fewer nodes.
    fn unevenness(&self, cuts: &[Cut]) -> f64 {
        cuts.iter()
            .map(|cut| self.waste(cut) * self.waste(cut) / self.market.bins[cut.bin].price * f64::from(cut.times))
            .sum()
    }
}

/// Puts `new` in the place of the nodes `taken` from `cuts`, so many times over.
fn exchange(cuts: &mut Vec<Cut>, taken: &[(usize, u32)], new: Vec<Cut>, copies: u32) {
    taken.iter().for_each(|&(cut, times)| cuts[cut].times -= times * copies);
    cuts.retain(|cut| cut.times > 0);
    for mut cut in new {
        cut.times *= copies;
        cut.items.sort_unstable();
        match cuts.iter_mut().find(|same| same.bin == cut.bin && same.items == cut.items) {
            Some(same) => same.times += cut.times,
            None => cuts.push(cut),
        }
    }
}
