//! The result of a call, and what it changes in the snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::{Aws, Resolved};
use tenon_model::snapshot::{Absence, CloudState, InstanceList, LaunchResult, MachineList, Resolution};
use tenon_model::{
    Catalog, Change, Instance, InstanceId, InstanceState, LaunchOutcome, LaunchRequest, Name, Notice, Phase, Pod,
    Scheduling, Snapshot,
};
use tenon_policy::Binding;

use crate::{CloudError, ClusterError};

/// Stands in for an evicted pod's grace period until the watch brings the real one.
const ASSUMED_GRACE: SignedDuration = SignedDuration::from_hours(1);

/// Why an action has to be asked for again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum CallFailure {
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<CloudError> for CallFailure {
    fn from(error: CloudError) -> Self {
        match error {
            CloudError::Refused(message) => Self::Refused(message),
            CloudError::Throttled(_) | CloudError::Unavailable(_) => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<ClusterError> for CallFailure {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Conflict => Self::Conflict,
            ClusterError::NotFound | ClusterError::Refused(_) => Self::Refused(error.to_string()),
            ClusterError::Unavailable(message) => Self::Unavailable(message),
        }
    }
}

/// What was observed, and whether the action failed. One that fails can still observe something.
#[derive(Debug)]
pub(crate) struct CallResult {
    pub observation: Observation,
    pub failure: Option<CallFailure>,
}

impl From<Observation> for CallResult {
    fn from(observation: Observation) -> Self {
        Self { observation, failure: None }
    }
}

impl<E: Into<CallFailure>> From<Result<Observation, E>> for CallResult {
    fn from(result: Result<Observation, E>) -> Self {
        result.map_or_else(|error| Self { observation: Observation::Nothing, failure: Some(error.into()) }, Self::from)
    }
}

/// What a call has shown.
#[derive(Debug)]
pub(crate) enum Observation {
    Nothing,
    Catalog(Arc<Catalog>),
    Resolved { provisioner: Name, settings: Arc<Aws>, result: Result<Resolved, CloudError> },
    InstanceList(InstanceList),
    MachineList(Timestamp, Vec<Name>),
    Described(InstanceId, Option<Instance>),
    Named(InstanceId, Option<Name>),
    Launched(Arc<LaunchRequest>, LaunchOutcome),
    Terminated(InstanceId),
    NotFound(InstanceId),
    TemplatesDeleted,
    Notices(Vec<Notice>),
    Acknowledged(String),
    Stored(Change),
    Removed { removal: Change, by_us: bool },
    Bound { bound: Vec<Binding>, refused: Vec<Arc<Pod>> },
    Nominated(Binding),
    Evicted(Arc<Pod>),
}

impl Observation {
    /// Applies it to the snapshot. Returns whether it is a change that no watch will report and that needs a scan.
    pub(crate) fn apply(self, snapshot: &mut Snapshot, now: Timestamp) -> bool {
        match self {
            Self::Nothing => {}
            Self::Catalog(catalog) => {
                snapshot.cloud.catalog_at = Some(now);
                return snapshot.catalog.replace(catalog.clone()).is_none_or(|old| old != catalog);
            }
            Self::Resolved { provisioner, settings, result } => {
                return resolved(snapshot, provisioner, &settings, result, now);
            }
            Self::InstanceList(instance_list) => listed(snapshot, instance_list),
            Self::MachineList(at, names) => {
                let unseen = names.into_iter().filter(|name| snapshot.machine(name).is_none()).collect();
                snapshot.machine_list = Some(MachineList { at, unseen });
            }
            Self::Described(_, Some(instance)) => seen(snapshot, &instance),
            Self::Described(id, None) => {
                snapshot
                    .cloud
                    .absences
                    .entry(id)
                    .or_insert(Absence { first: now, last: now, not_found_at: None })
                    .last = now;
            }
            Self::Named(id, name) => drop(snapshot.cloud.dns_names.insert(id, name)),
            Self::Launched(request, outcome) => {
                snapshot.cloud.launches.insert(request.token.clone(), Arc::new(LaunchResult { request, outcome }));
            }
            Self::Terminated(id) => drop(snapshot.cloud.stopped.insert(id, InstanceState::Terminated)),
            Self::NotFound(id) => {
                if let Some(absence) = snapshot.cloud.absences.get_mut(&id) {
                    absence.not_found_at = Some(now);
                }
            }
            Self::TemplatesDeleted => snapshot.cloud.templates_deleted_at = Some(now),
            Self::Notices(notices) => {
                if notices.iter().any(|notice| notice.about.is_none()) {
                    tracing::warn!("dropping an unreadable message of the interruption queue");
                }
                snapshot.cloud.notices.extend(notices.into_iter().map(|notice| (notice.receipt.clone(), notice)));
            }
            Self::Acknowledged(receipt) => drop(snapshot.cloud.notices.remove(&receipt)),
            Self::Stored(change) => snapshot.apply(change, now),
            Self::Removed { removal, .. } => snapshot.tombstone(&removal, now),
            Self::Bound { bound, refused } => {
                refused.iter().for_each(|pod| snapshot.pods.refuse_binding(pod));
                for (pod, node) in bound {
                    assume(snapshot, &pod, now, |pod| pod.scheduling = Scheduling::Bound(node));
                }
            }
            Self::Nominated((pod, node)) => {
                assume(snapshot, &pod, now, |pod| pod.scheduling = Scheduling::Nominated(node));
            }
            Self::Evicted(pod) => {
                assume(snapshot, &pod, now, |pod| pod.deleted_by = pod.deleted_by.or(Some(now + ASSUMED_GRACE)));
            }
        }
        false
    }
}

/// Shows a write to a pod at once. Those calls return no pod, so the change is made to the one that is known.
fn assume(snapshot: &mut Snapshot, pod: &Pod, now: Timestamp, change: impl FnOnce(&mut Pod)) {
    if let Some(known) = snapshot.pods.get(&pod.key).filter(|known| known.uid == pod.uid) {
        let mut pod = Pod::clone(known);
        change(&mut pod);
        snapshot.apply(Change::Pod(Arc::new(pod)), now);
    }
}

/// A refresh that gets no answer keeps the last good one.
fn resolved(
    snapshot: &mut Snapshot,
    provisioner: Name,
    settings: &Aws,
    result: Result<Resolved, CloudError>,
    now: Timestamp,
) -> bool {
    let known = snapshot.cloud.resolutions.get(&provisioner).filter(|known| known.settings == *settings);
    let unanswered = matches!(result, Err(CloudError::Throttled(_) | CloudError::Unavailable(_)));
    if unanswered && known.is_some() {
        return false;
    }
    let result = result.map_err(|error| error.to_string());
    let changed = known.is_none_or(|known| known.result != result);
    // With no answer it is due again at once, and the dispatcher spaces the tries out.
    let at = if unanswered { Timestamp::UNIX_EPOCH } else { now };
    snapshot.cloud.resolutions.insert(provisioner, Arc::new(Resolution { settings: settings.clone(), at, result }));
    changed
}

fn seen(snapshot: &mut Snapshot, instance: &Instance) {
    snapshot.cloud.absences.remove(&instance.id);
    // A lagging read cannot bring a terminated instance back.
    if instance.state != InstanceState::Running
        && snapshot.cloud.stopped.get(&instance.id) != Some(&InstanceState::Terminated)
    {
        snapshot.cloud.stopped.insert(instance.id.clone(), instance.state);
    }
}

/// Applies a list of instances, and forgets whatever nothing refers to any more.
fn listed(snapshot: &mut Snapshot, instance_list: InstanceList) {
    instance_list.instances.values().for_each(|instance| seen(snapshot, instance));

    let is_known = |id: &InstanceId| {
        snapshot.machine_on(id).is_some() || snapshot.node_on(id).is_some() || instance_list.instances.contains_key(id)
    };
    let launching = snapshot.machines().filter(|machine| machine.status.phase == Phase::Launching);
    let tokens: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();

    let mut cloud = snapshot.cloud.clone();
    let is_named = |id: &InstanceId| {
        let recorded = snapshot.machine_on(id).and_then(|machine| machine.status.instance.as_ref());
        recorded.is_some_and(|instance| instance.private_dns_name.is_some())
    };
    retain(&mut cloud.dns_names, |id| is_known(id) && !is_named(id));
    retain(&mut cloud.stopped, is_known);
    retain(&mut cloud.absences, is_known);
    retain(&mut cloud.launches, |token| tokens.contains(token));
    retain(&mut cloud.resolutions, |name| snapshot.provisioner(name).is_some());
    snapshot.cloud = CloudState { instance_list: Some(Arc::new(instance_list)), ..cloud };
}

/// Keeps the entries whose keys are `wanted`. They stay shared with earlier snapshots.
fn retain<K: Ord + Clone, V: Clone>(map: &mut imbl::OrdMap<K, V>, wanted: impl Fn(&K) -> bool) {
    for key in map.clone().keys().filter(|key| !wanted(key)) {
        map.remove(key);
    }
}
