//! The scheduler's watches of pods and of nodes. They are separate, so it can see two changes in the wrong order.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::Change;

use super::lag::{WatchLags, Watched};

/// How late a change arrives without a fault.
const USUAL_LAG_MILLIS: RangeInclusive<i64> = 10..=150;

/// The changes that the scheduler has not seen yet.
#[derive(Debug)]
pub(crate) struct SchedulerInformers {
    pub(crate) lags: WatchLags,
    /// In order, each with the time at which it arrives.
    backlog: BTreeMap<Watched, VecDeque<(Timestamp, Change)>>,
    rng: ChaCha8Rng,
}

impl SchedulerInformers {
    pub(super) fn new(seed: u64) -> Self {
        Self { lags: WatchLags::default(), backlog: BTreeMap::new(), rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    /// Sends `change` if it is one of a pod or a node, and returns when it arrives.
    pub(super) fn send(&mut self, change: &Change, now: Timestamp) -> Option<Timestamp> {
        let kind = Some(Watched::of(change)).filter(|kind| matches!(kind, Watched::Pods | Watched::Nodes))?;
        let usual = SignedDuration::from_millis(self.rng.random_range(USUAL_LAG_MILLIS));
        let queue = self.backlog.entry(kind).or_default();
        let arrives = (now + usual.max(self.lags.delay(kind, now))).max(queue.back().map_or(now, |&(last, _)| last));
        queue.push_back((arrives, change.clone()));
        Some(arrives)
    }

    /// The next change that has arrived by `now`.
    pub(super) fn receive(&mut self, now: Timestamp) -> Option<Change> {
        let arrived = self.backlog.values_mut().find_map(|queue| queue.pop_front_if(|(arrives, _)| *arrives <= now));
        arrived.map(|(_, change)| change)
    }
}
