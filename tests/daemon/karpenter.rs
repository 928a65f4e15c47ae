//! Moving a pool from Karpenter and back, as the guide says, beside a stand-in for its controller.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};
use tenon_k8s::KubeCluster;
use tenon_model::label;
use tenon_testbed::{Components, ControlPlane, DaemonProcess, PATIENCE, Testbed, eventually, within};

use crate::karpenter_stand_in::KarpenterStandIn;
use crate::setup::{TENON, apply, deployment, testbed, web_budget};

const GUIDE: &str = include_str!("../../docs/from-karpenter.md");
const EXAMPLE: &str = include_str!("../../examples/karpenter/nodepool.yaml");
const PODS: usize = 40;
const LEAST_READY: usize = 30;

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

/// Runs the guide's commands under `heading` in `folder`, but for those that need a stack or follow a log.
async fn follow(testbed: &Testbed, folder: &Path, heading: &str) -> String {
    let section = GUIDE.split("\n## ").find(|section| section.starts_with(heading)).expect("the heading");
    let blocks = section.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let blocks = blocks.filter(|block| !block.contains("aws cloudformation"));
    let commands = blocks.flat_map(str::lines).filter(|line| !line.contains(" logs ")).join("\n");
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
async fn the_guide_moves_twenty_nodes_from_a_live_karpenter_and_back() {
    let (testbed, folder) = (testbed(&[]).await, tempfile::tempdir().unwrap());
    install_pool(&testbed.plane).await;
    let karpenter = KarpenterStandIn::with_nodes(&testbed, 20);
    let are_ready =
        async || testbed.nodes().await.iter().filter(|node| node.ready && node.taints.is_empty()).count() == 20;
    eventually("Karpenter's nodes are Ready", are_ready).await;
    apply(&testbed, &[deployment("web", PODS as u32, "400m", json!({})), web_budget(LEAST_READY as u32)]).await;
    testbed.await_running("web", PODS).await;

    let guide = async {
        try_it_out(&testbed, folder.path()).await;
        let daemon = testbed.daemon();
        let _daemon = move_to_tenon(&testbed, folder.path(), daemon).await;
        assert_eq!(karpenter.launched.get(), 20);
        follow(&testbed, folder.path(), "The way back").await;
        testbed.await_running("web", PODS).await;
        assert!(testbed.machines().await.is_empty());
    };
    let availability = async {
        loop {
            assert!(testbed.running("web").await.len() >= LEAST_READY);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        () = Box::pin(guide) => {}
        _ = karpenter.run() => {}
        () = availability => {}
    }
}

async fn try_it_out(testbed: &Testbed, folder: &Path) {
    assert!(follow(testbed, folder, "1. See the saving").await.contains("spot"));
    follow(testbed, folder, "2. Import").await;

    let dry = testbed.daemon_with(|command| command.arg("--dry-run"));
    let container = json!({"name": "tenon", "image": "tenon", "args": ["run", "--dry-run"]});
    let metadata = json!({"name": "dry", "labels": {"app.kubernetes.io/name": "tenon"}});
    apply(
        testbed,
        &[json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})],
    )
    .await;
    testbed.await_running("dry", 1).await;
    let status = follow(testbed, folder, "3. Dry run").await;
    assert!(status.contains("DryRun") && !status.contains("cannot launch"), "{status}");
    await_warning(&dry, "NodePool general").await;
    testbed.plane.kubectl("delete pod dry").await;
}

/// Returns the daemon, which it restarts on the way.
async fn move_to_tenon(testbed: &Testbed, folder: &Path, daemon: DaemonProcess) -> DaemonProcess {
    let settings =
        json!({"takeOver": {"nodeSelector": {label::NODE_POOL: "general"}}, "disruption": {"budgets": [{"nodes": 7}]}});
    testbed
        .plane
        .kubectl(&format!("patch provisioners.tenon.sh general --type merge --patch {}", json!({"spec": settings})))
        .await;
    let condition = async || {
        let conditions = testbed.provisioner("general").await.status.conditions;
        conditions.into_iter().find(|it| it.message.contains("run: kubectl patch nodepools.karpenter.sh general"))
    };
    let waiting = within(PATIENCE, "the move waits for Karpenter", condition).await;
    assert!(testbed.nodes().await.iter().all(|node| node.take_over.is_none()));
    testbed.plane.shell(waiting.message.split_once("run: ").expect("a command").1).await.expect("it works");

    assert!(follow(testbed, folder, "4. Move one pool").await.contains("has 20 nodes left to take over"));
    let foreign = async || testbed.nodes().await.iter().filter(|node| node.karpenter_pool().is_some()).count();
    eventually("the first node is gone", async || foreign().await < 20).await;
    drop(daemon);
    let daemon = testbed.daemon();
    within(PATIENCE * 2, "Karpenter has no node left", async || (foreign().await == 0).then_some(())).await;
    testbed.await_running("web", PODS).await;

    let is_eviction = |it: &&Value| it["objectRef"]["subresource"] == "eviction" && it["responseStatus"]["code"] == 201;
    let audit = testbed.plane.audit_log();
    let evicted = audit.iter().filter(is_eviction).map(|it| it["objectRef"]["name"].to_string()).unique().count();
    assert!((PODS..=PODS * 11 / 10).contains(&evicted), "{evicted}");
    let selector =
        "karpenter.sh/nodepool=general,karpenter.sh/initialized=true,approved=yes,build=0123,mode=on,run=1e3";
    let labelled = testbed.plane.kubectl(&format!("get nodes -o name -l {selector}")).await;
    assert_eq!(labelled.lines().count(), testbed.machines().await.len());
    daemon
}

#[tokio::test]
async fn a_kind_that_is_absent_has_no_active_pools_and_one_that_may_not_be_listed_is_unknown() {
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
    assert!(matches!(nobody.active_karpenter_pools().await, Err(tenon_engine::ClusterError::Refused(_))));
}
