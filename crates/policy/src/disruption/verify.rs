//! Checking that a move would leave a layout that is no worse than the present one, in all that ranks above price.
//!
//! A scale-up ranks layouts by the pods and headroom placed, the preferences met and the Provisioners' weight. If a
//! move were worse on one of those, a scale-up would undo it, or it would undo a scale-up.

use itertools::Itertools;
use tenon_model::provisioner::SpareRoom;
use tenon_model::{Host, Shape};
use tenon_solver::{Plan, PlannedNode};

use super::displacement::Displacement;
use super::simulator::DisruptionSimulator;
use super::strategy::Strategy;
use crate::reason::Blocker;
use crate::view::{FreeRoom, Order, ReservedPods, View, hosts};

/// How many random trials a move has to pass, and how many pods that may add up to. Chance matters most in small moves.
const MAX_TRIALS: u32 = 32;
const MAX_TRIAL_PODS: u32 = 256;
/// The same if the order of the pods is known, and only the scheduler's choice of nodes is not.
const MAX_TRIALS_IN_ORDER: u32 = 2;

/// Simulates the scheduler through the move that replaces the displaced nodes with those of `plan`.
pub(super) fn verify(
    simulator: &DisruptionSimulator,
    displacement: &Displacement,
    plan: &Plan,
    strategy: Strategy,
) -> Result<(), Blocker> {
    let (view, mut room) = (simulator.view, simulator.room());
    if let Some(placed) = plan.placed.iter().find(|placed| !SpareRoom::is_placeholder(&placed.shape)) {
        let is_lighter = room.is_lighter(placed.host, displacement.least_weight);
        let name = room.hosts()[placed.host].name.clone();
        // Pods that only the solver can fit into the free room would be left pending by the scheduler.
        return Err(if is_lighter { Blocker::LighterProvisioner(name) } else { Blocker::DependsOnOrder });
    }
    // With nothing to open before the drain, the scheduler would do as the cheaper strategies have found.
    if strategy == Strategy::KeepPreferences && plan.nodes.is_empty() {
        return Err(Blocker::DependsOnOrder);
    }
    let are_held = !strategy.opens_before_drain(displacement)
        && !plan.nodes.is_empty()
        && plan.nodes.iter().all(|node| view.supply().pools[node.pool].spec.seating);
    let missed_before = displacement.with_preferences().map(|it| (it, room.missed_preferences(it))).collect();
    let trial =
        MoveTrial { view, displacement, plan, are_held, order: displacement.order(view.snapshot), missed_before };

    // Of a Deployment's several pods, the first successor finds all still there, and the last may find none.
    room.try_out(|room| trial.run(room, &displacement.surging))?;
    if displacement.surging.len() > 1 { room.try_out(|room| trial.run(room, &[])) } else { Ok(()) }
}

struct MoveTrial<'a, 'v> {
    view: &'a View<'v>,
    displacement: &'a Displacement<'a>,
    plan: &'a Plan,
    /// Whether the new nodes are held during the drain, and get only the pods that the scheduler has no room for.
    are_held: bool,
    order: Order,
    missed_before: Vec<(&'a Shape, Vec<u64>)>,
}

impl MoveTrial<'_, '_> {
    fn run(&self, room: &mut FreeRoom, staying: &[&Shape]) -> Result<(), Blocker> {
        let (pods, new_nodes) = (&self.displacement.pods, &self.plan.nodes);
        // The new nodes may add a zone, which changes where the pods that were not planned for them may go.
        let added =
            new_nodes.iter().enumerate().map(|(index, node)| room.add(self.new_host(node, index))).collect_vec();
        room.vacate(&self.displacement.nodes, staying);
        room.require_weight(self.displacement.least_weight);

        if self.are_held {
            let reserved = added.iter().copied().zip(new_nodes.iter().map(|node| node.pods.as_slice())).collect_vec();
            for how in [ReservedPods::ScheduledElsewhere, ReservedPods::BoundLast] {
                self.check_likely(room, |room| room.schedule_with_reservations(pods, &reserved, how))?;
            }
        } else {
            self.check_likely(room, |room| room.schedule_shapes(pods.clone()).is_empty())?;
        }
        // The scheduler knows nothing of the plan. What it has no room for has to fit on the held nodes.
        let schedule = |room: &mut FreeRoom, seed: u32| {
            let left = room.schedule_at_random(pods, self.order, seed.into());
            added.iter().for_each(|&host| room.open(host));
            room.schedule_shapes(left).is_empty()
        };
        let count: u32 = pods.iter().map(|(_, count)| count).sum();
        let most = if self.order == Order::Any { MAX_TRIALS } else { MAX_TRIALS_IN_ORDER };
        (0..(MAX_TRIAL_PODS / count.max(1)).clamp(1, most))
            .try_for_each(|seed| room.try_out(|room| check_room(room, |room| schedule(room, seed))))
    }

    /// Checks the most likely order of events. Unlike room, preferences are not guaranteed for every order.
    fn check_likely(&self, room: &mut FreeRoom, schedule: impl FnOnce(&mut FreeRoom) -> bool) -> Result<(), Blocker> {
        room.try_out(|room| {
            check_room(room, schedule)?;
            let is_worse = |(shape, before): &&(&Shape, Vec<u64>)| {
                room.missed_preferences(shape).iter().zip(before).any(|(after, before)| after > before)
            };
            let worse = self.missed_before.iter().find(is_worse);
            worse.map_or(Ok(()), |(shape, _)| Err(Blocker::Preferences(shape.workload.clone())))
        })
    }

    /// A planned node with only its DaemonSets' pods.
    fn new_host(&self, node: &PlannedNode, index: usize) -> Host {
        let pool = &self.view.supply().pools[node.pool];
        let mut host = pool.choices[node.choice].host(format!("new node {index}").into(), &pool.spec);
        hosts::add_missing_daemons(self.view.snapshot, &mut host);
        Host { closed: self.are_held, ..host }
    }
}

/// Whatever was left without room would launch a node like the removed one, and the move would be made again.
fn check_room(room: &mut FreeRoom, schedule: impl FnOnce(&mut FreeRoom) -> bool) -> Result<(), Blocker> {
    if !schedule(room) {
        return Err(Blocker::DependsOnOrder);
    }
    room.has_headroom().then_some(()).ok_or(Blocker::HeadroomNeeded)
}
