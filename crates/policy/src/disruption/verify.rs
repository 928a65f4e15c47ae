//! Checking that a move would leave a layout that is no worse than the present one, in all that ranks above price.
//!
//! A scale-up ranks layouts by the pods and headroom placed, the preferences met and the Provisioners' weight. If a
//! move were worse on one of those, a scale-up would undo it, or it would undo a scale-up. Exposure comes next, but
//! only as far as the premium pays, so here it is only measured.

use itertools::Itertools;
use tenon_model::provisioner::Resilience;
use tenon_model::{Exposure, Host, Shape, Workload};
use tenon_solver::{Plan, PlannedNode};

use super::displacement::Displacement;
use super::simulator::DisruptionSimulator;
use super::strategy::Strategy;
use crate::reason::Blocker;
use crate::view::{FreeRoom, Order, ReservedPods, View, hosts};

/// How many random trials a move has to pass, and how many pods that may add up to. Chance matters most in small moves.
const MAX_TRIALS: u32 = 32;
const MAX_TRIAL_PODS: u32 = 256;
/// The same if the pods come in rounds, so that little but the scheduler's choice of nodes is unknown.
const MAX_TRIALS_IN_ORDER: u32 = 2;

/// Simulates the scheduler through the move that replaces the displaced nodes with those of `plan`.
///
/// If the move would add exposure, it returns the workload that is worst off.
pub(super) fn verify(
    simulator: &DisruptionSimulator,
    displacement: &Displacement,
    plan: &Plan,
    strategy: Strategy,
) -> Result<Option<Workload>, Blocker> {
    let (view, mut room) = (simulator.view, simulator.room());
    if let Some(placed) = plan.placed.iter().find(|placed| !placed.shape.is_headroom()) {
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
    let spec = view.snapshot.machine_of(displacement.nodes[0]).and_then(|machine| view.snapshot.spec_of(machine));
    let resilience = spec.map_or(&Resilience::NONE, |spec| &spec.resilience);
    let exposure_before = displacement.services().map(|it| (it, resilience.exposure(&room.replicas(it)))).collect();
    let order = displacement.order(view);
    let trial = MoveTrial { view, displacement, plan, are_held, order, missed_before, resilience, exposure_before };

    // Of a Deployment's several pods, the first successor finds all still there, and the last may find none.
    let exposed = room.try_out(|room| trial.run(room, &displacement.surging))?;
    if displacement.surging.len() > 1 { room.try_out(|room| trial.run(room, &[])) } else { Ok(exposed) }
}

struct MoveTrial<'a, 'v> {
    view: &'a View<'v>,
    displacement: &'a Displacement<'a>,
    plan: &'a Plan,
    /// Whether the new nodes are held during the drain, and get only the pods that the scheduler has no room for.
    are_held: bool,
    order: Order,
    missed_before: Vec<(&'a Shape, Vec<u64>)>,
    resilience: &'a Resilience,
    exposure_before: Vec<(&'a Workload, Exposure)>,
}

impl MoveTrial<'_, '_> {
    fn run(&self, room: &mut FreeRoom, staying: &[&Shape]) -> Result<Option<Workload>, Blocker> {
        let (pods, new_nodes) = (&self.displacement.pods, &self.plan.nodes);
        // The new nodes may add a zone, which changes where the pods that were not planned for them may go.
        let added =
            new_nodes.iter().enumerate().map(|(index, node)| room.add(self.new_host(node, index))).collect_vec();
        room.vacate(&self.displacement.nodes, staying);
        room.require_weight(self.displacement.least_weight);

        let exposed = if self.are_held {
            let reserved = added.iter().copied().zip(new_nodes.iter().map(|node| node.pods.as_slice())).collect_vec();
            let mut check = |how| self.check_likely(room, |room| room.schedule_with_reservations(pods, &reserved, how));
            check(ReservedPods::ScheduledElsewhere)?.or(check(ReservedPods::BoundLast)?)
        } else {
            self.check_likely(room, |room| room.schedule_shapes(pods.clone()).is_empty())?
        };
        // The scheduler knows nothing of the plan. What it has no room for has to fit on the held nodes.
        let schedule = |room: &mut FreeRoom, seed: u32| {
            let order =
                if (self.order, seed) == (Order::InRounds, 0) { Order::InRoundsSmallestFirst } else { self.order };
            let left = room.schedule_at_random(pods, order, seed.into());
            added.iter().for_each(|&host| room.open(host));
            room.schedule_shapes(left).is_empty()
        };
        let count: u32 = pods.iter().map(|(_, count)| count).sum();
        let most = if self.order == Order::Any { MAX_TRIALS } else { MAX_TRIALS_IN_ORDER };
        (0..(MAX_TRIAL_PODS / count.max(1)).clamp(1, most))
            .try_for_each(|seed| room.try_out(|room| check_room(room, |room| schedule(room, seed))))?;
        Ok(exposed)
    }

    /// Checks the most likely order of events. Unlike room, preferences and exposure are not guaranteed for every order.
    fn check_likely(
        &self,
        room: &mut FreeRoom,
        schedule: impl FnOnce(&mut FreeRoom) -> bool,
    ) -> Result<Option<Workload>, Blocker> {
        room.try_out(|room| {
            check_room(room, schedule)?;
            let is_worse = |(shape, before): &&(&Shape, Vec<u64>)| {
                room.missed_preferences(shape).iter().zip(before).any(|(after, before)| after > before)
            };
            let worse = self.missed_before.iter().find(is_worse);
            worse.map_or_else(|| Ok(self.most_exposed(room)), |(it, _)| Err(Blocker::Preferences(it.workload.clone())))
        })
    }

    /// The most exposed of the workloads whose exposure has risen, if that of all of them together has.
    fn most_exposed(&self, room: &FreeRoom) -> Option<Workload> {
        let after = |&(workload, before)| (self.resilience.exposure(&room.replicas(workload)), before, workload);
        let all: Vec<(Exposure, Exposure, &Workload)> = self.exposure_before.iter().map(after).collect();
        let has_risen = all.iter().map(|it| it.0).sum::<Exposure>() > all.iter().map(|it| it.1).sum();
        let worst = all.into_iter().filter(|(after, before, _)| has_risen && after > before).max();
        worst.map(|(.., workload)| workload.clone())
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
