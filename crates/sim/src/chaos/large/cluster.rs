//! The objects that a large seed starts with.

use serde_json::{Value, json};
use tenon_model::label;

use super::manifest::GeneratedWorkload;
use super::options;
use super::outline::{Outline, Theme};
use super::provisioners::{self, BATCH, DEDICATED, DEVICE, GENERAL, GPU, STARTUP_TAINT, TIER};
use super::scheduling::{self, Neighbours};
use crate::chaos::draws::Draws;
use crate::chaos::passing_faults::ZONES;

/// The zone that has only two nodes under [`Theme::DeadZone`].
pub(super) const SMALL_ZONE: &str = ZONES[2];
/// The DaemonSet that tolerates nothing.
pub(super) const LOGS: &str = "logs";
/// The Deployment on the Provisioner [`BATCH`].
pub(super) const WORKER: &str = "worker";
/// A Job on the Provisioner [`BATCH`], and one there that may not be evicted.
pub(super) const SHORT_JOB: &str = "report";
pub(super) const PROTECTED_JOB: &str = "training";
/// A Job that runs beside the services.
pub(super) const BUILD_JOB: &str = "build";
const STORAGE_CLASS: &str = "gp3";

/// What the steps of a large seed can act on.
pub(super) struct GeneratedCluster {
    /// Their names and specs.
    pub(super) provisioners: Vec<(&'static str, Value)>,
    /// The Deployments and StatefulSets that any untainted node can take.
    pub(super) services: Vec<GeneratedWorkload>,
    /// The names of the nodes that are not tenon's.
    pub(super) foreign_nodes: Vec<String>,
    /// The name of a StatefulSet whose PodDisruptionBudget is at zero, and whose operator moves its pods.
    pub(super) database: Option<&'static str>,
    others: Vec<GeneratedWorkload>,
    budgets: Vec<Value>,
}

impl GeneratedCluster {
    pub(super) fn draw(draws: &mut Draws, outline: &Outline) -> Self {
        let foreign_nodes =
            if outline.has(Theme::DeadForeignNodes) { 12 + outline.pods / 30 } else { draws.one_of(&[0, 0, 2]) };
        let mut cluster = Self {
            provisioners: provisioners::draw(draws, outline),
            services: Vec::new(),
            foreign_nodes: (0..foreign_nodes).map(|index| format!("on-premises-{index}")).collect(),
            database: draws.maybe(20, "database"),
            others: Vec::new(),
            budgets: Vec::new(),
        };
        options::add(draws, &mut cluster.provisioners);
        cluster.add_daemon_sets(draws, outline);
        cluster.add_dedicated_workloads(draws);
        let mut build = GeneratedWorkload::new("Job", BUILD_JOB, 0, draws.one_of(&["500m", "2"]), "1Gi");
        build.pod_annotations =
            json!(draws.maybe(30, json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"})));
        cluster.others.push(build);
        cluster.others.extend(draws.maybe(10, GeneratedWorkload::new("Pod", "debug", 1, "100m", "128Mi")));
        if let Some(name) = cluster.database {
            let database = GeneratedWorkload::new("StatefulSet", name, 3, "500m", "2Gi");
            cluster.budgets.push(budget_of(&database, "maxUnavailable", &json!(0)));
            cluster.others.push(database);
        }
        cluster.others.extend(draws.maybe(10, GeneratedWorkload::new("Deployment", "no-requests", 3, "0", "0")));
        cluster.add_services(draws, outline);
        if outline.has(Theme::DeadZone) {
            cluster.keep_one_zone_small();
        }
        cluster
    }

    pub(super) fn spec_of(&self, provisioner: &str) -> Option<&Value> {
        self.provisioners.iter().find(|(name, _)| *name == provisioner).map(|(_, spec)| spec)
    }

    pub(super) fn objects(&self) -> Vec<Value> {
        let storage_class = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": STORAGE_CLASS},
            "provisioner": "ebs.csi.aws.com",
            "volumeBindingMode": "WaitForFirstConsumer",
        });
        let provisioners = self.provisioners.iter().map(|(name, spec)| provisioners::manifest(name, spec));
        let workloads = self.others.iter().chain(&self.services).map(GeneratedWorkload::manifest);
        let nodes = self.foreign_nodes.iter().map(|name| foreign_node(name));
        provisioners.chain([storage_class]).chain(nodes).chain(workloads).chain(self.budgets.iter().cloned()).collect()
    }

