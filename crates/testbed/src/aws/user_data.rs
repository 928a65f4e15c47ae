//! User data, read as the images read it. It shares no code with what writes it.

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mail_parser::{MessageParser, MimeHeaders};
use serde_json::{Map, Value, json};
use tenon_model::NodeSettings;

use super::wire::text;

/// What a node with this user data, in base64, registers with. All its taints are in `taints`.
pub fn read(encoded: &str) -> anyhow::Result<NodeSettings> {
    let data = String::from_utf8(BASE64_STANDARD.decode(encoded)?)?;
    let settings = if let Some(config) = node_config(encoded)? {
        al2023(&config)?
    } else if let Ok(document) = toml::from_str::<Value>(&data)
        && let Some(settings) = document.pointer("/settings/kubernetes")
    {
        bottlerocket(settings)?
    } else {
        json!({"aws": {"imageFamily": "Custom"}})
    };
    Ok(serde_json::from_value(settings)?)
}

/// The `spec` of the NodeConfigs in this user data, in base64, merged as nodeadm does: flags add up, and the rest replaces.
pub(crate) fn node_config(encoded: &str) -> anyhow::Result<Option<Value>> {
    let data = BASE64_STANDARD.decode(encoded)?;
    let archive = MessageParser::new().parse(&data);
    let parts = archive.iter().flat_map(|archive| &archive.parts);
    let mut merged = None;
    for part in parts.filter(|part| part.is_content_type("application", "node.eks.aws")) {
        let config: Value = serde_saphyr::from_slice(part.contents())?;
        merge(merged.get_or_insert_default(), "spec", config["spec"].clone());
    }
    Ok(merged)
}

fn merge(base: &mut Value, key: &str, later: Value) {
    match (base, later) {
        (Value::Array(base), Value::Array(later)) if key == "flags" => base.extend(later),
        (base @ Value::Object(_), Value::Object(later)) => {
            later.into_iter().for_each(|(key, value)| merge(&mut base[&key], &key, value));
        }
        (base, later) => *base = later,
    }
}

fn al2023(config: &Value) -> anyhow::Result<Value> {
    require(&config["cluster"], &["name", "apiServerEndpoint", "certificateAuthority", "cidr"])?;
    let kubelet = &config["kubelet"];
    let flags = kubelet["flags"].as_array().into_iter().flatten().map(text);
    let values = |name: &'static str| flags.clone().filter_map(move |flag| flag.strip_prefix(name)?.strip_prefix('='));
    let labels = values("--node-labels").flat_map(|all| all.split(',')).filter_map(|pair| pair.split_once('='));
    let mut settings = kubelet["config"].as_object().cloned().unwrap_or_default();
    // To a kubelet, the last flag replaces the earlier ones and the configuration.
    if let Some(taints) = values("--register-with-taints").next_back() {
        let taints = taints.split(',').filter_map(|taint| taint.split_once(':')).map(|(taint, effect)| {
            let (key, value) = taint.split_once('=').unwrap_or((taint, ""));
            json!({"key": key, "value": value, "effect": effect})
        });
        settings.insert("registerWithTaints".into(), taints.collect());
    }
    if let Some(pods) = values("--max-pods").next_back() {
        settings.insert("maxPods".into(), pods.parse::<u32>()?.into());
    }
    Ok(json!({
        "labels": Value::from_iter(labels),
        "taints": settings.remove("registerWithTaints").unwrap_or(json!([])),
        "kubelet": settings,
    }))
}

fn bottlerocket(settings: &Value) -> anyhow::Result<Value> {
    require(settings, &["cluster-name", "api-server", "cluster-certificate"])?;
    let mut taints = Vec::new();
    for (key, all) in settings["node-taints"].as_object().into_iter().flatten() {
        for taint in all.as_array().context("a key's taints are a list")? {
            let (value, effect) = text(taint).split_once(':').context("a taint is VALUE:EFFECT")?;
            taints.push(json!({"key": key, "value": value, "effect": effect}));
        }
    }
    let names = [
        ("max-pods", "maxPods"),
        ("kube-reserved", "kubeReserved"),
        ("system-reserved", "systemReserved"),
        ("eviction-hard", "evictionHard"),
    ];
    let kubelet: Map<_, _> =
        names.into_iter().filter_map(|(theirs, ours)| Some((ours.into(), settings.get(theirs)?.clone()))).collect();
    let labels = settings["node-labels"].as_object().cloned().unwrap_or_default();
    Ok(json!({"labels": labels, "taints": taints, "kubelet": kubelet, "aws": {"imageFamily": "Bottlerocket"}}))
}

fn require(settings: &Value, keys: &[&str]) -> anyhow::Result<()> {
    for key in keys {
        anyhow::ensure!(!text(&settings[key]).is_empty(), "a node cannot join without {key}");
    }
    Ok(())
}
