//! What a launch sends, and how its instances are found and ended.

use std::sync::Arc;

use futures::future::try_join_all;
use jiff::SignedDuration;
use serde_json::json;
use tenon_aws::{Account, AwsCloud, AwsSettings};
use tenon_aws_calls::ApiAction::{CreateLaunchTemplate, DescribeCluster, DescribeInstances, TerminateInstances};
use tenon_engine::{Cloud, CloudError, Termination};
use tenon_model::provisioner::ImageFamily;
use tenon_model::{CapacityType, InstanceId, InstanceState, Resource, Taint, allocatable, fixture};
use tenon_sim::cloud::CloudFault;

use crate::rig::{Rig, client, config, ids};

#[tokio::test]
async fn a_template_asks_for_imdsv2_with_one_hop_and_encrypted_volumes() {
    let rig = Rig::start().await;
    let mut request = rig.request("t", 1);
    let devices = json!([{"deviceName": "/dev/xvdc", "volumeSize": "1.5Gi", "volumeType": "io2", "iops": 500}]);
    let aws = json!({"instanceProfile": "nodes", "imageFamily": "Bottlerocket", "blockDevices": devices});
    request.node.aws = serde_json::from_value(aws).unwrap();
    rig.cloud.launch(&request).await.unwrap();

    let data = &rig.server.launch_templates()[0]["LaunchTemplateData"];
    let metadata = json!({
        "HttpEndpoint": "enabled",
        "HttpTokens": "required",
        "HttpPutResponseHopLimit": "1",
        "InstanceMetadataTags": "disabled",
    });
    assert_eq!((&data["MetadataOptions"], &data["IamInstanceProfile"]), (&metadata, &json!({"Name": "nodes"})));
    let volume = |device, size, kind| {
        let ebs = json!({"Encrypted": "true", "DeleteOnTermination": "true", "VolumeSize": size, "VolumeType": kind});
        json!({"DeviceName": device, "Ebs": ebs})
    };
    let mut own = volume("/dev/xvdc", "2", "io2");
    own["Ebs"]["Iops"] = "500".into();
    // Bottlerocket's system volume has whatever size its image needs.
    let mut system = volume("/dev/xvda", "", "gp3");
    system["Ebs"].as_object_mut().unwrap().remove("VolumeSize");
    let expected = json!({"1": system, "2": volume("/dev/xvdb", "20", "gp3"), "3": own});
    assert_eq!(data["BlockDeviceMapping"], expected);
}

#[tokio::test]
async fn only_a_burstable_types_template_states_its_credits() {
    let rig = Rig::start().await;
    let mut request = rig.request("t", 1);
    request.overrides[0].unlimited_credits = true;
    rig.cloud.launch(&request).await.unwrap();

    let templates = rig.server.launch_templates();
    let credits = templates.iter().filter_map(|it| it["LaunchTemplateData"].get("CreditSpecification"));
    assert_eq!((credits.collect::<Vec<_>>(), templates.len()), (vec![&json!({"CpuCredits": "unlimited"})], 2));
}

#[tokio::test]
async fn a_custom_images_own_root_device_gets_the_volume_size() {
    let rig = Rig::start().await;
    let mut request = rig.request("t", 1);
    request.node.aws.image_family = ImageFamily::Custom;
    request.overrides.truncate(1);
    request.overrides[0].image = rig.sim.region().recommended_images(ImageFamily::Custom).remove(0).id;
    rig.cloud.launch(&request).await.unwrap();
    let volumes = &rig.server.launch_templates()[0]["LaunchTemplateData"]["BlockDeviceMapping"];
    assert_eq!((&volumes["1"]["DeviceName"], volumes.get("2")), (&json!("/dev/sda1"), None));
}

#[tokio::test]
async fn on_demand_goes_by_the_requests_order_across_templates_and_spot_by_price_and_capacity() {
    let rig = Rig::start().await;
    let mut request = rig.request("on-demand", 1);
    request.overrides[0].image = "ami-2".into();
    assert_eq!(rig.cloud.launch(&request).await.unwrap().instances[0].1, request.overrides[0]);
    assert_eq!(rig.server.fleet("on-demand").unwrap()["OnDemandOptions"]["AllocationStrategy"], "prioritized");

    (request.token, request.capacity_type) = ("spot".into(), CapacityType::Spot);
    let launched = ids(&rig.cloud.launch(&request).await.unwrap());
    assert_eq!(rig.server.fleet("spot").unwrap()["SpotOptions"]["AllocationStrategy"], "price-capacity-optimized");
    assert_eq!(rig.cloud.describe(&launched).await.unwrap()[0].offering, request.offering(&request.overrides[1]));
}

