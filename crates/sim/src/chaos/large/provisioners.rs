//! The Provisioners of a large seed. A test fails if any field of their schema is never drawn here.

use serde_json::{Value, json};
use tenon_model::label;

use super::aws;
use super::outline::{Outline, Theme};
use crate::chaos::draws::Draws;
use crate::chaos::passing_faults::ZONES;

/// The families of the catalog.
pub(super) const FAMILIES: [&str; 8] = ["c5", "m5", "r5", "m6a", "c6g", "m6g", "t3", "g4dn"];
/// It takes any pod that has no Provisioner of its own.
pub(super) const GENERAL: &str = "general";
/// It is heavier than the others, and has a limit.
pub(super) const RESERVED: &str = "reserved";
/// It is tainted for a few workloads, and so has few nodes.
pub(super) const BATCH: &str = "batch";
pub(super) const GPU: &str = "gpu";
/// The key of the taint of [`BATCH`] and [`GPU`], and of the label that selects them.
pub(super) const DEDICATED: &str = "example.com/dedicated";
/// A label whose value the pods choose.
pub(super) const TIER: &str = "example.com/tier";
/// A resource that [`BATCH`] may declare.
pub(super) const DEVICE: &str = "example.com/device";
/// The key of the label and the taint of the nodes that are not tenon's.
pub(super) const ON_PREMISES: &str = "example.com/on-premises";
pub(super) const STARTUP_TAINT: &str = "example.com/cni-not-ready";

/// The names and specs.
pub(super) fn draw(draws: &mut Draws, outline: &Outline) -> Vec<(&'static str, Value)> {
    let mut all = vec![(GENERAL, general(draws, outline))];
    if outline.has_any(&[Theme::BrokenProvisioner, Theme::Limits]) || draws.chance(40) {
        all.push((RESERVED, reserved(draws, outline)));
    }
    if draws.chance(30) {
        all.push(("fallback", fallback(draws, outline)));
    }
    if outline.has_any(&[Theme::ShortJobs, Theme::ProtectedJobs]) || all.len() == 1 || draws.chance(30) {
        all.push((BATCH, batch(draws, outline)));
    }
    if draws.chance(10) {
        let mut spec = dedicated(draws, outline, GPU, &["g4dn"]);
        spec["limits"] = json!({"nvidia.com/gpu": draws.one_of(&[2, 16])});
        all.push((GPU, spec));
    }
    all
}

pub(super) fn manifest(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": {"name": name}, "spec": spec})
}

fn general(draws: &mut Draws, outline: &Outline) -> Value {
    let families = draws.one_of(&[&["c5", "m5", "r5"][..], &["m5", "m6a"], &["c5", "m5", "c6g", "m6g"], &["m5"]]);
    let capacity_types = if outline.has_any(&[Theme::SpotShortage, Theme::DegradedWatch]) {
        &["spot", "on-demand"]
    } else {
        draws.one_of(&[&["on-demand"][..], &["on-demand"], &["spot", "on-demand"], &["spot"]])
    };
    let mut spec = common(draws, outline, families, capacity_types);
    if outline.has(Theme::Limits) || draws.chance(10) {
        spec["limits"] = json!({"cpu": outline.cpus() * draws.one_of(&[3, 4, 6]) / 2});
    }
    if outline.has(Theme::Expiry) {
        spec["disruption"]["maxAge"] = draws.one_of(&["2h", "3h"]).into();
    }
    if let (Some(requirements), true) = (spec["requirements"].as_array_mut(), draws.chance(20)) {
        requirements.push(json!({"key": TIER, "operator": "In", "values": ["front", "back"]}));
    }
    spec
}

fn reserved(draws: &mut Draws, outline: &Outline) -> Value {
    let mut spec = common(draws, outline, &["m5", "c5"], &["on-demand"]);
    let cpus = outline.cpus() / draws.one_of(&[2, 4, 8]);
    spec["weight"] = draws.one_of(&[10, 50]).into();
    spec["limits"] =
        draws.one_of(&[json!({"cpu": cpus}), json!({"nodes": cpus / 8}), json!({"memory": format!("{}Gi", cpus * 4)})]);
    maybe_leave_out_a_zone(draws, &mut spec);
    spec
}

fn fallback(draws: &mut Draws, outline: &Outline) -> Value {
    let families = draws.one_of(&[&["c6g", "m6g"][..], &["r5", "m6a"], &["t3", "m6a"]]);
    let mut spec = common(draws, outline, families, &["spot", "on-demand"]);
    spec["weight"] = draws.one_of(&[-10, 0]).into();
    maybe_leave_out_a_zone(draws, &mut spec);
    spec
}

/// It is not for [`GENERAL`]: a spread over zones would leave pods pending for good, which tests little and is slow.
fn maybe_leave_out_a_zone(draws: &mut Draws, spec: &mut Value) {
    match (draws.number(0..=9), spec["requirements"].as_array_mut()) {
        (0, Some(all)) => all.push(json!({"key": label::ZONE, "operator": "NotIn", "values": [ZONES[0]]})),
        (1, _) => {
            spec["aws"]["subnets"] = json!([{"id": "subnet-00000000000000002"}, {"id": "subnet-00000000000000003"}]);
        }
        _ => {}
    }
}

