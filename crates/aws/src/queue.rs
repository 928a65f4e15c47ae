//! The SQS queue that EventBridge sends notices to.

use serde_json::Value;
use tenon_engine::{ApiAction, ApiError, Priority};
use tenon_model::{InstanceId, Notice, NoticeKind};
use tokio::sync::OnceCell;

use crate::Account;

const LONG_POLL_SECONDS: i32 = 20;
/// A notice that was received and never acknowledged comes again well within a spot instance's two minutes.
const VISIBILITY_SECONDS: i32 = 30;

/// An interruption queue.
#[derive(Debug)]
pub(crate) struct Queue {
    name: String,
    url: OnceCell<String>,
}

impl Queue {
    /// The queue with this name or URL.
    pub(crate) fn new(name: String) -> Self {
        Self { url: OnceCell::new_with(name.contains("://").then(|| name.clone())), name }
    }

    async fn url(&self, account: &Account) -> Result<&String, ApiError> {
        let look_up = async || {
            let get = account.sqs.get_queue_url().queue_name(&self.name).send();
            let url = account.call(ApiAction::GetQueueUrl, Priority::Launch, get).await?.queue_url;
            url.ok_or_else(|| ApiError::new(ApiAction::GetQueueUrl, ApiError::NO_ANSWER, "the answer has no URL"))
        };
        self.url.get_or_try_init(look_up).await
    }

    pub(crate) async fn receive(&self, account: &Account) -> Result<Vec<Notice>, ApiError> {
        let request = account
            .sqs
            .receive_message()
            .queue_url(self.url(account).await?)
            .max_number_of_messages(10)
            .wait_time_seconds(LONG_POLL_SECONDS)
            .visibility_timeout(VISIBILITY_SECONDS);
        let answer = account.call(ApiAction::ReceiveMessage, Priority::Launch, request.send()).await?;
        let notices = answer.messages().iter().filter_map(|message| {
            Some(Notice { receipt: message.receipt_handle()?.into(), about: message.body().and_then(read) })
        });
        Ok(notices.collect())
    }

    pub(crate) async fn delete(&self, account: &Account, receipt: &str) -> Result<(), ApiError> {
        let delete = account.sqs.delete_message().queue_url(self.url(account).await?).receipt_handle(receipt).send();
        account.call(ApiAction::DeleteMessage, Priority::Housekeeping, delete).await.map(drop)
    }
}

/// What an EventBridge event says of which instances. `None` if it is no event, or one of ours that lacks its subject.
fn read(body: &str) -> Option<Vec<(InstanceId, NoticeKind)>> {
    let event: Value = serde_json::from_str(body).ok()?;
    let detail = &event["detail"];
    let kind = match (event["source"].as_str()?, event["detail-type"].as_str()?) {
        ("aws.ec2", "EC2 Spot Instance Interruption Warning") => NoticeKind::SpotInterruption,
        ("aws.ec2", "EC2 Instance Rebalance Recommendation") => NoticeKind::Rebalance,
        ("aws.ec2", "EC2 Instance State-change Notification")
            if matches!(detail["state"].as_str()?, "stopping" | "stopped" | "shutting-down" | "terminated") =>
        {
            NoticeKind::Stopping
        }
        // AWS Health announces a change once more when it is over or called off.
        ("aws.health", "AWS Health Event")
            if detail["service"] == "EC2"
                && detail["eventTypeCategory"] == "scheduledChange"
                && detail["statusCode"] != "closed" =>
        {
            let entities = detail["affectedEntities"].as_array()?.iter().filter(|it| it["status"] != "RESOLVED");
            let ids = entities.filter_map(|entity| entity["entityValue"].as_str());
            return Some(ids.map(|id| (InstanceId(id.into()), NoticeKind::ScheduledChange)).collect());
        }
        _ => return Some(Vec::new()),
    };
    Some(vec![(InstanceId(detail["instance-id"].as_str()?.into()), kind)])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SPOT: &str = "EC2 Spot Instance Interruption Warning";
    const STATE: &str = "EC2 Instance State-change Notification";

    fn event(source: &str, kind: &str, detail: &Value) -> Option<Vec<(InstanceId, NoticeKind)>> {
        read(&json!({"version": "0", "source": source, "detail-type": kind, "detail": detail}).to_string())
    }

    fn health(category: &str, status: &str) -> Option<Vec<(InstanceId, NoticeKind)>> {
        let entities = json!([{"entityValue": "i-1"}, {"entityValue": "i-2", "status": "RESOLVED"}]);
        let detail = json!({"service": "EC2", "eventTypeCategory": category, "statusCode": status, "affectedEntities": entities});
        event("aws.health", "AWS Health Event", &detail)
    }

    #[test]
    fn all_four_kinds_of_event_are_read() {
        let about = |kind| Some(vec![(InstanceId("i-1".into()), kind)]);
        let detail = json!({"instance-id": "i-1", "state": "shutting-down"});
        assert_eq!(event("aws.ec2", SPOT, &detail), about(NoticeKind::SpotInterruption));
        assert_eq!(event("aws.ec2", "EC2 Instance Rebalance Recommendation", &detail), about(NoticeKind::Rebalance));
        assert_eq!(event("aws.ec2", STATE, &detail), about(NoticeKind::Stopping));
        assert_eq!(health("scheduledChange", "upcoming"), about(NoticeKind::ScheduledChange));
    }

    #[test]
    fn harmless_and_foreign_events_say_nothing() {
        let detail = json!({"instance-id": "i-1", "state": "running"});
        let events = [
            event("aws.ec2", STATE, &detail),
            event("com.example", SPOT, &detail),
            health("issue", "open"),
            health("scheduledChange", "closed"),
        ];
        assert_eq!(events, [const { Some(Vec::new()) }; 4]);
    }

    #[test]
    fn what_is_no_event_is_unreadable() {
        assert_eq!(["", "hello", "[]", "null", "{}", &"[".repeat(100_000)].map(read), [const { None }; 6]);
        assert_eq!(event("aws.ec2", SPOT, &json!({"instance-id": 7})), None);
    }
}
