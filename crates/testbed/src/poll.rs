//! Waiting for real programs, with a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// How long anything may take. It is long because the machine may be busy, and only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(120);

const INTERVAL: Duration = Duration::from_millis(250);

/// Waits until `holds`, for at most [`PATIENCE`].
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    within(PATIENCE, what, async || holds().await.then_some(())).await;
}

/// Waits until `probe` finds something, for at most `limit`.
pub async fn within<T>(limit: Duration, what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => sleep(INTERVAL).await,
            }
        }
    };
    timeout(limit, polling).await.unwrap_or_else(|_| panic!("timed out after {limit:?}, waiting until {what}"))
}

/// Checks that `holds` stays true for all of `period`.
pub async fn throughout(period: Duration, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < period {
        assert!(holds().await, "after {:?} it is no longer true that {what}", start.elapsed());
        sleep(INTERVAL).await;
    }
}
