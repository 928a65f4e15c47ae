//! A Kubernetes cluster in memory: an API server, and the controllers around it.
//!
//! It is a synchronous state machine. Each write goes through [`SimCluster::commit`], which tells the watches and puts
//! what must follow on the agenda, so time in which nothing happens costs nothing.

mod budgets;
mod kubelet;
mod lifecycle;
mod scheduler;
mod score;
mod state;
mod watch;
mod workloads;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::channel::mpsc::UnboundedReceiver;
use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Change, InstanceId, Key, Meta, Name, Node, Pod, Subject, Version, Workload};

pub(crate) use self::kubelet::Boot;
pub use self::state::State;
pub(crate) use self::watch::{Watched, Watches};

/// Tasks are due on a grid of this many milliseconds, so that a burst of changes wakes a controller once.
const TICK: i64 = 100;

/// Something that a controller or a kubelet is going to do. Each checks afresh whether it still applies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Register(InstanceId),
    Heartbeat(Name),
    RemoveStartupTaints(Name),
    AdvertiseDevices(Name),
    DetachVolumes(Name),
    EvictFromUnreachable(Name),
    DeleteIfInstanceGone(Name),
    CollectPods(Name),
    RunDaemons(Name),
    StartPod(Key, Name),
    StopPod(Key, Name),
    Reconcile(Workload),
    Schedule,
    CountBudget(Key),
}

/// The cluster.
pub(crate) struct SimCluster {
    pub(crate) state: State,
    pub(crate) watches: Watches,
    /// Every change so far, from which any earlier state can be rebuilt.
    pub(crate) journal: Vec<(Timestamp, Change)>,
    /// When a pod, a node or a Machine last changed, and which.
    pub(crate) last_stir: Option<(Timestamp, Subject)>,
    /// For each pod that became Ready, how long after its creation it first did.
    pub(crate) waits: Vec<SignedDuration>,
    now: Timestamp,
    rng: ChaCha8Rng,
    version: u64,
    agenda: BTreeSet<(Timestamp, Task)>,
    /// The pods by the node that they are bound to, and under `None` the rest.
    by_node: BTreeMap<Option<Name>, BTreeSet<Key>>,
    by_workload: BTreeMap<Workload, BTreeSet<Key>>,
    lives: BTreeMap<Key, Life>,
    controllers: BTreeMap<Workload, workloads::Controller>,
    budget_rules: BTreeMap<Key, tenon_api::Budget>,
    kubelets: BTreeMap<InstanceId, kubelet::Kubelet>,
    partitions: Vec<lifecycle::Partition>,
    /// The scheduler's cache, dropped by any change that it cannot follow.
    view: Option<scheduler::View>,
}

/// What the controllers know of a pod beyond the model.
#[derive(Clone, Debug, Default)]
struct Life {
    /// The revision of its controller's template that it was made from.
    revision: u32,
    /// The node that a DaemonSet made it for.
    pinned: Option<Name>,
    /// When it last became Ready.
    ready_since: Option<Timestamp>,
}

impl SimCluster {
    pub(crate) fn new(now: Timestamp, seed: u64) -> Self {
        Self {
            state: State::default(),
            watches: Watches::default(),
            journal: Vec::new(),
            last_stir: None,
            waits: Vec::new(),
            now,
            rng: ChaCha8Rng::seed_from_u64(seed),
            version: 0,
            agenda: BTreeSet::new(),
            by_node: BTreeMap::new(),
            by_workload: BTreeMap::new(),
            lives: BTreeMap::new(),
            controllers: BTreeMap::new(),
            budget_rules: BTreeMap::new(),
            kubelets: BTreeMap::new(),
            partitions: Vec::new(),
            view: None,
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    /// Does everything that is due by `now`.
    pub(crate) fn advance(&mut self, now: Timestamp) {
        self.now = now;
        while self.agenda.first().is_some_and(|(due, _)| *due <= now)
            && let Some((_, task)) = self.agenda.pop_first()
        {
            self.perform(task);
        }
        self.watches.deliver(now);
    }

    /// When something next happens by itself.
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        self.agenda.first().map(|(due, _)| *due).into_iter().chain(self.watches.next_due()).min()
    }

    pub(crate) fn watch(&mut self) -> UnboundedReceiver<Change> {
        self.watches.open(self.state.listing(), self.now)
    }

    pub(crate) fn pods_on(&self, node: &Name) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.pods_at(self.by_node.get(&Some(node.clone())))
    }

