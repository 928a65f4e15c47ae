//! Keeping a Provisioner that has `replicas` at that number of nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Bill, Choice, Machine, Name, Phase, Pool, Shape, Snapshot, Taint};
use tenon_solver::PlannedNode;

use crate::pass::Pass;

/// Lets `pool` launch no more nodes than its `replicas`, and `spare` ones that replace others.
pub(crate) fn limit(pool: &mut Pool, spare: impl FnOnce() -> u32) {
    if let Some(replicas) = pool.spec.replicas {
        pool.spec.limits.cap_nodes(replicas + spare());
    }
}

/// How many nodes of `provisioner` are leaving, and one more if another should.
pub(crate) fn being_replaced(snapshot: &Snapshot, provisioner: &Name) -> u32 {
    let own = snapshot.machines().filter(|it| it.provisioner() == provisioner && it.status.phase != Phase::Gone);
    let is_due = in_service(snapshot, provisioner).any(|machine| is_outdated(snapshot, machine));
    own.filter(|machine| machine.status.phase.is_leaving()).count() as u32 + u32::from(is_due)
}

fn in_service<'a>(snapshot: &'a Snapshot, provisioner: &Name) -> impl Iterator<Item = &'a Arc<Machine>> {
    snapshot.machines().filter(move |it| it.provisioner() == provisioner && it.status.phase == Phase::Running)
}

/// The Machines of `provisioner` that count toward its `replicas`.
pub(crate) fn staying<'a>(pass: &Pass<'a>, provisioner: &Name) -> impl Iterator<Item = &'a Arc<Machine>> {
    pass.all_machines().filter(move |it| it.provisioner() == provisioner && !it.status.phase.is_leaving())
}

/// The nodes that the pool at `index` lacks, given the `zones` of those that it has. Each is in a capacity
/// reservation or else in the emptiest zone, and adds the least to `bill` of those that its DaemonSets fit.
pub(crate) fn missing(
    index: usize,
    pool: &Pool,
    zones: &[&Name],
    daemons: &[Shape],
    bill: &mut Bill,
) -> Vec<PlannedNode> {
    let (mut usage, mut by_zone) = (pool.usage.clone(), BTreeMap::<&Name, u32>::new());
    zones.iter().for_each(|zone| *by_zone.entry(zone).or_default() += 1);
    let is_usable = |choice: &Choice| choice.shortage.is_none() && pool.has_room_beside(choice, daemons);
    let mut reserved = BTreeMap::<&Name, u32>::new();
    let next = |_| {
        let has_room = |choice: &Choice| {
            choice.capacity_reservation.as_ref().is_none_or(|it| reserved.get(&it.target.id) < Some(&it.free))
        };
        let usable = pool.choices.iter().enumerate().filter(|(_, choice)| is_usable(choice) && has_room(choice));
        let allowed = usable.filter(|(_, it)| pool.spec.limits.broken_by(&usage, &it.template.capacity).is_none());
        let covered = bill.covered();
        let mut added = |choice: &Choice| {
            let instance = bill.eligibility_of(choice, &pool.spec);
            choice.price - instance.map(|it| bill.coverage_with(&it, 1).covered - covered).unwrap_or_default()
        };
        let (choice, best) = allowed.min_by_key(|(_, it)| {
            (pool.is_opt_in(it), it.capacity_reservation.is_none(), by_zone.get(&it.offering.zone).copied(), added(it))
        })?;
        best.capacity_reservation.iter().for_each(|it| *reserved.entry(&it.target.id).or_default() += 1);
        bill.add_choice(best, &pool.spec);
        usage.add(&best.template.capacity);
        *by_zone.entry(&best.offering.zone).or_default() += 1;
        Some(PlannedNode { pool: index, choice, price: best.price, pods: Vec::new() })
    };
    (zones.len()..pool.spec.replicas.unwrap_or(0) as usize).map_while(next).collect()
}

/// Whether `machine` is among the nodes that its Provisioner has too many of: the outdated ones, and then the emptiest.
pub(crate) fn is_surplus(pass: &Pass, machine: &Machine) -> bool {
    let Some(replicas) = pass.snapshot.spec_of(machine).and_then(|spec| spec.replicas) else { return false };
    let in_service = in_service(pass.snapshot, machine.provisioner()).collect_vec();
    let surplus = in_service.len().saturating_sub(replicas as usize);
    let worth = |it: &&Arc<Machine>| {
        let node = pass.snapshot.node_of(it);
        let pods = node.map_or(0, |node| pass.snapshot.workload_on(node).count());
        (node.is_some_and(|node| node.do_not_disrupt), !is_outdated(pass.snapshot, it), pods, it.name().clone())
    };
    surplus > 0 && in_service.into_iter().k_smallest_by_key(surplus, worth).any(|it| it.name() == machine.name())
}

/// Whether the Provisioner of `machine` has its `replicas` in service without it.
pub(crate) fn are_met_without(snapshot: &Snapshot, machine: &Machine) -> bool {
    let others = || in_service(snapshot, machine.provisioner()).filter(|other| other.name() != machine.name());
    let replicas = snapshot.spec_of(machine).and_then(|spec| spec.replicas);
    replicas.is_some_and(|replicas| others().count() >= replicas as usize)
}

fn is_outdated(snapshot: &Snapshot, machine: &Machine) -> bool {
    snapshot.node_of(machine).is_some_and(|node| node.taints.contains(&Taint::outdated()))
}
