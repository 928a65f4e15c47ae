//! What tenon reads of any object's metadata.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::ObjectMeta;
use tenon_model::{Key, Labels, Meta, Name, Version, label};

/// The name of a namespaced object. One that names no namespace is in `default`.
pub fn key(metadata: &ObjectMeta) -> Key {
    Key::new(present(&metadata.namespace).unwrap_or("default"), name(metadata))
}

/// Whether a Deployment asks for a running successor before a lone replica is evicted.
pub fn wants_surge(metadata: &ObjectMeta) -> bool {
    annotation(metadata, label::SURGE) == Some("true")
}

/// An object's identity and version.
pub fn meta(metadata: &ObjectMeta) -> Meta {
    Meta {
        name: name(metadata),
        uid: metadata.uid.as_deref().unwrap_or_default().into(),
        version: Version(metadata.resource_version.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default()),
        created: metadata.creation_timestamp.as_ref().map(timestamp).unwrap_or_default(),
        deleting: metadata.deletion_timestamp.is_some(),
    }
}

/// Whether any conversion looks at the annotation `key`.
pub(crate) fn is_read_annotation(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    domain != "kubectl.kubernetes.io"
        && ["tenon.sh", "karpenter.sh", "kubernetes.io"].iter().any(|own| domain.ends_with(own))
}

pub(super) fn name(metadata: &ObjectMeta) -> Name {
    metadata.name.as_deref().unwrap_or_default().into()
}

pub(super) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

/// Whether it has any of these annotations, with its value.
pub(super) fn has_annotation(metadata: &ObjectMeta, any: &[(&str, &str)]) -> bool {
    any.iter().any(|&(key, value)| annotation(metadata, key) == Some(value))
}

pub(super) fn labels(map: &Option<BTreeMap<String, String>>) -> Labels {
    map.iter().flatten().map(|(key, value)| (key.into(), value.into())).collect()
}

/// A text field's value. To Kubernetes, an empty one is the same as none.
pub(super) fn present(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

pub(super) fn timestamp(time: &Time) -> Timestamp {
    Timestamp::from_second(time.0.as_second()).unwrap_or_default()
}
