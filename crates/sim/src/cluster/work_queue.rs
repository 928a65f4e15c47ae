//! The work that the controllers and kubelets have queued, by the time at which it is due.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{InstanceId, Key, Name, Taint, Workload};

/// Due times are rounded up to a multiple of this, so that a burst of changes wakes a controller once.
const TICK_MILLIS: i64 = 100;

/// Something that a controller or a kubelet has to do. Each checks, when it runs, whether it still applies.
///
/// Items that are due at the same time run in the order of the variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WorkItem {
    Register(InstanceId),
    Heartbeat(Name),
    RemoveStartupTaints(Name),
    RemoveTaint(InstanceId, Taint),
    AdvertiseDevices(Name),
    DetachVolumes(Name),
    EvictFromUnreachable(Name),
    DeleteIfInstanceGone(Name),
    RemoveEmptiedNode(Name),
    CollectPods(Name),
    ReconcileDaemonSets(Name),
    StartPod(Key, Name),
    StopPod(Key, Name),
    FinishPod(Key, Name),
    RunJob(Workload),
    Reconcile(Workload),
    RunOperator(Workload),
    Schedule,
    UpdateBudget(Key),
}

/// An item that is added twice for the same tick runs once.
#[derive(Debug, Default)]
pub(super) struct WorkQueue(BTreeSet<(Timestamp, WorkItem)>);

impl WorkQueue {
    /// Makes `item` due at the first tick after `time`.
    pub(super) fn add(&mut self, time: Timestamp, item: WorkItem) {
        let to_next_tick = SignedDuration::from_millis(TICK_MILLIS - time.as_millisecond() % TICK_MILLIS);
        self.0.insert((time.saturating_add(to_next_tick).unwrap_or(time), item));
    }

    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.0.first().map(|&(due, _)| due)
    }

    /// Removes the first item that is due by `now`.
    pub(super) fn pop_due(&mut self, now: Timestamp) -> Option<WorkItem> {
        self.next_due().filter(|&due| due <= now)?;
        self.0.pop_first().map(|(_, item)| item)
    }
}
