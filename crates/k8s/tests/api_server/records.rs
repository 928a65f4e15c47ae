//! Writes to nodes, Machines, Provisioners and the lease.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_engine::{Cluster, ClusterError, Lease};
use tenon_model::{Change, Cordon, Machine, MachineStatus, Meta, Node, NodePatch, Phase, Taint, WatchHealth};

use crate::watched::WatchedCluster;

const PROVISIONER: &str = "
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
";

const NODE: &str = "
apiVersion: v1
kind: Node
metadata: {name: a, labels: {theirs: x, old: x}, finalizers: [example.com/theirs]}
spec:
  taints:
    - {key: theirs, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}
    - {key: tenon.sh/held, effect: NoSchedule}
";

pub(crate) fn machine(name: &str) -> Machine {
    let spec = json!({
        "decidedAt": "2026-01-01T00:00:00Z",
        "provisionerGeneration": 1,
        "planned": {"instanceType": "m5.large", "zone": "a", "capacityType": "spot"},
        "maxCapacity": {"cpu": "2"},
        "index": 0,
        "launch": {"token": name, "count": 1, "provisioner": "general", "capacityType": "spot", "node": {},
                   "overrides": [{"instanceType": "m5.large", "zone": "a", "subnet": "subnet-a", "image": "ami-a"}]},
    });
    let status = MachineStatus { message: "waits".into(), ..MachineStatus::new(Phase::Launching, Timestamp::now()) };
    Machine { meta: Meta::named(name), spec: serde_json::from_value(spec).expect("a Machine's spec"), status }
}

#[tokio::test]
async fn a_node_keeps_what_others_put_on_it() {
    let view = WatchedCluster::of(NODE).await;
    let stored = async || serde_json::from_str::<Value>(&view.plane.kubectl("get node a -o json").await).unwrap();
    let node = view.snapshot.node("a").unwrap();
    let patch = NodePatch {
        set_labels: [("ours".into(), "y".into())].into(),
        remove_labels: vec!["old".into()],
        add_taints: vec![Taint::leaving()],
        remove_taints: vec![Taint::held()],
        cordon: None,
        expires_at: Some(Some("2027-01-01T00:00:00Z".parse().unwrap())),
        finalizer: Some(true),
        ..NodePatch::default()
    };

    let patched = view.cluster.patch_node(node, &patch).await.unwrap();
    assert_eq!(patched, Node { meta: patched.meta.clone(), ..patch.applied_to(node) });
    assert_eq!(stored().await["spec"]["taints"][0]["timeAdded"], "2026-01-01T00:00:00Z");
    assert_eq!(view.cluster.patch_node(node, &patch).await, Err(ClusterError::Conflict));

    let unexpiring = NodePatch { expires_at: Some(None), ..NodePatch::default() };
    let again = view.cluster.patch_node(&patched, &unexpiring).await.unwrap();
    assert_eq!((again.expires_at, again.labels), (None, patched.labels));

    view.cluster.remove_node(node).await.unwrap();
    let metadata = &stored().await["metadata"];
    assert_eq!(metadata["finalizers"], json!(["example.com/theirs"]));
    assert!(metadata["deletionTimestamp"].is_string());
}

#[tokio::test]
async fn one_write_swaps_the_taint_for_a_marked_cordon_and_one_lifts_that() {
    let view = WatchedCluster::of(NODE).await;
    let stored = async || serde_json::from_str::<Value>(&view.plane.kubectl("get node a -o json").await).unwrap();
    let node = view.snapshot.node("a").unwrap();
    let swap =
        NodePatch { remove_taints: vec![Taint::held()], cordon: Some(Some(Cordon::Held)), ..NodePatch::default() };

    let held = view.cluster.patch_node(node, &swap).await.unwrap();
    assert_eq!(held, Node { meta: held.meta.clone(), ..swap.applied_to(node) });
    let theirs = json!([{"key": "theirs", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}]);
    assert_eq!(stored().await["spec"], json!({"unschedulable": true, "taints": theirs}));
    assert_eq!(stored().await["metadata"]["annotations"], json!({"tenon.sh/cordoned": "held"}));

    let lift = NodePatch { cordon: Some(None), ..NodePatch::default() };
    let open = view.cluster.patch_node(&held, &lift).await.unwrap();
    assert_eq!(open, Node { meta: open.meta.clone(), ..lift.applied_to(&held) });
    assert_eq!(stored().await["spec"], json!({"taints": theirs}));
    assert_eq!(stored().await["metadata"]["annotations"], Value::Null);

    let is_write = |call: &&Value| call["objectRef"]["resource"] == "nodes" && call["verb"] == "patch";
    assert_eq!(view.plane.audit_log().iter().filter(is_write).count(), 2);
}

