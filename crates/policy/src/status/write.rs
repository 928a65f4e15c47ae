//! Storing the statuses that have changed.

use jiff::SignedDuration;
use tenon_model::provisioner::{ClaimedShare, DisruptionStart};
use tenon_model::{Name, ProvisionerStatus, Resources};

use super::conditions;
use super::consolidation::PromisedSaving;
use super::desired::{DesiredStatus, DesiredStatuses, counts_for_a_pace};
use super::placements::PlacementFailure;
use crate::action::{Action, Decision, Task};
use crate::pass::Pass;
use crate::state::ControllerState;

/// A scale-up changes the totals in every pass, and two leaders with different views would overwrite each other.
const MIN_INTERVAL: SignedDuration = SignedDuration::from_secs(2);

/// What the stages of a pass ask to have recorded, each after the name of its Provisioner.
#[derive(Debug, Default)]
pub(crate) struct StatusAdditions {
    pub launch_claims: Vec<(Name, ClaimedShare)>,
    pub disruption_claims: Vec<(Name, DisruptionStart)>,
    pub placement_failures: Vec<(Name, PlacementFailure)>,
    pub moves: Vec<(Name, PromisedSaving)>,
}

impl StatusAdditions {
    fn apply(&self, pass: &Pass, provisioner: &Name, status: &mut ProvisionerStatus) {
        fn of<'a, T>(provisioner: &Name, all: &'a [(Name, T)]) -> impl Iterator<Item = &'a T> {
            all.iter().filter(move |(name, _)| name == provisioner).map(|(_, addition)| addition)
        }
        status.launching.extend(of(provisioner, &self.launch_claims).cloned());
        for start @ DisruptionStart { machine, at, .. } in of(provisioner, &self.disruption_claims) {
            status.disrupting.push(ClaimedShare { machine: machine.clone(), capacity: Resources::default(), at: *at });
            status.disruption_starts.extend(counts_for_a_pace(pass, provisioner, start).then(|| start.clone()));
        }
        of(provisioner, &self.placement_failures).for_each(|failure| failure.record_in(status));
        of(provisioner, &self.moves).for_each(|promise| promise.record_in(pass, status));
    }
}

/// Writes each status that has changed: at once if a decision waits for it, and otherwise at intervals.
pub(crate) fn write(
    pass: &Pass,
    statuses: &DesiredStatuses,
    additions: &StatusAdditions,
    state: &mut ControllerState,
    decision: &mut Decision,
) {
    for (name, DesiredStatus { status, events }) in &statuses.0 {
        let Some(provisioner) = pass.snapshot.provisioner(name) else { continue };
        let (stored, mut status) = (&provisioner.status, status.clone());
        additions.apply(pass, name, &mut status);
        let interval_has_passed = || state.status_written_at.get(name).is_none_or(|&at| pass.is_due(at + MIN_INTERVAL));
        if status != *stored && (is_urgent(stored, &status) || interval_has_passed()) {
            state.status_written_at.insert(name.clone(), pass.now);
            let action = Action::UpdateProvisioner(provisioner.clone(), Box::new(status));
            decision.push(Task { events: events.clone(), ..action.into() });
        }
        decision.events.extend(conditions::warnings(pass, provisioner));
    }
}

/// Whether a launch, a disruption or the deletion of a Machine waits for this change, or only this pass knows of it.
fn is_urgent(stored: &ProvisionerStatus, new: &ProvisionerStatus) -> bool {
    (&stored.launching, &stored.disrupting, &stored.backoff, &stored.learned, &stored.misses)
        != (&new.launching, &new.disrupting, &new.backoff, &new.learned, &new.misses)
        || (&stored.consolidating, &stored.interrupted_pools) != (&new.consolidating, &new.interrupted_pools)
}
