//! The daemon's records in the user's words. Serialised, it is `status -o json`.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use tenon_model::provisioner::{Backoff, ConditionStatus, Usage};
use tenon_model::{Machine, Name, Offering, Phase, Price, Provisioner, Quantity, Scheduling, Shortages, Snapshot};
use tenon_policy::{TakeOverProgress, take_over_progress};

use crate::cluster::DaemonState;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StatusReport {
    pub(super) time: Timestamp,
    pub(super) daemon: DaemonState,
    pub(super) provisioners: Vec<ProvisionerReport>,
    /// The Machines that are arriving or leaving, the longest in its phase first.
    pub(super) in_flight: Vec<InFlight>,
    /// The soonest first.
    pub(super) expiries: Vec<Expiry>,
    pub(super) take_overs: Vec<TakeOverProgress>,
    pub(super) unschedulable_pods: usize,
    pub(super) instances: usize,
    pub(super) cost_per_hour: Price,
    /// The daemon has had to use built-in prices.
    pub(super) estimate: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProvisionerReport {
    pub(super) name: Name,
    /// Why it can launch nothing.
    pub(super) not_ready: Option<String>,
    /// What is wrong with each field of its stored status that cannot be read. The fields below have defaults for
    /// those.
    pub(super) status_errors: Vec<String>,
    pub(super) usage: Usage,
    pub(super) limits: BTreeMap<Name, Quantity>,
    pub(super) cost_per_hour: Price,
    pub(super) backoff: Option<Backoff>,
    pub(super) unavailable: Shortages,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct InFlight {
    pub(super) machine: Name,
    pub(super) node: Option<Name>,
    #[serde(flatten)]
    pub(super) offering: Offering,
    pub(super) phase: Phase,
    pub(super) since: Timestamp,
    pub(super) message: String,
}

#[derive(Serialize)]
pub(super) struct Expiry {
    pub(super) node: Name,
    pub(super) provisioner: Name,
    pub(super) at: Timestamp,
}

impl StatusReport {
    pub(super) fn new(snapshot: &Snapshot, daemon: DaemonState, now: Timestamp) -> Self {
        let live = || snapshot.machines().filter(|machine| machine.status.phase != Phase::Gone);
        let (serving, in_flight): (Vec<_>, Vec<_>) = live().partition(|it| it.status.phase == Phase::Running);
        let expiries = serving.iter().filter_map(|machine| {
            let node = snapshot.node_of(machine)?;
            Some(Expiry {
                node: node.meta.name.clone(),
                provisioner: machine.provisioner().clone(),
                at: node.expires_at?,
            })
        });
        let instances = || live().filter_map(|machine| machine.status.instance.as_ref());
        Self {
            time: now,
            take_overs: take_over_progress(snapshot, daemon.identity(), now),
            provisioners: snapshot.provisioners().map(|it| ProvisionerReport::new(it, &daemon, now)).collect(),
            daemon,
            in_flight: in_flight.iter().map(|it| InFlight::new(it)).sorted_by_key(|it| it.since).collect(),
            expiries: expiries.sorted_by_key(|expiry| expiry.at).collect(),
            unschedulable_pods: snapshot
                .pods
                .unbound()
                .filter(|it| it.pod.scheduling == Scheduling::Unschedulable)
                .count(),
            instances: instances().count(),
            cost_per_hour: instances().map(|instance| instance.price_per_hour).sum(),
            estimate: snapshot.provisioners().any(|provisioner| unmet(provisioner, "LivePrices").is_some()),
        }
    }
}

impl ProvisionerReport {
    fn new(provisioner: &Provisioner, daemon: &DaemonState, now: Timestamp) -> Self {
        let Provisioner { meta, spec, status, status_errors, .. } = provisioner;
        let mut unavailable = status.unavailable.clone();
        unavailable.offerings.retain(|shortage| now < shortage.until);
        unavailable.quotas.retain(|shortage| now < shortage.until);
        unavailable.subnets.retain(|shortage| now < shortage.until);
        unavailable.refusals.retain(|shortage| now < shortage.until);
        let not_ready = match spec {
            _ if meta.deleting => Some("it is being deleted".into()),
            Err(error) => Some(error.to_string()),
            // A dry run writes no status.
            Ok(_) if matches!(daemon, DaemonState::DryRun { .. }) => None,
            Ok(_) if status.conditions.is_empty() && status_errors.is_empty() => {
                Some("no daemon has checked it yet".into())
            }
            Ok(_) => unmet(provisioner, "Ready"),
        };
        Self {
            name: meta.name.clone(),
            not_ready,
            status_errors: status_errors.iter().map(ToString::to_string).collect(),
            usage: status.usage.clone(),
            limits: spec.as_ref().map(|spec| spec.limits.0.clone()).unwrap_or_default(),
            cost_per_hour: status.cost_per_hour,
            backoff: status.backoff.clone(),
            unavailable,
        }
    }
}

impl InFlight {
    fn new(machine: &Machine) -> Self {
        let status = &machine.status;
        Self {
            machine: machine.name().clone(),
            node: status.node.clone(),
            offering: machine.offering().clone(),
            phase: status.phase,
            since: status.since,
            message: status.message.clone(),
        }
    }
}

/// The message of the Provisioner's condition `kind`, if that is false.
fn unmet(provisioner: &Provisioner, kind: &str) -> Option<String> {
    let condition = provisioner.status.conditions.iter().find(|condition| condition.kind == kind)?;
    (condition.status == ConditionStatus::False).then(|| condition.message.clone())
}
