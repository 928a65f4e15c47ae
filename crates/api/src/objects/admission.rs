//! What the API server adds to a pod as it is created, and so what a template still lacks.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, LimitRangeSpec, PodSpec, Toleration};
use k8s_openapi::api::node::v1::{Overhead, Scheduling};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use tenon_model::{Key, Name};

use super::metadata::present;

/// The settings of the admission plugins that change what a pod asks.
#[derive(Clone, Debug, Default)]
pub(super) struct Admission {
    pub(super) limit_ranges: BTreeMap<Key, LimitRangeSpec>,
    pub(super) runtime_classes: BTreeMap<Name, (Option<Overhead>, Option<Scheduling>)>,
    /// Each one's value, and whether it is the default.
    pub(super) priority_classes: BTreeMap<Name, (i32, bool)>,
}

impl Admission {
    /// Makes `spec` what it would be as a pod in `namespace`. A class that is not known adds nothing.
    pub(super) fn admit(&self, namespace: &Name, spec: &mut PodSpec) {
        request_limits(spec);
        self.apply_limit_ranges(namespace, spec);
        self.apply_runtime_class(spec);
        spec.priority = spec.priority.or_else(|| self.priority(present(&spec.priority_class_name)));
        for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
            let covers = |own: &Toleration| {
                present(&own.key).is_none_or(|own| own == key)
                    && present(&own.effect).is_none_or(|own| own == "NoExecute")
            };
            if !spec.tolerations.iter().flatten().any(covers) {
                tolerate(spec, key, "NoExecute");
            }
        }
    }

    fn apply_limit_ranges(&self, namespace: &Name, spec: &mut PodSpec) {
        let from_first = self.limit_ranges.range(Key::new(namespace.clone(), "")..);
        let ranges = from_first.take_while(|(key, _)| key.namespace == *namespace).flat_map(|(_, range)| &range.limits);
        for range in ranges.filter(|range| range.type_ == "Container") {
            // A default that is not stated is itself defaulted, in this order.
            let defaults = [&range.default_request, &range.default, &range.max, &range.min];
            for container in containers(spec) {
                let requests = &mut container.resources.get_or_insert_default().requests;
                fill(requests, defaults.into_iter().flatten().flatten());
            }
        }
    }

    fn apply_runtime_class(&self, spec: &mut PodSpec) {
        let class = present(&spec.runtime_class_name).and_then(|name| self.runtime_classes.get(name));
        let Some((overhead, scheduling)) = class.cloned() else { return };
        spec.overhead = overhead.and_then(|overhead| overhead.pod_fixed).or(spec.overhead.take());
        let Scheduling { node_selector, tolerations } = scheduling.unwrap_or_default();
        spec.node_selector.get_or_insert_default().extend(node_selector.into_iter().flatten());
        spec.tolerations.get_or_insert_default().extend(tolerations.into_iter().flatten());
    }

    fn priority(&self, class: Option<&str>) -> Option<i32> {
        match class {
            Some("system-node-critical") => Some(2_000_001_000),
            Some("system-cluster-critical") => Some(2_000_000_000),
            Some(name) => self.priority_classes.get(name).map(|&(value, _)| value),
            None => self.priority_classes.values().filter_map(|&(value, default)| default.then_some(value)).min(),
        }
    }
}

/// A limit with no request is the request. For the pod as a whole, its containers' requests come first.
pub(super) fn request_limits(spec: &mut PodSpec) {
    let mut requested = Vec::new();
    for resources in containers(spec).filter_map(|container| container.resources.as_mut()) {
        fill(&mut resources.requests, resources.limits.iter().flatten());
        requested.extend(resources.requests.iter().flat_map(BTreeMap::keys).cloned());
    }
    if let Some(resources) = &mut spec.resources {
        let limits = resources.limits.iter().flatten();
        fill(
            &mut resources.requests,
            limits.filter(|(name, _)| name.starts_with("hugepages-") || !requested.contains(name)),
        );
    }
}

/// Lets the pod ignore the taint `key`, whatever its value.
pub(super) fn tolerate(spec: &mut PodSpec, key: &str, effect: &str) {
    spec.tolerations.get_or_insert_default().push(Toleration {
        key: Some(key.into()),
        operator: Some("Exists".into()),
        effect: Some(effect.into()),
        ..Toleration::default()
    });
}

fn containers(spec: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten())
}

/// Gives each resource that has no amount yet the first of its `defaults`.
fn fill<'a>(list: &mut Option<BTreeMap<String, Quantity>>, defaults: impl Iterator<Item = (&'a String, &'a Quantity)>) {
    for (name, quantity) in defaults {
        list.get_or_insert_default().entry(name.clone()).or_insert_with(|| quantity.clone());
    }
}
