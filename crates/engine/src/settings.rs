//! How a daemon is set up.

use std::sync::Arc;
use std::time::Duration;

use tenon_model::{Key, Name};

use crate::{Clock, Monitor};

/// What a daemon needs besides its cluster and its cloud.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Its name in the lease, which no other running daemon may have.
    pub identity: Name,
    /// The source of all its randomness. It must differ from run to run, or client tokens would repeat.
    pub seed: u64,
    /// Its clock.
    pub clock: Clock,
    /// Its own pod, which it evicts last.
    pub own_pod: Option<Key>,
    /// It logs and counts what it would do, and writes nothing.
    pub dry_run: bool,
    /// How often it decides, and reads the cluster's cost, at most.
    pub intervals: Intervals,
    /// Where it shows its health and metrics.
    pub monitor: Arc<Monitor>,
}

/// The least time from one run of recurring work to the next. The default is that of a real daemon.
#[derive(Clone, Copy, Debug)]
pub struct Intervals {
    /// Between passes, so that one pass sees many of the last one's results.
    pub pass: Duration,
    /// Between disruption scans.
    pub scan: Duration,
    /// The same, if nothing has changed since the last.
    pub idle_scan: Duration,
    /// Between the readings for the cost history.
    pub reading: Duration,
}

impl Default for Intervals {
    fn default() -> Self {
        Self {
            pass: Duration::from_millis(20),
            scan: Duration::from_secs(5),
            idle_scan: Duration::from_secs(5),
            reading: Duration::from_mins(1),
        }
    }
}
