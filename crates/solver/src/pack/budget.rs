//! How much work each effort allows.

use super::bins::Bins;
use crate::problem::Effort;

/// Each stage ends when its work or its rounds run out. One unit of work is one look at an item, so that the result is
/// the same on every machine.
pub(super) struct WorkBudget {
    /// How many searches are made, each with its own seed and all of the budget below.
    pub(super) searches: u64,
    /// The work and the rounds of finding the first values.
    pub(super) relax_work: usize,
    pub(super) relax_rounds: usize,
    /// The work and the rounds of correcting them.
    pub(super) pass_work: u64,
    pub(super) pass_rounds: usize,
    /// The work of the linear program, and the most items that it is tried on.
    pub(super) bulk_work: u64,
    pub(super) bulk_items: usize,
    /// The work and the rounds of repacking.
    pub(super) repack_work: u64,
    pub(super) repack_rounds: usize,
    /// The work of choosing the nodes that Commitments pay for.
    pub(super) committed_work: u64,
    /// The work of trying every packing.
    pub(super) exact_work: u64,
}

impl WorkBudget {
    /// The rounds grow with the problem, so that a small one stays cheap, and the work bounds a large one.
    pub(super) fn of(bins: &Bins, effort: Effort) -> Self {
        let items = bins.demand.len();
        let pods: usize = bins.demand.iter().map(|&(_, count)| count as usize).sum();
        let scale = (pods as u64 / 10_000).clamp(1, 4);
        // A search of a small problem soon stops improving, and a restart gains more than continuing.
        let searches = (4096 / pods as u64).clamp(2, 16);
        match effort {
            Effort::Fast => Self {
                searches: 1,
                relax_work: 800_000 * scale as usize,
                relax_rounds: (6 * items).min(96),
                pass_work: 2_000_000 * scale,
                pass_rounds: items.min(24),
                bulk_work: 6_000_000,
                bulk_items: 128,
                repack_work: 2_000_000 * scale,
                repack_rounds: items.min(40) * pods.min(20 * items) / 2,
                committed_work: 1_500_000 * scale,
                exact_work: 100_000,
            },
            Effort::Thorough => Self {
                searches,
                relax_work: 10_000_000,
                relax_rounds: 600,
                pass_work: 60_000_000 / searches,
                pass_rounds: 20 * items,
                bulk_work: 100_000_000 / searches,
                bulk_items: 256,
                repack_work: 300_000_000 / searches,
                repack_rounds: 10 * items * pods,
                committed_work: 100_000_000,
                exact_work: 50_000_000,
            },
        }
    }
}
