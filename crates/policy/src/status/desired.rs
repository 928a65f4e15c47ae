//! What each Provisioner's status should say now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::{ClaimedShare, DisruptionStart, Roll};
use tenon_model::{
    Event, InstanceId, Machine, MachineStatus, Name, Phase, Price, Provisioner, ProvisionerStatus, Resources, label,
};

use super::{allocatable, backoff, conditions, consolidation, interruptions, placements, roll, unavailable};
use crate::pass::Pass;

/// How long a claim on a limit or a budget lasts: long enough for another leader's watch to show its Machine.
const CLAIM_LIFE: SignedDuration = SignedDuration::from_mins(2);
/// How long garbage collection can take to adopt or terminate an instance that has no Machine.
const ORPHAN_LIFE: SignedDuration = SignedDuration::from_mins(12);

/// A status, and the events that are due once it is stored.
pub(super) struct DesiredStatus {
    pub status: ProvisionerStatus,
    pub events: Vec<Event>,
}

/// The desired status of each Provisioner, by name.
pub(crate) struct DesiredStatuses(pub(super) BTreeMap<Name, DesiredStatus>);

impl DesiredStatuses {
    pub(crate) fn new(pass: &Pass) -> Self {
        let mut machines = BTreeMap::<&Name, Vec<&Machine>>::new();
        for machine in pass.unsettled_or_pending() {
            machines.entry(machine.provisioner()).or_default().push(machine);
        }
        let orphans = orphans(pass);
        let of = |provisioner: &Arc<Provisioner>| {
            let name = &provisioner.meta.name;
            let orphans =
                orphans.values().filter(|(owner, _)| *owner == name).map(|(_, capacity)| capacity).collect_vec();
            (name.clone(), desired(pass, provisioner, machines.get(name).map_or(&[], Vec::as_slice), &orphans))
        };
        Self(pass.snapshot.provisioners().map(of).collect())
    }

