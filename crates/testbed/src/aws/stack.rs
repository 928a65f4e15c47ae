//! What deploy/aws gives an account, read from the files that are shipped.

use std::sync::LazyLock;

use serde_json::Value;

use super::wire::text;

pub(super) const ACCOUNT: &str = "123456789012";
pub(super) const REGION: &str = "us-east-1";
pub(super) const NODE_ROLE: &str = "arn:aws:iam::123456789012:role/nodes";
pub(super) const QUEUE: &str = "arn:aws:sqs:us-east-1:123456789012:notices";

static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../../../deploy/aws/cloudformation.yaml")).expect("the template is YAML")
});

/// The properties of the resources of one type, in the stack of `cluster`.
pub(super) fn resources(kind: &str, cluster: &str) -> Vec<Value> {
    let all = TEMPLATE["Resources"].as_object().expect("the template has resources").values();
    all.filter(|resource| resource["Type"] == kind).map(|resource| evaluate(&resource["Properties"], cluster)).collect()
}

/// The policies of the daemon's role, in the stack of `cluster`.
pub(super) fn controller_policies(cluster: &str) -> Vec<Value> {
    let resources = &TEMPLATE["Resources"];
    let attached = resources["ControllerRole"]["Properties"]["ManagedPolicyArns"].as_array().into_iter().flatten();
    attached.map(|it| evaluate(&resources[text(&it["Ref"])]["Properties"]["PolicyDocument"], cluster)).collect()
}

pub(super) fn dry_run_policy() -> Value {
    serde_json::from_str(include_str!("../../../../deploy/aws/dry-run-policy.json")).expect("the policy is JSON")
}

/// `value` with CloudFormation's functions replaced by their results.
fn evaluate(value: &Value, cluster: &str) -> Value {
    let names = [
        ("AWS::AccountId", ACCOUNT),
        ("AWS::Partition", "aws"),
        ("AWS::Region", REGION),
        ("AWS::URLSuffix", "amazonaws.com"),
        ("ClusterName", cluster),
        ("InterruptionQueue", QUEUE),
        ("NodeRole", NODE_ROLE),
    ];
    let value_of = |name: &str| names.iter().find(|(known, _)| *known == name).map_or(name, |(_, it)| it).into();
    match value {
        Value::Array(items) => items.iter().map(|item| evaluate(item, cluster)).collect(),
        Value::Object(fields) => match fields.iter().next() {
            Some((function, name)) if function == "Ref" => value_of(text(name)),
            Some((function, path)) if function == "Fn::GetAtt" => value_of(text(&path[0])),
            Some((function, form)) if function == "Fn::Sub" => {
                let fill = |form: String, (name, value): &(&str, &str)| form.replace(&format!("${{{name}}}"), value);
                names.iter().fold(text(form).to_owned(), fill).into()
            }
            _ => fields.iter().map(|(key, field)| (key.clone(), evaluate(field, cluster))).collect(),
        },
        plain => plain.clone(),
    }
}
