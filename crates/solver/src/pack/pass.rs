//! One greedy pass: the fill with the best value for its price, over and over.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use super::fill::{Fill, Filler};
use super::market::Market;
use super::need_of;
use crate::amounts::Amounts;

/// A pass with more items than this looks at only [`WINDOW`] of them at a time, so its work grows with their number
/// and not with its square.
const WHOLE: usize = 512;
const WINDOW: usize = 128;
/// What a pass costs besides its fills, in looks at an item.
const PASS_WORK: u64 = 500;
/// What an item's value counts for beside that of an item of the rank above.
const LOWER_RANK: f64 = 1e-5;

/// Nodes of one bin with the same contents.
#[derive(Clone, Debug)]
pub(super) struct Cut {
    pub(super) bin: usize,
    pub(super) items: Vec<(usize, u32)>,
    pub(super) times: u32,
}

/// What a pass made.
#[derive(Clone, Debug, Default)]
pub(super) struct Packing {
    pub(super) cuts: Vec<Cut>,
    pub(super) cost: f64,
    /// What the limits left no room for.
    pub(super) unpacked: Vec<(usize, u32)>,
}

/// What a pass is asked to do.
#[derive(Clone, Copy)]
pub(super) struct Brief<'a> {
    /// The items and their counts, the highest rank first.
    pub(super) demand: &'a [(usize, u32)],
    pub(super) values: &'a [f64],
    /// The bins to fill, each with what it is taken to cost. The last node may be of any bin.
    pub(super) bins: &'a [(usize, f64)],
    pub(super) headroom: &'a Amounts,
    /// By item, who goes first where limits leave too little for all, from zero on. Empty if all are equal.
    pub(super) ranks: &'a [u32],
}

impl<'a> Brief<'a> {
    fn rank(&self, item: usize) -> u32 {
        self.ranks.get(item).copied().unwrap_or(0)
    }

    /// The values, with those in `window` that rank below its first made too small to displace it.
    fn ranked_values(&self, window: &[usize]) -> Cow<'a, [f64]> {
        if self.ranks.is_empty() {
            return Cow::Borrowed(self.values);
        }
        let (top, mut values) = (self.rank(window[0]), self.values.to_vec());
        for &item in window {
            values[item] *= (top..self.rank(item)).take(8).fold(1.0, |scale, _| scale * LOWER_RANK);
        }
        Cow::Owned(values)
    }
}

/// Makes passes over one market.
pub(super) struct Packer<'a> {
    pub(super) market: &'a Market<'a>,
    pub(super) filler: Filler<'a>,
    /// By bin, the most value for its price that a fill of it has had.
    pub(super) yields: Vec<f64>,
    /// By item, how many the current pass has yet to pack.
    left: Vec<u32>,
    /// The most that any bin has of each resource.
    largest: Amounts,
}

/// A pass under way.
struct Progress {
    packing: Packing,
    headroom: Amounts,
    /// The room that the items left need.
    rest: Amounts,
    /// The cheapest yet seen.
    shortcut: Option<Shortcut>,
}

/// A way to end a pass early, with one node that takes all that is left.
struct Shortcut {
    /// How many of the pass's cuts come before it.
    after: usize,
    last: Cut,
    /// The cost of those cuts and the last.
    cost: f64,
}

impl<'a> Packer<'a> {
    pub(super) fn new(market: &'a Market<'a>) -> Self {
        let most = |resource: usize| market.bins.iter().map(|bin| bin.room[resource]).max().unwrap_or(0);
        let largest = (0..market.survey.resources.len()).map(most).collect();
        let yields = vec![0.0; market.bins.len()];
        Self { market, yields, filler: Filler::new(market), left: vec![0; market.items.len()], largest }
    }

    /// The steps that all passes so far have taken.
    pub(super) fn work(&self) -> u64 {
        self.filler.work
    }

    /// Packs as much of the demand as the bins and the headroom allow.
    pub(super) fn pass(&mut self, brief: Brief) -> Packing {
        brief.demand.iter().for_each(|&(item, count)| self.left[item] = count);
        self.filler.work += PASS_WORK;
        let rest = need_of(self.market.items, brief.demand);
        let mut progress =
            Progress { packing: Packing::default(), headroom: brief.headroom.clone(), rest, shortcut: None };
        let mut live = brief.demand.iter().map(|&(item, _)| item).collect_vec();
        let width = if live.len() > WHOLE { WINDOW } else { WHOLE };
        self.try_finishing(&live, &mut progress);
        loop {
            let bins = brief.bins.iter().filter(|&&(bin, _)| self.market.bins[bin].draw.fits_in(&progress.headroom));
            let bins = bins.copied().collect_vec();
            let is_stranded = |item: usize| !bins.iter().any(|&(bin, _)| self.market.bins[bin].takes.contains(item));
            let stranded = live.iter().take_while(|&&item| self.left[item] == 0 || is_stranded(item)).count();
            live.drain(..stranded);
            live.retain(|&item| self.left[item] > 0);
            if live.is_empty() {
                break;
            }
            self.round(Brief { bins: &bins, ..brief }, &live, width, &mut progress);
        }

        let Progress { mut packing, shortcut, .. } = progress;
        packing.unpacked = self.stock(brief.demand.iter().map(|&(item, _)| item)).collect();
        let is_better = |shortcut: &Shortcut| shortcut.cost < packing.cost || !packing.unpacked.is_empty();
        if let Some(Shortcut { after, last, cost }) = shortcut.filter(is_better) {
            packing.cuts.truncate(after);
            packing.cuts.push(last);
            return Packing { cuts: packing.cuts, cost, unpacked: Vec::new() };
        }
        packing
    }

