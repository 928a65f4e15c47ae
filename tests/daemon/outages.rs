//! The API server or EC2 is unreachable for a while, or one watch is broken.

use std::time::Duration;

use serde_json::json;
use tenon_sim::cloud::CloudFault;
use tenon_testbed::{DaemonProcess, eventually, throughout};

use crate::setup::{general, provisioner, testbed, web};

const OUTAGE: Duration = Duration::from_secs(5);

async fn await_warning(daemon: &DaemonProcess, text: &str) {
    let logged = async || daemon.log().lines().any(|line| line.contains("WARN") && line.contains(text));
    eventually(&format!("a warning says {text:?}"), logged).await;
}

#[tokio::test]
async fn the_daemon_waits_for_the_api_server_and_terminates_nothing_without_it() {
    let mut testbed = testbed(&[general(), web(1)]).await;
    testbed.await_created("web", 1).await;
    testbed.plane.stop_api_server();
    let daemon = testbed.daemon();
    await_warning(&daemon, "cannot watch the cluster").await;
    assert_eq!((daemon.get("/healthz").await.is_some(), daemon.get("/readyz").await), (true, None));
    testbed.plane.start_api_server().await;
    testbed.await_running("web", 1).await;
    let before = testbed.await_settled().await;

    testbed.plane.stop_api_server();
    throughout(OUTAGE, "the instance runs", async || testbed.cloud.running().len() == 1).await;
    testbed.plane.start_api_server().await;
    testbed.plane.kubectl("scale deployment web --replicas=2").await;
    testbed.await_running("web", 2).await;
    assert!(testbed.await_settled().await.iter().any(|machine| machine.meta.uid == before[0].meta.uid));
    assert_eq!(testbed.cloud.instances().len(), 2);
}

#[tokio::test]
async fn without_its_watch_of_pod_disruption_budgets_the_daemon_launches_nodes_and_consolidates_none() {
    let mut testbed = testbed(&[provisioner("general", json!({"disruption": {"consolidateAfter": "0s"}}))]).await;
    let daemon = testbed.daemon();
    eventually("it is ready", async || daemon.get("/readyz").await.is_some()).await;
    let role = testbed.plane.deny_watches_of("policy").await;

    testbed.plane.apply(&web(1).to_string()).await;
    testbed.await_running("web", 1).await;
    testbed.await_settled().await;
    assert_eq!(daemon.get("/readyz").await, None);

    testbed.plane.kubectl("delete deployment web").await;
    eventually("the node is empty", async || testbed.pods().await.is_empty()).await;
    throughout(OUTAGE * 4, "the empty node stays", async || testbed.cloud.running().len() == 1).await;
    testbed.plane.apply(&role).await;
    eventually("the empty node is gone", async || testbed.cloud.running().is_empty()).await;
}

#[tokio::test]
async fn the_daemon_waits_for_ec2_and_removes_nothing_without_it() {
    let testbed = testbed(&[general(), web(1)]).await;
    let outage = CloudFault::Outage { action: None, percent: 100 };
    testbed.cloud.inject(outage.clone(), None);
    let daemon = testbed.daemon();
    await_warning(&daemon, "InternalError").await;
    testbed.cloud.heal();
    testbed.await_running("web", 1).await;
    testbed.await_settled().await;

    testbed.cloud.inject(outage, None);
    testbed.plane.kubectl("scale deployment web --replicas=2").await;
    eventually("a launch is recorded", async || testbed.machines().await.len() == 2).await;
    let intact = async || (testbed.machines().await.len(), testbed.nodes().await.len()) == (2, 1);
    throughout(OUTAGE, "the records and the node stay", intact).await;
    testbed.cloud.heal();
    testbed.await_running("web", 2).await;
    assert_eq!((testbed.await_settled().await.len(), testbed.cloud.instances().len()), (2, 2));
}
