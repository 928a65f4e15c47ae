//! Writes to a status that an older or a newer version of tenon has stored.

use jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tenon_api::Stored;
use tenon_engine::{Cluster, ClusterError};
use tenon_model::{Machine, MachineStatus, Phase, Provisioner, ProvisionerStatus};
use tenon_testbed::eventually;

use crate::records::machine;
use crate::watched::WatchedCluster;

const AT: &str = "2026-01-01T00:00:00Z";

/// One test, since the control plane takes far longer to start than all of this takes to run.
#[tokio::test]
async fn a_write_keeps_what_another_version_has_stored() {
    let view =
        WatchedCluster::of("{apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: general}}").await;
    let_crds_store_any_field(&view).await;

    a_machine_keeps_its_unknown_fields(&view).await;
    a_cancellation_outlasts_the_message_that_stood_for_it(&view).await;
    a_first_status_has_its_zeros(&view).await;
    an_unreadable_field_stays_until_there_is_a_value_for_it(&view).await;
}

/// Stands for the CRDs of a newer version, which a rollback leaves in place.
async fn let_crds_store_any_field(view: &WatchedCluster) {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let patch = json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": schema}]);
    for kind in ["machines", "provisioners"] {
        view.plane.kubectl(&format!("patch crd {kind}.tenon.sh --type=json --patch={patch}")).await;
    }
    let (mut machine, mut provisioner) = (json!(Stored::from(&machine("trial"))), provisioner(view).await);
    (machine["spec"]["newer"], provisioner.spec["newer"]) = (json!(1), json!(1));
    for (verb, object) in [("create", machine), ("replace", json!(provisioner))] {
        let (arguments, object) = ([verb, "--dry-run=server", "--filename=-"], object.to_string());
        eventually("any field is accepted", async || view.plane.try_kubectl(&arguments, &object).await.is_ok()).await;
    }
}

async fn a_machine_keeps_its_unknown_fields(view: &WatchedCluster) {
    let seat = |workload, count| json!({"workload": workload, "footprint": "00ff", "count": count, "newer": workload});
    let mut json = json!(Stored::from(&machine("newer")));
    json["spec"]["newer"] = json!(1);
    json["spec"]["launch"]["node"] = json!({
        "aws": {"newer": 1, "network": {"newer": 1}, "tags": {"team": "shop"}},
        "kubelet": {"newer": 1},
        "taints": [{"key": "a", "effect": "NoSchedule", "newer": 1}],
    });
    json["status"] = json!({
        "phase": "Replacing", "since": AT, "message": "waits", "newer": {"list": [1]},
        "departure": {"reason": "Expired", "id": "a", "replacements": ["b"], "newer": 1},
        "seats": [seat("a", 1), seat("b", 1), seat("c", 1)],
    });
    let read = store_machine(view, &json).await;
    assert_eq!((read.spec.launch.node.taints.len(), read.spec.launch.node.aws.tags.len()), (1, 1));

    let mut status = MachineStatus { phase: Phase::Draining, message: String::new(), ..read.status.clone() };
    status.disruption.as_mut().expect("a disruption").replacements.clear();
    status.reservations.remove(0);
    status.reservations[1].count = 2;
    assert_eq!(view.cluster.update_machine(&read, &status).await.expect("a write").status, status);
    assert_eq!(view.cluster.update_machine(&read, &status).await, Err(ClusterError::Conflict));

    let stored = stored_machine(view, "newer").await;
    assert_eq!(stored.spec, json["spec"]);
    let expected = json!({
        "phase": "Draining", "since": AT, "newer": {"list": [1]},
        "departure": {"reason": "Expired", "id": "a", "newer": 1},
        "seats": [seat("b", 1), seat("c", 2)],
    });
    assert_eq!(stored.status, expected);
}

async fn a_cancellation_outlasts_the_message_that_stood_for_it(view: &WatchedCluster) {
    let mut json = json!(Stored::from(&machine("older")));
    json["status"] = json!({"phase": "Running", "since": AT, "message": "no room came for its pods"});
    let read = store_machine(view, &json).await;
    assert_eq!(view.cluster.update_machine(&read, &read.status).await.as_ref(), Ok(&read));

    let status = MachineStatus { phase: Phase::Replacing, ..read.status.clone() };
    view.cluster.update_machine(&read, &status).await.expect("a write");
    assert_eq!(stored_machine(view, "older").await.status["cancellations"], 1);
}

/// `kubectl get` would otherwise leave the columns of an idle Provisioner blank.
async fn a_first_status_has_its_zeros(view: &WatchedCluster) {
    let status = ProvisionerStatus { last_good_scale_up: Some(Timestamp::now()), ..ProvisionerStatus::default() };
    view.cluster.update_provisioner(&Provisioner::from(&provisioner(view).await), &status).await.expect("a write");
    let stored = provisioner(view).await.status;
    assert_eq!((&stored["usage"]["nodes"], stored["costPerHour"].as_f64()), (&json!(0), Some(0.0)));
}

async fn an_unreadable_field_stays_until_there_is_a_value_for_it(view: &WatchedCluster) {
    let unreadable = json!({
        "backoff": {"cause": "Newer"}, "costPerHour": "much", "unavailable": {"quotas": [{"familyClass": "newer"}]},
    });
    let api = Api::<Stored<Provisioner>>::all(view.plane.client());
    for status in [&unreadable, &json!({"newer": 1, "usage": {"nodes": 2, "newer": 1}})] {
        let patch = Patch::Merge(json!({"status": status}));
        api.patch_status("general", &PatchParams::default(), &patch).await.expect("a write");
    }
    let read = Provisioner::from(&provisioner(view).await);
    let fields = |read: &Provisioner| Vec::from_iter(read.status_errors.iter().map(|error| error.field.clone()));
    assert_eq!(fields(&read)[..2], ["status.backoff.cause", "status.costPerHour"]);
    assert_eq!((read.status_errors.len(), read.status.usage.nodes), (3, 2));

    let mut status = read.status.clone();
    status.usage.nodes = 3;
    let read = view.cluster.update_provisioner(&read, &status).await.expect("a write");
    let stored = provisioner(view).await.status;
    assert_eq!(["backoff", "costPerHour", "unavailable"].map(|field| stored[field] == unreadable[field]), [true; 3]);
    assert_eq!([&stored["newer"], &stored["usage"]["newer"], &stored["usage"]["nodes"]], [1, 1, 3]);

    status.unavailable = serde_json::from_value(json!({"subnets": [{"subnet": "a", "until": AT}]})).expect("valid");
    let read = view.cluster.update_provisioner(&read, &status).await.expect("a write");
    assert_eq!(fields(&read), ["status.backoff.cause", "status.costPerHour"]);
    assert_eq!(read.status, status);
}

async fn store_machine(view: &WatchedCluster, json: &Value) -> Machine {
    view.plane.apply(&json.to_string()).await;
    let name = json["metadata"]["name"].as_str().expect("a name");
    Machine::try_from(&stored_machine(view, name).await).expect("a readable Machine")
}

async fn stored_machine(view: &WatchedCluster, name: &str) -> Stored<Machine> {
    Api::all(view.plane.client()).get(name).await.expect("the Machine exists")
}

async fn provisioner(view: &WatchedCluster) -> Stored<Provisioner> {
    Api::all(view.plane.client()).get("general").await.expect("the Provisioner exists")
}
