//! Output, exit statuses and usage.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::{provisioner, tenon, web, workload};

#[test]
fn a_plan_as_json_has_the_promised_fields() {
    let pinned = "nodeSelector: {topology.kubernetes.io/zone: us-east-1b}";
    let files = [
        provisioner(""),
        web(3, "500m", pinned),
        workload("Deployment", "train", 2, "64", ""),
        workload("DaemonSet", "agent", 1, "100m", ""),
    ];
    let mut plan: Value = serde_json::from_str(&tenon("plan -f - -o json", &files.concat()).out).unwrap();
    assert!(plan["solveSeconds"].take().is_f64());
    assert!((0.07..=0.096).contains(&plan["lowerBoundPerHour"].take().as_f64().unwrap()));
    assert!(plan["unschedulable"][0]["reason"].take().as_str().unwrap().contains("CPUs"));
    let expected = json!({
        "nodes": [{"provisioner": "general", "instanceType": "m5.large", "zone": "us-east-1b",
                   "capacityType": "on-demand", "pricePerHour": 0.096, "pods": {"default/web": 3}}],
        "unschedulable": [{"workload": "default/train", "pods": 2, "reason": null}],
        "podsOnExistingNodes": 0, "costPerHour": 0.096, "lowerBoundPerHour": null, "solveSeconds": null,
        "cheapestPerHour": 0.096,
        "exposure": [{"workload": "default/web", "replicas": 3, "node": 3, "spotPool": 0, "zone": 3}],
    });
    assert_eq!(plan, expected);
}

#[test]
fn the_table_shows_how_full_the_nodes_are_with_their_daemons_and_what_they_cost() {
    let files = [provisioner(""), web(1, "865m", ""), workload("DaemonSet", "agent", 1, "100m", "")];
    let table = tenon("plan -f -", &files.concat()).out;
    let row = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(row, ["general", "m5.large", "on-demand", "us-east-1a", "1", "1", "50%", "0%", "0.0960", "70.08"]);
    assert!(table.contains("1 new node for 1 pod: $0.0960 an hour, $70.08 a month."), "{table}");
}

#[test]
fn a_pod_that_does_not_fit_fails_only_a_strict_plan() {
    let huge = web(1, "9999", "");
    let (lenient, strict) = (tenon("plan -f -", &huge), tenon("plan --strict -f -", &huge));
    assert_eq!((lenient.status, strict.status), (Some(0), Some(1)));
    assert!(strict.out.contains("default/web (1 pod): "), "{}", strict.out);
    assert_eq!(tenon("plan --strict -f -", &web(1, "1", "")).status, Some(0));
}

#[test]
fn the_default_provisioner_and_the_built_in_prices_are_owned_up_to() {
    let notes = tenon("plan -f -", &web(1, "1", "")).err;
    assert!(notes.contains("a default one is used") && notes.contains("prices are estimates"), "{notes}");

    let catalog = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&catalog, json!(tenon_model::fixture::catalog()).to_string()).unwrap();
    let run =
        tenon(&format!("plan -f - --catalog {}", catalog.path().display()), &(provisioner("") + &web(1, "1", "")));
    assert_eq!((run.status, run.err.as_str()), (Some(0), ""));
}

#[test]
fn a_file_with_estimated_prices_is_named_with_the_permissions_that_its_export_lacked() {
    let catalog = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&catalog, json!(tenon_api::built_in_catalog()).to_string()).unwrap();
    let file = catalog.path().display();
    let notes = tenon(&format!("plan -f - --catalog {file}"), &web(1, "1", "")).err;
    assert!(notes.contains(&format!("some prices in {file} are estimates")), "{notes}");
    assert!(notes.contains("pricing:GetProducts") && !notes.contains("tenon catalog export"), "{notes}");
}

#[test]
#[cfg(not(feature = "aws"))]
fn a_build_without_the_sdk_says_which_commands_need_it() {
    for arguments in ["catalog export", "run --cluster-name shop"] {
        let run = tenon(arguments, "");
        assert_eq!((run.status, run.out.as_str()), (Some(1), ""), "{arguments}");
        assert!(run.err.contains("built without the `aws` feature"), "{}", run.err);
    }
}

#[test]
fn a_skipped_workload_and_an_input_without_pods_are_noted() {
    let rollout = workload("Rollout", "canary", 3, "1", "").replace("apps/v1", "argoproj.io/v1alpha1");
    let notes = tenon("plan -f -", &rollout).err;
    assert!(notes.contains("Rollout default/canary: skipped") && notes.contains("has no pods"), "{notes}");

    let service = "---\n{apiVersion: v1, kind: Service, metadata: {name: containers}}\n";
    let notes = tenon("plan -f -", &(web(1, "1", "") + service)).err;
    assert!(!notes.contains("skipped") && !notes.contains("has no pods"), "{notes}");
    assert_eq!(tenon("validate -f -", service).status, Some(0));
}

#[test]
fn bad_input_and_bad_usage_exit_with_two_and_print_no_result() {
    for (arguments, input, words) in [
        ("plan -f -", provisioner("wieght: 1"), "standard input: Provisioner general: spec.wieght: "),
        ("validate -f -", provisioner("limits: {cpus: 1}"), "spec.limits.cpus"),
        ("validate -f -", String::new(), "no object to validate"),
        ("validate -f -", "{apiVersion: v1, kind: List, items: []}".into(), "no object to validate"),
        ("plan -f no-such-file.yaml", String::new(), "no-such-file.yaml: "),
        ("plan -f - --catalog no-such-file.json", provisioner(""), "no-such-file.json: "),
        ("plan", String::new(), "--filename"),
    ] {
        let run = tenon(arguments, &input);
        assert_eq!((run.status, run.out.as_str()), (Some(2), ""), "{arguments}");
        assert!(run.err.contains(words), "{}", run.err);
    }
}

#[test]
fn a_name_from_a_file_cannot_steer_the_terminal() {
    let run = tenon("plan -f -", &workload("Deployment", r#""a\e[2J""#, 1, "9999", "typo: 1"));
    assert!([run.out, run.err].iter().all(|text| text.contains(r"a\u{1b}[2J") && !text.contains('\x1b')));
}

#[test]
fn validate_names_each_provisioner_and_what_a_cluster_will_still_need() {
    let run = tenon("validate -f -", &provisioner(""));
    assert_eq!((run.status, run.out.as_str()), (Some(0), "Provisioner general is valid\n"));
    assert!(run.err.contains("aws.instanceProfile"));
}

#[test]
fn the_crds_in_deploy_are_current() {
    let is_current = tenon("crds", "").out == include_str!("../../deploy/crds/tenon.sh.yaml");
    assert!(is_current, "run: cargo run --no-default-features -- crds > deploy/crds/tenon.sh.yaml");
}

#[test]
fn completions_know_the_commands_flags() {
    assert!(tenon("completions bash", "").out.contains("--strict"));
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run =
        Command::new(env!("CARGO_BIN_EXE_tenon")).arg("crds").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((run.status.code(), run.stderr), (Some(0), vec![]));
}