    fn add_daemon_sets(&mut self, draws: &mut Draws, outline: &Outline) {
        let daemon_set = |name, cpu, tolerations: Value| {
            let mut daemon_set = GeneratedWorkload::new("DaemonSet", name, 0, cpu, "128Mi");
            daemon_set.pod["tolerations"] = tolerations;
            daemon_set
        };
        if outline.has(Theme::Sidecar) || draws.chance(70) {
            self.others.push(daemon_set(LOGS, draws.one_of(&["100m", "300m", "700m"]), Value::Null));
        }
        if draws.chance(50) {
            let mut exporter = daemon_set("node-exporter", "50m", json!([{"operator": "Exists"}]));
            exporter.container()["ports"] = json!([{"containerPort": 9100, "hostPort": 9100}]);
            self.others.push(exporter);
        }
        let dedicated = json!({"key": DEDICATED, "operator": "Exists"});
        if self.provisioners.iter().any(|(_, spec)| !spec["startupTaints"].is_null()) {
            let keys = [STARTUP_TAINT, "node.kubernetes.io/not-ready", DEDICATED];
            self.others.push(daemon_set(
                "cni",
                "100m",
                keys.map(|key| json!({"key": key, "operator": "Exists"})).into(),
            ));
        }
        if self.spec_of(GPU).is_some() {
            let mut plugin = daemon_set("nvidia-device-plugin", "50m", json!([dedicated]));
            plugin.pod["nodeSelector"] = json!({DEDICATED: GPU});
            self.others.push(plugin);
        }
    }

    fn add_dedicated_workloads(&mut self, draws: &mut Draws) {
        let dedicate = |mut workload: GeneratedWorkload, provisioner| {
            workload.pod["nodeSelector"] = json!({DEDICATED: provisioner});
            workload.pod["tolerations"] = json!([{"key": DEDICATED, "value": provisioner}]);
            workload
        };
        if let Some(spec) = self.spec_of(BATCH) {
            let mut worker = GeneratedWorkload::new("Deployment", WORKER, draws.one_of(&[7, 14]), "1", "1Gi");
            if !spec["resources"].is_null() {
                worker.container()["resources"]["limits"] = json!({DEVICE: 1});
            }
            let mut protected = GeneratedWorkload::new("Job", PROTECTED_JOB, 0, "250m", "256Mi");
            protected.pod_annotations = json!({label::DO_NOT_DISRUPT: "true"});
            let mut workloads = vec![worker, GeneratedWorkload::new("Job", SHORT_JOB, 0, "50m", "64Mi"), protected];
            // Among few nodes, a preference decides which are bought.
            if draws.chance(50) {
                let mut broker = GeneratedWorkload::new("Deployment", "broker", draws.one_of(&[3, 6]), "200m", "256Mi");
                scheduling::prefer_apart(draws, &mut broker);
                workloads.push(broker);
            }
            self.others.extend(workloads.into_iter().map(|workload| dedicate(workload, BATCH)));
        }
        if self.spec_of(GPU).is_some() {
            let mut inference = GeneratedWorkload::new("Deployment", "inference", draws.number(1..=3), "2", "4Gi");
            inference.container()["resources"]["limits"] = json!({"nvidia.com/gpu": 1});
            self.others.push(dedicate(inference, GPU));
        }
    }

