//! The keys and keywords of the commands' JSON.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_testbed::{Components, ControlPlane};
use tokio::process::Command;

use crate::fixtures::{TENON, assert_none_removed, key_paths, objects_as_of_now, store, stored_objects};

async fn tenon(kubeconfig: &Path, arguments: &str) -> Value {
    let mut command = Command::new(TENON);
    command.env_clear().env("KUBECONFIG", kubeconfig).args(arguments.split(' ')).arg("--output=json");
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Checks that the `outputs` together have every key that is recorded for `command`.
#[track_caller]
fn assert_has_released_keys(command: &str, outputs: &[Value]) {
    let lines = include_str!("0.1.0/json-keys.txt").lines();
    let released = lines.filter_map(|line| line.strip_prefix(command)?.strip_prefix(' '));
    assert_none_removed(released, outputs.iter().flat_map(key_paths));
}

#[tokio::test]
async fn simulate_has_its_released_keys() {
    let report = tenon(Path::new(""), "simulate -f tests/offline/dump.yaml").await;
    assert_has_released_keys("simulate", &[report]);
}

/// One test, since the control plane takes far longer to start than all of this takes to run.
#[tokio::test]
async fn the_commands_that_read_a_cluster_have_their_released_keys_and_keywords() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    plane.install_crds().await;
    store(&plane, &stored_objects()).await;
    store(&plane, &objects_as_of_now(include_str!("cluster.yaml"))).await;

    assert_has_released_keys("plan", &[tenon(&plane.kubeconfig(), "plan --cluster").await]);
    assert_has_released_keys("repack", &[tenon(&plane.kubeconfig(), "plan --cluster --repack").await]);
    status_tells_each_state_of_the_daemon(&plane).await;
    explain_gives_each_verdict(&plane).await;
}

async fn status_tells_each_state_of_the_daemon(plane: &ControlPlane) {
    let absent = tenon(&plane.kubeconfig(), "status").await;

    let spec = json!({"holderIdentity": "tenon-0", "renewTime": format!("{:.6}", Timestamp::now())});
    let lease =
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "tenon"}, "spec": spec});
    plane.apply(&lease.to_string()).await;
    let leading = tenon(&plane.kubeconfig(), "status").await;

    // The chart's service account may not list the leases of all namespaces.
    let unknown = tenon(&plane.install_service_account().await, "status").await;

    let reports = [absent, leading, unknown];
    assert_eq!(reports.each_ref().map(|report| &report["daemon"]["state"]), ["absent", "leading", "unknown"]);
    assert_has_released_keys("status", &reports);
}

async fn explain_gives_each_verdict(plane: &ControlPlane) {
    let assert_verdict = async |object: &str, verdict: &str| {
        let explanation = tenon(&plane.kubeconfig(), &format!("explain {object}")).await;
        assert_eq!(explanation["verdict"], verdict, "{explanation:#}");
        assert_has_released_keys("explain", &[explanation]);
    };
    for (object, verdict) in [
        ("pod/placed", "Placed"),
        ("pod/default/gated", "Waiting"),
        ("pod/large", "Planned"),
        ("pod/huge", "Unschedulable"),
        ("node/foreign", "Foreign"),
        ("node/node-02", "Arriving"),
        ("node/node-04", "Staying"),
        ("node/node-07", "Leaving"),
    ] {
        assert_verdict(object, verdict).await;
    }

    plane.kubectl(r#"patch provisioner general --type=merge --patch={"spec":{"labels":{"new":"label"}}}"#).await;
    plane.kubectl("annotate pod placed tenon.sh/do-not-disrupt=true").await;
    assert_verdict("node/node-04", "Blocked").await;
}
