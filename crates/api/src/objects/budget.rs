//! PodDisruptionBudgets.

use k8s_openapi::api::policy::v1 as policy;
use tenon_model::PodDisruptionBudget;

use super::{key, selector};

/// A PodDisruptionBudget. Whatever is unknown about it, or out of date, forbids evictions.
pub fn disruption_budget(budget: &policy::PodDisruptionBudget) -> PodDisruptionBudget {
    let spec = budget.spec.clone().unwrap_or_default();
    let status = budget.status.clone().unwrap_or_default();
    // The Eviction API refuses too, until the budget's controller has seen the latest spec.
    let is_current = status.observed_generation >= budget.metadata.generation;
    let (healthy, desired) = (status.current_healthy, status.desired_healthy);
    PodDisruptionBudget {
        key: key(&budget.metadata),
        selector: spec.selector.map(|selector| selector::labels(&selector).unwrap_or_default()),
        disruptions_allowed: if is_current { status.disruptions_allowed.try_into().unwrap_or(0) } else { 0 },
        is_closed: (1..=desired).contains(&status.expected_pods),
        unhealthy_may_go: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
            || (desired > 0 && healthy >= desired),
    }
}
