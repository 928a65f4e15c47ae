//! The generator of small clusters: a few pods, and many faults in quick succession.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use rand::prelude::*;
use serde_json::{Value, json};
use tenon_model::{Catalog, label};

use super::draws::Draws;
use super::passing_faults::{self, TYPES, ZONES};
use super::yaml::{self, GeneratedStep};

/// Each episode starts within this many seconds.
const FAULT_WINDOW: u32 = 900;

/// Few types, so that launches and faults often involve the same offerings, quotas and addresses.
pub(super) static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
    let mut catalog = tenon_api::built_in_catalog();
    catalog.instance_types.retain(|instance_type| TYPES.contains(&instance_type.name.as_str()));
    Arc::new(catalog)
});

pub(super) fn manifests(seed: u64) -> String {
    let mut draws = Draws::new(seed);
    let provisioners = ["general", "spare"][..draws.rng.random_range(1..=2)].to_vec();
    let workloads = ["web", "api", "queue"][..draws.rng.random_range(1..=3)].to_vec();
    let mut generator = ScenarioGenerator { draws, provisioners, workloads };

    let mut objects = generator.provisioners.clone().iter().map(|name| generator.provisioner(name)).collect_vec();
    objects.extend(generator.workloads.clone().iter().flat_map(|name| generator.workload(name)));
    objects.extend(generator.daemon_set());
    let count = generator.draws.rng.random_range(3..=14);
    let steps = (0..count).flat_map(|_| generator.episode()).collect();
    yaml::stream(seed, &objects, steps, None)
}

struct ScenarioGenerator {
    draws: Draws,
    provisioners: Vec<&'static str>,
    workloads: Vec<&'static str>,
}

impl ScenarioGenerator {
    fn provisioner(&mut self, name: &str) -> Value {
        let capacity_types = self.draws.one_of(&[&["on-demand"][..], &["spot"], &["spot", "on-demand"]]);
        let spec = json!({
            "requirements": [
                {"key": label::INSTANCE_TYPE, "operator": "In", "values": TYPES},
                {"key": label::CAPACITY_TYPE, "operator": "In", "values": capacity_types},
            ],
            "weight": self.draws.one_of(&[0, 0, 10]),
            "limits": self.draws.one_of(&[json!({}), json!({}), json!({"cpu": 12}), json!({"nodes": 3})]),
            "seating": self.draws.one_of(&[true, true, true, false]),
            "startupTaints": self.draws.maybe(20, json!([{"key": "example.com/starting", "effect": "NoSchedule"}])),
            "registrationTimeout": self.draws.one_of(&["5m", "15m"]),
            "disruption": {
                "consolidateAfter": self.draws.one_of(&["30s", "2m", "5m", "Never"]),
                "budgets": [{"nodes": self.draws.one_of(&["1", "2", "10%", "50%"])}],
            },
            "aws": {"volumeSize": self.draws.one_of(&["20Gi", "20Gi", "40Gi"])},
        });
        json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": {"name": name}, "spec": spec})
    }

    /// A Deployment or a StatefulSet, perhaps with a budget.
    fn workload(&mut self, name: &str) -> Vec<Value> {
        let selector = json!({"matchLabels": {"app": name}});
        let requests = json!({
            "cpu": self.draws.one_of(&["250m", "500m", "1", "1500m", "3"]),
            "memory": self.draws.one_of(&["256Mi", "1Gi", "3Gi", "6Gi"]),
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
            "topologySpreadConstraints": self.draws.maybe(30, spread),
            "affinity": self.draws.maybe(15, anti_affinity),
        });
        let surge = self.draws.maybe(20, json!({label::SURGE: "true"}));
        let workload = json!({
            "apiVersion": "apps/v1",
            "kind": self.draws.one_of(&["Deployment", "Deployment", "Deployment", "StatefulSet"]),
            "metadata": {"name": name, "annotations": surge},
            "spec": {
                "replicas": self.draws.rng.random_range(1..=4),
                "selector": selector,
                "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
            },
        });
        let budget = json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": name},
            "spec": {"selector": selector, "maxUnavailable": self.draws.one_of(&[json!(1), json!("50%")])},
        });
        [workload].into_iter().chain(self.draws.maybe(40, budget)).collect()
    }

    fn daemon_set(&mut self) -> Option<Value> {
        let pod = json!({
            "containers": [{"name": "agent", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}],
            "tolerations": self.draws.maybe(50, json!([{"operator": "Exists"}])),
        });
        let template = json!({"metadata": {"labels": {"app": "agent"}}, "spec": pod});
        let spec = json!({"selector": {"matchLabels": {"app": "agent"}}, "template": template});
        self.draws.maybe(
            60,
            json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec}),
        )
    }

    /// Something that gives tenon work, and faults that occur while it does that work.
    fn episode(&mut self) -> Vec<GeneratedStep> {
        let at = if self.draws.rng.random_ratio(1, 6) { 0 } else { self.draws.rng.random_range(0..FAULT_WINDOW) };
        let mut steps = self.work(at);
        for _ in 0..self.draws.rng.random_range(0..=3) {
            let (offset, fault) = passing_faults::draw(&mut self.draws);
            steps.push((at + offset, fault));
        }
        steps
    }

    fn work(&mut self, at: u32) -> Vec<GeneratedStep> {
        let (workload, provisioner) = (self.draws.one_of(&self.workloads), self.draws.one_of(&self.provisioners));
        let selector = json!({"nodes": self.draws.one_of(&[1, 1, 2, 3])});
        let action = match self.draws.rng.random_range(0..16) {
            0..=5 => ("scale", json!({"workload": workload, "replicas": self.draws.rng.random_range(0..=7)})),
            6 => ("rollout", json!({"workload": workload})),
            7 => ("apply", self.provisioner(provisioner)),
            8 => ("newImage", json!({})),
            9 => {
                let deleted = ("delete", json!({"kind": "Provisioner", "name": provisioner}));
                let broken = self.draws.one_of(&[deleted, ("invalidate", json!({"provisioner": provisioner}))]);
                return vec![
                    (at, broken),
                    (at + self.draws.rng.random_range(1..600), ("apply", self.provisioner(provisioner))),
                ];
            }
            10 => ("notReady", json!({"nodes": 1, "for": self.draws.seconds(1200)})),
            11 => ("zoneOutage", json!({"zone": self.draws.one_of(&ZONES), "for": self.draws.seconds(1200)})),
            12 | 13 => (self.draws.one_of(&["deleteMachine", "deleteNode", "loseMachine"]), selector),
            _ => (self.draws.one_of(&["interrupt", "rebalance", "scheduledChange", "stop", "vanish"]), selector),
        };
        vec![(at, action)]
    }
}
