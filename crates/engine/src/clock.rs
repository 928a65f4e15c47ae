//! The engine's one source of time.

use jiff::Timestamp;
use tokio::time::Instant;

/// Tells the time, and waits for it.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The machine's clock.
    System,
    /// tokio's clock, which a simulation pauses and advances.
    Virtual {
        /// The time at `origin`.
        start: Timestamp,
        /// When the clock was made.
        origin: Instant,
    },
}

impl Clock {
    /// A virtual clock that shows `start` now.
    pub fn starting_at(start: Timestamp) -> Self {
        Self::Virtual { start, origin: Instant::now() }
    }

    /// The time.
    pub fn now(self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            Self::Virtual { start, origin } => start + origin.elapsed(),
        }
    }

    /// Returns at `time`, or at once if that has passed.
    pub async fn sleep_until(self, time: Timestamp) {
        tokio::time::sleep(time.duration_since(self.now()).try_into().unwrap_or_default()).await;
    }
}
