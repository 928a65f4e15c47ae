//! Running the daemon against the simulated world, on virtual time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use tenon_api::{InputError, Manifests};
use tenon_engine::{Clock, Intervals, Settings};
use tenon_model::Catalog;
use tenon_model::provisioner::{Aws, Resolved};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::client::SimClient;
use crate::cloud::Region;
use crate::daemons::ProcessConfig;
use crate::ending::{SETTLE_TIME, settles_at};
use crate::epoch::START;
use crate::outcome::Outcome;
use crate::rules::REST_PERIOD;
use crate::scenario::{Scenario, ScenarioStep, perform};
use crate::world::{SharedWorld, World};

/// How long after its last step a run without a duration ends, settled or not.
const SETTLE_TIMEOUT: SignedDuration = SignedDuration::from_hours(3);
/// How often a run looks at when it will end. It is well below the time that a cluster takes to settle.
const LOOK_PERIOD: SignedDuration = SignedDuration::from_mins(1);
const PROBE_PERIOD: Duration = Duration::from_mins(1);
/// A reading for the cost history visits every node, and no decision depends on it. A run's bill is the cloud's own.
pub(crate) const READ_COST_EVERY: Duration = Duration::from_hours(1);

/// Manifests and their Scenario, ready to run.
#[derive(Debug)]
pub struct Simulation {
    pub(crate) manifests: Arc<Manifests>,
    /// What is applied on top of them at the start.
    files: Option<Manifests>,
    catalog: Arc<Catalog>,
    scenario: Scenario,
    has_exact_cost_history: bool,
}

/// How one run goes.
pub(crate) struct RunOptions<W, E> {
    pub(crate) seed: u64,
    pub(crate) checks_rules: bool,
    pub(crate) intervals: Intervals,
    /// Is regularly called with the virtual time that has passed.
    pub(crate) watch: W,
    /// Says when the run ends, unless something more happens.
    pub(crate) end: E,
}

impl Simulation {
    /// Checks the Scenario among `manifests`, if there is one. The cloud sells `catalog`.
    ///
    /// If they describe a real cluster at some moment, the run continues from there.
    pub fn new(manifests: impl Into<Arc<Manifests>>, catalog: Arc<Catalog>) -> Result<Self, InputError> {
        let manifests = manifests.into();
        Ok(Self {
            scenario: Scenario::of(&manifests, None, &catalog)?,
            manifests,
            files: None,
            catalog,
            has_exact_cost_history: false,
        })
    }

    /// The same for a `cluster`, with `files` that are applied to it at the start and may hold the Scenario.
    pub fn on_top(cluster: Arc<Manifests>, files: Manifests, catalog: Arc<Catalog>) -> Result<Self, InputError> {
        let scenario = Scenario::of(&files, Some(&cluster), &catalog)?;
        Ok(Self { scenario, manifests: cluster, files: Some(files), catalog, has_exact_cost_history: false })
    }

    /// It with a daemon that reads the cost as often as a real one. Otherwise the history counts most time as not seen.
    #[must_use]
    pub fn with_exact_cost_history(self) -> Self {
        Self { has_exact_cost_history: true, ..self }
    }

    /// When its runs begin.
    pub fn start(&self) -> Timestamp {
        self.manifests.observed_at.unwrap_or(START)
    }

    /// What EC2 settings resolve to at the start.
    pub fn resolve(&self, settings: &Aws) -> Resolved {
        let mut region = Region::new(self.catalog.clone(), self.start(), 0);
        region.learn(&self.manifests.records);
        region.resolve(settings)
    }

    /// Runs tenon's daemon to the end. The same seed gives the same outcome.
    pub fn run(&self, seed: u64) -> Outcome {
        self.run_watched(seed, |_| ())
    }

    /// Like [`Simulation::run`], and regularly calls `watch` with the virtual time that has passed.
    pub fn run_watched(&self, seed: u64, watch: impl Fn(SignedDuration)) -> Outcome {
        self.run_under(self.options(seed, watch))
    }

    /// Runs any daemon to the end, such as one that breaks the rules to show that they are checked.
    pub fn run_with<F>(&self, seed: u64, daemon: impl Fn(Arc<SimClient>, Settings, CancellationToken) -> F) -> Outcome
    where
        F: Future<Output = ()> + Send + 'static,
    {
        on_virtual_time(self.drive(self.options(seed, |_| ()), daemon))
    }

    pub(crate) fn run_under(
        &self,
        options: RunOptions<impl Fn(SignedDuration), impl FnMut(&mut World) -> Timestamp>,
    ) -> Outcome {
        on_virtual_time(self.drive(options, probed_daemon))
    }

