//! Metrics with their labels, and the reasons of events.

use serde_json::json;
use strum::{IntoEnumIterator, VariantNames};
use tenon_aws_calls::ApiAction;
use tenon_model::EventReason;
use tenon_sim::cloud::CloudFault;
use tenon_testbed::{DaemonProcess, PATIENCE, within};

use crate::daemon::testbed_with_provisioner;
use crate::fixtures::assert_none_removed;

/// The series that a daemon with the Provisioner `general` serves, whatever it has done.
const SERIES: &str = include_str!("0.1.0/metrics.txt");

const ACTIONS: &str = "acknowledge bind call_roll create_machine evict fetch_catalog launch look_up_name nominate \
                       patch_node probe receive_notices remove_machine remove_node resolve restart take_census \
                       terminate tidy update_machine update_provisioner";

/// Waits until `action` has been counted with `result`, and returns the scrape.
async fn await_count(daemon: &DaemonProcess, action: &str, result: &str) -> String {
    let series = format!(r#"tenon_actions_total{{action="{action}",result="{result}"}}"#);
    within(PATIENCE, &series, async || daemon.get("/metrics").await.filter(|metrics| metrics.contains(&series))).await
}

#[tokio::test]
async fn the_daemon_serves_every_released_series_and_endpoint() {
    let testbed = testbed_with_provisioner(json!({"limits": {"nodes": 9, "cpu": 99, "memory": "1Ti"}})).await;

    let refusal = CloudFault::CallError {
        action: Some(ApiAction::DescribeLaunchTemplates),
        code: "UnauthorizedOperation".into(),
    };
    testbed.cloud.inject(refusal, None);
    testbed.cloud.inject(CloudFault::Outage { action: Some(ApiAction::DescribeInstances), percent: 100 }, None);
    let mut daemon = testbed.daemon();
    await_count(&daemon, "tidy", "refused").await;
    await_count(&daemon, "take_census", "unavailable").await;
    let metrics = await_count(&daemon, "launch", "done").await;

    assert_none_removed(SERIES.lines(), metrics.lines().filter_map(|line| Some(line.rsplit_once(' ')?.0)));
    assert!(daemon.get("/healthz").await.is_some() && daemon.get("/readyz").await.is_some());

    testbed.await_settled().await;
    daemon.terminate().await;
    testbed.plane.kubectl("delete machines --all --wait=false").await;
    await_count(&testbed.daemon_with(|command| command.arg("--dry-run")), "update_machine", "skipped").await;
}

/// A series of `tenon_actions_total` appears only once its action has been taken, and some are rare.
#[test]
fn every_released_action_is_still_counted_under_its_name() {
    assert_none_removed(ACTIONS.split(' '), tenon_policy::Action::VARIANTS);
}

#[test]
fn every_released_event_reason_exists() {
    let released = SERIES.lines().filter_map(|series| series.strip_prefix("tenon_events_total")?.split('"').nth(1));
    assert_none_removed(released, EventReason::iter());
}
