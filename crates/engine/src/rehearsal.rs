//! A dry run: saying what would be done, once, and doing none of it.
//!
//! Nothing takes effect, so the policy asks for the same things in every pass. A write or a departure is told when it
//! is first asked for. A launch stays a draft for as long as its pods wait, so that they are not planned again.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::snapshot::Proposal;
use tenon_model::{Machine, Snapshot};
use tenon_policy::{Action, Agenda, Task};

use crate::Monitor;
use crate::dispatch::Target;

/// What has not been asked for in this long is news again.
const MEMORY: SignedDuration = SignedDuration::from_mins(30);

pub(crate) struct Rehearsal {
    /// When each kind of thing was last asked for each target.
    asked: BTreeMap<(&'static str, Target), Timestamp>,
    monitor: Arc<Monitor>,
}

impl Rehearsal {
    pub(crate) fn new(monitor: Arc<Monitor>) -> Self {
        tracing::info!("this is a dry run, which changes nothing");
        Self { asked: BTreeMap::new(), monitor }
    }

    /// Before a pass, renews each draft that a pod still waits for under the same spec, and drops the others.
    pub(crate) fn prepare(&mut self, snapshot: &mut Snapshot, now: Timestamp) {
        self.asked.retain(|_, &mut at| now < at + MEMORY);
        let mut waiting = snapshot.pods.unbound().map(|unbound| unbound.pod.shape.digest()).counts();
        for (name, mut draft) in std::mem::take(&mut snapshot.notes.drafts) {
            let generation = snapshot.provisioner(draft.provisioner()).map(|provisioner| provisioner.generation);
            if generation != Some(draft.spec.provisioner_generation) {
                continue;
            }
            let mut seated = 0;
            for seat in &draft.status.reservations {
                let Some(left) = waiting.get_mut(&seat.digest) else { continue };
                let taken = (seat.count as usize).min(*left);
                *left -= taken;
                seated += taken;
            }
            if seated > 0 {
                Arc::make_mut(&mut draft).spec.decided_at = now;
                snapshot.notes.drafts.insert(name, draft);
            }
        }
    }

    /// Tells of the new drafts and the writes of the pass over `snapshot`, and leaves only its harmless reads.
    pub(crate) fn intercept(&mut self, snapshot: &Snapshot, agenda: &mut Agenda) {
        let is_draft = |machine: &Machine| snapshot.notes.drafts.contains_key(machine.name());
        self.tell_launches(snapshot, agenda.notes.drafts.values().filter(|draft| !is_draft(draft)));

        // A message that is received and not deleted is hidden for a while from whoever really serves the queue.
        let has_effect = |task: &mut Task| task.action.is_write() || task.action == Action::ReceiveNotices;
        for Task { action, events, .. } in agenda.tasks.extract_if(.., has_effect) {
            let is_routine = match &action {
                Action::CreateMachine(machine) => is_draft(machine),
                action => matches!(action, Action::UpdateProvisioner(_) | Action::Tidy(_) | Action::ReceiveNotices),
            };
            let (action, target) = (<&str>::from(&action), Target::of(&action));
            if !is_routine && self.asked.insert((action, target.clone()), agenda.now).is_none() {
                let why = events.first().map(|event| &event.message);
                tracing::info!(action, %target, why, "would write");
                self.monitor.totals.count_action(action, "skipped");
            }
        }
    }

    /// Tells of the departures that a survey proposes.
    pub(crate) fn tell_departures(&mut self, snapshot: &Snapshot, proposals: &[Arc<Proposal>], now: Timestamp) {
        for Proposal { disruption, message, machines, .. } in proposals.iter().map(Arc::as_ref) {
            for machine in machines.iter().filter_map(|name| snapshot.machine(name)) {
                if self.asked.insert(("disrupt", Target::machine(machine)), now).is_none() {
                    let (node, reason) = (machine.status.node.as_deref(), disruption.reason);
                    tracing::info!(node, offering = %machine.offering(), %reason, why = message, "would disrupt");
                    self.monitor.totals.dry_run_disruptions.count(reason);
                }
            }
        }
    }

    /// Logs one line for each Provisioner and offering among `drafts`.
    fn tell_launches<'a>(&self, snapshot: &Snapshot, drafts: impl Iterator<Item = &'a Arc<Machine>>) {
        let mut groups = BTreeMap::<_, (u32, BTreeMap<_, u32>)>::new();
        for draft in drafts {
            let (nodes, pods) = groups.entry((draft.provisioner(), draft.offering())).or_default();
            *nodes += 1;
            draft.status.reservations.iter().for_each(|seat| *pods.entry(&seat.workload).or_default() += seat.count);
            self.monitor.totals.dry_run_launches.count(draft.offering().capacity_type);
        }
        for ((provisioner, offering), (nodes, pods)) in groups {
            let list_price = snapshot.catalog.as_ref().and_then(|catalog| catalog.price(offering));
            let pods = pods.iter().map(|(workload, count)| format!("{count} of {workload}")).join(", ");
            let list_price_each = list_price.map(tracing::field::display);
            tracing::info!(%provisioner, nodes, %offering, list_price_each, pods, "would launch");
        }
    }
}
