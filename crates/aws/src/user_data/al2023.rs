//! AL2023's user data: a MIME archive of the user's parts, and then a `NodeConfig`, which wins where they differ.

use std::collections::BTreeMap;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use mail_builder::headers::content_type::ContentType;
use mail_builder::headers::raw::Raw;
use mail_builder::mime::MimePart;
use mail_parser::{MessageParser, MessagePart, MimeHeaders};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_model::provisioner::Threshold;
use tenon_model::{Name, Quantity, Taint};

use super::bootstrap::Bootstrap;
use super::error::UserDataError;
use super::own_settings::OwnKubelet;

const NODE_CONFIG: &str = "application/node.eks.aws";
/// The media types of what cloud-init knows by its first line.
const BY_FIRST_LINE: [(&str, &str); 3] =
    [("#!", "text/x-shellscript"), ("#cloud-config", "text/cloud-config"), ("#cloud-boothook", "text/cloud-boothook")];

/// The fields of a `KubeletConfiguration` that tenon sets.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KubeletConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_pods: Option<u32>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    register_with_taints: &'a [&'a Taint],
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
    #[serde(rename = "imageGCHighThresholdPercent", skip_serializing_if = "Option::is_none")]
    image_gc_high_threshold_percent: Option<u32>,
    #[serde(rename = "imageGCLowThresholdPercent", skip_serializing_if = "Option::is_none")]
    image_gc_low_threshold_percent: Option<u32>,
    #[serde(rename = "cpuCFSQuota", skip_serializing_if = "Option::is_none")]
    cpu_cfs_quota: Option<bool>,
    #[serde(rename = "clusterDNS", skip_serializing_if = "<[_]>::is_empty")]
    cluster_dns: &'a [IpAddr],
}

pub(super) fn render(bootstrap: &Bootstrap, own: &str) -> Result<Vec<u8>, UserDataError> {
    let config = node_config(bootstrap, &OwnKubelet::of(own));
    // No part can hold a digest of itself, and a random boundary would make every launch template a new one.
    let boundary = hex::encode(&Sha256::digest([own, &config].concat())[..12]);
    let mut parts = own_parts(own.trim_start())?;
    parts.push(part(NODE_CONFIG, config.as_bytes()));
    let archive = MimePart::new(ContentType::new("multipart/mixed").attribute("boundary", boundary), parts);
    let mut bytes = Vec::new();
    archive.header("MIME-Version", Raw::new("1.0")).write_part(&mut bytes).expect("writing to memory succeeds");
    Ok(bytes)
}

/// In JSON, which nodeadm reads as YAML, and in which no value such as `no` or `1e3` can change its type.
fn node_config(bootstrap: &Bootstrap, own: &OwnKubelet) -> String {
    let Bootstrap { cluster, kubelet, .. } = bootstrap;
    let config = KubeletConfig {
        max_pods: bootstrap.max_pods,
        register_with_taints: &bootstrap.taints,
        kube_reserved: &kubelet.kube_reserved,
        system_reserved: &kubelet.system_reserved,
        eviction_hard: bootstrap.eviction_hard(),
        eviction_soft: &kubelet.eviction_soft,
        eviction_soft_grace_period: bootstrap.grace_periods(),
        eviction_max_pod_grace_period: kubelet.eviction_max_pod_grace_period,
        image_gc_high_threshold_percent: kubelet.image_gc_high_threshold_percent,
        image_gc_low_threshold_percent: kubelet.image_gc_low_threshold_percent,
        cpu_cfs_quota: kubelet.cpu_cfs_quota,
        cluster_dns: &kubelet.cluster_dns,
    };
    let labels = bootstrap.labels.iter().map(|(key, value)| format!("{key}={value}")).join(",");
    let cluster = json!({
        "name": bootstrap.cluster_name,
        "apiServerEndpoint": cluster.endpoint,
        "certificateAuthority": BASE64_STANDARD.encode(&cluster.certificate_authority),
        "cidr": cluster.service_cidr,
    });
    let flags = [format!("--node-labels={labels}")].into_iter().chain(overriding_flags(&config, own)).collect_vec();
    let mut spec = json!({"cluster": cluster, "kubelet": {"config": config, "flags": flags}});
    if bootstrap.uses_local_disks {
        spec["instance"] = json!({"localStorage": {"strategy": "RAID0"}});
    }
    format!("{:#}\n", json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}))
}

