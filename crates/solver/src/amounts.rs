//! Resources as plain vectors.

use derive_more::Deref;
use tenon_model::{Resource, Resources};

/// An amount of each thing in some list, such as the resources that the pending pods request. Never below zero.
#[derive(Clone, Debug, Default, Deref, PartialEq, Eq, Hash)]
pub(crate) struct Amounts(Vec<i64>);

impl Amounts {
    /// None of each of `len` things.
    pub(crate) fn zero(len: usize) -> Self {
        Self(vec![0; len])
    }

    /// How much `all` has of each of `listed`.
    pub(crate) fn of(listed: &[Resource], all: &Resources) -> Self {
        listed.iter().map(|resource| all.get(resource)).collect()
    }

    /// Whether `room` has as much of everything.
    pub(crate) fn fits_in(&self, room: &Self) -> bool {
        self.iter().zip(room.iter()).all(|(need, room)| need <= room)
    }

    /// How many whole times this fits in `room`.
    pub(crate) fn times_in(&self, room: &Self) -> u32 {
        let times = self.iter().zip(room.iter()).filter_map(|(&need, &room)| room.checked_div(need)).min();
        times.and_then(|times| u32::try_from(times).ok()).unwrap_or(u32::MAX)
    }

    /// The largest share that this takes of anything in `room`.
    pub(crate) fn share_of(&self, room: &Self) -> f64 {
        let needed = self.iter().zip(room.iter()).filter(|&(&need, _)| need > 0);
        needed.map(|(&need, &room)| need as f64 / room as f64).fold(0.0, f64::max)
    }

    /// Adds `other`, so many times.
    pub(crate) fn add(&mut self, other: &Self, times: u32) {
        self.shift(other, times.into());
    }

    /// Takes away `other`, so many times.
    pub(crate) fn take(&mut self, other: &Self, times: u32) {
        self.shift(other, -i64::from(times));
    }

    /// The smaller amount of each thing.
    pub(crate) fn at_most(&self, other: &Self) -> Self {
        self.iter().zip(other.iter()).map(|(&ours, &theirs)| ours.min(theirs)).collect()
    }

    fn shift(&mut self, other: &Self, times: i64) {
        for (ours, theirs) in self.0.iter_mut().zip(other.iter()) {
            *ours = ours.saturating_add(theirs.saturating_mul(times)).max(0);
        }
    }
}

impl FromIterator<i64> for Amounts {
    /// What is overdrawn counts as zero, which stops exactly those who ask for some of it.
    fn from_iter<I: IntoIterator<Item = i64>>(amounts: I) -> Self {
        Self(amounts.into_iter().map(|amount| amount.max(0)).collect())
    }
}
