//! Whether EC2's notices would reach the daemon.

use itertools::Itertools;
use serde_json::Value;
use tenon_aws::{AwsCloud, EventRule, QueueSetup};

use super::check::{Check, Diagnosed, Diagnosis};
use super::doctor::Doctor;

/// The source and the type of each event that the daemon acts on.
const EVENTS: [(&str, &str); 4] = [
    ("aws.ec2", "EC2 Spot Instance Interruption Warning"),
    ("aws.ec2", "EC2 Instance Rebalance Recommendation"),
    ("aws.ec2", "EC2 Instance State-change Notification"),
    ("aws.health", "AWS Health Event"),
];
const USE_THE_STACKS: &str = "set the chart's value interruptionQueue to the stack's output InterruptionQueue";

pub(super) async fn checks(Doctor { cloud, .. }: &Doctor<'_>, uses_spot: bool) -> Vec<Check> {
    let queue = match cloud.queue_setup().await {
        Ok(Some(queue)) => {
            return vec![
                Check::new("queue", Ok(Diagnosis::ok(&queue.arn))),
                Check::new("queue-rules", rules(cloud, &queue).await),
            ];
        }
        Ok(None) if uses_spot => {
            Diagnosis::failed("there is none, so spot instances would end without a drain", USE_THE_STACKS)
        }
        Ok(None) => Diagnosis::ok("there is none, which costs on-demand nodes only the notice of maintenance"),
        Err(error) if ["QueueDoesNotExist", "NonExistentQueue"].iter().any(|code| error.code.ends_with(code)) => {
            Diagnosis::failed(format_args!("the queue does not exist in {}", cloud.region()), USE_THE_STACKS)
        }
        Err(error) => error.into(),
    };
    vec![Check::new("queue", Ok(queue))]
}

async fn rules(cloud: &AwsCloud, queue: &QueueSetup) -> Diagnosed {
    let rules = cloud.rules_sending_to(queue).await?;
    let is_sent = |event: &&(&str, &str)| rules.iter().any(|rule| rule.is_enabled && matches(rule, event));
    let missing = EVENTS.iter().filter(|event| !is_sent(event)).map(|(_, kind)| format!("\"{kind}\"")).join(", ");
    let fix = "deploy deploy/aws/cloudformation.yaml, which has the rules and the queue's policy";
    Ok(if !missing.is_empty() {
        Diagnosis::failed(format_args!("no enabled EventBridge rule sends the queue {missing}"), fix)
    } else if !rules.iter().all(|rule| rule.has_role) && !lets_event_bridge_send(&queue.policy) {
        Diagnosis::failed("the queue's policy does not let events.amazonaws.com send to it", fix)
    } else {
        Diagnosis::ok("EventBridge sends the queue all four kinds of notice")
    })
}

/// A field that a pattern leaves out matches anything.
fn matches(rule: &EventRule, &(source, kind): &(&str, &str)) -> bool {
    let allows = |field: &str, value| rule.pattern[field].is_null() || lists(&rule.pattern[field], value);
    rule.pattern.is_object() && allows("source", source) && allows("detail-type", kind)
}

fn lets_event_bridge_send(policy: &Value) -> bool {
    items(&policy["Statement"]).iter().any(|statement| {
        let principal = &statement["Principal"];
        statement["Effect"] == "Allow"
            && (lists(&principal["Service"], "events.amazonaws.com")
                || principal == "*"
                || lists(&principal["AWS"], "*"))
            && ["sqs:SendMessage", "sqs:*", "*"].iter().any(|action| lists(&statement["Action"], action))
    })
}

fn lists(field: &Value, wanted: &str) -> bool {
    items(field).iter().filter_map(Value::as_str).any(|item| item.eq_ignore_ascii_case(wanted))
}

/// In a policy, one item may stand for a list of one.
fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice)
}
