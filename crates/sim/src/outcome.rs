//! The result of a simulation.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Change, Commitment, CostHistory, Event, Name, Offering, Pod, Price};

use crate::billing::{BilledHour, BilledInstance, CloudBill};
use crate::call::Call;
use crate::cloud::{self, SimCloud, SimInstance};
use crate::cluster::{Demand, State};
use crate::rules::Violation;
use crate::world::World;

/// Everything that happened in a run, in order. Each time counts from the start.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// When it began.
    pub start: Timestamp,
    /// How long it ran.
    pub duration: SignedDuration,
    /// The cluster at the end.
    pub end: State,
    /// The rules that were broken.
    pub violations: Vec<Violation>,
    /// The Scenario's steps, one line each.
    pub steps: Vec<(SignedDuration, String)>,
    /// The events that the daemon published.
    pub events: Vec<(SignedDuration, Event)>,
    /// The pods that it evicted, as they were just before.
    pub evictions: Vec<(SignedDuration, Arc<Pod>)>,
    /// The pods that it deleted in spite of a PodDisruptionBudget.
    pub deletions: Vec<(SignedDuration, Arc<Pod>)>,
    /// The pods that a kubelet rejected, because they did not fit the node that they were bound to.
    pub rejected: Vec<Arc<Pod>>,
    /// The daemon's calls, except those for the lease and the polls of the queue.
    pub calls: Vec<(SignedDuration, Call)>,
    /// The calls that reached EC2 and SQS.
    pub cloud_calls: Vec<cloud::LoggedCall>,
    /// Every instance that was tagged for the cluster.
    pub instances: Vec<Arc<SimInstance>>,
    /// The nodes that tenon did not launch, by name.
    pub foreign_nodes: BTreeMap<Name, ForeignNode>,
    /// How long each workload pod took from its creation to Ready, the shortest first.
    pub waits: Vec<SignedDuration>,
    /// Every change to the cluster.
    pub journal: Vec<(SignedDuration, Change)>,
    /// The cost history that the daemon has stored. See [`Simulation::with_exact_cost_history`](crate::Simulation::with_exact_cost_history).
    pub cost_history: Option<CostHistory>,
    pub(crate) demands: Vec<(SignedDuration, Demand)>,
    bill: CloudBill,
}

/// A node that tenon did not launch.
#[derive(Clone, Debug)]
pub struct ForeignNode {
    /// Its list price, or zero if its labels do not say what it is.
    pub price: Price,
    /// What its labels say that it is.
    pub offering: Option<Offering>,
    /// When it was in the cluster.
    pub life: Range<SignedDuration>,
}

fn foreign_nodes(world: &World) -> BTreeMap<Name, ForeignNode> {
    let (mut all, catalog) = (BTreeMap::<_, ForeignNode>::new(), world.cloud.region().catalog().clone());
    for (at, change) in &world.cluster.store.journal {
        let at = at.duration_since(world.cluster.store.start);
        match change {
            Change::Node(node) if node.instance.as_ref().is_none_or(|id| world.cloud.instance(id).is_none()) => {
                let offering = Offering::of_node(&node.labels).ok();
                let price = offering.as_ref().and_then(|offering| catalog.price(offering));
                let new = ForeignNode { price: price.unwrap_or_default(), offering, life: at..SignedDuration::MAX };
                all.entry(node.meta.name.clone()).or_insert(new);
            }
            Change::NodeRemoved(name, _) => all.get_mut(name).into_iter().for_each(|node| node.life.end = at),
            _ => {}
        }
    }
    all
}

fn cloud_bill(world: &World, instances: &[Arc<SimInstance>], foreign: &BTreeMap<Name, ForeignNode>) -> CloudBill {
    let own = instances.iter().map(|instance| BilledInstance {
        offering: match &instance.launched_from.capacity_reservation {
            Some(reservation) if !reservation.is_block() => instance.offering.on_demand(),
            _ => instance.offering.clone(),
        },
        price: instance.price,
        is_dedicated: instance.request.node.aws.instance.dedicated,
        is_foreign: false,
        life: instance.launched_at..instance.ended.map_or(Timestamp::MAX, |(end, _)| end),
    });
    let time = |passed| world.cluster.store.start.checked_add(passed).unwrap_or(Timestamp::MAX);
    let foreign = foreign.values().filter(|node| node.price > Price::ZERO).filter_map(|node| {
        let (offering, life) = (node.offering.clone()?, time(node.life.start)..time(node.life.end));
        Some(BilledInstance { offering, price: node.price, is_dedicated: false, is_foreign: true, life })
    });
    let catalog = world.cloud.region().catalog().clone();
    CloudBill::new(catalog, &world.cluster.store.journal, own.chain(foreign).collect())
}

fn from_start<T>(start: Timestamp, log: Vec<(Timestamp, T)>) -> Vec<(SignedDuration, T)> {
    log.into_iter().map(|(at, entry)| (at.duration_since(start), entry)).collect()
}

