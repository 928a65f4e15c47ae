//! From pending pods to running ones.
//!
//! `scale_up` plans the pods that have no seat, and `order` turns the plan into drafts of Machines. `record` stores
//! them, `launch` gets each its instance, `arrival` follows it until its node is Ready, and `seating` puts the pods on
//! it, for as long as the `hold` keeps the scheduler away and it is this daemon's `turn`.

mod arrival;
mod hold;
mod launch;
mod order;
mod record;
mod scale_up;
mod seating;
mod turn;

pub(crate) use hold::would_hold;
pub(crate) use launch::{allotted, is_turned_away};
pub(crate) use order::{Ceiling, draft, name_stem, node_settings};
use rand::Rng;
use tenon_model::Snapshot;

use crate::Agenda;
use crate::ledger::Ledger;
use crate::standing::Standings;

/// Takes each launch one step further, and decides on new ones.
pub(crate) fn advance(
    snapshot: &Snapshot,
    ledger: &Ledger,
    standings: &mut Standings,
    agenda: &mut Agenda,
    rng: &mut impl Rng,
) {
    record::store_drafts(snapshot, standings, agenda);
    launch::advance(snapshot, agenda);
    arrival::advance(snapshot, ledger, standings, agenda);
    seating::advance(snapshot, ledger, standings, agenda);
    scale_up::plan(snapshot, ledger, standings, agenda, rng);
}
