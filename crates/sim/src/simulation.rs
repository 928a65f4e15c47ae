//! Running the daemon against the simulated world, on virtual time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use tenon_api::{InputError, Manifests};
use tenon_engine::{Clock, Settings};
use tenon_model::{Catalog, Machine, Phase, ProvisionerStatus};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::client::SimClient;
use crate::cloud::SimCloud;
use crate::cluster::State;
use crate::daemons::ProcessConfig;
use crate::epoch::START;
use crate::outcome::Outcome;
use crate::rules::REST_PERIOD;
use crate::scenario::{Scenario, perform};
use crate::world::{SharedWorld, World};

/// A cluster has settled once nothing has changed for its longest `consolidateAfter` plus this.
const SETTLE_TIME: SignedDuration = SignedDuration::from_mins(5);
/// How long after its last step a run without a duration ends, settled or not.
const SETTLE_TIMEOUT: SignedDuration = SignedDuration::from_hours(3);
const PROBE_PERIOD: Duration = Duration::from_mins(1);

/// Manifests and their Scenario, ready to run.
#[derive(Debug)]
pub struct Simulation {
    manifests: Manifests,
    catalog: Arc<Catalog>,
    scenario: Scenario,
}

impl Simulation {
    /// Checks the Scenario among `manifests`, if there is one. The cloud sells `catalog`.
    pub fn new(manifests: Manifests, catalog: Arc<Catalog>) -> Result<Self, InputError> {
        Ok(Self { scenario: Scenario::of(&manifests, &catalog)?, manifests, catalog })
    }

    /// Runs tenon's daemon to the end. The same seed gives the same outcome.
    pub fn run(&self, seed: u64) -> Outcome {
        self.run_watched(seed, |_| ())
    }

    /// Like [`Simulation::run`], and regularly calls `watch` with the virtual time that has passed.
    pub fn run_watched(&self, seed: u64, watch: impl Fn(SignedDuration)) -> Outcome {
        on_virtual_time(self.drive(seed, probed_daemon, watch))
    }

    /// Runs any daemon to the end, such as one that breaks the rules to show that they are checked.
    pub fn run_with<F>(&self, seed: u64, daemon: impl Fn(Arc<SimClient>, Settings, CancellationToken) -> F) -> Outcome
    where
        F: Future<Output = ()> + Send + 'static,
    {
        on_virtual_time(self.drive(seed, daemon, |_| ()))
    }

    async fn drive<F>(
        &self,
        seed: u64,
        daemon: impl Fn(Arc<SimClient>, Settings, CancellationToken) -> F,
        watch: impl Fn(SignedDuration),
    ) -> Outcome
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (clock, origin) = (Clock::starting_at(START), Instant::now());
        let mut world = World::new(self.catalog.clone(), &clock, seed, self.scenario.ends_at_rest);
        world.apply(&self.manifests);
        let mut cloud_changes = world.cloud.changes();
        let shared = Arc::new(SharedWorld::new(world, clock.clone()));
        let mut steps = self.scenario.steps.iter().peekable();
        let mut taken = Vec::new();
        let (mut tasks, mut processes) = (JoinSet::new(), HashMap::new());

