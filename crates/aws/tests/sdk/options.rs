//! The settings that Karpenter's users bring along, as EC2 is asked for them.

use serde_json::{Value, json};
use tenon_engine::{Cloud, CloudError};
use tenon_model::provisioner::{Aws, ImageFamily};

use crate::rig::{Rig, client, config, facts};

fn aws(settings: Value) -> Aws {
    serde_json::from_value(settings).expect("settings")
}

#[tokio::test]
async fn the_options_of_an_instance_and_its_interfaces_reach_the_template() {
    let rig = Rig::start().await;
    let mut request = rig.request("t", 1);
    request.overrides.iter_mut().for_each(|it| it.efa_interfaces = 2);
    request.node.aws = aws(json!({
        "instanceProfile": "nodes",
        "blockDevices": [{"deviceName": "/dev/xvda", "encrypted": false, "deleteOnTermination": false}],
        "instance": {
            "metadata": {"hopLimit": 2, "tokensOptional": true}, "detailedMonitoring": true, "dedicated": true,
            "placementGroup": "close", "enclave": true, "nestedVirtualization": true, "fleetContext": "c",
        },
        "interfaces": {"efa": true, "publicAddress": false, "prefixCount": 3, "connectionTracking": {"udp": "45s"}},
    }));
    rig.cloud.launch(&request).await.unwrap();
    let data = &rig.server.launch_templates()[0]["LaunchTemplateData"];
    for (pointer, expected) in [
        ("/BlockDeviceMapping/1/Ebs/Encrypted", "false"),
        ("/BlockDeviceMapping/1/Ebs/DeleteOnTermination", "false"),
        ("/BlockDeviceMapping/1/Ebs/VolumeSize", "20"),
        ("/MetadataOptions/HttpPutResponseHopLimit", "2"),
        ("/MetadataOptions/HttpTokens", "optional"),
        ("/Monitoring/Enabled", "true"),
        ("/Placement/Tenancy", "dedicated"),
        ("/Placement/GroupName", "close"),
        ("/EnclaveOptions/Enabled", "true"),
        ("/CpuOptions/NestedVirtualization", "enabled"),
        ("/NetworkInterface/1/AssociatePublicIpAddress", "false"),
        ("/NetworkInterface/1/Ipv4PrefixCount", "3"),
        ("/NetworkInterface/1/ConnectionTrackingSpecification/UdpTimeout", "45"),
        ("/NetworkInterface/2/InterfaceType", "efa"),
        ("/NetworkInterface/2/NetworkCardIndex", "1"),
        ("/NetworkInterface/2/SecurityGroupId/1", "sg-1"),
    ] {
        assert_eq!(data.pointer(pointer), Some(&expected.into()), "{pointer} in {data:#}");
    }
    assert_eq!((data.get("SecurityGroupId"), &rig.server.fleet("t").unwrap()["Context"]), (None, &json!("c")));
}

#[tokio::test]
async fn a_node_of_an_ipv6_cluster_gets_an_ipv6_address() {
    let rig = Rig::start().await;
    client(&config(&rig.server.url()), "shop", Some(facts("fd00::/108"))).launch(&rig.request("t", 1)).await.unwrap();
    let data = &rig.server.launch_templates()[0]["LaunchTemplateData"];
    assert_eq!(data["NetworkInterface"]["1"]["Ipv6AddressCount"], "1");
    assert_eq!(data["MetadataOptions"]["HttpProtocolIpv6"], "enabled");
}

#[tokio::test]
async fn images_are_found_by_release_by_name_and_by_parameter() {
    let rig = Rig::start().await;
    let all = rig.sim.region().recommended_images(ImageFamily::AL2023);
    let parameter = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id";
    for (term, count) in [
        (json!({"release": "v20260101"}), 4),
        (json!({"name": "amazon-eks-node-al2023*"}), 4),
        (json!({"ssmParameter": parameter}), 1),
    ] {
        let found =
            rig.cloud.resolve(&aws(json!({"instanceProfile": "nodes", "images": [term]}))).await.unwrap().images;
        assert!(found.len() == count && found.iter().all(|image| all.contains(image)), "{term}: {found:?}");
    }
    let none = rig.cloud.resolve(&aws(json!({"instanceProfile": "nodes", "images": [{"name": "absent"}]}))).await;
    assert_eq!(none, Err(CloudError::Refused(r#"spec.aws.images: none matches {"name":"absent"}"#.into())));
}

#[tokio::test]
async fn a_role_gets_a_profile_of_the_users_own_before_one_that_karpenter_will_delete() {
    let rig = Rig::start().await;
    let resolve = async |profiles: &[&'static str]| {
        rig.server.set_up(|account| account.profiles_of_role = profiles.to_vec());
        rig.cloud.resolve(&aws(json!({"role": "nodes"}))).await
    };
    let own = resolve(&["shop_123", "web"]).await.unwrap();
    assert_eq!((own.instance_profiles, own.warnings), (vec!["web".into()], vec![]));
    assert!(resolve(&["shop_123"]).await.unwrap().warnings[0].contains("shop_123, which Karpenter or EKS will delete"));
    assert!(matches!(resolve(&[]).await, Err(CloudError::Refused(why)) if why.contains("create-instance-profile")));
}
