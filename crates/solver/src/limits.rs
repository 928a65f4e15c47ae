//! What a node uses of the pools' limits, and what is left of them.

use std::sync::Arc;

use typed_index_collections::TiVec;

use crate::ids::LimitId;

/// How much one node uses of each limit that it uses at all. Those are few, however many pools there are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LimitUse(Arc<Vec<(LimitId, i64)>>);

/// The unused part of each limit. None is below zero, so an overdrawn one stops only the nodes that use it.
#[derive(Clone, Debug)]
pub(crate) struct LimitsLeft(TiVec<LimitId, i64>);

impl LimitUse {
    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// The first limit that has too little `left` for it.
    pub(crate) fn broken_limit(&self, left: &LimitsLeft) -> Option<LimitId> {
        self.0.iter().find(|&&(limit, amount)| amount > left.0[limit]).map(|&(limit, _)| limit)
    }

    pub(crate) fn fits_in(&self, left: &LimitsLeft) -> bool {
        self.broken_limit(left).is_none()
    }

    /// Whether `other` uses as much of every limit.
    pub(crate) fn is_at_most(&self, other: &Self) -> bool {
        self.0.iter().all(|&(limit, amount)| other.0.iter().any(|&(its, most)| its == limit && amount <= most))
    }

    /// How many such nodes fit in what is `left`.
    pub(crate) fn times_in(&self, left: &LimitsLeft) -> u32 {
        let times = self.0.iter().map(|&(limit, amount)| left.0[limit] / amount).min();
        times.and_then(|times| u32::try_from(times).ok()).unwrap_or(u32::MAX)
    }

    /// The largest share that it takes of anything that is `left`.
    pub(crate) fn share_of(&self, left: &LimitsLeft) -> f64 {
        self.0.iter().map(|&(limit, amount)| amount as f64 / left.0[limit] as f64).fold(0.0, f64::max)
    }
}

impl FromIterator<(LimitId, i64)> for LimitUse {
    fn from_iter<T: IntoIterator<Item = (LimitId, i64)>>(amounts: T) -> Self {
        Self(Arc::new(amounts.into_iter().filter(|&(_, amount)| amount > 0).collect()))
    }
}

impl LimitsLeft {
    /// Whether there are no limits.
    pub(crate) fn is_unlimited(&self) -> bool {
        self.0.is_empty()
    }

    /// Half of each.
    pub(crate) fn halved(&self) -> Self {
        self.0.iter().map(|left| left / 2).collect()
    }

    /// Gives back what `times` nodes have `used`.
    pub(crate) fn add(&mut self, used: &LimitUse, times: u32) {
        self.add_scaled(used, times.into());
    }

    /// Takes what `times` nodes use.
    pub(crate) fn subtract(&mut self, used: &LimitUse, times: u32) {
        self.add_scaled(used, -i64::from(times));
    }

    /// The same, and says whether there was enough.
    pub(crate) fn take(&mut self, used: &LimitUse, times: u32) -> bool {
        let fits = used.times_in(self) >= times;
        self.subtract(used, times);
        fits
    }

    fn add_scaled(&mut self, used: &LimitUse, times: i64) {
        for &(limit, amount) in used.0.iter() {
            self.0[limit] = self.0[limit].saturating_add(amount.saturating_mul(times)).max(0);
        }
    }
}

impl FromIterator<i64> for LimitsLeft {
    fn from_iter<T: IntoIterator<Item = i64>>(amounts: T) -> Self {
        Self(amounts.into_iter().map(|amount| amount.max(0)).collect())
    }
}
