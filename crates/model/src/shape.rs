//! What the scheduler reads of a pod.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Key, Labelled, Labels, Name, NodeSelector, NodeTerm, PodSelector, Resource, Resources, Taint, Toleration};

/// What kind of controller makes a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
pub enum WorkloadKind {
    /// None: nothing brings the pod back once it is evicted.
    #[default]
    Pod,
    /// A Deployment, through its ReplicaSet.
    Deployment,
    /// A ReplicaSet of its own.
    ReplicaSet,
    /// A StatefulSet.
    StatefulSet,
    /// A Job or a CronJob.
    Job,
    /// A DaemonSet.
    DaemonSet,
    /// A kubelet, from a file, or a controller that runs a pod on each node as a DaemonSet does.
    Static,
    /// Any other controller.
    Other,
}

/// The controller of a pod, or the pod itself if it has none. Written as `namespace/name`.
#[derive(Clone, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[display("{key}")]
pub struct Workload {
    /// Its name.
    pub key: Key,
    /// Its kind.
    pub kind: WorkloadKind,
}

/// A port of the node that a pod holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    /// The port.
    pub port: u16,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: Name,
    /// The address, or `None` for all of them.
    pub address: Option<IpAddr>,
}

impl HostPort {
    /// Whether two pods on one node cannot hold both.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && self.address.zip(other.address).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spread {
    /// The node label whose values are the domains.
    pub key: Name,
    /// The pods that count.
    pub selector: PodSelector,
    /// How far a domain may be ahead of the emptiest.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest counts as zero.
    pub min_domains: u32,
    /// `nodeAffinityPolicy: Honor`: only nodes that the pod selects form domains.
    pub honor_node_affinity: bool,
    /// `nodeTaintsPolicy: Honor`: only nodes whose taints the pod tolerates form domains.
    pub honor_taints: bool,
}

/// A term of pod affinity or anti-affinity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AffinityTerm {
    /// The node label whose values are the domains.
    pub key: Name,
    /// The pods to be near, or away from.
    pub selector: PodSelector,
}

/// A preference and how much it matters, from 1 to 100.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weighted<T> {
    /// How much it matters.
    pub weight: u32,
    /// What is preferred.
    pub term: T,
}

/// The rules that a pod would like, and runs without.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Preferences {
    /// Preferred node affinity.
    pub nodes: Vec<Weighted<NodeTerm>>,
    /// `ScheduleAnyway` constraints.
    pub spreads: Vec<Spread>,
    /// Preferred pod affinity.
    pub affinity: Vec<Weighted<AffinityTerm>>,
    /// Preferred pod anti-affinity.
    pub anti_affinity: Vec<Weighted<AffinityTerm>>,
}

impl Preferences {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a pod's persistent volumes ask of its node. Their attachments are among its requests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volumes {
    /// Each bound volume's node affinity, and each unbound one's allowed topologies. All must hold.
    pub topology: Vec<NodeSelector>,
    /// A claim waits for its first consumer, so only the scheduler may bind the pod.
    pub unbound: bool,
    /// These rule out the nodes for which a CSI driver reports too little room for an unbound claim.
    pub capacity: Vec<NodeSelector>,
}

impl Volumes {
    /// All that a node has to match.
    pub fn selectors(&self) -> impl Iterator<Item = &NodeSelector> {
        self.topology.iter().chain(&self.capacity)
    }
}

/// The reports change with every node that fills up, so they are no part of a [`ShapeDigest`].
impl Hash for Volumes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.topology, self.unbound).hash(state);
    }
}

/// Why tenon plans no node for a pod, whatever is on offer.
#[derive(Clone, Debug, Display, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// It has a hard rule that tenon does not model, named here.
    #[display("uses {_0}, which tenon does not model")]
    Unmodelled(String),
    /// It waits for something that no node brings, such as a missing claim. The text is a whole predicate.
    #[display("{_0}")]
    Waiting(String),
}

/// Everything about a pod that bears on where it may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    /// Its controller, which also gives its namespace.
    pub workload: Workload,
    /// Its labels.
    pub labels: Labels,
    /// Its namespace's labels.
    pub namespace_labels: Labels,
    /// Its effective request, with one pod slot and its volume attachments.
    pub requests: Resources,
    /// `nodeSelector` and the required node affinity, as one.
    pub node_selector: NodeSelector,
    /// Its tolerations.
    pub tolerations: Vec<Toleration>,
    /// The node's ports that it holds.
    pub host_ports: Vec<HostPort>,
    /// `DoNotSchedule` constraints.
    pub spreads: Vec<Spread>,
    /// Required pod affinity.
    pub affinity: Vec<AffinityTerm>,
    /// Required pod anti-affinity.
    pub anti_affinity: Vec<AffinityTerm>,
    /// Its soft rules.
    pub preferences: Preferences,
    /// Its persistent volumes.
    pub volumes: Volumes,
    /// Its priority. Where a limit leaves too little for all, the higher goes first.
    pub priority: i32,
    /// A scheduler other than the default one places it, so tenon never binds it.
    pub foreign_scheduler: bool,
    /// What rules out planning for it.
    pub obstacle: Option<Obstacle>,
}

