//! User data says what the settings say, and the user's text stays text.

use mail_parser::{MessageParser, MimeHeaders};
use serde_json::{Value, json};
use tenon_model::NodeSettings;

use super::{UserDataError, render, warnings};
use crate::ClusterFacts;

const HOSTILE: [&str; 6] = ["a\"b", "a'b", "a\nb", "$(reboot)", "a,b=c", "a --flag"];

fn facts(service_cidr: &str) -> ClusterFacts {
    ClusterFacts {
        endpoint: "https://api.example".into(),
        certificate_authority: b"PEM".into(),
        service_cidr: service_cidr.parse().unwrap(),
        version: "1.34".into(),
    }
}

fn rendered(node: Value) -> Result<String, UserDataError> {
    let node: NodeSettings = serde_json::from_value(node).unwrap();
    render("shop", &facts("172.20.0.0/16"), &node, Some(40)).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn node(family: &str, user_data: &str) -> Value {
    json!({
        "labels": {"team": "no", "node-role.kubernetes.io/web": "true"},
        "taints": [{"key": "gpu", "value": "1e3", "effect": "NoSchedule"}],
        "startupTaints": [{"key": "gpu", "effect": "NoExecute"}],
        "kubelet": {"systemReserved": {"cpu": "0.1"}, "evictionHard": {"memory.available": "5%"}},
        "aws": {"imageFamily": family, "userData": user_data},
    })
}

/// The subtype and the text of each part.
fn parts(user_data: &str) -> Vec<(String, String)> {
    let archive = rendered(node("AL2023", user_data)).unwrap();
    let archive = MessageParser::new().parse(&archive).unwrap();
    let parts = archive.parts[1..].iter().map(|part| {
        (part.content_type().unwrap().subtype().unwrap().into(), String::from_utf8(part.contents().into()).unwrap())
    });
    parts.collect()
}

fn thresholds() -> Value {
    json!({"memory.available": "5%", "nodefs.available": "10%", "nodefs.inodesFree": "5%"})
}

#[test]
fn al2023_gets_a_node_config_without_the_labels_that_would_stop_its_kubelet() {
    let [(kind, config)] = &parts("")[..] else { panic!("one part") };
    let config: Value = serde_saphyr::from_str(config).unwrap();
    assert_eq!((kind.as_str(), &config["kind"]), ("node.eks.aws", &json!("NodeConfig")));
    let cluster = json!({
        "name": "shop", "apiServerEndpoint": "https://api.example", "certificateAuthority": "UEVN",
        "cidr": "172.20.0.0/16",
    });
    let taints = json!([{"key": "gpu", "value": "1e3", "effect": "NoSchedule"}, {"key": "gpu", "effect": "NoExecute"}]);
    let kubelet = json!({
        "flags": ["--node-labels=team=no"],
        "config": {
            "maxPods": 40, "registerWithTaints": taints, "systemReserved": {"cpu": "100m"},
            "evictionHard": thresholds(),
        },
    });
    assert_eq!(config["spec"], json!({"cluster": cluster, "kubelet": kubelet}));
}

#[test]
fn each_form_of_the_users_own_data_comes_first_and_byte_for_byte() {
    for (kind, own) in [
        ("x-shellscript", "#!/bin/sh\necho \"$(date)\" >/tmp/up\n--//--\n"),
        ("x-shellscript", "#!/bin/sh\necho grüße\n"),
        ("cloud-config", "#cloud-config\npackages: [jq]\n"),
        ("node.eks.aws", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {}\n"),
    ] {
        assert_eq!(parts(own)[0], (kind.into(), own.into()));
    }
    assert_eq!(rendered(node("AL2023", "echo hello")), Err(UserDataError::UnknownForm));
}

#[test]
fn the_users_archive_is_unpacked_into_ours() {
    let own = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n\
        --//\nContent-Type: text/cloud-config\nMerge-Type: list(append)\n\nruncmd: [id]\n\n\
        --//\nContent-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\nIyEvYmluL3NoCg==\n--//--\n";
    let parts = parts(own);
    assert_eq!([&parts[0].1, &parts[1].1, &parts[2].0], ["runcmd: [id]\n", "#!/bin/sh\n", "node.eks.aws"]);
    assert!(rendered(node("AL2023", own)).unwrap().contains("Merge-Type: list(append)"));
}

#[test]
fn bottlerocket_keeps_the_users_settings_except_where_tenon_has_its_own() {
    let own = "[settings]\nmotd = \"$(hi)\"\n[settings.kubernetes]\nmax-pods = 9\nnode-labels = {own = \"yes\"}";
    let all: Value = toml::from_str(&rendered(node("Bottlerocket", own)).unwrap()).unwrap();
    let kubernetes = json!({
        "cluster-name": "shop",
        "api-server": "https://api.example",
        "cluster-certificate": "UEVN",
        "cluster-dns-ip": "172.20.0.10",
        "max-pods": 40,
        "node-labels": {"own": "yes", "team": "no"},
        "node-taints": {"gpu": ["1e3:NoSchedule", ":NoExecute"]},
        "system-reserved": {"cpu": "100m"},
        "eviction-hard": thresholds(),
    });
    assert_eq!(all, json!({"settings": {"motd": "$(hi)", "kubernetes": kubernetes}}));
    assert!(matches!(rendered(node("Bottlerocket", "#!/bin/sh\nls")), Err(UserDataError::NotToml(_))));
}

#[test]
fn labels_and_taints_that_are_not_plain_words_are_refused_by_name() {
    for (family, text) in itertools::iproduct!(["AL2023", "Bottlerocket"], HOSTILE) {
        for (key, value) in [("team", text), (text, "web")] {
            let aws = json!({"imageFamily": family});
            let refusal = |kind| Err(UserDataError::NotAWord { kind, text: format!("{key}={value}") });
            assert_eq!(rendered(json!({"labels": {key: value}, "aws": aws})), refusal("label"));
            let taints = json!([{"key": key, "value": value, "effect": "NoSchedule"}]);
            assert_eq!(rendered(json!({"taints": taints, "aws": aws})), refusal("taint"));
        }
    }
}

#[test]
fn custom_data_passes_as_it_stands_up_to_ec2s_limit() {
    let most = "x".repeat(16_384);
    assert_eq!(rendered(node("Custom", &most)), Ok(most.clone()));
    assert_eq!(rendered(node("Custom", &format!("{most}x"))), Err(UserDataError::TooLong(16_385)));
}

#[test]
fn an_ipv6_clusters_dns_is_at_the_tenth_address() {
    assert_eq!(facts("fd00::/108").dns(), "fd00::a".parse().ok());
    assert_eq!(facts("10.100.0.0/16").dns(), "10.100.0.10".parse().ok());
}

#[test]
fn local_disks_and_soft_eviction_reach_both_families() {
    let kubelet = serde_json::json!({
        "evictionSoft": {"memory.available": "5%"},
        "evictionSoftGracePeriod": {"memory.available": "1m30s"},
        "cpuCFSQuota": false,
    });
    for (family, words) in [
        ("AL2023", [r#""strategy": "RAID0""#, r#""memory.available": "90s""#, r#""cpuCFSQuota": false"#]),
        (
            "Bottlerocket",
            [r#""ephemeral-storage", "init""#, r#""memory.available" = "90s""#, "cpu-cfs-quota-enforced = false"],
        ),
    ] {
        let node = serde_json::json!({"kubelet": kubelet, "aws": {"imageFamily": family, "instanceStore": "RAID0"}});
        let bytes = render("shop", &facts("fd00::/108"), &serde_json::from_value(node).unwrap(), None).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }
}

#[test]
fn a_users_own_flags_replace_none_of_tenons_settings_and_are_warned_of() {
    let own = "kind: NodeConfig\nspec: {kubelet: {config: {kubeReserved: {cpu: 1}}, flags: \
               ['--max-pods 9 --v=2', '--register-with-taints=gpu=x:NoSchedule,mine:NoExecute']}}";
    let ours: Value = serde_saphyr::from_str(&parts(own)[1].1).unwrap();
    let taints = "--register-with-taints=gpu=1e3:NoSchedule,gpu:NoExecute,mine:NoExecute";
    assert_eq!(ours["spec"]["kubelet"]["flags"], json!(["--node-labels=team=no", taints, "--max-pods=40"]));

    let fields = |family, own| -> Vec<String> {
        let warnings = warnings(&serde_json::from_value(node(family, own)["aws"].clone()).unwrap());
        warnings.iter().map(|warning| warning.rsplit(' ').next().unwrap().into()).collect()
    };
    assert_eq!(fields("AL2023", own), ["spec.taints", "spec.kubelet.maxPods", "spec.kubelet.kubeReserved"]);
    assert_eq!(fields("Bottlerocket", "settings.kubernetes.max-pods = 9"), ["spec.kubelet.maxPods"]);
    assert_eq!(fields("AL2023", "#!/bin/sh\necho --max-pods=9"), [""; 0]);
}

#[test]
fn a_threshold_that_is_switched_off_is_written_as_bottlerocket_takes_it() {
    let mut node = node("Bottlerocket", "");
    node["kubelet"] = json!({"evictionHard": {"nodefs.available": "100%"}});
    let settings: Value = toml::from_str(&rendered(node).unwrap()).unwrap();
    assert_eq!(settings["settings"]["kubernetes"]["eviction-hard"]["nodefs.available"], "0%");
}
