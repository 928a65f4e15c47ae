//! Seeded random clusters, as Kubernetes manifests. Every set of values is small, so that rules collide often.

use std::ops::RangeInclusive;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tenon_model::fixture::{self, ZONES};
use tenon_model::{CapacityType, Catalog, Resource, label};

pub(super) const NAMESPACES: [&str; 3] = ["shop", "bank", "lab"];
pub(super) const EBS: &str = "ebs.csi.aws.com";
const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
const CPUS: &str = "karpenter.k8s.aws/instance-cpu";
const APPS: [&str; 3] = ["web", "cache", "queue"];
const RACKS: [&str; 2] = ["r1", "r2"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Three types, none of which is sold everywhere in every way.
pub(super) fn catalog() -> Catalog {
    let mut small = fixture::instance_type("m5.large", 2, 8, 0.096);
    small.offerings.retain(|it| it.capacity_type == CapacityType::OnDemand || it.zone == ZONES[0]);
    let mut large = fixture::instance_type("c5.2xlarge", 8, 16, 0.34);
    large
        .offerings
        .retain(|it| it.zone != ZONES[2] && (it.capacity_type == CapacityType::OnDemand || it.zone == ZONES[1]));
    let mut gpu = fixture::instance_type("g4dn.xlarge", 4, 16, 0.526);
    gpu.offerings.retain(|it| it.capacity_type == CapacityType::OnDemand && it.zone != ZONES[0]);
    gpu.allocatable.set(&Resource::named("nvidia.com/gpu"), 1);
    Catalog {
        region: "us-east-1".into(),
        instance_types: [small, large, gpu].map(Into::into).into(),
        ..Catalog::default()
    }
}

/// A random cluster, with the workloads that are yet to be applied to it.
#[derive(Default)]
pub(super) struct RandomCluster {
    pub(super) provisioners: Vec<Value>,
    /// Volumes and claims.
    pub(super) storage: Vec<Value>,
    /// Nodes, each with its EBS slots.
    pub(super) nodes: Vec<(Value, u32)>,
    pub(super) daemons: Vec<Value>,
    /// Deployments and StatefulSets.
    pub(super) workloads: Vec<Value>,
    pub(super) running: Vec<RunningPod>,
}

/// A pod that is there already, whether or not its rules would let it be.
pub(super) struct RunningPod {
    pub(super) workload: usize,
    pub(super) node: usize,
    pub(super) terminating: bool,
}

pub(super) fn cluster(seed: u64) -> RandomCluster {
    let mut random = ClusterGenerator { rng: ChaCha8Rng::seed_from_u64(seed), seed, cluster: RandomCluster::default() };
    random.cluster.provisioners = random.several(1..=2, ClusterGenerator::provisioner);
    random.cluster.nodes = random.several(0..=3, ClusterGenerator::node);
    random.cluster.daemons = random.several(0..=2, ClusterGenerator::daemon);
    random.cluster.workloads = random.several(2..=5, ClusterGenerator::workload);
    random.cluster
}

struct ClusterGenerator {
    rng: ChaCha8Rng,
    /// Part of each name, so that nothing is taken for an object of the cluster before.
    seed: u64,
    cluster: RandomCluster,
}

impl ClusterGenerator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.random_ratio(percent, 100)
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.rng).expect("some options").clone()
    }

    /// One or two of `options`.
    fn some_of(&mut self, options: &[&'static str]) -> Vec<&'static str> {
        let count = self.rng.random_range(1..=2);
        options.sample(&mut self.rng, count).copied().collect()
    }

    fn several<T>(&mut self, count: RangeInclusive<usize>, mut make: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        (0..self.rng.random_range(count)).map(|index| make(self, index)).collect()
    }

    /// A value, or null, which is the same as leaving its field out.
    fn maybe<T: Into<Value>>(&mut self, percent: u32, make: impl FnOnce(&mut Self) -> T) -> Value {
        if self.chance(percent) { make(self).into() } else { Value::Null }
    }

    fn provisioner(&mut self, index: usize) -> Value {
        let requirement = |key, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
        let zones = self.some_of(&ZONES);
        let requirements = [
            self.chance(30).then(|| requirement(label::ZONE, &zones)),
            self.chance(50).then(|| requirement(label::CAPACITY_TYPE, &["spot", "on-demand"])),
            self.chance(25).then(|| requirement("rack", &RACKS)),
            self.chance(15).then(|| json!({"key": CPUS, "operator": "Lt", "values": ["8"]})),
        ];
        json!({"apiVersion": "tenon.sh/v1alpha1", "kind": "Provisioner", "metadata": {"name": format!("pool-{index}")}, "spec": {
            "requirements": Vec::from_iter(requirements.into_iter().flatten()),
            "labels": self.maybe(50, |random| json!({"tier": random.pick(&["gold", "tin"])})),
            "taints": self.maybe(20, |random| vec![random.taint()]),
            "startupTaints": self.maybe(15, |_| json!([{"key": "starting", "effect": "NoExecute"}])),
            "weight": self.pick(&[0, 0, 10]),
            "limits": self.maybe(15, |random| random.pick(&[json!({"nodes": 2}), json!({"cpu": 8})])),
            "resources": self.maybe(25, |_| json!({"hugepages-2Mi": "1Gi", "example.com/fuse": 2})),
            "kubelet": self.maybe(20, |_| json!({"maxPods": 4})),
        }})
    }

    fn taint(&mut self) -> Value {
        let effect = self.pick(&["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]);
        json!({"key": "dedicated", "value": self.pick(&["a", "b"]), "effect": effect})
    }

    fn node(&mut self, index: usize) -> (Value, u32) {
        let name = format!("old-{}-{index}", self.seed);
        let cpus = self.pick(&["2", "4"]);
        let mut labels = json!({label::HOSTNAME: name, label::OS: "linux", label::ARCH: "amd64", CPUS: cpus});
        let optional = [
            (90, label::ZONE, &ZONES[..]),
            (60, label::CAPACITY_TYPE, &["spot", "on-demand"]),
            (30, "rack", &RACKS),
            (40, "tier", &["gold", "tin"]),
        ];
        for (percent, key, values) in optional {
            if self.chance(percent) {
                labels[key] = self.pick(values).into();
            }
        }
        for (alias, key) in label::ALIASES {
            if let Some(value) = labels.get(key).cloned() {
                labels[alias] = value;
            }
        }
        let (own, cordoned) = (self.maybe(20, |random| random.taint()), self.chance(10));
        // The node controller, which does not run here, gives each cordoned node this taint.
        let cordon = cordoned.then(|| json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}));
        let taints: Vec<_> = [own].into_iter().chain(cordon).filter(|taint| !taint.is_null()).collect();
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints, "unschedulable": cordoned},
            "status": {"allocatable": {"cpu": cpus, "memory": "8Gi", "ephemeral-storage": "20Gi", "pods": self.pick(&["4", "20"])}},
        });
        (node, self.pick(&[1, 2, 25]))
    }

    fn daemon(&mut self, index: usize) -> Value {
        let spec = json!({
            "containers": [{"name": "main", "image": "agent", "resources": {self.pick(&["requests", "limits"]): {"cpu": self.pick(&["100m", "400m"])}},
                            "ports": self.maybe(15, |_| json!([{"containerPort": 80, "hostPort": 80}]))}],
            "tolerations": self.maybe(60, |_| json!([{"operator": "Exists"}])),
            "affinity": self.maybe(40, |random| json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [random.node_requirement()]}]}}})),
        });
        let template =
            json!({"metadata": {"labels": {"app": self.pick(&["agent", "agent", "agent", "cache"])}}, "spec": spec});
        let metadata = json!({"name": format!("agent-{index}"), "namespace": self.pick(&NAMESPACES)});
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": {"template": template}})
    }

    fn workload(&mut self, index: usize) -> Value {
        let name = format!("w{}-{index}", self.seed);
        let namespace = self.pick(&["shop", "shop", "shop", "bank", "lab"]);
        let app = self.pick(&APPS);
        let labels = json!({"app": app, "track": self.pick(&["stable", "canary"])});
        let mut workload = json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"replicas": self.pick(&[1, 2, 3, 4, 6]), "template": {"metadata": {"labels": labels}, "spec": self.pod(app)}},
        });
        if self.chance(12) {
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
                              "storageClassName": self.pick(&[Some("zonal"), None])});
            workload["kind"] = "StatefulSet".into();
            workload["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": spec}]);
            return workload;
        }
        if self.chance(15) {
            self.add_claim(namespace, &name);
            workload["spec"]["template"]["spec"]["volumes"] =
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        } else if !self.cluster.nodes.is_empty() {
            let running = self.several(0..=2, |random, _| {
                let node = random.rng.random_range(0..random.cluster.nodes.len());
                RunningPod { workload: index, node, terminating: random.chance(15) }
            });
            self.cluster.running.extend(running);
        }
        workload
    }

    /// A claim that is mostly bound, and now and then missing or stuck.
    fn add_claim(&mut self, namespace: &str, name: &str) {
        // Replicas that share an EBS volume share its slot too, which tenon does not count on.
        let (mode, driver) = self.pick(&[("ReadWriteOncePod", EBS), ("ReadWriteMany", "files.example.com")]);
        let mut claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": namespace},
            "spec": {"accessModes": [mode], "storageClassName": "immediate", "resources": {"requests": {"storage": "1Gi"}}},
        });
        if self.chance(85) {
            let zones = self.some_of(&ZONES);
            let mut volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
                "spec": {"accessModes": [mode], "capacity": {"storage": "1Gi"}, "csi": {"driver": driver, "volumeHandle": name}},
            });
            let term = json!({"matchExpressions": [{"key": self.pick(&[label::ZONE, EBS_ZONE]), "operator": "In", "values": zones}]});
            if self.chance(70) {
                volume["spec"]["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [term]}});
            } else {
                volume["metadata"]["labels"] =
                    json!({self.pick(&[label::ZONE, "failure-domain.beta.kubernetes.io/zone"]): zones.join("__")});
            }
            claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
            claim["spec"]["volumeName"] = name.into();
            self.cluster.storage.extend([volume, claim]);
        } else if self.chance(50) {
            self.cluster.storage.push(claim);
        }
    }

    fn pod(&mut self, app: &str) -> Value {
        let mut main = self.container("main");
        let host_network = self.chance(5);
        main["ports"] = self.maybe(if host_network { 100 } else { 12 }, |random| {
            let port = random.pick(&[80, 443]);
            json!([{"containerPort": port, "hostPort": (!host_network).then_some(port), "protocol": random.pick(&["TCP", "TCP", "UDP"]),
                    "hostIP": random.pick(&["", "0.0.0.0", "127.0.0.1", "127.0.0.2"])}])
        });
        let init = |random: &mut Self, index| {
            let mut container = random.container(&format!("init-{index}"));
            container["restartPolicy"] = random.maybe(50, |_| "Always");
            container
        };
        let init = self.maybe(25, |random| random.several(1..=2, init));
        // The pod as a whole may not ask for less than its containers, and huge pages would have to be in its limits.
        let is_plain = init.is_null() && !main.to_string().contains("hugepages");
        let selectors = [
            json!({"tier": "gold"}),
            json!({"rack": "r2"}),
            json!({"beta.kubernetes.io/arch": "amd64"}),
            json!({label::CAPACITY_TYPE: "spot"}),
        ];
        json!({
                   "containers": [main],
                   "initContainers": init,
                   "resources": self.maybe(if is_plain { 10 } else { 0 }, |random| json!({random.pick(&["requests", "limits"]): {"cpu": "3", "memory": "6Gi"}})),
                   "hostNetwork": host_network,
                   "runtimeClassName": self.maybe(10, |_| "sandbox"),
                   "priorityClassName": self.maybe(10, |_| "urgent"),
                   "nodeSelector": self.maybe(15, |random| random.pick(&selectors)),
                   "tolerations": self.maybe(45, |random| vec![random.toleration()]),
                   "affinity": {
                       "nodeAffinity": self.maybe(30, Self::node_affinity),
                       "podAffinity": self.maybe(18, |random| random.pod_affinity(app)),
                       "podAntiAffinity": self.maybe(25, |random| random.pod_affinity(app)),
                   },
                   "topologySpreadConstraints": self.maybe(40, |random| {
                       let other = random.pick(&[label::CAPACITY_TYPE, "rack"]);
        let keys = random.some_of(&[label::ZONE, label::HOSTNAME, other]);
                       Vec::from_iter(keys.into_iter().map(|key| random.spread(key, app)))
                   }),
               })
    }

    fn container(&mut self, name: &str) -> Value {
        let amounts = json!({"cpu": self.pick(&["100m", "0.3", "600m", "900m", "1.5", "2500m"]), "memory": self.pick(&["64Mi", "1Gi", "3e9", "5Gi"])});
        let mut resources = json!({self.pick(&["requests", "requests", "limits"]): amounts});
        if name == "main" && self.chance(15) {
            let special = [
                ("nvidia.com/gpu", "1"),
                ("ephemeral-storage", "9Gi"),
                ("ephemeral-storage", "19Gi"),
                ("hugepages-2Mi", "512Mi"),
                ("example.com/fuse", "1"),
            ];
            let (resource, amount) = self.pick(&special);
            resources["limits"][resource] = amount.into();
        } else if self.chance(12) {
            resources = Value::Null;
        }
        json!({"name": name, "image": "app", "resources": resources})
    }

    fn toleration(&mut self) -> Value {
        self.pick(&[
            json!({"operator": "Exists"}),
            json!({"key": "dedicated", "operator": "Exists"}),
            json!({"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"}),
            json!({"key": "dedicated", "value": "a"}),
            json!({"key": "dedicated", "operator": "Equal", "value": "b", "effect": "NoExecute"}),
        ])
    }

    fn node_affinity(&mut self) -> Value {
        let terms = self.several(1..=2, |random, _| {
            if random.chance(10) {
                let name = format!("old-{}-0", random.seed);
                return json!({"matchFields": [{"key": "metadata.name", "operator": random.pick(&["In", "NotIn"]), "values": [name]}]});
            }
            json!({"matchExpressions": random.several(1..=2, |random, _| random.node_requirement())})
        });
        let preference = json!({"weight": 50, "preference": {"matchExpressions": [self.node_requirement()]}});
        json!({REQUIRED: self.maybe(85, |_| json!({"nodeSelectorTerms": terms})), "preferredDuringSchedulingIgnoredDuringExecution": self.maybe(30, |_| vec![preference])})
    }

    fn node_requirement(&mut self) -> Value {
        let (key, operator, values) = match self.rng.random_range(0..6) {
            0 | 1 => {
                (self.pick(&[label::ZONE, label::ZONE, EBS_ZONE]), self.pick(&["In", "NotIn"]), self.some_of(&ZONES))
            }
            2 => (CPUS, self.pick(&["Gt", "Lt"]), vec![self.pick(&["2", "4", "8"])]),
            3 => (self.pick(&["tier", "rack"]), self.pick(&["Exists", "DoesNotExist"]), vec![]),
            4 => ("rack", self.pick(&["In", "NotIn"]), vec![self.pick(&RACKS)]),
            _ => (label::CAPACITY_TYPE, self.pick(&["In", "NotIn"]), vec!["spot"]),
        };
        json!({"key": key, "operator": operator, "values": values})
    }

    fn pod_affinity(&mut self, app: &str) -> Value {
        let term = |random: &mut Self, _| {
            let mut term = json!({
                "topologyKey": random.pick(&[label::HOSTNAME, label::HOSTNAME, label::ZONE, label::ZONE, "rack"]),
                "labelSelector": random.pod_selector(app),
                "namespaces": random.maybe(15, |random| random.some_of(&NAMESPACES)),
                "namespaceSelector": random.maybe(20, |random| random.pick(&[json!({}), json!({"matchLabels": {"guarded": "yes"}})])),
            });
            if random.chance(20) {
                term[random.pick(&["matchLabelKeys", "mismatchLabelKeys"])] =
                    json!([random.pick(&["track", "pod-template-hash"])]);
            }
            term
        };
        if self.chance(15) {
            return json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 50, "podAffinityTerm": term(self, 0)}]});
        }
        let most = self.pick(&[1, 1, 2]);
        json!({REQUIRED: self.several(1..=most, term)})
    }

    fn spread(&mut self, key: &str, app: &str) -> Value {
        let is_hard = self.chance(85);
        json!({
            "topologyKey": key,
            "maxSkew": self.pick(&[1, 1, 2]),
            "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "labelSelector": self.pod_selector(app),
            "matchLabelKeys": self.maybe(20, |random| vec![random.pick(&["track", "pod-template-hash"])]),
            "minDomains": self.maybe(if is_hard { 20 } else { 0 }, |random| random.pick(&[2, 3, 4])),
            "nodeAffinityPolicy": self.maybe(30, |random| random.pick(&["Honor", "Ignore"])),
            "nodeTaintsPolicy": self.maybe(30, |random| random.pick(&["Honor", "Ignore"])),
        })
    }

    fn pod_selector(&mut self, own: &str) -> Value {
        match self.rng.random_range(0..20) {
            0 => json!({}),
            1..4 => {
                json!({"matchExpressions": [{"key": "app", "operator": self.pick(&["In", "In", "NotIn"]), "values": self.some_of(&APPS)}]})
            }
            4..8 => json!({"matchLabels": {"app": self.pick(&APPS)}}),
            _ => json!({"matchLabels": {"app": own}}),
        }
    }
}
