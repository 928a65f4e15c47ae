//! Keeping calls within AWS's request buckets, of which each action has its own.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use strum::IntoEnumIterator;
use tokio::time::Instant;

use crate::{ApiAction, ApiError};

/// The share of a bucket that housekeeping leaves to launches.
const RESERVE: f64 = 0.1;
/// The lowest share of its documented rate that throttling slows an action to.
const SLOWEST: f64 = 0.125;
/// The share of the documented rate that each answered call wins back.
const RECOVERY: f64 = 0.05;
/// Calls that were in flight together are throttled together, and slow an action down once.
const ONE_BURST: Duration = Duration::from_secs(1);

/// Who goes first when a bucket runs low.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Pods wait for it.
    Launch,
    /// Sweeps, refreshes and clean-up.
    Housekeeping,
}

/// A token bucket on tokio's clock.
#[derive(Debug)]
pub struct TokenBucket {
    size: f64,
    /// Tokens a second, as documented.
    refill: f64,
    /// The share of that rate which is in force.
    speed: f64,
    tokens: f64,
    counted: Instant,
    slowed: Option<Instant>,
}

impl TokenBucket {
    /// The full bucket of `action`. EC2's figures are the documented ones; the other services' are cautious.
    pub fn of(action: ApiAction) -> Self {
        use ApiAction::*;
        let (size, refill) = match action {
            CreateFleet | CreateLaunchTemplate | DeleteLaunchTemplate => (50.0, 5.0),
            TerminateInstances => (100.0, 5.0),
            DescribeCluster | GetParameters | GetProducts => (10.0, 5.0),
            _ => (100.0, 20.0),
        };
        Self { size, refill, speed: 1.0, tokens: size, counted: Instant::now(), slowed: None }
    }

    /// Takes a token, or says how long it is until there is one for a call of this priority.
    pub fn take(&mut self, priority: Priority) -> Result<(), Duration> {
        self.count();
        let reserve = if priority == Priority::Launch { 0.0 } else { self.size * RESERVE };
        let missing = reserve + 1.0 - self.tokens;
        if missing > 0.0 {
            return Err(Duration::from_millis((missing * 1000.0 / (self.refill * self.speed)).ceil() as u64));
        }
        self.tokens -= 1.0;
        Ok(())
    }

    fn count(&mut self) {
        let now = Instant::now();
        self.tokens = self.size.min(self.tokens + (now - self.counted).as_secs_f64() * self.refill * self.speed);
        self.counted = now;
    }

    /// The account's bucket is empty, so something else draws on it too.
    fn slow_down(&mut self) {
        self.count();
        self.tokens = 0.0;
        if self.slowed.is_none_or(|slowed| slowed.elapsed() >= ONE_BURST) {
            self.speed = SLOWEST.max(self.speed / 2.0);
            self.slowed = Some(Instant::now());
        }
    }

    fn speed_up(&mut self) {
        self.count();
        self.speed = (self.speed + RECOVERY).min(1.0);
    }
}

/// One action's bucket, and a first-come queue for each priority.
#[derive(Debug)]
struct RateLimiter {
    bucket: Mutex<TokenBucket>,
    queues: [tokio::sync::Mutex<()>; 2],
}

impl RateLimiter {
    fn bucket(&self) -> MutexGuard<'_, TokenBucket> {
        self.bucket.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn acquire(&self, priority: Priority) {
        let _first_in_line = self.queues[priority as usize].lock().await;
        loop {
            let Err(wait) = self.bucket().take(priority) else { return };
            tokio::time::sleep(wait).await;
        }
    }
}

/// A client's own copy of the account's request buckets.
#[derive(Debug)]
pub struct Pacer(BTreeMap<ApiAction, RateLimiter>);

impl Default for Pacer {
    fn default() -> Self {
        let limiter =
            |action: ApiAction| RateLimiter { bucket: Mutex::new(TokenBucket::of(action)), queues: Default::default() };
        Self(ApiAction::iter().map(|action| (action, limiter(action))).collect())
    }
}

impl Pacer {
    /// Makes `call` once the bucket of `action` allows it. If it is throttled all the same, that action slows down.
    pub async fn pace<T>(
        &self,
        action: ApiAction,
        priority: Priority,
        call: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let limiter = &self.0[&action];
        limiter.acquire(priority).await;
        let answer = call.await;
        match &answer {
            Ok(_) => limiter.bucket().speed_up(),
            Err(error) if error.is_throttling() => limiter.bucket().slow_down(),
            Err(_) => {}
        }
        answer
    }

    /// Slows `action` down, for throttling that came inside an answer.
    pub(crate) fn slow_down(&self, action: ApiAction) {
        self.0[&action].bucket().slow_down();
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::ApiAction::{CreateFleet, DescribeInstances};
    use super::Priority::{Housekeeping, Launch};
    use super::*;

    /// When the last of `calls` calls goes out, in tenths of a second from now.
    async fn last_of(pacer: &Pacer, calls: usize, action: ApiAction, priority: Priority) -> u128 {
        let start = Instant::now();
        join_all((0..calls).map(|_| pacer.pace(action, priority, async { Ok(()) }))).await;
        start.elapsed().as_millis() / 100
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_refill_rate() {
        let pacer = Pacer::default();
        assert_eq!(last_of(&pacer, 50, CreateFleet, Launch).await, 0);
        assert_eq!(last_of(&pacer, 50, CreateFleet, Launch).await, 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_launch_overtakes_a_queue_of_housekeeping() {
        let pacer = Pacer::default();
        let waits = tokio::join!(
            biased;
            last_of(&pacer, 290, DescribeInstances, Housekeeping),
            last_of(&pacer, 30, DescribeInstances, Launch),
        );
        assert_eq!(waits, (115, 10));
    }

    #[tokio::test(start_paused = true)]
    async fn throttling_halves_the_rate_of_that_action_alone_until_calls_succeed() {
        let pacer = Pacer::default();
        let throttled = || async {
            tokio::task::yield_now().await;
            Err::<(), _>(ApiError::new(CreateFleet, "RequestLimitExceeded", ""))
        };
        join_all((0..10).map(|_| pacer.pace(CreateFleet, Launch, throttled()))).await;
        assert_eq!(last_of(&pacer, 100, DescribeInstances, Launch).await, 0);
        assert_eq!(last_of(&pacer, 1, CreateFleet, Launch).await, 4);
        last_of(&pacer, 10, CreateFleet, Launch).await;
        assert!((19..=20).contains(&last_of(&pacer, 10, CreateFleet, Launch).await));
    }
}
