//! The binary against an AWS that we did not write.

use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use serde_json::{Value, json};
use tenon_engine::Clock;
use tenon_model::provisioner::ImageFamily;
use tenon_model::{Catalog, Labelled, Taint, label};
use tenon_sim::cloud::SimCloud;
use tenon_testbed::{
    AwsServer, BootSettings, Components, ControlPlane, DaemonProcess, Kubelets, Moto, MotoAccount, eventually,
    read_user_data,
};

use crate::setup::{TENON, catalog, deployment, provisioner, requiring};

/// A Provisioner of this family, and one pod that only it suits.
fn pool(name: &str, aws: Value) -> [Value; 2] {
    let mut spec = requiring(label::INSTANCE_TYPE, &["m5.large"]);
    spec["aws"] = aws;
    spec["labels"] = json!({"team": name});
    spec["taints"] = json!([{"key": "team", "value": name, "effect": "NoSchedule"}]);
    spec["kubelet"] = json!({"maxPods": 17});
    let rules = json!({"tolerations": [{"key": "team", "value": name}]});
    [provisioner(name, spec), deployment(name, 1, "1", rules)]
}

#[tokio::test]
async fn both_image_families_go_from_discovery_to_termination() {
    let (moto, plane) = tokio::join!(Moto::start(), ControlPlane::start(Components::All));
    let kubeconfig = plane.install_service_account().await;
    let account = MotoAccount::with_cluster(&moto, "testbed");
    let [subnet, group] = account.create_network("us-east-1b", ("karpenter.sh/discovery", "testbed"));
    // moto has no parameters for EKS's images and, like AWS, lets nobody put any under /aws.
    let images = SimCloud::new(Arc::new(catalog()), Clock::System, 0);
    let ssm = AwsServer::start(images.reconnect()).await;
    let _kubelets = Kubelets::following(plane.client(), account.clone().power(catalog()), BootSettings::default());

    let pools = [
        pool("amazon", json!({"images": [{"id": MotoAccount::IMAGE}], "userData": "#!/bin/sh\necho \"$(date)\""})),
        pool("rocket", json!({"imageFamily": "Bottlerocket", "userData": "settings.motd = 'hello'"})),
    ];
    plane.apply(&json!({"apiVersion": "v1", "kind": "List", "items": pools.concat()}).to_string()).await;
    let _daemon = DaemonProcess::start(Path::new(TENON), &kubeconfig, &moto.url(), |command| {
        command.env("AWS_ENDPOINT_URL_SSM", ssm.url())
    });
    let runs = |pod: &&Pod| pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Running"));
    eventually("both pods run", async || plane.list::<Pod>().await.iter().filter(runs).count() == 2).await;

    let status = plane.kubectl("get provisioner amazon --output=jsonpath={.status}").await;
    let status: Value = serde_json::from_str(&status).unwrap();
    assert_eq!(status["resolved"]["securityGroups"], json!([group]));
    let prices = status["conditions"].as_array().unwrap().iter().find(|condition| condition["type"] == "LivePrices");
    assert_eq!(prices.unwrap()["status"], "False", "moto has no Pricing API");

    let recommended = images.region().recommended_images(ImageFamily::Bottlerocket).remove(0).id;
    let expected =
        [("amazon", ImageFamily::AL2023, MotoAccount::IMAGE), ("rocket", ImageFamily::Bottlerocket, &recommended)];
    let instances = account.instances();
    assert_eq!(instances.len(), 2);
    for (name, family, image) in expected {
        let instance = instances.iter().find(|instance| instance.image_id == image).unwrap();
        let node = read_user_data(&account.user_data(&instance.instance_id)).unwrap();
        assert_eq!((node.aws.image_family, node.kubelet.max_pods), (family, Some(17)));
        assert_eq!([node.labels.label("team"), node.labels.label(label::PROVISIONER)], [Some(name); 2]);
        let own = Taint { value: name.into(), ..Taint::no_schedule("team") };
        assert!(node.taints.contains(&own) && node.taints.contains(&Taint::held()), "{:?}", node.taints);
        assert_eq!(instance.subnet_id.as_deref(), Some(subnet.as_str()));
    }

    plane.kubectl("delete deployments --all").await;
    plane.kubectl("delete machines --all --timeout=2m").await;
    assert!(account.instances().iter().all(|instance| !instance.is_running()));
    assert_eq!(plane.list::<Node>().await, []);
}

#[tokio::test]
async fn the_built_in_catalog_is_what_an_export_from_moto_gives() {
    let moto = Moto::start().await;
    let export = |arguments: &str| {
        let mut command = assert_cmd::Command::new(TENON);
        command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_REGION", "us-east-1");
        command.env("AWS_ACCESS_KEY_ID", "testing").env("AWS_SECRET_ACCESS_KEY", "testing");
        command.env("AWS_CONFIG_FILE", "/dev/null").env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
        command.env("AWS_ENDPOINT_URL", moto.url()).args(["catalog", "export"]).args(arguments.split(' ')).assert()
    };
    let exported = export("--estimates --zone us-east-1a,us-east-1b,us-east-1c").success();
    let exported: Catalog = serde_json::from_slice(&exported.get_output().stdout).unwrap();
    assert!(exported == tenon_api::built_in_catalog(), "regenerate it as docs/aws.md says");
    export("--estimates --zone us-east-1z")
        .failure()
        .stderr("error: --zone: us-east-1 has no offerings in us-east-1z\n");
}

#[tokio::test]
async fn the_doctor_reads_an_account_that_we_did_not_write_and_launches_nothing() {
    let (moto, plane) = tokio::join!(Moto::start(), ControlPlane::start(Components::ApiServer));
    let kubeconfig = plane.install_service_account().await;
    let account = MotoAccount::with_cluster(&moto, "testbed");
    account.create_network("us-east-1b", ("karpenter.sh/discovery", "testbed"));
    moto.create_queue("notices");
    plane.apply(&pool("general", json!({"images": [{"id": MotoAccount::IMAGE}]}))[0].to_string()).await;

    let home = tempfile::tempdir().unwrap();
    let mut doctor = DaemonProcess::command(Path::new(TENON), &kubeconfig, &moto.url(), home.path());
    let output = doctor.args("doctor --cluster-name=testbed --interruption-queue=notices -o json".split(' ')).output();
    let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let status = |name| &report["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["status"];
    assert_eq!(["credentials", "eks-cluster", "queue", "addresses", "dry-run"].map(status), ["ok"; 5], "{report:#}");
    // Nobody has made these.
    assert_eq!(["instance-profile", "queue-rules", "subnets"].map(status), ["failed"; 3], "{report:#}");
    assert!(account.instances().is_empty(), "{report:#}");
}
