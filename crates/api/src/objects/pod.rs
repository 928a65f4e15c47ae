//! Pods that exist.

use k8s_openapi::api::core::v1 as core;
use kube::core::ObjectMeta;
use tenon_model::provisioner::FieldError;
use tenon_model::{Key, Name, NodeSelector, Obstacle, Pod, PodSpec, Scheduling, Workload, WorkloadKind, label};

use super::admission::request_limits;
use super::metadata::{annotation, key, labels, meta, present, timestamp};
use super::storage::{Claim, Mount};
use super::{Context, protection, requests, rules};
use crate::field::At;

/// The annotation of a pod whose custom controller works as a DaemonSet does.
const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";

/// A pod, with just enough beside it to bring it up to date when its namespace or its storage changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrackedPod {
    /// The pod as it now stands. Its shape may be swapped for an equal one, to share memory.
    pub pod: Pod,
    own_obstacle: Option<Obstacle>,
    mounts: Vec<Mount>,
}

impl TrackedPod {
    /// A pod from the API server, or `None` if it has finished or is only a placeholder.
    ///
    /// One whose rules cannot be read still takes its room, and has an obstacle that says what is wrong.
    pub fn new(pod: &core::Pod, context: &Context) -> Option<Self> {
        let spec = pod.spec.as_ref().filter(|_| takes_room(pod))?;
        let rules = read_rules(pod, spec).unwrap_or_else(|error| PodSpec {
            workload: workload(&pod.metadata),
            labels: labels(&pod.metadata.labels),
            requests: requests::effective(spec, pod.status.as_ref()).unwrap_or_default(),
            obstacle: Some(Obstacle::Unmodelled(format!("a value in {} ({})", error.field, error.message))),
            ..PodSpec::default()
        });
        Some(Self::assemble(pod, spec, rules, context))
    }

    /// A pod from a file, which has been through admission only if it comes from a cluster.
    pub(crate) fn from_file(mut pod: core::Pod, context: &Context) -> Result<Option<Self>, FieldError> {
        if !takes_room(&pod) {
            return Ok(None);
        }
        let mut spec = pod.spec.take().unwrap_or_default();
        requests::check_limits(&spec).at("spec")?;
        if pod.metadata.uid.is_some() || present(&spec.node_name).is_some() {
            request_limits(&mut spec);
        } else {
            context.admission.admit(&key(&pod.metadata).namespace, &mut spec);
        }
        Ok(Some(Self::assemble(&pod, &spec, read_rules(&pod, &spec)?, context)))
    }

    /// The claims that it uses, all in its own namespace.
    pub fn claims(&self) -> impl Iterator<Item = &Name> {
        self.mounts.iter().map(|mount| &mount.claim)
    }

    /// Brings its shape up to date with `context`, and says whether that changed it.
    pub fn refresh(&mut self, context: &Context) -> bool {
        let shape = context.resolve(PodSpec::clone(&self.pod.shape), self.own_obstacle.clone(), &self.mounts);
        let changed = shape != self.pod.shape;
        if changed {
            self.pod.shape = shape;
        }
        changed
    }

    fn assemble(pod: &core::Pod, spec: &core::PodSpec, mut rules: PodSpec, context: &Context) -> Self {
        let metadata = &pod.metadata;
        let pinned_to = (rules.workload.kind == WorkloadKind::DaemonSet).then(|| unpin(&mut rules)).flatten();
        let (key, meta) = (key(metadata), meta(metadata));
        let mounts = mounts(&key.name, spec);
        let own_obstacle = context.ignored_scheduler(spec).or(rules.obstacle.take());
        let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref()).map_or(meta.created, timestamp);
        let protection = protection::read(metadata, spec, &rules, started.duration_since(meta.created));
        let pod = Pod {
            key,
            uid: meta.uid,
            shape: context.resolve(rules, own_obstacle.clone(), &mounts),
            scheduling: scheduling(pod, spec, pinned_to),
            created: meta.created,
            ready: condition(pod, "Ready").is_some_and(|ready| ready.status == "True"),
            deleted_by: metadata.deletion_timestamp.as_ref().map(timestamp),
            protection,
        };
        Self { pod, own_obstacle, mounts }
    }
}

