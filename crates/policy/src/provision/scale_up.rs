//! Planning new nodes for the pods that have no reservation.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use derive_more::Display;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::Rng;
use tenon_model::{
    Choice, DisruptionReason, Event, EventReason, Machine, Name, Phase, Pool, Price, Reservation, Shape, Shortage,
};
use tenon_solver::{Effort, Plan, Problem, UnschedulableReason, solve_resilient};

use super::request::{PriceCeiling, keep_within_subnets, machines_for};
use crate::status::{self, GivenUp};
use crate::text::count;
use crate::view::{Need, PendingPod, View, demand, reservations_for};

/// How long a pod that seems to fit a node may stay pending before it is overdue.
const SCHEDULER_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);

/// What a scale-up does for one pod. It displays as a predicate, whose subject is the pod.
#[derive(Clone, Debug, Display)]
pub(crate) enum PodOutcome {
    #[display("has room reserved on machine {} ({})", _0.name(), _0.offering())]
    Reserved(Arc<Machine>),
    #[display("fits on node {_0} by every rule that tenon models, so nothing is launched; see the scheduler's events")]
    FitsNode(Name),
    Unschedulable(UnschedulableReason),
    GivenUp(GivenUp),
}

/// One scale-up.
#[derive(Default)]
pub(crate) struct ScaleUp<'a> {
    /// The Machines to launch.
    pub machines: Vec<Arc<Machine>>,
    /// Reservations in the free room of in-flight nodes, each after its Machine's name.
    pub extra_reservations: Vec<(Name, Reservation)>,
    pub outcomes: Vec<(PendingPod<'a>, PodOutcome)>,
    /// The Provisioners for which quotas leave nothing to try.
    pub blocked_by_quota: BTreeSet<Name>,
    /// By pool, the nodes that it launches, their pods and their price.
    totals: BTreeMap<usize, (usize, usize, Price)>,
}

