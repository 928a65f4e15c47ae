//! A Provisioner's EC2 settings, and what they resolve to in an account.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{InstanceType, Name, Quantity};

/// How instances are launched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Aws {
    /// The instance profile of the nodes. Required in a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_profile: Option<Name>,
    /// AL2023, Bottlerocket or Custom. It decides the default images and the form of the user data.
    pub image_family: ImageFamily,
    /// Images to use in place of the family's recommended ones. Each instance type gets the first that suits it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageId>,
    /// Subnets that match any of these terms. By default, those tagged `karpenter.sh/discovery=<cluster name>`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subnets: Vec<SelectorTerm>,
    /// Security groups that match any of these terms. By default, those tagged as for subnets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub security_groups: Vec<SelectorTerm>,
    /// The size of the encrypted gp3 volume that holds images and pods' ephemeral storage.
    pub volume_size: Quantity,
    /// Further volumes. One with the device name of a default volume replaces it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub block_devices: Vec<BlockDevice>,
    /// Your own user data, merged with tenon's: a script, NodeConfig or MIME archive for AL2023, TOML for
    /// Bottlerocket. For Custom it is passed as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_data: Option<String>,
    /// How the VPC CNI is set up, which decides how many pods fit on a node.
    pub network: Network,
    /// Tags of instances and their volumes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<Name, Name>,
}

impl Default for Aws {
    fn default() -> Self {
        Self {
            instance_profile: None,
            image_family: ImageFamily::default(),
            images: Vec::new(),
            subnets: Vec::new(),
            security_groups: Vec::new(),
            volume_size: Quantity::whole(20 << 30),
            block_devices: Vec::new(),
            user_data: None,
            network: Network::default(),
            tags: BTreeMap::new(),
        }
    }
}

impl Aws {
    /// The size of the volume that holds pods' ephemeral storage.
    pub fn data_volume_size(&self) -> Quantity {
        let own = self.block_devices.iter().find(|device| device.device_name == self.image_family.data_device());
        own.and_then(|device| device.volume_size).unwrap_or(self.volume_size)
    }

    /// The volumes that an instance starts with, if its image keeps pods' data on `data_device`.
    ///
    /// Those that are not among `block_devices` are of `default_type`.
    pub fn volumes(&self, data_device: &str, default_type: VolumeType) -> Vec<BlockDevice> {
        // Bottlerocket keeps its system on a volume of its own, whose size differs from image to image.
        let system = (self.image_family == ImageFamily::Bottlerocket).then_some(("/dev/xvda", None));
        let defaults = system.into_iter().chain([(data_device, Some(self.volume_size))]);
        let kept = defaults.filter(|(name, _)| self.block_devices.iter().all(|own| own.device_name != *name));
        let kept = kept.map(|(name, volume_size)| BlockDevice {
            device_name: name.into(),
            volume_size,
            volume_type: default_type,
            iops: None,
            throughput: None,
            kms_key_id: None,
            snapshot_id: None,
        });
        let own = self.block_devices.iter().cloned().map(|device| {
            let is_data = device.device_name == data_device && device.snapshot_id.is_none();
            BlockDevice { volume_size: device.volume_size.or(is_data.then_some(self.volume_size)), ..device }
        });
        kept.chain(own).collect()
    }

    /// Whether its images work on `instance_type`.
    pub(crate) fn boots_on(&self, instance_type: &InstanceType) -> bool {
        match instance_type.name.split('.').next() {
            // AL2023 does not support the first Graviton.
            Some("a1") => self.image_family != ImageFamily::AL2023,
            // Its GPUs need NVIDIA's driver 595, and the recommended images have 580.
            Some("g7") => !self.images.is_empty(),
            _ => true,
        }
    }
}

/// An operating system for nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum ImageFamily {
    /// The EKS-optimized Amazon Linux 2023.
    #[default]
    AL2023,
    /// Bottlerocket.
    Bottlerocket,
    /// Your own image, which your own user data joins to the cluster.
    Custom,
}

impl ImageFamily {
    /// The device that holds images and pods' ephemeral storage.
    pub fn data_device(self) -> &'static str {
        if self == Self::Bottlerocket { "/dev/xvdb" } else { "/dev/xvda" }
    }
}

/// One image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageId {
    /// Its ID, such as ami-0123456789abcdef0.
    pub id: Name,
}

/// Picks subnets or security groups, by ID or by tags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SelectorTerm {
    /// The ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Name>,
    /// Tags that must all be there. The value `*` matches any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<Name, Name>,
}

/// An encrypted EBS volume that goes with its instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BlockDevice {
    /// Such as /dev/xvdc.
    pub device_name: Name,
    /// Its size, rounded up to whole GiB. By default, that of its snapshot, or else `volumeSize` or the image's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume_size: Option<Quantity>,
    /// gp3 by default.
    #[serde(default)]
    pub volume_type: VolumeType,
    /// Provisioned operations a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iops: Option<u32>,
    /// Provisioned MiB a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throughput: Option<u32>,
    /// The KMS key, if not the account's default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kms_key_id: Option<Name>,
    /// The snapshot that it starts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_id: Option<Name>,
}

/// A kind of EBS volume.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names are EBS's own")]
pub enum VolumeType {
    #[default]
    Gp3,
    Gp2,
    Io1,
    Io2,
    St1,
    Sc1,
}

/// How the VPC CNI is set up. tenon does not change the CNI: say here what it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Network {
    /// It gives network interfaces /28 prefixes (ENABLE_PREFIX_DELEGATION).
    pub prefix_delegation: bool,
    /// Network interfaces that carry no pods: 1 with custom networking.
    pub reserved_enis: u32,
    /// Security groups for pods are on (ENABLE_POD_ENI), so that nodes offer vpc.amazonaws.com/pod-eni.
    pub pod_eni: bool,
    /// Pods take no IPv4 addresses of the node's subnet, as under a CNI with an overlay network.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overlay: bool,
}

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
    /// The kubelet's settings in the user data that tenon cannot plan with, each with the field that it belongs in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Resolved {
    /// Whether it has a subnet in `zone` and an image for `instance_type`.
    pub fn can_launch(&self, instance_type: &InstanceType, zone: &str) -> bool {
        self.subnets.iter().any(|subnet| subnet.zone == zone) && self.image_for(instance_type).is_some()
    }

    /// The image that `instance_type` boots.
    pub fn image_for(&self, instance_type: &InstanceType) -> Option<&Image> {
        let suits = |image: &&Image| {
            (image.architecture == "arm64") == instance_type.is_arm()
                && image.nvidia.is_none_or(|nvidia| nvidia == instance_type.has_nvidia_gpus())
        };
        self.images.iter().find(suits)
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
}
