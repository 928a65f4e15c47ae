//! A Provisioner's settings for the kubelet.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::quantity::text_or_number;
use crate::{Name, Period, Quantity};

/// Settings of the kubelet. They change the user data and tenon's estimate of what pods may use alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct KubeletSettings {
    /// The most pods on a node. By default, as many as its network interfaces have addresses for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_pods: Option<u32>,
    /// The most pods on a node for each of its vCPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub pods_per_core: Option<u32>,
    /// The cpu, memory and ephemeral-storage kept for Kubernetes' own daemons, in place of the image's defaults.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kube_reserved: BTreeMap<Name, Quantity>,
    /// The cpu, memory and ephemeral-storage kept for the operating system.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub system_reserved: BTreeMap<Name, Quantity>,
    /// Hard eviction thresholds by signal, such as `memory.available: 500Mi` or `nodefs.available: 15%`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eviction_hard: BTreeMap<Name, Threshold>,
    /// Soft eviction thresholds by signal. Each needs a grace period.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eviction_soft: BTreeMap<Name, Threshold>,
    /// By signal, how long its soft threshold must be passed before pods are evicted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eviction_soft_grace_period: BTreeMap<Name, Period>,
    /// The most seconds that a pod gets to shut down in a soft eviction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eviction_max_pod_grace_period: Option<u32>,
    /// The percentage of the disk at which unused images are deleted.
    #[serde(rename = "imageGCHighThresholdPercent", skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100))]
    pub image_gc_high_threshold_percent: Option<u32>,
    /// The percentage of the disk down to which they are deleted.
    #[serde(rename = "imageGCLowThresholdPercent", skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100))]
    pub image_gc_low_threshold_percent: Option<u32>,
    /// Whether containers' CPU limits are enforced.
    #[serde(rename = "cpuCFSQuota", skip_serializing_if = "Option::is_none")]
    pub cpu_cfs_quota: Option<bool>,
    /// The addresses of the cluster's DNS service, if not the usual one.
    #[serde(rename = "clusterDNS", skip_serializing_if = "Vec::is_empty")]
    pub cluster_dns: Vec<std::net::IpAddr>,
}

/// An amount, or a percentage of the capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    /// So much.
    Amount(Quantity),
    /// So many hundredths.
    Percent(Quantity),
}

impl Threshold {
    /// The threshold in whole units, given the capacity.
    pub fn of(self, capacity: i64) -> i64 {
        match self {
            Self::Amount(amount) => amount.to_whole(),
            Self::Percent(percent) => {
                ((i128::from(capacity) * i128::from(percent.to_milli()) + 99_999) / 100_000) as i64
            }
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount) => amount.fmt(f),
            Self::Percent(percent) => write!(f, "{}%", percent.to_milli() as f64 / 1000.0),
        }
    }
}

impl Serialize for Threshold {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Threshold {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_or_number(deserializer)?;
        match text.strip_suffix('%').map(str::parse) {
            None => text.parse().map(Self::Amount).map_err(de::Error::custom),
            Some(Ok(percent)) if percent <= Quantity::whole(100) => Ok(Self::Percent(percent)),
            Some(_) => Err(de::Error::custom(format_args!("{text:?} is not a percentage from 0 to 100"))),
        }
    }
}

impl JsonSchema for Threshold {
    fn schema_name() -> Cow<'static, str> {
        "Threshold".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}
