//! Kubernetes' objects and people's files, read into the model.
#![cfg(test)]

mod bad_input;
mod files;
mod karpenter;
mod live;
mod provisioners;
mod requests;
mod rules;
mod storage;
mod workloads;

use tenon_api::Manifests;
use tenon_model::Shape;

/// Reads YAML documents that are known to be good.
fn read(documents: &[&str]) -> Manifests {
    Manifests::parse("app.yaml", &documents.join("\n---\n")).unwrap_or_else(|error| panic!("{error}"))
}

/// What is wrong with `text`.
fn refusal(text: &str) -> String {
    Manifests::parse("app.yaml", text).map(drop).expect_err(text).to_string()
}

/// A workload called `web`, from further fields of its spec and of its pods' spec, in YAML's flow style.
fn workload(kind: &str, fields: &str, pod: &str) -> String {
    let containers = if pod.contains("containers:") { "" } else { "containers: [{name: main}], " };
    let template = format!("template: {{metadata: {{labels: {{app: web}}}}, spec: {{{containers}{pod}}}}}");
    format!("{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: web}}, spec: {{{template}, {fields}}}}}")
}

/// The shape of a Deployment's pods, among `others`.
fn shape(pod: &str, others: &[&str]) -> Shape {
    read(&[&[workload("Deployment", "", pod).as_str()], others].concat()).workloads.remove(0).shape
}
