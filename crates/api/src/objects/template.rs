//! Pods that do not exist yet.

use jiff::SignedDuration;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PodTemplateSpec};
use tenon_model::provisioner::FieldError;
use tenon_model::{Labels, NodeSelector, Obstacle, PodSpec, Protection, Requirement, Shape, Workload, WorkloadKind};

use super::admission::tolerate;
use super::metadata::{key, labels, present};
use super::pod::mounts;
use super::storage::Mount;
use super::{Context, protection, requests, rules};
use crate::field::{At, invalid};

/// A controller's pod template, after admission.
#[derive(Clone, Debug)]
pub(crate) struct PodTemplate {
    pod: PodSpec,
    mounts: Vec<Mount>,
    /// Its pods start with a scheduling gate, so that they ask for no node.
    pub(crate) gated: bool,
    pub(crate) protection: Protection,
}

impl PodTemplate {
    /// `added` are the labels that the controller gives its pods.
    pub(crate) fn new(
        context: &Context,
        workload: Workload,
        template: &PodTemplateSpec,
        added: Labels,
    ) -> Result<Self, FieldError> {
        let mut spec = template.spec.clone().unwrap_or_default();
        if spec.containers.is_empty() {
            return Err(invalid("is missing")).at("spec.containers");
        }
        requests::check_limits(&spec).at("spec")?;
        context.admission.admit(&workload.key.namespace, &mut spec);
        let mut all_labels = added;
        all_labels.extend(template.metadata.iter().flat_map(|metadata| labels(&metadata.labels)));
        let mut pod = rules::pod_spec(workload, all_labels, &spec, None).at("spec")?;
        if let Some(node) = present(&spec.node_name) {
            for term in &mut pod.node_selector.0 {
                term.0.push(Requirement::equals(NodeSelector::NAME_FIELD, node));
            }
        }
        let gated = spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty());
        pod.obstacle = context.ignored_scheduler(&spec).or(pod.obstacle);
        let protection =
            protection::read(&template.metadata.clone().unwrap_or_default(), &spec, &pod, SignedDuration::ZERO);
        Ok(Self { pod, mounts: mounts("", &spec), gated, protection })
    }

    /// The shape of its pods.
    pub(crate) fn shape(&self, context: &Context) -> Shape {
        self.replica(context, "", &[])
    }

    /// The shape of a StatefulSet's pod called `pod`, whose own claims may be left from an earlier life.
    pub(crate) fn replica(&self, context: &Context, pod: &str, claims: &[PersistentVolumeClaim]) -> Shape {
        let own = claims.iter().map(|claim| Mount::of_replica(pod, claim));
        let mounts: Vec<_> = self.mounts.iter().cloned().chain(own).collect();
        let gate = self.gated.then(|| Obstacle::Waiting("waits for its scheduling gates to be lifted".into()));
        context.resolve(self.pod.clone(), self.pod.obstacle.clone().or(gate), &mounts)
    }
}

impl Context {
    /// The shape of a DaemonSet's pods, with the tolerations that its controller adds.
    pub fn daemon(&self, daemon_set: &DaemonSet) -> Result<Shape, FieldError> {
        let mut template = daemon_set.spec.as_ref().map(|spec| spec.template.clone()).unwrap_or_default();
        let spec = template.spec.get_or_insert_default();
        for (condition, effect) in [
            ("not-ready", "NoExecute"),
            ("unreachable", "NoExecute"),
            ("disk-pressure", "NoSchedule"),
            ("memory-pressure", "NoSchedule"),
            ("pid-pressure", "NoSchedule"),
            ("unschedulable", "NoSchedule"),
        ] {
            tolerate(spec, &format!("node.kubernetes.io/{condition}"), effect);
        }
        if spec.host_network == Some(true) {
            tolerate(spec, "node.kubernetes.io/network-unavailable", "NoSchedule");
        }
        let workload = Workload { key: key(&daemon_set.metadata), kind: WorkloadKind::DaemonSet };
        Ok(PodTemplate::new(self, workload, &template, Labels::new()).at("spec.template")?.shape(self))
    }
}
