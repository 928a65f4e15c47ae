//! Room that is kept free for bursts.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Key, LabelSelector, Meta, NodeSelector, Pod, PodSpec, Protection, Requirement, Resource, Resources, Scheduling,
    Toleration, Workload, WorkloadKind, label,
};

/// Room for pods that do not exist yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpareRoom {
    /// How many such pods must be able to start at once.
    #[schemars(range(max = 10_000))]
    pub pods: u32,
    /// What each requests.
    pub requests: Resources,
}

impl SpareRoom {
    /// The most pods that one entry may ask room for.
    pub const MAX_PODS: u32 = 10_000;

    /// One of its pods, which wants a node of this Provisioner and yields to all other pods.
    pub(super) fn pod(&self, Meta { name, uid, .. }: &Meta) -> Pod {
        let key = Key::new(PodSpec::HEADROOM_NAMESPACE, name.clone());
        let on_its_nodes = LabelSelector(vec![Requirement::equals(label::PROVISIONER, name.clone())]);
        let spec = PodSpec {
            workload: Workload { key: key.clone(), kind: WorkloadKind::Other },
            requests: self.requests.clone().with(&Resource::Pods, 1),
            node_selector: NodeSelector(vec![on_its_nodes]),
            tolerations: vec![Toleration::default()],
            priority: i32::MIN,
            ..PodSpec::default()
        };
        Pod {
            key,
            uid: uid.clone(),
            shape: spec.into(),
            scheduling: Scheduling::Gated,
            created: Timestamp::UNIX_EPOCH,
            ready: false,
            deleted_by: None,
            protection: Protection::default(),
        }
    }
}
