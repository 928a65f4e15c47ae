//! The interruption queue.

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use tenon_model::{InstanceId, Notice, NoticeKind};

use super::{Ending, Region};

const SPOT_WARNING: SignedDuration = SignedDuration::from_mins(2);
/// How long a message that was received stays hidden before it is delivered again.
const VISIBILITY_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
const MOST_MESSAGES: usize = 10;

#[derive(Debug)]
pub(super) struct Message {
    /// It has a new receipt each time that it is delivered.
    notice: Notice,
    visible_at: Timestamp,
}

impl Region {
    pub(super) fn interrupt(&mut self, id: &InstanceId, kind: NoticeKind) {
        match kind {
            NoticeKind::Stopping => return self.reclaim(id, Ending::Reclaimed),
            NoticeKind::SpotInterruption => drop(self.reclaims.insert((self.now + SPOT_WARNING, id.clone()))),
            NoticeKind::Rebalance | NoticeKind::ScheduledChange => {}
        }
        self.send(Some(vec![(id.clone(), kind)]));
    }

    pub(super) fn send(&mut self, about: Option<Vec<(InstanceId, NoticeKind)>>) {
        self.queue.push(Message { notice: Notice { receipt: String::new(), about }, visible_at: self.now });
        self.news.notify_waiters();
    }

    /// When a message can next be received.
    pub(super) fn next_message(&self) -> Option<Timestamp> {
        self.queue.iter().map(|message| message.visible_at).min()
    }

    pub(super) fn receive_messages(&mut self) -> Vec<Notice> {
        let visible = self.queue.iter_mut().filter(|message| message.visible_at <= self.now);
        let deliver = |message: &mut Message| {
            message.visible_at = self.now + VISIBILITY_TIMEOUT;
            message.notice.receipt = format!("{:016x}", self.rng.random::<u64>());
            message.notice.clone()
        };
        visible.take(MOST_MESSAGES).map(deliver).collect()
    }

    /// As in SQS, a receipt that is not the latest succeeds and deletes nothing.
    pub(super) fn delete_message(&mut self, receipt: &str) {
        self.queue.retain(|message| message.notice.receipt != receipt);
    }
}