    pub(crate) fn get(&self, provisioner: &str) -> Option<&ProvisionerStatus> {
        self.0.get(provisioner).map(|desired| &desired.status)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &ProvisionerStatus> {
        self.0.values().map(|desired| &desired.status)
    }
}

/// Whether `machine` adds to its Provisioner's status nothing but totals, and what the stored status has already.
pub(crate) fn counts_only_in_totals(pass: &Pass, statuses: &DesiredStatuses, machine: &Machine) -> bool {
    let (provisioner, MachineStatus { blocked, disruption, failure, .. }) = (machine.provisioner(), &machine.status);
    let is_stored =
        pass.snapshot.provisioner(provisioner).zip(statuses.get(provisioner)).is_some_and(|(it, desired)| {
            it.status.last_good_scale_up >= Some(machine.spec.decided_at)
                && it.status.attachment_limits == desired.attachment_limits
                // Until new images are stored, each pass learns those limits anew.
                && it.status.resolved.as_ref().map(|it| &it.images) == desired.resolved.as_ref().map(|it| &it.images)
        });
    is_stored
        && blocked.is_none()
        && disruption.is_none()
        && failure.is_none()
        && roll::outdated_reason(pass.snapshot, machine, pass.now).is_none()
}

/// `machines` are those of `provisioner` that are pending or not settled.
fn desired(pass: &Pass, provisioner: &Provisioner, machines: &[&Machine], orphans: &[&Resources]) -> DesiredStatus {
    let mut status = provisioner.status.clone();
    status.launching.retain(|claim| is_launch_claim_live(pass, claim));
    status.disrupting.retain(|claim| !pass.is_due(claim.at + CLAIM_LIFE));
    status.disruption_starts.retain(|start| counts_for_a_pace(pass, &provisioner.meta.name, start));

    let live = || machines.iter().filter(|machine| machine.status.phase != Phase::Gone);
    let unseen = status.launching.iter().filter(|claim| pass.any_machine(&claim.machine).is_none());
    let settled = pass.state.machines.totals().get(&provisioner.meta.name).cloned().unwrap_or_default();
    let mut usage = settled.usage.clone();
    let capacities = live().map(|machine| machine.capacity()).chain(unseen.map(|claim| &claim.capacity));
    capacities.chain(orphans.iter().copied()).for_each(|it| usage.add(it));
    status.usage = usage;
    let roll = roll::count_roll(pass.snapshot, machines, pass.now);
    status.roll = Some(Roll { up_to_date: roll.up_to_date + settled.usage.nodes, ..roll });
    let prices = live().filter_map(|machine| Some(machine.status.instance.as_ref()?.price_per_hour));
    status.cost_per_hour = settled.cost_per_hour + prices.sum::<Price>();

    if let Some(resolution) = pass.snapshot.resolution_of(provisioner) {
        status.resolved = resolution.clone().ok();
    }
    status.unavailable = unavailable::listed_for(pass, provisioner);
    placements::expire(pass, provisioner, &mut status);
    allocatable::observe(pass, provisioner, machines, &mut status);
    interruptions::observe(machines, &mut status, pass.now);
    let mut events = backoff::update(pass, provisioner, machines, &mut status);
    events.extend(consolidation::update(pass, provisioner, machines, &mut status));
    conditions::update(pass, provisioner, &mut status);
    DesiredStatus { status, events }
}

/// The Provisioner and capacity of each instance that has no Machine. It uses the limits until it is adopted or ended.
fn orphans<'a>(pass @ &Pass { snapshot, state, .. }: &Pass<'a>) -> BTreeMap<&'a InstanceId, (&'a Name, Resources)> {
    let launching = pass.unsettled_machines().filter(|machine| machine.status.phase == Phase::Launching);
    let launching: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();
    let is_orphan = |id: &InstanceId| snapshot.machine_on(id).is_none() && !snapshot.cloud.stopped.contains_key(id);
    let listed = state.machines.other_instances().filter_map(|id| snapshot.cloud.listed(id));
    let listed = listed
        .filter(|it| is_orphan(&it.id) && it.token.as_ref().is_none_or(|token| !launching.contains(token)))
        .filter_map(|it| Some((&it.id, it.provisioner.as_ref()?, &it.offering.instance_type)));
    // A node shows before the next list does, unless it may be that of a Machine which has not recorded it yet.
    let registered =
        state.machines.other_nodes().filter(|node| node.ready && launching.is_empty()).filter_map(|node| {
            let id = node.instance.as_ref().filter(|id| is_orphan(id))?;
            Some((id, node.labels.get(label::PROVISIONER)?, node.labels.get(label::INSTANCE_TYPE)?))
        });
    let capacity = |name: &Name| Some(snapshot.catalog.as_ref()?.instance_type(name)?.capacity());
    listed.chain(registered).filter_map(|(id, owner, name)| Some((id, (owner, capacity(name)?)))).collect()
}

/// Whether a budget with `per` still counts `start`. An invalid spec may have one again once it is corrected.
pub(super) fn counts_for_a_pace(pass: &Pass, provisioner: &Name, start: &DisruptionStart) -> bool {
    pass.snapshot.provisioner(provisioner).and_then(|it| it.spec.as_ref().ok()).is_none_or(|spec| {
        spec.disruption.budgets.iter().filter_map(|budget| budget.per).any(|span| pass.now < start.at + span.0)
    })
}

fn is_launch_claim_live(pass: &Pass, claim: &ClaimedShare) -> bool {
    match pass.snapshot.machine(&claim.machine) {
        // A launch that failed returns its share at once, so that its pods can be planned again.
        Some(machine) => machine.status.phase != Phase::Gone && !pass.is_due(claim.at + CLAIM_LIFE),
        None => !pass.is_due(claim.at + CLAIM_LIFE) || may_have_an_instance(pass, &claim.machine),
    }
}

/// A request launches its whole count, so a Machine that was never stored has an instance if another of its request has.
fn may_have_an_instance(pass: &Pass, name: &Name) -> bool {
    let mut siblings = pass.snapshot.machines().filter(|it| it.spec.launch.names_machine(name));
    siblings.any(|sibling| match &sibling.status.instance {
        Some(instance) => !pass.is_due(instance.launched_at + ORPHAN_LIFE),
        None => sibling.status.phase == Phase::Launching,
    })
}
