//! Looking for a cheaper packing until the work allowed is spent.

use std::cmp::Reverse;

use itertools::Itertools;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::bins::Market;
use super::pass::{Brief, Cut, Packer, Packing};
use super::relax;
use crate::amounts::Amounts;
use crate::draft::add_to;
use crate::{Effort, knob};

/// Costs that differ by less than this are equal.
const EPSILON: f64 = 1e-10;

/// How much each stage may do. Work is counted in looks at an item, so that it is the same on every machine.
struct Budget {
    relaxing: usize,
    relaxing_rounds: usize,
    passing: u64,
    passes: usize,
    repacking: u64,
    repackings: usize,
}

impl Budget {
    /// The rounds grow with the problem, so that a small one stays cheap, and the work bounds a large one.
    fn of(market: &Market, effort: Effort) -> Self {
        let items = market.demand.len();
        let pods: usize = market.demand.iter().map(|&(_, count)| count as usize).sum();
        let scale = (pods as u64 / 10_000).clamp(1, 8);
        match effort {
            Effort::Fast => Self {
                relaxing: knob("RW", 1e6) as usize,
                relaxing_rounds: (6 * items).min(96),
                passing: knob("PW", 4e6) as u64 * scale,
                passes: items.min(24),
                repacking: knob("LW", 4e6) as u64 * scale,
                repackings: (items * pods).min(40 * pods) / 2,
            },
            Effort::Thorough => Self {
                relaxing: 30_000_000,
                relaxing_rounds: 600,
                passing: knob("PW", 1e8) as u64,
                passes: 20 * items,
                repacking: knob("LW", 4e8) as u64,
                repackings: 200 * items * pods,
            },
        }
    }
}

/// The cheapest packing found of as much of the market's demand as `headroom` allows.
pub(super) fn search(market: &Market, headroom: &Amounts, effort: Effort) -> Vec<Cut> {
    if market.demand.is_empty() {
        return Vec::new();
    }
    let budget = Budget::of(market, effort);
    let values = relax(market, budget.relaxing, budget.relaxing_rounds).values;
    let run = |seed: u64| {
        let (packer, rng) = (Packer::new(market), ChaCha8Rng::seed_from_u64(seed));
        let mut search = Search { market, headroom, values: &values, budget: &budget, packer, rng };
        let mut packing = search.correct_values();
        if !packing.unpacked.is_empty() {
            packing = search.ration();
        }
        let passed = packing.cost;
        search.repack(&mut packing);
        if knob("V", 0.0) > 0.0 {
            eprintln!(
                "items {} bins {} relax {:.3} passed {passed:.3} cuts {} final {:.3}",
                market.demand.len(),
                market.bins.len(),
                market.demand.iter().map(|&(i, c)| values[i] * f64::from(c)).sum::<f64>(),
                packing.cuts.len(),
                packing.cost
            );
        }
        packing
    };
    match effort {
        Effort::Fast => run(0).cuts,
        Effort::Thorough => {
            let (one, other) = rayon::join(|| run(0), || run(1));
            if other.unpacked == one.unpacked && other.cost < one.cost { other.cuts } else { one.cuts }
        }
    }
}

struct Search<'a> {
    market: &'a Market<'a>,
    headroom: &'a Amounts,
    /// What each item costs in the relaxation. A node's price beyond the values of its items is waste.
    values: &'a [f64],
    budget: &'a Budget,
    packer: Packer<'a>,
    rng: ChaCha8Rng,
}

