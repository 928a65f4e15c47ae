//! Taking turns at binding pods to a node.
//!
//! A binding cannot be made conditional on the node's room, so two leaders would each fill it. The turn is taken by a
//! conditional write to the Machine, and its holder stops well before another may begin.

use jiff::SignedDuration;
use tenon_model::{BindingLease, Machine, Node, Snapshot};

use crate::{Agenda, Precondition};

const LASTS: SignedDuration = SignedDuration::from_secs(10);
const FREE_AFTER: SignedDuration = SignedDuration::from_secs(15);

/// A turn for this daemon, from now.
pub(super) fn fresh(agenda: &Agenda) -> BindingLease {
    BindingLease { daemon: agenda.notes.identity.clone(), since: agenda.now }
}

/// Notes when other daemons' turns at `machines` began. Their clocks may differ from this one's, so their word is taken
/// only for the turns that a new leader finds.
pub(super) fn watch(machines: &[&Machine], agenda: &mut Agenda) {
    let (known, now) = (agenda.notes.others_turns.take(), agenda.now);
    let noted = |machine: &&Machine| {
        let turn = machine.status.binding_lease.clone().filter(|turn| turn.daemon != agenda.notes.identity)?;
        let began = match known.as_ref().map(|known| known.get(machine.name())) {
            None => turn.since.min(now),
            Some(Some((same, began))) if *same == turn => *began,
            Some(_) => now,
        };
        Some((machine.name().clone(), (turn, began)))
    };
    agenda.notes.others_turns = Some(machines.iter().filter_map(noted).collect());
}

/// Whether another daemon may be binding pods to `machine`'s node.
pub(super) fn is_anothers(machine: &Machine, agenda: &mut Agenda) -> bool {
    let began = agenda.notes.others_turns.as_ref().and_then(|turns| Some(turns.get(machine.name())?.1));
    began.is_some_and(|began| !agenda.is_due(began + FREE_AFTER))
}

/// Whether it is this daemon's turn at `machine`. If not, it asks for the next one as soon as it may.
pub(super) fn take(snapshot: &Snapshot, machine: &Machine, node: &Node, agenda: &mut Agenda) -> bool {
    let next = fresh(agenda);
    let own = machine.status.binding_lease.as_ref().filter(|turn| turn.daemon == next.daemon);
    let is_ours = own.is_some_and(|turn| agenda.now < turn.since + LASTS);
    if !is_ours && !is_anothers(machine, agenda) {
        // What the last holder bound may not have come by the watch yet.
        let precondition = own.is_none().then(|| Precondition::no_unseen_pods(snapshot, &node.meta.name));
        agenda.amend(machine, |status| status.binding_lease = Some(next)).precondition = precondition;
    }
    is_ours
}
