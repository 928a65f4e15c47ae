//! What happens in a large seed: the steps of its themes, changes of the load, and passing faults.

use itertools::Itertools;
use serde_json::{Value, json};

use super::cluster::{BUILD_JOB, GeneratedCluster, LOGS, PROTECTED_JOB, SHORT_JOB, SMALL_ZONE, WORKER};
use super::manifest::GeneratedWorkload;
use super::outline::{Outline, Theme};
use super::provisioners::{self, BATCH, GENERAL, RESERVED};
use crate::chaos::draws::Draws;
use crate::chaos::passing_faults::{self, ZONES};
use crate::chaos::yaml::GeneratedStep;

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;
/// For how long Jobs recur and nodes expire. The rules need hours to tell that a node is kept for good.
const LONG_ACTIVITY: u32 = 5 * HOUR;
/// No passing fault lasts longer.
const LONGEST_FAULT: u32 = 20 * MINUTE;

/// A change of one field of a Provisioner's spec.
struct SpecEdit {
    at: u32,
    provisioner: &'static str,
    path: [&'static str; 2],
    value: &'static str,
}

/// The steps, and the time from which nothing changes.
pub(super) fn draw(draws: &mut Draws, outline: &Outline, cluster: &GeneratedCluster) -> (Vec<GeneratedStep>, u32) {
    let mut generator = StepGenerator { draws, outline, cluster, steps: Vec::new(), edits: Vec::new(), end: 0 };
    if let Some(database) = cluster.database {
        let trigger = generator.draws.one_of(&["cordon", "eviction"]);
        generator.step(0, "operator", json!({"workload": database, "movesOn": trigger}));
    }
    for &theme in &outline.themes {
        let at = generator.draws.number(15 * MINUTE..=45 * MINUTE);
        generator.theme(theme, at);
    }
    for _ in 0..generator.draws.one_of(&[0, 0, 2, 5]) {
        let at = generator.draws.number(5 * MINUTE..=HOUR);
        generator.change_load(at);
    }
    if generator.draws.chance(30) {
        let times = generator.steps.iter().map(|&(at, _)| at).filter(|&at| at <= HOUR).chain([0]).collect_vec();
        for _ in 0..generator.draws.number(1..=4) {
            let at = generator.draws.one_of(&times);
            generator.passing_fault(at);
        }
    }
    generator.apply_edits();
    (generator.steps, generator.end)
}

struct StepGenerator<'a> {
    draws: &'a mut Draws,
    outline: &'a Outline,
    cluster: &'a GeneratedCluster,
    steps: Vec<GeneratedStep>,
    edits: Vec<SpecEdit>,
    /// When the last step is over.
    end: u32,
}