    /// The options that the Scenario sets.
    fn options<W>(&self, seed: u64, watch: W) -> RunOptions<W, impl FnMut(&mut World) -> Timestamp> {
        let Scenario { duration, ends_at_rest, steps } = &self.scenario;
        let ends = steps.iter().map(|step| step.at + step.lasts.unwrap_or_default());
        let (start, quiet) = (self.start(), if *ends_at_rest { REST_PERIOD } else { SETTLE_TIME });
        let last_step = start + ends.max().unwrap_or_default();
        let end = move |world: &mut World| match *duration {
            Some(duration) => start + duration,
            None => settles_at(world, last_step, quiet).into_iter().fold(last_step + SETTLE_TIMEOUT, Timestamp::min),
        };
        let mut intervals = Intervals::default();
        if !self.has_exact_cost_history && !steps.iter().any(ScenarioStep::trips_cost_history) {
            intervals.reading = READ_COST_EVERY;
        }
        RunOptions { seed, checks_rules: true, intervals, watch, end }
    }

    fn world(&self, clock: &Clock, seed: u64) -> World {
        // If the cluster is itself a simulated one, the same seed would give out its IDs again.
        let seed = if self.manifests.observed_at.is_some() { !seed } else { seed };
        let mut world = World::new(self.catalog.clone(), clock, seed, self.scenario.ends_at_rest);
        match self.manifests.observed_at {
            Some(_) => world.restore(&self.manifests),
            None => world.apply(&self.manifests),
        }
        self.files.iter().for_each(|files| world.apply(files));
        world
    }

    async fn drive<F>(
        &self,
        options: RunOptions<impl Fn(SignedDuration), impl FnMut(&mut World) -> Timestamp>,
        daemon: impl Fn(Arc<SimClient>, Settings, CancellationToken) -> F,
    ) -> Outcome
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (RunOptions { seed, checks_rules, intervals, watch, end: mut find_end }, start) = (options, self.start());
        let (clock, origin) = (Clock::starting_at(start), Instant::now());
        let mut world = self.world(&clock, seed);
        world.checks_rules = checks_rules;
        let (mut end, mut next_look) = (start, start);
        let mut cloud_changes = world.cloud.changes();
        let shared = Arc::new(SharedWorld::new(world, clock.clone()));
        let mut steps = self.scenario.steps.iter().peekable();
        let mut taken = Vec::new();
        let (mut tasks, mut processes) = (JoinSet::new(), HashMap::new());

        loop {
            let now = clock.now();
            watch(now.duration_since(start));
            let due = shared.with(|world| {
                while let Some(step) = steps.next_if(|step| start + step.at <= now) {
                    let affected = perform(world, step).map(|count| format!(" (strikes {count})")).unwrap_or_default();
                    taken.push((now, format!("{}{affected}", step.text)));
                }
                if now >= next_look.min(end) {
                    (end, next_look) = (find_end(world), now + LOOK_PERIOD);
                }
                let World { daemons, cluster, cloud, rng, .. } = world;
                daemons.supervise(cluster, |ProcessConfig { process, identity, own_pod, epoch, stop }| {
                    let client = Arc::new(SimClient::new(shared.clone(), cloud.reconnect(), process));
                    let (seed, clock) = (rng.random(), Clock::Virtual { start: epoch, origin });
                    let monitor = Arc::default();
                    let settings = Settings { identity, seed, clock, own_pod, dry_run: false, intervals, monitor };
                    let task = tasks.spawn(daemon(client, settings, stop));
                    processes.insert(task.id(), process);
                    task
                });
                world.next_due()
            });
            if now >= end {
                break;
            }
            let next_step = steps.peek().map(|step| start + step.at);
            tokio::select! {
                biased;
                Some(ended) = tasks.join_next_with_id() => {
                    let (id, panicked) =
                        ended.map_or_else(|error| (error.id(), error.is_panic()), |(id, ())| (id, false));
                    shared.with(|world| {
                        world.check(|it| it.check_daemon_exit(processes[&id], panicked));
                        world.daemons.crash(processes[&id], world.cluster.now());
                    });
                }
                () = shared.rescheduled.notified() => {}
                _ = cloud_changes.next() => {}
                () = clock.sleep_until(due.into_iter().chain(next_step).fold(end.min(next_look), Timestamp::min)) => {}
            }
        }
        shared.with(|world| {
            world.check(|it| it.check_end());
            Outcome::new(world, taken)
        })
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
