//! Pending pods become running pods.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use serde_json::{Value, json};
use tenon_model::provisioner::ConditionStatus;
use tenon_model::{EventReason, Labelled, Scheduling, label};
use tenon_testbed::{Testbed, eventually, throughout};

use crate::setup::{apply, daemon_set, deployment, general, provisioner, testbed, web};

fn tolerant_daemon_set() -> Value {
    daemon_set(json!({"tolerations": [{"operator": "Exists"}]}))
}

/// How many pods of the workload `name` kube-scheduler has bound.
async fn bound_by_scheduler(testbed: &Testbed, name: &str) -> usize {
    let events = testbed.plane.list::<Event>().await;
    let scheduled = events.iter().filter(|event| event.reason.as_deref() == Some("Scheduled"));
    let scheduled = scheduled.filter(|event| event.reporting_component.as_deref() == Some("default-scheduler"));
    scheduled.filter_map(|event| event.involved_object.name.as_ref()).filter(|pod| pod.starts_with(name)).count()
}

async fn await_unschedulable(testbed: &Testbed, count: usize) {
    let waiting = async || testbed.pods().await.iter().filter(|it| it.scheduling == Scheduling::Unschedulable).count();
    eventually("the scheduler has given up on every pod", async || waiting().await == count).await;
}

#[tokio::test]
async fn pending_pods_get_a_node_and_deleting_its_machine_drains_and_terminates_it() {
    let testbed = testbed(&[general(), tolerant_daemon_set(), web(1)]).await;
    let _daemon = testbed.daemon();
    testbed.await_running("web", 1).await;
    let [machine] = &testbed.await_settled().await[..] else { panic!("one pod needs one machine") };
    let node = &testbed.nodes().await[0];
    assert_eq!((node.instance.as_ref(), &node.taints[..]), (machine.instance_id(), &[][..]));
    assert_eq!(node.cordon_mark, None);
    assert_eq!(node.labels.label(label::FAMILY), Some("m5"));
    assert_eq!(node.labels.label(label::PROVISIONER), Some("general"));
    testbed.await_event(EventReason::Planned, "Pod/web-").await;
    testbed.await_event(EventReason::Launched, "m5.large").await;

    testbed.plane.kubectl(&format!("delete machine {} --timeout=2m", machine.name())).await;
    assert!(!testbed.cloud.instances()[0].is_running());
    testbed.await_running("web", 1).await;
    let [successor] = &testbed.await_settled().await[..] else { panic!("one pod needs one machine") };
    assert_eq!(testbed.running("web").await[0].node(), successor.status.node.as_ref());
    assert_eq!(testbed.cloud.instances().len(), 2);
}

#[tokio::test]
async fn pods_are_seated_where_they_were_planned_so_one_wave_is_enough() {
    let selector = |app| json!({"matchLabels": {"app": app}});
    let spread = json!({"topologySpreadConstraints": [
        {"topologyKey": label::ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector("web")},
    ]});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": label::HOSTNAME, "labelSelector": selector("store")},
    ]}}});
    let workloads = [("big", 3, "5", json!({})), ("store", 4, "1", apart), ("web", 12, "600m", spread)];
    let testbed = testbed(&[general(), tolerant_daemon_set()]).await;
    apply(&testbed, &workloads.clone().map(|(name, count, cpu, rules)| deployment(name, count, cpu, rules))).await;
    await_unschedulable(&testbed, 19).await;

    let _daemon = testbed.daemon();
    for (name, count, ..) in workloads {
        testbed.await_running(name, count as usize).await;
    }
    let machines = testbed.await_settled().await;
    assert!(machines.iter().all(|machine| machine.spec.decided_at == machines[0].spec.decided_at));
    // The scheduler may put a small pod in the spare room of a node that is no longer held, but never one of these.
    assert_eq!(bound_by_scheduler(&testbed, "big").await, 0);
    assert!(testbed.nodes().await.iter().all(|node| node.taints.is_empty() && node.cordon_mark.is_none()));

    let mut by_zone = BTreeMap::<_, u32>::new();
    for pod in testbed.running("web").await {
        let machine = machines.iter().find(|machine| machine.status.node.as_ref() == pod.node()).unwrap();
        *by_zone.entry(machine.offering().zone.clone()).or_default() += 1;
    }
    assert_eq!(by_zone.into_values().collect::<Vec<_>>(), [4, 4, 4]);
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_without_seating_the_scheduler_binds() {
    let testbed = testbed(&[provisioner("general", json!({"seating": false})), web(2)]).await;
    await_unschedulable(&testbed, 2).await;
    let before = testbed.provisioner("general").await;

    let rehearsal = testbed.daemon_with(|command| command.arg("--dry-run"));
    eventually("it logs what it would launch", async || rehearsal.log().contains("m5.")).await;
    throughout(Duration::from_secs(2), "nothing is recorded", async || testbed.machines().await.is_empty()).await;
    assert_eq!((testbed.provisioner("general").await, testbed.cloud.instances().len()), (before, 0));
    drop(rehearsal);

    let _daemon = testbed.daemon();
    testbed.await_running("web", 2).await;
    eventually("the scheduler has bound both", async || bound_by_scheduler(&testbed, "web").await == 2).await;
}

#[tokio::test]
async fn an_invalid_provisioner_is_reported_and_the_one_beside_it_goes_on() {
    let budget = json!({"nodes": "0", "schedule": "0 9 * * *", "duration": "8h", "timeZone": "Europe/Atlantis"});
    let invalid = provisioner("invalid", json!({"weight": 10, "disruption": {"budgets": [budget]}}));
    let testbed = testbed(&[invalid, general(), web(1), deployment("huge", 1, "100", json!({}))]).await;
    let _daemon = testbed.daemon();

    testbed.await_running("web", 1).await;
    assert_eq!(*testbed.await_settled().await[0].provisioner(), "general");
    testbed.await_event(EventReason::Unschedulable, "Pod/huge-").await;
    testbed.await_event(EventReason::InvalidProvisioner, "timeZone").await;
    let conditions = testbed.provisioner("invalid").await.status.conditions;
    let ready = conditions.iter().find(|condition| condition.kind == "Ready").unwrap();
    assert_eq!(ready.status, ConditionStatus::False);
    assert!(ready.message.contains("timeZone"), "{}", ready.message);
}
