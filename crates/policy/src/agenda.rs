//! What a pass asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::provisioner::Aws;
use tenon_model::snapshot::Notes;
use tenon_model::{
    Event, InstanceId, Key, LaunchRequest, Machine, MachineStatus, Name, Node, NodePatch, Phase, Pod, Provisioner,
    Snapshot,
};

/// One call to the cloud or the cluster. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// Fetch the instance types and prices.
    FetchCatalog,
    /// Look up a Provisioner's subnets, security groups and images.
    Resolve(Name, Arc<Aws>),
    /// List this cluster's instances.
    TakeCensus,
    /// List the Machines' names afresh.
    CallRoll,
    /// Ask for one instance by its ID.
    Probe(InstanceId),
    /// Wait for a new instance's private DNS name.
    LookUpName(InstanceId),
    /// Launch instances.
    Launch(Arc<LaunchRequest>),
    /// Terminate an instance.
    Terminate(InstanceId),
    /// Clean up after old launches, sparing what these need.
    Tidy(Vec<Arc<LaunchRequest>>),
    /// Wait for messages of the interruption queue.
    ReceiveNotices,
    /// Delete the message with this receipt from the interruption queue.
    Acknowledge(String),
    /// Store a new Machine.
    CreateMachine(Arc<Machine>),
    /// Store a Machine's status.
    UpdateMachine(Arc<Machine>),
    /// Delete a Machine for good.
    RemoveMachine(Arc<Machine>),
    /// Store a Provisioner's status.
    UpdateProvisioner(Arc<Provisioner>),
    /// Change a node.
    PatchNode(Arc<Node>, NodePatch),
    /// Delete a node for good.
    RemoveNode(Arc<Node>),
    /// Bind pods to nodes.
    Bind(Bindings),
    /// Ask the scheduler to keep a node's room for a pod.
    Nominate(Arc<Pod>, Name),
    /// Evict a pod.
    Evict(Arc<Pod>),
    /// Restart a Deployment, as of this time.
    Restart(Key, Timestamp),
}

impl Action {
    /// Whether it changes anything in the cluster or the cloud.
    pub fn is_write(&self) -> bool {
        use Action::{CallRoll, FetchCatalog, LookUpName, Probe, ReceiveNotices, Resolve, TakeCensus};
        !matches!(self, FetchCatalog | Resolve(..) | TakeCensus | CallRoll | Probe(_) | LookUpName(_) | ReceiveNotices)
    }
}

/// A pod and the name of its node.
pub type Binding = (Arc<Pod>, Name);

/// Bindings that were checked together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bindings {
    /// Chains that are independent of each other. In each, a binding is valid only once those before it are done.
    pub chains: Vec<Vec<Binding>>,
    /// These come afterwards, in any order.
    pub free: Vec<Binding>,
}

/// What has to be true of the cluster as it is, read past the watches, for an action to go ahead.
///
/// A watch can lag without breaking, and a write is conditional on its own object alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Precondition {
    /// This Machine is stored just so.
    Unchanged(Arc<Machine>),
    /// Each of these Machines is, or else is gone.
    AllUnchanged(Vec<Arc<Machine>>),
    /// This node has no pods but those with these UIDs.
    NoOtherPods(Name, BTreeSet<Name>),
}

impl Precondition {
    /// That `node` has no pod which `snapshot` lacks.
    pub(crate) fn no_unseen_pods(snapshot: &Snapshot, node: &Name) -> Self {
        let bound = snapshot.pods.on(node).filter(|pod| pod.node().is_some());
        Self::NoOtherPods(node.clone(), bound.map(|pod| pod.uid.clone()).collect())
    }
}

/// An action, and what to tell users once it has succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// The action.
    pub action: Action,
    /// What is checked first. If that fails, so does the action.
    pub precondition: Option<Precondition>,
    /// The events.
    pub events: Vec<Event>,
}

impl Task {
    pub(crate) fn announce(&mut self, event: Event) -> &mut Self {
        self.events.push(event);
        self
    }
}

/// The outcome of one pass.
#[derive(Clone, Debug)]
pub struct Agenda {
    /// The time of the pass.
    pub now: Timestamp,
    /// What to do. Of several tasks for one object, only the first is started.
    pub tasks: Vec<Task>,
    /// What is true now, and worth telling. A state of affairs is listed in every pass for as long as it lasts.
    pub events: Vec<Event>,
    /// The notes for the next pass.
    pub notes: Notes,
    /// When the next pass is due, if nothing changes before.
    pub wake: Option<Timestamp>,
}

impl Agenda {
    pub(crate) fn new(snapshot: &Snapshot, now: Timestamp) -> Self {
        Self { now, tasks: Vec::new(), events: Vec::new(), notes: snapshot.notes.clone(), wake: None }
    }

    /// Whether `deadline` has come. If it has not, a pass is scheduled for then, so that no deadline is slept through.
    pub(crate) fn is_due(&mut self, deadline: Timestamp) -> bool {
        let due = self.now >= deadline;
        if !due {
            self.wake_at(deadline);
        }
        due
    }

    pub(crate) fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    pub(crate) fn push(&mut self, action: Action) -> &mut Task {
        self.tasks.push_mut(Task { action, precondition: None, events: Vec::new() })
    }

    pub(crate) fn tell(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Stores `machine` with a changed status.
    pub(crate) fn amend(&mut self, machine: &Machine, change: impl FnOnce(&mut MachineStatus)) -> &mut Task {
        let mut machine = machine.clone();
        change(&mut machine.status);
        self.push(Action::UpdateMachine(Arc::new(machine)))
    }

    /// Stores `machine` in a new phase.
    pub(crate) fn enter(
        &mut self,
        machine: &Machine,
        phase: Phase,
        change: impl FnOnce(&mut MachineStatus),
    ) -> &mut Task {
        let now = self.now;
        self.amend(machine, |status| {
            (status.phase, status.since) = (phase, now);
            change(status);
        })
    }
}
