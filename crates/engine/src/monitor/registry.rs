//! Registering metrics under tenon's prefix.

use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};

/// A metric with `N` labels.
pub(super) type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub(super) fn registry() -> Registry {
    Registry::with_prefix("tenon")
}

/// Adds `metric` to `registry`, and returns a handle to it.
pub(super) fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
