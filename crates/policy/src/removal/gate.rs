//! The one gate that every voluntary disruption passes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::{ClaimedShare, DisruptionSettings};
use tenon_model::snapshot::Proposal;
use tenon_model::{EventReason, Machine, Name, Phase, Snapshot};

use super::{blocker, news};
use crate::outage::Outage;
use crate::standing::Standings;
use crate::{Agenda, Precondition};

/// After this long, the snapshot behind a proposal is too old to act on.
const PROPOSAL_LIFE: SignedDuration = SignedDuration::from_secs(30);

/// One Provisioner's disruption budget at one moment.
#[derive(Debug)]
pub(crate) struct Allowance {
    allowed: usize,
    taken: BTreeSet<Name>,
}

impl Allowance {
    /// A deleted Provisioner's nodes leave under the default budget, and an invalid one's stay.
    pub(crate) fn of(snapshot: &Snapshot, provisioner: &Name, now: Timestamp) -> Self {
        let machines =
            || snapshot.machines().filter(|it| it.provisioner() == provisioner && it.status.phase != Phase::Gone);
        let nodes = machines().filter(|it| it.status.node.is_some() && !it.status.phase.is_arriving()).count() as u32;
        let stored = snapshot.provisioner(provisioner);
        let allowed = match stored.map(|stored| &stored.spec) {
            Some(Ok(spec)) => spec.disruption.allowed(nodes, now),
            Some(Err(_)) => 0,
            None => DisruptionSettings::default().allowed(nodes, now),
        };
        let claimed: BTreeSet<_> =
            stored.iter().flat_map(|it| &it.status.disrupting).map(|claim| &claim.machine).collect();
        let takes = |machine: &&Arc<Machine>| {
            claimed.contains(machine.name())
                || machine.status.disruption.as_ref().is_some_and(|it| it.reason.is_voluntary())
        };
        Self {
            allowed: allowed as usize,
            taken: machines().filter(takes).map(|machine| machine.name().clone()).collect(),
        }
    }

    /// How many more nodes may leave.
    pub(crate) fn left(&self) -> usize {
        self.allowed.saturating_sub(self.taken.len())
    }

    /// Whether no node is leaving.
    pub(super) fn is_untouched(&self) -> bool {
        self.taken.is_empty()
    }

    /// Takes a share for each of `machines` that has none, if there are enough for all.
    pub(super) fn take(&mut self, machines: &[Name]) -> bool {
        let enough =
            self.taken.len() + machines.iter().filter(|name| !self.taken.contains(*name)).count() <= self.allowed;
        if enough {
            self.taken.extend(machines.iter().cloned());
        }
        enough
    }
}

/// Checks each proposal against the live cluster, claims its share of the budget, and then starts its nodes on their
/// way.
pub(super) fn admit(snapshot: &Snapshot, standings: &mut Standings, outage: &Outage, agenda: &mut Agenda) {
    let mut allowances = BTreeMap::new();
    agenda.notes.proposals.clear();
    for proposal in &snapshot.notes.proposals {
        let Some(machines) = still_to_start(snapshot, proposal, agenda).filter(|_| !outage.any) else { continue };
        let provisioner = machines[0].provisioner();
        let allowance =
            allowances.entry(provisioner).or_insert_with(|| Allowance::of(snapshot, provisioner, agenda.now));
        if !allowance.take(&proposal.machines) {
            continue;
        }
        let stored = snapshot.provisioner(provisioner).map(|stored| &stored.status.disrupting);
        let is_claimed =
            |machine: &Machine| stored.is_none_or(|claims| claims.iter().any(|it| it.machine == *machine.name()));
        let mut proposal = proposal.clone();
        if machines.iter().all(|machine| is_claimed(machine)) {
            start(snapshot, Arc::make_mut(&mut proposal), &machines, agenda);
        } else if let Some(status) = standings.get_mut(provisioner) {
            let claim = |machine: &&Machine| ClaimedShare {
                machine: machine.name().clone(),
                capacity: Default::default(),
                at: agenda.now,
            };
            status.disrupting.extend(machines.iter().filter(|machine| !is_claimed(machine)).map(claim));
        }
        agenda.notes.proposals.push(proposal);
    }
}

/// The proposal's Machines that have not started yet, unless there are none or the proposal no longer holds.
fn still_to_start<'a>(snapshot: &'a Snapshot, proposal: &Proposal, agenda: &mut Agenda) -> Option<Vec<&'a Machine>> {
    let mut machines = Vec::new();
    for name in &proposal.machines {
        let machine = snapshot.machine(name)?;
        if machine.status.disruption.as_ref().is_some_and(|disruption| disruption.id == proposal.disruption.id) {
            continue;
        }
        let node = snapshot.node_of(machine)?;
        let pods_changed = snapshot.pods.changed_on(&node.meta.name).is_some_and(|changed| changed > proposal.at);
        let holds = machine.status.phase == Phase::Running
            && machine.status.since <= proposal.at
            && !(proposal.disruption.reason.is_consolidation() && pods_changed)
            && blocker::of_node(snapshot, node, proposal.disruption.reason).is_none();
        machines.push(holds.then_some(&**machine)?);
    }
    (!machines.is_empty() && !agenda.is_due(proposal.at + PROPOSAL_LIFE)).then_some(machines)
}

fn start(snapshot: &Snapshot, proposal: &mut Proposal, machines: &[&Machine], agenda: &mut Agenda) {
    // Taken out of the proposal, so that they are drafted once however often a Machine's write has to be repeated.
    for mut draft in proposal.drafts.drain(..) {
        (draft.spec.decided_at, draft.status.since) = (agenda.now, agenda.now);
        agenda.notes.drafts.insert(draft.name().clone(), Arc::new(draft));
        agenda.wake_at(agenda.now);
    }
    let disruption = &proposal.disruption;
    for &machine in machines {
        let message = |title| format!("{title} leaves: {}", proposal.message);
        let task = agenda.enter(machine, Phase::Replacing, |status| {
            (status.disruption, status.message) = (Some(disruption.clone()), proposal.message.clone());
        });
        task.events = news::of(snapshot, machine, EventReason::Disrupting, message);
        // A deleted Provisioner has no status to claim in, so its budget holds only if the view of its Machines does.
        if snapshot.provisioner(machine.provisioner()).is_none() {
            let siblings = snapshot.machines().filter(|other| other.provisioner() == machine.provisioner());
            task.precondition = Some(Precondition::AllUnchanged(siblings.cloned().collect()));
        }
    }
}