/// The steps of each theme.
impl StepGenerator<'_> {
    /// `at` is a time at which the cluster has started up.
    fn theme(&mut self, theme: Theme, at: u32) {
        match theme {
            Theme::ScaleDown => self.scale_all(at, &[0, 10, 30, 50]),
            Theme::Rollouts => self.rollouts(at),
            Theme::ShortJobs => {
                self.step(at, "scale", json!({"workload": WORKER, "replicas": 1}));
                self.recur(at, SHORT_JOB, MINUTE, 4 * MINUTE);
            }
            Theme::ProtectedJobs => {
                self.step(0, "scale", json!({"workload": WORKER, "replicas": 1}));
                self.recur(0, PROTECTED_JOB, 45 * MINUTE, 15 * MINUTE);
                self.edit(LONG_ACTIVITY, BATCH, ["disruption", "maxAge"], "Never");
            }
            Theme::Expiry => self.edit(LONG_ACTIVITY, GENERAL, ["disruption", "maxAge"], "720h"),
            Theme::Drift => {
                self.scale_all(at, &[60, 80, 100]);
                if self.draws.chance(50) {
                    self.step(at + 2 * MINUTE, "newImage", json!({}));
                } else {
                    self.edit(at + 2 * MINUTE, GENERAL, ["labels", "example.com/revision"], "2");
                }
            }
            Theme::NewDaemonSet => {
                let agent =
                    GeneratedWorkload::new("DaemonSet", "security", 0, self.draws.one_of(&["300m", "800m"]), "512Mi");
                self.step(at, "apply", agent.manifest());
            }
            Theme::Sidecar => {
                let requests = json!({"cpu": self.draws.one_of(&["200m", "600m"]), "memory": "256Mi"});
                self.step(0, "injectSidecar", json!({"daemonSet": LOGS, "requests": requests}));
                self.scale_all(at, &[100, 150]);
            }
            Theme::Drains => (0..self.draws.number(2..=6)).for_each(|_| self.drain(at)),
            Theme::Limits => {
                for round in 0..self.draws.number(2..=4) {
                    self.scale_all(at + round * 6 * MINUTE, if round % 2 == 0 { &[100, 200] } else { &[30, 100] });
                    (0..3).for_each(|_| self.passing_fault(at + round * 6 * MINUTE));
                }
            }
            Theme::DegradedWatch => {
                self.step(at, "watchBreak", json!({"of": "others", "for": "15m"}));
                self.step(at + 6 * MINUTE, "interrupt", json!({"nodes": 2}));
                self.end = self.end.max(at + 15 * MINUTE);
            }
            lasting => self.lasting_fault(lasting, at),
        }
    }

    /// A fault that never ends, and then a change of the load that tenon has to follow in spite of it.
    fn lasting_fault(&mut self, theme: Theme, at: u32) {
        let draws = &mut *self.draws;
        let start = draws.one_of(&[0, 0, at]);
        let (start, action, fields) = match theme {
            Theme::SpotShortage => {
                (start, "noCapacity", json!({"capacityType": "spot", "zone": draws.maybe_one_of(50, &ZONES)}))
            }
            Theme::Quota => {
                let vcpus = self.outline.cpus() * draws.one_of(&[1, 2, 3]) / 2;
                (start, "quota", json!({"vcpus": vcpus, "capacityType": draws.maybe(60, "spot")}))
            }
            Theme::DeadZone => (at, draws.one_of(&["notReady", "zoneOutage"]), json!({"zone": SMALL_ZONE})),
            Theme::SlowBoots => {
                let (time, jitter) = (draws.one_of(&["40s", "2m", "3m"]), draws.one_of(&["30s", "2m"]));
                (0, "bootTime", json!({"time": time, "jitter": jitter, "registerAfter": draws.maybe(60, "30s")}))
            }
            Theme::SlowTaint => {
                let key = draws.one_of(&["node.cilium.io/agent-not-ready", "readiness.k8s.io/storage"]);
                let (delay, provisioner) = (draws.one_of(&["90s", "3m"]), draws.maybe(30, GENERAL));
                (
                    0,
                    "strayTaint",
                    json!({"key": key, "effect": "NoSchedule", "removedAfter": delay, "provisioner": provisioner}),
                )
            }
            Theme::BrokenProvisioner if draws.chance(60) => {
                (0, "strayTaint", json!({"key": "example.com/broken", "effect": "NoSchedule", "provisioner": RESERVED}))
            }
            Theme::BrokenProvisioner => {
                (0, draws.one_of(&["neverRegister", "refuseLaunches"]), json!({"provisioner": RESERVED}))
            }
            Theme::SchedulerLag => (
                0,
                "schedulerLag",
                json!({"delay": draws.seconds(4), "of": draws.maybe_one_of(70, &["pods", "nodes"])}),
            ),
            _ => {
                self.cluster.foreign_nodes.iter().for_each(|node| self.step(at, "unreachable", json!({"node": node})));
                return self.scale_all(at + 10 * MINUTE, &[0, 10]);
            }
        };
        self.step(start, action, fields);
        if let Some(percents) = self.draws.maybe_one_of(70, &[[10, 50], [50, 100], [100, 150]]) {
            self.scale_all(at + 10 * MINUTE, &percents);
        }
    }

    fn rollouts(&mut self, at: u32) {
        let deployments = self.cluster.services.iter().filter(|service| service.kind == "Deployment").collect_vec();
        let rounds = self.draws.number(1..=4) as usize;
        for (index, deployment) in (0..).zip(deployments.iter().cycle().take(deployments.len() * rounds)) {
            self.step(at + index * HOUR / deployments.len() as u32, "rollout", json!({"workload": deployment.name}));
        }
    }

    fn drain(&mut self, from: u32) {
        let (at, nodes) = (from + self.draws.number(0..=20 * MINUTE), json!({"nodes": self.draws.number(1..=3)}));
        let actions =
            ["deleteNode", "deleteMachine", "loseMachine", "interrupt", "rebalance", "scheduledChange", "vanish"];
        match self.draws.number(0..=9) {
            0 => {
                self.step(at, "cordon", nodes);
                self.step(at + 20 * MINUTE, "uncordon", json!({}));
            }
            1 => self.step(at, "notReady", json!({"nodes": 1})),
            2 => self.step(at, "protect", json!({"nodes": 1})),
            3 => {
                let zone = self.draws.one_of(&ZONES);
                self.step(at, "interrupt", json!({"zone": zone}));
            }
            _ => {
                let action = self.draws.one_of(&actions);
                self.step(at, action, nodes);
            }
        }
    }
}

