//! Warns of a Karpenter that is still buying nodes beside tenon.

use std::sync::Arc;
use std::time::Duration;

use tenon_k8s::KubeCluster;

const EVERY: Duration = Duration::from_mins(10);

/// Looks now, and then for as long as the daemon runs.
pub(super) async fn warn_of_active_pools(cluster: Arc<KubeCluster>) {
    loop {
        match cluster.active_karpenter_pools().await {
            Ok(pools) if pools.is_empty() => {}
            Ok(pools) => tracing::warn!(
                pools = pools.join(", "),
                "Karpenter can still launch nodes for these pools, so a pod that also fits a Provisioner gets two \
                 nodes; set the cpu limit to 0 on each pool that has moved to tenon"
            ),
            // The engine reports an API server that does not answer, and a take-over's condition a refusal.
            Err(error) => tracing::debug!(%error, "cannot list Karpenter's pools"),
        }
        tokio::time::sleep(EVERY).await;
    }
}
