//! Moving a pool from Karpenter, whose objects are here and whose controller is not.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};
use tenon_k8s::KubeCluster;
use tenon_testbed::{Components, ControlPlane, DaemonProcess, Testbed, eventually};

use crate::setup::{TENON, testbed, web};

const GUIDE: &str = include_str!("../../docs/from-karpenter.md");
const EXAMPLE: &str = include_str!("../../examples/karpenter/nodepool.yaml");

/// A CRD that stores any object of its kind.
fn definition(group: &str, kind: &str, plural: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// Installs Karpenter's kinds and the example's objects, with labels that YAML could take for other than text.
async fn install_pool(plane: &ControlPlane) {
    plane.apply(&definition("karpenter.sh", "NodePool", "nodepools").to_string()).await;
    plane.apply(&definition("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses").to_string()).await;
    let served = async || plane.try_kubectl(&["get", "nodepools,ec2nodeclasses"], "").await.is_ok();
    eventually("the CRDs are served", served).await;
    let labelled = EXAMPLE.replace("{team: web}", r#"{approved: "yes", build: "0123", mode: "on", run: "1e3"}"#);
    plane.apply(&labelled.replace("discovery: shop", "discovery: testbed")).await;
}

/// Runs the guide's commands under `heading` in `folder`, but for those that need Karpenter, a kubelet or a stack.
async fn follow(testbed: &Testbed, folder: &Path, heading: &str) -> String {
    let section = GUIDE.split("\n## ").find(|section| section.starts_with(heading)).expect("the heading");
    let blocks = section.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let blocks = blocks.filter(|block| !block.contains("aws cloudformation"));
    let mut commands =
        blocks.flat_map(str::lines).filter(|line| !line.contains("nodeclaim") && !line.contains(" logs "));
    let commands = commands.join("\n").replace("NAME", "--all");
    let (folder, aws) = (folder.display(), testbed.aws.url());
    let script = format!(
        "cd '{folder}'; export AWS_REGION=us-east-1 AWS_ENDPOINT_URL={aws}; tenon() {{ '{TENON}' \"$@\"; }}\n{commands}"
    );
    testbed.plane.shell(&script).await.unwrap_or_else(|error| panic!("{heading}: {error}"))
}

async fn await_warning(daemon: &DaemonProcess, pools: &str) {
    let warns = |line: &str| line.contains("WARN") && line.contains(&format!(r#""pools":"{pools}""#));
    eventually("the daemon warns", async || daemon.log().lines().any(warns)).await;
}

#[tokio::test]
async fn the_guide_moves_one_of_two_pools_and_moves_it_back() {
    let (testbed, folder) = (testbed(&[web(1)]).await, tempfile::tempdir().unwrap());
    let follow = async |heading| follow(&testbed, folder.path(), heading).await;
    install_pool(&testbed.plane).await;
    let other = EXAMPLE.split("---").next().unwrap().replace("name: general", "name: other");
    testbed.plane.apply(&other).await;
    eventually("the pod waits", async || testbed.pods().await.len() == 1).await;

    let saving = follow("1. See the saving").await;
    assert!(saving.contains("m5.large") && saving.contains("spot"), "{saving}");
    follow("2. Import").await;

    let dry = testbed.daemon_with(|command| command.arg("--dry-run"));
    follow("3. Dry run").await;
    await_warning(&dry, "NodePool general, NodePool other").await;
    eventually("it says what it would launch", async || dry.log().contains("would launch")).await;

    follow("4. Move one pool").await;
    drop(dry);
    let live = testbed.daemon();
    await_warning(&live, "NodePool other").await;
    testbed.await_running("web", 1).await;
    let selector = "karpenter.sh/nodepool=general,approved=yes,build=0123,mode=on,run=1e3";
    assert_eq!(testbed.plane.kubectl(&format!("get nodes -o name -l {selector}")).await.lines().count(), 1);

    follow("The way back").await;
    assert!(testbed.machines().await.is_empty() && testbed.nodes().await.is_empty());
}

#[tokio::test]
async fn a_kind_that_is_absent_or_may_not_be_listed_has_no_active_pools() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    let kubeconfig = kube::config::Kubeconfig::read_from(plane.kubeconfig()).unwrap();
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    config.proxy_url = None;
    let administrator = KubeCluster::new(config.clone()).unwrap();
    config.auth_info.impersonate = Some("nobody".into());
    let nobody = KubeCluster::new(config).unwrap();

    assert_eq!(administrator.active_karpenter_pools().await, Ok(vec![]));
    install_pool(&plane).await;
    assert_eq!(administrator.active_karpenter_pools().await, Ok(vec!["NodePool general".into()]));
    assert_eq!(nobody.active_karpenter_pools().await, Ok(vec![]));
}
