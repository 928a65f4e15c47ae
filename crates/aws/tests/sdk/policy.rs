//! The controller's IAM policy allows what the code calls, and no more.

use std::collections::BTreeSet;

use serde_json::Value;
use strum::IntoEnumIterator;
use tenon_aws_calls::ApiAction;
use walkdir::WalkDir;

/// What EC2 does in the caller's name during a launch.
const IMPLIED: [&str; 2] = ["ec2:CreateTags", "iam:PassRole"];

fn statements() -> Vec<Value> {
    let template: Value = serde_saphyr::from_str(include_str!("../../../../deploy/aws/cloudformation.yaml"))
        .expect("the template is YAML");
    let of = |policy| template["Resources"][policy]["Properties"]["PolicyDocument"]["Statement"].as_array().cloned();
    ["ControllerPolicy", "DoctorPolicy"].map(|policy| of(policy).expect("the policy has statements")).concat()
}

fn actions(statement: &Value) -> Vec<String> {
    assert_eq!(statement["Effect"], "Allow");
    serde_json::from_value(statement["Action"].clone()).expect("actions are listed")
}

/// Each `account.SERVICE.some_action(` in the crate's source, as `SERVICE:SomeAction`.
fn calls_in_source() -> BTreeSet<String> {
    let files = WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).into_iter().flatten();
    let source: String = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    let source: String = source.split_whitespace().collect();
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let mut calls = BTreeSet::new();
    for service in ApiAction::iter().map(ApiAction::service) {
        for rest in source.split(&format!("account.{service}.")).skip(1) {
            let method = rest.split('(').next().unwrap_or_default();
            calls.insert(format!("{service}:{}", method.split('_').map(capitalised).collect::<String>()));
        }
    }
    calls
}

#[test]
fn every_call_has_a_request_bucket_of_its_own() {
    assert_eq!(calls_in_source(), ApiAction::iter().map(ApiAction::iam_name).collect());
}

#[test]
fn the_policy_has_every_action_that_the_code_calls_and_no_other() {
    let mut needed: BTreeSet<_> = calls_in_source().into_iter().chain(IMPLIED.map(String::from)).collect();
    // Anyone may ask who they are.
    needed.remove("sts:GetCallerIdentity");
    assert_eq!(statements().iter().flat_map(actions).collect::<BTreeSet<_>>(), needed);
}
