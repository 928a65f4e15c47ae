//! The kinds of Karpenter's that tenon reads.

use kube::core::{ApiResource, GroupVersionKind};
use serde::Deserialize;
use serde_json::Value;
use tenon_model::Quantity;
use tenon_model::provisioner::Limits;

/// The limits that every node draws on, so that one of zero stops all launches.
pub(super) const UNIVERSAL_LIMITS: [&str; 3] = ["cpu", "memory", Limits::NODES];

/// A kind of Karpenter's, in the one version that tenon reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Kind {
    /// A pool, in v1.
    NodePool,
    /// Its EC2 settings.
    EC2NodeClass,
    /// The same under EKS Auto Mode.
    NodeClass,
    /// Other prices and further resources for some offerings.
    NodeOverlay,
    /// A pool, in v1alpha5.
    Provisioner,
    /// Its EC2 settings.
    AWSNodeTemplate,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 6] = [
        Self::NodePool,
        Self::EC2NodeClass,
        Self::NodeClass,
        Self::NodeOverlay,
        Self::Provisioner,
        Self::AWSNodeTemplate,
    ];
    /// The kinds that launch nodes.
    pub const POOLS: [Self; 2] = [Self::NodePool, Self::Provisioner];

    /// Where an API server serves it.
    pub fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::NodePool => ("karpenter.sh", "v1"),
            Self::EC2NodeClass => ("karpenter.k8s.aws", "v1"),
            Self::NodeClass => ("eks.amazonaws.com", "v1"),
            Self::NodeOverlay => ("karpenter.sh", "v1alpha1"),
            Self::Provisioner => ("karpenter.sh", "v1alpha5"),
            Self::AWSNodeTemplate => ("karpenter.k8s.aws", "v1alpha1"),
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &self.to_string()))
    }

    /// Whether the limits of `pool`, an object of this kind, let Karpenter launch anything.
    pub fn is_active(self, pool: &Value) -> bool {
        let limits = &pool["spec"]["limits"];
        let limits = if self == Self::Provisioner { &limits["resources"] } else { limits };
        let is_zero = |name| Quantity::deserialize(&limits[name]).is_ok_and(|limit| limit == Quantity::default());
        // A pool with `replicas` launches nothing for pods.
        !UNIVERSAL_LIMITS.into_iter().any(is_zero) && pool["spec"]["replicas"].is_null()
    }

    /// The command that stops the launches of the pool `name`, an object of this kind.
    pub fn stop_command(self, name: &str) -> String {
        let limits = if self == Self::Provisioner { r#"{"resources":{"cpu":"0"}}"# } else { r#"{"cpu":"0"}"# };
        let kind = self.resource().plural;
        format!(r#"kubectl patch {kind}.karpenter.sh {name} --type merge --patch '{{"spec":{{"limits":{limits}}}}}'"#)
    }

    /// Whether `api_version` is in one of Karpenter's API groups, or in Auto Mode's.
    pub(crate) fn owns(api_version: &str) -> bool {
        ["karpenter.sh/", "karpenter.k8s.aws/", "eks.amazonaws.com/"].iter().any(|group| api_version.starts_with(group))
    }

    /// Its name with its group's, which tells Karpenter's Provisioner from tenon's.
    pub(crate) fn qualified(self) -> String {
        format!("{self}.{}", self.resource().group)
    }
}
