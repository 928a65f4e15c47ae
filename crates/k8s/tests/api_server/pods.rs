//! Writes to pods and their controllers.

use jiff::Timestamp;
use tenon_engine::{Cluster, ClusterError};
use tenon_model::{Event, EventReason, Key, Pod, Scheduling};

use crate::watched::WatchedCluster;

const WEB: &str = "
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {containers: [{name: main, image: app}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, annotations: {tenon.sh/surge-before-evict: 'true'}}
spec:
  selector: {matchLabels: {app: shop}}
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: main, image: app}]}}
";

#[tokio::test]
async fn a_write_reaches_the_pod_that_was_read_and_never_its_namesake() {
    let mut view = WatchedCluster::of(WEB).await;
    let (key, node) = (Key::new("default", "web"), "node-a".into());
    let pod = view.snapshot.pods.get(&key).unwrap().clone();
    let namesake = Pod { uid: "00000000-0000-0000-0000-000000000000".into(), ..Pod::clone(&pod) };

    assert!(view.cluster.nominate(&namesake, &node).await.is_err());
    assert_eq!(view.cluster.bind(&namesake, &node).await, Err(ClusterError::Conflict));
    assert_eq!(view.cluster.evict(&namesake).await, Err(ClusterError::Conflict));
    assert_eq!(view.cluster.delete_pod(&namesake).await, Err(ClusterError::Conflict));

    view.cluster.nominate(&pod, &node).await.unwrap();
    let nominated = Scheduling::Nominated(node.clone());
    view.until("it is nominated", |snapshot| snapshot.pods.get(&key).unwrap().scheduling == nominated).await;
    view.cluster.bind(&pod, &node).await.unwrap();
    view.until("it is bound", |snapshot| snapshot.pods.get(&key).unwrap().node().is_some()).await;
    assert_eq!(view.cluster.bind(&pod, &"node-b".into()).await, Err(ClusterError::Conflict));

    view.cluster.publish(&Event::new(&*pod, EventReason::Unschedulable, "it needs a GPU")).await.unwrap();
    assert!(view.plane.kubectl("describe pod web").await.contains("it needs a GPU"));

    view.cluster.evict(&pod).await.unwrap();
    view.until("it is going", |snapshot| snapshot.pods.get(&key).unwrap().is_deleting()).await;
}

#[tokio::test]
async fn budgets_refuse_an_eviction_but_no_deletion_and_a_repeated_restart_changes_nothing() {
    let mut view = WatchedCluster::of(WEB).await;
    let pod = view.snapshot.pods.get(&Key::new("default", "web")).unwrap().clone();
    view.plane.kubectl(r#"patch pod web --subresource=status --patch={"status":{"phase":"Running"}}"#).await;
    for (budget, objection) in [("one", "disruption budget one"), ("two", "more than one")] {
        view.plane.kubectl(&format!("create pdb {budget} --selector=app=web --min-available=1")).await;
        view.until("it is seen", |snapshot| snapshot.pdbs.contains_key(&Key::new("default", budget))).await;
        let refusal = view.cluster.evict(&pod).await;
        assert!(matches!(&refusal, Err(ClusterError::Refused(why)) if why.contains(objection)), "{refusal:?}");
    }
    view.cluster.delete_pod(&pod).await.unwrap();
    view.until("it is gone", |snapshot| snapshot.pods.get(&pod.key).is_none()).await;

    let (shop, now) = (Key::new("default", "shop"), Timestamp::now());
    assert!(view.snapshot.surge_deployments.contains(&shop));
    for _ in 0..2 {
        view.cluster.restart(&shop, now).await.unwrap();
        assert_eq!(view.plane.kubectl("get deployment shop --output=jsonpath={.metadata.generation}").await, "2");
    }
}
