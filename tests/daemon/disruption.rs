//! Nodes leave without outages.

use std::time::Duration;

use serde_json::json;
use tenon_model::{EventReason, Machine, Phase, Taint, label};
use tenon_sim::cloud::EndCause;
use tenon_testbed::{DaemonProcess, Moto, PATIENCE, Testbed, eventually, throughout, within};

use crate::setup::{apply, deployment, general, provisioner, requiring, testbed, web, web_budget};

/// Waits until `web` runs `replicas` pods on a single machine, and returns that.
async fn await_one_machine(testbed: &Testbed, replicas: usize) -> Machine {
    testbed.await_running("web", replicas).await;
    let [machine] = testbed.await_settled().await.try_into().expect("exactly one machine");
    machine
}

async fn await_gone(testbed: &Testbed, machine: &Machine) {
    eventually("the Machine is gone", async || testbed.machines().await.iter().all(|it| it.name() != machine.name()))
        .await;
    let instance = machine.instance_id().and_then(|id| testbed.cloud.instance(id)).expect("its instance");
    assert!(matches!(instance.ended, Some((_, EndCause::Terminated))), "{:?}", instance.ended);
}

/// Deletes the node of a pod whose budget allows no eviction, and waits until the drain is stuck on that.
async fn stuck_drain() -> (Testbed, DaemonProcess, Machine) {
    let testbed = testbed(&[general(), web(1), web_budget(1)]).await;
    let daemon = testbed.daemon();
    let machine = await_one_machine(&testbed, 1).await;
    testbed.plane.kubectl("delete nodes --all --wait=false").await;
    let draining = async || testbed.machines().await.iter().any(|it| it.status.phase == Phase::Draining);
    eventually("it is being drained", draining).await;
    testbed.await_event(EventReason::DisruptionBlocked, "web").await;
    (testbed, daemon, machine)
}

#[tokio::test]
async fn a_drain_waits_while_a_budget_blocks_it_and_ends_once_it_allows() {
    let (testbed, _daemon, machine) = stuck_drain().await;
    let node = testbed.nodes().await.into_iter().find(|node| node.instance.as_ref() == machine.instance_id()).unwrap();
    assert!(node.taints.contains(&Taint::leaving()) && node.labels.contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS));
    let stays = async || testbed.running("web").await.iter().any(|pod| pod.node() == Some(&node.meta.name));
    throughout(Duration::from_secs(5), "the pod stays", stays).await;
    assert!(testbed.cloud.instances()[0].is_running());

    apply(&testbed, &[web_budget(0)]).await;
    await_gone(&testbed, &machine).await;
    await_one_machine(&testbed, 1).await;
}

#[tokio::test]
async fn the_next_leader_finishes_the_drain_of_one_that_was_killed() {
    let (testbed, daemon, machine) = stuck_drain().await;
    drop(daemon);
    apply(&testbed, &[web_budget(0)]).await;

    let _successor = testbed.daemon_with(|command| command.env("POD_NAME", "tenon-1"));
    await_gone(&testbed, &machine).await;
    await_one_machine(&testbed, 1).await;
    assert_eq!(testbed.cloud.instances().len(), 2);
}

#[tokio::test]
async fn an_expired_node_is_replaced_before_its_pods_are_evicted() {
    let testbed = testbed(&[general(), deployment("web", 2, "500m", json!({})), web_budget(1)]).await;
    let _daemon = testbed.daemon();
    let machine = await_one_machine(&testbed, 2).await;

    apply(&testbed, &[provisioner("general", json!({"disruption": {"maxAge": "30s"}}))]).await;
    let deadline = within(PATIENCE, "it has a deadline", async || testbed.nodes().await[0].expires_at).await;
    eventually("both pods have moved", async || {
        let (running, nodes) = (testbed.running("web").await, testbed.nodes().await);
        let moved = running.iter().filter(|pod| pod.node() != machine.status.node.as_ref()).count();
        let has_room = nodes.iter().any(|node| node.ready && node.instance.as_ref() != machine.instance_id());
        assert!(running.len() >= if has_room { 1 } else { 2 }, "{running:?} on {nodes:?}");
        moved == 2
    })
    .await;
    apply(&testbed, &[general()]).await;
    await_gone(&testbed, &machine).await;
    assert!(testbed.cloud.instances()[1].launched_at >= deadline);
    testbed.await_event(EventReason::Disrupting, machine.name()).await;
    await_one_machine(&testbed, 2).await;
}

