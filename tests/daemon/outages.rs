//! The API server or EC2 is unreachable for a while.

use std::time::Duration;

use tenon_sim::cloud::CloudFault;
use tenon_testbed::{DaemonProcess, eventually, throughout};

use crate::setup::{general, testbed, web};

const OUTAGE: Duration = Duration::from_secs(5);

async fn await_warning(daemon: &DaemonProcess, text: &str) {
    let logged = async || daemon.log().lines().any(|line| line.contains("WARN") && line.contains(text));
    eventually(&format!("a warning says {text:?}"), logged).await;
}

#[tokio::test]
async fn the_daemon_waits_for_the_api_server_and_terminates_nothing_without_it() {
    let mut testbed = testbed(&[general(), web(1)]).await;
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