        loop {
            let now = clock.now();
            watch(now.duration_since(START));
            let (due, end) = shared.with(|world| {
                while let Some(step) = steps.next_if(|step| START + step.at <= now) {
                    let affected = perform(world, step).map(|count| format!(" (strikes {count})")).unwrap_or_default();
                    taken.push((now, format!("{}{affected}", step.text)));
                }
                let World { daemons, cluster, cloud, rng, .. } = world;
                daemons.supervise(cluster, |ProcessConfig { process, identity, own_pod, epoch, stop }| {
                    let client = Arc::new(SimClient::new(shared.clone(), cloud.reconnect(), process));
                    let (seed, clock) = (rng.random(), Clock::Virtual { start: epoch, origin });
                    let settings = Settings { identity, seed, clock, own_pod, dry_run: false, monitor: Arc::default() };
                    let task = tasks.spawn(daemon(client, settings, stop));
                    processes.insert(task.id(), process);
                    task
                });
                (world.next_due(), self.end(world))
            });
            if now >= end {
                break;
            }
            let next_step = steps.peek().map(|step| START + step.at);
            tokio::select! {
                biased;
                Some(ended) = tasks.join_next_with_id() => {
                    let (id, panicked) =
                        ended.map_or_else(|error| (error.id(), error.is_panic()), |(id, ())| (id, false));
                    shared.with(|world| {
                        world.checker().check_daemon_exit(processes[&id], panicked);
                        world.daemons.crash(processes[&id], world.cluster.now());
                    });
                }
                () = shared.rescheduled.notified() => {}
                _ = cloud_changes.next() => {}
                () = clock.sleep_until(due.into_iter().chain(next_step).fold(end, Timestamp::min)) => {}
            }
        }
        shared.with(|world| {
            world.checker().check_end();
            Outcome::new(world, taken)
        })
    }

    /// When the run ends, unless something more happens.
    fn end(&self, world: &World) -> Timestamp {
        if let Some(duration) = self.scenario.duration {
            return START + duration;
        }
        let ends = self.scenario.steps.iter().map(|step| step.at + step.lasts.unwrap_or_default());
        let (last_step, state) = (START + ends.max().unwrap_or_default(), world.cluster.state());
        let serving = state.machines.values().filter(|machine| machine.status.phase == Phase::Running).count();
        let instances = world.cloud.running().iter().filter(|it| it.cluster == SimCloud::CLUSTER).count();
        if serving != state.machines.len() || serving != instances {
            return last_step + SETTLE_TIMEOUT;
        }
        let specs = state.provisioners.values().filter_map(|provisioner| provisioner.spec.as_ref().ok());
        let consolidation = specs.filter_map(|spec| spec.disruption.consolidate_after.0).max().unwrap_or_default();
        let quiet =
            (consolidation + SETTLE_TIME).max(if self.scenario.ends_at_rest { REST_PERIOD } else { SETTLE_TIME });
        let retries = state.provisioners.values().flat_map(|provisioner| retries(&provisioner.status));
        let waits = state.machines.values().filter_map(|machine| end_of_wait(state, machine));
        let last_change = world.cluster.store.last_change.as_ref().map(|&(at, _)| at);
        (retries
            .chain(waits)
            .chain(last_change)
            .fold(last_step.max(world.history.disturbances.last_fault), Timestamp::max)
            + quiet)
            .min(last_step + SETTLE_TIMEOUT)
    }
}

/// tenon's daemon, until it ends or fails its liveness probe.
async fn probed_daemon(client: Arc<SimClient>, settings: Settings, stop: CancellationToken) {
    let monitor = settings.monitor.clone();
    let probe = async {
        while monitor.is_healthy() {
            sleep(PROBE_PERIOD).await;
        }
    };
    tokio::select! {
        biased;
        () = tenon_engine::run(client.clone(), client, settings, stop) => {}
        () = probe => {}
    }
}

fn on_virtual_time(run: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without I/O asks nothing of the system").block_on(run)
}

/// When the node of `machine` is drained at the latest, if it is waiting to empty by itself.
fn end_of_wait(state: &State, machine: &Machine) -> Option<Timestamp> {
    let since = state.nodes.get(machine.status.node.as_ref()?)?.removal_candidate_since()?;
    Some(since + state.spec_of(machine.provisioner())?.disruption.wait_to_empty())
}

/// The times at which a Provisioner's backoff ends, and at which it tries again what EC2 has refused.
fn retries(ProvisionerStatus { backoff, unavailable, .. }: &ProvisionerStatus) -> impl Iterator<Item = Timestamp> {
    itertools::chain!(
        backoff.iter().map(|it| it.retry_at),
        unavailable.offerings.iter().map(|it| it.until),
        unavailable.quotas.iter().map(|it| it.until),
        unavailable.refusals.iter().map(|it| it.until),
    )
}
