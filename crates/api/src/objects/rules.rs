//! A pod's scheduling rules, as far as its own spec states them.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1 as core;
use tenon_model::provisioner::FieldError;
use tenon_model::{
    AffinityTerm, Effect, HostPort, LabelSelector, Labels, Name, NodeSelector, Obstacle, Operator, PodSelector,
    PodSpec, Requirement, Spread, Toleration, Weighted, Workload,
};

use super::metadata::present;
use super::{requests, selector};
use crate::field::{At, each, invalid, parse};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// A pod that has been through admission, without what its namespace and its claims add.
pub(super) fn pod_spec(
    workload: Workload,
    labels: Labels,
    spec: &core::PodSpec,
    status: Option<&core::PodStatus>,
) -> Result<PodSpec, FieldError> {
    let tolerations = each("tolerations", spec.tolerations.iter().flatten(), toleration)?;
    let mut pod = PodSpec {
        workload,
        labels,
        requests: requests::effective(spec, status)?,
        // In order, so that a template and the pods made from it have one footprint.
        tolerations: tolerations.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect(),
        host_ports: host_ports(spec)?,
        priority: spec.priority.unwrap_or(0),
        foreign_scheduler: present(&spec.scheduler_name).is_some_and(|name| name != "default-scheduler"),
        obstacle: unmodelled(spec).map(|what| Obstacle::Unmodelled(what.into())),
        ..PodSpec::default()
    };
    if let Some(affinity) = &spec.affinity {
        add_affinity(&mut pod, affinity).at("affinity")?;
    }
    for term in &mut pod.node_selector.0 {
        term.0.splice(..0, spec.node_selector.iter().flatten().map(|(key, value)| Requirement::equals(key, value)));
    }
    each("topologySpreadConstraints", spec.topology_spread_constraints.iter().flatten(), |constraint| {
        add_spread(&mut pod, constraint)
    })?;
    Ok(pod)
}

pub(super) fn effect(text: &str) -> Result<Effect, FieldError> {
    parse(serde_json::Value::from(text)).at("effect")
}

/// The hard rule, if any, that tenon cannot judge.
fn unmodelled(spec: &core::PodSpec) -> Option<&'static str> {
    let is_disk = |volume: &core::Volume| {
        volume.aws_elastic_block_store.is_some()
            || volume.gce_persistent_disk.is_some()
            || volume.iscsi.is_some()
            || volume.rbd.is_some()
    };
    if spec.resource_claims.as_ref().is_some_and(|claims| !claims.is_empty()) {
        Some("resourceClaims (dynamic resource allocation)")
    } else {
        spec.volumes.iter().flatten().any(is_disk).then_some("a disk that the pod names directly, without a claim")
    }
}

/// `None` for one that compares numbers. Leaving it out only ever keeps the pod off a node.
fn toleration(toleration: &core::Toleration) -> Result<Option<Toleration>, FieldError> {
    let value = match present(&toleration.operator).unwrap_or("Equal") {
        "Equal" => Some(toleration.value.as_deref().unwrap_or_default().into()),
        "Exists" => None,
        "Gt" | "Lt" => return Ok(None),
        other => return Err(invalid(format_args!("{other:?} is neither Equal nor Exists"))).at("operator"),
    };
    let effect = present(&toleration.effect).map(effect).transpose()?;
    Ok(Some(Toleration { key: present(&toleration.key).map(Name::from), value, effect }))
}

fn host_ports(spec: &core::PodSpec) -> Result<Vec<HostPort>, FieldError> {
    let held_by = |container: &core::Container| {
        each("ports", container.ports.iter().flatten(), |port| {
            let on_host_network = spec.host_network.unwrap_or_default().then_some(port.container_port);
            let number = port.host_port.filter(|&number| number != 0).or(on_host_network).unwrap_or(0);
            Ok(HostPort {
                port: number.try_into().map_err(|_| invalid(format_args!("{number} is not a port")))?,
                protocol: present(&port.protocol).unwrap_or("TCP").into(),
                // To the scheduler, `::` is an address like any other.
                address: present(&port.host_ip).filter(|&ip| ip != "0.0.0.0").and_then(|ip| ip.parse().ok()),
            })
        })
    };
    let mut ports = each("containers", &spec.containers, held_by)?;
    ports.extend(each("initContainers", spec.init_containers.iter().flatten(), |container| {
        if requests::is_sidecar(container) { held_by(container) } else { Ok(Vec::new()) }
    })?);
    Ok(ports.into_iter().flatten().filter(|held| held.port != 0).collect())
}

fn add_affinity(pod: &mut PodSpec, affinity: &core::Affinity) -> Result<(), FieldError> {
    if let Some(nodes) = &affinity.node_affinity {
        add_node_affinity(pod, nodes).at("nodeAffinity")?;
    }
    if let Some(near) = &affinity.pod_affinity {
        let required = &near.required_during_scheduling_ignored_during_execution;
        let preferred = &near.preferred_during_scheduling_ignored_during_execution;
        (pod.affinity, pod.preferences.affinity) = pod_terms(pod, required, preferred).at("podAffinity")?;
    }
    if let Some(away) = &affinity.pod_anti_affinity {
        let required = &away.required_during_scheduling_ignored_during_execution;
        let preferred = &away.preferred_during_scheduling_ignored_during_execution;
        (pod.anti_affinity, pod.preferences.anti_affinity) =
            pod_terms(pod, required, preferred).at("podAntiAffinity")?;
    }
    Ok(())
}

