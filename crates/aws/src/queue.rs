//! The SQS queue that EventBridge sends notices to.

use tenon_aws_calls::{ApiAction, ApiError, Priority};
use tenon_model::Notice;
use tokio::sync::OnceCell;

use crate::{Account, event_bridge};

/// How long a poll that finds nothing takes.
pub(crate) const LONG_POLL_SECONDS: u8 = 20;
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

    pub(crate) async fn url(&self, account: &Account) -> Result<&String, ApiError> {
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
            .wait_time_seconds(LONG_POLL_SECONDS.into())
            .visibility_timeout(VISIBILITY_SECONDS);
        let answer = account.call(ApiAction::ReceiveMessage, Priority::Launch, request.send()).await?;
        let notices = answer.messages().iter().filter_map(|message| {
            Some(Notice {
                receipt: message.receipt_handle()?.into(),
                time: message.body().and_then(event_bridge::time),
                about: message.body().and_then(event_bridge::read),
            })
        });
        Ok(notices.collect())
    }

    pub(crate) async fn delete(&self, account: &Account, receipt: &str) -> Result<(), ApiError> {
        let delete = account.sqs.delete_message().queue_url(self.url(account).await?).receipt_handle(receipt).send();
        account.call(ApiAction::DeleteMessage, Priority::Housekeeping, delete).await.map(drop)
    }
}
