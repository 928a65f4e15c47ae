//! The daemons' watches, which can lag or break. Each kind of object has its own, so changes of different kinds can be
//! reordered.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use jiff::Timestamp;
use strum::IntoEnumIterator;
use tenon_model::Change;

use super::lag::{WatchLags, Watched};

/// One daemon's watches.
#[derive(Debug)]
struct Watcher {
    sender: UnboundedSender<Change>,
    /// The undelivered changes of each kind, in order, each with the earliest time at which it may be sent.
    backlog: BTreeMap<Watched, VecDeque<(Timestamp, Change)>>,
    /// The kinds that have to be listed before their changes flow.
    unlisted: BTreeSet<Watched>,
    /// Whether every kind has been listed once.
    has_synced: bool,
    /// The last of `Synced`, `Degraded` and `Stale` that the daemon was told. It starts out stale.
    health: Change,
}

impl Watcher {
    /// Sends the changes that are due. A kind that is listed again gets all of its changes at once.
    fn deliver(&mut self, now: Timestamp, is_broken: impl Fn(Watched) -> bool) {
        for (&kind, queue) in self.backlog.iter_mut().filter(|(kind, queue)| !queue.is_empty() && !is_broken(**kind)) {
            while let Some((_, change)) = queue.pop_front_if(|(due, _)| *due <= now || self.unlisted.contains(&kind)) {
                // Sending fails only if the daemon has died. Its watcher is then dropped at the next delivery.
                self.sender.unbounded_send(change).ok();
            }
        }
        self.unlisted.retain(|&kind| is_broken(kind));
        self.has_synced |= self.unlisted.is_empty();
        self.report_health();
    }

    fn report_health(&mut self) {
        let health = match self.unlisted.first() {
            None => Change::Synced,
            Some(Watched::Others) if self.has_synced => Change::Degraded,
            Some(_) => Change::Stale,
        };
        if self.health != health {
            self.sender.unbounded_send(health.clone()).ok();
            self.health = health;
        }
    }
}

/// Every open watch.
#[derive(Debug, Default)]
pub(crate) struct Watches {
    pub(crate) lags: WatchLags,
    watchers: Vec<Watcher>,
    broken_until: BTreeMap<Watched, Timestamp>,
}

impl Watches {
    /// Opens a watch that starts with `listing`.
    pub(super) fn open(&mut self, listing: impl Iterator<Item = Change>, now: Timestamp) -> UnboundedReceiver<Change> {
        let (sender, receiver) = unbounded();
        let mut backlog = BTreeMap::<_, VecDeque<_>>::new();
        for change in listing {
            backlog.entry(Watched::of(&change)).or_default().push_back((now, change));
        }
        let unlisted = Watched::iter().collect();
        self.watchers.push(Watcher { sender, backlog, unlisted, has_synced: false, health: Change::Stale });
        receiver
    }

    /// Breaks the watches of one kind, or of all.
    pub(crate) fn break_until(&mut self, of: Option<Watched>, until: Timestamp) {
        for kind in Watched::iter().filter(|&kind| of.is_none_or(|of| of == kind)) {
            let end = self.broken_until.entry(kind).or_default();
            *end = until.max(*end);
            for watcher in &mut self.watchers {
                watcher.unlisted.insert(kind);
                watcher.report_health();
            }
        }
    }

    /// Whether some daemon has been told that its view is stale, or has not listed everything yet.
    pub(crate) fn any_is_stale(&self) -> bool {
        self.watchers.iter().any(|watcher| watcher.health == Change::Stale)
    }

    pub(super) fn broadcast(&mut self, change: &Change, now: Timestamp) {
        let kind = Watched::of(change);
        let due = now + self.lags.delay(kind, now);
        for watcher in &mut self.watchers {
            watcher.backlog.entry(kind).or_default().push_back((due, change.clone()));
        }
    }

    pub(super) fn deliver(&mut self, now: Timestamp) {
        self.watchers.retain(|watcher| !watcher.sender.is_closed());
        for watcher in &mut self.watchers {
            watcher.deliver(now, |kind| self.broken_until.get(&kind).is_some_and(|&until| now < until));
        }
    }

    /// When the next change or listing is due.
    pub(super) fn next_due(&self) -> Option<Timestamp> {
        let due = self.watchers.iter().flat_map(|watcher| {
            let listings = watcher.unlisted.iter().map(|kind| self.broken_until.get(kind).copied().unwrap_or_default());
            let flowing = watcher.backlog.iter().filter(|(kind, _)| !watcher.unlisted.contains(kind));
            listings.chain(flowing.filter_map(|(_, queue)| Some(queue.front()?.0)))
        });
        due.min()
    }
}