#[tokio::test]
async fn a_node_of_either_family_offers_what_was_estimated() {
    let rig = Rig::start().await;
    for family in ["AL2023", "Bottlerocket"] {
        let spec = fixture::spec(json!({
            "kubelet": {"kubeReserved": {"cpu": "300m"}, "evictionHard": {"memory.available": "7.5%"}},
            "aws": {
                "instanceProfile": "nodes", "imageFamily": family, "volumeSize": "50G",
                "network": {"prefixDelegation": true},
            },
        }));
        let instance_type = fixture::catalog().instance_type("m5.xlarge").unwrap().clone();
        let mut request = rig.request(family, 1);
        request.overrides[0].max_pods = allocatable::max_pods(&instance_type, &spec);
        (request.node.kubelet, request.node.aws) = (spec.kubelet.clone(), spec.aws.clone());
        (request.node.labels, request.node.startup_taints) = (fixture::labels("team=web"), vec![Taint::held()]);

        let id = ids(&rig.cloud.launch(&request).await.unwrap()).remove(0);
        let node = rig.sim.node(&rig.sim.instance(&id).unwrap());
        // The network settings are not in the user data, and the slots for volumes depend on them.
        let [offered, estimated] = [node.allocatable, allocatable::estimate(&instance_type, &spec)]
            .map(|resources| resources.with(&Resource::VolumeAttachments, 0));
        assert_eq!(offered, estimated, "{family}");
        assert_eq!((node.labels["team"].as_str(), node.taints), ("web", vec![Taint::held()]));
    }
}

#[tokio::test]
async fn tags_arrive_as_text_and_stay_out_of_user_data() {
    let rig = Rig::start().await;
    let mut request = rig.request("t", 1);
    rig.cloud.launch(&rig.request("plain", 1)).await.unwrap();
    let odd = "\"a\" 'b'\n$(reboot) <&> &Action=x";
    request.node.aws.tags.insert(odd.into(), odd.into());
    let id = ids(&rig.cloud.launch(&request).await.unwrap()).remove(0);

    let mut expected = fixture::labels(
        "Name=shop/general kubernetes.io/cluster/shop=owned tenon.sh/cluster=shop tenon.sh/provisioner=general tenon.sh/token=t",
    );
    expected.insert(odd.into(), odd.into());
    assert_eq!(rig.sim.instance(&id).unwrap().request.node.aws.tags, expected);
    let [plain, tagged] = &rig.server.launch_templates()[..] else { panic!("two templates") };
    assert_eq!(plain["LaunchTemplateData"]["UserData"], tagged["LaunchTemplateData"]["UserData"]);
}

#[tokio::test]
async fn launches_at_once_share_one_template_and_so_does_the_next_process() {
    let rig = Rig::start().await;
    let requests: Vec<_> = (0..10).map(|index| rig.request(&index.to_string(), 1)).collect();
    try_join_all(requests.iter().map(|request| rig.cloud.launch(request))).await.unwrap();
    assert_eq!((rig.calls(CreateLaunchTemplate), rig.calls(DescribeCluster)), (1, 1));
    rig.restarted().launch(&rig.request("later", 1)).await.unwrap();
    assert_eq!((rig.server.launch_templates().len(), rig.sim.running().len()), (1, 11));
}

#[tokio::test]
async fn a_template_goes_only_when_unused_and_comes_back_when_needed() {
    let rig = Rig::start().await;
    let request = Arc::new(rig.request("t", 1));
    rig.cloud.launch(&request).await.unwrap();
    rig.cloud.delete_launch_templates(&[]).await.unwrap();
    rig.restarted().delete_launch_templates(&[request]).await.unwrap();
    client(&config(&rig.server.url()), "another", None).delete_launch_templates(&[]).await.unwrap();
    assert_eq!(rig.server.launch_templates().len(), 1);

    rig.restarted().delete_launch_templates(&[]).await.unwrap();
    assert_eq!(rig.server.launch_templates().len(), 0);
    let next = rig.request("u", 1);
    assert!(matches!(rig.cloud.launch(&next).await, Err(CloudError::Unavailable(_))));
    assert_eq!(rig.cloud.launch(&next).await.unwrap().instances.len(), 1);
}

#[tokio::test]
async fn lists_and_descriptions_are_whole_across_empty_pages_and_large_batches() {
    let rig = Rig::start().await;
    rig.inject(CloudFault::EmptyPages);
    rig.inject(CloudFault::LateDns { delay: SignedDuration::from_hours(1) });
    let mut launched = ids(&rig.cloud.launch(&rig.request("t", 1001)).await.unwrap());
    client(&config(&rig.server.url()), "another", None).launch(&rig.request("theirs", 1)).await.unwrap();

    let listed = rig.cloud.list().await.unwrap();
    assert_eq!((listed.len(), rig.calls(DescribeInstances)), (1001, 4));
    assert_eq!((listed[0].token.as_deref(), &listed[0].private_dns_name), (Some("t"), &None));
    launched.insert(0, InstanceId("i-unknown".into()));
    assert_eq!(rig.cloud.describe(&launched).await.unwrap(), listed);
}