impl PodSpec {
    /// The namespace of the pods that stand for `spareRoom`.
    pub(crate) const HEADROOM_NAMESPACE: &str = "spare-room";

    /// Its namespace.
    pub fn namespace(&self) -> &Name {
        &self.workload.key.namespace
    }

    /// Whether it tolerates every one of `taints` that would keep it off.
    pub fn tolerates(&self, taints: &[Taint]) -> bool {
        !taints.iter().any(|taint| taint.repels(&self.tolerations))
    }

    /// Whether its selectors, volumes and tolerations allow a node with these labels and taints.
    pub fn may_run_on(&self, node: &impl Labelled, taints: &[Taint]) -> bool {
        self.node_selector.matches(node)
            && self.volumes.selectors().all(|topology| topology.matches(node))
            && self.tolerates(taints)
    }

    /// Whether it comes and goes with its node, and so needs no room elsewhere.
    pub fn is_node_bound(&self) -> bool {
        matches!(self.workload.kind, WorkloadKind::DaemonSet | WorkloadKind::Static)
    }

    /// Whether it is a replica of a service, which is down while it has none.
    pub fn is_replica(&self) -> bool {
        !matches!(self.workload.kind, WorkloadKind::Pod | WorkloadKind::Job)
            && !self.is_node_bound()
            && !self.is_headroom()
    }

    /// Whether it stands for a Provisioner's `spareRoom`.
    pub fn is_headroom(&self) -> bool {
        self.priority == i32::MIN && *self.namespace() == Self::HEADROOM_NAMESPACE
    }

    /// Whether it requests neither CPU nor memory, so that the smallest node seems to have room for it.
    pub fn has_no_requests(&self) -> bool {
        self.requests.get(&Resource::Cpu) == 0 && self.requests.get(&Resource::Memory) == 0
    }
}

impl PodSelector {
    /// Whether it selects pods like `pod`.
    pub fn matches(&self, pod: &PodSpec) -> bool {
        let by_name = self.namespaces.contains(pod.namespace());
        (by_name || self.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&pod.namespace_labels)))
            && self.labels.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }
}

/// A digest of a workload and of what its pods ask of a node. A pod and its successor have the same.
#[derive(Clone, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ShapeDigest(Name);

/// Pods that are interchangeable for scheduling: a shared [`PodSpec`] that is cheap to clone, hash and compare.
#[derive(Clone)]
pub struct Shape {
    /// A hash of the whole spec. It stands beside the pointer, so that comparing two shapes reads neither spec.
    id: u64,
    shared: Arc<Digested>,
}

struct Digested {
    spec: PodSpec,
    digest: ShapeDigest,
}

impl Shape {
    /// The key of a reservation. It leaves out labels, which differ among a StatefulSet's pods and across a restart.
    pub fn digest(&self) -> &ShapeDigest {
        &self.shared.digest
    }

    /// Whether no other clone of this shape exists.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.shared) == 1
    }
}

impl From<PodSpec> for Shape {
    fn from(mut spec: PodSpec) -> Self {
        let labels = (std::mem::take(&mut spec.labels), std::mem::take(&mut spec.namespace_labels));
        // A build that hashes otherwise only loses the reservations of in-flight nodes, which are then made again.
        let mut hasher = DefaultHasher::new();
        spec.hash(&mut hasher);
        let digest = ShapeDigest(format!("{:016x}", hasher.finish()).into());
        labels.hash(&mut hasher);
        spec.volumes.capacity.iter().for_each(|selector| selector.hash(&mut hasher));
        (spec.labels, spec.namespace_labels) = labels;
        Self { id: hasher.finish(), shared: Arc::new(Digested { spec, digest }) }
    }
}

impl Deref for Shape {
    type Target = PodSpec;

    fn deref(&self) -> &PodSpec {
        &self.shared.spec
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Shape {}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl Ord for Shape {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { (&self.workload, self.id).cmp(&(&other.workload, other.id)) }
    }
}

impl PartialOrd for Shape {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.workload, self.requests)
    }
}
