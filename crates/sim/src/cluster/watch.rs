//! Watches, which can lag or break. Each kind of object has its own, so events of different kinds can be reordered.

use std::collections::{BTreeMap, VecDeque};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tenon_model::Change;

/// The kinds of object that have separate watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Watched {
    Pods,
    Nodes,
    Machines,
    Provisioners,
    Others,
}

impl Watched {
    fn of(change: &Change) -> Self {
        match change {
            Change::Pod(_) | Change::PodRemoved(..) => Self::Pods,
            Change::Node(_) | Change::NodeRemoved(..) => Self::Nodes,
            Change::Machine(_) | Change::MachineRemoved(..) => Self::Machines,
            Change::Provisioner(_) | Change::ProvisionerRemoved(..) => Self::Provisioners,
            _ => Self::Others,
        }
    }
}

/// One daemon's watches.
#[derive(Debug)]
struct Watcher {
    sender: UnboundedSender<Change>,
    /// The undelivered changes of each kind, in order, each with the earliest time at which it may be sent.
    backlog: BTreeMap<Watched, VecDeque<(Timestamp, Change)>>,
    synced: bool,
}

impl Watcher {
    fn send(&self, change: Change) {
        // Sending fails only if the daemon has died. Its watcher is then dropped at the next delivery.
        self.sender.unbounded_send(change).ok();
    }
}

/// Every open watch.
#[derive(Debug, Default)]
pub(crate) struct Watches {
    watchers: Vec<Watcher>,
    /// For each lag: the kind that it delays (`None` for all), the delay, and its end.
    lags: Vec<(Option<Watched>, SignedDuration, Timestamp)>,
    broken_until: Timestamp,
}

impl Watches {
    /// Opens a watch that starts with `listing`.
    pub(super) fn open(&mut self, listing: impl Iterator<Item = Change>, now: Timestamp) -> UnboundedReceiver<Change> {
        let (sender, receiver) = unbounded();
        let mut backlog = BTreeMap::<_, VecDeque<_>>::new();
        for change in listing {
            backlog.entry(Watched::of(&change)).or_default().push_back((now, change));
        }
        self.watchers.push(Watcher { sender, backlog, synced: false });
        receiver
    }

    pub(crate) fn lag(&mut self, of: Option<Watched>, delay: SignedDuration, until: Timestamp) {
        self.lags.push((of, delay, until));
    }

    pub(crate) fn break_until(&mut self, until: Timestamp) {
        self.broken_until = self.broken_until.max(until);
        for watcher in self.watchers.iter_mut().filter(|watcher| watcher.synced) {
            watcher.synced = false;
            watcher.send(Change::Stale);
        }
    }

    pub(super) fn broadcast(&mut self, change: &Change, now: Timestamp) {
        let kind = Watched::of(change);
        let lags = self.lags.iter().filter(|&&(of, _, until)| now < until && of.is_none_or(|of| of == kind));
        let due = now + lags.map(|&(_, delay, _)| delay).max().unwrap_or_default();
        for watcher in &mut self.watchers {
            watcher.backlog.entry(kind).or_default().push_back((due, change.clone()));
        }
    }

    /// Sends each watcher the changes that are due. A watcher that is relisting gets all of them.
    pub(super) fn deliver(&mut self, now: Timestamp) {
        self.watchers.retain(|watcher| !watcher.sender.is_closed());
        if now < self.broken_until {
            return;
        }
        for watcher in &mut self.watchers {
            let mut backlog = std::mem::take(&mut watcher.backlog);
            for queue in backlog.values_mut() {
                while let Some((_, change)) = queue.pop_front_if(|(due, _)| *due <= now || !watcher.synced) {
                    watcher.send(change);
                }
            }
            watcher.backlog = backlog;
            if !std::mem::replace(&mut watcher.synced, true) {
                watcher.send(Change::Synced);
            }
        }
    }

    /// When the next change is due.
    pub(super) fn next_due(&self) -> Option<Timestamp> {
        let unsynced = self.watchers.iter().any(|watcher| !watcher.synced).then_some(self.broken_until);
        let queues = self.watchers.iter().flat_map(|watcher| watcher.backlog.values());
        unsynced.or_else(|| queues.filter_map(|queue| Some(queue.front()?.0)).min())
    }

    /// The longest delay that a change delivered after `time` may have had.
    pub(crate) fn lag_since(&self, time: Timestamp) -> SignedDuration {
        let relevant = self.lags.iter().filter(|&&(_, delay, until)| time - delay < until);
        relevant.map(|&(_, delay, _)| delay).max().unwrap_or_default()
    }
}
