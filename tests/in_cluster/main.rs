//! The image and the chart on real kubelets, from the install to the uninstall. `scripts/test-in-cluster` runs it.
//!
//! A cluster takes long to start, so one serves every step.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1 as core;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tenon_model::{EventReason, Labelled, Name, NoticeKind, Phase, Resource, label};
use tenon_testbed::{PATIENCE, RealNodes, Testbed, commands, eventually, shell, throughout, within};

type Installation = Testbed<RealNodes>;

#[tokio::test(flavor = "multi_thread")]
async fn tenon_runs_a_cluster_from_its_own_pods() {
    let (folder, start) = (tempfile::tempdir().unwrap(), Instant::now());
    let image = std::env::var_os("TENON_IMAGE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let image = match image {
        Some(image) => image,
        None => build_image(folder.path().join("image.tar")).await,
    };
    let mut catalog = tenon_api::built_in_catalog();
    catalog.instance_types.retain(|sold| sold.name == "m5.large");
    let cluster = &Testbed::with_real_nodes(catalog, &image).await;

    macro_rules! steps {
        ($($step:ident),* $(,)?) => {$(
            $step(cluster).await;
            println!("{:>4} s  {}", start.elapsed().as_secs(), stringify!($step));
        )*};
    }
    steps![
        the_chart_runs_two_replicas_without_root_and_their_lease_has_priority,
        the_doctor_in_the_pod_sees_a_node_join,
        pending_pods_get_nodes_as_the_user_data_describes_them,
        a_drain_waits_for_the_budget_and_for_containers_to_shut_down,
        a_spot_notice_from_the_queue_moves_the_pods_in_time,
        the_standby_takes_over_from_a_leader_that_is_killed,
        an_upgrade_in_the_middle_of_a_launch_buys_nothing_twice,
        uninstalling_leaves_no_instance_and_no_pod,
    ];
}

async fn build_image(archive: PathBuf) -> PathBuf {
    // The script finds the tools in the cache of whoever runs the tests.
    let mut script = tokio::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-image"));
    assert!(script.arg(&archive).arg(env!("CARGO_BIN_EXE_tenon")).status().await.expect("it starts").success());
    archive
}

async fn the_chart_runs_two_replicas_without_root_and_their_lease_has_priority(cluster: &Installation) {
    let variables = [
        ("AWS_ENDPOINT_URL", cluster.aws.url()),
        ("AWS_ACCESS_KEY_ID", "testbed".into()),
        ("AWS_SECRET_ACCESS_KEY", "testing".into()),
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
    ];
    let variables = Value::from_iter(variables.map(|(name, value)| json!({"name": name, "value": value})));
    let install =
        format!("{} --set region=us-east-1 --set-json 'extraEnv={variables}'", commands("With Helm").trim_end());
    run(cluster, &install).await;
    await_rollout(cluster).await;

    let status = "kubectl get pods --namespace tenon --output jsonpath='{..containerStatuses[0].restartCount}'";
    assert_eq!(run(cluster, status).await, "0 0");
    let owners = "for process in /proc/[0-9]*; do grep -qs '^Name:.tenon$' $process/status && grep -h '^Uid' $process/status; done; true";
    assert_eq!(shell(owners).await.expect("it runs"), "Uid:\t65532\t65532\t65532\t65532\n".repeat(2));
    eventually("the lease has its own priority", async || {
        let dispatched =
            r#"dispatched_requests_total{flow_schema="tenon-leader-election",priority_level="leader-election"}"#;
        run(cluster, "kubectl get --raw /metrics").await.contains(dispatched)
    })
    .await;
}

async fn the_doctor_in_the_pod_sees_a_node_join(cluster: &Installation) {
    cluster.plane.apply(include_str!("workloads.yaml")).await;
    let doctor = format!("{} --launch", commands("Check the set-up").trim_end());
    let report = run(cluster, &format!("{doctor} || true")).await;
    println!("{report}");
    assert!(report.contains("credentials of the pod tenon-") && report.contains("was the Ready node"));
    assert!(report.contains(" 0 failed"));
    assert_eq!((cluster.cloud.running().len(), cluster.nodes().await.len()), (2, 2));
}

async fn pending_pods_get_nodes_as_the_user_data_describes_them(cluster: &Installation) {
    scale(cluster, 4).await;
    cluster.await_running("web", 4).await;
    let machines = cluster.await_settled().await;
    let nodes = cluster.nodes().await.into_iter().filter(|node| node.finalizer).collect::<Vec<_>>();
    assert_eq!((machines.len(), nodes.len()), (2, 2));
    for node in &nodes {
        let labels = ["team", "node-role.kubernetes.io/shop", label::CAPACITY_TYPE].map(|key| node.labels.label(key));
        assert_eq!(labels, ["shop", "true", "spot"].map(Some));
        assert_eq!(node.taints.iter().map(ToString::to_string).collect::<Vec<_>>(), ["team=shop:PreferNoSchedule"]);
        assert_eq!([Resource::Pods, Resource::Cpu].map(|it| node.allocatable.get(&it)), [12, 1800]);
    }
    // The DaemonSet tolerates nothing, and runs on all four nodes.
    run(cluster, "kubectl wait daemonset logs --for jsonpath={.status.numberReady}=4 --timeout 2m").await;
    assert_eq!(cluster.provisioner("general").await.status.learned, []);
}

