//! Small builders for tests and benchmarks, in every crate. They panic on bad input.

use std::sync::Arc;

use crate::{
    CapacityType, Catalog, InstanceType, Key, LabelSelector, Labels, Listing, PodSelector, PodSpec, Price,
    ProvisionerSpec, Requirement, Resource, Resources, Workload, WorkloadKind, allocatable, label,
};

/// The zones of [`catalog`].
pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

/// Labels from text such as `app=web tier=front`.
pub fn labels(text: &str) -> Labels {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').expect("key=value"));
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

/// Resources from text such as `cpu=500m memory=1Gi`.
pub fn resources(text: &str) -> Resources {
    let quantities = labels(text).into_iter().map(|(name, amount)| (name, amount.parse().expect("a quantity")));
    quantities.collect::<std::collections::BTreeMap<_, _>>().into()
}

/// A pod of the Deployment `default/NAME`, labelled `app=NAME`.
pub fn pod(name: &str, requests: &str) -> PodSpec {
    PodSpec {
        workload: Workload { key: Key::new("default", name), kind: WorkloadKind::Deployment },
        labels: labels(&format!("app={name}")),
        requests: resources(requests).with(&Resource::Pods, 1),
        ..PodSpec::default()
    }
}

/// Selects the pods that [`pod`] makes under `name`.
pub fn pods_of(name: &str) -> PodSelector {
    PodSelector {
        namespaces: ["default".into()].into(),
        namespace_selector: None,
        labels: Some(LabelSelector(vec![Requirement::equals("app", name)])),
    }
}

/// A Provisioner's spec from its JSON.
pub fn spec(json: serde_json::Value) -> ProvisionerSpec {
    serde_json::from_value(json).expect("a Provisioner's spec")
}

/// An amd64 type that is sold in all [`ZONES`], with spot at a third of `dollars`.
pub fn instance_type(name: &str, vcpus: u32, memory_gib: u32, dollars: f64) -> InstanceType {
    let price = Price::try_from(dollars).expect("a price");
    let listings = |zone: &str| {
        [(CapacityType::OnDemand, price), (CapacityType::Spot, price.percent(33))]
            .map(|(capacity_type, price)| Listing { zone: zone.into(), capacity_type, price })
    };
    let (arch, os, kind) = (label::ARCH, label::OS, label::INSTANCE_TYPE);
    let mut instance_type = InstanceType {
        name: name.into(),
        vcpus,
        memory_mib: memory_gib * 1024,
        enis: if vcpus <= 2 { 3 } else { 4 },
        ipv4_per_eni: if vcpus <= 2 { 10 } else { 15 },
        labels: labels(&format!("{arch}=amd64 {os}=linux {kind}={name} {}cpu={vcpus}", label::INSTANCE_PREFIX)),
        offerings: ZONES.into_iter().flat_map(listings).collect(),
        ..InstanceType::default()
    };
    instance_type.allocatable = allocatable::formula(&instance_type, &ProvisionerSpec::default());
    instance_type
}

/// c5, m5 and r5, from large to 2xlarge.
pub fn catalog() -> Catalog {
    let family = |(family, gib, dollars): (&'static str, u32, f64)| {
        [("large", 1), ("xlarge", 2), ("2xlarge", 4)].map(|(size, times)| {
            Arc::new(instance_type(&format!("{family}.{size}"), 2 * times, gib * times, dollars * f64::from(times)))
        })
    };
    let instance_types = [("c5", 4, 0.085), ("m5", 8, 0.096), ("r5", 16, 0.126)].into_iter().flat_map(family).collect();
    Catalog { region: "us-east-1".into(), instance_types, ..Catalog::default() }
}
