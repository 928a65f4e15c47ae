//! The user data that joins an instance to its cluster: typed values through a serializer, merged with the user's own.

mod al2023;
mod bottlerocket;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use tenon_model::provisioner::{ImageFamily, KubeletSettings};
use tenon_model::{Labels, NodeSettings, Taint, allocatable, label};

use crate::ClusterFacts;

/// The most user data that EC2 takes, before base64.
const MOST_BYTES: usize = 16 << 10;

/// Why there can be no user data for these settings.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UserDataError {
    #[error("the {kind} {text:?} may hold only letters, digits, '-', '_', '.' and '/'")]
    NotAWord { kind: &'static str, text: String },
    #[error("spec.aws.userData: for AL2023 it is a script (#!), #cloud-config, a NodeConfig or a MIME archive")]
    UnknownForm,
    #[error("spec.aws.userData: for Bottlerocket it is TOML: {0}")]
    NotToml(String),
    #[error("spec.aws.userData: with tenon's own it has {0} bytes, and EC2 takes {MOST_BYTES}")]
    TooLong(usize),
    #[error("the cluster's Services use IPv6, and tenon supports IPv4 clusters only")]
    Ipv6,
}

/// What a node is told, in whichever form its image reads.
struct Bootstrap<'a> {
    cluster_name: &'a str,
    cluster: &'a ClusterFacts,
    labels: Labels,
    taints: Vec<&'a Taint>,
    kubelet: &'a KubeletSettings,
    max_pods: Option<u32>,
}

impl Bootstrap<'_> {
    /// Setting one threshold switches the kubelet's others off, so the usual ones are written out beside it.
    fn eviction_hard(&self) -> BTreeMap<String, String> {
        if self.kubelet.eviction_hard.is_empty() {
            return BTreeMap::new();
        }
        let thresholds = allocatable::eviction_thresholds(self.kubelet);
        thresholds.iter().map(|(signal, threshold)| (signal.to_string(), threshold.to_string())).collect()
    }
}

/// The user data of a node with these settings. The same arguments give the same bytes.
pub(crate) fn render(
    cluster_name: &str,
    cluster: &ClusterFacts,
    node: &NodeSettings,
    max_pods: Option<u32>,
) -> Result<Vec<u8>, UserDataError> {
    if cluster.service_cidr.addr().is_ipv6() {
        return Err(UserDataError::Ipv6);
    }
    let mut labels = node.labels.clone();
    labels.retain(|key, _| label::kubelet_may_set(key));
    let taints: Vec<_> = node.taints.iter().chain(&node.startup_taints).collect();
    labels.iter().try_for_each(|(key, value)| check_words("label", key, value))?;
    taints.iter().try_for_each(|taint| check_words("taint", &taint.key, &taint.value))?;

    let bootstrap = Bootstrap { cluster_name, cluster, labels, taints, kubelet: &node.kubelet, max_pods };
    let own = node.aws.user_data.as_deref().unwrap_or_default();
    let bytes = match node.aws.image_family {
        ImageFamily::AL2023 => al2023::render(&bootstrap, own)?,
        ImageFamily::Bottlerocket => bottlerocket::render(&bootstrap, own)?,
        ImageFamily::Custom => own.into(),
    };
    if bytes.len() > MOST_BYTES { Err(UserDataError::TooLong(bytes.len())) } else { Ok(bytes) }
}

/// Both images paste labels and taints into the kubelet's command line, where no quoting of ours reaches.
fn check_words(kind: &'static str, key: &str, value: &str) -> Result<(), UserDataError> {
    let is_plain = key.chars().chain(value.chars()).all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_plain { Ok(()) } else { Err(UserDataError::NotAWord { kind, text: format!("{key}={value}") }) }
}
