//! Writes manifests and a Scenario in a few lines. Wherever a method takes `fields`, they are flow YAML.

use std::sync::Arc;

use itertools::Itertools;
use tenon_api::{InputError, Manifests};
use tenon_model::{Catalog, fixture};
use tenon_sim::Simulation;

use crate::run::Run;

/// A requirement of a Provisioner that allows both capacity types.
pub(crate) const SPOT_TOO: &str = "{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}";

/// The settings of a Provisioner that pays nothing to keep replicas apart.
pub(crate) const BY_PRICE: &str =
    "resilience: {maxNodeShare: 100%, maxSpotPoolShare: 100%, maxPremium: {onDemand: 0%, spot: 0%}}";

/// A requirement of a Provisioner that allows these instance types.
pub(crate) fn types(names: &str) -> String {
    format!("{{key: node.kubernetes.io/instance-type, operator: In, values: [{names}]}}")
}

/// An empty cluster, in a region that sells c5, m5 and r5 from large to 2xlarge.
pub(crate) fn scenario() -> Builder {
    Builder { objects: Vec::new(), steps: Vec::new(), catalog: fixture::catalog(), seed: 0, ends_at_rest: false }
}

#[derive(Clone)]
pub(crate) struct Builder {
    objects: Vec<String>,
    steps: Vec<String>,
    catalog: Catalog,
    seed: u64,
    ends_at_rest: bool,
}

impl Builder {
    /// Adds an object: a [`provisioner`], a [`WorkloadBuilder`], a [`budget`], or any YAML.
    pub(crate) fn with(mut self, object: impl std::fmt::Display) -> Self {
        self.objects.push(object.to_string());
        self
    }

    /// Adds a step, such as `scale: {workload: web, replicas: 3}`.
    pub(crate) fn at(mut self, time: &str, action: impl std::fmt::Display) -> Self {
        self.steps.push(format!("{{at: {time}, {action}}}"));
        self
    }

    pub(crate) fn scale(self, time: &str, workload: &str, replicas: u32) -> Self {
        self.at(time, format_args!("scale: {{workload: {workload}, replicas: {replicas}}}"))
    }

    pub(crate) fn apply(self, time: &str, object: impl std::fmt::Display) -> Self {
        self.at(time, format_args!("apply: {object}"))
    }

    pub(crate) fn catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    pub(crate) fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Also checks the end of the run: every pod that can run does, nothing is left behind, and the last 15m are quiet.
    pub(crate) fn ending_at_rest(self) -> Self {
        Self { ends_at_rest: true, ..self }
    }

    /// With no Provisioner, one called `default` is added.
    pub(crate) fn simulation(&self, duration: &str) -> Result<Simulation, InputError> {
        let (steps, rest) = (self.steps.join(", "), self.ends_at_rest);
        let scenario =
            tenon("Scenario", "test", &format!("duration: {duration}, endsAtRest: {rest}, steps: [{steps}]"));
        let text = self.objects.iter().chain([&scenario]).map(|object| format!("---\n{object}\n")).join("");
        let mut manifests = Manifests::parse("test.yaml", &text)?;
        assert_eq!(manifests.notes, [""; 0]);
        manifests.ensure_provisioner();
        Simulation::new(manifests, Arc::new(self.catalog.clone())).map(Simulation::with_exact_cost_history)
    }

    /// Runs the daemon, and fails if it breaks a rule.
    #[track_caller]
    pub(crate) fn run(&self, duration: &str) -> Run {
        let run = Run(self.simulation(duration).expect("a valid scenario").run(self.seed));
        assert!(run.violations.is_empty(), "seed {}:\n{}", self.seed, run.violations.iter().join("\n"));
        run
    }

    /// Runs the cluster with no daemon in it.
    pub(crate) fn run_alone(&self, duration: &str) -> Run {
        let simulation = self.simulation(duration).expect("a valid scenario");
        Run(simulation.run_with(self.seed, |_, _, _| std::future::pending()))
    }
}

fn tenon(kind: &str, name: &str, fields: &str) -> String {
    format!("{{apiVersion: tenon.sh/v1alpha1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{fields}}}}}")
}

pub(crate) fn provisioner(name: &str, fields: &str) -> String {
    tenon("Provisioner", name, fields)
}

/// A PodDisruptionBudget called `name`, over the pods of `workload`.
pub(crate) fn budget(name: &str, workload: &str, fields: &str) -> String {
    let spec = format!("{{selector: {{matchLabels: {{app: {workload}}}}}, {fields}}}");
    format!("{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: {name}}}, spec: {spec}}}")
}

