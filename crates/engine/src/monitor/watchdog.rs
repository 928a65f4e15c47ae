//! Noticing a task that never ends, which would hold up its object for good while the loop keeps turning.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

/// When each task began, the oldest first. A task owns its entry, so one that is aborted lets go of it too.
#[derive(Debug, Default)]
pub(crate) struct Watchdog(Mutex<VecDeque<Weak<Instant>>>);

impl Watchdog {
    /// `task`, timed from now until it ends or is dropped.
    pub(crate) fn watch<F: Future>(&self, task: F) -> impl Future<Output = F::Output> + use<F> {
        let began = Arc::new(Instant::now());
        self.running().push_back(Arc::downgrade(&began));
        task.inspect(move |_| drop(began))
    }

    /// For how long the oldest task has been running.
    pub(super) fn longest(&self) -> Duration {
        self.running().iter().find_map(Weak::upgrade).map_or(Duration::ZERO, |began| began.elapsed())
    }

    fn running(&self) -> MutexGuard<'_, VecDeque<Weak<Instant>>> {
        let mut tasks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.pop_front_if(|task| task.strong_count() == 0).is_some() {}
        tasks
    }
}
