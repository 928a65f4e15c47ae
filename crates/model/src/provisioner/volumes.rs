//! The disks of an instance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Quantity};

/// An EBS volume of an instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// How many MiB a second are loaded from the snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initialization_rate: Option<u32>,
    /// Whether it is encrypted. If left out, it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<bool>,
    /// Whether it is deleted with its instance. If left out, it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_on_termination: Option<bool>,
    /// Your image or user data keeps pods' ephemeral storage on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_pod_data: bool,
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
    Standard,
}

/// What an instance's local disks are used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InstanceStore {
    /// Together they hold images and pods' ephemeral storage.
    #[serde(rename = "RAID0")]
    Raid0,
}
