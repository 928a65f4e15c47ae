//! What the API server checks of a Provisioner at apply, beyond its types.
//!
//! These are the rules of `ProvisionerSpec::validate` that a schema can state. The daemon checks all of them again.

use serde_json::{Value, json};
use tenon_model::label;
use tenon_model::provisioner::{Aws, Kubelet};

const LABEL_KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
const LABEL_VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";

/// Adds the rules to the schema of a Provisioner's spec.
pub(super) fn add_to(spec: &mut Value) {
    for (path, keywords) in label_rules().into_iter().chain(other_rules()) {
        let schema = path.split('.').fold(&mut *spec, |schema, step| match step {
            "[]" => &mut schema["items"],
            "*" => &mut schema["additionalProperties"],
            field => &mut schema["properties"][field],
        });
        assert!(schema.is_object(), "a Provisioner has no {path}");
        for (keyword, value) in keywords.as_object().into_iter().flatten() {
            schema[keyword] = value.clone();
        }
    }
}

fn label_rules() -> Vec<(&'static str, Value)> {
    let key = json!({"maxLength": 317, "pattern": LABEL_KEY});
    let value = json!({"maxLength": 63, "pattern": LABEL_VALUE});
    let own_labels =
        format!("self.all(k, !(k in {}) && !k.startsWith('{}'))", json!(label::DERIVED), label::INSTANCE_PREFIX);
    vec![
        ("requirements", json!({"maxItems": 100})),
        ("requirements.[].key", key.clone()),
        ("requirements.[].values.[]", value.clone()),
        (
            "requirements.[]",
            checks(&[
                (
                    "!(self.operator in ['In', 'NotIn']) || has(self.values) && size(self.values) > 0",
                    "In and NotIn need a value",
                ),
                (
                    "!(self.operator in ['Exists', 'DoesNotExist']) || !has(self.values) || size(self.values) == 0",
                    "Exists and DoesNotExist take no values",
                ),
                (
                    "!(self.operator in ['Gt', 'Lt']) || has(self.values) && size(self.values) == 1 \
                     && self.values[0].matches('^[0-9]+$')",
                    "Gt and Lt need one whole number",
                ),
            ]),
        ),
        ("labels", json!({"maxProperties": 100})),
        ("labels", checks(&[(&own_labels, "a label that follows from the instance belongs under requirements")])),
        ("labels.*", value.clone()),
        ("taints.[].key", key.clone()),
        ("taints.[].value", value.clone()),
        ("startupTaints.[].key", key),
        ("startupTaints.[].value", value),
    ]
}

fn other_rules() -> Vec<(&'static str, Value)> {
    let term = checks(&[("has(self.id) != (has(self.tags) && size(self.tags) > 0)", "needs either id or tags")]);
    let keys_among = |known: &[&str]| {
        checks(&[(&format!("self.all(k, k in {})", json!(known)), &format!("the keys are {}", known.join(", ")))])
    };
    let reserved_tags = label::RESERVED_TAG_PREFIXES.map(|prefix| format!("!k.startsWith('{prefix}')")).join(" && ");
    let reserved_tags_message =
        format!("tags that start with {} are reserved", label::RESERVED_TAG_PREFIXES.join(", "));
    let few = json!({"maxProperties": 10});
    vec![
        ("kubelet.kubeReserved", few.clone()),
        ("kubelet.kubeReserved", keys_among(&Kubelet::RESERVABLE)),
        ("kubelet.systemReserved", few.clone()),
        ("kubelet.systemReserved", keys_among(&Kubelet::RESERVABLE)),
        ("kubelet.evictionHard", few),
        ("kubelet.evictionHard", keys_among(&Kubelet::SIGNALS)),
        ("pricing.nodeFee", json!({"minimum": 0})),
        ("disruption.minSavingPerPod", json!({"minimum": 0})),
        ("disruption.budgets", json!({"maxItems": 100})),
        (
            "disruption.budgets.[]",
            checks(&[
                ("has(self.schedule) == has(self.duration)", "schedule and duration go together"),
                ("has(self.schedule) || !has(self.timeZone)", "timeZone needs a schedule"),
            ]),
        ),
        (
            "aws",
            checks(&[(
                "self.imageFamily != 'Custom' || has(self.images) && size(self.images) > 0",
                "the image family Custom needs images",
            )]),
        ),
        ("aws.images.[].id", json!({"pattern": "^ami-.+"})),
        ("aws.subnets", json!({"maxItems": 100})),
        ("aws.subnets.[]", term.clone()),
        ("aws.subnets.[].id", json!({"pattern": "^subnet-.+"})),
        ("aws.securityGroups", json!({"maxItems": 100})),
        ("aws.securityGroups.[]", term),
        ("aws.securityGroups.[].id", json!({"pattern": "^sg-.+"})),
        ("aws.tags", json!({"maxProperties": Aws::MAX_TAGS})),
        ("aws.tags", checks(&[(&format!("self.all(k, {reserved_tags})"), &reserved_tags_message)])),
        ("aws.tags.*", json!({"maxLength": 256})),
    ]
}

/// Rules in CEL, each with the message of its refusal.
fn checks(rules: &[(&str, &str)]) -> Value {
    let rules: Value = rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message})).collect();
    json!({"x-kubernetes-validations": rules})
}
