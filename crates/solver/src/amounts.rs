//! Resources as plain vectors.

use derive_more::Deref;
use tenon_model::{Resource, Resources};
use typed_index_collections::{TiSlice, TiVec};

use crate::ids::ResourceId;

/// An amount of each resource that the pending pods request. No amount is below zero.
#[derive(Clone, Debug, Deref, PartialEq, Eq, Hash)]
pub(crate) struct Amounts(TiVec<ResourceId, i64>);

impl Amounts {
    /// How much `all` has of each of `listed`.
    pub(crate) fn of(listed: &TiSlice<ResourceId, Resource>, all: &Resources) -> Self {
        listed.iter().map(|resource| all.get(resource)).collect()
    }

    /// `len` zeros.
    pub(crate) fn zero(len: usize) -> Self {
        Self(vec![0; len].into())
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

    /// The sum of the amounts, each times its weight.
    pub(crate) fn weighted(&self, weights: &[f64]) -> f64 {
        self.iter().zip(weights).map(|(&amount, weight)| amount as f64 * weight).sum()
    }

    /// Adds `times` copies of `other`.
    pub(crate) fn add(&mut self, other: &Self, times: u32) {
        self.add_scaled(other, times.into());
    }

    /// Subtracts `times` copies of `other`.
    pub(crate) fn subtract(&mut self, other: &Self, times: u32) {
        self.add_scaled(other, -i64::from(times));
    }

    /// Becomes the smaller of each pair of amounts.
    pub(crate) fn set_to_least(&mut self, one: &Self, other: &Self) {
        for (least, (&one, &other)) in self.0.iter_mut().zip(one.iter().zip(other.iter())) {
            *least = one.min(other);
        }
    }

    /// Lowers each amount that is above that of `other`.
    pub(crate) fn lower_to(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.iter()).for_each(|(ours, &theirs)| *ours = theirs.min(*ours));
    }

    /// The larger of each pair of amounts.
    pub(crate) fn at_least(&self, other: &Self) -> Self {
        self.iter().zip(other.iter()).map(|(&ours, &theirs)| ours.max(theirs)).collect()
    }

    fn add_scaled(&mut self, other: &Self, times: i64) {
        for (ours, theirs) in self.0.iter_mut().zip(other.iter()) {
            *ours = ours.saturating_add(theirs.saturating_mul(times)).max(0);
        }
    }
}

impl FromIterator<i64> for Amounts {
    /// A negative amount becomes zero. As in the scheduler, an overcommitted resource blocks only pods that request it.
    fn from_iter<T: IntoIterator<Item = i64>>(amounts: T) -> Self {
        Self(amounts.into_iter().map(|amount| amount.max(0)).collect())
    }
}
