//! The daemon as a process: its flags, endpoints, logs and signals.

use assert_cmd::Command;
use serde_json::Value;
use tenon_testbed::eventually;

use crate::setup::{TENON, general, testbed, web};

#[tokio::test]
async fn on_sigterm_the_leader_stops_cleanly_and_the_standby_takes_over() {
    let testbed = testbed(&[general(), web(1)]).await;
    let mut leader = testbed.daemon();
    testbed.await_running("web", 1).await;
    let standby = testbed.daemon_with(|command| command.env("POD_NAME", "tenon-1"));
    eventually("the standby is ready", async || standby.get("/readyz").await.is_some()).await;
    assert!(leader.get("/healthz").await.is_some());
    assert!(leader.get("/metrics").await.unwrap().contains("\ntenon_"));

    let holder = async || testbed.plane.kubectl("get lease tenon -n tenon -o jsonpath={.spec.holderIdentity}").await;
    assert_eq!(holder().await, "tenon-0");
    assert!(leader.terminate().await.success());
    assert_ne!(holder().await, "tenon-0");
    assert!(leader.log().lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["level"] != "ERROR"));

    testbed.plane.kubectl("scale deployment web --replicas=2").await;
    testbed.await_running("web", 2).await;
    assert_eq!((holder().await.as_str(), testbed.cloud.instances().len()), ("tenon-1", 2));
}

#[test]
fn the_flags_that_replace_eks_come_together_and_the_certificate_must_be_readable() {
    let refusal = |flags: &[&str]| {
        let run = Command::new(TENON).env_clear().args(["run", "--cluster-name=shop"]).args(flags).assert().code(2);
        String::from_utf8_lossy(&run.get_output().stderr).into_owned()
    };
    let flags =
        ["--cluster-endpoint=https://127.0.0.1", "--service-cidr=10.100.0.0/16", "--cluster-ca-file=missing.crt"];
    assert!(refusal(&flags[..2]).contains("--cluster-ca-file"));
    assert!(refusal(&flags).contains("missing.crt"));
}
