//! Each Provisioner's status as it should be.
//!
//! A pass works it out first and decides by it, so a backoff or a lesson holds from the moment that it is found, and
//! not only once it is stored. The pass then adds its claims, and stores whatever has changed.

mod backoff;
mod conditions;
mod lessons;
mod unavailable;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use backoff::BACKOFF;
pub(crate) use backoff::{awaits_verdict, is_judged};
use jiff::SignedDuration;
pub(crate) use lessons::{corrected, give_up_reason, record_miss};
use tenon_model::provisioner::Usage;
use tenon_model::{Event, Machine, Name, Phase, Provisioner, ProvisionerStatus, Snapshot};

use crate::{Action, Agenda, discovery, growth};

/// How long a claim stands: long enough for another leader's watch to have seen the Machine that it is for.
pub(crate) const CLAIM_LIFE: SignedDuration = SignedDuration::from_mins(2);

/// How long the sweep takes to adopt or to terminate an instance that has no Machine.
const STRAY_LIFE: SignedDuration = SignedDuration::from_mins(12);

/// A scale-up changes the totals in every pass, and two leaders that know different things would overwrite each other.
const PUBLISH_GAP: SignedDuration = SignedDuration::from_secs(2);

/// A status, and the events that are due once it is stored.
#[derive(Debug)]
struct Standing {
    status: ProvisionerStatus,
    events: Vec<Event>,
}

/// The standing of each Provisioner.
#[derive(Debug)]
pub(crate) struct Standings(BTreeMap<Name, Standing>);

impl Standings {
    pub(crate) fn assess(snapshot: &Snapshot, agenda: &mut Agenda) -> Self {
        let mut machines = BTreeMap::<&Name, Vec<&Machine>>::new();
        for machine in snapshot.machines_and_drafts() {
            machines.entry(machine.provisioner()).or_default().push(machine);
        }
        let assess = |provisioner: &Arc<Provisioner>| {
            let name = &provisioner.meta.name;
            (name.clone(), assess(snapshot, provisioner, machines.get(name).map_or(&[], Vec::as_slice), agenda))
        };
        Self(snapshot.provisioners().map(assess).collect())
    }

    pub(crate) fn get(&self, provisioner: &str) -> Option<&ProvisionerStatus> {
        self.0.get(provisioner).map(|standing| &standing.status)
    }

    pub(crate) fn get_mut(&mut self, provisioner: &str) -> Option<&mut ProvisionerStatus> {
        self.0.get_mut(provisioner).map(|standing| &mut standing.status)
    }

    /// Stores the statuses that have changed: at once if a decision waits for that, and otherwise at intervals.
    pub(crate) fn publish(self, snapshot: &Snapshot, agenda: &mut Agenda) {
        for (provisioner, Standing { status, events }) in snapshot.provisioners().zip(self.0.into_values()) {
            let (name, stored) = (&provisioner.meta.name, &provisioner.status);
            let is_rested = |agenda: &mut Agenda| {
                snapshot.notes.published.get(name).is_none_or(|&at| agenda.is_due(at + PUBLISH_GAP))
            };
            if status != *stored && (is_awaited(stored, &status) || is_rested(agenda)) {
                agenda.notes.published.insert(name.clone(), agenda.now);
                let changed = Provisioner { status, ..Provisioner::clone(provisioner) };
                agenda.push(Action::UpdateProvisioner(Arc::new(changed))).events = events;
            }
        }
    }
}

/// Whether the statuses differ in something that a launch, a departure or the removal of a record waits to see stored.
fn is_awaited(stored: &ProvisionerStatus, due: &ProvisionerStatus) -> bool {
    (&stored.launching, &stored.disrupting, &stored.backoff, &stored.learned, &stored.misses)
        != (&due.launching, &due.disrupting, &due.backoff, &due.learned, &due.misses)
}

/// Whether the Machine `name` was never stored, and may have an instance all the same: a request launches its whole
/// count, so any one of its Machines is enough.
fn may_be_astray(snapshot: &Snapshot, name: &Name, agenda: &mut Agenda) -> bool {
    let is_sibling = |it: &&Arc<Machine>| name.starts_with(&growth::name_stem(it.provisioner(), &it.spec.launch.token));
    snapshot.machine(name).is_none()
        && snapshot.machines().filter(is_sibling).any(|sibling| match &sibling.status.instance {
            Some(instance) => !agenda.is_due(instance.launched_at + STRAY_LIFE),
            None => sibling.status.phase == Phase::Launching,
        })
}

fn assess(snapshot: &Snapshot, provisioner: &Provisioner, machines: &[&Machine], agenda: &mut Agenda) -> Standing {
    let mut status = provisioner.status.clone();
    // A launch that came to nothing gives its share back at once, so that its pods can be planned again.
    let ended = |name: &Name| snapshot.machine(name).is_some_and(|machine| machine.status.phase == Phase::Gone);
    status.launching.retain(|claim| {
        !ended(&claim.machine)
            && (!agenda.is_due(claim.at + CLAIM_LIFE) || may_be_astray(snapshot, &claim.machine, agenda))
    });
    status.disrupting.retain(|claim| !agenda.is_due(claim.at + CLAIM_LIFE));

    let live = || machines.iter().filter(|machine| machine.status.phase != Phase::Gone);
    let unseen = |name: &Name| snapshot.machine(name).is_none() && !snapshot.notes.drafts.contains_key(name);
    let claimed = status.launching.iter().filter(|claim| unseen(&claim.machine)).map(|claim| &claim.capacity);
    let mut usage = Usage::default();
    live().map(|machine| machine.capacity()).chain(claimed).for_each(|capacity| usage.add(capacity));
    status.usage = usage;
    status.cost_per_hour = live().filter_map(|machine| Some(machine.status.instance.as_ref()?.price_per_hour)).sum();

    if let Some(resolution) = discovery::resolution(snapshot, provisioner) {
        status.resolved = resolution.clone().ok();
    }
    status.unavailable = unavailable::to(snapshot, provisioner, agenda);
    lessons::learn(snapshot, provisioner, machines, &mut status, agenda);
    let events = backoff::judge(snapshot, provisioner, machines, &mut status, agenda);
    conditions::update(snapshot, provisioner, &mut status, agenda);
    Standing { status, events }
}
