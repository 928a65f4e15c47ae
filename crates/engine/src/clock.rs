//! The engine's one source of time.

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;
use tokio::time::Instant;

/// Smaller steps than this are within every margin.
const JUMP: SignedDuration = SignedDuration::from_secs(5);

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

/// Compares a clock with the monotonic one, which is never set and does not count a suspension.
pub(crate) struct JumpDetector {
    clock: Clock,
    last_look: (Timestamp, Instant),
}

impl JumpDetector {
    pub(crate) fn of(clock: &Clock) -> Self {
        Self { clock: clock.clone(), last_look: (clock.now(), Instant::now()) }
    }

    /// Whether the clock has jumped since this was last asked.
    pub(crate) fn has_jumped(&mut self) -> bool {
        let (now, instant) = (self.clock.now(), Instant::now());
        let (then, earlier) = std::mem::replace(&mut self.last_look, (now, instant));
        now.duration_since(then + (instant - earlier)).abs() > JUMP
    }
}
