//! A workload that is being drawn, and its manifest.

use serde_json::{Value, json};

/// A Deployment, StatefulSet, Job, DaemonSet or bare Pod in the namespace `default`. Its pods are labelled `app=NAME`.
#[derive(Clone, Debug)]
pub(super) struct GeneratedWorkload {
    pub(super) kind: &'static str,
    pub(super) name: String,
    pub(super) replicas: u32,
    pub(super) annotations: Value,
    pub(super) pod_annotations: Value,
    /// Its pods' spec.
    pub(super) pod: Value,
    /// Each pod of a StatefulSet has a volume of this class.
    pub(super) storage_class: Option<&'static str>,
}

impl GeneratedWorkload {
    pub(super) fn new(kind: &'static str, name: &str, replicas: u32, cpu: &str, memory: &str) -> Self {
        let container = json!({"name": "main", "resources": {"requests": {"cpu": cpu, "memory": memory}}});
        let (name, pod) = (name.into(), json!({"containers": [container]}));
        Self { kind, name, replicas, annotations: Value::Null, pod_annotations: Value::Null, pod, storage_class: None }
    }

    pub(super) fn selector(&self) -> Value {
        selector_of(&self.name)
    }

    pub(super) fn container(&mut self) -> &mut Value {
        &mut self.pod["containers"][0]
    }

    /// Appends `item` to the list at `path` in its pods' spec.
    pub(super) fn push(&mut self, path: &[&str], item: Value) {
        match path.iter().fold(&mut self.pod, |value, field| &mut value[field]) {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
    }

    pub(super) fn manifest(&self) -> Value {
        let Self { kind, name, replicas, annotations, pod_annotations, pod, storage_class } = self;
        let mut metadata = json!({"labels": {"app": name}, "annotations": pod_annotations});
        let mut spec = json!({"selector": self.selector(), "template": {"metadata": metadata, "spec": pod}});
        match *kind {
            "Pod" => {
                metadata["name"] = json!(name);
                return json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": pod});
            }
            "DaemonSet" => {}
            "Job" => spec["parallelism"] = json!(replicas),
            _ => spec["replicas"] = json!(replicas),
        }
        if let Some(class) = storage_class {
            spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": {"storageClassName": class}}]);
        }
        let (version, metadata) =
            (if *kind == "Job" { "batch/v1" } else { "apps/v1" }, json!({"name": name, "annotations": annotations}));
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
    }
}

/// The selector of the pods of the workload `name`.
pub(super) fn selector_of(name: &str) -> Value {
    json!({"matchLabels": {"app": name}})
}