/// A node that is there from the start, with 4 CPUs and 16Gi.
pub(crate) fn node(name: &str, zone: &str) -> String {
    let labels = format!("{{kubernetes.io/hostname: {name}, topology.kubernetes.io/zone: {zone}}}");
    let status = "{allocatable: {cpu: 4, memory: 16Gi, pods: 110}}";
    format!("{{apiVersion: v1, kind: Node, metadata: {{name: {name}, labels: {labels}}}, status: {status}}}")
}

/// A Deployment in the namespace `default`, whose pods have the label `app=NAME` and `requests` such as `cpu=1
/// memory=1Gi`.
pub(crate) fn deployment(name: &str, replicas: u32, requests: &str) -> WorkloadBuilder {
    let requests = fixture::labels(requests).iter().map(|(name, amount)| format!("{name}: {amount}")).join(", ");
    let container = format!("containers: [{{name: main, resources: {{requests: {{{requests}}}}}}}]");
    WorkloadBuilder {
        kind: "Deployment",
        name: name.into(),
        replicas,
        pod: vec![container],
        ..WorkloadBuilder::default()
    }
}

pub(crate) fn daemon_set(name: &str, requests: &str) -> WorkloadBuilder {
    deployment(name, 0, requests).kind("DaemonSet")
}

/// A Deployment whose pod the scheduler may bind to a held node.
pub(crate) fn tolerates_hold() -> WorkloadBuilder {
    deployment("intruder", 1, "cpu=100m").pod("tolerations: [{key: tenon.sh/held, operator: Exists}]")
}

#[derive(Clone, Default)]
pub(crate) struct WorkloadBuilder {
    kind: &'static str,
    name: String,
    replicas: u32,
    annotations: String,
    pod_annotations: String,
    spec: Vec<String>,
    pod: Vec<String>,
}

impl WorkloadBuilder {
    /// Makes it a `StatefulSet`, a `Job` or a bare `Pod`.
    pub(crate) fn kind(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    /// Adds fields to its pods' spec.
    pub(crate) fn pod(mut self, fields: impl Into<String>) -> Self {
        self.pod.push(fields.into());
        self
    }

    /// Sets an annotation of the workload to `"true"`.
    pub(crate) fn annotated(self, key: &str) -> Self {
        Self { annotations: format!("{key}: \"true\""), ..self }
    }

    /// Sets an annotation of its pods to `"true"`.
    pub(crate) fn pods_annotated(self, key: &str) -> Self {
        self.pods_annotated_with(key, "true")
    }

    pub(crate) fn pods_annotated_with(self, key: &str, value: &str) -> Self {
        Self { pod_annotations: format!("{key}: \"{value}\""), ..self }
    }

    pub(crate) fn on(self, provisioner: &str) -> Self {
        self.pod(format!("nodeSelector: {{tenon.sh/provisioner: {provisioner}}}"))
    }

    pub(crate) fn spread_over_zones(self) -> Self {
        let (key, selector) = ("topologyKey: topology.kubernetes.io/zone", self.selector());
        let constraint = format!("{{{key}, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {selector}}}");
        self.pod(format!("topologySpreadConstraints: [{constraint}]"))
    }

    pub(crate) fn one_per_node(self) -> Self {
        let term = format!("{{topologyKey: kubernetes.io/hostname, labelSelector: {}}}", self.selector());
        self.pod(format!("affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"))
    }

    /// Makes it a StatefulSet with a volume for each pod. The cluster needs [`STORAGE`].
    pub(crate) fn with_volume(mut self) -> Self {
        self.spec.push("volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: gp3}}]".into());
        self.kind("StatefulSet")
    }

    fn selector(&self) -> String {
        format!("{{matchLabels: {{app: {}}}}}", self.name)
    }
}

/// The StorageClass of [`WorkloadBuilder::with_volume`].
pub(crate) const STORAGE: &str = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp3}, \
    provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}";

impl std::fmt::Display for WorkloadBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, name, replicas, annotations, pod_annotations, .. } = self;
        let pod_metadata = format!("labels: {{app: {name}}}, annotations: {{{pod_annotations}}}");
        let pod = format!("spec: {{{}}}", self.pod.join(", "));
        let (version, count) = match *kind {
            "Pod" => {
                return write!(f, "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, {pod_metadata}}}, {pod}}}");
            }
            "Job" => ("batch/v1", Some(format!("parallelism: {replicas}"))),
            "DaemonSet" => ("apps/v1", None),
            _ => ("apps/v1", Some(format!("replicas: {replicas}"))),
        };
        let template = format!("selector: {}, template: {{metadata: {{{pod_metadata}}}, {pod}}}", self.selector());
        let spec = count.iter().chain(&self.spec).chain([&template]).join(", ");
        let metadata = format!("{{name: {name}, annotations: {{{annotations}}}}}");
        write!(f, "{{apiVersion: {version}, kind: {kind}, metadata: {metadata}, spec: {{{spec}}}}}")
    }
}
