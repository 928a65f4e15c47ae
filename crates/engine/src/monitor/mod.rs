//! The daemon's health and metrics, for whoever serves them.
//!
//! `counters` counts what happens, and `cost` what it costs. `gauges` reads the last pass's snapshot when a scrape asks, so a pass
//! pays nothing for them and a scrape sees one moment. Labels hold only the names of Provisioners and Commitments, the
//! resources that are limited, the variants of enums, and the namespaces that the cost history has for today.

mod cost;
mod counters;
mod gauges;
mod registry;
#[cfg(test)]
mod tests;
mod waits;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::encoding::text::{encode, encode_registry};
use tenon_model::Snapshot;
use tokio::time::Instant;

use self::counters::Counters;
use self::gauges::LastPass;
pub(crate) use self::gauges::Role;
use self::waits::Waits;
use self::watchdog::Watchdog;

/// The loop makes a pass every 30 s at the least, so one that has made none for this long hangs.
const MAX_PASS_AGE: Duration = Duration::from_mins(2);
/// Every call times out, so not even a task that is throttled and paged takes this long.
const MAX_TASK_AGE: Duration = Duration::from_mins(10);

#[derive(Debug)]
struct Latest {
    at: Instant,
    last_pass: LastPass,
    waits: Waits,
}

/// What a daemon shows of itself.
#[derive(Debug)]
pub struct Monitor {
    pub(crate) counters: Counters,
    pub(crate) watchdog: Watchdog,
    latest: Mutex<Latest>,
}

impl Default for Monitor {
    fn default() -> Self {
        let latest = Latest { at: Instant::now(), last_pass: LastPass::default(), waits: Waits::default() };
        Self { counters: Counters::new(), watchdog: Watchdog::default(), latest: Mutex::new(latest) }
    }
}

impl Monitor {
    /// Whether the loop is making passes, and no task hangs.
    pub fn is_healthy(&self) -> bool {
        self.latest().at.elapsed() < MAX_PASS_AGE && self.watchdog.longest() < MAX_TASK_AGE
    }

    /// Whether the daemon has read the cluster and is following it.
    pub fn is_ready(&self) -> bool {
        self.latest().last_pass.snapshot.is_synced()
    }

    /// The metrics, as OpenMetrics text.
    pub fn metrics(&self) -> String {
        let (last_pass, waiting_since) = {
            let latest = self.latest();
            (latest.last_pass.clone(), latest.waits.earliest())
        };
        let mut text = String::new();
        encode_registry(&mut text, &self.counters.registry)
            .and_then(|()| encode(&mut text, &gauges::read(&last_pass, waiting_since)))
            .expect("a String takes any text");
        text
    }

    pub(crate) fn observe_pass(&self, snapshot: &Snapshot, role: Role, now: Timestamp, took: Duration) {
        self.counters.passes.observe(took.as_secs_f64());
        let Latest { at, last_pass, waits } = &mut *self.latest();
        let ended = waits.update(&last_pass.snapshot, snapshot, now);
        // Every replica sees every pod, and a sum over them must count it once.
        if role == Role::Leader {
            ended.iter().for_each(|wait| self.counters.pod_waits.observe(wait.as_secs_f64()));
        }
        (*at, *last_pass) = (Instant::now(), LastPass { snapshot: snapshot.clone(), now, role });
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