impl<'a> ScaleUp<'a> {
    /// The pods for which nodes may be launched, given when the last batch closed.
    pub(crate) fn pods(view: &View<'a>, batch_closed: Timestamp) -> Vec<PendingPod<'a>> {
        let is_due = |pending: &PendingPod| match pending.need {
            Need::Unschedulable(since) => since <= batch_closed,
            // A consolidation has launched its own replacements, at a price that saves money.
            Need::Displaced(machine) => !machine.disruption_reason().is_some_and(DisruptionReason::is_consolidation),
            Need::Headroom => true,
            Need::Queued => false,
        };
        view.reservations().unreserved.iter().copied().filter(is_due).collect()
    }

    pub(crate) fn plan(view: &View<'a>, pods: Vec<PendingPod<'a>>, rng: &mut impl Rng) -> Self {
        // A drain can wait for a pending pod, through a PodDisruptionBudget, while that pod waits for the drain's pods to
        // leave its spread or its anti-affinity. So once a pod is overdue, a stalled drain is not counted on.
        let any_is_overdue = pods.iter().any(|pending| is_overdue(view, pending));
        let is_stalled = |machine: &Machine| any_is_overdue && is_drain_stalled(view, machine);
        let pods = pods.into_iter().filter(|pending| !pending.displaced_from().is_some_and(is_stalled)).collect_vec();
        let mut hosts = view.reservations().hosts_with_pods_of(view, is_stalled);
        for (host, inflight) in hosts.iter_mut().zip(&view.reservations().inflight) {
            view.supply().addresses.limit_pods(view, inflight.machine, host);
        }
        // No node is bought to keep pods off one that is only waiting to empty.
        hosts.iter_mut().for_each(|host| host.taints.retain(|taint| taint.removal_candidate_since().is_none()));
        let demand = demand(pods.iter().map(|pending| pending.pod));
        let (pools, daemons) = (&view.supply().pools, view.snapshot.daemon_sets.shapes().cloned().collect_vec());
        let problem = Problem {
            demand: &demand,
            hosts: &hosts,
            pools,
            daemons: &daemons,
            bill: view.bill(),
            effort: Effort::Fast,
        };
        let mut plan = solve_resilient(&problem, &|pool, limit| limit + view.unused_premium(pool));
        keep_within_subnets(view, &mut plan);
        Self::of_plan(view, pods, &problem, &plan, rng)
    }

    /// The scale-up that launches `plan`, which solves `problem` for `pods`.
    pub(super) fn of_plan(
        view: &View<'a>,
        pods: Vec<PendingPod<'a>>,
        problem @ &Problem { demand, hosts, pools, .. }: &Problem,
        plan: &Plan,
        rng: &mut impl Rng,
    ) -> Self {
        let mut scale_up = Self::default();
        // The pods that have waited longest are the first to get room.
        let mut by_shape: HashMap<_, _> = pods.into_iter().rev().into_group_map_by(|pending| &pending.pod.shape);
        let mut take = |shape: &Shape, count: u32| {
            by_shape
                .get_mut(shape)
                .map(|all| all.split_off(all.len().saturating_sub(count as usize)))
                .unwrap_or_default()
        };
        for (node, mut machine) in plan.nodes.iter().zip(machines_for(view, problem, plan, PriceCeiling::Usual, rng)) {
            let pods = node.pods.iter().flat_map(|(shape, count)| take(shape, *count)).collect_vec();
            machine.status.serves = pods.iter().rev().find_map(|it| it.displaced_from()?.served_as()).cloned();
            let total = scale_up.totals.entry(node.pool).or_default();
            *total = (total.0 + 1, total.1 + pods.len(), total.2 + node.price);
            let machine = scale_up.machines.push_mut(Arc::new(machine)).clone();
            scale_up.record(pods, &PodOutcome::Reserved(machine));
        }
        for placed in &plan.placed {
            let outcome = match view.reservations().inflight.get(placed.host).map(|inflight| inflight.machine) {
                Some(machine) => {
                    let reservations = reservations_for([(&placed.shape, placed.count)]);
                    scale_up.extra_reservations.extend(reservations.into_iter().map(|it| (machine.name().clone(), it)));
                    PodOutcome::Reserved(machine.clone())
                }
                None => PodOutcome::FitsNode(hosts[placed.host].name.clone()),
            };
            scale_up.record(take(&placed.shape, placed.count), &outcome);
        }
        for left in &plan.unschedulable {
            let outcome = match given_up(view, &left.shape).filter(|_| left.reason.shortages().is_empty()) {
                Some(why) => PodOutcome::GivenUp(why),
                None => PodOutcome::Unschedulable(left.reason.clone()),
            };
            scale_up.record(take(&left.shape, left.count), &outcome);
        }
        let blocked = pools.iter().filter(|pool| !demand.is_empty() && is_blocked_by_quota(view, plan, pool));
        Self { blocked_by_quota: blocked.map(|pool| pool.name.clone()).collect(), ..scale_up }
    }

    fn record(&mut self, pods: Vec<PendingPod<'a>>, outcome: &PodOutcome) {
        self.outcomes.extend(pods.into_iter().map(|pending| (pending, outcome.clone())));
    }

    /// An event for each unschedulable pod, and one for each Provisioner that launches.
    pub(super) fn events(&self, view: &View) -> Vec<Event> {
        let of_pods = self.outcomes.iter().filter_map(|(pending, outcome)| {
            let Need::Unschedulable(_) = pending.need else { return None };
            let reason = match outcome {
                PodOutcome::Reserved(_) => EventReason::Planned,
                PodOutcome::FitsNode(_) if !is_overdue(view, pending) => return None,
                PodOutcome::FitsNode(_) | PodOutcome::Unschedulable(_) | PodOutcome::GivenUp(_) => {
                    EventReason::Unschedulable
                }
            };
            Some(Event::new(&**pending.pod, reason, outcome.to_string()))
        });
        let of_provisioners = self.totals.iter().map(|(&pool, &(nodes, pods, cost))| {
            let message = format!("scaling up by {} at {cost} for {}", count(nodes, "node"), count(pods, "pod"));
            Event::new(view.supply().sources[pool].0, EventReason::Planned, message)
        });
        let planned = self.outcomes.iter().filter(|(pending, outcome)| {
            pending.is_waiting() && pending.pod.shape.has_no_requests() && matches!(outcome, PodOutcome::Reserved(_))
        });
        let without_requests =
            planned.map(|(pending, _)| pending.pod).unique_by(|pod| &pod.shape.workload).map(|pod| {
                let message = "requests no CPU and no memory, so its node is not sized for it; set resources.requests";
                Event::new(&**pod, EventReason::NoRequests, message)
            });
        of_pods.chain(without_requests).chain(of_provisioners).collect()
    }
}

fn is_overdue(view: &View, pending: &PendingPod) -> bool {
    matches!(pending.need, Need::Unschedulable(since) if view.now >= since + SCHEDULER_TIMEOUT)
}

fn is_drain_stalled(view: &View, machine: &Machine) -> bool {
    let changed = machine.status.node.as_ref().and_then(|node| view.snapshot.pods.changed_on(node));
    view.now >= machine.status.since.max(changed.unwrap_or_default()) + SCHEDULER_TIMEOUT
        && machine.status.phase == Phase::Draining
}

fn given_up(view: &View, shape: &Shape) -> Option<GivenUp> {
    view.supply().pools.iter().find_map(|pool| {
        let failed = status::given_up(view.statuses.get(&pool.name)?).find(|it| it.digest == *shape.digest())?;
        Some(GivenUp(pool.name.clone(), failed.clone()))
    })
}

/// Whether quotas leave `pool` nothing to try, at any of its capacity types.
fn is_blocked_by_quota(view: &View, plan: &Plan, pool: &Pool) -> bool {
    let is_quota = |shortage: &Shortage| matches!(shortage, Shortage::Quota { .. });
    // Accelerated and burstable types are no alternative for pods that have not asked for them.
    let is_plain = |choice: &Choice| !choice.template.instance_type.is_accelerated() && !pool.is_opt_in(choice);
    let has_plain = pool.choices.iter().any(is_plain);
    let choices = || pool.choices.iter().filter(|choice| !has_plain || is_plain(choice));

    let mut shortages = plan.unschedulable.iter().flat_map(|left| left.reason.shortages());
    let pods_wait = shortages.any(|(name, shortage)| *name == pool.name && is_quota(shortage));
    let has_exhausted = |kind| {
        choices().any(|it| it.offering.capacity_type == kind && view.availability().is_exhausted(it.offering.quota()))
    };
    let nothing_left =
        choices().all(|it| it.shortage.is_some()) && choices().any(|it| it.shortage.as_deref().is_some_and(is_quota));
    (pods_wait && choices().map(|it| it.offering.capacity_type).unique().all(has_exhausted)) || nothing_left
}
