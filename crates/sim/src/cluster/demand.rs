//! What the workloads and PodDisruptionBudgets ask for. The journal does not show it, since tenon does not watch it.

use tenon_model::{Key, Workload};

/// A number of pods that is asked for from some moment on.
#[derive(Clone, Debug)]
pub(crate) enum Demand {
    /// A workload's replicas.
    Replicas(Workload, u32),
    /// The healthy pods that a PodDisruptionBudget asks for.
    Healthy(Key, u32),
}
