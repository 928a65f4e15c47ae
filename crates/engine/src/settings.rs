//! How a daemon is set up.

use std::sync::Arc;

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
    /// Where it shows its health and metrics.
    pub monitor: Arc<Monitor>,
}
