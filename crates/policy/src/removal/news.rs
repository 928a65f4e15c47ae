//! Telling users about a node that leaves.

use tenon_model::{Event, EventReason, Machine, Snapshot, Subject};

/// One event about the Machine, and the same about its node. `message` is given a title such as "node NAME (OFFERING)".
pub(super) fn of(
    snapshot: &Snapshot,
    machine: &Machine,
    reason: EventReason,
    message: impl FnOnce(String) -> String,
) -> Vec<Event> {
    let (kind, name) = machine.status.node.as_ref().map_or(("machine", machine.name()), |node| ("node", node));
    let message = message(format!("{kind} {name} ({})", machine.offering()));
    let node = snapshot.node_of(machine).map(|node| Subject::from(&**node));
    [Subject::from(machine)].into_iter().chain(node).map(|subject| Event::new(subject, reason, &message)).collect()
}
