//! Taking turns at binding pods to a node.
//!
//! A binding cannot be made conditional on the node's room, so two leaders would each fill it. The turn is taken by a
//! conditional write to the Machine, and its holder stops well before another may begin.

use jiff::SignedDuration;
use tenon_model::{Machine, Turn};

use crate::Agenda;

const LASTS: SignedDuration = SignedDuration::from_secs(10);
const FREE_AFTER: SignedDuration = SignedDuration::from_secs(15);

/// A turn for this daemon, from now.
pub(super) fn fresh(agenda: &Agenda) -> Turn {
    Turn { daemon: agenda.notes.identity.clone(), since: agenda.now }
}

/// Whether it is this daemon's turn at `machine`. If not, it asks for the next one as soon as it may.
pub(super) fn take(machine: &Machine, agenda: &mut Agenda) -> bool {
    let next = fresh(agenda);
    match &machine.status.seated_by {
        Some(turn) if turn.daemon == next.daemon && agenda.now < turn.since + LASTS => return true,
        Some(turn) if turn.daemon != next.daemon && !agenda.is_due(turn.since + FREE_AFTER) => {}
        _ => {
            agenda.amend(machine, |status| status.seated_by = Some(next));
        }
    }
    false
}
