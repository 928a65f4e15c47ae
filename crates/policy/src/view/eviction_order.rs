//! The order of evictions, which a drain keeps and the check of a move relies on.
//!
//! Evictions that are sent together reach the scheduler in any order, and small pods would split up the room that large
//! ones need. So a consolidation evicts in rounds, the largest pods first. Nothing is known of the order within one.

use std::cmp::Reverse;

use jiff::SignedDuration;
use rand::Rng;
use rand::seq::SliceRandom;
use tenon_model::{Resource, Shape};

const ROUND_LENGTH: SignedDuration = SignedDuration::from_millis(250);
/// A pod of this size, in millicores, is in the first round.
const LARGEST_POD: f64 = 256_000.0;
/// How many rounds later a pod is evicted than one of twice its size.
const ROUNDS_PER_HALVING: f64 = 3.0;
const LAST_ROUND: i32 = 36;
/// The priority of `system-cluster-critical`.
const CRITICAL: i32 = 2_000_000_000;

/// An order in which evicted pods' successors may reach the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// Round by round, and at random within each.
    InRounds,
    /// The same, but the smallest first within each, which is the most likely to leave a pod without room.
    InRoundsSmallestFirst,
    Any,
}

impl Order {
    pub(super) fn arrange(self, pods: &mut [&Shape], rng: &mut impl Rng) {
        pods.shuffle(rng);
        match self {
            Self::InRounds => pods.sort_by_key(|shape| round(shape)),
            Self::InRoundsSmallestFirst => pods.sort_by_key(|shape| (round(shape), size(shape))),
            Self::Any => {}
        }
    }
}

/// Large pods are evicted first, while there is still the most room for them.
pub(crate) fn eviction_order(shape: &Shape) -> Reverse<i64> {
    Reverse(size(shape))
}

/// How long after the start of its drain a consolidation evicts a pod of `shape`.
pub(crate) fn eviction_delay(shape: &Shape) -> SignedDuration {
    ROUND_LENGTH * round(shape)
}

/// Whether a pod of `shape` is evicted only once the ordinary pods of its node are gone, whatever its size.
pub(crate) fn is_critical(shape: &Shape) -> bool {
    shape.priority >= CRITICAL
}

fn round(shape: &Shape) -> i32 {
    let halvings = (LARGEST_POD / size(shape).max(1) as f64).log2();
    ((halvings * ROUNDS_PER_HALVING) as i32).clamp(0, LAST_ROUND)
}

/// In millicores. A core weighs as much as 4 GiB, as on general-purpose instances.
fn size(shape: &Shape) -> i64 {
    shape.requests.get(&Resource::Cpu).saturating_add(shape.requests.get(&Resource::Memory) >> 22)
}

#[cfg(test)]
mod tests {
    use tenon_model::fixture::pod;

    use super::*;

    #[test]
    fn a_pod_of_half_the_size_is_evicted_later_from_the_largest_pods_to_the_smallest() {
        let requests = ["cpu=512", "cpu=96", "cpu=48", "cpu=1 memory=4Gi", "cpu=1", "cpu=1m"];
        let delays = requests.map(|requests| eviction_delay(&pod("web", requests).into()).as_millis());
        assert_eq!(delays, [0, 1000, 1750, 5000, 6000, 9000]);
    }
}