async fn a_drain_waits_for_the_budget_and_for_containers_to_shut_down(cluster: &Installation) {
    run(cluster, "kubectl create poddisruptionbudget web --selector app=web --min-available 4").await;
    let machine = cluster.machines().await.remove(0);
    let (instance, before) = (machine.instance_id().expect("an instance"), web_pods(cluster).await);
    let leaving: BTreeSet<_> =
        before.iter().filter(|(_, node)| machine.status.node.as_ref() == Some(node)).map(|it| it.0).collect();
    let mut pods = watcher(Api::<core::Pod>::default_namespaced(cluster.plane.client()), Default::default())
        .touched_objects()
        .boxed();
    pods.next().await;

    run(cluster, &format!("kubectl delete machine {} --wait=false", machine.name())).await;
    cluster.await_event(EventReason::DisruptionBlocked, "web").await;
    throughout(Duration::from_secs(5), "the budget holds", async || web_pods(cluster).await == before).await;

    run(cluster, r#"kubectl patch poddisruptionbudget web --type merge --patch '{"spec": {"minAvailable": 3}}'"#).await;
    let mut shut_down = BTreeSet::new();
    while shut_down.len() < leaving.len() {
        let pod =
            tokio::time::timeout(PATIENCE, pods.next()).await.expect("the pods end").expect("a watch").expect("a pod");
        let name = Name::from(pod.name_any());
        let ended = pod.status.and_then(|status| status.container_statuses?.pop()?.state?.terminated);
        if let Some(ended) = ended.filter(|_| leaving.contains(&name)) {
            assert_eq!((ended.exit_code, ended.message.as_deref()), (0, Some("shut down\n")), "{name}");
            shut_down.insert(name);
        }
        assert!(web_pods(cluster).await.len() >= 3);
    }
    cluster.await_running("web", 4).await;
    assert_eq!(cluster.await_settled().await.len(), 2);
    assert!(!cluster.cloud.instance(instance).expect("it was launched").is_running());
}

async fn a_spot_notice_from_the_queue_moves_the_pods_in_time(cluster: &Installation) {
    let instance = cluster.machines().await[0].instance_id().expect("an instance").clone();
    cluster.cloud.interrupt(&instance, NoticeKind::SpotInterruption);
    cluster.await_event(EventReason::Interrupted, "spot interruption warning").await;
    let (_, cause) = within(PATIENCE, "the instance ends", async || cluster.cloud.instance(&instance)?.ended).await;
    assert_eq!(cause, tenon_sim::cloud::EndCause::Terminated);
    cluster.await_running("web", 4).await;
    assert_eq!(cluster.await_settled().await.len(), 2);
    eventually("every message is deleted", async || cluster.cloud.queued() == 0).await;
}

async fn the_standby_takes_over_from_a_leader_that_is_killed(cluster: &Installation) {
    let leader = async || {
        run(cluster, "kubectl get lease tenon --namespace tenon --output jsonpath={.spec.holderIdentity}").await
    };
    let first = leader().await;
    // Stopped, it cannot hand over its lease when its pod is deleted. So it is killed, as when its node fails.
    let stop = format!("kill -STOP $(grep -lsz '^POD_NAME={first}$' /proc/[0-9]*/environ | cut -d/ -f3 || true)");
    run(cluster, &format!("{stop}; kubectl delete pod {first} --namespace tenon --grace-period 1")).await;
    assert_eq!(leader().await, first);

    scale(cluster, 6).await;
    cluster.await_running("web", 6).await;
    assert_ne!(leader().await, first);
    assert_eq!(cluster.await_settled().await.len(), 3);
    await_rollout(cluster).await;
}

async fn an_upgrade_in_the_middle_of_a_launch_buys_nothing_twice(cluster: &Installation) {
    let (launched, before) = (cluster.cloud.instances().len(), web_pods(cluster).await);
    cluster.kubelets.allow_booting(false);
    scale(cluster, 8).await;
    let is_launched = async || cluster.machines().await.iter().any(|it| it.status.phase == Phase::Registering);
    eventually("an instance is launched", is_launched).await;

    run(cluster, &format!("{} --set image.tag=next", commands("Upgrade").trim_end())).await;
    await_rollout(cluster).await;
    cluster.kubelets.allow_booting(true);
    cluster.await_running("web", 8).await;
    assert_eq!((cluster.await_settled().await.len(), cluster.cloud.instances().len()), (4, launched + 1));
    let after = web_pods(cluster).await;
    assert!(before.keys().all(|pod| after.contains_key(pod)), "the upgrade has moved a pod");
}

async fn uninstalling_leaves_no_instance_and_no_pod(cluster: &Installation) {
    run(cluster, "kubectl delete poddisruptionbudget web").await;
    run(cluster, &commands("Removing its nodes")).await;
    assert_eq!((cluster.cloud.running().len(), cluster.nodes().await.len()), (2, 2));
    let left = "kubectl get --namespace tenon --output name pods,crds,flowschemas,clusterroles | grep -e tenon || true";
    eventually("nothing of tenon's is left", async || run(cluster, left).await.is_empty()).await;
}

async fn run(cluster: &Installation, script: &str) -> String {
    cluster.plane.shell(script).await.unwrap_or_else(|error| panic!("{script}\n{error}"))
}

async fn await_rollout(cluster: &Installation) {
    run(cluster, "kubectl rollout status deployment tenon --namespace tenon --timeout 3m").await;
}

async fn scale(cluster: &Installation, replicas: u32) {
    run(cluster, &format!("kubectl scale deployment web --replicas {replicas}")).await;
}

/// The node of each Ready pod of `web`.
async fn web_pods(cluster: &Installation) -> BTreeMap<Name, Name> {
    cluster.running("web").await.iter().filter_map(|pod| Some((pod.key.name.clone(), pod.node()?.clone()))).collect()
}
