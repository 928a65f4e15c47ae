//! Bottlerocket's user data: the user's TOML, with tenon's settings on top.

use std::collections::BTreeMap;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use tenon_model::provisioner::Threshold;
use tenon_model::{Labels, Name, Quantity, Taint};
use toml::{Table, Value};

use super::bootstrap::Bootstrap;
use super::error::UserDataError;

/// What tenon sets under `settings.kubernetes`.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Kubernetes<'a> {
    cluster_name: &'a str,
    api_server: &'a str,
    cluster_certificate: String,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    cluster_dns_ip: &'a [IpAddr],
    max_pods: Option<u32>,
    node_labels: &'a Labels,
    node_taints: BTreeMap<&'a Name, Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    kube_reserved: &'a BTreeMap<Name, Quantity>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    system_reserved: &'a BTreeMap<Name, Quantity>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    eviction_hard: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    eviction_soft: &'a BTreeMap<Name, Threshold>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    eviction_soft_grace_period: BTreeMap<&'a Name, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    eviction_max_pod_grace_period: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_gc_high_threshold_percent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_gc_low_threshold_percent: Option<u32>,
    #[serde(rename = "cpu-cfs-quota-enforced", skip_serializing_if = "Option::is_none")]
    cpu_cfs_quota: Option<bool>,
}

pub(super) fn render(bootstrap: &Bootstrap, own: &str) -> Result<Vec<u8>, UserDataError> {
    let Bootstrap { cluster, kubelet, .. } = bootstrap;
    let mut node_taints = BTreeMap::<_, Vec<_>>::new();
    for Taint { key, value, effect } in &bootstrap.taints {
        node_taints.entry(key).or_default().push(format!("{value}:{effect}"));
    }
    let ours = Kubernetes {
        cluster_name: bootstrap.cluster_name,
        api_server: &cluster.endpoint,
        cluster_certificate: BASE64_STANDARD.encode(&cluster.certificate_authority),
        cluster_dns_ip: &kubelet.cluster_dns,
        max_pods: bootstrap.max_pods,
        node_labels: &bootstrap.labels,
        node_taints,
        kube_reserved: &kubelet.kube_reserved,
        system_reserved: &kubelet.system_reserved,
        eviction_hard: bootstrap.eviction_hard(),
        eviction_soft: &kubelet.eviction_soft,
        eviction_soft_grace_period: bootstrap.grace_periods(),
        eviction_max_pod_grace_period: kubelet.eviction_max_pod_grace_period,
        image_gc_high_threshold_percent: kubelet.image_gc_high_threshold_percent,
        image_gc_low_threshold_percent: kubelet.image_gc_low_threshold_percent,
        cpu_cfs_quota: kubelet.cpu_cfs_quota,
    };
    // Without this, Bottlerocket asks EKS for the range or guesses it, and an isolated VPC cannot ask.
    let mut all = under_kubernetes(BTreeMap::from([("cluster-dns-ip", cluster.dns())]));
    merge(&mut all, own.parse().map_err(|error: toml::de::Error| UserDataError::NotToml(error.message().into()))?);
    merge(&mut all, under_kubernetes(ours));
    if bootstrap.uses_local_disks {
        merge(
            &mut all,
            toml::toml! {
                [settings.bootstrap-commands."000-mount-instance-storage"]
                mode = "always"
                essential = true
                commands = [
                    ["apiclient", "ephemeral-storage", "init"],
                    ["apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"],
                ]
            },
        );
    }
    Ok(all.to_string().into())
}

fn under_kubernetes(settings: impl Serialize) -> Table {
    let nested = BTreeMap::from([("settings", BTreeMap::from([("kubernetes", settings)]))]);
    Table::try_from(nested).expect("text, numbers and maps with text for keys are all TOML")
}

fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
