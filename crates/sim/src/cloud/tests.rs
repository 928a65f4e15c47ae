//! The simulated cloud has the failure modes that it documents.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_aws_calls::ApiAction;
use tenon_engine::{Clock, Cloud, CloudError, Termination};
use tenon_model::provisioner::Aws;
use tenon_model::{
    CapacityType, ErrorScope, InstanceId, LaunchOutcome, LaunchRequest, NodeSettings, NoticeKind, Override, fixture,
    label,
};

use super::{CloudFault, EndCause, SimCloud};

fn cloud() -> SimCloud {
    SimCloud::new(Arc::new(fixture::catalog()), Clock::starting_at(Timestamp::UNIX_EPOCH), 7)
}

/// Asks for m5.xlarge, or else m5.large, in the first zone.
fn request(cloud: &SimCloud, token: &str, count: u32) -> LaunchRequest {
    let subnet = cloud.region().subnets().remove(0);
    let of = |instance_type: &str| Override {
        instance_type: instance_type.into(),
        zone: subnet.zone.clone(),
        subnet: subnet.id.clone(),
        image: "ami-1".into(),
        ..Override::default()
    };
    LaunchRequest {
        token: token.into(),
        count,
        provisioner: "general".into(),
        capacity_type: CapacityType::OnDemand,
        overrides: vec![of("m5.xlarge"), of("m5.large")],
        node: NodeSettings::default(),
    }
}

async fn launch(cloud: &SimCloud, token: &str, count: u32) -> LaunchOutcome {
    cloud.launch(&request(cloud, token, count)).await.unwrap()
}

fn ids(outcome: &LaunchOutcome) -> Vec<InstanceId> {
    outcome.instances.iter().map(|(id, _)| id.clone()).collect()
}

fn error_scopes(outcome: &LaunchOutcome) -> Vec<ErrorScope> {
    outcome.errors.iter().map(|error| error.scope).collect()
}