#[tokio::test]
async fn an_underused_node_gives_way_to_a_cheaper_one_and_an_empty_one_goes() {
    let consolidating = provisioner("general", json!({"disruption": {"consolidateAfter": "2s", "waitToEmpty": "0s"}}));
    let testbed = testbed(&[consolidating, deployment("web", 1, "7", json!({}))]).await;
    let _daemon = testbed.daemon();
    let large = await_one_machine(&testbed, 1).await;
    assert_eq!(large.offering().instance_type, "m5.2xlarge");

    apply(&testbed, &[deployment("web", 1, "500m", json!({}))]).await;
    await_gone(&testbed, &large).await;
    let small = await_one_machine(&testbed, 1).await;
    assert_eq!(small.offering().instance_type, "m5.large");

    testbed.plane.kubectl("delete deployment web").await;
    await_gone(&testbed, &small).await;
    assert_eq!((testbed.await_settled().await.len(), testbed.cloud.instances().len()), (0, 2));
}

#[tokio::test]
async fn an_underused_node_gets_a_soft_taint_and_keeps_its_pod_until_its_wait_is_over() {
    let waiting = |wait| provisioner("general", json!({"disruption": {"consolidateAfter": "2s", "waitToEmpty": wait}}));
    let testbed = testbed(&[waiting("30d"), deployment("web", 1, "7", json!({}))]).await;
    let _daemon = testbed.daemon();
    let large = await_one_machine(&testbed, 1).await;

    apply(&testbed, &[deployment("web", 1, "500m", json!({}))]).await;
    let since = within(PATIENCE, "it is tainted", async || testbed.nodes().await[0].removal_candidate_since()).await;
    testbed.await_event(EventReason::RemovalCandidate, large.name()).await;
    throughout(Duration::from_secs(10), "it only waits", async || {
        testbed.nodes().await[0].taints == [Taint::removal_candidate(since)] && testbed.cloud.instances().len() == 1
    })
    .await;

    apply(&testbed, &[waiting("0s")]).await;
    await_gone(&testbed, &large).await;
    assert_eq!(await_one_machine(&testbed, 1).await.offering().instance_type, "m5.large");
}

#[tokio::test]
async fn a_spot_notice_moves_the_pods_to_another_offering_whatever_else_is_in_the_queue() {
    let objects = [provisioner("general", requiring(label::CAPACITY_TYPE, &["spot"])), web(1)];
    let (testbed, moto) = tokio::join!(testbed(&objects), Moto::start());
    let queue = moto.create_queue("notices");
    let _daemon = testbed
        .daemon_with(|command| command.arg("--interruption-queue=notices").env("AWS_ENDPOINT_URL_SQS", moto.url()));
    let machine = await_one_machine(&testbed, 1).await;

    let notice = |id: &str| {
        let detail = json!({"instance-id": id, "instance-action": "terminate"});
        json!({"source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "detail": detail})
            .to_string()
    };
    let id = machine.instance_id().unwrap();
    for body in ["not JSON".into(), notice("i-0123456789abcdef0"), notice(id), notice(id)] {
        moto.send_message(&queue, &body);
    }
    await_gone(&testbed, &machine).await;
    testbed.await_event(EventReason::Interrupted, "spot").await;
    assert_ne!(await_one_machine(&testbed, 1).await.offering(), machine.offering());
    eventually("every message is deleted", async || moto.queued(&queue) == 0).await;
    assert_eq!(testbed.cloud.instances().len(), 2);
}
