//! The SQS queue that carries interruption notices.

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use tenon_model::{InstanceId, Notice, NoticeKind};

const MAX_MESSAGES_PER_RECEIVE: usize = 10;

#[derive(Debug)]
struct QueuedMessage {
    /// Gets a new receipt each time that it is delivered.
    notice: Notice,
    visible_at: Timestamp,
}

/// The messages that have not been deleted yet, oldest first.
#[derive(Debug, Default)]
pub(super) struct InterruptionQueue(Vec<QueuedMessage>);

impl InterruptionQueue {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, about: Option<Vec<(InstanceId, NoticeKind)>>, now: Timestamp) {
        self.0
            .push(QueuedMessage { notice: Notice { receipt: String::new(), time: Some(now), about }, visible_at: now });
    }

    /// When a message can next be received.
    pub(super) fn next_visible(&self) -> Option<Timestamp> {
        self.0.iter().map(|message| message.visible_at).min()
    }

    pub(super) fn receive(&mut self, now: Timestamp, hidden: SignedDuration, rng: &mut ChaCha8Rng) -> Vec<Notice> {
        let visible = self.0.iter_mut().filter(|message| message.visible_at <= now);
        let deliver = |message: &mut QueuedMessage| {
            message.visible_at = now + hidden;
            message.notice.receipt = format!("{:016x}", rng.random::<u64>());
            message.notice.clone()
        };
        visible.take(MAX_MESSAGES_PER_RECEIVE).map(deliver).collect()
    }

    /// As in SQS, an outdated receipt is accepted and deletes nothing.
    pub(super) fn delete(&mut self, receipt: &str) {
        self.0.retain(|message| message.notice.receipt != receipt);
    }
}