    pub(crate) fn pods_of(&self, workload: &Workload) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.pods_at(self.by_workload.get(workload))
    }

    fn unbound_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods_at(self.by_node.get(&None))
    }

    fn pods_at<'a>(&'a self, keys: Option<&'a BTreeSet<Key>>) -> impl Iterator<Item = &'a Arc<Pod>> {
        keys.into_iter().flatten().map(|key| &self.state.pods[key])
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::Register(instance) => self.register(&instance),
            Task::Heartbeat(node) => self.heartbeat(&node),
            Task::RemoveStartupTaints(node) => self.remove_startup_taints(&node),
            Task::AdvertiseDevices(node) => self.advertise_devices(&node),
            Task::DetachVolumes(node) => self.count_volumes(&node),
            Task::EvictFromUnreachable(node) => self.evict_from_unreachable(&node),
            Task::DeleteIfInstanceGone(node) => self.delete_if_instance_gone(&node),
            Task::CollectPods(node) => self.collect_pods(&node),
            Task::RunDaemons(node) => self.run_daemons(&node),
            Task::StartPod(key, uid) => self.start_pod(&key, &uid),
            Task::StopPod(key, uid) => self.stop_pod(&key, &uid),
            Task::Reconcile(workload) => self.reconcile(&workload),
            Task::Schedule => self.schedule(),
            Task::CountBudget(key) => self.count_budget(&key),
        }
    }

    /// Puts `task` on the first tick after `time`.
    fn at(&mut self, time: Timestamp, task: Task) {
        let late = SignedDuration::from_millis(TICK - time.as_millisecond() % TICK);
        self.agenda.insert((time.saturating_add(late).unwrap_or(time), task));
    }

    fn after(&mut self, delay: SignedDuration, task: Task) {
        self.at(self.now + delay, task);
    }

    fn soon(&mut self, task: Task) {
        self.at(self.now, task);
    }

    /// Stores a change, and wakes whoever watches for it.
    fn commit(&mut self, change: Change) {
        match &change {
            Change::Pod(pod) => self.pod_changes(&pod.key, Some(pod)),
            Change::PodRemoved(key, _) => self.pod_changes(key, None),
            Change::Node(node) => self.node_changes(&node.meta.name),
            Change::NodeRemoved(name, _) => {
                self.node_changes(name);
                self.after(lifecycle::POD_COLLECTION, Task::CollectPods(name.clone()));
            }
            _ => {}
        }
        match &change {
            Change::Pod(pod) => self.last_stir = Some((self.now, Subject::from(&**pod))),
            Change::Node(node) => self.last_stir = Some((self.now, Subject::from(&**node))),
            Change::Machine(machine) => self.last_stir = Some((self.now, Subject::from(&**machine))),
            _ => {}
        }
        self.watches.announce(&change, self.now);
        self.journal.push((self.now, change.clone()));
        self.state.apply(change);
    }

    fn node_changes(&mut self, name: &Name) {
        self.view = None;
        self.soon(Task::RunDaemons(name.clone()));
        self.after(scheduler::BACKOFF, Task::Schedule);
    }

    fn pod_changes(&mut self, key: &Key, new: Option<&Arc<Pod>>) {
        let old = self.state.pods.get(key).cloned();
        let Some(pod) = new.or(old.as_ref()) else { return };
        let place = |pod: &Pod| (pod.node().cloned(), pod.is_deleting());
        let (from, to) = (old.as_deref().map(place), new.map(|new| place(new)));
        if from != to {
            if let Some((node, _)) = &from {
                self.by_node.entry(node.clone()).or_default().remove(key);
            }
            if let Some((node, _)) = &to {
                self.by_node.entry(node.clone()).or_default().insert(key.clone());
            }
            match (&from, &to, &mut self.view) {
                (Some((Some(_), _)), _, view) => *view = None,
                (_, Some((Some(node), _)), Some(view)) => view.place(&pod.shape, node),
                _ => {}
            }
            self.after(if old.is_none() { SignedDuration::ZERO } else { scheduler::BACKOFF }, Task::Schedule);
        }
        let siblings = self.by_workload.entry(pod.shape.workload.clone()).or_default();
        if new.is_some() {
            siblings.insert(key.clone());
        } else {
            siblings.remove(key);
            if let Some(node) = self.lives.remove(key).and_then(|life| life.pinned) {
                self.soon(Task::RunDaemons(node));
            }
        }
        self.soon(Task::Reconcile(pod.shape.workload.clone()));
        for budget in self.budgets_covering(pod) {
            self.soon(Task::CountBudget(budget));
        }
    }

    fn edit_pod(&mut self, key: &Key, edit: impl FnOnce(&mut Pod)) {
        let Some(old) = self.state.pods.get(key) else { return };
        let mut pod = Pod::clone(old);
        edit(&mut pod);
        if pod != **old {
            self.commit(Change::Pod(Arc::new(pod)));
        }
    }

    fn edit_node(&mut self, name: &Name, edit: impl FnOnce(&mut Node)) {
        let Some(old) = self.state.nodes.get(name) else { return };
        let mut node = Node::clone(old);
        edit(&mut node);
        if node.meta.deleting && !node.finalizer {
            self.commit(Change::NodeRemoved(node.meta.name, node.meta.uid));
        } else if node != **old {
            node.meta.version = self.next_version();
            self.commit(Change::Node(Arc::new(node)));
        }
    }

    fn next_version(&mut self) -> Version {
        self.version += 1;
        Version(self.version)
    }

    fn new_uid(&mut self) -> Name {
        format!("{:016x}", self.rng.random::<u64>()).into()
    }

    fn new_meta(&mut self, name: &Name) -> Meta {
        let (uid, version) = (self.new_uid(), self.next_version());
        Meta { name: name.clone(), uid, version, created: self.now, deleting: false }
    }
}
