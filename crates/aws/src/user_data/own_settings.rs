//! The kubelet's settings that a user's own user data holds, and that tenon needs to know in order to plan.

use mail_parser::{MessageParser, MimeHeaders};
use serde_json::Value;
use tenon_model::provisioner::{Aws, ImageFamily};

/// Each one's flag, its keys in a kubelet's configuration and in Bottlerocket's settings, and the Provisioner's field.
const PLANNED_WITH: [[&str; 4]; 5] = [
    ["--register-with-taints", "registerWithTaints", "node-taints", "spec.taints"],
    ["--max-pods", "maxPods", "max-pods", "spec.kubelet.maxPods"],
    ["--kube-reserved", "kubeReserved", "kube-reserved", "spec.kubelet.kubeReserved"],
    ["--system-reserved", "systemReserved", "system-reserved", "spec.kubelet.systemReserved"],
    ["--eviction-hard", "evictionHard", "eviction-hard", "spec.kubelet.evictionHard"],
];

/// A warning for each such setting in `aws.user_data`.
pub(crate) fn warnings(aws: &Aws) -> Vec<String> {
    let own = aws.user_data.as_deref().unwrap_or_default();
    let (kubelet, table) = (OwnKubelet::of(own), toml::from_str::<Value>(own).unwrap_or_default());
    let warning = |[flag, config, setting, field]: [&str; 4]| {
        let found = match aws.image_family {
            ImageFamily::AL2023 if kubelet.flag(flag).is_some() => flag,
            ImageFamily::AL2023 if kubelet.0.iter().any(|it| !it["config"][config].is_null()) => config,
            ImageFamily::Bottlerocket if !table["settings"]["kubernetes"][setting].is_null() => setting,
            _ => return None,
        };
        Some(format!("spec.aws.userData sets the kubelet's {found}, which tenon cannot plan with; move it to {field}"))
    };
    PLANNED_WITH.into_iter().filter_map(warning).collect()
}

/// The `spec.kubelet` of each of the user's own NodeConfigs.
pub(super) struct OwnKubelet(Vec<Value>);

impl OwnKubelet {
    pub(super) fn of(user_data: &str) -> Self {
        let archive = MessageParser::new().parse(user_data.trim_start()).filter(|it| it.root_part().is_multipart());
        let parts = archive.iter().flat_map(|archive| &archive.parts);
        let parts = parts.filter(|part| part.is_content_type("application", "node.eks.aws")).map(|it| it.contents());
        let documents = parts.chain(archive.is_none().then_some(user_data.as_bytes()));
        let configs = documents.filter_map(|document| serde_saphyr::from_slice::<Value>(document).ok());
        Self(configs.map(|config| config["spec"]["kubelet"].clone()).collect())
    }

    /// The last value of the flag `name`. nodeadm joins all flags into one command line.
    pub(super) fn flag(&self, name: &str) -> Option<&str> {
        let flags = self.0.iter().filter_map(|kubelet| kubelet["flags"].as_array()).flatten();
        let words: Vec<_> = flags.filter_map(Value::as_str).flat_map(str::split_whitespace).collect();
        let value = (0..words.len()).rev().find_map(|at| match words[at].strip_prefix(name)? {
            "" => words.get(at + 1).copied(),
            rest => rest.strip_prefix('='),
        });
        Some(value?.trim_matches(['"', '\'']))
    }
}
