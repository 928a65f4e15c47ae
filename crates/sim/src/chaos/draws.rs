//! Random draws.

use std::ops::RangeInclusive;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

/// The source of all that a generator draws.
pub(super) struct Draws {
    pub(super) rng: ChaCha8Rng,
}

impl Draws {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    /// A second source, whose draws leave the rest of the seed as it is.
    pub(super) fn fork(&self) -> Self {
        let mut rng = ChaCha8Rng::from_seed(self.rng.get_seed());
        rng.set_stream(self.rng.get_stream() + 1);
        Self { rng }
    }

    pub(super) fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    /// True with a probability of `percent` percent.
    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.rng.random_ratio(percent, 100)
    }

    /// `value`, with a probability of `percent` percent.
    pub(super) fn maybe<T>(&mut self, percent: u32, value: T) -> Option<T> {
        self.chance(percent).then_some(value)
    }

    /// One of `choices`, with a probability of `percent` percent.
    pub(super) fn maybe_one_of<T: Clone>(&mut self, percent: u32, choices: &[T]) -> Option<T> {
        self.chance(percent).then(|| self.one_of(choices))
    }

    pub(super) fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.rng.random_range(range)
    }

    /// A length of time of up to `most` seconds.
    pub(super) fn seconds(&mut self, most: u32) -> String {
        format!("{}s", self.number(1..=most))
    }
}
