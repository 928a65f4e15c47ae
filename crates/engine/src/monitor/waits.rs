//! Timing each pod from the scheduler's refusal to its binding, whoever makes that.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Key, Name, Scheduling, Snapshot};

/// The pods that were found unschedulable and have no node yet, each with its UID and the time of that.
#[derive(Debug, Default)]
pub(super) struct Waits(BTreeMap<Key, (Name, Timestamp)>);

impl Waits {
    /// Catches up from the `earlier` snapshot, and returns how long those pods waited that have been bound since.
    pub(super) fn update(&mut self, earlier: &Snapshot, snapshot: &Snapshot, now: Timestamp) -> Vec<SignedDuration> {
        let mut ended = Vec::new();
        for key in snapshot.unbound_pods_changed_from(earlier) {
            let known = self.0.remove(key);
            let Some(pod) = snapshot.pods.get(key).filter(|pod| !pod.is_deleting()) else { continue };
            let began = || snapshot.pods.unbound_since(key).filter(|_| pod.scheduling == Scheduling::Unschedulable);
            match known.filter(|(uid, _)| *uid == pod.uid).map(|(_, since)| since).or_else(began) {
                Some(since) if pod.node().is_some() => ended.push(now.duration_since(since)),
                Some(since) => drop(self.0.insert(key.clone(), (pod.uid.clone(), since))),
                None => {}
            }
        }
        ended
    }

    /// When the longest wait that still lasts began.
    pub(super) fn earliest(&self) -> Option<Timestamp> {
        self.0.values().map(|&(_, since)| since).min()
    }
}
