//! Which Machines later passes may skip, until something about them changes.

use tenon_model::{Machine, Phase};

use crate::view::View;
use crate::{disruption, status};

/// Whether a Machine whose step is to wait needs no other stage of a pass either, however much time goes by.
pub(crate) fn is_settled(machine: &Machine, view: &View) -> bool {
    if machine.status.phase != Phase::Running {
        return false;
    }
    let (snapshot, cached) = (view.snapshot, view.cached(machine));
    let (Some(node), Some(id)) = (&cached.node, machine.instance_id()) else { return false };
    node.ready
        && snapshot.cloud.listed(id).is_some()
        && snapshot.machine_on(id).is_some_and(|found| found.name() == machine.name())
        // The step of an empty node looks at the pending pods, and that of a reservation's at the time.
        && cached.pods.has_workload
        && machine.spec.launch.capacity_reservation().is_none()
        && disruption::has_its_expiry(view, machine)
        && status::counts_only_in_totals(view, &view.statuses, machine)
}
