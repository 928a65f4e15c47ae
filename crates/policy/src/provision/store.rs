//! Storing pending Machines: first their share of the limits, then the Machines themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::ClaimedShare;
use tenon_model::{Event, EventReason, Machine, Phase};

use crate::action::{Action, Decision, Task};
use crate::state::ControllerState;
use crate::status::StatusAdditions;
use crate::text::count;
use crate::view::View;

/// A pending Machine that cannot be stored in this time is dropped, and its pods are planned again.
pub(super) const STORE_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);
/// How many workloads an event names.
const NAMED_WORKLOADS: usize = 3;

/// Stores each pending Machine that has its share of the limits, and claims a share for the others.
///
/// A request launches its whole count, so the Machines of one request are kept or dropped together.
pub(super) fn store_pending(
    view: &View,
    state: &mut ControllerState,
    decision: &mut Decision,
    additions: &mut StatusAdditions,
) {
    let mut requests = BTreeMap::<_, Vec<_>>::new();
    for machine in view.state.pending_machines.values() {
        requests.entry(&machine.spec.launch.token).or_default().push(machine);
    }
    let launching = view.unsettled_machines().filter(|machine| machine.status.phase == Phase::Launching);
    let partly_stored: BTreeSet<_> = launching.map(|machine| &machine.spec.launch.token).collect();

    for (token, machines) in requests {
        let (claimed, unclaimed): (Vec<_>, Vec<_>) = machines.iter().copied().partition(|it| has_its_share(view, it));
        if partly_stored.contains(token) {
            decision.tasks.extend(machines.into_iter().map(|it| create(view, it)));
        } else if view.state.identity.dry_run {
            // A dry run stores nothing. It keeps a Machine while its pods wait, so that they are not planned again.
            for machine in machines.into_iter().filter(|machine| !is_still_wanted(view, machine)) {
                state.pending_machines.remove(machine.name());
            }
        } else if view.snapshot.spec_of(machines[0]).is_none()
            || view.is_due(machines[0].spec.decided_at + STORE_TIMEOUT)
            || unclaimed.iter().any(|machine| exceeds_limits(view, machine))
        {
            // Their claims are left to expire, since a write that seemed to fail may have stored one of them.
            for machine in machines {
                state.pending_machines.remove(machine.name());
            }
        } else {
            decision.tasks.extend(claimed.into_iter().map(|it| create(view, it)));
            // The status write is conditional, so it fails if another leader has claimed anything since it was read.
            additions.launch_claims.extend(unclaimed.into_iter().map(|it| {
                let claim = ClaimedShare { machine: it.name().clone(), capacity: it.capacity().clone(), at: view.now };
                (it.provisioner().clone(), claim)
            }));
        }
    }
}

fn has_its_share(view: &View, machine: &Machine) -> bool {
    let claims = view.snapshot.provisioner(machine.provisioner()).into_iter().flat_map(|it| &it.status.launching);
    view.snapshot.spec_of(machine).is_some_and(|spec| spec.limits.is_empty())
        || claims.map(|it| &it.machine).contains(machine.name())
}

fn exceeds_limits(view: &View, machine: &Machine) -> bool {
    view.snapshot.spec_of(machine).zip(view.statuses.get(machine.provisioner())).is_none_or(|(spec, status)| {
        let mut others = status.usage.clone();
        others.remove(machine.capacity());
        spec.limits.broken_by(&others, machine.capacity()).is_some()
    })
}

fn is_still_wanted(view: &View, machine: &Machine) -> bool {
    let generation = view.snapshot.provisioner(machine.provisioner()).map(|provisioner| provisioner.generation);
    generation == Some(machine.spec.provisioner_generation)
        && (has_replicas(view, machine) || !view.reservations().on(machine).is_empty())
}

fn has_replicas(view: &View, machine: &Machine) -> bool {
    view.snapshot.spec_of(machine).is_some_and(|spec| spec.replicas.is_some())
}

fn create(view: &View, machine: &Arc<Machine>) -> Task {
    let reservations = &machine.status.reservations;
    let pods = count(reservations.iter().map(|it| it.count as usize).sum(), "pod");
    let named = reservations.iter().take(NAMED_WORKLOADS).map(|it| &it.workload).join(", ");
    let purpose = match reservations.len() {
        0 if has_replicas(view, machine) => "spec.replicas".into(),
        0 => "a launch that an earlier leader began".into(),
        1..=NAMED_WORKLOADS => format!("{pods} of {named}"),
        all => format!("{pods} of {named} and {} more", all - NAMED_WORKLOADS),
    };
    let event = Event::new(&**machine, EventReason::Planned, format!("{} for {purpose}", machine.offering()));
    Action::CreateMachine(machine.clone()).with_event(event)
}
