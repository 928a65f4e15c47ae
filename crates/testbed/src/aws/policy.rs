//! IAM's evaluation of identity policies, for as much of the language as the shipped ones use.

use std::collections::BTreeMap;

use serde_json::Value;
use wildmatch::WildMatch;

use super::wire::text;

/// One question to IAM. A call to EC2 asks one for each resource that it touches.
#[derive(Clone, Debug)]
pub(super) struct AccessRequest {
    pub(super) action: String,
    pub(super) resource: String,
    /// The values of the condition keys.
    pub(super) context: BTreeMap<String, String>,
}

impl AccessRequest {
    /// Whether a statement of one of `policies` allows it. It panics at what it cannot evaluate.
    pub(super) fn is_allowed_by(&self, policies: &[Value]) -> bool {
        policies.iter().flat_map(|policy| one_or_many(&policy["Statement"])).any(|statement| {
            assert_eq!(statement["Effect"], "Allow", "{statement}");
            let lists = |field, own| one_or_many(&statement[field]).any(|it| WildMatch::new(text(it)).matches(own));
            lists("Action", &self.action) && lists("Resource", &self.resource) && self.meets(&statement["Condition"])
        })
    }

    fn meets(&self, conditions: &Value) -> bool {
        conditions.as_object().into_iter().flatten().all(|(operator, keys)| {
            assert_eq!(operator, "StringEquals", "{conditions}");
            let holds =
                |(key, values)| self.context.get(key).is_some_and(|own| one_or_many(values).any(|it| it == own));
            keys.as_object().into_iter().flatten().all(holds)
        })
    }
}

fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aws::stack;

    #[test]
    fn the_shipped_policy_ends_and_tags_only_the_clusters_own() {
        let allows = |action: &str, context: &[(&str, &str)]| {
            let context = context.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            let resource = "arn:aws:ec2:us-east-1:123456789012:instance/i-1".into();
            AccessRequest { action: action.into(), resource, context }
                .is_allowed_by(&stack::controller_policies("shop"))
        };
        assert!(allows("ec2:TerminateInstances", &[("aws:ResourceTag/tenon.sh/cluster", "shop")]));
        assert!(!allows("ec2:TerminateInstances", &[("aws:ResourceTag/tenon.sh/cluster", "another")]));
        assert!(!allows("ec2:TerminateInstances", &[]));
        let ours = ("aws:RequestTag/tenon.sh/cluster", "shop");
        assert!(allows("ec2:CreateTags", &[ours, ("ec2:CreateAction", "RunInstances")]));
        assert!(!allows("ec2:CreateTags", &[ours]));
        assert!(!allows("ec2:StopInstances", &[("aws:ResourceTag/tenon.sh/cluster", "shop")]));
    }
}
