//! Filling one bin. Nearly all of a solve's time is spent here.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use typed_index_collections::{TiSlice, TiVec, ti_vec};

use super::bins::{Bin, Bins};
use super::item::{Item, ItemValues};
use crate::amounts::Amounts;
use crate::counts::add_to;
use crate::ids::{CounterId, ItemId};

/// The work of one step of a fill, not counting its looks at the items.
const STEP_WORK: u64 = 12;

/// The contents of one node.
#[derive(Clone, Debug, Default)]
pub(super) struct Fill {
    pub(super) items: Vec<(ItemId, u32)>,
    /// The sum of their values.
    pub(super) value: f64,
}

/// A node's per-node counters while it is filled.
#[derive(Debug)]
struct NodeCounters {
    /// Each counter's value, and the lowest cap that an item on the node puts on it.
    counts: TiVec<CounterId, (u32, u32)>,
    touched: Vec<CounterId>,
}

impl NodeCounters {
    const CLEAR: (u32, u32) = (0, u32::MAX);

    /// How many more of `item` the caps allow, its own and those of the items present.
    fn allowed_items(&self, item: &Item) -> u32 {
        let of_others = item.increments.iter().map(|&(counter, increment)| {
            let (count, cap) = self.counts[counter];
            cap.saturating_sub(count) / increment
        });
        let own = item.caps.iter().map(|&(counter, cap)| {
            let spare = cap.checked_sub(self.counts[counter].0);
            spare.map_or(0, |spare| spare.checked_div(item.increment(counter)).unwrap_or(u32::MAX))
        });
        of_others.chain(own).min().unwrap_or(u32::MAX)
    }

    fn add(&mut self, item: &Item, count: u32) {
        for &(counter, increment) in &item.increments {
            self.counts[counter].0 += increment * count;
            self.touched.push(counter);
        }
        for &(counter, cap) in &item.caps {
            self.counts[counter].1 = self.counts[counter].1.min(cap);
            self.touched.push(counter);
        }
    }

    fn clear(&mut self) {
        self.touched.drain(..).for_each(|counter| self.counts[counter] = Self::CLEAR);
    }
}

/// Resources are handled four at a time, which the compiler turns into vector instructions.
const LANES: usize = 4;
/// A float holds every amount that a node can have exactly.
type ResourceBlock = [f64; LANES];

fn blocks(amounts: &Amounts) -> impl Iterator<Item = ResourceBlock> {
    let block =
        move |first: usize| std::array::from_fn(|lane| amounts.raw.get(first + lane).map_or(0.0, |&it| it as f64));
    (0..amounts.len().max(1)).step_by(LANES).map(block)
}

/// An item that may still go in.
#[derive(Clone, Copy, Debug)]
struct FillItem {
    /// Its first block of requests, which is nearly always its only one.
    requests: ResourceBlock,
    /// The square of its value, since sizes are squares too.
    value_squared: f64,
    item: ItemId,
    left: u32,
}

/// Fills bins, and counts the work that it does.
#[derive(Debug)]
pub(super) struct Filler<'a> {
    items: &'a TiSlice<ItemId, Item>,
    /// The blocks of every item's requests, one item after another.
    requests: Vec<ResourceBlock>,
    candidates: Vec<FillItem>,
    room: Vec<ResourceBlock>,
    /// How much each resource counts when an item is measured.
    weights: Vec<ResourceBlock>,
    counters: NodeCounters,
    /// How many times an item or a bin has been looked at.
    pub(super) work: u64,
}

impl<'a> Filler<'a> {
    pub(super) fn new(bins: &Bins<'a>) -> Self {
        let requests = bins.items.iter().flat_map(|item| blocks(&item.requests)).collect();
        let counters = NodeCounters {
            counts: ti_vec![NodeCounters::CLEAR; bins.compiled.registry.counters.len()],
            touched: Vec::new(),
        };
        let weights = vec![[1.0; LANES]; bins.compiled.resources.len().div_ceil(LANES).max(1)];
        Self { items: bins.items, weights, requests, candidates: Vec::new(), room: Vec::new(), counters, work: 0 }
    }

    /// Gives each resource a random weight of up to `1 + noise`, so that the next fills differ.
    pub(super) fn randomise_weights(&mut self, noise: f64, rng: &mut ChaCha8Rng) {
        for weights in self.weights.as_flattened_mut() {
            let chance: f64 = rng.random();
            *weights = 1.0 + noise * chance * chance;
        }
    }