#[tokio::test]
async fn terminating_takes_one_call_and_an_unknown_id_spoils_nothing() {
    let rig = Rig::start().await;
    let mut launched = ids(&rig.cloud.launch(&rig.request("t", 8)).await.unwrap());
    let mut answers: Vec<_> = launched.iter().cloned().map(Termination::Confirmed).collect();
    assert_eq!(rig.cloud.terminate(&launched[..4]).await.unwrap(), answers[..4]);
    assert_eq!(rig.calls(TerminateInstances), 1);
    launched.push(InstanceId("i-unknown".into()));
    answers.push(Termination::Unknown(launched[8].clone()));
    assert_eq!(rig.cloud.terminate(&launched).await.unwrap(), answers);
    assert_eq!(rig.cloud.list().await.unwrap(), []);
    assert_eq!(rig.cloud.describe(&launched).await.unwrap()[0].state, InstanceState::Terminated);
}

#[tokio::test]
async fn another_clusters_instance_is_neither_described_nor_terminated() {
    let rig = Rig::start().await;
    let other = client(&config(&rig.server.url()), "another", None);
    let theirs = ids(&other.launch(&rig.request("theirs", 1)).await.unwrap());
    assert_eq!(rig.cloud.describe(&theirs).await.unwrap(), []);
    assert_eq!(rig.cloud.terminate(&theirs).await.unwrap(), [Termination::Unknown(theirs[0].clone())]);
    assert_eq!(rig.calls(TerminateInstances), 0);
}

#[tokio::test]
async fn an_id_that_the_policy_finds_no_tag_for_is_unknown() {
    let (rig, forgotten) = (Rig::start().await, [InstanceId("i-forgotten".into())]);
    rig.fail(TerminateInstances, "UnauthorizedOperation");
    assert_eq!(rig.cloud.terminate(&forgotten).await.unwrap(), forgotten.map(Termination::Unknown));
}

/// One that never did would fail the health check.
#[tokio::test(start_paused = true)]
async fn with_no_queue_a_poll_still_ends() {
    let settings = AwsSettings { cluster_name: "shop".into(), cluster: None, interruption_queue: None };
    let cloud = AwsCloud::in_account(
        Account::new(&config("http://127.0.0.1:1"), tenon_aws::Retries::ByCaller).unwrap(),
        settings,
    );
    assert_eq!(tokio::time::timeout(std::time::Duration::from_mins(1), cloud.notices()).await, Ok(Ok(Vec::new())));
}

#[tokio::test]
async fn a_local_zone_has_its_own_prices_and_gets_gp2() {
    let mut catalog = fixture::catalog();
    for listing in catalog.instance_types.iter_mut().flat_map(|it| &mut Arc::make_mut(it).offerings) {
        if listing.zone == "us-east-1b" {
            (listing.zone, listing.price) = ("us-east-1-bos-1a".into(), listing.price.percent(125));
        }
    }
    let rig = Rig::selling(catalog.clone()).await;
    let (request, fetched) = (rig.request("t", 1), rig.cloud.catalog().await.unwrap());
    let offerings: Vec<_> = request.overrides.iter().map(|of| request.offering(of)).collect();
    assert_eq!(offerings[0].zone, "us-east-1-bos-1a");
    assert!(offerings.iter().all(|it| fetched.price(it).is_some() && fetched.price(it) == catalog.price(it)));

    rig.cloud.launch(&request).await.unwrap();
    let (fleet, templates) = (rig.server.fleet("t").unwrap(), rig.server.launch_templates());
    for config in fleet["LaunchTemplateConfigs"].as_object().unwrap().values() {
        let name = &config["LaunchTemplateSpecification"]["LaunchTemplateName"];
        let data = &templates.iter().find(|it| it["LaunchTemplateName"] == *name).unwrap()["LaunchTemplateData"];
        let expected = if config["Overrides"]["1"]["AvailabilityZone"] == "us-east-1a" { "gp3" } else { "gp2" };
        assert_eq!((&data["BlockDeviceMapping"]["1"]["Ebs"]["VolumeType"], templates.len()), (&json!(expected), 2));
    }
}

#[tokio::test]
async fn a_users_own_kubelet_flags_leave_the_node_its_taints_and_its_pod_count() {
    let rig = Rig::start().await;
    let mut request = rig.request("t", 1);
    request.overrides.iter_mut().for_each(|of| of.max_pods = Some(17));
    request.node.startup_taints.push(Taint::held());
    let flags = "['--max-pods=110', '--register-with-taints=mine:NoSchedule']";
    request.node.aws.user_data = Some(format!("kind: NodeConfig\nspec: {{kubelet: {{flags: {flags}}}}}"));
    rig.cloud.launch(&request).await.unwrap();
    let node = rig.sim.node(&rig.sim.instances()[0]);
    assert_eq!(
        (node.allocatable.get(&Resource::Pods), node.taints),
        (17, vec![Taint::held(), Taint::no_schedule("mine")])
    );
}
