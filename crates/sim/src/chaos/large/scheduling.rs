//! The scheduling rules of a large seed's workloads.

use serde_json::{Value, json};
use strum::IntoEnumIterator;
use tenon_model::label;

use super::manifest::{GeneratedWorkload, selector_of};
use super::provisioners::TIER;
use crate::chaos::draws::Draws;
use crate::chaos::passing_faults::ZONES;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
/// Only a workload with no more replicas than this gets a rule that needs a node for each.
const FEW_REPLICAS: u32 = 8;

/// Every rule that docs/scheduling.md says is modelled, but for volumes and taints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
enum SchedulingRule {
    HardZoneSpread,
    SoftZoneSpread,
    HardHostSpread,
    SoftHostSpread,
    RequiredAntiAffinity,
    PreferredAntiAffinity,
    RequiredAffinity,
    PreferredAffinity,
    AffinityToDaemonSet,
    NodeSelector,
    RequiredNodeAffinity,
    PreferredNodeAffinity,
    HostPort,
}

impl SchedulingRule {
    fn needs_many_nodes(self) -> bool {
        matches!(self, Self::HardHostSpread | Self::RequiredAntiAffinity | Self::PreferredAntiAffinity | Self::HostPort)
    }

    /// Whether a workload with both would be invalid, or would usually have pods that can never run.
    fn excludes(self, other: Self) -> bool {
        let pairs = [
            [Self::HardZoneSpread, Self::SoftZoneSpread],
            [Self::HardHostSpread, Self::SoftHostSpread],
            [Self::RequiredAffinity, Self::AffinityToDaemonSet],
            [Self::RequiredAffinity, Self::HardZoneSpread],
        ];
        self == other || pairs.contains(&[self, other]) || pairs.contains(&[other, self])
    }
}

/// What a workload's rules may refer to.
#[derive(Default)]
pub(super) struct Neighbours<'a> {
    /// Another workload that runs on the same Provisioners.
    pub(super) workload: Option<&'a str>,
    /// A DaemonSet that runs on them.
    pub(super) daemon_set: Option<&'a str>,
    /// Some Provisioner offers the label [`TIER`].
    pub(super) has_tiers: bool,
    /// A capacity type that the main Provisioner offers.
    pub(super) capacity_type: &'a str,
}

/// Gives `workload` up to two rules.
pub(super) fn draw(draws: &mut Draws, workload: &mut GeneratedWorkload, neighbours: &Neighbours) {
    let suits = |rule: &SchedulingRule| workload.replicas <= FEW_REPLICAS || !rule.needs_many_nodes();
    // Spreading over zones is by far the most common rule in real clusters.
    let mut rules: Vec<_> = SchedulingRule::iter().filter(suits).chain([SchedulingRule::HardZoneSpread; 2]).collect();
    for _ in 0..draws.one_of(&[0, 0, 0, 1, 1, 2]) {
        let rule = draws.one_of(&rules);
        rules.retain(|&other| !rule.excludes(other));
        add(draws, workload, rule, neighbours);
    }
}

