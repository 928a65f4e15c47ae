//! The cluster, the cloud and the daemons together. Here instances become nodes.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_api::Manifests;
use tenon_engine::{Clock, ClusterError};
use tenon_model::{Catalog, Event, Pod, Taint};
use tokio::sync::Notify;

use crate::call::Call;
use crate::cloud::{InstanceChanges, SimCloud, SimInstance};
use crate::cluster::{Boot, SimCluster};
use crate::daemons::Daemons;
use crate::faults::{ApiServerFaults, BootFaults, CallFault, CallFaults};
use crate::rules::{History, RuleChecker};

/// The time from launch to Ready, unless a fault changes it.
const BOOT_TIME: SignedDuration = SignedDuration::from_secs(40);

/// The whole state of a simulation.
pub(crate) struct World {
    pub(crate) cluster: SimCluster,
    pub(crate) cloud: SimCloud,
    pub(crate) daemons: Daemons,
    pub(crate) history: History,
    pub(crate) rng: ChaCha8Rng,
    pub(crate) boot_faults: BootFaults,
    pub(crate) call_faults: CallFaults,
    pub(crate) api_faults: ApiServerFaults,
    pub(crate) events: Vec<(Timestamp, Event)>,
    pub(crate) evictions: Vec<(Timestamp, Arc<Pod>)>,
    pub(crate) deletions: Vec<(Timestamp, Arc<Pod>)>,
    pub(crate) calls: Vec<(Timestamp, Call)>,
    changes: InstanceChanges,
}

impl World {
    pub(crate) fn new(catalog: Arc<Catalog>, clock: &Clock, seed: u64, ends_at_rest: bool) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let cloud = SimCloud::new(catalog, clock.clone(), rng.random());
        let mut daemons = Daemons::default();
        daemons.add_replica();
        Self {
            cluster: SimCluster::new(clock.now(), rng.random()),
            changes: cloud.changes(),
            cloud,
            daemons,
            history: History::new(ends_at_rest),
            rng,
            boot_faults: BootFaults::default(),
            call_faults: CallFaults::default(),
            api_faults: ApiServerFaults::default(),
            events: Vec::new(),
            evictions: Vec::new(),
            deletions: Vec::new(),
            calls: Vec::new(),
        }
    }

    pub(crate) fn checker(&mut self) -> RuleChecker<'_> {
        RuleChecker::new(&self.cluster, &self.cloud, &self.daemons, &mut self.history)
    }

    /// Does what `kubectl apply` would.
    pub(crate) fn apply(&mut self, manifests: &Manifests) {
        for provisioner in &manifests.provisioners {
            self.history.record_provisioner(provisioner, self.cluster.now());
            self.cluster.store.apply_provisioner(provisioner);
        }
        let cluster = &mut self.cluster;
        manifests.nodes.iter().for_each(|node| cluster.store.apply_node(node));
        manifests.daemons.iter().for_each(|shape| cluster.apply_daemon_set(shape));
        manifests.workloads.iter().for_each(|workload| cluster.workloads.apply(&mut cluster.store, workload));
        manifests.pods.iter().for_each(|pod| cluster.store.apply_pod(pod));
        manifests.budgets.iter().for_each(|budget| cluster.apply_budget(budget));
    }

    /// Does everything that is due by `now`.
    fn advance(&mut self, now: Timestamp) {
        self.cluster.advance(now);
        while let Some(instance) = self.changes.try_next() {
            if instance.is_running() {
                self.checker().check_instance_start(&instance);
                self.boot(&instance);
            } else {
                self.checker().check_instance_end(&instance);
                self.cluster.kubelets.power_off(&mut self.cluster.store, &instance.id);
            }
        }
        self.checker().catch_up();
    }

    /// When the cluster, a daemon or the rules next have something due.
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        let daemons = self.daemons.next_due(self.cluster.now());
        [self.cluster.next_due(), daemons, self.history.next_audit].into_iter().flatten().min()
    }

    fn boot(&mut self, instance: &SimInstance) {
        if self.history.is_injected(&instance.id) {
            return;
        }
        let (request, now) = (&instance.request, self.cluster.now());
        let mut node = self.cloud.node(instance);
        // The resources that a Provisioner declares come from the image or a device plugin, so EC2 does not know them.
        if let Some(spec) = self.cluster.state().spec_of(&request.provisioner) {
            node.allocatable += &spec.added_resources(&instance.instance_type);
        }
        let startup_taints = request.node.startup_taints.iter().filter(|&taint| *taint != Taint::held());
        let boot = Boot {
            node,
            startup_taints: startup_taints.cloned().collect(),
            slow_taints: Vec::new(),
            registers_at: None,
            ready_at: now + BOOT_TIME,
        };
        if let Some(boot) = self.boot_faults.apply(boot, &request.provisioner, now, &mut self.rng) {
            self.cluster.kubelets.boot(&mut self.cluster.store, &instance.id, boot);
        }
    }

    /// Logs a call, and returns the fault that applies to it.
    pub(crate) fn begin_call(&mut self, call: Call) -> Option<CallFault> {
        let now = self.cluster.now();
        if !call.is_poll() {
            self.calls.push((now, call));
        }
        self.call_faults.take(call).inspect(|fault| self.history.disturbances.record_impairment(now + fault.duration()))
    }

    /// Fails if a fault makes the API server reject `call`.
    pub(crate) fn admit(&mut self, call: Call) -> Result<(), ClusterError> {
        self.api_faults.admit(call, self.cluster.now(), &mut self.rng)
    }
}

/// The world, as the simulation's driver and the daemons' tasks share it.
pub(crate) struct SharedWorld {
    world: Mutex<World>,
    clock: Clock,
    /// Wakes the driver when [`World::next_due`] has changed.
    pub(crate) rescheduled: Notify,
}

impl SharedWorld {
    pub(crate) fn new(world: World, clock: Clock) -> Self {
        Self { world: Mutex::new(world), clock, rescheduled: Notify::new() }
    }

    /// Advances the world to the current time, and runs `act` on it.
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
