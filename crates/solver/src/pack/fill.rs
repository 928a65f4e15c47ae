//! Filling one bin. Nearly all of a solve's time is spent here.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::Item;
use super::market::{Bin, Market};
use crate::amounts::Amounts;
use crate::counts::add_to;

/// What one step of a fill costs besides its looks at the items, in such looks.
const STEP_WORK: u64 = 12;

/// The contents of one node.
#[derive(Clone, Debug, Default)]
pub(super) struct Fill {
    pub(super) items: Vec<(usize, u32)>,
    /// The sum of their values.
    pub(super) worth: f64,
}

/// A node's local tallies while it is filled.
#[derive(Debug)]
struct Marks {
    /// By tally, its count and the lowest cap of the items present.
    levels: Vec<(u32, u32)>,
    touched: Vec<usize>,
}

impl Marks {
    const CLEAR: (u32, u32) = (0, u32::MAX);

    /// How many more of `item` the caps allow, its own and those of the items present.
    fn allowance(&self, item: &Item) -> u32 {
        let of_others = item.marks.iter().map(|&(tally, mark)| {
            let (count, cap) = self.levels[tally];
            cap.saturating_sub(count) / mark
        });
        let own = item.caps.iter().map(|&(tally, cap)| {
            let spare = cap.checked_sub(self.levels[tally].0);
            spare.map_or(0, |spare| spare.checked_div(item.mark(tally)).unwrap_or(u32::MAX))
        });
        of_others.chain(own).min().unwrap_or(u32::MAX)
    }

    fn add(&mut self, item: &Item, count: u32) {
        for &(tally, mark) in &item.marks {
            self.levels[tally].0 += mark * count;
            self.touched.push(tally);
        }
        for &(tally, cap) in &item.caps {
            self.levels[tally].1 = self.levels[tally].1.min(cap);
            self.touched.push(tally);
        }
    }

    fn clear(&mut self) {
        self.touched.drain(..).for_each(|tally| self.levels[tally] = Self::CLEAR);
    }
}

/// Resources are handled four at a time, which the compiler turns into vector instructions.
const LANES: usize = 4;
/// A float holds every amount that a node can have exactly.
type Block = [f64; LANES];

fn blocks(amounts: &Amounts) -> impl Iterator<Item = Block> {
    let block = move |first: usize| std::array::from_fn(|lane| amounts.get(first + lane).map_or(0.0, |&it| it as f64));
    (0..amounts.len().max(1)).step_by(LANES).map(block)
}

/// An item that may still go in.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    /// Its first block of needs, which is nearly always its only one.
    need: Block,
    /// The square of its value, since sizes are squares too.
    merit: f64,
    item: u32,
    left: u32,
}

/// Fills bins, and counts the work that it does.
#[derive(Debug)]
pub(super) struct Filler<'a> {
    items: &'a [Item],
    /// The items' needs, end to end.
    needs: Vec<Block>,
    candidates: Vec<Candidate>,
    room: Vec<Block>,
    /// How much each resource counts when an item is measured.
    emphasis: Vec<Block>,
    marks: Marks,
    /// How many times an item or a bin has been looked at.
    pub(super) work: u64,
}

impl<'a> Filler<'a> {
    pub(super) fn new(market: &Market<'a>) -> Self {
        let needs = market.items.iter().flat_map(|item| blocks(&item.need)).collect();
        let marks = Marks { levels: vec![Marks::CLEAR; market.survey.rulebook.tallies.len()], touched: Vec::new() };
        let emphasis = vec![[1.0; LANES]; market.survey.resources.len().div_ceil(LANES).max(1)];
        Self { items: market.items, emphasis, needs, candidates: Vec::new(), room: Vec::new(), marks, work: 0 }
    }

    /// Weighs the resources anew by chance, each by a factor of up to `1 + spread`, so that the next fills differ.
    pub(super) fn shake(&mut self, spread: f64, rng: &mut ChaCha8Rng) {
        for emphasis in self.emphasis.as_flattened_mut() {
            let chance: f64 = rng.random();
            *emphasis = 1.0 + spread * chance * chance;
        }
    }

