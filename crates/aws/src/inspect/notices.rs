//! The interruption queue, and the EventBridge rules that send to it.

use aws_sdk_eventbridge::types::RuleState;
use aws_sdk_sqs::types::QueueAttributeName::{Policy, QueueArn};
use serde_json::Value;
use tenon_aws_calls::Priority::Launch;
use tenon_aws_calls::{ApiAction, ApiError};

use crate::AwsCloud;

/// A queue.
#[derive(Clone, Debug)]
pub struct QueueSetup {
    /// Its ARN.
    pub arn: String,
    /// Its access policy, or null.
    pub policy: Value,
}

/// An EventBridge rule.
#[derive(Clone, Debug)]
pub struct EventRule {
    /// It is not disabled.
    pub is_enabled: bool,
    /// The events that it matches, or null.
    pub pattern: Value,
    /// It sends as a role, and so needs nothing of the queue's policy.
    pub has_role: bool,
}

impl AwsCloud {
    /// The interruption queue, if one is configured.
    pub async fn queue_setup(&self) -> Result<Option<QueueSetup>, ApiError> {
        let Some(queue) = &self.queue else { return Ok(None) };
        let get = self.account.sqs.get_queue_attributes().queue_url(queue.url(&self.account).await?);
        let get = get.attribute_names(QueueArn).attribute_names(Policy).send();
        let mut attributes = self.account.call(ApiAction::GetQueueAttributes, Launch, get).await?.attributes;
        let mut take = |name| attributes.as_mut().and_then(|all| all.remove(&name));
        Ok(Some(QueueSetup { arn: take(QueueArn).unwrap_or_default(), policy: json(take(Policy)) }))
    }

    /// The rules of the default event bus that have `queue` as a target.
    pub async fn rules_sending_to(&self, queue: &QueueSetup) -> Result<Vec<EventRule>, ApiError> {
        let request = self.account.events.list_rule_names_by_target().target_arn(&queue.arn);
        let send = |token| request.clone().set_next_token(token).send();
        let names =
            self.account.list(ApiAction::ListRuleNamesByTarget, Launch, send, |it| (it.rule_names, it.next_token));
        let mut rules = Vec::new();
        for name in names.await? {
            let describe = self.account.events.describe_rule().name(name).send();
            let rule = self.account.call(ApiAction::DescribeRule, Launch, describe).await?;
            rules.push(EventRule {
                is_enabled: rule.state != Some(RuleState::Disabled),
                has_role: rule.role_arn.is_some(),
                pattern: json(rule.event_pattern),
            });
        }
        Ok(rules)
    }
}

fn json(text: Option<String>) -> Value {
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}
