//! Reconciling both ways: Machines whose instances are `missing`, and `strays`, the instances that have no Machine.

mod adoption;
mod missing;
mod strays;

use std::collections::HashSet;

use jiff::SignedDuration;
use tenon_model::{Phase, Snapshot};

use crate::{Action, Agenda};

const CENSUS_EVERY: SignedDuration = SignedDuration::from_mins(1);

pub(crate) fn reconcile(snapshot: &Snapshot, agenda: &mut Agenda) {
    let instance_list = snapshot.cloud.instance_list.as_deref();
    if instance_list.is_none_or(|instance_list| agenda.is_due(instance_list.at + CENSUS_EVERY)) {
        agenda.push(Action::TakeCensus);
    }
    for machine in snapshot.machines().filter(|machine| machine.status.phase != Phase::Gone) {
        missing::check_on_machine(snapshot, machine, agenda);
    }
    let Some(instance_list) = instance_list else { return };
    let recorded: HashSet<_> = snapshot.machines().filter_map(|machine| machine.instance_id()).collect();
    for node in snapshot.nodes().filter(|node| node.finalizer) {
        if let Some(id) = node.instance.as_ref().filter(|id| !recorded.contains(id)) {
            missing::check_on_orphan(snapshot, node, id, agenda);
        }
    }
    strays::round_up(snapshot, instance_list, &recorded, agenda);
}
