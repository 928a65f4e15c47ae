//! A small cluster for unit tests: one Provisioner, and one Machine in any phase.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_model::snapshot::{LaunchResult, Resolution};
use tenon_model::{
    Change, InstanceId, Key, LaunchOutcome, Machine, MachineStatus, Meta, Node, Period, Phase, Pod, Protection,
    Provisioner, Scheduling, Snapshot, fixture,
};

use crate::{Action, ControllerState, Decision, Identity, Task, decide, scan};

pub(crate) const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub(crate) fn instance_id() -> InstanceId {
    InstanceId("i-1".into())
}

/// The Provisioner `general`, its Machine `general-abc-0`, and that Machine's node `node` once it has one.
pub(crate) struct TestCluster {
    pub snapshot: Snapshot,
    pub state: ControllerState,
    pub now: Timestamp,
}

impl TestCluster {
    /// A cluster whose Machine has just entered `phase`, with whatever the earlier phases lead to.
    pub(crate) fn at(phase: Phase) -> Self {
        let snapshot = Snapshot::default();
        let state = ControllerState::new(Identity { name: "leader".into(), ..Identity::default() }, &snapshot, START);
        let mut cluster = Self { snapshot, state, now: START };
        cluster.snapshot.catalog = Some(Arc::new(fixture::catalog()));
        cluster.apply(Change::Synced);
        cluster.apply(Change::Machine(Arc::new(machine(phase))));
        if phase >= Phase::Initializing {
            cluster.add_node();
        }
        cluster.with_spec(json!({}))
    }

    pub(crate) fn with_spec(mut self, spec: Value) -> Self {
        let spec = fixture::spec(spec);
        let resolved = json!({
            "subnets": [{"id": "subnet-1", "zone": "us-east-1a", "freeAddresses": 100}],
            "images": [{"id": "ami-1", "architecture": "amd64"}],
        });
        let resolution = Resolution { settings: spec.aws.clone(), at: START, result: Ok(parse(resolved)) };
        self.snapshot.cloud.resolutions.insert("general".into(), Arc::new(resolution));
        self.apply(Change::Provisioner(Arc::new(Provisioner::new("general", spec))));
        self
    }

    pub(crate) fn with_machine(mut self, edit: impl FnOnce(&mut Machine)) -> Self {
        let mut machine = Machine::clone(self.machine());
        edit(&mut machine);
        self.apply(Change::Machine(Arc::new(machine)));
        self
    }

    pub(crate) fn with_node(mut self, edit: impl FnOnce(&mut Node)) -> Self {
        if self.snapshot.node("node").is_none() {
            self.add_node();
        }
        let mut node = Node::clone(self.snapshot.node("node").unwrap());
        edit(&mut node);
        self.apply(Change::Node(Arc::new(node)));
        self
    }

    /// Adds a Ready pod of the Deployment `web` on the node, after `edit`.
    pub(crate) fn with_pod(mut self, edit: impl FnOnce(&mut Pod)) -> Self {
        let name = format!("web-{}", self.snapshot.pods.iter().count());
        let mut pod = Pod {
            key: Key::new("default", &name),
            uid: name.into(),
            shape: fixture::pod("web", "cpu=1").into(),
            scheduling: Scheduling::Bound("node".into()),
            created: START - SignedDuration::from_hours(1),
            ready: true,
            deleted_by: None,
            protection: Protection::default(),
        };
        edit(&mut pod);
        self.apply(Change::Pod(Arc::new(pod)));
        self
    }

    pub(crate) fn with_launch_outcome(mut self, outcome: LaunchOutcome) -> Self {
        let request = self.machine().spec.launch.clone();
        self.snapshot.cloud.launches.insert(request.token.clone(), Arc::new(LaunchResult { request, outcome }));
        self
    }

    /// Lets a time such as `10m` pass.
    pub(crate) fn after(mut self, time: &str) -> Self {
        self.now += time.parse::<Period>().unwrap().0;
        self
    }

    /// Runs a scan, whose proposals the next pass sees.
    pub(crate) fn scanned(mut self) -> Self {
        self.state.proposals = scan(&self.snapshot, &self.state, self.now, 0).proposals;
        self
    }

    pub(crate) fn apply(&mut self, change: Change) {
        self.snapshot.apply(change, self.now);
    }

    pub(crate) fn machine(&self) -> &Arc<Machine> {
        self.snapshot.machines().next().unwrap()
    }

    /// Makes one pass, and stores the Provisioner's status if the pass writes that.
    pub(crate) fn decide(&mut self) -> Decision {
        let decision = decide(&self.snapshot, &mut self.state, self.now, 0);
        for task in &decision.tasks {
            if let Action::UpdateProvisioner(stored, status) = &task.action {
                self.apply(Change::Provisioner(Arc::new(Provisioner {
                    status: *status.clone(),
                    ..(**stored).clone()
                })));
            }
        }
        decision
    }

    /// The next pass's write to the Machine.
    pub(crate) fn machine_write(&mut self) -> Option<Task> {
        self.decide().tasks.into_iter().find(|task| matches!(task.action, Action::UpdateMachine(..)))
    }

    /// The status that the next pass gives the Machine.
    pub(crate) fn next_status(&mut self) -> Option<MachineStatus> {
        let Action::UpdateMachine(_, status) = self.machine_write()?.action else { return None };
        Some(*status)
    }

    pub(crate) fn next_phase(&mut self) -> Option<Phase> {
        self.next_status().map(|status| status.phase)
    }

    /// Whether the next pass asks for such an action.
    pub(crate) fn asks(&mut self, wanted: impl Fn(&Action) -> bool) -> bool {
        self.decide().tasks.iter().any(|task| wanted(&task.action))
    }

    fn add_node(&mut self) {
        let expected = crate::estimate::node(&self.snapshot, self.machine()).unwrap();
        let node = Node {
            meta: Meta { uid: "node".into(), created: START, ..Meta::named("node") },
            instance: Some(instance_id()),
            labels: expected.labels(),
            allocatable: expected.template.allocatable.clone(),
            ready: true,
            ready_changed: START,
            finalizer: true,
            ..Node::default()
        };
        self.apply(Change::Node(Arc::new(node)));
    }
}

fn machine(phase: Phase) -> Machine {
    let spec = json!({
        "decidedAt": START, "provisionerGeneration": 1, "index": 0, "maxCapacity": {"cpu": 2},
        "planned": {"instanceType": "m5.large", "zone": "us-east-1a", "capacityType": "on-demand"},
        "launch": {
            "token": "abc", "count": 1, "provisioner": "general", "capacityType": "on-demand",
            "overrides": [{"instanceType": "m5.large", "zone": "us-east-1a", "subnet": "subnet-1", "image": "ami-1"}],
            "node": {"labels": {"tenon.sh/provisioner": "general"}},
        },
    });
    let instance = json!({
        "id": instance_id(), "instanceType": "m5.large", "zone": "us-east-1a", "capacityType": "on-demand",
        "subnet": "subnet-1", "image": "ami-1", "pricePerHour": 0.096, "capacity": {"cpu": 2}, "launchedAt": START,
    });
    let status = json!({
        "phase": phase, "since": START,
        "instance": (phase >= Phase::Registering).then_some(instance),
        "node": (phase >= Phase::Initializing).then_some("node"),
        "departure": phase.is_leaving().then(|| json!({"reason": "Drifted", "id": "general-abc-0"})),
    });
    Machine { meta: Meta { created: START, ..Meta::named("general-abc-0") }, spec: parse(spec), status: parse(status) }
}

fn parse<T: serde::de::DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}
