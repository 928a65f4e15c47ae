//! The chart and the plain manifests, installed, upgraded and uninstalled by the commands of docs/operating.md.

use assert_cmd::Command;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Node;
use serde_json::json;
use tenon_model::Taint;
use tenon_testbed::{Components, ControlPlane, commands, eventually, shell};

use crate::setup::{TENON, general, testbed, web};

/// A namespace in which the API server warns of any pod template that is not locked down.
const RESTRICTED: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: tenon, labels: \
                          {pod-security.kubernetes.io/warn: restricted}}}";

#[tokio::test]
async fn the_plain_manifests_are_what_the_chart_renders() {
    // Helm's versions differ in the blank lines between objects.
    let script = r#"scripts/render-manifests "$(mktemp -d "$HOME/rendered.XXX")"
                    diff --unified --ignore-blank-lines deploy/manifests "$HOME"/rendered.* >&2"#;
    shell(script).await.unwrap_or_else(|difference| panic!("run scripts/render-manifests:\n{difference}"));
}

#[tokio::test]
async fn a_missing_or_misspelt_value_is_refused_by_name() {
    for (values, named) in [
        ("image.repository=tenon", "clusterName"),
        ("clusterName=shop", "repository"),
        ("clusterName=shop,image.repository=tenon,dryrun=true", "dryrun"),
        ("clusterName=shop,image.repository=tenon,dryRun=yes", "dryRun"),
    ] {
        let refusal = shell(&format!("helm template tenon deploy --set {values}")).await.unwrap_err();
        assert!(refusal.contains(named), "{values}: {refusal}");
    }
}

#[tokio::test]
async fn the_chart_installs_and_upgrades_only_with_its_crds_and_guards_them() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    plane.shell(&commands("With Helm")).await.unwrap();
    the_binary_takes_the_arguments_of_the_deployment(&plane).await;

    let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
    let age = json!([{"op": "remove", "path": format!("{status}/properties/seats")}]);
    plane.kubectl(&format!("patch crd machines.tenon.sh --type=json --patch={age}")).await;
    let refusal = plane.shell("helm upgrade tenon deploy --namespace tenon").await.unwrap_err();
    assert!(refusal.contains("machines.tenon.sh differs"), "{refusal}");
    plane.shell(&commands("Upgrade")).await.unwrap();

    let guarded = async || {
        let deletion = plane.shell("kubectl delete crd machines.tenon.sh --dry-run=server").await;
        deletion.is_err_and(|refusal| refusal.contains("Uninstall it first"))
    };
    eventually("the CRDs cannot be deleted", guarded).await;
}

#[tokio::test]
async fn the_manifests_and_every_option_are_valid_and_meet_the_restricted_security_standard() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    plane.shell(&commands("With plain manifests")).await.unwrap();
    assert_eq!(plane.list::<Deployment>().await[0].spec.as_ref().unwrap().replicas, Some(2));

    plane.apply(RESTRICTED).await;
    let apply = "kubectl apply --server-side --force-conflicts --warnings-as-errors --filename";
    for manifests in [
        "cat deploy/manifests/tenon.yaml",
        "helm template tenon deploy --namespace tenon --values tests/daemon/every-value.yaml",
        "cat deploy/manifests/tenon-dry-run.yaml",
    ] {
        plane.shell(&format!("{manifests} | {apply} -")).await.unwrap();
        the_binary_takes_the_arguments_of_the_deployment(&plane).await;
    }
}

async fn the_binary_takes_the_arguments_of_the_deployment(plane: &ControlPlane) {
    let pod = plane.list::<Deployment>().await.remove(0).spec.and_then(|spec| spec.template.spec).expect("a pod");
    let arguments = pod.containers[0].args.iter().flatten();
    Command::new(TENON).env_clear().args(arguments).arg("--help").assert().success();
}

#[tokio::test]
async fn the_commands_for_a_rollback_lift_tenons_cordons_and_soft_taints_and_nobody_elses() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    let (theirs, candidate) = (Taint::no_schedule("theirs"), Taint::removal_candidate(Timestamp::now()));
    for (name, mark, spec) in [
        ("a", Some("held"), json!({"unschedulable": true})),
        ("b", Some("removal"), json!({"unschedulable": true, "taints": [Taint::outdated(), candidate]})),
        ("c", None, json!({"unschedulable": true, "taints": [theirs, candidate]})),
        ("d", None, json!({})),
    ] {
        let metadata = json!({"name": name, "annotations": mark.map(|mark| json!({"tenon.sh/cordoned": mark}))});
        plane.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}).to_string()).await;
    }

    // The second run finds nothing to lift.
    for _ in 0..2 {
        plane.shell(&commands("Lifting cordons and soft taints")).await.unwrap();
        let nodes = plane.list::<Node>().await.into_iter().map(|node| tenon_api::node(&node, None).unwrap());
        let (taints, marks): (Vec<_>, Vec<_>) = nodes.map(|node| (node.taints, node.cordon_mark)).unzip();
        assert_eq!(taints, [vec![], vec![], vec![theirs.clone(), Taint::cordoned()], vec![]]);
        assert_eq!(marks, [None; 4]);
    }
}

#[tokio::test]
async fn uninstalling_with_the_nodes_leaves_no_instance() {
    let testbed = testbed(&[general(), web(2)]).await;
    let _daemon = testbed.daemon();
    testbed.await_running("web", 2).await;

    testbed.plane.shell(&commands("Removing its nodes")).await.unwrap();
    assert_eq!((testbed.cloud.running().len(), testbed.nodes().await.len()), (0, 0));
    assert_eq!(testbed.plane.kubectl("get crd --output=name").await, "");
}

#[tokio::test]
async fn uninstalling_without_the_nodes_leaves_them_running_and_free_of_finalizers() {
    let testbed = testbed(&[general(), web(2)]).await;
    let mut daemon = testbed.daemon();
    testbed.await_running("web", 2).await;
    let machines = testbed.await_settled().await;
    assert!(testbed.nodes().await.iter().all(|node| node.finalizer));
    daemon.terminate().await;

    testbed.plane.shell(&commands("Keeping its nodes")).await.unwrap();
    assert_eq!(testbed.plane.kubectl("get crd --output=name").await, "");
    assert!(testbed.nodes().await.iter().all(|node| !node.finalizer));
    assert_eq!((testbed.cloud.running().len(), testbed.running("web").await.len()), (machines.len(), 2));
}
