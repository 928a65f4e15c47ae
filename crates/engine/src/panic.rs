//! What a panic in a task does.

use tokio::task::JoinError;

/// A task that has panicked ends the daemon. A restart loses nothing, and a daemon without one of its tasks might.
pub(crate) fn resume_panic<T>(ended: Result<T, JoinError>) -> T {
    ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
