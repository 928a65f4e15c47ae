//! A random cluster and random faults for it, generated from a seed.
//!
//! They are ordinary manifests with a Scenario, so a seed that fails can be printed, reduced and kept as a test.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use tenon_api::Manifests;
use tenon_model::{Catalog, label};

use crate::call::Call;
use crate::cluster::Watched;
use crate::faults::CallFault;
use crate::simulation::Simulation;

/// Few types, so that launches and faults often involve the same offerings, quotas and addresses.
const TYPES: [&str; 6] = ["c5.large", "c5.xlarge", "m5.large", "m5.xlarge", "m5.2xlarge", "r5.large"];
const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
/// Each episode starts within this many seconds.
const FAULT_WINDOW: u32 = 900;

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
    let mut catalog = tenon_api::built_in_catalog();
    catalog.instance_types.retain(|instance_type| TYPES.contains(&instance_type.name.as_str()));
    Arc::new(catalog)
});

/// The simulation of `seed`, to be run with the same seed.
pub fn simulation(seed: u64) -> Simulation {
    let manifests = Manifests::parse("chaos", &manifests(seed)).expect("generated manifests are valid");
    Simulation::new(manifests, CATALOG.clone()).expect("generated manifests are valid")
}

/// The manifests and the Scenario of `seed`, as YAML.
pub fn manifests(seed: u64) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let provisioners = ["general", "spare"][..rng.random_range(1..=2)].to_vec();
    let workloads = ["web", "api", "queue"][..rng.random_range(1..=3)].to_vec();
    let mut generator = ScenarioGenerator { rng, provisioners, workloads };

    let mut objects = generator.provisioners.clone().iter().map(|name| generator.provisioner(name)).collect_vec();
    objects.extend(generator.workloads.clone().iter().flat_map(|name| generator.workload(name)));
    objects.extend(generator.daemon_set());
    let count = generator.rng.random_range(3..=14);
    let steps = (0..count).flat_map(|_| generator.episode()).sorted_by_key(|&(at, _)| at);
    let steps = steps.map(|(at, (action, body))| format!("    - {{at: {at}s, {action}: {body}}}")).join("\n");
    let head = format!("apiVersion: tenon.sh/v1alpha1\nkind: Scenario\nmetadata: {{name: chaos-{seed}}}");
    let objects = objects.iter().join("\n---\n");
    format!("---\n{objects}\n---\n{head}\nspec:\n  endsAtRest: true\n  steps:\n{steps}\n")
}

