//! A lower bound that knows that nodes are bought whole, which matters where a plan has only a few.
//!
//! However the pods are divided, the nodes together need as much room as the pods request together. A branch and bound
//! finds the cheapest set of nodes that has.

use itertools::Itertools;

use super::bins::{Bin, Bins};
use super::item::total_requests;
use super::pattern::EPSILON;
use super::weights::ResourceWeights;
use crate::amounts::Amounts;

/// How many steps the search for the weights of the resources takes, and how far the first one moves them.
const WEIGHT_STEPS: usize = 2000;
const WEIGHT_STEP: f64 = 0.5;
/// The search gives up if it has to try a set of more nodes than this.
const MAX_NODES: usize = 512;

/// The least cost of nodes that have all the room that the demand needs beyond what is `free`, or `known` if that is less.
///
/// `None` if proving it takes more than `work`.
pub(crate) fn cheapest_whole_nodes(bins: &Bins, free: &Amounts, known: f64, work: u64) -> Option<f64> {
    let mut needed = total_requests(bins.items, &bins.demand);
    needed.subtract(free, 1);
    let rates = resource_rates(bins, &needed);
    let mut markup = f64::MAX;
    let with_markup = bins.iter().map(|bin| {
        markup = markup.min(bin.price / bin.room.weighted(&rates));
        (bin, markup)
    });
    let dearest_first = with_markup.collect_vec().into_iter().rev().collect_vec();
    let mut search = NodeSetSearch { rates, least: known, work_left: work };
    search.extend(&dearest_first, &needed, 0.0, MAX_NODES)?;
    Some(search.least)
}

/// A price for a unit of each resource, such that no bin costs less than its room and `needed` costs as much as can be.
///
/// Each step lowers the weights of the resources that the best bin has most of.
fn resource_rates(bins: &Bins, needed: &Amounts) -> Vec<f64> {
    let (mut weights, mut best) = (ResourceWeights::even_in(needed), vec![0.0; needed.len()]);
    for step in 1..=WEIGHT_STEPS {
        let prices = bins.iter().map(|bin| (bin.price / bin.room.weighted(&weights), &bin.room));
        let cheapest = prices.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(price, _)| price.is_finite());
        let Some((price, room)) = cheapest else { break };
        weights.scale(price);
        if needed.weighted(&weights) > needed.weighted(&best) {
            best = weights.to_vec();
        }
        weights.shift(room, -WEIGHT_STEP, step);
    }
    best
}

/// A depth-first search, which adds one node at a time in the order of the bins.
struct NodeSetSearch {
    rates: Vec<f64>,
    least: f64,
    work_left: u64,
}

impl NodeSetSearch {
    /// Tries every way of adding nodes of `bins` to some that `cost` so much and leave this room `needed`.
    ///
    /// Each bin comes with the least ratio of price to room, at the rates, that it or any later one has.
    fn extend(&mut self, bins: &[(&Bin, f64)], needed: &Amounts, cost: f64, nodes_left: usize) -> Option<()> {
        if needed.iter().all(|&units| units == 0) {
            self.least = cost;
            return Some(());
        }
        self.work_left = self.work_left.checked_sub(bins.len() as u64)?;
        let mut rest = needed.clone();
        for (position, &(bin, markup)) in bins.iter().enumerate() {
            rest.clone_from(needed);
            rest.subtract(&bin.room, 1);
            if rest != *needed && cost + bin.price + markup * rest.weighted(&self.rates) < self.least - EPSILON {
                self.extend(&bins[position..], &rest, cost + bin.price, nodes_left.checked_sub(1)?)?;
            }
        }
        Some(())
    }
}
