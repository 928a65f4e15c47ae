//! The CRDs keep all that tenon writes, and describe it.

use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};
use tenon_api::{Manifests, Stored};
use tenon_model::{Machine, Meta, Provisioner, ProvisionerSpec, label};
use tenon_testbed::{Components, ControlPlane};

const FULL: &str = include_str!("full-provisioner.yaml");
const AT: &str = "2026-07-01T07:00:00.123456789Z";

/// One test, since the control plane takes far longer to start than all of this takes to run.
#[tokio::test]
async fn the_api_server_keeps_every_field_and_explains_it() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    plane.install_crds().await;

    let spec = a_provisioner_comes_back_whole(&plane).await;
    a_machine_comes_back_whole(&plane, &spec).await;
    the_schemas_defaults_are_the_models(&plane).await;
    kubectl_explains_every_field(&plane).await;
}

async fn a_provisioner_comes_back_whole(plane: &ControlPlane) -> ProvisionerSpec {
    plane.apply(FULL).await;
    let api = Api::<Stored<Provisioner>>::all(plane.client());
    let mut provisioner = Provisioner::from(&api.get("full").await.unwrap());
    assert_eq!(provisioner.spec, Manifests::parse("full", FULL).unwrap().provisioners[0].spec);

    let capacity = json!({"cpu": "2", "memory": "8Gi"});
    provisioner.status = serde_json::from_value(json!({
        "conditions": [{"type": "Ready", "status": "True", "reason": "Resolved", "message": "",
                        "observedGeneration": 1, "lastTransitionTime": AT}],
        "usage": {"nodes": 7, "capacity": capacity},
        "costPerHour": 0.672,
        "resolved": {"subnets": [{"id": "subnet-1", "zone": "a", "freeAddresses": 9}], "securityGroups": ["sg-1"],
                     "images": [{"id": "ami-1", "architecture": "amd64", "nvidia": false}]},
        "backoff": {"cause": "QuotaExceeded", "message": "full", "failures": 2, "failedAt": AT, "retryAt": AT,
                    "generation": 1},
        "lastGoodScaleUp": AT,
        "launching": [{"machine": "full-1", "capacity": capacity, "at": AT}],
        "disrupting": [{"machine": "full-2", "at": AT}],
        "learned": [{"instanceType": "m5.large", "estimated": capacity, "allocatable": {"cpu": "1900m"}}],
        "misses": [{"workload": "shop/web", "footprint": "00ff", "machines": ["full-3"], "message": "no", "at": AT,
                    "generation": 1}],
        "consolidating": {"moves": ["d2"], "startedAt": AT, "activeAt": AT, "promised": 0.096, "costBefore": 0.672,
                          "requestsBefore": capacity},
        "consolidationBackoff": {"message": "no", "failures": 2, "retryAt": AT, "lowestCost": 0.672,
                                 "requests": capacity, "generation": 1},
    }))
    .unwrap();
    let written = api.replace_status("full", &PostParams::default(), &Stored::from(&provisioner)).await.unwrap();
    assert_eq!(Provisioner::from(&written).status, provisioner.status);
    assert_eq!(row(plane, "provisioner full").await[..6], ["full", "True", "7", "2", "8Gi", "0.672"]);
    provisioner.spec.unwrap()
}

async fn a_machine_comes_back_whole(plane: &ControlPlane, of: &ProvisionerSpec) {
    let spec = json!({
        "decidedAt": AT, "provisionerGeneration": 1, "index": 1, "maxCapacity": {"cpu": "4"},
        "planned": {"instanceType": "m5.large", "zone": "a", "capacityType": "spot"},
        "launch": {
            "token": "t", "count": 2, "provisioner": "full", "capacityType": "spot",
            "overrides": [{"instanceType": "m5.large", "zone": "a", "subnet": "s", "image": "i", "maxPods": 110}],
            "node": {"labels": of.labels, "taints": of.taints, "startupTaints": of.startup_taints,
                     "kubelet": of.kubelet, "securityGroups": ["sg-1"], "aws": of.aws},
        },
    });
    let status = json!({
        "phase": "Draining", "since": AT, "node": "ip-1", "serves": "d1", "failure": "NotRegistered", "message": "m",
        "instance": {"id": "i-1", "instanceType": "m5.large", "zone": "a", "capacityType": "spot", "subnet": "s",
                     "image": "i", "pricePerHour": 0.0321, "capacity": {"cpu": "2"}, "launchedAt": AT,
                     "privateDnsName": "ip-1.internal"},
        "opensBeforeDrain": true,
        "seats": [{"workload": "shop/web", "footprint": "00ff", "count": 3}],
        "departure": {"reason": "Underused", "id": "d2", "replacements": ["full-4"]},
    });
    let (spec, status) = (serde_json::from_value(spec).unwrap(), serde_json::from_value(status).unwrap());
    let machine = Machine { meta: Meta::named("full-1"), spec, status };

    let api = Api::<Stored<Machine>>::all(plane.client());
    let stored = api.create(&PostParams::default(), &Stored::from(&machine)).await.unwrap();
    assert_eq!(stored.metadata.finalizers, Some(vec![label::FINALIZER.into()]));
    assert_eq!(Machine { meta: machine.meta.clone(), ..Machine::try_from(&stored).unwrap() }, machine);
    let row = row(plane, "machines --selector=tenon.sh/provisioner=full").await;
    assert_eq!(row[..7], ["full-1", "full", "Draining", "m5.large", "a", "spot", "ip-1"]);
}

async fn the_schemas_defaults_are_the_models(plane: &ControlPlane) {
    plane.apply("{apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: bare}}").await;
    let stored = Api::<Stored<Provisioner>>::all(plane.client()).get("bare").await.unwrap();
    assert_eq!(stored.spec["registrationTimeout"], "15m");
    assert_eq!(Provisioner::from(&stored).spec, Ok(ProvisionerSpec::default()));
}

async fn kubectl_explains_every_field(plane: &ControlPlane) {
    fn undocumented(schema: &Value, path: &str) -> Vec<String> {
        let fields = schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata");
        let of_fields = fields.flat_map(|(name, field)| {
            let (path, is_bare) = (format!("{path}.{name}"), field["description"].as_str().is_none_or(str::is_empty));
            undocumented(field, &path).into_iter().chain(is_bare.then_some(path))
        });
        let elements = ["items", "additionalProperties"].into_iter().filter_map(|keyword| schema.get(keyword));
        of_fields.chain(elements.flat_map(|element| undocumented(element, path))).collect()
    }
    for kind in ["provisioners", "machines"] {
        let get = format!("get crd {kind}.tenon.sh --output=jsonpath={{.spec.versions[0].schema.openAPIV3Schema}}");
        let schema: Value = serde_json::from_str(&plane.kubectl(&get).await).unwrap();
        assert!(schema["properties"]["status"].is_object());
        assert_eq!(undocumented(&schema, kind), [""; 0]);
    }
    assert!(plane.kubectl("explain provisioner.spec.disruption.maxAge").await.contains("a node is replaced"));
}

/// The cells that `kubectl get` prints for one object.
async fn row(plane: &ControlPlane, what: &str) -> Vec<String> {
    plane.kubectl(&format!("get {what} --no-headers")).await.split_whitespace().map(String::from).collect()
}
