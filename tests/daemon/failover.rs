//! Leaders die in the middle of a scale-up.

use std::collections::BTreeMap;
use std::time::Instant;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use tenon_testbed::{PATIENCE, Testbed, eventually, within};

use crate::setup::{apply, deployment, general, testbed};

/// Each kill waits for a lease to run out, so the full size takes ten minutes and is asked for by this variable.
const FULL_SIZE: &str = "TENON_FULL_FAILOVER";

async fn leader(testbed: &Testbed) -> Option<String> {
    Api::<Lease>::namespaced(testbed.plane.client(), "tenon").get("tenon").await.ok()?.spec?.holder_identity
}

#[tokio::test]
async fn killed_leaders_and_a_restarted_api_server_leave_one_instance_and_one_node_for_each_machine() {
    let (kills, nodes_per_term) = if std::env::var_os(FULL_SIZE).is_some() { (20, 10) } else { (2, 4) };
    let mut testbed = testbed(&[general()]).await;
    let replica = |testbed: &Testbed, number: u32| {
        let name = format!("tenon-{number}");
        (name.clone(), testbed.daemon_with(|command| command.env("POD_NAME", name)))
    };
    let mut replicas = BTreeMap::from([replica(&testbed, 0), replica(&testbed, 1)]);

    for kill in 1..=kills {
        // No node takes two of these pods.
        apply(&testbed, &[deployment("web", kill * nodes_per_term, "5", serde_json::json!({}))]).await;
        let earlier = ((kill - 1) * nodes_per_term) as usize;
        eventually("more launches are recorded", async || testbed.machines().await.len() > earlier).await;
        if kill == kills / 2 {
            testbed.await_created("web", kill * nodes_per_term).await;
            testbed.plane.stop_api_server();
            testbed.plane.start_api_server().await;
        }

        let is_alive = |name: &String| replicas.contains_key(name);
        let killed = within(PATIENCE, "one leads", async || leader(&testbed).await.filter(is_alive)).await;
        replicas.remove(&killed);
        let died = Instant::now();
        replicas.extend([replica(&testbed, kill + 1)]);
        eventually("another leads", async || leader(&testbed).await.is_some_and(|name| name != killed)).await;
        println!("takeover {kill} took {:.1?}", died.elapsed());
    }

    let pods = (kills * nodes_per_term) as usize;
    testbed.await_running("web", pods).await;
    assert_eq!((testbed.await_settled().await.len(), testbed.cloud.instances().len()), (pods, pods));
}
