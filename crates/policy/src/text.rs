//! The parts that messages share.

use jiff::SignedDuration;
use jiff::fmt::friendly::{Designator, Spacing, SpanPrinter};
use tenon_model::{Event, EventReason, Machine, Snapshot, Subject};

/// Such as "1 pod" or "3 pods".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as "40 seconds" or "1 hour 30 minutes", to the nearest second.
pub(crate) fn duration(length: SignedDuration) -> String {
    let printer = SpanPrinter::new().designator(Designator::Verbose).spacing(Spacing::BetweenUnitsAndDesignators);
    printer.duration_to_string(&SignedDuration::from_secs(length.as_secs_f64().max(0.0).round() as i64))
}

/// Such as "node NAME (m5.large spot in us-east-1a)", or "machine NAME (…)" while it has no node.
pub(crate) fn title(machine: &Machine) -> String {
    let (kind, name) = machine.status.node.as_ref().map_or(("machine", machine.name()), |node| ("node", node));
    format!("{kind} {name} ({})", machine.offering())
}

/// The same event about a Machine and about its node, since users look at either.
pub(crate) fn events(snapshot: &Snapshot, machine: &Machine, reason: EventReason, message: &str) -> Vec<Event> {
    let node = snapshot.node_of(machine).map(|node| Subject::from(&**node));
    let stored = (!machine.is_stand_in()).then(|| Subject::from(machine));
    stored.into_iter().chain(node).map(|subject| Event::new(subject, reason, message)).collect()
}
