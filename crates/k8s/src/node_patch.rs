//! A change to a node as a merge patch.

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use serde_json::{Map, Value, json};
use tenon_model::{NodePatch, Taint, Version, label};

/// The merge patch that makes `change` to `stored`, if that is still at `version`.
///
/// A merge patch replaces a list whole, so other people's taints and finalizers are copied from `stored`.
pub(crate) fn merge_patch(stored: &core::Node, version: Version, change: &NodePatch) -> Value {
    let set = change.set_labels.iter().map(|(key, value)| (key.to_string(), json!(value)));
    let labels: Map<_, _> = set.chain(change.remove_labels.iter().map(|key| (key.to_string(), Value::Null))).collect();
    let mut patch = json!({"metadata": {"resourceVersion": version.to_string(), "labels": labels}});

    for (key, value) in &change.annotations {
        patch["metadata"]["annotations"][key.as_str()] = json!(value);
    }
    if let Some(record) = &change.take_over {
        patch["metadata"]["annotations"][label::TAKE_OVER] = json!(record.as_ref().map(|it| json!(it).to_string()));
    }
    if let Some(expires_at) = change.expires_at {
        patch["metadata"]["annotations"][label::EXPIRES_AT] = json!(expires_at);
    }
    if let Some(cordon) = change.cordon {
        patch["metadata"]["annotations"][label::CORDONED] = json!(cordon.map(|why| why.to_string()));
        patch["spec"]["unschedulable"] = json!(cordon.map(|_| true));
    }
    if let Some(wanted) = change.finalizer {
        let others = stored.finalizers().iter().map(String::as_str).filter(|name| *name != label::FINALIZER);
        patch["metadata"]["finalizers"] = others.chain(wanted.then_some(label::FINALIZER)).collect();
    }
    if !change.add_taints.is_empty() || !change.remove_taints.is_empty() {
        let taints = stored.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let named = || change.remove_taints.iter().chain(&change.add_taints);
        let kept = taints.filter(|taint| !named().any(|ours| is_same(ours, taint))).map(|taint| json!(taint));
        patch["spec"]["taints"] = kept.chain(change.add_taints.iter().map(|taint| json!(taint))).collect();
    }
    patch
}

/// A node has at most one taint of each key and effect.
fn is_same(ours: &Taint, stored: &core::Taint) -> bool {
    ours.key == *stored.key && ours.effect.to_string() == stored.effect
}
