//! The CRDs keep all that tenon writes, and refuse at apply what it would refuse later.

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
async fn the_api_server_keeps_every_field_and_refuses_bad_values() {
    let plane = ControlPlane::start(Components::ApiServer).await;
    plane.install_crds().await;

    let spec = a_provisioner_comes_back_whole(&plane).await;
    a_machine_comes_back_whole(&plane, &spec).await;
    the_schemas_defaults_are_the_models(&plane).await;
    bad_values_are_refused_both_at_apply_and_offline(&plane).await;
    unusual_values_are_accepted_both_at_apply_and_offline(&plane).await;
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

async fn bad_values_are_refused_both_at_apply_and_offline(plane: &ControlPlane) {
    let requirement = |operator, values: Value| {
        let requirement = json!({"key": label::ZONE, "operator": operator, "values": values});
        json!({"requirements": [requirement]})
    };
    let one_of = |key, value| json!({"key": key, "operator": "In", "values": [value]});
    for (field, spec) in [
        ("requirments", json!({"requirments": []})),
        ("requirements[0]", requirement("In", json!([]))),
        ("requirements[0]", requirement("Exists", json!(["a"]))),
        ("requirements[0]", requirement("Gt", json!(["many"]))),
        ("requirements[0].operator", requirement("Equals", json!(["a"]))),
        ("requirements[0]", json!({"requirements": [one_of(label::CAPACITY_TYPE, "Spot")]})),
        ("requirements[0]", json!({"requirements": [one_of(label::ARCH, "x86_64")]})),
        ("requirements[0].key", json!({"requirements": [one_of("karpenter.k8s.aws/instance-cpus", "4")]})),
        ("labels", json!({"labels": {"a b": "c"}})),
        ("labels", json!({"labels": {"tenon.sh/mine": "c"}})),
        ("taints[0].key", json!({"taints": [{"key": "tenon.sh/held", "effect": "NoSchedule"}]})),
        ("limits", json!({"limits": {"cpus": 4}})),
        ("limits.cpu", json!({"limits": {"cpu": -1}})),
        ("limits.nodes", json!({"limits": {"nodes": 1.5}})),
        ("limits", json!({"limits": {"nodes": "1.5"}})),
        ("limits", json!({"limits": {"nodes": "2500m"}})),
        ("resources", json!({"resources": {"cpu": 1}})),
        ("weight", json!({"weight": 1_i64 << 32})),
        ("registrationTimeout", json!({"registrationTimeout": "0s"})),
        ("kubelet.evictionHard", json!({"kubelet": {"evictionHard": {"memory.available": "lots"}}})),
        ("kubelet.clusterDNS", json!({"kubelet": {"clusterDNS": ["dns"]}})),
        ("disruption.maxAge", json!({"disruption": {"maxAge": "0s"}})),
        ("disruption.budgets[0].nodes", json!({"disruption": {"budgets": [{"nodes": -1}]}})),
        ("aws.volumeSize", json!({"aws": {"volumeSize": 20}})),
        ("aws.blockDevices[0].volumeSize", json!({"aws": {"blockDevices": [{"deviceName": "x", "volumeSize": 20}]}})),
        ("aws.instanceProfile", json!({"aws": {"instanceProfile": ""}})),
        ("labels", json!({"labels": {label::ZONE: "a"}})),
        ("labels.team", json!({"labels": {"team": "a b"}})),
        ("taints[0].key", json!({"taints": [{"key": "a/b/c", "effect": "NoSchedule"}]})),
        ("limits.cpu", json!({"limits": {"cpu": "lots"}})),
        ("kubelet.maxPods", json!({"kubelet": {"maxPods": 0}})),
        ("kubelet.evictionHard", json!({"kubelet": {"evictionHard": {"memory": "1Gi"}}})),
        ("disruption.maxAge", json!({"disruption": {"maxAge": "soon"}})),
        ("disruption.budgets[0].nodes", json!({"disruption": {"budgets": [{"nodes": "101%"}]}})),
        ("disruption.budgets[0]", json!({"disruption": {"budgets": [{"nodes": 1, "schedule": "@daily"}]}})),
        ("disruption.budgets[0].schedule", scheduled("")),
        ("disruption.budgets[0].schedule", scheduled("daily")),
        ("disruption.budgets[0].schedule", scheduled("@reboot")),
        ("disruption.budgets[0].schedule", scheduled("0 9 * *")),
        ("disruption.budgets[0].schedule", scheduled("0 9 * * monday")),
        ("disruption.budgets[0].schedule", scheduled("9am * * * *")),
        ("disruption.budgets[0].schedule", scheduled("TZ=UTC 0 9 * * *")),
        ("aws", json!({"aws": {"imageFamily": "Custom"}})),
        ("aws.subnets[0]", json!({"aws": {"subnets": [{}]}})),
        ("aws.tags", json!({"aws": {"tags": {"karpenter.sh/nodepool": "x"}}})),
    ] {
        let at_apply = try_create(plane, &spec).await.unwrap_err();
        let offline = Manifests::parse("bad", &manifest(&spec)).unwrap_err().to_string();
        for refusal in [at_apply, offline] {
            assert!(refusal.contains(&format!("spec.{field}")), "{spec}: {refusal}");
        }
    }
}

async fn unusual_values_are_accepted_both_at_apply_and_offline(plane: &ControlPlane) {
    let nodes = [json!(3), json!("2.0"), json!("1.5k"), json!("2000m"), json!("15e1")];
    let limits = nodes.map(|nodes| json!({"limits": {"nodes": nodes, "cpu": "1.5"}}));
    let schedules = [
        "@Midnight",
        " */15 9-17\t*\u{a0}Jan,jul MON-fri\n",
        "0 0 LW * ?",
        "0 0 1 * +mon",
        "30 0 0 ? * fri#2,satL",
        "0 0 0 24 dec * 2030",
    ];
    for spec in limits.into_iter().chain(schedules.map(scheduled)) {
        try_create(plane, &spec).await.unwrap_or_else(|refusal| panic!("{spec}: {refusal}"));
        Manifests::parse("unusual", &manifest(&spec)).unwrap_or_else(|refusal| panic!("{spec}: {refusal}"));
    }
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

fn scheduled(cron: &str) -> Value {
    json!({"disruption": {"budgets": [{"nodes": 0, "schedule": cron, "duration": "1h"}]}})
}

fn manifest(spec: &Value) -> String {
    let metadata = json!({"name": "trial"});
    json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": metadata, "spec": spec}).to_string()
}

/// Asks whether the API server would take a Provisioner with `spec`, and stores nothing.
async fn try_create(plane: &ControlPlane, spec: &Value) -> Result<String, String> {
    plane.try_kubectl(&["create", "--dry-run=server", "--filename=-"], &manifest(spec)).await
}

/// The cells that `kubectl get` prints for one object.
async fn row(plane: &ControlPlane, what: &str) -> Vec<String> {
    plane.kubectl(&format!("get {what} --no-headers")).await.split_whitespace().map(String::from).collect()
}
