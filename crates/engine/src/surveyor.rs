//! Running the slow search beside the loop, on a copy of the snapshot.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rand::{Rng, RngExt};
use tenon_model::Snapshot;
use tenon_policy::{Survey, survey};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep};

use crate::Monitor;
use crate::daemon::rethrow;

/// The least time from one survey to the next,
const GAP: SignedDuration = SignedDuration::from_secs(5);
/// and the least in multiples of what the last one took, which keeps surveys to a small share of a core.
const REST_FACTOR: i32 = 10;
/// Virtual time stands still during a blocking task, so a result that is delivered after a wait comes at the same
/// moment in every simulation.
const DELIVERY: Duration = Duration::from_millis(100);

pub(crate) struct Surveyor {
    running: JoinSet<(Survey, Timestamp)>,
    changed: bool,
    not_before: Timestamp,
    /// When the last survey asked to be repeated.
    wake: Option<Timestamp>,
    monitor: Arc<Monitor>,
}

impl Surveyor {
    pub(crate) fn new(monitor: Arc<Monitor>) -> Self {
        Self { running: JoinSet::new(), changed: false, not_before: Timestamp::MIN, wake: None, monitor }
    }

    pub(crate) fn notice_change(&mut self) {
        self.changed = true;
    }

    /// Starts a survey if one is due, and otherwise returns when one will be.
    pub(crate) fn tend(&mut self, snapshot: &Snapshot, now: Timestamp, rng: &mut impl Rng) -> Option<Timestamp> {
        let wanted = if self.changed { now } else { self.wake? };
        let due = wanted.max(self.not_before);
        // A survey that did not see the last one's proposals under way would make them again.
        if !self.running.is_empty() || !snapshot.notes.proposals.is_empty() {
            return None;
        }
        if now < due {
            return Some(due);
        }
        self.changed = false;
        let (snapshot, seed) = (snapshot.clone(), rng.random());
        self.running.spawn(self.monitor.watchdog.watch(async move {
            let started = Instant::now();
            let search = spawn_blocking(move || survey(&snapshot, now, seed));
            sleep(DELIVERY).await;
            let found = rethrow(search.await);
            let took = SignedDuration::try_from(started.elapsed()).unwrap_or(GAP);
            (found, now + GAP.max(took * REST_FACTOR))
        }));
        None
    }

    /// The running survey's result. It can be cancelled without losing it.
    pub(crate) async fn next(&mut self) -> Survey {
        let Some(ended) = self.running.join_next().await else { return std::future::pending().await };
        let (survey, not_before) = rethrow(ended);
        (self.wake, self.not_before) = (survey.wake, not_before);
        // If the gate turns a proposal down, nothing changes, and the node still has to go.
        self.changed |= !survey.proposals.is_empty();
        survey
    }
}