fn add_node_affinity(pod: &mut PodSpec, affinity: &core::NodeAffinity) -> Result<(), FieldError> {
    let required = affinity.required_during_scheduling_ignored_during_execution.as_ref();
    pod.node_selector = required.map_or_else(|| Ok(NodeSelector::any()), selector::nodes).at(REQUIRED)?;
    let preferred = affinity.preferred_during_scheduling_ignored_during_execution.iter().flatten();
    pod.preferences.nodes = each(PREFERRED, preferred, |preferred| {
        let term = selector::node_term(&preferred.preference).at("preference")?;
        Ok(Weighted { weight: preferred.weight.unsigned_abs(), term })
    })?;
    pod.preferences.nodes.retain(|preferred| !preferred.term.0.is_empty());
    Ok(())
}

fn pod_terms(
    pod: &PodSpec,
    required: &Option<Vec<core::PodAffinityTerm>>,
    preferred: &Option<Vec<core::WeightedPodAffinityTerm>>,
) -> Result<(Vec<AffinityTerm>, Vec<Weighted<AffinityTerm>>), FieldError> {
    let required = each(REQUIRED, required.iter().flatten(), |term| pod_term(pod, term))?;
    let preferred = each(PREFERRED, preferred.iter().flatten(), |preferred| {
        let term = pod_term(pod, &preferred.pod_affinity_term).at("podAffinityTerm")?;
        Ok(Weighted { weight: preferred.weight.unsigned_abs(), term })
    })?;
    Ok((required, preferred))
}

fn pod_term(pod: &PodSpec, term: &core::PodAffinityTerm) -> Result<AffinityTerm, FieldError> {
    let mut labels = term.label_selector.as_ref().map(selector::labels).transpose().at("labelSelector")?;
    if let Some(labels) = &mut labels {
        merge_keys(labels, &term.match_label_keys, Operator::In, &pod.labels);
        merge_keys(labels, &term.mismatch_label_keys, Operator::NotIn, &pod.labels);
    }
    let namespace_selector =
        term.namespace_selector.as_ref().map(selector::labels).transpose().at("namespaceSelector")?;
    let mut namespaces: BTreeSet<Name> = term.namespaces.iter().flatten().map(Name::from).collect();
    if namespaces.is_empty() && namespace_selector.is_none() {
        namespaces.insert(pod.namespace().clone());
    }
    Ok(AffinityTerm {
        key: topology_key(&term.topology_key)?,
        selector: PodSelector { namespaces, namespace_selector, labels },
    })
}

fn add_spread(pod: &mut PodSpec, constraint: &core::TopologySpreadConstraint) -> Result<(), FieldError> {
    let mut labels = constraint.label_selector.as_ref().map(selector::labels).transpose().at("labelSelector")?;
    if let Some(labels) = &mut labels {
        merge_keys(labels, &constraint.match_label_keys, Operator::In, &pod.labels);
    }
    let positive =
        |number: i32| u32::try_from(number).ok().filter(|&n| n > 0).ok_or_else(|| invalid("must be at least 1"));
    let spread = Spread {
        key: topology_key(&constraint.topology_key)?,
        selector: PodSelector {
            namespaces: [pod.namespace().clone()].into(),
            namespace_selector: None,
            // Unlike affinity, spread counts no pod for an empty selector.
            labels: labels.filter(|labels| !labels.0.is_empty()),
        },
        max_skew: positive(constraint.max_skew).at("maxSkew")?,
        min_domains: positive(constraint.min_domains.unwrap_or(1)).at("minDomains")?,
        honor_node_affinity: constraint.node_affinity_policy.as_deref() != Some("Ignore"),
        honor_taints: constraint.node_taints_policy.as_deref() == Some("Honor"),
    };
    match constraint.when_unsatisfiable.as_str() {
        "DoNotSchedule" | "" => pod.spreads.push(spread),
        "ScheduleAnyway" => pod.preferences.spreads.push(spread),
        other => {
            return Err(invalid(format_args!("{other:?} is neither DoNotSchedule nor ScheduleAnyway")))
                .at("whenUnsatisfiable");
        }
    }
    Ok(())
}

fn topology_key(key: &str) -> Result<Name, FieldError> {
    if key.is_empty() { Err(invalid("is missing")).at("topologyKey") } else { Ok(key.into()) }
}

/// Narrows `selector` by the pod's own values of `keys`, unless the API server has done so already.
fn merge_keys(selector: &mut LabelSelector, keys: &Option<Vec<String>>, operator: Operator, own: &Labels) {
    for (key, value) in keys.iter().flatten().filter_map(|key| own.get_key_value(key.as_str())) {
        let requirement = Requirement::new(key.clone(), operator, [value.clone()]);
        if !selector.0.contains(&requirement) {
            selector.0.push(requirement);
        }
    }
}
