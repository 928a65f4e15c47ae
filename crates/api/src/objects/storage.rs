//! What a pod's claims ask of its node.

use std::collections::BTreeMap;

use itertools::Itertools;
use k8s_openapi::api::core::v1::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec, TopologySelectorTerm,
};
use k8s_openapi::api::storage::v1::StorageClass;
use tenon_model::{
    AffinityTerm, Key, LabelSelector, Name, NodeSelector, Obstacle, Operator, PodSelector, PodSpec, Requirement,
    Resource, Volumes, label,
};

use super::metadata::{annotation, has_annotation, labels, meta, name, present};
use super::selector;
use super::storage_capacity::{StorageCapacity, avoiding_full_nodes, bytes};

pub(super) const EBS_DRIVER: &str = "ebs.csi.aws.com";
/// The provisioner built into Kubernetes, whose work now goes to the driver.
const EBS_IN_TREE: &str = "kubernetes.io/aws-ebs";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
/// Starts the label that marks the user of a `ReadWriteOncePod` claim. No real label has a space.
const SOLE_USER: &str = "ReadWriteOncePod claim ";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub(super) volume: Option<Name>,
    /// `None` is the default class, and an empty name is no class.
    class: Option<Name>,
    /// The node that the scheduler chose, while the volume is being made for it.
    selected_node: Option<Name>,
    /// The bytes that it requests.
    size: Option<i64>,
    single_pod: bool,
    deleting: bool,
    /// It is not made yet: a controller will make it together with its pod.
    foreseen: bool,
}

impl Claim {
    pub(super) fn new(claim: &PersistentVolumeClaim) -> Self {
        let stated = claim.spec.as_ref().map(Self::foreseen).unwrap_or_default();
        Self {
            class: annotation(&claim.metadata, "volume.beta.kubernetes.io/storage-class")
                .map(Name::from)
                .or(stated.class),
            selected_node: annotation(&claim.metadata, "volume.kubernetes.io/selected-node").map(Name::from),
            deleting: claim.metadata.deletion_timestamp.is_some(),
            foreseen: false,
            ..stated
        }
    }

    /// The claim that a template will become.
    pub(super) fn foreseen(spec: &PersistentVolumeClaimSpec) -> Self {
        Self {
            volume: present(&spec.volume_name).map(Name::from),
            class: spec.storage_class_name.as_ref().map(Name::from),
            size: spec.resources.as_ref().and_then(|it| bytes(it.requests.as_ref()?.get("storage")?)),
            single_pod: spec.access_modes.iter().flatten().any(|mode| mode == "ReadWriteOncePod"),
            foreseen: true,
            ..Self::default()
        }
    }
}

/// Where a volume can be used, and whether it takes one of the node's EBS slots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Volume {
    topology: Vec<NodeSelector>,
    ebs: bool,
}

impl Volume {
    pub(super) fn new(volume: &PersistentVolume) -> Self {
        let spec = volume.spec.as_ref();
        let affinity = spec.and_then(|spec| spec.node_affinity.as_ref()?.required.as_ref());
        // A volume whose affinity cannot be read is usable nowhere.
        let affinity = affinity.map(|required| selector::nodes(required).unwrap_or(NodeSelector(Vec::new())));
        let by_label = labels(&volume.metadata.labels).into_iter().filter_map(|(key, zones)| {
            let placed =
                key.contains("kubernetes.io/") && [label::ZONE, label::REGION].contains(&label::canonical(&key));
            let requirement = Requirement::new(label::canonical(&key), Operator::In, zones.split("__"));
            placed.then(|| only(requirement))
        });
        let ebs = spec.is_some_and(|spec| {
            spec.aws_elastic_block_store.is_some() || spec.csi.as_ref().is_some_and(|csi| csi.driver == EBS_DRIVER)
        });
        Self { topology: affinity.into_iter().chain(by_label).collect(), ebs }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Class {
    name: Name,
    driver: Name,
    /// What its volumes will be like. `None` if it makes none.
    provides: Option<Volume>,
    waits_for_consumer: bool,
    /// When it was created, if it is marked as the default. The newest such class is.
    default_since: Option<jiff::Timestamp>,
}

impl Class {
    pub(super) fn new(class: &StorageClass) -> Self {
        let term = |term: &TopologySelectorTerm| {
            let expressions = term.match_label_expressions.iter().flatten();
            LabelSelector(expressions.map(|one| Requirement::new(&one.key, Operator::In, &one.values)).collect())
        };
        let allowed = class.allowed_topologies.as_ref().filter(|terms| !terms.is_empty());
        let allowed =
            allowed.map(|terms| NodeSelector(terms.iter().map(term).filter(|term| !term.0.is_empty()).collect()));
        let marks = [
            ("storageclass.kubernetes.io/is-default-class", "true"),
            ("storageclass.beta.kubernetes.io/is-default-class", "true"),
        ];
        let ebs = [EBS_DRIVER, EBS_IN_TREE].contains(&class.provisioner.as_str());
        Self {
            name: name(&class.metadata),
            driver: (&class.provisioner).into(),
            provides: (class.provisioner != NO_PROVISIONER).then(|| Volume { topology: Vec::from_iter(allowed), ebs }),
            waits_for_consumer: class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"),
            default_since: has_annotation(&class.metadata, &marks).then(|| meta(&class.metadata).created),
        }
    }
}

/// One claim of a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Mount {
    pub(super) claim: Name,
    /// What the claim will be, if a controller makes it for this pod alone.
    pub(super) template: Option<Claim>,
}

impl Mount {
    /// The claim that a StatefulSet makes from `template` for its pod called `pod`.
    pub(super) fn of_replica(pod: &str, template: &PersistentVolumeClaim) -> Self {
        let claim = format!("{}-{pod}", name(&template.metadata)).into();
        Self { claim, template: Some(Claim { foreseen: true, ..Claim::new(template) }) }
    }
}

/// The cluster's claims, volumes and classes.
#[derive(Clone, Debug, Default)]
pub(super) struct Storage {
    pub(super) claims: BTreeMap<Key, Claim>,
    pub(super) volumes: BTreeMap<Name, Volume>,
    pub(super) classes: BTreeMap<Name, Class>,
    /// The CSI drivers whose `capacities` count.
    pub(super) reporting_drivers: BTreeMap<Name, ()>,
    pub(super) capacities: BTreeMap<Key, StorageCapacity>,
    /// Classes are the cluster's, and seldom among an application's files. One that is missing is then taken for EBS.
    pub(super) assume_classes: bool,
}

impl Storage {
    /// Puts what `mounts` ask into `pod`, in place of what they asked before. Fails if the pod has to wait.
    pub(super) fn resolve(&self, pod: &mut PodSpec, mounts: &[Mount]) -> Result<(), Obstacle> {
        pod.volumes = Volumes::default();
        pod.requests.set(&Resource::VolumeAttachments, 0);
        pod.labels.retain(|key, _| !key.starts_with(SOLE_USER));
        pod.anti_affinity.retain(|term| !excludes_other_users(term));
        // Every claim is counted even if one is in the way, since a running pod holds its other volumes regardless.
        let outcomes = mounts.iter().unique_by(|mount| &mount.claim).map(|mount| self.mount(pod, mount)).collect_vec();
        outcomes.into_iter().collect()
    }