fn add(draws: &mut Draws, workload: &mut GeneratedWorkload, rule: SchedulingRule, neighbours: &Neighbours) {
    use SchedulingRule::*;
    let (own, other) = (workload.name.clone(), neighbours.workload.unwrap_or(&workload.name).to_owned());
    let key = if workload.replicas <= 3 { draws.one_of(&[label::HOSTNAME, label::ZONE]) } else { label::HOSTNAME };
    let weight = draws.one_of(&[10, 100]);
    let preferred = |term| json!({"weight": weight, "podAffinityTerm": term});
    match rule {
        HardZoneSpread => spread(draws, workload, label::ZONE, true),
        SoftZoneSpread => spread(draws, workload, label::ZONE, false),
        HardHostSpread => spread(draws, workload, label::HOSTNAME, true),
        SoftHostSpread => spread(draws, workload, label::HOSTNAME, false),
        RequiredAntiAffinity if draws.chance(20) => keep_apart(workload, label::HOSTNAME, &other),
        RequiredAntiAffinity => keep_apart(workload, key, &own),
        PreferredAntiAffinity => workload.push(&["affinity", "podAntiAffinity", PREFERRED], preferred(term(key, &own))),
        RequiredAffinity => {
            let key = if workload.replicas <= 2 { key } else { label::ZONE };
            workload.push(&["affinity", "podAffinity", REQUIRED], term(key, &other));
        }
        PreferredAffinity => workload.push(&["affinity", "podAffinity", PREFERRED], preferred(term(key, &other))),
        AffinityToDaemonSet => {
            if let Some(daemon_set) = neighbours.daemon_set {
                workload.push(&["affinity", "podAffinity", REQUIRED], term(label::HOSTNAME, daemon_set));
            }
        }
        NodeSelector if neighbours.has_tiers => {
            workload.pod["nodeSelector"][TIER] = draws.one_of(&["front", "back"]).into()
        }
        NodeSelector => {
            let (key, value) =
                draws.one_of(&[(label::ARCH, "amd64"), (label::CAPACITY_TYPE, neighbours.capacity_type)]);
            workload.pod["nodeSelector"][key] = value.into();
        }
        RequiredNodeAffinity => require(workload, node_expression(draws)),
        PreferredNodeAffinity => {
            let term = json!({"weight": weight, "preference": {"matchExpressions": [node_expression(draws)]}});
            workload.push(&["affinity", "nodeAffinity", PREFERRED], term);
        }
        HostPort => {
            workload.container()["ports"] = json!([{"containerPort": 80, "hostPort": draws.one_of(&[80, 443])}])
        }
    }
}

fn spread(draws: &mut Draws, workload: &mut GeneratedWorkload, key: &str, is_hard: bool) {
    let constraint = json!({
        "topologyKey": key,
        "maxSkew": draws.one_of(&[1, 1, 1, 2]),
        "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
        "labelSelector": workload.selector(),
        "minDomains": draws.maybe(15, 2).filter(|_| is_hard),
        "matchLabelKeys": draws.maybe(10, ["pod-template-hash"]),
        "nodeAffinityPolicy": draws.maybe(5, "Ignore"),
        "nodeTaintsPolicy": draws.maybe(15, "Honor"),
    });
    workload.push(&["topologySpreadConstraints"], constraint);
}

fn term(key: &str, workload: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": selector_of(workload)})
}

fn node_expression(draws: &mut Draws) -> Value {
    let (zone, cpu) = (draws.one_of(&ZONES[..2]), format!("{}cpu", label::INSTANCE_PREFIX));
    draws.one_of(&[
        json!({"key": label::ZONE, "operator": "In", "values": [zone]}),
        json!({"key": label::ZONE, "operator": "NotIn", "values": [zone]}),
        json!({"key": cpu, "operator": "Gt", "values": ["4"]}),
        json!({"key": label::FAMILY, "operator": "In", "values": ["m5"]}),
    ])
}

/// Keeps the pods of `workload` out of the domains of `key` that have a pod of `other`.
pub(super) fn keep_apart(workload: &mut GeneratedWorkload, key: &str, other: &str) {
    workload.push(&["affinity", "podAntiAffinity", REQUIRED], term(key, other));
}

/// Adds `expression` to the required node affinity of `workload`.
pub(super) fn require(workload: &mut GeneratedWorkload, expression: Value) {
    let terms = &mut workload.pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"];
    match terms.pointer_mut("/0/matchExpressions") {
        Some(Value::Array(expressions)) => expressions.push(expression),
        _ => *terms = json!([{"matchExpressions": [expression]}]),
    }
}

/// Makes the replicas of `workload` prefer different nodes or zones.
pub(super) fn prefer_apart(draws: &mut Draws, workload: &mut GeneratedWorkload) {
    use SchedulingRule::{PreferredAntiAffinity, SoftHostSpread, SoftZoneSpread};
    let rule = draws.one_of(&[PreferredAntiAffinity, SoftZoneSpread, SoftHostSpread]);
    add(draws, workload, rule, &Neighbours::default());
}
