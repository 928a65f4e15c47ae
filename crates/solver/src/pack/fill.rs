//! Filling one bin. Nearly all of a solve's time is spent here.

use super::Item;
use super::bins::{Bin, Market};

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

/// Fills bins, and counts the work that it does.
#[derive(Debug)]
pub(super) struct Filler<'a> {
    items: &'a [Item],
    /// The items' needs, end to end. A float holds every amount that a node can have exactly.
    needs: Vec<f64>,
    /// The items that may still go in, each with how many are left.
    candidates: Vec<(usize, u32)>,
    room: Vec<f64>,
    scarcity: Vec<f64>,
    marks: Marks,
    /// How many times an item or a bin has been looked at.
    pub(super) work: u64,
}

impl<'a> Filler<'a> {
    pub(super) fn new(market: &Market<'a>) -> Self {
        let needs = market.items.iter().flat_map(|item| item.need.iter().map(|&need| need as f64)).collect();
        let marks = Marks { levels: vec![Marks::CLEAR; market.survey.rulebook.tallies.len()], touched: Vec::new() };
        let (candidates, room, scarcity) = Default::default();
        Self { items: market.items, needs, candidates, room, scarcity, marks, work: 0 }
    }

    /// Fills `bin` from `stock`, always with the item that gives the most value for the room that is left.
    ///
    /// Each step takes half of what would fit. A resource grows dearer as it runs out, which turns the next step to
    /// items that use the others, so that all run out together.
    pub(super) fn fill(&mut self, bin: &Bin, stock: impl Iterator<Item = (usize, u32)>, values: &[f64]) -> Fill {
        self.candidates.clear();
        self.candidates.extend(stock.filter(|&(item, left)| left > 0 && bin.takes.contains(item)));
        self.room.clear();
        self.room.extend(bin.room.iter().map(|&room| room as f64));
        self.marks.clear();
        let mut fill = Fill::default();
        while let Some(best) = self.densest(values) {
            let (item, left) = self.candidates[best];
            let need = &self.needs[item * self.room.len()..][..self.room.len()];
            let fitting = need.iter().zip(&self.room).map(|(need, room)| room / need).fold(f64::INFINITY, f64::min);
            let allowed = left.min(self.marks.allowance(&self.items[item]));
            let count = (fitting as u32 / 2).max(1).min(allowed);
            if count == allowed {
                self.candidates.swap_remove(best);
            } else {
                self.candidates[best].1 -= count;
            }
            if count > 0 {
                self.room.iter_mut().zip(need).for_each(|(room, need)| *room -= need * f64::from(count));
                self.marks.add(&self.items[item], count);
                crate::draft::add_to(&mut fill.items, item, count);
                fill.worth += values[item] * f64::from(count);
            }
        }
        fill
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
    fn densest(&mut self, values: &[f64]) -> Option<usize> {
        let width = self.room.len();
        self.scarcity.clear();
        self.scarcity.extend(self.room.iter().map(|room| 1.0 / room.max(0.5)));
        self.work += self.candidates.len() as u64 + 4;
        let (mut best, mut best_worth, mut best_size) = (None, -1.0, 1.0);
        let mut kept = 0;
        for index in 0..self.candidates.len() {
            let candidate @ (item, _) = self.candidates[index];
            let (mut size, mut fits) = (0.0, true);
            for ((need, room), scarcity) in
                self.needs[item * width..][..width].iter().zip(&self.room).zip(&self.scarcity)
            {
                fits &= need <= room;
                size += (need * scarcity) * (need * scarcity);
            }
            // Value over the length of the item's shares of the room, compared without a root or a division.
            let worth = values[item] * values[item];
            if fits && (worth * best_size > best_worth * size || best.is_none()) {
                (best, best_worth, best_size) = (Some(kept), worth, size);
            }
            self.candidates[kept] = candidate;
            kept += usize::from(fits);
        }
        self.candidates.truncate(kept);
        best
    }
}
