//! Keeping the cost history, in the background.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::cost::{Evictions, Reading};
use tenon_model::{Change, CostHistory, DisruptionReason, Phase, Pod, Snapshot, WatchHealth};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::{Cluster, ClusterError, Monitor, Settings, StoredHistory};

/// Takes a leader's readings.
pub(crate) struct Meter {
    /// What has happened since the last.
    next: Reading,
    due: Timestamp,
    interval: Duration,
    readings: mpsc::Sender<Reading>,
}

impl Meter {
    pub(crate) fn new(cluster: &Arc<impl Cluster>, settings: &Settings, services: &mut JoinSet<()>) -> Self {
        let (readings, queue) = mpsc::channel(1);
        services.spawn(keep_history(cluster.clone(), queue, settings.monitor.clone()));
        Self { next: Reading::default(), due: Timestamp::MIN, interval: settings.intervals.reading, readings }
    }

    /// Remembers a Machine that has ended, since it is deleted long before the next reading.
    pub(crate) fn observe(&mut self, change: &Change) {
        if let Change::Machine(machine) = change
            && machine.status.phase == Phase::Gone
        {
            self.next.ended.insert(machine.name().clone(), machine.clone());
        }
    }

    pub(crate) fn count_eviction(&mut self, snapshot: &Snapshot, pod: &Pod) {
        if let Some(machine) = pod.node().and_then(|node| snapshot.record_of(snapshot.node(node)?)) {
            let consolidation = machine.disruption_reason().is_some_and(DisruptionReason::is_consolidation).into();
            *self.next.evictions.entry(machine.provisioner().clone()).or_default() +=
                Evictions { all: 1, consolidation };
        }
    }

    /// A stale snapshot is no reading: the time until the watches recover counts as not seen.
    pub(crate) fn read_if_due(&mut self, snapshot: &Snapshot, now: Timestamp) {
        // Without prices, or before the Commitments are listed, covered instances would be charged in full.
        let can_bill = snapshot.catalog.is_some() || (snapshot.is_synced() && snapshot.commitments().len() == 0);
        if self.due <= now
            && can_bill
            && snapshot.watches != WatchHealth::Stale
            && let Ok(slot) = self.readings.try_reserve()
        {
            self.due = now + self.interval;
            slot.send(Reading { at: now, snapshot: snapshot.clone(), ..std::mem::take(&mut self.next) });
        }
    }
}

/// Adds each reading to the history, and stores that. While it cannot be stored, it is kept in memory.
async fn keep_history(cluster: Arc<impl Cluster>, mut readings: mpsc::Receiver<Reading>, monitor: Arc<Monitor>) {
    let (mut known, mut last_error) = (StoredHistory::default(), None);
    while let Some(reading) = readings.recv().await {
        let keep = async {
            let loaded = load(&*cluster, &mut known).await;
            let history = known.history.get_or_insert_with(|| CostHistory::starting(reading.at));
            let added = history.record(&reading);
            monitor.counters.cost.count(&reading.snapshot, history, &added);
            loaded?;
            cluster.put_cost_history(history, known.version).await
        };
        let stored = monitor.watchdog.watch(keep).await;
        known.version = stored.clone().ok().or(known.version);
        let error = stored.err().filter(|error| *error != ClusterError::Conflict);
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::warn!(%error, "cannot store the cost history in the ConfigMap that the chart provides");
        }
        last_error = error;
    }
}

/// Takes the stored history if another daemon has written since. Otherwise `known` is the newer.
async fn load(cluster: &impl Cluster, known: &mut StoredHistory) -> Result<(), ClusterError> {
    let stored = cluster.cost_history().await?;
    if stored.version != known.version {
        *known = StoredHistory { history: stored.history.or(known.history.take()), ..stored };
    }
    Ok(())
}
