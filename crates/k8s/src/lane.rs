//! Bounds on calls to the API server.

use std::time::Duration;

use tenon_engine::ClusterError;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::error::classify;

/// Calls of one sort. Each takes a connection, so only so many run at once, and a burst delays no other lane.
#[derive(Debug)]
pub(crate) struct Lane {
    slots: Semaphore,
    limit: Duration,
}

impl Lane {
    /// A lane for `width` calls at once, each of which may take `limit`, its wait included.
    pub(crate) fn new(width: usize, limit: Duration) -> Self {
        Self { slots: Semaphore::new(width), limit }
    }

    /// Makes `call` once there is room.
    pub(crate) async fn run<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, ClusterError> {
        let queued = async {
            let _slot = self.slots.acquire().await;
            call.await.map_err(classify)
        };
        let late = |_| ClusterError::Unavailable(format!("the API server did not answer in {:?}", self.limit));
        timeout(self.limit, queued).await.map_err(late)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_that_hangs_times_out_and_frees_its_slot() {
        let lane = Lane::new(1, Duration::from_secs(5));
        assert!(matches!(lane.run::<()>(std::future::pending()).await, Err(ClusterError::Unavailable(_))));
        assert_eq!(lane.run(async { Ok(7) }).await, Ok(7));
    }
}
