//! The user data that joins an instance to its cluster: typed values through a serializer, merged with the user's own.

mod al2023;
mod bootstrap;
mod bottlerocket;
mod error;
mod own_settings;
#[cfg(test)]
mod tests;

use tenon_model::provisioner::ImageFamily;
use tenon_model::{NodeSettings, label};

use self::bootstrap::Bootstrap;
use self::error::{MOST_BYTES, UserDataError};
pub(crate) use self::own_settings::warnings;
use crate::ClusterFacts;

/// The user data of a node with these settings. The same arguments give the same bytes.
pub(crate) fn render(
    cluster_name: &str,
    cluster: &ClusterFacts,
    node: &NodeSettings,
    max_pods: Option<u32>,
) -> Result<Vec<u8>, UserDataError> {
    let mut labels = node.labels.clone();
    labels.retain(|key, _| label::kubelet_may_set(key));
    let taints: Vec<_> = node.taints.iter().chain(&node.startup_taints).collect();
    labels.iter().try_for_each(|(key, value)| check_words("label", key, value))?;
    taints.iter().try_for_each(|taint| check_words("taint", &taint.key, &taint.value))?;

    let bootstrap = Bootstrap {
        cluster_name,
        cluster,
        labels,
        taints,
        kubelet: &node.kubelet,
        max_pods,
        uses_local_disks: node.aws.instance_store.is_some(),
    };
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