async fn sleep_secs(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_replayed_by_its_token_and_other_parameters_are_refused() {
    let cloud = cloud();
    cloud.inject(CloudFault::LostReplies { action: None, percent: 100 }, None);
    assert!(matches!(cloud.launch(&request(&cloud, "t", 2)).await, Err(CloudError::Unavailable(_))));
    cloud.heal();
    assert_eq!(launch(&cloud, "t", 2).await.instances.len(), 2);
    assert!(launch(&cloud, "t", 3).await.errors[0].message.contains("IdempotentParameterMismatch"));
    assert_eq!(cloud.running().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_token_keeps_its_capacity_error_after_the_shortage_has_ended() {
    let cloud = cloud();
    let shortage = CloudFault::NoCapacity { instance_type: None, zone: None, capacity_type: None };
    cloud.inject(shortage, Some(Timestamp::UNIX_EPOCH + SignedDuration::from_mins(1)));
    let first = launch(&cloud, "t", 1).await;
    assert_eq!(error_scopes(&first), [ErrorScope::Capacity; 2]);
    sleep_secs(60).await;
    assert_eq!(launch(&cloud, "t", 1).await, first);
    assert_eq!(launch(&cloud, "u", 1).await.instances.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_quota_is_filled_with_smaller_types_and_freed_by_terminating() {
    let cloud = cloud();
    cloud.inject(CloudFault::Quota { family_class: None, capacity_type: None, vcpus: 10 }, None);
    let outcome = launch(&cloud, "t", 5).await;
    let types = outcome.instances.iter().map(|(_, of)| of.instance_type.as_str()).collect_vec();
    assert_eq!(
        (types, error_scopes(&outcome)),
        (vec!["m5.xlarge", "m5.xlarge", "m5.large"], vec![ErrorScope::Quota; 2])
    );
    sleep_secs(2).await;
    cloud.terminate(&ids(&outcome)[..1]).await.unwrap();
    assert_eq!(launch(&cloud, "u", 1).await.instances.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_subnet_fills_and_its_addresses_are_reused() {
    let cloud = cloud();
    cloud.inject(CloudFault::SmallSubnet { zone: None, addresses: 1 }, None);
    cloud.inject(CloudFault::ReusedAddresses, None);
    let outcome = launch(&cloud, "t", 2).await;
    assert_eq!(error_scopes(&outcome), [ErrorScope::Subnet; 2]);
    assert_eq!(cloud.resolve(&Aws::default()).await.unwrap().subnets[0].free_addresses, 0);
    cloud.vanish(&ids(&outcome)[0]);
    launch(&cloud, "u", 1).await;
    let [old, new] = &cloud.instances()[..] else { panic!("two instances") };
    assert!(old.id != new.id && old.private_dns_name == new.private_dns_name);
}

#[tokio::test(start_paused = true)]
async fn a_new_instance_is_first_unknown_and_then_has_no_dns_name() {
    let cloud = cloud();
    cloud.inject(CloudFault::LaggingReads { delay: SignedDuration::from_secs(10) }, None);
    cloud.inject(CloudFault::LateDns { delay: SignedDuration::from_secs(20) }, None);
    let ids = ids(&launch(&cloud, "t", 1).await);
    let mut named = Vec::new();
    for _ in 0..3 {
        named.push(cloud.describe(&ids).await.unwrap().first().map(|instance| instance.private_dns_name.is_some()));
        sleep_secs(10).await;
    }
    assert_eq!(named, [None, Some(false), Some(true)]);
}

#[tokio::test(start_paused = true)]
async fn a_list_is_complete_across_empty_pages_and_leaves_out_other_clusters() {
    let cloud = cloud();
    cloud.inject(CloudFault::EmptyPages, None);
    cloud.start_instance("other", &request(&cloud, "theirs", 1), Timestamp::UNIX_EPOCH).unwrap();
    let ids = ids(&launch(&cloud, "t", 1001).await);
    sleep_secs(2).await;
    assert_eq!(cloud.list().await.unwrap().into_iter().map(|instance| instance.id).collect_vec(), ids);
    assert_eq!(cloud.calls().iter().filter(|call| call.action == ApiAction::DescribeInstances).count(), 4);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_or_protected_instance_does_not_fail_a_batch() {
    let cloud = cloud();
    let mut ids = ids(&launch(&cloud, "t", 5).await);
    sleep_secs(2).await;
    cloud.inject(CloudFault::FailedTerminations { instance: Some(ids[0].clone()) }, None);
    ids.push(InstanceId("i-unknown".into()));
    let confirmed = ids[1..5].iter().cloned().map(Termination::Confirmed);
    assert_eq!(
        cloud.terminate(&ids).await.unwrap(),
        confirmed.chain([Termination::Unknown(ids[5].clone())]).collect_vec()
    );
}

#[tokio::test(start_paused = true)]
async fn one_paced_client_is_never_throttled_and_two_are() {
    let cloud = cloud();
    let requests = (0..120).map(|index| request(&cloud, &index.to_string(), 1)).collect_vec();
    assert!(join_all(requests.iter().map(|request| cloud.launch(request))).await.iter().all(Result::is_ok));
    let second = cloud.reconnect();
    let answers = join_all(requests.iter().map(|request| second.launch(request))).await;
    assert!(answers.iter().any(|answer| matches!(answer, Err(CloudError::Throttled(_)))));
}

#[tokio::test(start_paused = true)]
async fn a_notice_returns_until_it_is_acknowledged_and_the_instance_goes_after_two_minutes() {
    let cloud = cloud();
    let id = ids(&launch(&cloud, "t", 1).await).remove(0);
    let mut changes = cloud.changes();
    assert!(changes.next().await.is_running());
    let warned = cloud.clock.now();
    cloud.interrupt(&id, NoticeKind::SpotInterruption);

    let first = cloud.notices().await.unwrap().remove(0);
    assert_eq!(cloud.notices().await.unwrap(), []);
    let again = cloud.notices().await.unwrap().remove(0);
    assert_eq!(first.about, again.about);
    cloud.acknowledge(&again.receipt).await.unwrap();
    assert_eq!(cloud.queued(), 0);
    assert_eq!(changes.next().await.ended, Some((warned + SignedDuration::from_mins(2), EndCause::Reclaimed)));
}

#[tokio::test(start_paused = true)]
async fn a_node_has_only_the_labels_that_a_kubelet_may_set() {
    let cloud = cloud();
    let mut request = request(&cloud, "t", 1);
    request.node.labels = fixture::labels("team=web node-role.kubernetes.io/web=true");
    let node = cloud.node(&cloud.start_instance(SimCloud::CLUSTER, &request, Timestamp::UNIX_EPOCH).unwrap());
    let has = |key| node.labels.contains_key(key);
    assert_eq!(node.meta.name, "ip-10-0-0-4.ec2.internal");
    assert!(has("team") && has(label::ZONE) && !has("node-role.kubernetes.io/web") && !has(label::CAPACITY_TYPE));
}
