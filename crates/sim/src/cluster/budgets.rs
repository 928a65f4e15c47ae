//! PodDisruptionBudgets, and the Eviction API that enforces them.

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use tenon_api::Budget;
use tenon_engine::ClusterError;
use tenon_model::{Change, Key, Pod};

use super::SimCluster;

/// A number of pods, or a percentage of those that are `expected`, rounded up. `None` if it is neither.
fn pods(amount: &IntOrString, expected: u32) -> Option<u32> {
    match amount {
        IntOrString::Int(pods) => u32::try_from(*pods).ok(),
        IntOrString::String(text) => Some(expected.saturating_mul(text.strip_suffix('%')?.parse().ok()?).div_ceil(100)),
    }
}

impl SimCluster {
    pub(crate) fn apply_budget(&mut self, budget: &Budget) {
        self.budget_rules.insert(budget.budget.key.clone(), budget.clone());
        self.count_budget(&budget.budget.key);
    }

    pub(crate) fn delete_budget(&mut self, key: &Key) {
        self.budget_rules.remove(key);
        self.commit(Change::PodDisruptionBudget(key.clone(), None));
    }

    pub(crate) fn evict(&mut self, pod: &Pod) -> Result<(), ClusterError> {
        let pod = self.stored_pod(pod)?;
        // A pod that has never run, or is on its way out already, costs no budget.
        let counts = !pod.is_deleting() && self.lives[&pod.key].ready_since.is_some();
        match &self.budgets_covering(&pod)[..] {
            [key] if counts => {
                self.count_budget(key);
                let budget = &self.state.budgets[key];
                if budget.disruptions_allowed == 0 && (pod.ready || !budget.unhealthy_may_go) {
                    let message = "Cannot evict pod as it would violate the pod's disruption budget.";
                    return Err(ClusterError::Refused(message.into()));
                }
            }
            [_, _, ..] if counts => {
                let message = "This pod has more than one PodDisruptionBudget, which eviction does not support.";
                return Err(ClusterError::Refused(message.into()));
            }
            _ => {}
        }
        self.delete_pod(&pod.key);
        Ok(())
    }

    pub(super) fn budgets_covering(&self, pod: &Pod) -> Vec<Key> {
        self.state.budgets.values().filter(|budget| budget.covers(pod)).map(|budget| budget.key.clone()).collect()
    }

    /// Brings a budget's status up to date.
    pub(super) fn count_budget(&mut self, key: &Key) {
        let Some(Budget { mut budget, spec }) = self.budget_rules.get(key).cloned() else { return };
        let covered = self.state.pods.values().filter(|pod| budget.covers(pod)).collect_vec();
        let healthy = covered.iter().filter(|pod| pod.ready && !pod.is_deleting()).count() as u32;
        let owners = covered.iter().counts_by(|pod| &pod.shape.workload);
        let expected = owners.iter().map(|(owner, &pods)| self.replicas(owner).unwrap_or(pods as u32)).sum();
        let desired = match (&spec.max_unavailable, &spec.min_available) {
            (Some(most), _) => pods(most, expected).map(|most| expected.saturating_sub(most)),
            (None, least) => least.as_ref().and_then(|least| pods(least, expected)),
        };
        // As in the real controller, a budget that cannot be worked out allows nothing.
        let desired = desired.unwrap_or(u32::MAX);
        budget.disruptions_allowed = healthy.saturating_sub(desired);
        budget.unhealthy_may_go =
            healthy >= desired || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow");
        if self.state.budgets.get(key) != Some(&budget) {
            self.commit(Change::PodDisruptionBudget(key.clone(), Some(budget)));
        }
    }
}
