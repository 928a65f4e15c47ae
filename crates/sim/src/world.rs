//! The cluster and the cloud together: instances become nodes, and faults befall calls.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_engine::{Clock, ClusterError};
use tenon_model::{Catalog, Event, Name, Pod, Taint};
use tokio::sync::Notify;

use crate::Call;
use crate::cloud::{InstanceChanges, SimCloud, SimInstance};
use crate::cluster::{Boot, SimCluster};
use crate::daemons::Daemons;
use crate::link::Mishap;
use crate::rules::Ledger;

const BOOT_TIME: SignedDuration = SignedDuration::from_secs(40);

/// Something unusual about the instances that are launched while it lasts.
#[derive(Clone, Debug)]
pub(crate) enum Quirk {
    /// They take `time` and up to `jitter` more to become Ready.
    BootTime { time: SignedDuration, jitter: SignedDuration },
    /// So many more of this Provisioner's never register.
    NeverRegister { provisioner: Option<Name>, instances: u32 },
    /// They register with a taint that nobody told tenon of.
    Taint(Taint),
}

/// A mishap that waits for its call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trip {
    pub(crate) mishap: Mishap,
    pub(crate) call: Option<Call>,
    /// How many such calls pass first.
    pub(crate) skip: u32,
}

/// Everything that is true in a simulation.
pub(crate) struct World {
    pub(crate) cluster: SimCluster,
    pub(crate) cloud: SimCloud,
    pub(crate) daemons: Daemons,
    pub(crate) ledger: Ledger,
    pub(crate) rng: ChaCha8Rng,
    /// Each with the time at which it ends.
    pub(crate) quirks: Vec<(Quirk, Timestamp)>,
    pub(crate) trips: Vec<Trip>,
    pub(crate) api_down_until: Timestamp,
    /// So many percent of conditional writes meet a conflict, until then.
    pub(crate) conflicts: (u32, Timestamp),
    pub(crate) events: Vec<(Timestamp, Event)>,
    pub(crate) evictions: Vec<(Timestamp, Arc<Pod>)>,
    pub(crate) calls: Vec<(Timestamp, Call)>,
    changes: InstanceChanges,
}

impl World {
    pub(crate) fn new(catalog: Arc<Catalog>, clock: &Clock, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let cloud = SimCloud::new(catalog, clock.clone(), rng.random());
        let mut daemons = Daemons::default();
        daemons.add_replica();
        Self {
            cluster: SimCluster::new(clock.now(), rng.random()),
            changes: cloud.changes(),
            cloud,
            daemons,
            ledger: Ledger::default(),
            rng,
            quirks: Vec::new(),
            trips: Vec::new(),
            api_down_until: Timestamp::MIN,
            conflicts: (0, Timestamp::MIN),
            events: Vec::new(),
            evictions: Vec::new(),
            calls: Vec::new(),
        }
    }

    /// Does everything that is due by `now`.
    fn advance(&mut self, now: Timestamp) {
        self.cluster.advance(now);
        while let Some(instance) = self.changes.try_next() {
            if instance.is_running() {
                self.judge_launch(&instance);
                self.boot(&instance);
            } else {
                self.judge_ending(&instance);
                self.cluster.kubelets.power_off(&mut self.cluster.store, &instance.id);
            }
        }
        self.judge_doubtful_bindings();
    }

    /// When something next happens by itself.
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        self.cluster.next_due().into_iter().chain(self.daemons.next_due(self.cluster.now())).min()
    }

    fn boot(&mut self, instance: &SimInstance) {
        if self.ledger.is_planted(&instance.id) {
            return;
        }
        let (request, now) = (&instance.request, self.cluster.now());
        let mut node = self.cloud.node(instance);
        // What the Provisioner declares comes from the image or a device plugin, of which EC2 knows nothing.
        if let Some(Ok(spec)) = self.cluster.state().provisioners.get(&request.provisioner).map(|stored| &stored.spec) {
            node.allocatable += &spec.resources;
        }
        let mut boot_time = BOOT_TIME;
        for (quirk, _) in self.quirks.iter_mut().filter(|(_, until)| now < *until) {
            match quirk {
                Quirk::BootTime { time, jitter } => {
                    boot_time =
                        *time + SignedDuration::from_millis(self.rng.random_range(0..=jitter.as_millis() as i64));
                }
                Quirk::NeverRegister { provisioner, instances }
                    if *instances > 0 && provisioner.as_ref().is_none_or(|only| *only == request.provisioner) =>
                {
                    *instances -= 1;
                    return;
                }
                Quirk::NeverRegister { .. } => {}
                Quirk::Taint(taint) => node.taints.push(taint.clone()),
            }
        }
        let startup_taints = request.node.startup_taints.iter().filter(|&taint| *taint != Taint::held());
        let boot = Boot { node, startup_taints: startup_taints.cloned().collect(), ready_at: now + boot_time };
        self.cluster.kubelets.boot(&mut self.cluster.store, &instance.id, boot);
    }

    /// Logs a call, and says what befalls it.
    pub(crate) fn begin(&mut self, call: Call) -> Option<Mishap> {
        if !call.is_poll() {
            self.calls.push((self.cluster.now(), call));
        }
        let mut sprung = None;
        self.trips.retain_mut(|trip| {
            if trip.call.map_or(call.is_poll(), |only| only != call) {
                return true;
            }
            let waits = trip.skip > 0 || sprung.is_some();
            trip.skip = trip.skip.saturating_sub(1);
            sprung = sprung.or((!waits).then_some(trip.mishap));
            waits
        });
        if let Some(mishap) = sprung {
            self.ledger.disturb(self.cluster.now() + mishap.hindrance());
        }
        sprung
    }

    /// Whether the API server takes a call.
    pub(crate) fn admit(&mut self, call: Call) -> Result<(), ClusterError> {
        let (now, (percent, until)) = (self.cluster.now(), self.conflicts);
        let conditional = matches!(call, Call::UpdateMachine | Call::UpdateProvisioner | Call::PatchNode);
        if now < self.api_down_until {
            Err(ClusterError::Unavailable("the API server refused the connection".into()))
        } else if conditional && now < until && self.rng.random_ratio(percent, 100) {
            Err(ClusterError::Conflict)
        } else {
            Ok(())
        }
    }
}

/// The world, as the simulation's driver and the daemons' tasks share it.
pub(crate) struct Shared {
    world: Mutex<World>,
    clock: Clock,
    /// Tells the driver that something is due at another time than it thought.
    pub(crate) rescheduled: Notify,
}

impl Shared {
    pub(crate) fn new(world: World, clock: Clock) -> Self {
        Self { world: Mutex::new(world), clock, rescheduled: Notify::new() }
    }

    /// Acts on the world as of now.
    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        let due = world.next_due();
        world.advance(self.clock.now());
        let result = act(&mut world);
        if world.next_due() != due {
            self.rescheduled.notify_one();
        }
        result
    }
}
