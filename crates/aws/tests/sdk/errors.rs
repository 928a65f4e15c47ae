//! Each kind of error that a launch can get, at its own scope.

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use jiff::SignedDuration;
use tenon_aws_calls::ApiAction::{CreateFleet, CreateLaunchTemplate};
use tenon_engine::{Cloud, CloudError};
use tenon_model::{CapacityType, ErrorScope, LaunchOutcome, Override};
use tenon_sim::cloud::CloudFault;

use crate::rig::{Rig, client, config, facts, ids};

fn scopes(outcome: &LaunchOutcome) -> Vec<(ErrorScope, Option<&Override>)> {
    outcome.errors.iter().map(|refusal| (refusal.scope, refusal.of.as_ref())).collect()
}

#[tokio::test]
async fn a_code_has_the_same_scope_inside_a_200_and_in_place_of_one() {
    let rig = Rig::start().await;
    for (code, fault) in [
        ("InsufficientInstanceCapacity", ErrorScope::Capacity),
        ("UnfulfillableCapacity", ErrorScope::Capacity),
        ("Unsupported", ErrorScope::Capacity),
        ("VcpuLimitExceeded", ErrorScope::Quota),
        ("MaxSpotInstanceCountExceeded", ErrorScope::Quota),
        ("MaxFleetCountExceeded", ErrorScope::Quota),
        ("InsufficientFreeAddressesInSubnet", ErrorScope::Subnet),
        ("UnauthorizedOperation", ErrorScope::Settings),
        ("InvalidAMIID.NotFound", ErrorScope::Settings),
        ("InvalidParameterValue", ErrorScope::Settings),
        ("AuthFailure.ServiceLinkedRoleCreationNotPermitted", ErrorScope::Spot),
    ] {
        let request = rig.request(code, 1);
        rig.fail(CreateFleet, code);
        let whole = rig.cloud.launch(&request).await.unwrap();
        assert_eq!(scopes(&whole), [(fault, None)], "{code}");
        assert_eq!(whole.errors[0].message, format!("{code}: The call was refused."));
        rig.heal();
        rig.inject(CloudFault::FleetError { code: code.into() });
        let each: Vec<_> = request.overrides.iter().map(|of| (fault, Some(of))).collect();
        assert_eq!(scopes(&rig.cloud.launch(&request).await.unwrap()), each, "{code}");
    }
    assert_eq!(rig.sim.instances(), []);
}

#[tokio::test]
async fn a_shortage_or_a_full_subnet_blames_one_override_and_the_next_serves() {
    let rig = Rig::start().await;
    let zone = Some("us-east-1a".into());
    for (fault, injected) in [
        (ErrorScope::Capacity, CloudFault::NoCapacity { instance_type: None, zone: zone.clone(), capacity_type: None }),
        (ErrorScope::Subnet, CloudFault::SmallSubnet { zone, addresses: 0 }),
    ] {
        rig.inject(injected);
        let request = rig.request(&format!("{fault:?}"), 1);
        let outcome = rig.cloud.launch(&request).await.unwrap();
        assert_eq!(scopes(&outcome), [(fault, Some(&request.overrides[0]))]);
        assert_eq!(outcome.instances[0].1, request.overrides[1]);
    }
}

#[tokio::test]
async fn a_quota_gives_part_of_the_count_and_a_smaller_type_still_fits() {
    let rig = Rig::start().await;
    rig.inject(CloudFault::Quota { family_class: None, capacity_type: Some(CapacityType::OnDemand), vcpus: 6 });
    let outcome = rig.cloud.launch(&rig.request("t", 5)).await.unwrap();
    let types: Vec<_> = outcome.instances.iter().map(|(_, of)| of.instance_type.as_str()).collect();
    assert_eq!((types, outcome.errors[0].scope), (vec!["m5.xlarge", "m5.large"], ErrorScope::Quota));
}

#[tokio::test]
async fn throttling_and_internal_errors_are_tried_once_blame_nothing_and_keep_the_token() {
    let rig = Rig::start().await;
    let request = rig.request("t", 1);
    rig.fail(CreateFleet, "RequestLimitExceeded");
    assert!(matches!(rig.cloud.launch(&request).await, Err(CloudError::Throttled(_))));
    for code in ["InternalError", "InternalErrorOfANewKind"] {
        rig.fail(CreateFleet, code);
        assert!(matches!(rig.cloud.launch(&request).await, Err(CloudError::Unavailable(why)) if why.contains(code)));
    }
    assert_eq!(rig.calls(CreateFleet), 3);
    rig.heal();
    assert_eq!(rig.cloud.launch(&request).await.unwrap().instances.len(), 1);
}

