//! Delays that grow with each failure.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// How long a Provisioner, or a quota, is not tried after a failure.
pub(crate) const SCALE_UP: ExponentialBuilder = doubling(Duration::from_mins(5), Duration::from_mins(30));

/// How long a Provisioner's pods are not moved to save money, after moves that failed or did not pay.
pub(crate) const CONSOLIDATION: ExponentialBuilder =
    doubling(Duration::from_mins(5), Duration::from_hours(12)).with_factor(3.0);

/// How long a node is not drained again, after a PodDisruptionBudget has kept a pod on it.
pub(crate) const BLOCKED_DRAIN: ExponentialBuilder = doubling(Duration::from_mins(20), Duration::from_hours(24));

/// Delays that start at `first` and double up to `longest`, without end.
pub const fn doubling(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times()
}

/// The delay after so many failures in a row.
pub fn after(failures: u32, delays: ExponentialBuilder) -> Duration {
    // The count can come from a stored object, and every backoff has reached its cap long before 32.
    delays.build().take(failures.clamp(1, 32) as usize).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_up_backs_off_from_five_minutes_to_thirty() {
        let delays = [1, 2, 3, 4, 5, u32::MAX].map(|failures| after(failures, SCALE_UP));
        assert_eq!(delays, [5, 10, 20, 30, 30, 30].map(Duration::from_mins));
    }
}
