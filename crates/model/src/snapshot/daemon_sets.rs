//! What each DaemonSet's pod will take of a new node.

use imbl::OrdMap;
use jiff::Timestamp;

use crate::{Key, Pod, PodSpec, Resources, Shape, WorkloadKind};

/// The DaemonSets. Webhooks and LimitRanges add to a template's requests, and only the pods show by how much.
#[derive(Clone, Debug, Default)]
pub struct DaemonSets {
    templates: OrdMap<Key, Shape>,
    /// When each one's newest pod was created, and what it requests.
    newest_pods: OrdMap<Key, (Timestamp, Resources)>,
    shapes: OrdMap<Key, Shape>,
}

impl DaemonSets {
    /// The shape of each one's next pod: its template's, with at least the requests of its newest pod.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.shapes.values()
    }

    /// Records a DaemonSet's template, or with `None` that it is gone.
    pub(super) fn set_template(&mut self, key: &Key, template: Option<Shape>) {
        if let Some(template) = template {
            self.templates.insert(key.clone(), template);
            self.update_shape(key);
        } else {
            self.templates.remove(key);
            self.newest_pods.remove(key);
            self.shapes.remove(key);
        }
    }

    pub(super) fn observe(&mut self, pod: &Pod) {
        let (workload, requests) = (&pod.shape.workload, &pod.shape.requests);
        let is_newest = || self.newest_pods.get(&workload.key).is_none_or(|(created, _)| pod.created >= *created);
        if workload.kind == WorkloadKind::DaemonSet && !pod.is_deleting() && is_newest() {
            self.newest_pods.insert(workload.key.clone(), (pod.created, requests.clone()));
            self.update_shape(&workload.key);
        }
    }

    fn update_shape(&mut self, key: &Key) {
        let Some(template) = self.templates.get(key) else { return };
        let shape = match self.newest_pods.get(key).filter(|(_, requests)| !requests.fits_in(&template.requests)) {
            Some((_, observed)) => {
                PodSpec { requests: observed.clone().max(&template.requests), ..PodSpec::clone(template) }.into()
            }
            None => template.clone(),
        };
        self.shapes.insert(key.clone(), shape);
    }
}
