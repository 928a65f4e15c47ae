//! Timing each pod from the scheduler's refusal to its binding, whoever makes that.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::snapshot::PodIndex;
use tenon_model::{Key, Name, Scheduling};

/// By UID, the pods that were found unschedulable and have no node yet, each with the time of that.
#[derive(Debug, Default)]
pub(super) struct Waits(BTreeMap<Name, (Key, Timestamp)>);

impl Waits {
    /// Catches up with `pods`, and returns how long those waited that have been bound since the last time.
    pub(super) fn update(&mut self, pods: &PodIndex, now: Timestamp) -> Vec<SignedDuration> {
        let mut ended = Vec::new();
        self.0.retain(|uid, (key, since)| {
            let Some(pod) = pods.get(key).filter(|pod| pod.uid == *uid && !pod.is_deleting()) else { return false };
            ended.extend(pod.node().map(|_| now.duration_since(*since)));
            pod.node().is_none()
        });
        for it in pods.unbound().filter(|it| it.pod.scheduling == Scheduling::Unschedulable && !it.pod.is_deleting()) {
            self.0.entry(it.pod.uid.clone()).or_insert_with(|| (it.pod.key.clone(), it.since));
        }
        ended
    }

    /// When the longest wait that still lasts began.
    pub(super) fn earliest(&self) -> Option<Timestamp> {
        self.0.values().map(|&(_, since)| since).min()
    }
}
