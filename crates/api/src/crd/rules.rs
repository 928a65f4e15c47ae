//! What the API server checks of a Provisioner at apply, beyond its types.
//!
//! These are the rules of `ProvisionerSpec::validate` that a schema can state. The daemon checks all of them again.

use serde_json::{Value, json};
use tenon_model::label;
use tenon_model::provisioner::{Aws, KubeletSettings};

const LABEL_KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
const LABEL_VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";
/// Such as `1.5` or `1500m`. Finer fractions are left to the daemon, since rounding to thousandths can make them whole.
const FRACTION: &str = "^[+0-9]*([.][0-9]{0,2}[1-9]0*|[1-9][0-9]{0,2}m)$";

/// Adds the rules to the schema of a Provisioner's spec.
pub(super) fn add_to(spec: &mut Value) {
    for (path, keywords) in [label_rules(), name_rules(), amount_rules(), other_rules()].concat() {
        let schema = path.split('.').fold(&mut *spec, |schema, step| match step {
            "[]" => &mut schema["items"],
            "*" => &mut schema["additionalProperties"],
            field => &mut schema["properties"][field],
        });
        assert!(schema.is_object(), "a Provisioner has no {path}");
        for (keyword, value) in keywords.as_object().into_iter().flatten() {
            match (&mut schema[keyword], value) {
                (Value::Array(earlier), Value::Array(more)) => earlier.extend_from_slice(more),
                (slot, value) => *slot = value.clone(),
            }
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

/// Names that are well-formed, and that no node or limit can have.
fn name_rules() -> Vec<(&'static str, Value)> {
    let only = |key: &str, values: &[&str]| {
        let among = format!("self.values.all(v, v in {})", json!(values));
        let rule = format!("self.key != '{key}' || self.operator != 'In' || !has(self.values) || {among}");
        checks(&[(&rule, &format!("{key} is {}", values.join(" or ")))])
    };
    let hardware = label::HARDWARE.map(|rest| format!("{}{rest}", label::INSTANCE_PREFIX));
    let known_key = checks(&[
        (&format!("self != '{}'", label::HOSTNAME), "a node's name is not known before it starts"),
        (
            &format!("!self.startsWith('karpenter.k8s.aws/') || self in {}", json!(hardware)),
            &format!("after {} come {}", label::INSTANCE_PREFIX, label::HARDWARE.join(", ")),
        ),
    ]);
    let label_keys = checks(&[
        (&format!("self.all(k, k.matches(r'{LABEL_KEY}'))"), "a key is such as team or example.com/team"),
        ("self.all(k, !k.startsWith('tenon.sh/'))", "keys that start with tenon.sh/ are reserved"),
    ]);
    let not_ours = checks(&[("!self.startsWith('tenon.sh/')", "is reserved")]);
    let extended = "k.contains('/') || k.startsWith('hugepages-')";
    let limited = format!("self.all(k, k in ['nodes', 'cpu', 'memory'] || {extended})");
    vec![
        ("requirements.[].values", json!({"maxItems": 1000})),
        ("requirements.[]", only(label::CAPACITY_TYPE, &["spot", "on-demand"])),
        ("requirements.[]", only(label::ARCH, &["amd64", "arm64"])),
        ("requirements.[]", only(label::OS, &["linux"])),
        ("requirements.[].key", known_key),
        ("labels", label_keys),
        ("taints", json!({"maxItems": 100})),
        ("taints.[].key", not_ours.clone()),
        ("startupTaints", json!({"maxItems": 100})),
        ("startupTaints.[].key", not_ours),
        ("limits", json!({"maxProperties": 100})),
        ("limits", checks(&[(&limited, "a limit is on nodes, cpu, memory, or a resource such as nvidia.com/gpu")])),
        ("resources", json!({"maxProperties": 100})),
        ("resources", checks(&[(&format!("self.all(k, {extended})"), "must be huge pages, or have a domain")])),
        ("kubelet.clusterDNS.[]", json!({"pattern": "^[0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+$"})),
        ("aws.instanceProfile", json!({"minLength": 1})),
    ]
}

/// Numbers, sizes and periods that are well-formed, and out of range.
fn amount_rules() -> Vec<(&'static str, Value)> {
    // The API server prices a rule by the longest text that it could be given.
    let short = |rule, message| {
        let mut keywords = checks(&[(rule, message)]);
        keywords["maxLength"] = 64.into();
        keywords
    };
    let lasts = short("self.matches('[1-9]|Never')", "must be longer than 0s");
    let is_a_disk = short("!quantity(string(self)).isLessThan(quantity('1Gi'))", "must be at least 1Gi, such as 100Gi");
    let not_negative = json!({"minimum": 0});
    // The API server can bound the length of `self['nodes']`, and not of `self.nodes`.
    let whole_nodes = format!("!has(self.nodes) || type(self.nodes) == int || !self['nodes'].matches('{FRACTION}')");
    vec![
        ("weight", json!({"minimum": i32::MIN, "maximum": i32::MAX})),
        ("limits", checks(&[(&whole_nodes, "nodes must be a whole number")])),
        ("limits.*", not_negative.clone()),
        ("resources.*", not_negative.clone()),
        ("kubelet.kubeReserved.*", not_negative.clone()),
        ("kubelet.systemReserved.*", not_negative.clone()),
        ("kubelet.evictionHard.*", json!({"minimum": 0, "pattern": r"^\+?[0-9.]+(%|[A-Za-z]i?|[eE][+-]?[0-9]+)?$"})),
        ("registrationTimeout", lasts.clone()),
        ("disruption.maxAge", lasts.clone()),
        ("disruption.budgets.[].duration", lasts),
        ("disruption.budgets.[].nodes", not_negative),
        ("aws.volumeSize", is_a_disk),
        ("aws.blockDevices", json!({"maxItems": 100})),
        // Older API servers ignore a quantity's `maxLength`, so a rule on a list of them is over their budget.
        ("aws.blockDevices.[].volumeSize", json!({"minimum": 1 << 30})),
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
        ("kubelet.kubeReserved", keys_among(&KubeletSettings::RESERVABLE)),
        ("kubelet.systemReserved", few.clone()),
        ("kubelet.systemReserved", keys_among(&KubeletSettings::RESERVABLE)),
        ("kubelet.evictionHard", few),
        ("kubelet.evictionHard", keys_among(&KubeletSettings::SIGNALS)),
        ("pricing.nodeFee", json!({"minimum": 0})),
        ("disruption.minSavingPerPod", json!({"minimum": 0})),
        ("disruption.budgets", json!({"maxItems": 100})),
        ("disruption.budgets.[].schedule", json!({"pattern": cron_pattern()})),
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

/// A nickname, or five to seven fields with the characters and names that each may have. Ranges are left to the daemon.
fn cron_pattern() -> String {
    let nickname = "@(yearly|annually|monthly|weekly|daily|midnight|hourly)";
    let numbers = "[-*/,0-9]+";
    let day = "[-*/,0-9?LW]+";
    let month = "([-*/,0-9]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+";
    let weekday = "([-*/,0-9?L#+]|sun|mon|tue|wed|thu|fri|sat)+";
    // Text that was pasted from a page can have no-break spaces, which the daemon takes for spaces.
    let space = r"[\s\pZ]";
    let fields = format!("({numbers}{space}+){{2,3}}{day}{space}+{month}{space}+{weekday}({space}+{numbers})?");
    format!("(?i)^{space}*({nickname}|{fields}){space}*$")
}

/// Rules in CEL, each with the message of its refusal.
fn checks(rules: &[(&str, &str)]) -> Value {
    let rules: Value = rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message})).collect();
    json!({"x-kubernetes-validations": rules})
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kubernetes 1.30 refuses a CRD that has one, and the API server of the tests does not.
    fn has_rule_on_repeated_quantity(schema: &Value, is_repeated: bool) -> bool {
        let is_ruled_quantity =
            schema["x-kubernetes-int-or-string"] == true && schema["x-kubernetes-validations"].is_array();
        let mut fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
        let mut elements = ["items", "additionalProperties"].into_iter().filter_map(|keyword| schema.get(keyword));
        (is_repeated && is_ruled_quantity)
            || fields.any(|field| has_rule_on_repeated_quantity(field, is_repeated))
            || elements.any(|element| has_rule_on_repeated_quantity(element, true))
    }

    #[test]
    fn no_quantity_in_a_list_or_a_map_has_a_rule_of_its_own() {
        let definition = json!(crate::definitions()[0]);
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert!(schema.is_object() && !has_rule_on_repeated_quantity(schema, false));
    }
}
