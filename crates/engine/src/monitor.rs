//! The daemon's health and metrics, for whoever serves them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tenon_model::{Reason, Scheduling, Snapshot};
use tokio::time::Instant;

/// The loop makes a pass every 30 s at the least, so one that has made none for this long hangs.
const SILENCE: Duration = Duration::from_mins(2);

type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

/// What a daemon shows of itself. No label has more values than there are Provisioners, or variants of an enum.
#[derive(Debug)]
pub struct Monitor {
    registry: Registry,
    last_pass: Mutex<Instant>,
    synced: AtomicBool,
    leader: Gauge,
    unschedulable_pods: Gauge,
    machines: By<2, Gauge>,
    cost: By<1, Gauge<f64, AtomicU64>>,
    backing_off: By<1, Gauge>,
    unavailable: By<1, Gauge>,
    actions: By<2, Counter>,
    events: By<1, Counter>,
    passes: Histogram,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Monitor {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("tenon");
        let passes = Histogram::new(exponential_buckets(0.001, 4.0, 7));
        registry.register("pass_duration_seconds", "How long a pass of the loop takes", passes.clone());
        Self {
            leader: register(&mut registry, "leader", "1 while this daemon is the one that acts"),
            unschedulable_pods: register(
                &mut registry,
                "unschedulable_pods",
                "Pods that the scheduler has found no node for",
            ),
            machines: register(&mut registry, "machines", "Machines, by Provisioner and phase"),
            cost: register(&mut registry, "cost_dollars_per_hour", "What a Provisioner's instances cost"),
            backing_off: register(
                &mut registry,
                "backing_off",
                "1 from a Provisioner's failed scale-up until it recovers",
            ),
            unavailable: register(
                &mut registry,
                "unavailable_offerings",
                "Offerings of a Provisioner that are held for lack of capacity",
            ),
            actions: register(&mut registry, "actions", "Calls to the cluster and the cloud, by action and result"),
            events: register(&mut registry, "events", "Events, by reason"),
            last_pass: Mutex::new(Instant::now()),
            synced: AtomicBool::new(false),
            passes,
            registry,
        }
    }
}

impl Monitor {
    /// Whether the loop is turning.
    pub fn is_healthy(&self) -> bool {
        self.last_pass.lock().unwrap_or_else(PoisonError::into_inner).elapsed() < SILENCE
    }

    /// Whether the daemon has read the cluster and is following it.
    pub fn is_ready(&self) -> bool {
        self.synced.load(Ordering::Relaxed)
    }

    /// The metrics, as OpenMetrics text.
    pub fn metrics(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }

    pub(crate) fn count_action(&self, action: &str, result: &str) {
        self.actions.get_or_create(&[("action", action.into()), ("result", result.into())]).inc();
    }

    pub(crate) fn count_event(&self, reason: Reason) {
        self.events.get_or_create(&[("reason", reason.to_string())]).inc();
    }

    pub(crate) fn observe_pass(&self, snapshot: &Snapshot, leading: bool, took: Duration) {
        *self.last_pass.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        self.synced.store(snapshot.synced, Ordering::Relaxed);
        self.passes.observe(took.as_secs_f64());
        self.leader.set(leading.into());
        let unschedulable = snapshot.pods.unbound().filter(|it| it.pod.scheduling == Scheduling::Unschedulable);
        self.unschedulable_pods.set(unschedulable.count() as i64);

        let mut machines = BTreeMap::<_, i64>::new();
        for machine in snapshot.machines() {
            *machines.entry((machine.provisioner(), machine.status.phase)).or_default() += 1;
        }
        self.machines.clear();
        for ((provisioner, phase), count) in machines {
            self.machines
                .get_or_create(&[("provisioner", provisioner.to_string()), ("phase", phase.to_string())])
                .set(count);
        }
        self.cost.clear();
        self.backing_off.clear();
        self.unavailable.clear();
        for provisioner in snapshot.provisioners() {
            let (by, status) = ([("provisioner", provisioner.meta.name.to_string())], &provisioner.status);
            self.cost.get_or_create(&by).set(status.cost_per_hour.dollars());
            self.backing_off.get_or_create(&by).set(status.backoff.is_some().into());
            self.unavailable.get_or_create(&by).set(status.unavailable.offerings.len() as i64);
        }
    }
}