    /// Packs from the first `width` of the `live` items, until it is time to look at others.
    fn round(&mut self, brief: Brief, live: &[usize], width: usize, progress: &mut Progress) {
        let window = &live[..width.min(live.len())];
        let (top, values) = (brief.rank(window[0]), &*brief.ranked_values(window));
        let enough_exhausted = if window.len() < live.len() { width / 2 } else { window.len() };

        // The queue has each bin's value for its cost. A fill only gets worse as items run out, so old scores are upper
        // bounds, and only a bin that comes to the top needs filling anew.
        let mut fills = vec![Fill::default(); brief.bins.len()];
        let mut queue: BinaryHeap<_> = (0..fills.len()).map(|index| (u64::MAX, Reverse(index))).collect();
        let mut worth_left: f64 = window.iter().map(|&item| values[item] * f64::from(self.left[item])).sum();
        let (mut exhausted, first_cut) = (0, progress.packing.cuts.len());
        while let Some((score, Reverse(index))) = queue.pop() {
            let ((bin, cost), fill) = (brief.bins[index], &mut fills[index]);
            let repeats = fill.items.iter().map(|&(item, count)| self.left[item] / count).min().unwrap_or(0);
            if repeats == 0 {
                // No fill is worth more than all that is left, which puts off the large bins near the end.
                let ceiling = (worth_left.max(0.0) / cost).to_bits();
                if queue.peek().is_some_and(|&(next, _)| ceiling < next && ceiling < score) {
                    queue.push((ceiling, Reverse(index)));
                    continue;
                }
                let stock = window.iter().map(|&item| (item, self.left[item]));
                *fill = self.filler.fill(&self.market.bins[bin], stock, values);
                self.yields[bin] = self.yields[bin].max(fill.worth / cost);
                queue.extend((!fill.items.is_empty()).then_some(((fill.worth / cost).to_bits(), Reverse(index))));
                continue;
            }
            let within_limits = self.market.bins[bin].draw.times_in(&progress.headroom);
            if within_limits == 0 {
                continue;
            }
            // Lower ranks get nodes of their own in a later round, where they have their full values.
            if progress.packing.cuts.len() > first_cut && fill.items.iter().all(|&(item, _)| brief.rank(item) > top) {
                return;
            }
            // The last repeat is made by itself, so that ending early is tried before it too.
            let cut = Cut { bin, items: fill.items.clone(), times: (repeats.min(within_limits) - 1).max(1) };
            worth_left -= fill.worth * f64::from(cut.times);
            exhausted += self.commit(cut, progress);
            self.try_finishing(live, progress);
            queue.push((score, Reverse(index)));
            if exhausted >= enough_exhausted {
                return;
            }
        }
    }

    /// Adds `cut` to the packing, and returns how many items it used up.
    fn commit(&mut self, cut: Cut, progress: &mut Progress) -> usize {
        let bin = &self.market.bins[cut.bin];
        for &(item, count) in &cut.items {
            self.left[item] -= count * cut.times;
            progress.rest.take(&self.market.items[item].need, count * cut.times);
        }
        progress.headroom.take(&bin.draw, cut.times);
        progress.packing.cost += bin.price * f64::from(cut.times);
        let exhausted = cut.items.iter().filter(|&&(item, _)| self.left[item] == 0).count();
        progress.packing.cuts.push(cut);
        exhausted
    }

    /// Notes the cheapest single node that takes all that is left, which greed for value alone would pass over.
    fn try_finishing(&mut self, live: &[usize], progress: &mut Progress) {
        if !progress.rest.fits_in(&self.largest) {
            return;
        }
        let items = self.stock(live.iter().copied()).collect_vec();
        // The room differs if items were given up as stranded, and then no node takes all that is left.
        if items.is_empty() || !self.filler.may_share(&items) || need_of(self.market.items, &items) != progress.rest {
            return;
        }
        let to_beat = progress.shortcut.as_ref().map_or(f64::INFINITY, |best| best.cost - progress.packing.cost);
        self.filler.work += self.market.bins.len() as u64 / 2;
        let found = self.market.bins.iter().take_while(|bin| bin.price < to_beat).position(|bin| {
            progress.rest.fits_in(&bin.room)
                && bin.draw.fits_in(&progress.headroom)
                && items.iter().all(|&(item, _)| bin.takes.contains(item))
        });
        if let Some(bin) = found {
            let cost = progress.packing.cost + self.market.bins[bin].price;
            let last = Cut { bin, items, times: 1 };
            progress.shortcut = Some(Shortcut { after: progress.packing.cuts.len(), last, cost });
        }
    }

    /// Those of `items` that are left, with how many.
    fn stock(&self, items: impl Iterator<Item = usize>) -> impl Iterator<Item = (usize, u32)> {
        items.map(|item| (item, self.left[item])).filter(|&(_, left)| left > 0)
    }
}
