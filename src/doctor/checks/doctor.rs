//! What the checks of an account work with.

use tenon_aws::{AwsCloud, ClusterSetup};
use tenon_k8s::KubeCluster;

use crate::run::RunArguments;

/// The cluster and the account, as the daemon would reach them.
pub(super) struct Doctor<'a> {
    pub(super) cluster: KubeCluster,
    pub(super) cloud: AwsCloud,
    pub(super) daemon: &'a RunArguments,
    /// It goes on to launch a node.
    pub(super) launches: bool,
    /// What EKS says of the cluster, if it is asked and knows it.
    pub(super) eks: Option<ClusterSetup>,
}