/// Steps that several themes use.
impl StepGenerator<'_> {
    fn step(&mut self, at: u32, action: &'static str, fields: Value) {
        self.steps.push((at, (action, fields)));
        self.end = self.end.max(at);
    }

    /// Scales each service to one of these `percents` of its first size.
    fn scale_all(&mut self, at: u32, percents: &[u32]) {
        for service in &self.cluster.services {
            let replicas = (service.replicas * self.draws.one_of(percents)).div_ceil(100);
            self.step(at, "scale", json!({"workload": service.name, "replicas": replicas}));
        }
    }

    fn change_load(&mut self, at: u32) {
        let service = self.draws.one_of(&self.cluster.services);
        let (action, fields) = match self.draws.number(0..=5) {
            0 => ("rollout", json!({"workload": service.name})),
            1 => ("runJob", json!({"workload": BUILD_JOB, "pods": self.draws.number(1..=20), "runTime": "10m"})),
            _ => ("scale", json!({"workload": service.name, "replicas": self.draws.number(0..=service.replicas * 2)})),
        };
        self.step(at, action, fields);
        self.end = self.end.max(at + 10 * MINUTE);
    }

    fn recur(&mut self, at: u32, job: &str, run_time: u32, every: u32) {
        let [run_time_text, every, lasts] = [run_time, every, LONG_ACTIVITY].map(|seconds| format!("{seconds}s"));
        self.step(at, "runJob", json!({"workload": job, "runTime": run_time_text, "every": every, "for": lasts}));
        self.end = self.end.max(at + LONG_ACTIVITY + run_time);
    }

    fn passing_fault(&mut self, at: u32) {
        let (offset, (action, fields)) = passing_faults::draw(self.draws);
        self.step(at + offset, action, fields);
        self.end = self.end.max(at + LONGEST_FAULT);
    }

    fn edit(&mut self, at: u32, provisioner: &'static str, path: [&'static str; 2], value: &'static str) {
        self.edits.push(SpecEdit { at, provisioner, path, value });
    }

    /// An `apply` holds a whole spec, so each has to include the edits before it.
    fn apply_edits(&mut self) {
        let edits = std::mem::take(&mut self.edits).into_iter().sorted_by_key(|edit| edit.at).collect_vec();
        for (name, spec) in &self.cluster.provisioners {
            let mut spec = spec.clone();
            for SpecEdit { at, path: [outer, inner], value, .. } in edits.iter().filter(|it| it.provisioner == *name) {
                spec[outer][inner] = json!(value);
                self.step(*at, "apply", provisioners::manifest(name, &spec));
            }
        }
    }
}
