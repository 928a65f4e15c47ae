//! Publishing events, without repeats and without holding anything up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{Event, SubjectKind};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::{Cluster, ClusterError, Monitor, Settings};

/// How often a lasting condition is recorded again. Kubernetes keeps an event for an hour.
const REPEAT_AFTER: SignedDuration = SignedDuration::from_mins(30);
/// How many events may wait in each queue. Later ones are dropped.
const BACKLOG: usize = 5000;
const RETRY_GAP: Duration = Duration::from_secs(5);

pub(crate) struct EventRecorder {
    /// When each event was last recorded. The message is part of the key, so a changed cause is never taken for a repeat.
    recorded_at: HashMap<Event, Timestamp>,
    forgotten_at: Timestamp,
    /// A scale-up's thousands of events about pods must not delay the few about anything else.
    about_pods: mpsc::Sender<Event>,
    about_others: mpsc::Sender<Event>,
    dry_run: bool,
    monitor: Arc<Monitor>,
}

impl EventRecorder {
    pub(crate) fn new(cluster: &Arc<impl Cluster>, settings: &Settings, services: &mut JoinSet<()>) -> Self {
        let [about_pods, about_others] = [(); 2].map(|()| {
            let (sender, queue) = mpsc::channel(BACKLOG);
            services.spawn(publish(cluster.clone(), queue, settings.monitor.clone()));
            sender
        });
        let (dry_run, monitor) = (settings.dry_run, settings.monitor.clone());
        Self {
            recorded_at: HashMap::new(),
            forgotten_at: settings.clock.now(),
            about_pods,
            about_others,
            dry_run,
            monitor,
        }
    }

    /// Logs and queues `event`, unless it was recorded recently.
    pub(crate) fn record(&mut self, event: Event, now: Timestamp) {
        if now >= self.forgotten_at + REPEAT_AFTER {
            self.recorded_at.retain(|_, &mut at| now < at + REPEAT_AFTER);
            self.forgotten_at = now;
        }
        if self.recorded_at.get(&event).is_some_and(|&at| now < at + REPEAT_AFTER) {
            return;
        }
        self.recorded_at.insert(event.clone(), now);
        self.monitor.counters.events.count(event.reason);

        let Event { subject, reason, message } = &event;
        let about_a_pod = subject.kind == SubjectKind::Pod;
        match (reason.is_warning(), about_a_pod) {
            (true, _) => tracing::warn!(%reason, object = %subject, note = message, "event"),
            (false, false) => tracing::info!(%reason, object = %subject, note = message, "event"),
            (false, true) => tracing::debug!(%reason, object = %subject, note = message, "event"),
        }
        let queue = if about_a_pod { &self.about_pods } else { &self.about_others };
        if !self.dry_run && queue.try_send(event).is_err() {
            self.monitor.counters.count_action("publish", "dropped");
        }
    }

    /// Waits until the events that are not about pods have left their queue.
    pub(crate) async fn flush(&self) {
        // Room for a whole backlog means that the queue is empty. An error means that it is closed.
        let _ = self.about_others.reserve_many(BACKLOG).await;
    }
}

async fn publish(cluster: Arc<impl Cluster>, mut queue: mpsc::Receiver<Event>, monitor: Arc<Monitor>) {
    while let Some(event) = queue.recv().await {
        // Without the boxes, the compiler cannot prove that the retry is `Send`.
        let attempt = || -> BoxFuture<_> { Box::pin(cluster.publish(&event)) };
        let attempts = attempt.retry(std::iter::repeat_n(RETRY_GAP, 2)).when(is_transient).boxed();
        if let Err(error) = monitor.watchdog.watch(attempts).await {
            tracing::warn!(object = %event.subject, %error, "cannot publish an event");
        }
    }
}

fn is_transient(error: &ClusterError) -> bool {
    matches!(error, ClusterError::Unavailable(_))
}
