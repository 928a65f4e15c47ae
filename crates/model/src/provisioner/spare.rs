//! Room that is kept free for bursts.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Provisioner;
use crate::{
    Key, LabelSelector, NodeSelector, Pod, PodSpec, Requirement, Resource, Resources, Scheduling, Toleration, Workload,
    WorkloadKind, label,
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
}

impl Provisioner {
    /// Its spare room, as pods that want one of its nodes and yield to all others. They exist only in plans.
    pub fn headroom_pods(&self) -> impl Iterator<Item = Pod> {
        let name = &self.meta.name;
        self.spec.iter().flat_map(|spec| &spec.spare_room).flat_map(move |spare| {
            let key = Key::new("spare-room", name.clone());
            let spec = PodSpec {
                workload: Workload { key: key.clone(), kind: WorkloadKind::Other },
                requests: spare.requests.clone().with(&Resource::Pods, 1),
                node_selector: NodeSelector(vec![LabelSelector(vec![Requirement::equals(
                    label::PROVISIONER,
                    name.clone(),
                )])]),
                tolerations: vec![Toleration::default()],
                priority: i32::MIN,
                ..PodSpec::default()
            };
            let pod = Pod {
                key,
                uid: self.meta.uid.clone(),
                shape: spec.into(),
                scheduling: Scheduling::Gated,
                created: Timestamp::UNIX_EPOCH,
                ready: false,
                deleted_by: None,
                do_not_disrupt: false,
            };
            std::iter::repeat_n(pod, spare.pods as usize)
        })
    }
}