    /// Fills `bin` from `stock`, always with the item that gives the most value for the room that is left.
    ///
    /// Each step takes half of what would fit. A resource grows dearer as it runs out, which turns the next step to
    /// items that use the others, so that all run out together.
    pub(super) fn fill(&mut self, bin: &Bin, stock: impl Iterator<Item = (usize, u32)>, values: &[f64]) -> Fill {
        self.room.clear();
        self.room.extend(blocks(&bin.room));
        let width = self.room.len();
        self.candidates.clear();
        for (item, left) in stock {
            self.work += 1;
            if left > 0 && bin.takes.contains(item) {
                let (need, merit) = (self.needs[item * width], values[item] * values[item]);
                self.candidates.push(Candidate { need, merit, item: item as u32, left });
            }
        }
        self.marks.clear();
        let mut fill = Fill { items: Vec::with_capacity(8), worth: 0.0 };
        while let Some(best) = self.densest() {
            let (item, left) = (self.candidates[best].item as usize, self.candidates[best].left);
            let (need, room) = (self.needs[item * width..][..width].as_flattened(), self.room.as_flattened_mut());
            let fitting = need.iter().zip(&*room).map(|(need, room)| room / need).fold(f64::INFINITY, f64::min);
            let allowed = left.min(self.marks.allowance(&self.items[item]));
            let count = (fitting as u32 / 2).max(1).min(allowed);
            if count == allowed {
                self.candidates.swap_remove(best);
            } else {
                self.candidates[best].left -= count;
            }
            if count > 0 {
                room.iter_mut().zip(need).for_each(|(room, need)| *room -= need * f64::from(count));
                self.marks.add(&self.items[item], count);
                add_to(&mut fill.items, item, count);
                fill.worth += values[item] * f64::from(count);
            }
            if !self.items[item].caps.is_empty() && count == 0 {
                // What has shut this item out has often shut out many.
                self.candidates.retain(|other| self.marks.allowance(&self.items[other.item as usize]) > 0);
            }
        }
        fill
    }

    /// Improves the latest fill by swapping one item at a time for a more valuable one, which greed for density misses.
    pub(super) fn polish(&mut self, bin: &Bin, stock: &[(usize, u32)], values: &[f64], fill: &mut Fill) {
        let width = self.room.len();
        let need = |item: usize| self.needs[item * width..][..width].as_flattened();
        // Taking an item out breaks no cap, and nor does putting in one that has nothing to do with caps.
        let is_plain = |item: usize| self.items[item].marks.is_empty() && self.items[item].caps.is_empty();
        loop {
            self.work += (stock.len() * fill.items.len()) as u64;
            let mut best = (0.0, 0, 0);
            for (slot, &(out, _)) in fill.items.iter().enumerate() {
                for &(item, left) in stock {
                    let gain = values[item] - values[out];
                    let mut lanes = need(item).iter().zip(need(out)).zip(self.room.as_flattened());
                    if gain > best.0
                        && lanes.all(|((need, freed), room)| *need <= freed + room)
                        && bin.takes.contains(item)
                        && is_plain(item)
                        && !fill.items.contains(&(item, left))
                    {
                        best = (gain, slot, item);
                    }
                }
            }
            let (gain, slot, item) = best;
            if gain <= 0.0 {
                return;
            }
            let lanes = self.room.as_flattened_mut().iter_mut().zip(need(fill.items[slot].0)).zip(need(item));
            lanes.for_each(|((room, freed), need)| *room += freed - need);
            fill.items[slot].1 -= 1;
            fill.items.retain(|&(_, count)| count > 0);
            add_to(&mut fill.items, item, 1);
            fill.worth += gain;
        }
    }

    /// Whether the caps let all of `contents` share a node.
    pub(super) fn may_share(&mut self, contents: &[(usize, u32)]) -> bool {
        self.marks.clear();
        contents.iter().all(|&(item, count)| {
            let allowed = self.marks.allowance(&self.items[item]) >= count;
            self.marks.add(&self.items[item], count);
            allowed
        })
    }

    /// Drops the candidates that no longer fit, and finds the best of the others.
    fn densest(&mut self) -> Option<usize> {
        self.work += self.candidates.len() as u64 + STEP_WORK;
        let (room, width) = (self.room[0], self.room.len());
        let first_scarcity = scarcity(&room, &self.emphasis[0]);
        let (mut best, mut best_density, mut kept) = (0, -1.0, 0);
        for index in 0..self.candidates.len() {
            let candidate = self.candidates[index];
            let (mut fits, mut size) = measure(&candidate.need, &room, &first_scarcity);
            for block in 1..width {
                let (need, room) = (&self.needs[candidate.item as usize * width + block], &self.room[block]);
                let (also_fits, more) = measure(need, room, &scarcity(room, &self.emphasis[block]));
                (fits, size) = (fits && also_fits, size + more);
            }
            let density = if fits { candidate.merit / (size + f64::MIN_POSITIVE) } else { -1.0 };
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

fn scarcity(room: &Block, emphasis: &Block) -> Block {
    std::array::from_fn(|lane| emphasis[lane] / room[lane].max(0.5))
}

/// Whether `need` fits in `room`, and the sum of the squares of its shares of it.
fn measure(need: &Block, room: &Block, scarcity: &Block) -> (bool, f64) {
    let fits = (need[0] <= room[0]) & (need[1] <= room[1]) & (need[2] <= room[2]) & (need[3] <= room[3]);
    let [a, b, c, d] = [need[0] * scarcity[0], need[1] * scarcity[1], need[2] * scarcity[2], need[3] * scarcity[3]];
    (fits, (a * a + c * c) + (b * b + d * d))
}
