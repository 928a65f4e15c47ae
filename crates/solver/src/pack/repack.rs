//! Improving a packing a few nodes at a time.

use itertools::Itertools;
use rand::RngExt;

use super::pass::{Brief, Cut, Packing};
use super::search::{EPSILON, Search};
use super::worth;
use crate::counts::add_to;

/// The most nodes that one step takes apart. It mostly takes fewer.
const MOST_NODES: usize = 5;
/// The first two nodes taken are each the most wasteful of so many drawn.
const ENTRANTS: [usize; 2] = [10, 5];
/// The most noise on the values, and on the weights of the resources.
const NOISE: (f64, f64) = (0.3, 2.0);
/// How many bins of each kind a step tries besides those that it took apart.
const OTHER_BINS: usize = 2;

impl Search<'_> {
    /// Takes a few nodes apart and packs their items anew under slightly different values, over and over.
    ///
    /// An equal cost is accepted if it gathers the waste on fewer nodes, where a later step can shed it.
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
            let (mut demand, mut freed) = (Vec::new(), headroom.clone());
            let old = taken.iter().map(|&(cut, times)| Cut { times, ..packing.cuts[cut].clone() }).collect_vec();
            for cut in &old {
                cut.items.iter().for_each(|&(item, count)| add_to(&mut demand, item, count * cut.times));
                freed.add(&bins[cut.bin].draw, cut.times);
            }
            self.packer.filler.shake(NOISE.1, &mut self.rng);
            let noise = NOISE.0 * self.rng.random::<f64>();
            for &(item, _) in &demand {
                values[item] = self.values[item] * (1.0 + noise * self.rng.random::<f64>());
            }
            let cost: f64 = old.iter().map(|cut| bins[cut.bin].price * f64::from(cut.times)).sum();
            let shortlist = self.shortlist(&packing.cuts, &old, cost);
            let brief = Brief { demand: &demand, values: &values, bins: &shortlist, headroom: &freed, ranks: &[] };
            let new = self.packer.pass(brief);

            let cheaper = new.cost < cost - EPSILON;
            let tidier = || new.cost < cost + EPSILON && self.unevenness(&new.cuts) > self.unevenness(&old) + EPSILON;
            if !new.unpacked.is_empty() || !(cheaper || tidier()) {
                continue;
            }
            // What worked once works for every copy of these nodes, unless limits are in play.
            let copies = taken.iter().map(|&(cut, times)| packing.cuts[cut].times / times).min().unwrap_or(1);
            let copies = if headroom.is_empty() { copies } else { 1 };
            taken.iter().for_each(|&(cut, times)| packing.cuts[cut].times -= times * copies);
            packing.cuts.retain(|cut| cut.times > 0);
            packing.cost += (new.cost - cost) * f64::from(copies);
            headroom = freed;
            for mut cut in new.cuts {
                headroom.take(&bins[cut.bin].draw, cut.times);
                cut.times *= copies;
                cut.items.sort_unstable();
                match packing.cuts.iter_mut().find(|same| same.bin == cut.bin && same.items == cut.items) {
                    Some(same) => same.times += cut.times,
                    None => packing.cuts.push(cut),
                }
            }
        }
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
    fn shortlist(&mut self, cuts: &[Cut], old: &[Cut], cost: f64) -> Vec<(usize, f64)> {
        let bins = &self.market.bins;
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

    fn unevenness(&self, cuts: &[Cut]) -> f64 {
        cuts.iter()
            .map(|cut| self.waste(cut) * self.waste(cut) / self.market.bins[cut.bin].price * f64::from(cut.times))
            .sum()
    }
}
