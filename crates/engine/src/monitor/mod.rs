//! The daemon's health and metrics, for whoever serves them.
//!
//! `totals` counts what happens. `gauges` reads what is from the last pass's snapshot when a scrape asks, so a pass
//! pays nothing for them and a scrape sees one moment. Labels hold only Provisioners' names, the resources that these
//! limit, and the variants of enums.

mod gauges;
#[cfg(test)]
mod tests;
mod totals;
mod waits;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};
use tenon_model::Snapshot;
use tokio::time::Instant;

use self::totals::Totals;
use self::waits::Waits;
use self::watchdog::Watchdog;

/// The loop makes a pass every 30 s at the least, so one that has made none for this long hangs.
const SILENCE: Duration = Duration::from_mins(2);
/// Every call times out, so not even a task that is throttled and paged takes this long.
const HANG: Duration = Duration::from_mins(10);

/// A metric with `N` labels.
type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

/// The part that a daemon plays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    #[default]
    Standby,
    Leader,
    DryRun,
}

/// What a pass left behind.
#[derive(Clone, Debug, Default)]
struct Moment {
    snapshot: Snapshot,
    now: Timestamp,
    role: Role,
    /// When the pod that has waited longest was found unschedulable.
    waiting_since: Option<Timestamp>,
}

#[derive(Debug)]
struct Latest {
    at: Instant,
    moment: Moment,
    waits: Waits,
}

/// What a daemon shows of itself.
#[derive(Debug)]
pub struct Monitor {
    pub(crate) totals: Totals,
    pub(crate) watchdog: Watchdog,
    latest: Mutex<Latest>,
}

impl Default for Monitor {
    fn default() -> Self {
        let latest = Latest { at: Instant::now(), moment: Moment::default(), waits: Waits::default() };
        Self { totals: Totals::new(), watchdog: Watchdog::default(), latest: Mutex::new(latest) }
    }
}

impl Monitor {
    /// Whether the loop is turning, and no task hangs.
    pub fn is_healthy(&self) -> bool {
        self.latest().at.elapsed() < SILENCE && self.watchdog.longest() < HANG
    }

    /// Whether the daemon has read the cluster and is following it.
    pub fn is_ready(&self) -> bool {
        self.latest().moment.snapshot.synced
    }

    /// The metrics, as OpenMetrics text.
    pub fn metrics(&self) -> String {
        let moment = self.latest().moment.clone();
        let mut text = String::new();
        encode_registry(&mut text, &self.totals.registry)
            .and_then(|()| encode(&mut text, &gauges::read(&moment)))
            .expect("a String takes any text");
        text
    }

    pub(crate) fn observe_pass(&self, snapshot: &Snapshot, role: Role, now: Timestamp, took: Duration) {
        self.totals.passes.observe(took.as_secs_f64());
        let mut latest = self.latest();
        let ended = latest.waits.update(&snapshot.pods, now);
        // Every replica sees every pod, and a sum over them must count it once.
        if role == Role::Leader {
            ended.iter().for_each(|wait| self.totals.pod_waits.observe(wait.as_secs_f64()));
        }
        latest.at = Instant::now();
        latest.moment = Moment { snapshot: snapshot.clone(), now, role, waiting_since: latest.waits.earliest() };
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn registry() -> Registry {
    Registry::with_prefix("tenon")
}

/// Adds `metric` to `registry`, and returns a handle to it.
fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
