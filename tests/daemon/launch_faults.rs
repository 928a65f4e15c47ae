//! Launches that EC2 refuses, or that come to nothing.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::json;
use tenon_aws_calls::ApiAction;
use tenon_model::CapacityType::{OnDemand, Spot};
use tenon_model::provisioner::FailureCause;
use tenon_model::{EventReason, Offering, label};
use tenon_sim::cloud::CloudFault;
use tenon_testbed::{BootSettings, PATIENCE, Testbed, eventually, within};

use crate::setup::{TENON, apply, catalog, deployment, general, provisioner, requiring, testbed, web};

#[tokio::test]
async fn an_offering_is_one_key_so_a_capacity_error_leaves_the_same_type_and_zone_on_demand() {
    let (mut catalog, zone) = (catalog(), "us-east-1a");
    catalog.instance_types.retain(|sold| sold.name == "m5.large");
    Arc::make_mut(&mut catalog.instance_types[0])
        .offerings
        .retain(|it| it.capacity_type == OnDemand || it.zone == zone);
    let testbed = Testbed::start(TENON, catalog, BootSettings::default()).await;
    testbed.cloud.inject(CloudFault::NoCapacity { instance_type: None, zone: None, capacity_type: Some(Spot) }, None);
    let never_sold = json!({"nodeSelector": {label::ZONE: "us-east-1b", label::CAPACITY_TYPE: "spot"}});
    let objects = [
        provisioner("general", requiring(label::CAPACITY_TYPE, &["spot", "on-demand"])),
        deployment("web", 1, "1", json!({"nodeSelector": {label::ZONE: zone}})),
        deployment("spot-in-b", 1, "1", never_sold),
    ];
    apply(&testbed, &objects).await;
    let _daemon = testbed.daemon();

    testbed.await_running("web", 1).await;
    testbed.await_event(EventReason::Unschedulable, "Pod/spot-in-b").await;
    testbed.await_event(EventReason::InsufficientCapacity, "m5.large spot in us-east-1a").await;
    let offering = |capacity_type| Offering { instance_type: "m5.large".into(), zone: zone.into(), capacity_type };
    assert_eq!(*testbed.await_settled().await[0].offering(), offering(OnDemand));
    let launches = testbed.cloud.calls().into_iter().filter(|call| call.action == ApiAction::CreateFleet);
    assert_eq!(launches.count(), 2);

    let status = testbed.provisioner("general").await.status;
    let unavailable: Vec<_> = status.unavailable.offerings.into_iter().map(|shortage| shortage.offering).collect();
    assert_eq!((unavailable, status.backoff), (vec![offering(Spot)], None));
}

#[tokio::test]
async fn a_late_dns_name_is_looked_up_at_doubling_intervals_and_holds_up_nothing() {
    let testbed = testbed(&[general(), web(1)]).await;
    testbed.cloud.inject(CloudFault::LateDns { delay: SignedDuration::from_hours(1) }, None);
    let _daemon = testbed.daemon();

    testbed.await_running("web", 1).await;
    assert_eq!(testbed.events(EventReason::DnsNameMissing).await, [""; 0]);
    let id = testbed.cloud.instances()[0].id.clone();
    testbed.await_event(EventReason::DnsNameMissing, &id).await;
    let look_ups: Vec<_> = testbed.cloud.calls().into_iter().filter(|call| call.instances.contains(&id)).collect();
    // A busy machine can only lengthen a gap. The simulated scenarios check the exact times.
    let gaps: Vec<_> = look_ups.windows(2).map(|pair| pair[1].at.duration_since(pair[0].at).as_secs()).collect();
    assert!(gaps.len() == 5 && gaps.iter().zip([1, 2, 4, 8, 16]).all(|(&gap, least)| gap >= least), "{gaps:?}");
    assert_eq!(testbed.await_settled().await[0].instance_id(), Some(&id));

    testbed.cloud.inject(CloudFault::LateDns { delay: SignedDuration::from_secs(2) }, None);
    testbed.plane.kubectl("scale deployment web --replicas=2").await;
    let found = async || testbed.machines().await.into_iter().find_map(|it| it.status.instance?.private_dns_name);
    let name = within(PATIENCE, "the second instance's name is recorded", found).await;
    assert_eq!(name, testbed.cloud.instances()[1].private_dns_name);
}

#[tokio::test]
async fn a_provisioner_whose_nodes_never_join_backs_off_alone() {
    let boot = BootSettings { broken_provisioner: Some("broken".into()), ..BootSettings::default() };
    let testbed = Testbed::start(TENON, catalog(), boot).await;
    let broken = provisioner("broken", json!({"weight": 10, "registrationTimeout": "5s"}));
    apply(&testbed, &[broken, general(), web(1)]).await;
    let _daemon = testbed.daemon();

    testbed.await_running("web", 1).await;
    assert_eq!(*testbed.await_settled().await[0].provisioner(), "general");
    assert!(!testbed.cloud.instances()[0].is_running());
    testbed.await_event(EventReason::NotRegistered, "Machine/broken-").await;
    testbed.await_event(EventReason::BackingOff, "Provisioner/broken").await;
    let backoff = testbed.provisioner("broken").await.status.backoff.unwrap();
    assert_eq!((backoff.cause, backoff.failures), (FailureCause::NotRegistered, 1));
    assert_eq!(backoff.retry_at.duration_since(backoff.failed_at), SignedDuration::from_mins(5));
    assert_eq!(testbed.provisioner("general").await.status.backoff, None);
}

#[tokio::test]
async fn a_quota_error_names_the_quota_and_backs_the_provisioner_off() {
    let testbed = testbed(&[general(), web(1)]).await;
    testbed.cloud.inject(CloudFault::Quota { family_class: None, capacity_type: None, vcpus: 0 }, None);
    let _daemon = testbed.daemon();

    testbed.await_event(EventReason::QuotaExceeded, "Running On-Demand Standard").await;
    let cause = async || testbed.provisioner("general").await.status.backoff.map(|backoff| backoff.cause);
    eventually("it backs off", async || cause().await == Some(FailureCause::QuotaExceeded)).await;
    assert_eq!(testbed.await_settled().await, []);
}