#[tokio::test]
async fn an_internal_error_or_a_missing_template_inside_a_200_blames_nothing() {
    let rig = Rig::start().await;
    for code in ["InternalError", "RequestLimitExceeded", "InvalidLaunchTemplateName.NotFoundException"] {
        rig.inject(CloudFault::FleetError { code: code.into() });
        assert_eq!(rig.cloud.launch(&rig.request(code, 1)).await.unwrap().errors[0].scope, ErrorScope::Transient);
    }
}

#[tokio::test]
async fn a_launch_that_timed_out_is_replayed_after_a_restart_without_more_instances() {
    let rig = Rig::start().await;
    let timeout = TimeoutConfig::builder().operation_timeout(Duration::from_secs(2)).build();
    let impatient = client(&config(&rig.server.url()).into_builder().timeout_config(timeout).build(), "shop", None);
    let request = rig.request("t", 2);
    rig.inject(CloudFault::LostReplies { action: Some(CreateFleet), percent: 100 });
    assert!(matches!(impatient.launch(&request).await, Err(CloudError::Unavailable(why)) if why.contains("timeout")));
    rig.heal();
    let outcome = rig.restarted().launch(&request).await.unwrap();
    assert_eq!((outcome.instances.len(), rig.sim.instances().len()), (2, 2));
    assert!(rig.sim.calls().iter().all(|call| call.error.as_deref() != Some("IdempotentParameterMismatch")));
}

#[tokio::test]
async fn a_token_whose_parameters_have_changed_finds_its_instances_once_they_all_show() {
    let rig = Rig::start().await;
    let moved = client(&config(&rig.server.url()), "shop", Some(facts("10.100.0.0/16")));
    let first = rig.cloud.launch(&rig.request("shown", 2)).await.unwrap();
    rig.inject(CloudFault::LaggingReads { delay: SignedDuration::from_mins(5) });
    rig.cloud.launch(&rig.request("hidden", 2)).await.unwrap();

    assert_eq!(ids(&moved.launch(&rig.request("shown", 2)).await.unwrap()), ids(&first));
    let hidden = moved.launch(&rig.request("hidden", 2)).await;
    assert!(matches!(hidden, Err(CloudError::Unavailable(why)) if why.contains("0 of 2")));
    assert_eq!(rig.sim.instances().len(), 4);
}

#[tokio::test]
async fn a_refused_template_is_quoted_and_no_fleet_is_asked_for() {
    let rig = Rig::start().await;
    rig.fail(CreateLaunchTemplate, "UnauthorizedOperation");
    let outcome = rig.cloud.launch(&rig.request("t", 1)).await.unwrap();
    assert_eq!((scopes(&outcome), rig.calls(CreateFleet)), (vec![(ErrorScope::Settings, None)], 0));
}

#[tokio::test]
async fn an_unreachable_aws_is_an_error_of_calls_and_not_of_the_start() {
    // Bound and not listening, so that the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let cloud = client(&config(&format!("http://{}", socket.local_addr().unwrap())), "shop", None);
    assert!(matches!(cloud.catalog().await, Err(CloudError::Unavailable(_))));
    assert!(matches!(cloud.list().await, Err(CloudError::Unavailable(why)) if why.contains("refused")));
}

#[tokio::test]
async fn a_deleted_template_is_made_again_also_where_the_policy_makes_it_look_forbidden() {
    let rig = Rig::start().await;
    let request = rig.request("first", 1);
    rig.cloud.launch(&request).await.unwrap();
    for (token, is_old) in [("missing", false), ("forbidden", true)] {
        rig.restarted().delete_templates_of(&request).await.unwrap();
        rig.server.set_up(|account| account.denies_unknown_templates = is_old);
        assert!(matches!(rig.cloud.launch(&rig.request(token, 1)).await, Err(CloudError::Unavailable(_))), "{token}");
        assert_eq!(rig.cloud.launch(&rig.request(token, 1)).await.unwrap().instances.len(), 1, "{token}");
    }
}

#[tokio::test]
async fn a_type_that_a_policy_denies_is_told_from_a_launch_that_it_denies() {
    let rig = Rig::start().await;
    rig.inject(CloudFault::DeniedInstanceType { instance_type: Some("m5.xlarge".into()) });
    let request = rig.request("type", 1);
    let outcome = rig.cloud.launch(&request).await.unwrap();
    assert_eq!(scopes(&outcome), [(ErrorScope::InstanceType, Some(&request.overrides[0]))]);

    rig.server.set_up(|account| account.denied = vec!["iam:PassRole".into()]);
    assert_eq!(scopes(&rig.cloud.launch(&rig.request("all", 1)).await.unwrap()), [(ErrorScope::Settings, None)]);
}

#[tokio::test]
async fn an_empty_answer_to_a_repeated_token_is_looked_up_by_the_token() {
    let rig = Rig::start().await;
    rig.inject(CloudFault::EmptyReplays);
    let first = rig.cloud.launch(&rig.request("t", 2)).await.unwrap();
    assert_eq!(ids(&rig.restarted().launch(&rig.request("t", 2)).await.unwrap()), ids(&first));
}