    /// Fills `bin` from `supply`, always with the item that gives the most value for the room that is left.
    ///
    /// Each step takes half of what would fit. A resource weighs more as it runs out, so the next step favours items
    /// that use the other resources, and all run out together.
    pub(super) fn fill(&mut self, bin: &Bin, supply: impl Iterator<Item = (ItemId, u32)>, values: &ItemValues) -> Fill {
        self.room.clear();
        self.room.extend(blocks(&bin.room));
        let width = self.room.len();
        self.candidates.clear();
        for (item, left) in supply {
            self.work += 1;
            if left > 0 && bin.accepts.contains(item) {
                let (requests, value_squared) = (self.requests[usize::from(item) * width], values[item] * values[item]);
                self.candidates.push(FillItem { requests, value_squared, item, left });
            }
        }
        self.counters.clear();
        let mut fill = Fill { items: Vec::with_capacity(8), value: 0.0 };
        while let Some(best) = self.densest() {
            let (item, left) = (self.candidates[best].item, self.candidates[best].left);
            let (requests, room) =
                (self.requests[usize::from(item) * width..][..width].as_flattened(), self.room.as_flattened_mut());
            let fitting =
                requests.iter().zip(&*room).map(|(requests, room)| room / requests).fold(f64::INFINITY, f64::min);
            let allowed = left.min(self.counters.allowed_items(&self.items[item]));
            let count = (fitting as u32 / 2).max(1).min(allowed);
            if count == allowed {
                self.candidates.swap_remove(best);
            } else {
                self.candidates[best].left -= count;
            }
            if count > 0 {
                room.iter_mut().zip(requests).for_each(|(room, requests)| *room -= requests * f64::from(count));
                self.counters.add(&self.items[item], count);
                add_to(&mut fill.items, item, count);
                fill.value += values[item] * f64::from(count);
            }
            if !self.items[item].caps.is_empty() && count == 0 {
                // A cap that excludes this item often excludes many.
                self.candidates.retain(|other| self.counters.allowed_items(&self.items[other.item]) > 0);
            }
        }
        fill
    }

    /// Improves the latest fill by swapping one item at a time for a more valuable one, which the greedy fill misses.
    pub(super) fn improve_by_swaps(
        &mut self,
        bin: &Bin,
        supply: &[(ItemId, u32)],
        values: &ItemValues,
        fill: &mut Fill,
    ) {
        let width = self.room.len();
        let requests = |item: ItemId| self.requests[usize::from(item) * width..][..width].as_flattened();
        // Taking an item out breaks no cap, and nor does adding one that has no caps and no increments.
        let is_uncapped = |item: ItemId| self.items[item].increments.is_empty() && self.items[item].caps.is_empty();
        loop {
            self.work += (supply.len() * fill.items.len()) as u64;
            let (mut best, mut best_gain) = (None, 0.0);
            for (slot, &(out, _)) in fill.items.iter().enumerate() {
                for &(item, left) in supply {
                    let gain = values[item] - values[out];
                    let mut lanes = requests(item).iter().zip(requests(out)).zip(self.room.as_flattened());
                    if gain > best_gain
                        && lanes.all(|((requests, freed), room)| *requests <= freed + room)
                        && bin.accepts.contains(item)
                        && is_uncapped(item)
                        && !fill.items.contains(&(item, left))
                    {
                        (best, best_gain) = (Some((slot, item)), gain);
                    }
                }
            }
            let Some((slot, item)) = best else { return };
            let lanes = self.room.as_flattened_mut().iter_mut().zip(requests(fill.items[slot].0)).zip(requests(item));
            lanes.for_each(|((room, freed), requests)| *room += freed - requests);
            fill.items[slot].1 -= 1;
            fill.items.retain(|&(_, count)| count > 0);
            add_to(&mut fill.items, item, 1);
            fill.value += best_gain;
        }
    }

    /// Whether the caps let all of `contents` share a node.
    pub(super) fn may_share(&mut self, contents: &[(ItemId, u32)]) -> bool {
        self.counters.clear();
        contents.iter().all(|&(item, count)| {
            let allowed = self.counters.allowed_items(&self.items[item]) >= count;
            self.counters.add(&self.items[item], count);
            allowed
        })
    }

    /// Drops the candidates that no longer fit, and finds the best of the others.
    fn densest(&mut self) -> Option<usize> {
        self.work += self.candidates.len() as u64 + STEP_WORK;
        let (room, width) = (self.room[0], self.room.len());
        let first_scarcity = scarcity(&room, &self.weights[0]);
        let (mut best, mut best_density, mut kept) = (0, -1.0, 0);
        for index in 0..self.candidates.len() {
            let candidate = self.candidates[index];
            let (mut fits, mut size) = measure(&candidate.requests, &room, &first_scarcity);
            for block in 1..width {
                let (requests, room) = (&self.requests[usize::from(candidate.item) * width + block], &self.room[block]);
                let (also_fits, more) = measure(requests, room, &scarcity(room, &self.weights[block]));
                (fits, size) = (fits && also_fits, size + more);
            }
            let density = if fits { candidate.value_squared / (size + f64::MIN_POSITIVE) } else { -1.0 };
            if density > best_density {
                (best, best_density) = (kept, density);
            }
            self.candidates[kept] = candidate;
            kept += usize::from(fits);
        }
        self.candidates.truncate(kept);
        (kept > 0).then_some(best)
    }
}

fn scarcity(room: &ResourceBlock, weights: &ResourceBlock) -> ResourceBlock {
    std::array::from_fn(|lane| weights[lane] / room[lane].max(0.5))
}

/// Whether `requests` fits in `room`, and the sum of the squares of its shares of it.
fn measure(requests: &ResourceBlock, room: &ResourceBlock, scarcity: &ResourceBlock) -> (bool, f64) {
    let fits =
        (requests[0] <= room[0]) & (requests[1] <= room[1]) & (requests[2] <= room[2]) & (requests[3] <= room[3]);
    let [a, b, c, d] =
        [requests[0] * scarcity[0], requests[1] * scarcity[1], requests[2] * scarcity[2], requests[3] * scarcity[3]];
    (fits, (a * a + c * c) + (b * b + d * d))
}