impl Outcome {
    pub(crate) fn new(world: &mut World, steps: Vec<(Timestamp, String)>) -> Self {
        world.cluster.kubelets.waits.sort_unstable();
        let start = world.cluster.store.start;
        let instances: Vec<_> =
            world.cloud.instances().into_iter().filter(|it| it.cluster == SimCloud::CLUSTER).collect();
        let foreign_nodes = foreign_nodes(world);
        Self {
            start,
            bill: cloud_bill(world, &instances, &foreign_nodes),
            cost_history: world.cluster.store.cost_history.history.take(),
            duration: world.cluster.now().duration_since(start),
            foreign_nodes,
            end: world.cluster.state().clone(),
            violations: take(&mut world.history.violations),
            steps: from_start(start, steps),
            events: from_start(start, take(&mut world.events)),
            evictions: from_start(start, take(&mut world.evictions)),
            deletions: from_start(start, take(&mut world.deletions)),
            rejected: world.cluster.kubelets.rejections.iter().map(|rejection| rejection.pod.clone()).collect(),
            calls: from_start(start, take(&mut world.calls)),
            cloud_calls: world.cloud.calls(),
            instances,
            waits: take(&mut world.cluster.kubelets.waits),
            journal: from_start(start, take(&mut world.cluster.store.journal)),
            demands: from_start(start, take(&mut world.cluster.store.demands)),
        }
    }

    /// The bill, in dollars: the Commitments' fees, and tenon's instances as far as those did not cover them.
    pub fn cost(&self) -> f64 {
        let run = self.start..self.start + self.duration;
        self.instances.iter().fold(self.bill.adjustment(&run), |sum, instance| sum + instance.cost(run.start, run.end))
    }

    /// The same for each clock hour, with the use of each Commitment.
    pub fn hourly_bill(&self) -> Vec<BilledHour> {
        self.bill.hours(&(self.start..self.start + self.duration))
    }

    /// The same if these had been the Commitments all along, whatever the daemon knew.
    pub fn hourly_bill_under(&self, commitments: &[Commitment]) -> Vec<BilledHour> {
        let applied = |it: &Commitment| (self.start, Change::Commitment(it.meta.name.clone(), Some(it.clone().into())));
        self.bill
            .under(&commitments.iter().map(applied).collect::<Vec<_>>())
            .hours(&(self.start..self.start + self.duration))
    }

    /// What an hour costs as things are at `time`: the bill, and what is not covered of other managers' nodes.
    pub fn cost_per_hour(&self, time: SignedDuration) -> (Price, Price) {
        let rate = self.bill.rate_at(self.start + time);
        let price = |dollars: f64| Price::from_nanos((dollars * 1e9).round() as i64);
        (self.price(time) + price(rate.fees - rate.covered), self.foreign_price(time) - price(rate.covered_foreign))
    }

    /// The times within the run at which a Commitment starts or ends.
    pub fn commitment_changes(&self) -> impl Iterator<Item = SignedDuration> {
        self.bill.changes().map(|time| time.duration_since(self.start)).filter(|&time| time <= self.duration)
    }

    /// How many instances were launched in the run, and not before it.
    pub fn launched(&self) -> usize {
        self.instances.iter().filter(|instance| instance.address.is_some()).count()
    }

    /// The instances that were running at `time`.
    pub fn running(&self, time: SignedDuration) -> impl Iterator<Item = &Arc<SimInstance>> {
        let time = self.start + time;
        self.instances.iter().filter(move |it| it.launched_at <= time && it.ended.is_none_or(|(end, _)| time < end))
    }

    /// The hourly price of the instances that were running at `time`, whatever Commitments cover.
    pub fn price(&self, time: SignedDuration) -> Price {
        self.running(time).map(|instance| instance.price).sum()
    }

    /// The hourly price of the other managers' nodes that were there at `time`.
    pub fn foreign_price(&self, time: SignedDuration) -> Price {
        self.foreign_nodes.values().filter(|node| node.life.contains(&time)).map(|node| node.price).sum()
    }

    /// The wait that `percent` percent of pods stayed within, if any pod ran.
    pub fn wait_percentile(&self, percent: usize) -> Option<SignedDuration> {
        self.waits.get((self.waits.len() * percent).div_ceil(100).saturating_sub(1)).copied()
    }

    /// The cluster at `time`.
    pub fn at(&self, time: SignedDuration) -> State {
        let mut state = State::default();
        for (_, change) in self.journal.iter().take_while(|(at, _)| *at <= time) {
            state.apply(change.clone());
        }
        state
    }

    /// The value of `measure` for the cluster, at each time at which it changed.
    pub fn series<T: PartialEq>(&self, measure: impl Fn(&State) -> T) -> Vec<(SignedDuration, T)> {
        let (mut state, mut series) = (State::default(), Vec::<(SignedDuration, T)>::new());
        for moment in self.journal.chunk_by(|(one, _), (other, _)| one == other) {
            for (_, change) in moment {
                state.apply(change.clone());
            }
            let value = measure(&state);
            if series.last().is_none_or(|(_, last)| *last != value) {
                series.push((moment[0].0, value));
            }
        }
        series
    }
}