    fn mount(&self, pod: &mut PodSpec, mount: &Mount) -> Result<(), Obstacle> {
        let name = &mount.claim;
        let waits = |why: &str| Obstacle::Waiting(format!("waits for the PersistentVolumeClaim {name}, {why}"));
        let claim = self.claims.get(&Key::new(pod.namespace().clone(), name.clone())).or(mount.template.as_ref());
        let claim = claim.ok_or_else(|| waits("which does not exist"))?;
        let volume = match &claim.volume {
            Some(volume) => self
                .volumes
                .get(volume)
                .cloned()
                .ok_or_else(|| waits(&format!("whose volume {volume} does not exist")))?,
            None => {
                pod.volumes.unbound = true;
                self.provision(claim, &mut pod.volumes.capacity, waits)?
            }
        };
        for selector in volume.topology {
            if !pod.volumes.topology.contains(&selector) {
                pod.volumes.topology.push(selector);
            }
        }
        let attachments = pod.requests.get(&Resource::VolumeAttachments) + i64::from(volume.ebs);
        pod.requests.set(&Resource::VolumeAttachments, attachments);
        if claim.single_pod && mount.template.is_none() {
            exclude_other_users(pod, name);
        }
        if claim.deleting { Err(waits("which is being deleted")) } else { Ok(()) }
    }

    /// The volume that an unbound claim will get. Adds the selectors of the nodes with room for it to `capacity`.
    fn provision(
        &self,
        claim: &Claim,
        capacity: &mut Vec<NodeSelector>,
        waits: impl Fn(&str) -> Obstacle,
    ) -> Result<Volume, Obstacle> {
        let class = match &claim.class {
            Some(name) if name.is_empty() => return Err(waits("which has no StorageClass and no volume")),
            Some(name) => self.classes.get(name),
            None => {
                // Of equally new defaults the first by name wins, and `max_by_key` keeps the last.
                let defaults = self.classes.values().rev().filter(|class| class.default_since.is_some());
                defaults.max_by_key(|class| class.default_since)
            }
        };
        let mut volume = match class {
            None if self.assume_classes => Volume { topology: Vec::new(), ebs: true },
            None => return Err(waits("whose StorageClass does not exist")),
            Some(class) if !(class.waits_for_consumer || claim.foreseen && self.assume_classes) => {
                return Err(waits("which is not bound yet, and whose StorageClass binds immediately"));
            }
            Some(Class { provides: None, .. }) => {
                return Err(Obstacle::Unmodelled("a claim that selects an existing volume".into()));
            }
            Some(Class { provides: Some(volume), .. }) => volume.clone(),
        };
        let selected = claim.selected_node.clone();
        // Once a node is selected, its report may already count this very volume.
        let reporting = class.filter(|class| selected.is_none() && self.reporting_drivers.contains_key(&class.driver));
        if let Some((class, size)) = reporting.zip(claim.size) {
            capacity.extend(avoiding_full_nodes(self.capacities.values(), &class.name, size));
        }
        volume.topology.extend(selected.map(|node| only(Requirement::equals(NodeSelector::NAME_FIELD, node))));
        Ok(volume)
    }
}

/// One pod in the cluster may use a `ReadWriteOncePod` claim. That is anti-affinity on a label that all nodes share.
fn exclude_other_users(pod: &mut PodSpec, claim: &Name) {
    let mark = Name::from(format!("{SOLE_USER}{claim}"));
    let labels = Some(LabelSelector(vec![Requirement::new::<Name>(mark.clone(), Operator::Exists, [])]));
    let selector = PodSelector { namespaces: [pod.namespace().clone()].into(), namespace_selector: None, labels };
    pod.labels.insert(mark, Name::default());
    pod.anti_affinity.push(AffinityTerm { key: label::OS.into(), selector });
}

/// Whether [`exclude_other_users`] made `term`.
fn excludes_other_users(term: &AffinityTerm) -> bool {
    let mut requirements = term.selector.labels.iter().flat_map(|selector| &selector.0);
    requirements.any(|requirement| requirement.key.starts_with(SOLE_USER))
}

fn only(requirement: Requirement) -> NodeSelector {
    NodeSelector(vec![LabelSelector(vec![requirement])])
}
