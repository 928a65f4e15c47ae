//! The engine's one source of time.

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

/// Tells the time, and waits for it.
#[derive(Clone, Debug)]
pub enum Clock {
    /// The machine's clock.
    System,
    /// tokio's clock, which a simulation pauses and advances.
    Virtual {
        /// The time at `origin`. Whoever changes it makes the clock jump.
        start: watch::Receiver<Timestamp>,
        /// An instant at which the time was `start`.
        origin: Instant,
    },
}

impl Clock {
    /// A virtual clock that shows `start` now, and never jumps.
    pub fn starting_at(start: Timestamp) -> Self {
        Self::Virtual { start: watch::channel(start).1, origin: Instant::now() }
    }

    /// The time.
    pub fn now(&self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            Self::Virtual { start, origin } => *start.borrow() + origin.elapsed(),
        }
    }

    /// Returns at `time`, or at once if that has passed.
    pub async fn sleep_until(&self, time: Timestamp) {
        tokio::time::sleep(time.duration_since(self.now()).try_into().unwrap_or_default()).await;
    }
}
