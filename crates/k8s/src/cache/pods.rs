//! The pods, each reduced to what the model needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use tenon_api::{Context, TrackedPod};
use tenon_model::{Change, Key, Name, Shape};

use crate::list_watch::ObjectUpdate;

#[derive(Default)]
pub(super) struct PodCache {
    all: BTreeMap<Key, TrackedPod>,
    with_claims: BTreeSet<Key>,
    /// Those whose shape may no longer be what the context makes it.
    outdated: BTreeSet<Key>,
    /// A claim, a volume or a class has changed, which outdates every pod with claims.
    pub(super) storage_changed: bool,
    shapes: SharedShapes,
}

impl PodCache {
    /// Applies an update, and returns the change if the model can see one.
    pub(super) fn take(&mut self, update: ObjectUpdate<core::Pod>, context: &Context) -> Option<Change> {
        let ObjectUpdate { key, uid, object } = update;
        let Some(mut tracked) = object.and_then(|pod| TrackedPod::new(&pod, context)) else {
            self.with_claims.remove(&key);
            return self.all.remove(&key).map(|_| Change::PodRemoved(key, uid));
        };
        if self.all.get(&key) == Some(&tracked) {
            return None;
        }
        if tracked.claims().next().is_some() {
            self.with_claims.insert(key.clone());
        }
        let change = self.shapes.share(&mut tracked);
        self.all.insert(key, tracked);
        Some(change)
    }

    pub(super) fn outdate_namespace(&mut self, namespace: &Name) {
        let from = self.all.range(Key::new(namespace.clone(), "")..).map(|(key, _)| key);
        self.outdated.extend(from.take_while(|key| key.namespace == *namespace).cloned());
    }

    /// Brings the outdated pods up to date, once however many changes have outdated them.
    pub(super) fn refresh(&mut self, context: &Context) -> Vec<Change> {
        if std::mem::take(&mut self.storage_changed) {
            self.outdated.extend(self.with_claims.iter().cloned());
        }
        let outdated = std::mem::take(&mut self.outdated);
        let refresh = |key| {
            let tracked = self.all.get_mut(key)?;
            tracked.refresh(context).then(|| self.shapes.share(tracked))
        };
        outdated.iter().filter_map(refresh).collect()
    }
}

/// One copy of each shape, which all pods of that shape share.
#[derive(Default)]
struct SharedShapes {
    shared: HashSet<Shape>,
    /// The size at which shapes without pods are next dropped.
    sweep_at: usize,
}

impl SharedShapes {
    /// Gives a pod the shared copy of its shape, and returns the pod as a change.
    fn share(&mut self, tracked: &mut TrackedPod) -> Change {
        let pod = &mut tracked.pod;
        match self.shared.get(&pod.shape) {
            Some(shared) => pod.shape = shared.clone(),
            None => drop(self.shared.insert(pod.shape.clone())),
        }
        if self.shared.len() > self.sweep_at {
            self.shared.retain(|shape| !shape.is_unique());
            self.sweep_at = self.shared.len() * 2;
        }
        Change::Pod(Arc::new(pod.clone()))
    }
}
