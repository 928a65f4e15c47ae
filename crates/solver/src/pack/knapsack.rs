//! The most valuable fill of one bin, by branch and bound. It is quick where a node holds few pods.
//!
//! It respects each item's own caps, and ignores those between items. So if it finds no better fill, there is none.

use std::cmp::Reverse;

use itertools::Itertools;

use super::bins::{Bin, Bins};
use super::item::ItemValues;
use super::weights::ResourceWeights;
use crate::amounts::Amounts;
use crate::ids::ItemId;

/// How many steps the search for the weights of the resources takes, and how far the first one moves them.
const WEIGHT_STEPS: usize = 12;
const WEIGHT_STEP: f64 = 2.0;
/// Once a better fill is known, the search for the best goes on for this much work.
const WORK_TO_IMPROVE: u64 = 2000;

/// The work has run out before the search has.
#[derive(Debug)]
pub(super) struct OutOfWork;

/// The contents of a node of `bin` that are worth more than `to_beat`, if any are.
pub(super) fn better_fill(
    bins: &Bins,
    bin: &Bin,
    values: &ItemValues,
    to_beat: f64,
    work_left: &mut u64,
) -> Result<Option<Vec<(ItemId, u32)>>, OutOfWork> {
    let items = undominated_items(bins, bin, values);
    *work_left = work_left.checked_sub((bins.demand.len() + items.len() * WEIGHT_STEPS) as u64).ok_or(OutOfWork)?;
    let weights = resource_weights(&items, &bin.room);
    let (taken, stop_at) = (vec![0; items.len()], 0);
    let mut search = FillSearch { items: &items, weights, taken, best: None, to_beat, work_left: *work_left, stop_at };
    let ended = search.extend(&(0..items.len()).collect_vec(), &mut bin.room.clone(), 0.0);
    *work_left = search.work_left;
    search.best.map_or(ended.map(|()| None), |best| Ok(Some(best)))
}

/// An item that may go in the bin.
struct KnapsackItem<'a> {
    id: ItemId,
    requests: &'a Amounts,
    value: f64,
    /// How many fit, with nothing else there.
    most: u32,
}

/// The items that a best fill may need, the most valuable first. It needs none that a smaller and more valuable one
/// could always replace.
fn undominated_items<'a>(bins: &Bins<'a>, bin: &Bin, values: &ItemValues) -> Vec<KnapsackItem<'a>> {
    let valuable = bins.demand.iter().map(|&(id, _)| id).filter(|&id| values[id] > 0.0 && bin.accepts.contains(id));
    let (mut kept, mut plentiful) = (Vec::new(), Vec::<&Amounts>::new());
    for id in valuable.sorted_by_key(|&id| Reverse(values[id].to_bits())) {
        let item = &bins.items[id];
        if !plentiful.iter().any(|better| better.fits_in(&item.requests)) {
            let most = item.most_in(&bin.room);
            plentiful.extend((most == item.requests.times_in(&bin.room)).then_some(&item.requests));
            kept.push(KnapsackItem { id, requests: &item.requests, value: values[id], most });
        }
    }
    kept
}

/// Weights under which no item is worth much for its size, so that a room's size bounds its value tightly.
///
/// Each step raises the weights of the resources that the densest item uses most.
fn resource_weights(items: &[KnapsackItem], room: &Amounts) -> Vec<f64> {
    let mut weights = ResourceWeights::even_in(room);
    let mut best = (f64::INFINITY, weights.to_vec());
    for step in 1..=WEIGHT_STEPS {
        let densities = items.iter().map(|item| (item.value / item.requests.weighted(&weights), item.requests));
        let Some((density, requests)) = densities.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        let bound = density * room.weighted(&weights);
        if bound < best.0 {
            best = (bound, weights.to_vec());
        }
        weights.shift(requests, WEIGHT_STEP, step);
    }
    best.1
}

/// A depth-first search, which adds one item at a time in the order of the list.
struct FillSearch<'s> {
    items: &'s [KnapsackItem<'s>],
    weights: Vec<f64>,
    /// How many of each of `items` the fill has so far.
    taken: Vec<u32>,
    best: Option<Vec<(ItemId, u32)>>,
    to_beat: f64,
    work_left: u64,
    /// The search ends when no more work than this is left.
    stop_at: u64,
}

impl FillSearch<'_> {
    /// Tries every way of adding `candidates` to a fill that has this `value` and leaves this `room`.
    fn extend(&mut self, candidates: &[usize], room: &mut Amounts, value: f64) -> Result<(), OutOfWork> {
        let work_left = self.work_left.checked_sub(1 + candidates.len() as u64);
        self.work_left = work_left.filter(|&left| left >= self.stop_at).ok_or(OutOfWork)?;
        if value > self.to_beat {
            let taken = self.items.iter().zip(&self.taken).filter(|(_, count)| **count > 0);
            self.best = Some(taken.map(|(item, &count)| (item.id, count)).collect());
            (self.to_beat, self.stop_at) = (value, self.stop_at.max(self.work_left.saturating_sub(WORK_TO_IMPROVE)));
        }
        let fits =
            |&index: &usize| self.taken[index] < self.items[index].most && self.items[index].requests.fits_in(room);
        let fitting = candidates.iter().copied().filter(fits).collect_vec();
        for (position, bound) in self.most_values(&fitting, room).into_iter().enumerate() {
            if value + bound <= self.to_beat {
                break;
            }
            let (index, item) = (fitting[position], &self.items[fitting[position]]);
            self.taken[index] += 1;
            room.subtract(item.requests, 1);
            self.extend(&fitting[position..], room, value + item.value)?;
            room.add(item.requests, 1);
            self.taken[index] -= 1;
        }
        Ok(())
    }

    /// For each position in `fitting`, the most value that `room` can hold of the items from there on.
    ///
    /// No more of them fit than the smallest requests allow, and none is denser than the densest.
    fn most_values(&self, fitting: &[usize], room: &Amounts) -> Vec<f64> {
        let (size, mut density, mut smallest) = (room.weighted(&self.weights), 0.0, room.clone());
        let from_the_end = fitting.iter().rev().map(|&index| {
            let item = &self.items[index];
            density = f64::max(density, item.value / item.requests.weighted(&self.weights));
            smallest.lower_to(item.requests);
            (density * size).min(item.value * f64::from(smallest.times_in(room)))
        });
        let mut bounds = from_the_end.collect_vec();
        bounds.reverse();
        bounds
    }
}