impl Search<'_> {
    /// Passes again and again, each time valuing an item more if it ended up on wasteful nodes, so that it is packed
    /// earlier and in better company. Stops at once if the limits leave items out.
    fn correct_values(&mut self) -> Packing {
        let Market { bins, demand, .. } = self.market;
        let priced = bins.iter().map(|bin| bin.price).enumerate().collect_vec();
        let (mut demand, mut values) = (demand.clone(), self.values.to_vec());
        let mut best: Option<Packing> = None;
        for _ in 0..self.budget.passes {
            demand.shuffle(&mut self.rng);
            let brief = Brief { demand: &demand, values: &values, bins: &priced, headroom: self.headroom, ranks: &[] };
            let before = self.packer.work();
            let packing = self.packer.pass(brief);
            if !packing.unpacked.is_empty() {
                return best.unwrap_or(packing);
            }
            let mut paid = vec![0.0; values.len()];
            for cut in &packing.cuts {
                let markup = bins[cut.bin].price / worth(&cut.items, &values);
                for &(item, count) in &cut.items {
                    paid[item] += markup * values[item] * f64::from(count * cut.times);
                }
            }
            for &(item, count) in &demand {
                let step = knob("ALPHA", 0.5) * self.rng.random_range(0.5..1.0);
                values[item] += step * (paid[item] / f64::from(count) - values[item]);
            }
            if best.as_ref().is_none_or(|best| packing.cost < best.cost - EPSILON) {
                best = Some(packing);
            }
            if 2 * self.packer.work() - before > self.budget.passing {
                break;
            }
        }
        best.expect("at least one pass")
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
        let total = worth(&demand, self.values);

        let packings = [0.0, 1.0, 10.0, 1e9].map(|thrift| {
            let costs = bins.iter().map(|bin| bin.price + thrift * total * bin.draw.share_of(self.headroom));
            let bins = costs.enumerate().collect_vec();
            let (values, headroom) = (self.values, self.headroom);
            self.packer.pass(Brief { demand: &demand, values, bins: &bins, headroom, ranks: &ranks })
        });
        let shortfall = |packing: &Packing| {
            let mut by_rank = vec![0.0; levels.len()];
            for &(item, count) in &packing.unpacked {
                by_rank[ranks[item] as usize] += self.values[item] * f64::from(count);
            }
            by_rank.into_iter().chain([packing.cost]).map(f64::to_bits).collect_vec()
        };
        packings.into_iter().min_by_key(shortfall).expect("four passes")
    }

    /// Takes a few nodes apart and packs their items anew under slightly different values, over and over.
    ///
    /// An equal cost is accepted if it gathers the waste on fewer nodes, where a later step can shed it.
    fn repack(&mut self, packing: &mut Packing) {
        let Market { bins, demand, .. } = self.market;
        let mut headroom = self.headroom.clone();
        packing.cuts.iter().for_each(|cut| headroom.take(&bins[cut.bin].draw, cut.times));
        let (floor, deadline) = (worth(demand, self.values), self.packer.work() + self.budget.repacking);
        let mut values = self.values.to_vec();
        let (noise, tour) = (knob("NOISE", 0.1), knob("MAXK", 4.0) as usize);
        for _ in 0..self.budget.repackings {
            let optimal = packing.unpacked.is_empty() && packing.cost <= floor + EPSILON;
            if optimal || packing.cuts.is_empty() || self.packer.work() > deadline {
                break;
            }
            let taken = self.pick(&packing.cuts, tour);
            let (mut demand, mut freed) = (Vec::new(), headroom.clone());
            let old = taken.iter().map(|&(cut, times)| Cut { times, ..packing.cuts[cut].clone() }).collect_vec();
            for cut in &old {
                cut.items.iter().for_each(|&(item, count)| add_to(&mut demand, item, count * cut.times));
                freed.add(&bins[cut.bin].draw, cut.times);
            }
            let noise = noise * self.rng.random::<f64>();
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
    fn pick(&mut self, cuts: &[Cut], most: usize) -> Vec<(usize, u32)> {
        let mut taken = Vec::new();
        for turn in 0..self.rng.random_range(2..=most) {
            let entrants = [knob("T1", 4.0) as usize, knob("T2", 2.0) as usize].get(turn).copied().unwrap_or(1);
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
        for _ in 0..knob("SL", 3.0) as usize {
            listed.push(cuts[self.rng.random_range(0..cuts.len())].bin);
            listed.push(self.rng.random_range(0..affordable));
        }
        listed.into_iter().filter(|&bin| bin < affordable).sorted().dedup().map(|bin| (bin, bins[bin].price)).collect()
    }

    fn waste(&self, cut: &Cut) -> f64 {
        (self.market.bins[cut.bin].price - worth(&cut.items, self.values)).max(0.0)
    }

    fn unevenness(&self, cuts: &[Cut]) -> f64 {
        cuts.iter()
            .map(|cut| self.waste(cut) * self.waste(cut) / self.market.bins[cut.bin].price * f64::from(cut.times))
            .sum()
    }
}

fn worth(contents: &[(usize, u32)], values: &[f64]) -> f64 {
    contents.iter().map(|&(item, count)| values[item] * f64::from(count)).sum()
}
