//! Why the scheduler would reject a host for a pod.

use tenon_model::{Name, Resource, Taint, Workload};

/// Why the scheduler would not put a pod on a host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterFailure {
    /// The host accepts no new pods.
    #[error("the node accepts no new pods")]
    Closed,
    /// The pod does not tolerate this taint.
    #[error("the pod does not tolerate the taint {0}")]
    Taint(Taint),
    /// The pod's selector or node affinity excludes the host.
    #[error("the node does not match the pod's selector or node affinity")]
    Selector,
    /// One of the pod's volumes cannot be attached to the host.
    #[error("the node does not match the zone or node affinity of one of the pod's volumes")]
    Volume,
    /// The host has too little of this resource left.
    #[error("the node {}", lacks(.0))]
    Short(Resource),
    /// Another pod uses this host port.
    #[error("another pod on the node uses host port {0}")]
    Port(u16),
    /// The pod would violate its topology spread over this key, or the host lacks the key.
    #[error("the pod would violate its topology spread over {0}")]
    Spread(Name),
    /// No pod in the host's domain of this key matches the pod's affinity.
    #[error("no pod in the same {0} matches the pod's affinity")]
    Affinity(Name),
    /// A pod of this workload is in the host's domain of this key, and one of the two has anti-affinity to the other.
    #[error("pod anti-affinity forbids running in the same {0} as {1}")]
    AntiAffinity(Name, Workload),
}

fn lacks(resource: &Resource) -> String {
    match resource {
        Resource::Pods => "has reached its maximum number of pods".into(),
        Resource::VolumeAttachments => "cannot attach enough EBS volumes".into(),
        _ => format!("has too little {resource}"),
    }
}
