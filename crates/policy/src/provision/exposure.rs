//! Replacing a node whose pods would fit the free room, because replicas would end up together there.
//!
//! Nothing would separate them again, since exposure alone starts no move. So the node gets a replacement for all of
//! its pods, which is opened before they are evicted. The scheduler prefers it for being empty.

use std::sync::Arc;

use itertools::Itertools;
use rand::Rng;
use tenon_model::{Exposure, Host, Labels, Machine, Name, Phase, Shape, Workload};
use tenon_solver::{Effort, Problem, solve_resilient};

use super::request::fits_subnets;
use super::scale_up::ScaleUp;
use crate::view::{FreeRoom, PendingPod, View, demand};

/// The replacements for the nodes of one Provisioner, if any node needs one and the premium pays for it.
pub(super) fn replacements<'a>(view: &View<'a>, pods: &[PendingPod<'a>], rng: &mut impl Rng) -> Option<ScaleUp<'a>> {
    let displaced = pods.iter().filter_map(|&it| Some((it.displaced_from()?.name(), it))).into_group_map();
    let by_machine = displaced.iter().filter_map(|(name, pods)| Some((&**view.snapshot.machine(name)?, pods)));
    let by_machine = by_machine.filter(|(machine, _)| can_wait_for_one(view, machine));
    let mut by_machine = by_machine.sorted_by_key(|(machine, _)| (machine.provisioner(), machine.name())).collect_vec();
    if by_machine.is_empty() {
        return None;
    }
    let is_undecided = |machine: &Machine| by_machine.iter().any(|(it, _)| it.name() == machine.name());
    let is_drained = |machine: &Machine| machine.status.phase == Phase::Draining && !is_undecided(machine);
    let mut room = FreeRoom::after_drains(view, view.reservations(), is_drained);
    by_machine.retain(|(machine, pods)| !schedule_unless_exposed(view, &mut room, machine, pods));

    by_machine.chunk_by(|a, b| a.0.provisioner() == b.0.provisioner()).find_map(|own| {
        let pods = own.iter().flat_map(|(_, pods)| pods.iter().copied()).collect();
        plan(view, own[0].0.provisioner(), pods, rng)
    })
}

/// Whether `machine` has no replacement yet, and its last replicas would wait for one.
fn can_wait_for_one(view: &View, machine: &Machine) -> bool {
    (machine.status.phase == Phase::Replacing || machine.spot_deadline().is_some())
        && !view.all_machines().any(|it| it.is_replacement_for(machine) && !it.status.phase.is_leaving())
}

/// Places the `pods` of `machine` in the free room and returns true, unless that would add exposure.
fn schedule_unless_exposed(view: &View, room: &mut FreeRoom, machine: &Machine, pods: &[PendingPod]) -> bool {
    let (Some(node), Some(spec)) = (view.snapshot.node_of(machine), view.snapshot.spec_of(machine)) else {
        return true;
    };
    let pods = demand(pods.iter().map(|pending| pending.pod));
    let services = pods.iter().filter(|(it, _)| it.is_replica()).map(|(it, _)| &it.workload).unique().collect_vec();
    // The exposure if the pods that are `elsewhere` share a node with these labels.
    let exposure = |room: &FreeRoom, elsewhere: &[(Shape, u32)], labels: &Labels| -> Exposure {
        let of_service = |&workload: &&Workload| {
            let mut replicas = room.replicas(workload);
            replicas.add_node(labels, elsewhere.iter().filter(|(it, _)| it.workload == *workload).map(|it| it.1).sum());
            spec.resilience.exposure(&replicas)
        };
        services.iter().map(of_service).sum()
    };
    let after = room.try_out(|room| {
        let left = room.schedule_shapes(pods.clone());
        exposure(room, &left, &Labels::default())
    });
    let is_no_worse = after <= exposure(room, &pods, &node.labels);
    if is_no_worse {
        room.schedule_shapes(pods.clone());
    }
    is_no_worse
}

/// New nodes for all of `pods`, if the premium of `provisioner` pays for them.
fn plan<'a>(view: &View<'a>, provisioner: &Name, pods: Vec<PendingPod<'a>>, rng: &mut impl Rng) -> Option<ScaleUp<'a>> {
    let (pools, daemons) = (&view.supply().pools, view.snapshot.daemon_sets.shapes().cloned().collect_vec());
    let demand = demand(pods.iter().map(|pending| pending.pod));
    let affordable = view.affordable_for(pools.iter().position(|pool| pool.name == *provisioner)?, demand.clone());
    let hosts = view.reservations().hosts(view).into_iter().map(|host| Host { closed: true, ..host }).collect_vec();
    let problem =
        Problem { demand: &demand, hosts: &hosts, pools, daemons: &daemons, bill: view.bill(), effort: Effort::Fast };
    let plan = solve_resilient(&problem, &|_, _| affordable);
    (plan.unschedulable.is_empty() && plan.added_bill(&problem) <= affordable && fits_subnets(view, &plan)).then(|| {
        let mut scale_up = ScaleUp::of_plan(view, pods, &problem, &plan, rng);
        scale_up.machines.iter_mut().for_each(|machine| Arc::make_mut(machine).status.opens_before_drain = true);
        scale_up
    })
}
