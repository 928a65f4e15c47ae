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
    let archive = MessageParser::new().parse(&data);
    let mut parts = archive.iter().flat_map(|archive| &archive.parts);
    let settings = if let Some(part) = parts.rfind(|part| part.is_content_type("application", "node.eks.aws")) {
        al2023(&serde_saphyr::from_slice(part.contents())?)?
    } else if let Ok(document) = toml::from_str::<Value>(&data)
        && let Some(settings) = document.pointer("/settings/kubernetes")
    {
        bottlerocket(settings)?
    } else {
        json!({"aws": {"imageFamily": "Custom"}})
    };
    Ok(serde_json::from_value(settings)?)
}

fn al2023(config: &Value) -> anyhow::Result<Value> {
    require(&config["spec"]["cluster"], &["name", "apiServerEndpoint", "certificateAuthority", "cidr"])?;
    let kubelet = &config["spec"]["kubelet"];
    let flags = kubelet["flags"].as_array().into_iter().flatten();
    let labels = flags.filter_map(|flag| text(flag).strip_prefix("--node-labels=")).flat_map(|all| all.split(','));
    let labels = labels.filter_map(|pair| pair.split_once('='));
    let mut settings = kubelet["config"].as_object().cloned().unwrap_or_default();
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