/// An action's name and its fields.
type GeneratedAction = (&'static str, Value);

struct ScenarioGenerator {
    rng: ChaCha8Rng,
    provisioners: Vec<&'static str>,
    workloads: Vec<&'static str>,
}

impl ScenarioGenerator {
    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    /// `value`, with a probability of `percent` percent.
    fn maybe<T>(&mut self, percent: u32, value: T) -> Option<T> {
        self.rng.random_ratio(percent, 100).then_some(value)
    }

    fn seconds(&mut self, most: u32) -> String {
        format!("{}s", self.rng.random_range(1..=most))
    }

    fn provisioner(&mut self, name: &str) -> Value {
        let capacity_types = self.one_of(&[&["on-demand"][..], &["spot"], &["spot", "on-demand"]]);
        let spec = json!({
            "requirements": [
                {"key": label::INSTANCE_TYPE, "operator": "In", "values": TYPES},
                {"key": label::CAPACITY_TYPE, "operator": "In", "values": capacity_types},
            ],
            "weight": self.one_of(&[0, 0, 10]),
            "limits": self.one_of(&[json!({}), json!({}), json!({"cpu": 12}), json!({"nodes": 3})]),
            "seating": self.one_of(&[true, true, true, false]),
            "startupTaints": self.maybe(20, json!([{"key": "example.com/starting", "effect": "NoSchedule"}])),
            "registrationTimeout": self.one_of(&["5m", "15m"]),
            "disruption": {
                "consolidateAfter": self.one_of(&["30s", "2m", "5m", "Never"]),
                "budgets": [{"nodes": self.one_of(&["1", "2", "10%", "50%"])}],
            },
            "aws": {"volumeSize": self.one_of(&["20Gi", "20Gi", "40Gi"])},
        });
        json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": {"name": name}, "spec": spec})
    }

    /// A Deployment or a StatefulSet, perhaps with a budget.
    fn workload(&mut self, name: &str) -> Vec<Value> {
        let selector = json!({"matchLabels": {"app": name}});
        let requests = json!({
            "cpu": self.one_of(&["250m", "500m", "1", "1500m", "3"]),
            "memory": self.one_of(&["256Mi", "1Gi", "3Gi", "6Gi"]),
        });
        let spread = json!([{
            "topologyKey": label::ZONE,
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": selector,
        }]);
        let anti_affinity = json!([{"topologyKey": label::HOSTNAME, "labelSelector": selector}]);
        let anti_affinity =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": anti_affinity}});
        let pod = json!({
            "containers": [{"name": name, "resources": {"requests": requests}}],
            "topologySpreadConstraints": self.maybe(30, spread),
            "affinity": self.maybe(15, anti_affinity),
        });
        let surge = self.maybe(20, json!({label::SURGE: "true"}));
        let workload = json!({
            "apiVersion": "apps/v1",
            "kind": self.one_of(&["Deployment", "Deployment", "Deployment", "StatefulSet"]),
            "metadata": {"name": name, "annotations": surge},
            "spec": {
                "replicas": self.rng.random_range(1..=4),
                "selector": selector,
                "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
            },
        });
        let budget = json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": name},
            "spec": {"selector": selector, "maxUnavailable": self.one_of(&[json!(1), json!("50%")])},
        });
        [workload].into_iter().chain(self.maybe(40, budget)).collect()
    }

    fn daemon_set(&mut self) -> Option<Value> {
        let pod = json!({
            "containers": [{"name": "agent", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}],
            "tolerations": self.maybe(50, json!([{"operator": "Exists"}])),
        });
        let template = json!({"metadata": {"labels": {"app": "agent"}}, "spec": pod});
        let spec = json!({"selector": {"matchLabels": {"app": "agent"}}, "template": template});
        self.maybe(
            60,
            json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec}),
        )
    }

    /// Something that gives tenon work, and faults that occur while it does that work.
    fn episode(&mut self) -> Vec<(u32, GeneratedAction)> {
        let at = if self.rng.random_ratio(1, 6) { 0 } else { self.rng.random_range(0..FAULT_WINDOW) };
        let mut steps = self.work(at);
        for _ in 0..self.rng.random_range(0..=3) {
            let offset = self.one_of(&[0, 0, 1, 2, 3, 35, 41, 60, 310]);
            steps.push((at + offset, if self.rng.random() { self.cloud_fault() } else { self.daemon_fault() }));
        }
        steps
    }

    fn work(&mut self, at: u32) -> Vec<(u32, GeneratedAction)> {
        let (workload, provisioner) = (self.one_of(&self.workloads.clone()), self.one_of(&self.provisioners.clone()));
        let selector = json!({"nodes": self.one_of(&[1, 1, 2, 3])});
        let action = match self.rng.random_range(0..16) {
            0..=5 => ("scale", json!({"workload": workload, "replicas": self.rng.random_range(0..=7)})),
            6 => ("rollout", json!({"workload": workload})),
            7 => ("apply", self.provisioner(provisioner)),
            8 => ("newImage", json!({})),
            9 => {
                let deleted = ("delete", json!({"kind": "Provisioner", "name": provisioner}));
                let broken = self.one_of(&[deleted, ("invalidate", json!({"provisioner": provisioner}))]);
                return vec![
                    (at, broken),
                    (at + self.rng.random_range(1..600), ("apply", self.provisioner(provisioner))),
                ];
            }
            10 => ("notReady", json!({"nodes": 1, "for": self.seconds(1200)})),
            11 => ("zoneOutage", json!({"zone": self.one_of(&ZONES), "for": self.seconds(1200)})),
            12 | 13 => (self.one_of(&["deleteMachine", "deleteNode", "loseMachine"]), selector),
            _ => (self.one_of(&["interrupt", "rebalance", "scheduledChange", "stop", "vanish"]), selector),
        };
        vec![(at, action)]
    }

    fn cloud_fault(&mut self) -> GeneratedAction {
        let (zone, percent, lasts) = (self.one_of(&ZONES), self.one_of(&[30, 70, 100]), self.seconds(600));
        let (name, mut fields) = match self.rng.random_range(0..17) {
            0 => ("noCapacity", json!({"zone": self.maybe(60, zone), "capacityType": self.maybe(50, "spot")})),
            1 => ("noCapacity", json!({"instanceType": self.one_of(&TYPES)})),
            2 => ("quota", json!({"vcpus": self.one_of(&[0, 2, 4, 8]), "capacityType": self.maybe(40, "spot")})),
            3 => ("fullSubnet", json!({"zone": zone})),
            4 => ("shortLaunches", json!({"most": 1})),
            5 => ("refuseLaunches", json!({})),
            6 => ("dnsDelay", json!({"delay": self.seconds(60)})),
            7 => ("reuseAddresses", json!({})),
            8 => ("bootTime", json!({"time": self.seconds(120), "jitter": self.seconds(240)})),
            9 => ("neverRegister", json!({"instances": self.one_of(&[1, 2, 100])})),
            10 => ("failTerminations", json!({})),
            11 => ("laggingReads", json!({"delay": self.seconds(300)})),
            12 => {
                return self.one_of(&[
                    ("leak", json!({})),
                    ("leak", json!({"cluster": "other"})),
                    ("strayMessages", json!({})),
                ]);
            }
            _ => (self.one_of(&["ec2Outage", "throttle", "lostReplies", "partialReads"]), json!({"percent": percent})),
        };
        fields["for"] = lasts.into();
        (name, fields)
    }

    fn daemon_fault(&mut self) -> GeneratedAction {
        let lasts = self.seconds(300);
        match self.rng.random_range(0..17) {
            0 => ("apiOutage", json!({"for": lasts})),
            1 => ("conflicts", json!({"percent": 50, "for": lasts})),
            2 | 3 => {
                let of = self.one_of(&Watched::iter().collect_vec()).to_string();
                ("watchLag", json!({"delay": self.seconds(120), "of": self.maybe(70, of), "for": lasts}))
            }
            4 => ("watchBreak", json!({"for": lasts})),
            5 => ("restart", json!({"for": self.maybe(50, lasts)})),
            6 => ("restart", json!({self.one_of(&["clockAhead", "clockBehind"]): self.seconds(120)})),
            7 | 8 => ("splitBrain", json!({"for": lasts})),
            9 => ("standby", json!({})),
            10 => ("clockJump", json!({self.one_of(&["ahead", "behind"]): self.seconds(120)})),
            _ => {
                let call = self.one_of(&Call::iter().collect_vec()).to_string();
                let (call, skip) = self.maybe(40, (Some(call), 0)).unwrap_or((None, self.rng.random_range(0..30)));
                let fault = self.one_of(&CallFault::iter().collect_vec()).to_string();
                ("trip", json!({"fault": fault, "call": call, "skip": skip}))
            }
        }
    }
}
