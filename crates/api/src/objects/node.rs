//! Nodes.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1::CSINode;
use tenon_model::provisioner::FieldError;
use tenon_model::{InstanceId, Node, Resource, Taint, label};

use super::metadata::{annotation, labels, meta, timestamp};
use super::requests::amounts;
use super::rules::effect;
use super::storage::EBS_DRIVER;
use crate::field::{At, each};

/// A node, given the [`ebs_attachments`] of the CSINode of the same name.
pub fn node(node: &core::Node, ebs_attachments: Option<u32>) -> Result<Node, FieldError> {
    let (no_spec, no_status) = Default::default();
    let spec = node.spec.as_ref().unwrap_or(&no_spec);
    let status = node.status.as_ref().unwrap_or(&no_status);
    let meta = meta(&node.metadata);

    let mut taints = each("spec.taints", spec.taints.iter().flatten(), taint)?;
    // A controller mirrors the field in the taint, but only after a moment.
    taints.retain(|taint| *taint != Taint::cordoned());
    taints.extend((spec.unschedulable == Some(true)).then(Taint::cordoned));
    let allocatable = match &status.allocatable {
        Some(allocatable) => amounts(allocatable).at("status.allocatable"),
        None => amounts(status.capacity.iter().flatten()).at("status.capacity"),
    }?;
    let ready = status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready");
    let read = Node {
        instance: spec.provider_id.as_deref().and_then(instance_id),
        labels: labels(&node.metadata.labels),
        taints,
        cordon_mark: annotation(&node.metadata, label::CORDONED).and_then(|text| text.parse().ok()),
        allocatable: allocatable.with(&Resource::VolumeAttachments, ebs_attachments.map_or(Node::UNLIMITED, i64::from)),
        ready: ready.is_some_and(|ready| ready.status == "True"),
        ready_changed: ready.and_then(|ready| ready.last_transition_time.as_ref()).map_or(meta.created, timestamp),
        attached_volumes: status.volumes_attached.as_ref().map_or(0, |volumes| volumes.len() as u32),
        expires_at: annotation(&node.metadata, label::EXPIRES_AT).and_then(|text| text.parse().ok()),
        do_not_disrupt: false,
        take_over: annotation(&node.metadata, label::TAKE_OVER).and_then(|text| serde_json::from_str(text).ok()),
        finalizer: node.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == label::FINALIZER),
        meta,
    };
    Ok(Node { do_not_disrupt: read.is_protected_by(|key| annotation(&node.metadata, key)), ..read })
}

/// How many EBS volumes a node can have, once their driver has said so.
pub fn ebs_attachments(csi_node: &CSINode) -> Option<u32> {
    let driver = csi_node.spec.drivers.iter().find(|driver| driver.name == EBS_DRIVER)?;
    driver.allocatable.as_ref()?.count?.try_into().ok()
}

fn taint(taint: &core::Taint) -> Result<Taint, FieldError> {
    let value = taint.value.as_deref().unwrap_or_default().into();
    Ok(Taint { key: (&taint.key).into(), value, effect: effect(&taint.effect)? })
}

/// The instance in `aws:///ZONE/INSTANCE_ID`. A Fargate node's provider ID has none.
fn instance_id(provider_id: &str) -> Option<InstanceId> {
    let id = provider_id.strip_prefix("aws://")?.rsplit('/').next()?;
    id.starts_with("i-").then(|| InstanceId(id.into()))
}
