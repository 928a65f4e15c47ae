//! What a Provisioner's EC2 settings resolve to in an account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SelectedReservations;
use crate::{InstanceType, Name, is_default};

/// What a Provisioner's EC2 settings came to in the account.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Resolved {
    /// The subnets that nodes may start in.
    pub subnets: Vec<Subnet>,
    /// The IDs of the nodes' security groups, in order.
    pub security_groups: Vec<Name>,
    /// The images, the preferred first.
    pub images: Vec<Image>,
    /// The capacity reservations and capacity blocks, as they were last looked up.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity_reservations: SelectedReservations,
    /// The instance profiles that hold `aws.role`, the preferred first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instance_profiles: Vec<Name>,
    /// The cluster gives its pods IPv6 addresses.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ipv6: bool,
    /// What works for now and should be changed, such as kubelet settings in the user data that tenon cannot plan with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Resolved {
    /// Whether it has a subnet in `zone` and an image for `instance_type`.
    pub fn can_launch(&self, instance_type: &InstanceType, zone: &str) -> bool {
        self.subnets.iter().any(|subnet| subnet.zone == zone)
            && self.suiting(instance_type).next().is_some()
            // Pods' IPv6 addresses come in prefixes, which Xen lacks.
            && !(self.ipv6 && instance_type.is_xen())
    }

    /// The image that `instance_type` boots.
    pub fn image_for(&self, instance_type: &InstanceType) -> Option<&Image> {
        self.suiting(instance_type).min_by_key(|image| image.neuron != instance_type.has_neuron_devices())
    }

    /// The image that supersedes `running` on `instance_type`. Neuron's driver alone is no reason to replace a node.
    pub fn successor_of(&self, running: &Name, instance_type: &InstanceType) -> Option<&Image> {
        let is_first = self.suiting(instance_type).next().is_some_and(|first| first.id == *running);
        self.image_for(instance_type).filter(|image| image.id != *running && !is_first)
    }

    fn suiting(&self, instance_type: &InstanceType) -> impl Iterator<Item = &Image> + use<'_> {
        let (is_arm, has_gpus) = (instance_type.is_arm(), instance_type.has_nvidia_gpus());
        self.images.iter().filter(move |image| {
            (image.architecture == "arm64") == is_arm && image.nvidia.is_none_or(|nvidia| nvidia == has_gpus)
        })
    }
}

/// A subnet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subnet {
    /// Its ID.
    pub id: Name,
    /// Its availability zone.
    pub zone: Name,
    /// Its free IPv4 addresses when it was last looked up.
    pub free_addresses: u32,
}

/// A machine image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    /// Its ID.
    pub id: Name,
    /// amd64 or arm64.
    pub architecture: Name,
    /// Whether it is for instance types with NVIDIA GPUs, or for those without. If left out, it is for both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nvidia: Option<bool>,
    /// It has the driver for Neuron devices, so instance types with those prefer it, and the others avoid it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub neuron: bool,
}
