//! What a call came to, and what that changes in the snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::{Aws, Resolved};
use tenon_model::snapshot::{Absence, InstanceList, Resolution, RollCall};
use tenon_model::{
    Catalog, Change, Instance, InstanceId, InstanceState, LaunchOutcome, LaunchRequest, Name, Notice, NoticeKind,
    Phase, Pod, Scheduling, Snapshot,
};
use tenon_policy::Binding;

use crate::holds::Holds;
use crate::{CloudError, ClusterError};

/// Stands in for an evicted pod's grace period until the watch brings the real one.
const ASSUMED_GRACE: SignedDuration = SignedDuration::from_hours(1);

/// Why an action has to be asked for again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Failure {
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<CloudError> for Failure {
    fn from(error: CloudError) -> Self {
        match error {
            CloudError::Refused(message) => Self::Refused(message),
            CloudError::Throttled(_) | CloudError::Unavailable(_) => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Conflict => Self::Conflict,
            ClusterError::NotFound | ClusterError::Refused(_) => Self::Refused(error.to_string()),
            ClusterError::Unavailable(message) => Self::Unavailable(message),
        }
    }
}

/// What was learned, and whether the action failed. One that fails can still teach something.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub report: Report,
    pub failure: Option<Failure>,
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self { report, failure: None }
    }
}

impl<E: Into<Failure>> From<Result<Report, E>> for Outcome {
    fn from(result: Result<Report, E>) -> Self {
        result.map_or_else(|error| Self { report: Report::Nothing, failure: Some(error.into()) }, Self::from)
    }
}

/// What a call has shown.
#[derive(Debug)]
pub(crate) enum Report {
    Nothing,
    Catalog(Arc<Catalog>),
    Resolved { provisioner: Name, settings: Arc<Aws>, result: Result<Resolved, CloudError> },
    InstanceList(InstanceList),
    RollCall(Timestamp, Vec<Name>),
    Probed(InstanceId, Option<Instance>),
    Named(InstanceId, Option<Name>),
    Launched(Arc<LaunchRequest>, LaunchOutcome),
    Terminated(InstanceId),
    Disowned(InstanceId),
    Tidied,
    Notices(Vec<Notice>),
    Acknowledged(String),
    Stored(Change),
    Removed { removal: Change, by_us: bool },
    Bound { bound: Vec<Binding>, refused: Vec<Arc<Pod>> },
    Nominated(Binding),
    Evicted(Arc<Pod>),
}

impl Report {
    /// Takes it into the snapshot. Returns whether it is news that no watch will bring and that a survey would want.
    pub(crate) fn apply(self, snapshot: &mut Snapshot, holds: &mut Holds, now: Timestamp) -> bool {
        match self {
            Self::Nothing => {}
            Self::Catalog(catalog) => {
                snapshot.cloud.catalog_at = Some(now);
                return snapshot.catalog.replace(catalog.clone()).is_none_or(|old| old != catalog);
            }
            Self::Resolved { provisioner, settings, result } => {
                return resolved(snapshot, provisioner, &settings, result, now);
            }
            Self::InstanceList(instance_list) => counted(snapshot, instance_list),
            Self::RollCall(at, names) => {
                let unseen = names.into_iter().filter(|name| snapshot.machine(name).is_none()).collect();
                snapshot.notes.roll_call = Some(RollCall { at, unseen });
            }
            Self::Probed(_, Some(instance)) => seen(snapshot, &instance),
            Self::Probed(id, None) => {
                snapshot.cloud.absences.entry(id).or_insert(Absence { first: now, last: now, disowned: None }).last =
                    now;
            }
            Self::Named(id, name) => drop(snapshot.cloud.dns_names.insert(id, name)),
            Self::Launched(request, outcome) => {
                let outcome = Arc::new(outcome);
                snapshot.cloud.outcomes.insert(request.token.clone(), outcome.clone());
                holds.learn(snapshot, &request, &outcome, now);
            }
            Self::Terminated(id) => drop(snapshot.cloud.halted.insert(id, InstanceState::Terminated)),
            Self::Disowned(id) => {
                if let Some(absence) = snapshot.cloud.absences.get_mut(&id) {
                    absence.disowned = Some(now);
                }
            }
            Self::Tidied => snapshot.cloud.tidied_at = Some(now),
            Self::Notices(notices) => notices.into_iter().for_each(|notice| noticed(snapshot, holds, notice, now)),
            Self::Acknowledged(receipt) => drop(snapshot.cloud.notices.remove(&receipt)),
            Self::Stored(change) => snapshot.apply(change, now),
            Self::Removed { removal, .. } => snapshot.bury(&removal, now),
            Self::Bound { bound, refused } => {
                snapshot.notes.unbindable.extend(refused.iter().map(|pod| pod.uid.clone()));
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
        && snapshot.cloud.halted.get(&instance.id) != Some(&InstanceState::Terminated)
    {
        snapshot.cloud.halted.insert(instance.id.clone(), instance.state);
    }
}

/// Takes a census in, and forgets what is known of things that nothing refers to any more.
fn counted(snapshot: &mut Snapshot, instance_list: InstanceList) {
    instance_list.instances.values().for_each(|instance| seen(snapshot, instance));

    let recorded = snapshot.machines().filter_map(|machine| machine.instance_id());
    let of_nodes = snapshot.nodes().filter_map(|node| node.instance.as_ref());
    let ids: BTreeSet<_> = recorded.chain(of_nodes).chain(instance_list.instances.keys()).cloned().collect();
    let launching = snapshot.machines().filter(|machine| machine.status.phase == Phase::Launching);
    let tokens: BTreeSet<_> = launching.map(|machine| machine.spec.launch.token.clone()).collect();
    let provisioners: BTreeSet<_> = snapshot.provisioners().map(|it| it.meta.name.clone()).collect();
    let unbound = snapshot.pods.unbound().map(|unbound| &unbound.pod.uid);
    snapshot.notes.unbindable = unbound.filter(|uid| snapshot.notes.unbindable.contains(*uid)).cloned().collect();

    let cloud = &mut snapshot.cloud;
    keep(&mut cloud.dns_names, &ids);
    keep(&mut cloud.halted, &ids);
    keep(&mut cloud.absences, &ids);
    keep(&mut cloud.outcomes, &tokens);
    keep(&mut cloud.resolutions, &provisioners);
    keep(&mut snapshot.notes.published, &provisioners);
    cloud.instance_list = Some(Arc::new(instance_list));
}

fn keep<K: Ord + Clone, V: Clone>(map: &mut imbl::OrdMap<K, V>, keys: &BTreeSet<K>) {
    *map = std::mem::take(map).into_iter().filter(|(key, _)| keys.contains(key)).collect();
}

/// The pool that takes a spot instance back is the wrong place to buy its replacement.
fn noticed(snapshot: &mut Snapshot, holds: &mut Holds, notice: Notice, now: Timestamp) {
    if notice.about.is_none() {
        tracing::warn!("dropping an unreadable message of the interruption queue");
    }
    for (id, kind) in notice.about.iter().flatten() {
        let offering =
            snapshot.machines().find(|machine| machine.instance_id() == Some(id)).map(|it| it.offering().clone());
        if let (Some(offering), NoticeKind::SpotInterruption | NoticeKind::Rebalance) = (offering, kind) {
            holds.hold_offering(offering, now);
            holds.show(snapshot, now);
        }
    }
    snapshot.cloud.notices.insert(notice.receipt.clone(), notice);
}
