//! Files as people have them.

use std::fs;
use std::path::Path;

use serde_json::json;
use tenon_api::Manifests;
use tenon_model::Shape;

use crate::{read, workload};

const WEB: &str = "# Zürich
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: main
          resources:
            requests:
              cpu: 1500m
";

fn pods_in(path: &Path) -> Vec<(Shape, u32)> {
    Manifests::read(&[path]).unwrap_or_else(|error| panic!("{error}")).missing_pods()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", WEB.replace('\n', "\r\n"));
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        WEB.chars().map(|latin| latin as u8).collect(),
    ] {
        fs::write(&file, bytes).unwrap();
        assert_eq!(pods_in(file.path()), read(&[WEB]).missing_pods());
    }
}

#[test]
fn a_rendered_chart_reads_like_its_one_workload() {
    let untidy = WEB
        .replace("  name: web", "  name: web\n  namespace:\n  labels: {a: b, a: c}\n  annotations: {scrape: true}")
        .replace("      containers:", "      tolerations:\n      affinity: {}\n      containers:")
        .replace("name: main", "name: main\n          env: [{name: PORT, value: 80}]");
    let files = read(&[
        "",
        "# Source: chart/templates/ingress.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: ports}, data: {9000: tcp, on: .inf, id: !Ref x}}",
        "{apiVersion: example.com/v1, kind: Deployment, metadata: {name: theirs}, items: [1, true], spec: 3}",
        "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
        "{apiVersion: v1, kind: List, items: null}",
        &untidy,
    ]);
    assert_eq!((files.missing_pods(), files.notes), (read(&[WEB]).missing_pods(), vec![]));
}

#[test]
fn anchors_and_merge_keys_are_expanded() {
    let pod = "containers: [&one {name: a, resources: {requests: {cpu: 1}}}, {<<: *one, name: b}, *one]";
    assert_eq!(crate::shape(pod, &[]).requests, tenon_model::fixture::resources("cpu=3 pods=1"));
}

#[test]
fn json_comes_as_a_list_an_array_or_one_object_after_another() {
    let pod = |name| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}});
    let (a, b) = (pod("a"), pod("b"));
    for text in [
        format!("{:#}", json!({"apiVersion": "v1", "items": [a, b], "kind": "List"})),
        json!({
            "apiVersion": "v1", "kind": "PodList", "items": [{"metadata": a["metadata"]}, {"metadata": b["metadata"]}],
        })
        .to_string(),
        json!([a, b]).to_string(),
        format!("{a}\n{b}"),
        format!("{a}\n---\n{b}"),
    ] {
        assert_eq!(read(&[&text]).pods.len(), 2, "{text}");
    }
}

#[test]
fn a_folder_is_read_to_its_depths_but_for_hidden_and_foreign_files() {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in
        [("deep/er/web.YML", WEB), ("values.yaml", "replicas: 3"), ("README.md", ": ["), (".git/x.yaml", ": [")]
    {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    assert_eq!(pods_in(folder.path()), read(&[WEB]).missing_pods());
}

#[test]
fn what_is_skipped_or_replaced_is_noted() {
    let files = read(&[WEB, &workload("Deployment", "replicas: 5", "nodeSelecter: {a: b}")]);
    assert_eq!(files.workloads[0].replicas, 5);
    let expected = [
        "app.yaml: Deployment default/web: replaced by a later object of the same name in app.yaml",
        "app.yaml: Deployment default/web: spec.template.spec.nodeSelecter: unknown field, ignored",
    ];
    assert_eq!(files.notes, expected);
    assert_eq!(read(&[""]).notes, ["app.yaml: contains no Kubernetes object"]);
}

#[test]
fn objects_whose_names_are_yet_to_be_made_up_are_told_apart() {
    let job = workload("Job", "", "").replace("name: web", "generateName: run-");
    assert_eq!(read(&[&job, &job]).workloads.len(), 2);
}
