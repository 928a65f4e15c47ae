//! How nodes leave. There is one way out, whatever the reason.
//!
//! Beside the passes, `survey` looks for nodes that should go: broken ones, those past the deadline that `expiry` drew,
//! those that `drift` finds outdated, and those that `consolidation` can do without at the `market`'s prices, in the
//! order of `victims`. In a pass, `gate` lets its proposals through as far as the budget and the `blocker`s allow. An
//! `interruption` and a deletion need no leave, and force a `disruption`. Then `replacing` waits until `room` says that
//! the pods fit elsewhere, `cordon` closes the node, `drain` evicts them or has them `surge`, and `termination` ends
//! the instance.

pub(crate) mod blocker;
mod consolidation;
mod cordon;
mod disruption;
mod drain;
mod drift;
mod expiry;
mod gate;
mod interruption;
mod market;
mod news;
mod replacing;
mod room;
pub(crate) mod surge;
mod survey;
mod termination;
mod victims;

pub(crate) use consolidation::{SPOT_TO_SPOT, best_move};
pub(crate) use disruption::write_off;
pub(crate) use gate::Allowance;
pub(crate) use interruption::heed_notices;
pub(crate) use market::Market;
pub(crate) use survey::{Search, Unrest, resting_until};
pub use survey::{Survey, survey};
use tenon_model::{Phase, Snapshot};
pub(crate) use termination::guard_pods;
pub(crate) use victims::Candidate;

use crate::Agenda;
use crate::ledger::Ledger;
use crate::outage::Outage;
use crate::standing::Standings;

/// Takes each node that is leaving one step further, and lets new ones through the gate.
pub(crate) fn advance(snapshot: &Snapshot, ledger: &Ledger, standings: &mut Standings, agenda: &mut Agenda) {
    let outage = Outage::of(snapshot);
    for machine in snapshot.machines() {
        disruption::heed_deletion(snapshot, machine, agenda);
        match machine.status.phase {
            Phase::Running => cordon::reopen(snapshot, machine, agenda),
            Phase::Draining => drain::advance(snapshot, machine, &outage, agenda),
            Phase::Detaching => termination::await_detachment(snapshot, machine, agenda),
            Phase::Terminating => termination::terminate(snapshot, machine, &outage, agenda),
            Phase::Gone => termination::clear_away(snapshot, machine, agenda),
            Phase::Launching | Phase::Registering | Phase::Initializing | Phase::Seating | Phase::Replacing => {}
        }
    }
    replacing::await_room(snapshot, ledger, standings, &outage, agenda);
    gate::admit(snapshot, standings, &outage, agenda);
    expiry::schedule(snapshot, agenda);
}
