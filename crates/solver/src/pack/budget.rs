//! How much work each effort allows.

use super::market::Market;
use crate::Effort;

/// Each stage ends when its work or its rounds run out. Work is counted in looks at an item, so that it is the same on
/// every machine.
pub(super) struct Budget {
    /// How many searches are made, each with its own seed and all of the budget below.
    pub(super) searches: u64,
    /// The work and the rounds of finding the first values.
    pub(super) relaxing: usize,
    pub(super) relaxing_rounds: usize,
    /// The work and the rounds of correcting them.
    pub(super) passing: u64,
    pub(super) passes: usize,
    /// The work of the linear program, and the most items that it is tried on.
    pub(super) bulk: u64,
    pub(super) bulk_items: usize,
    /// The work and the rounds of repacking.
    pub(super) repacking: u64,
    pub(super) repackings: usize,
}

impl Budget {
    /// The rounds grow with the problem, so that a small one stays cheap, and the work bounds a large one.
    pub(super) fn of(market: &Market, effort: Effort) -> Self {
        let items = market.demand.len();
        let pods: usize = market.demand.iter().map(|&(_, count)| count as usize).sum();
        let scale = (pods as u64 / 10_000).clamp(1, 4);
        // A search of a small problem is soon stuck, and a fresh start does more than going on.
        let searches = (4096 / pods as u64).clamp(2, 16);
        match effort {
            Effort::Fast => Self {
                searches: 1,
                relaxing: 800_000 * scale as usize,
                relaxing_rounds: (6 * items).min(96),
                passing: 2_000_000 * scale,
                passes: items.min(24),
                bulk: 3_000_000,
                bulk_items: 128,
                repacking: 2_000_000 * scale,
                repackings: items.min(40) * pods.min(20 * items) / 2,
            },
            Effort::Thorough => Self {
                searches,
                relaxing: 10_000_000,
                relaxing_rounds: 600,
                passing: 60_000_000 / searches,
                passes: 20 * items,
                bulk: 100_000_000 / searches,
                bulk_items: 256,
                repacking: 300_000_000 / searches,
                repackings: 10 * items * pods,
            },
        }
    }
}
