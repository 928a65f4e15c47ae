//! The one SQS queue, `notices`, with the region's notices as EventBridge words them.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{Notice, NoticeKind};
use tenon_sim::cloud::Region;

use super::setup::AccountSetup;
use super::stack::QUEUE;
use super::wire::text;

pub(super) fn url(input: &Value) -> Result<Value, ApiError> {
    if input["QueueName"] != "notices" {
        return Err(ApiError::new(ApiAction::GetQueueUrl, "QueueDoesNotExist", "The specified queue does not exist."));
    }
    Ok(json!({"QueueUrl": "https://sqs.invalid/notices"}))
}

pub(super) fn attributes(setup: &AccountSetup) -> Value {
    json!({"Attributes": {"QueueArn": QUEUE, "Policy": setup.queue_policy.to_string()}})
}

/// The number of seconds in a parameter.
pub(super) fn seconds(parameter: &Value) -> SignedDuration {
    SignedDuration::from_secs(parameter.as_i64().unwrap_or_default())
}

pub(super) fn receive(region: &mut Region, input: &Value) -> Value {
    let notices = region.receive_messages(seconds(&input["VisibilityTimeout"]));
    let message = |notice: &Notice| json!({"ReceiptHandle": notice.receipt, "Body": event(notice).to_string()});
    json!({"Messages": Value::from_iter(notices.iter().map(message))})
}

pub(super) fn delete(region: &mut Region, input: &Value) -> Result<Value, ApiError> {
    let receipt = text(&input["ReceiptHandle"]);
    if !receipt.chars().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(ApiError::new(ApiAction::DeleteMessage, "ReceiptHandleIsInvalid", "That is no receipt handle."));
    }
    region.delete_message(receipt);
    Ok(json!({}))
}

/// The event about the first instance of `notice`.
fn event(notice: &Notice) -> Value {
    let Some((id, kind)) = notice.about.iter().flatten().next() else { return Value::Null };
    let ec2 = |kind| ("aws.ec2", kind, json!({"instance-id": id, "state": "shutting-down"}));
    let (source, kind, detail) = match kind {
        NoticeKind::SpotInterruption => ec2("EC2 Spot Instance Interruption Warning"),
        NoticeKind::Rebalance => ec2("EC2 Instance Rebalance Recommendation"),
        NoticeKind::Stopping => ec2("EC2 Instance State-change Notification"),
        NoticeKind::ScheduledChange => {
            let entities = json!([{"entityValue": id}]);
            let detail =
                json!({"service": "EC2", "eventTypeCategory": "scheduledChange", "affectedEntities": entities});
            ("aws.health", "AWS Health Event", detail)
        }
    };
    json!({"source": source, "detail-type": kind, "time": notice.time, "detail": detail})
}