/// A flag of the user's would replace what `config` says, so that is repeated in a later flag. Their taints are kept.
fn overriding_flags(config: &KubeletConfig, own: &OwnKubelet) -> impl Iterator<Item = String> {
    let is_ours = |theirs: &&str| {
        let (key, effect) = (theirs.split(['=', ':']).next(), theirs.rsplit(':').next());
        config.register_with_taints.iter().any(|it| key == Some(&it.key) && effect == Some(&it.effect.to_string()))
    };
    let theirs = own.flag("--register-with-taints").unwrap_or_default().split_terminator(',').filter(|it| !is_ours(it));
    let taints = config.register_with_taints.iter().map(ToString::to_string).chain(theirs.map(String::from)).join(",");
    let amounts = |all: &BTreeMap<Name, Quantity>| all.iter().map(|(name, it)| format!("{name}={it}")).join(",");
    let values = [
        ("--register-with-taints", taints),
        ("--max-pods", config.max_pods.iter().join("")),
        ("--kube-reserved", amounts(config.kube_reserved)),
        ("--system-reserved", amounts(config.system_reserved)),
        ("--eviction-hard", config.eviction_hard.iter().map(|(signal, it)| format!("{signal}<{it}")).join(",")),
    ];
    let contested = values.into_iter().filter(|(flag, value)| !value.is_empty() && own.flag(flag).is_some());
    contested.map(|(flag, value)| format!("{flag}={value}"))
}

fn own_parts(own: &str) -> Result<Vec<MimePart<'static>>, UserDataError> {
    if own.is_empty() {
        return Ok(Vec::new());
    }
    if let Some((_, media_type)) = BY_FIRST_LINE.iter().find(|(start, _)| own.starts_with(start)) {
        return Ok(vec![part(media_type, own.as_bytes())]);
    }
    if let Some(archive) = MessageParser::new().parse(own).filter(|message| message.root_part().is_multipart()) {
        return Ok(archive.parts.iter().filter(|part| !part.is_multipart()).map(copy).collect());
    }
    match serde_saphyr::from_str::<Value>(own) {
        Ok(document) if document["kind"] == "NodeConfig" => Ok(vec![part(NODE_CONFIG, own.as_bytes())]),
        _ => Err(UserDataError::UnknownForm),
    }
}

/// A part of the user's archive, with the headers by which cloud-init names, merges and picks it.
fn copy(original: &MessagePart) -> MimePart<'static> {
    let media_type = original.content_type().and_then(|it| Some(format!("{}/{}", it.ctype(), it.subtype()?)));
    let mut copy = part(media_type.as_deref().unwrap_or("text/plain"), original.contents());
    for header in original.headers() {
        if let (false, Some(value)) = (header.name.is_mime_header(), header.value.as_text()) {
            copy = copy.header(header.name().to_owned(), Raw::new(value.to_owned()));
        }
    }
    match original.attachment_name() {
        Some(name) => copy.attachment(name.to_owned()),
        None => copy,
    }
}

/// Left to itself the library would end a script's lines with CRLF. cloud-init garbles raw text that is not ASCII.
fn part(media_type: &str, contents: &[u8]) -> MimePart<'static> {
    let content_type = ContentType::new(media_type.to_owned());
    if contents.is_ascii() || media_type == NODE_CONFIG {
        return MimePart::new(content_type, contents.to_vec()).transfer_encoding("8bit");
    }
    MimePart::new(content_type, BASE64_STANDARD.encode(contents)).transfer_encoding("base64")
}