fn batch(draws: &mut Draws, outline: &Outline) -> Value {
    let mut spec = dedicated(draws, outline, BATCH, &["m5"]);
    spec["resources"] = json!(draws.maybe(25, json!({DEVICE: 8})));
    if outline.has(Theme::ProtectedJobs) {
        spec["disruption"]["maxAge"] = draws.one_of(&["90m", "2h"]).into();
    }
    spec
}

fn dedicated(draws: &mut Draws, outline: &Outline, name: &str, families: &[&str]) -> Value {
    let mut spec = common(draws, outline, families, &["on-demand"]);
    spec["labels"] = json!({DEDICATED: name});
    spec["taints"] = json!([{"key": DEDICATED, "value": name, "effect": draws.one_of(&["NoSchedule", "NoExecute"])}]);
    spec
}

/// The settings that any Provisioner may have.
fn common(draws: &mut Draws, outline: &Outline, families: &[&str], capacity_types: &[&str]) -> Value {
    let cpus = draws.one_of(if outline.pods < 600 { &["9", "17", "17", "33"][..] } else { &["17", "33"] });
    let requirements = [
        json!({"key": label::FAMILY, "operator": "In", "values": families}),
        json!({"key": label::CAPACITY_TYPE, "operator": "In", "values": capacity_types}),
        json!({"key": label::ARCH, "operator": "In", "values": ["amd64", "arm64"]}),
        json!({"key": format!("{}cpu", label::INSTANCE_PREFIX), "operator": "Lt", "values": [cpus]}),
    ];
    let spare_room = json!([{
        "pods": draws.one_of(&[1, 2, 5]),
        "requests": draws.one_of(&[json!({"cpu": "2", "memory": "4Gi"}), json!({"cpu": "500m"})]),
    }]);
    let startup_taint = json!({"key": STARTUP_TAINT, "value": draws.maybe(50, "true"), "effect": "NoSchedule"});
    json!({
        "requirements": requirements,
        "startupTaints": draws.maybe(25, [startup_taint]),
        "kubelet": draws.chance(25).then(|| kubelet(draws)),
        "registrationTimeout": draws.maybe_one_of(20, &["10m", "20m"]),
        "seating": draws.maybe(10, false),
        "pricing": draws.chance(20).then(|| pricing(draws)),
        "spareRoom": draws.maybe(12, spare_room),
        "resilience": draws.chance(35).then(|| resilience(draws)),
        "disruption": disruption(draws, outline),
        "aws": draws.chance(30).then(|| aws::draw(draws)),
    })
}

fn resilience(draws: &mut Draws) -> Value {
    let premium = json!({
        "onDemand": draws.maybe_one_of(70, &["0%", "20%", "100%"]),
        "spot": draws.maybe_one_of(70, &["0%", "10%", "100%"]),
    });
    json!({
        "maxNodeShare": draws.maybe_one_of(50, &["10%", "50%", "100%"]),
        "maxSpotPoolShare": draws.maybe_one_of(50, &["25%", "100%"]),
        "maxZoneShare": draws.maybe_one_of(30, &["34%", "50%"]),
        "maxPremium": draws.maybe(60, premium),
    })
}

fn kubelet(draws: &mut Draws) -> Value {
    json!({
        "maxPods": draws.maybe_one_of(50, &[20, 58, 110]),
        "kubeReserved": draws.maybe(50, json!({"cpu": "200m", "memory": "1Gi"})),
        "systemReserved": draws.maybe(50, json!({"cpu": "100m", "memory": "256Mi"})),
        "evictionHard": draws.maybe_one_of(50, &["500Mi", "5%"]).map(|amount| json!({"memory.available": amount})),
        "clusterDNS": draws.maybe(50, ["169.254.20.10"]),
    })
}

fn pricing(draws: &mut Draws) -> Value {
    let discount = json!({"family": draws.maybe(60, "m5"), "percent": draws.one_of(&[20, 40])});
    json!({"discounts": draws.maybe(70, [discount]), "nodeFee": draws.maybe_one_of(50, &[0.01, 0.05])})
}

fn disruption(draws: &mut Draws, outline: &Outline) -> Value {
    // With one node at a time, a roll of many nodes would outlast the run.
    let nodes = draws.one_of(if outline.pods < 300 { &["1", "3", "10%", "50%"][..] } else { &["5", "10%", "50%"] });
    // In New York it is seven in the evening when the run starts.
    let freeze = json!({"nodes": "0", "schedule": "30 19 * * *", "duration": "1h", "timeZone": "America/New_York"});
    let budgets: Vec<_> = [json!({"nodes": nodes})].into_iter().chain(draws.maybe(20, freeze)).collect();
    json!({
        "consolidateAfter": draws.maybe_one_of(40, &["30s", "2m", "2m", "15m", "15m", "Never"]),
        "waitToEmpty": draws.maybe_one_of(50, &["0s", "10m", "30m"]),
        "minSavingPerPod": draws.maybe_one_of(20, &[0.0, 0.001, 0.02]),
        "maxAge": draws.maybe_one_of(20, &["720h", "Never"]),
        "repairAfter": draws.maybe_one_of(25, &["2m", "30m", "Never"]),
        "atLimit": draws.maybe_one_of(30, &["Wait", "DrainFirst"]),
        "budgets": draws.maybe(50, budgets),
    })
}
