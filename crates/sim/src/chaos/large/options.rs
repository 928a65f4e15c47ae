//! The settings that few Provisioners have. Each is drawn by itself, on top of a finished spec.

use serde_json::{Value, json};
use tenon_model::label;

use super::provisioners::{BATCH, GENERAL, GPU, ON_PREMISES};
use crate::chaos::draws::Draws;

/// The chance of each setting, in percent.
const CHANCE: u32 = 6;

pub(super) fn add(draws: &Draws, provisioners: &mut [(&str, Value)]) {
    let mut draws = draws.fork();
    provisioners.iter_mut().for_each(|(name, spec)| add_to(&mut draws, name, spec));
}

fn add_to(draws: &mut Draws, name: &str, spec: &mut Value) {
    let of_this_one = match name {
        GENERAL => vec![("takeOver", json!({"nodeSelector": {ON_PREMISES: "true"}}))],
        BATCH => vec![("replicas", json!(draws.number(1..=4)))],
        GPU => vec![("gpuShares", json!(4))],
        _ => Vec::new(),
    };
    for (path, value) in of_this_one.into_iter().chain(of_any(draws, spec)) {
        if draws.chance(CHANCE) {
            *path.split('.').fold(&mut *spec, |object, field| &mut object[field]) = value;
        }
    }
    if let Some(all) = spec.pointer_mut("/disruption/budgets").and_then(Value::as_array_mut) {
        let budgets = [json!({"nodes": "1", "reasons": ["Underutilized"]}), json!({"nodes": "50", "per": "10m"})];
        all.extend(draws.maybe_one_of(2 * CHANCE, &budgets));
    }
}

/// The path and the value of each setting that suits `spec`.
fn of_any(draws: &mut Draws, spec: &Value) -> Vec<(&'static str, Value)> {
    let mut all = vec![
        ("annotations", json!({"example.com/owner": "platform"})),
        ("minValues", json!({label::INSTANCE_TYPE: 2})),
        ("overlays", json!([overlay(draws)])),
        ("disruption.terminationGracePeriod", json!("1h")),
        ("kubelet", kubelet()),
        ("aws.instanceStore", json!("RAID0")),
        ("aws.instance", instance(draws)),
        ("aws.interfaces", interfaces(draws)),
        ("aws.blockDevices", json!([block_device()])),
        ("aws.network.overlay", json!(true)),
        ("aws.securityGroups", json!([{"name": "nodes"}])),
        ("aws.subnets", json!([{"name": "private"}])),
    ];
    if spec["aws"]["instanceProfile"].is_null() {
        all.push(("aws.role", json!("nodes")));
    }
    if spec["aws"]["imageFamily"].is_null() {
        let terms = [
            json!({"release": "v20260101", "family": "AL2023"}),
            json!({"name": "nodes-*", "owner": "self", "tags": {"stage": "tested"}}),
            json!({"ssmParameter": "/images/nodes"}),
        ];
        all.push(("aws.images", json!([draws.one_of(&terms)])));
    }
    all
}

fn overlay(draws: &mut Draws) -> Value {
    let mut overlay = draws.one_of(&[
        json!({"price": 0.3}),
        json!({"priceFactor": 0.7}),
        json!({"priceOffset": 0.05}),
        json!({"resources": {"example.com/fuse": 4}}),
    ]);
    overlay["requirements"] = json!([{"key": label::INSTANCE_TYPE, "operator": "In", "values": ["m5.2xlarge"]}]);
    overlay
}

fn kubelet() -> Value {
    json!({
        "podsPerCore": 10,
        "evictionSoft": {"memory.available": "10%"},
        "evictionSoftGracePeriod": {"memory.available": "90s"},
        "evictionMaxPodGracePeriod": 60,
        "imageGCHighThresholdPercent": 90,
        "imageGCLowThresholdPercent": 70,
        "cpuCFSQuota": false,
    })
}

fn instance(draws: &mut Draws) -> Value {
    json!({
        "metadata": {"disabled": false, "tokensOptional": true, "hopLimit": 2, "ipv6": false},
        "detailedMonitoring": true,
        "dedicated": draws.chance(30),
        "placementGroup": draws.maybe(30, "close"),
        "enclave": false,
        "nestedVirtualization": false,
        "fleetContext": "chaos",
    })
}

fn interfaces(draws: &mut Draws) -> Value {
    json!({
        "publicAddress": draws.chance(50),
        "efa": false,
        "attachments": draws.maybe(30, json!([{"networkCardIndex": 0, "deviceIndex": 0, "interfaceType": "interface"}])),
        "prefixCount": draws.maybe(30, 1),
        "connectionTracking": {"tcpEstablished": "1h", "udpStream": "2m", "udp": "45s"},
    })
}

fn block_device() -> Value {
    json!({
        "deviceName": "/dev/xvdd",
        "volumeSize": "60Gi",
        "snapshotId": "snap-0123456789abcdef0",
        "initializationRate": 100,
        "encrypted": false,
        "deleteOnTermination": true,
        "holdsPodData": true,
    })
}
