//! The objects that bear on what a pod asks, though the pod only names them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{self as core, LimitRange, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use k8s_openapi::api::storage::v1::{CSIDriver, CSIStorageCapacity, StorageClass};
use kube::core::ObjectMeta;
use tenon_model::{Key, Labels, Name, Obstacle, PodSpec, Shape};

use super::admission::Admission;
use super::metadata::labels;
use super::storage::{Claim, Class, Mount, Storage, Volume};
use super::storage_capacity::{StorageCapacity, reports_capacity};

/// EKS gives this scheduler to each pod that a Fargate profile selects.
const FARGATE_SCHEDULER: &str = "fargate-scheduler";

/// A cluster's namespaces, storage and admission settings, each reduced to what scheduling reads.
///
/// Each setter takes `None` for an object that is gone, and returns whether anything that matters has changed.
#[derive(Clone, Debug, Default)]
pub struct Context {
    namespaces: BTreeMap<Name, Labels>,
    storage: Storage,
    pub(super) admission: Admission,
    ignored_schedulers: Vec<Name>,
}

impl Context {
    /// A context for files, which may leave the cluster's StorageClasses out.
    pub(crate) fn of_files() -> Self {
        Self { storage: Storage { assume_classes: true, ..Storage::default() }, ..Self::default() }
    }

    /// A context in which no node is launched for the pods of these schedulers.
    pub fn ignoring(ignored_schedulers: Vec<Name>) -> Self {
        Self { ignored_schedulers, ..Self::default() }
    }

    /// The obstacle of a pod whose scheduler brings or finds nodes by itself.
    pub(super) fn ignored_scheduler(&self, spec: &core::PodSpec) -> Option<Obstacle> {
        let is_ignored =
            |name: &&str| *name == FARGATE_SCHEDULER || self.ignored_schedulers.iter().any(|it| it == name);
        let name = spec.scheduler_name.as_deref().filter(is_ignored)?;
        Some(Obstacle::Waiting(format!("belongs to the scheduler {name}, for which tenon launches no nodes")))
    }

    /// Records a namespace. It bears on the pods and DaemonSets in it.
    pub fn set_namespace(&mut self, name: Name, metadata: Option<&ObjectMeta>) -> bool {
        replace(&mut self.namespaces, name, metadata.map(|metadata| labels(&metadata.labels)))
    }

    /// Records a claim. It bears on the pods that name it.
    pub fn set_claim(&mut self, key: Key, claim: Option<&PersistentVolumeClaim>) -> bool {
        replace(&mut self.storage.claims, key, claim.map(Claim::new))
    }

    /// Records a volume. It bears on pods that have claims.
    pub fn set_volume(&mut self, name: Name, volume: Option<&PersistentVolume>) -> bool {
        replace(&mut self.storage.volumes, name, volume.map(Volume::new))
    }

    /// Records a StorageClass. It bears on pods that have claims.
    pub fn set_storage_class(&mut self, name: Name, class: Option<&StorageClass>) -> bool {
        replace(&mut self.storage.classes, name, class.map(Class::new))
    }

    /// Records a CSIDriver. It bears on pods that have unbound claims.
    pub fn set_csi_driver(&mut self, name: Name, driver: Option<&CSIDriver>) -> bool {
        replace(&mut self.storage.reporting_drivers, name, driver.filter(|it| reports_capacity(it)).map(drop))
    }

    /// Records a CSIStorageCapacity. It bears on pods that have unbound claims.
    pub fn set_storage_capacity(&mut self, key: Key, capacity: Option<&CSIStorageCapacity>) -> bool {
        replace(&mut self.storage.capacities, key, capacity.and_then(StorageCapacity::new))
    }

    /// Records a LimitRange. It bears on templates only.
    pub fn set_limit_range(&mut self, key: Key, range: Option<&LimitRange>) -> bool {
        replace(&mut self.admission.limit_ranges, key, range.and_then(|range| range.spec.clone()))
    }

    /// Records a RuntimeClass. It bears on templates only.
    pub fn set_runtime_class(&mut self, name: Name, class: Option<&RuntimeClass>) -> bool {
        let reduced = class.map(|class| (class.overhead.clone(), class.scheduling.clone()));
        replace(&mut self.admission.runtime_classes, name, reduced)
    }

    /// Records a PriorityClass. It bears on templates only.
    pub fn set_priority_class(&mut self, name: Name, class: Option<&PriorityClass>) -> bool {
        let reduced = class.map(|class| (class.value, class.global_default == Some(true)));
        replace(&mut self.admission.priority_classes, name, reduced)
    }

    /// Binds a claim to the volume that is reserved for it, as the cluster would.
    pub(crate) fn bind_claim(&mut self, claim: &Key, volume: Name) {
        if let Some(claim) = self.storage.claims.get_mut(claim) {
            claim.volume.get_or_insert(volume);
        }
    }

    /// Whether any claim exists that `templates` would give the StatefulSet's pod called `pod`.
    pub(crate) fn has_own_claims(&self, namespace: &Name, pod: &str, templates: &[PersistentVolumeClaim]) -> bool {
        let mut names = templates.iter().map(|template| Mount::of_replica(pod, template).claim);
        names.any(|name| self.storage.claims.contains_key(&Key::new(namespace.clone(), name)))
    }

    /// Completes `pod`, or brings it up to date. `own` is the obstacle that its spec has by itself.
    pub(super) fn resolve(&self, mut pod: PodSpec, own: Option<Obstacle>, mounts: &[Mount]) -> Shape {
        let namespace = pod.namespace().clone();
        pod.namespace_labels = self.namespaces.get(&namespace).cloned().unwrap_or_default();
        pod.namespace_labels.insert("kubernetes.io/metadata.name".into(), namespace);
        pod.obstacle = own.or(self.storage.resolve(&mut pod, mounts).err());
        pod.into()
    }
}

fn replace<K: Ord, V: PartialEq>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> bool {
    let changed = map.get(&key) != value.as_ref();
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    changed
}