#[tokio::test]
async fn a_soft_taint_keeps_its_value_until_it_is_replaced_or_removed() {
    let view = WatchedCluster::of(NODE).await;
    let patch = async |node: &Node, add_taints, remove_taints| {
        view.cluster.patch_node(node, &NodePatch { add_taints, remove_taints, ..NodePatch::default() }).await.unwrap()
    };
    let [early, late] = ["2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"].map(|text| text.parse().unwrap());
    let node = view.snapshot.node("a").unwrap();

    let marked = patch(node, vec![Taint::removal_candidate(early)], vec![]).await;
    let outdated = patch(&marked, vec![Taint::outdated()], vec![]).await;
    assert_eq!(outdated.removal_candidate_since(), Some(early));
    let stored: Value = serde_json::from_str(&view.plane.kubectl("get node a -o json").await).unwrap();
    let soft = [
        json!({"key": "tenon.sh/removal-candidate", "value": "1767225600", "effect": "PreferNoSchedule"}),
        json!({"key": "tenon.sh/outdated", "effect": "PreferNoSchedule"}),
    ];
    assert_eq!(stored["spec"]["taints"].as_array().unwrap()[2..], soft);

    let renewed = patch(&outdated, vec![Taint::removal_candidate(late)], vec![]).await;
    assert_eq!((renewed.removal_candidate_since(), renewed.taints.len()), (Some(late), 4));
    let cleared = patch(&renewed, vec![], vec![Taint::removal_candidate(late), Taint::outdated()]).await;
    assert_eq!(cleared.taints, node.taints);
}

#[tokio::test]
async fn a_write_from_an_old_version_is_a_conflict() {
    let WatchedCluster { cluster, snapshot, .. } = &WatchedCluster::of(PROVISIONER).await;

    let draft = machine("a");
    let created = cluster.create_machine(&draft).await.unwrap();
    assert_eq!((&created.spec, &created.status), (&draft.spec, &draft.status));
    assert_eq!(cluster.create_machine(&draft).await, Err(ClusterError::Conflict));
    let next = MachineStatus::new(Phase::Gone, Timestamp::now());
    let updated = cluster.update_machine(&created, &next).await.unwrap();
    assert_eq!(updated.status, next);
    assert_eq!(
        cluster.update_machine(&updated, &next).await.as_ref(),
        Ok(&updated),
        "the same status is no new version"
    );
    assert_eq!(
        cluster.update_machine(&created, &next).await,
        Err(ClusterError::Conflict),
        "nor does it excuse an old one"
    );
    assert_eq!(cluster.machine_versions().await, Ok([("a".into(), updated.meta.version)].into()));
    assert_eq!(cluster.update_machine(&created, &created.status).await, Err(ClusterError::Conflict));
    assert_eq!(cluster.remove_machine(&created).await, Err(ClusterError::Conflict));
    cluster.remove_machine(&updated).await.unwrap();
    assert_eq!(cluster.update_machine(&updated, &next).await, Err(ClusterError::NotFound));

    let provisioner = snapshot.provisioner("general").unwrap();
    let mut status = provisioner.status.clone();
    status.last_good_scale_up = Some(Timestamp::now());
    assert_eq!(cluster.update_provisioner(provisioner, &status).await.unwrap().status, status);
    assert_eq!(cluster.update_provisioner(provisioner, &status).await, Err(ClusterError::Conflict));

    assert_eq!(cluster.lease().await, Ok(None));
    let claim = Lease { holder: Some("me".into()), renewed: "2026-01-01T00:00:00.5Z".parse().unwrap(), version: None };
    let held = cluster.put_lease(&claim).await.unwrap();
    assert_eq!(held, Lease { version: held.version, ..claim.clone() });
    assert_eq!(cluster.put_lease(&claim).await, Err(ClusterError::Conflict));
    let released = cluster.put_lease(&Lease { holder: None, ..held.clone() }).await.unwrap();
    assert_eq!(cluster.put_lease(&held).await, Err(ClusterError::Conflict));
    assert_eq!(cluster.lease().await, Ok(Some(released)));
}

#[tokio::test]
async fn the_watch_is_stale_while_the_api_server_is_down_and_then_catches_up() {
    let mut view = WatchedCluster::of(PROVISIONER).await;
    let created = view.cluster.create_machine(&machine("a")).await.unwrap();
    view.snapshot.apply(Change::Machine(created.clone().into()), Timestamp::now());

    view.plane.stop_api_server();
    view.until("it is stale", |snapshot| snapshot.watches == WatchHealth::Stale).await;
    assert!(matches!(view.cluster.remove_machine(&created).await, Err(ClusterError::Unavailable(_))));
    assert_eq!((view.snapshot.machines().len(), view.snapshot.provisioners().count()), (1, 1));

    view.plane.start_api_server().await;
    view.cluster.remove_machine(&created).await.unwrap();
    view.until("it has caught up", |snapshot| snapshot.is_synced() && snapshot.machines().len() == 0).await;
    assert_eq!(view.snapshot.provisioners().count(), 1);
}

#[tokio::test]
async fn the_watch_is_degraded_and_still_follows_nodes_while_it_may_not_list_csi_nodes() {
    let mut view = WatchedCluster::of(PROVISIONER).await;
    let role = view.plane.deny_watches_of("storage.k8s.io").await;
    view.until("it is stale", |snapshot| snapshot.watches == WatchHealth::Stale).await;
    view.plane.apply(NODE).await;
    view.until("it has the node", |it| it.watches == WatchHealth::Degraded && it.node("a").is_some()).await;

    view.plane.apply(&role).await;
    view.until("it has caught up", |snapshot| snapshot.is_synced()).await;
}