    fn add_services(&mut self, draws: &mut Draws, outline: &Outline) {
        let offers = |text| self.spec_of(GENERAL).is_some_and(|spec| spec["requirements"].to_string().contains(text));
        let (has_tiers, capacity_type) = (offers(TIER), if offers("on-demand") { "on-demand" } else { "spot" });
        let daemon_set = self.others.iter().any(|workload| workload.name == LOGS).then_some(LOGS);
        let mut left = outline.pods.saturating_sub(self.others.iter().map(|workload| workload.replicas).sum());
        while left > 0 {
            let mut service = service(draws, &format!("service-{}", self.services.len()), left, outline.pods / 200);
            let workload = self.services.last().map(|previous| previous.name.as_str());
            scheduling::draw(draws, &mut service, &Neighbours { workload, daemon_set, has_tiers, capacity_type });
            if draws.chance(if outline.has(Theme::Drains) { 70 } else { 25 }) {
                self.budgets.push(budget(draws, &service));
            }
            left -= service.replicas;
            self.services.push(service);
        }
    }

    /// Leaves [`SMALL_ZONE`] to two pods that need a node each.
    fn keep_one_zone_small(&mut self) {
        for workload in self.services.iter_mut().chain(&mut self.others).filter(|it| it.kind != "DaemonSet") {
            scheduling::require(workload, json!({"key": label::ZONE, "operator": "NotIn", "values": [SMALL_ZONE]}));
        }
        let mut edge = GeneratedWorkload::new("Deployment", "edge", 2, "1", "2Gi");
        edge.pod["nodeSelector"] = json!({label::ZONE: SMALL_ZONE});
        scheduling::keep_apart(&mut edge, label::HOSTNAME, "edge");
        self.others.push(edge);
    }
}

/// A workload of up to `most` replicas. Those that have many have `scale` times as many in a larger cluster.
fn service(draws: &mut Draws, name: &str, most: u32, scale: u32) -> GeneratedWorkload {
    let replicas = draws.one_of(&[1, 2, 3, 3, 6, 8, 12 * scale, 20 * scale, 40 * scale]).min(most);
    let cpu = draws.one_of(&["50m", "100m", "250m", "250m", "500m", "500m", "1", "1500m", "2"]);
    let memory = draws.one_of(&["128Mi", "256Mi", "512Mi", "1Gi", "1Gi", "2Gi", "4Gi"]);
    let kind = if replicas <= 8 && draws.chance(20) { "StatefulSet" } else { "Deployment" };
    let mut service = GeneratedWorkload::new(kind, name, replicas, cpu, memory);
    service.storage_class = draws.maybe(70, STORAGE_CLASS).filter(|_| kind == "StatefulSet");
    service.pod["priority"] = json!(draws.maybe_one_of(15, &[-10, 1000]));
    service.container()["resources"]["requests"]["ephemeral-storage"] = json!(draws.maybe(5, "2Gi"));
    if replicas == 1 {
        service.annotations = json!(draws.maybe(30, json!({label::SURGE: "true"})));
        let protections = [json!({label::DO_NOT_DISRUPT: "true"}), json!({"karpenter.sh/do-not-disrupt": "45m"})];
        service.pod_annotations = json!(draws.maybe_one_of(15, &protections));
    }
    service
}

fn budget(draws: &mut Draws, service: &GeneratedWorkload) -> Value {
    let (field, amount) = if service.replicas <= 2 && draws.chance(15) {
        ("maxUnavailable", json!(0))
    } else {
        draws.one_of(&[("maxUnavailable", json!(1)), ("maxUnavailable", json!("25%")), ("minAvailable", json!("50%"))])
    };
    budget_of(service, field, &amount)
}

fn budget_of(service: &GeneratedWorkload, field: &str, amount: &Value) -> Value {
    let spec = json!({"selector": service.selector(), field: amount});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": service.name}, "spec": spec})
}

/// A node outside EC2, which takes only DaemonSets that tolerate everything.
fn foreign_node(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {label::HOSTNAME: name, provisioners::ON_PREMISES: "true"}},
        "spec": {"taints": [{"key": provisioners::ON_PREMISES, "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    })
}