/// The claims of the pod called `pod`, with those of its generic ephemeral volumes.
pub(super) fn mounts(pod: &str, spec: &core::PodSpec) -> Vec<Mount> {
    let mount = |volume: &core::Volume| {
        if let Some(source) = &volume.persistent_volume_claim {
            return Some(Mount { claim: (&source.claim_name).into(), template: None });
        }
        let template = volume.ephemeral.as_ref()?.volume_claim_template.as_ref()?;
        Some(Mount { claim: format!("{pod}-{}", volume.name).into(), template: Some(Claim::foreseen(&template.spec)) })
    };
    spec.volumes.iter().flatten().filter_map(mount).collect()
}

fn read_rules(pod: &core::Pod, spec: &core::PodSpec) -> Result<PodSpec, FieldError> {
    rules::pod_spec(workload(&pod.metadata), labels(&pod.metadata.labels), spec, pod.status.as_ref()).at("spec")
}

fn has_finished(pod: &core::Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

fn condition<'a>(pod: &'a core::Pod, kind: &str) -> Option<&'a core::PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

fn scheduling(pod: &core::Pod, spec: &core::PodSpec, pinned_to: Option<Name>) -> Scheduling {
    let nominated = pod.status.as_ref().and_then(|status| present(&status.nominated_node_name));
    let refused = condition(pod, "PodScheduled")
        .is_some_and(|scheduled| scheduled.status == "False" && scheduled.reason.as_deref() == Some("Unschedulable"));
    if let Some(node) = present(&spec.node_name) {
        Scheduling::Bound(node.into())
    } else if spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty()) {
        Scheduling::Gated
    } else if let Some(node) = pinned_to.or(nominated.map(Name::from)) {
        Scheduling::Nominated(node)
    } else if refused {
        Scheduling::Unschedulable
    } else {
        Scheduling::Queued
    }
}

/// Takes off the affinity by which a DaemonSet's controller ties a pod to one node, and returns that node.
fn unpin(pod: &mut PodSpec) -> Option<Name> {
    let terms = pod.node_selector.0.iter_mut();
    let pins = terms.flat_map(|term| term.0.extract_if(.., |requirement| requirement.key == NodeSelector::NAME_FIELD));
    pins.flat_map(|pin| pin.values).last()
}

fn workload(metadata: &ObjectMeta) -> Workload {
    let Key { namespace, name } = key(metadata);
    let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let hash = metadata.labels.as_ref().and_then(|labels| labels.get("pod-template-hash"));
    let (kind, name) = match controller.map(|owner| (owner.kind.as_str(), owner.name.as_str())) {
        _ if annotation(metadata, "kubernetes.io/config.mirror").is_some() => (WorkloadKind::Static, name.as_str()),
        Some(("Node", _)) => (WorkloadKind::Static, name.as_str()),
        None => (WorkloadKind::Pod, name.as_str()),
        Some(("ReplicaSet", name)) => match hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-')) {
            Some(deployment) => (WorkloadKind::Deployment, deployment),
            None => (WorkloadKind::ReplicaSet, name),
        },
        Some(("StatefulSet", name)) => (WorkloadKind::StatefulSet, name),
        Some(("DaemonSet", name)) => (WorkloadKind::DaemonSet, name),
        Some(("Job", name)) => (WorkloadKind::Job, name),
        // tenon cannot read such a controller's template, so it treats the pods as part of their nodes.
        Some((_, name)) if annotation(metadata, DAEMON_SET_POD) == Some("true") => (WorkloadKind::Static, name),
        Some((_, name)) => (WorkloadKind::Other, name),
    };
    Workload { key: Key::new(namespace, name), kind }
}

fn takes_room(pod: &core::Pod) -> bool {
    !has_finished(pod) && pod.metadata.labels.as_ref().is_none_or(|labels| !labels.contains_key(label::PLACEHOLDER))
}
