//! What the Machines cost over a span of time, and whose pods that paid for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use derive_more::{Add, AddAssign, Sum};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::settlement::{CommitmentTotals, IDLE_COMMITMENTS, InstanceTime, OTHER_NODES, Settlement};
use crate::{Launched, Machine, Money, Name, Offering, Phase, Price, Resource, Resources, Snapshot};

/// What stands among the namespaces for the room that no pod requested. No namespace can have this name.
pub const UNREQUESTED: &str = "(unrequested)";

/// The cluster at one moment, with what has happened since the last reading and has left no trace in it.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The moment.
    pub at: Timestamp,
    /// The cluster.
    pub snapshot: Snapshot,
    /// By name, the Machines that have become Gone.
    pub ended: BTreeMap<Name, Arc<Machine>>,
    /// The evictions from each Provisioner's nodes.
    pub evictions: BTreeMap<Name, Evictions>,
}

/// A number of evictions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Add, AddAssign, Sum, Serialize, Deserialize)]
#[serde(default)]
pub struct Evictions {
    /// For any reason.
    pub all: u64,
    /// Those of them that consolidation made.
    pub consolidation: u64,
}

/// What one Provisioner's instances came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Add, AddAssign, Sum, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Totals {
    /// What they cost: their part of the Commitments, and their price as far as those did not cover it.
    pub spent: Money,
    /// What the same hours cost at on-demand list prices.
    pub on_demand: Money,
    /// The part of `spent` that paid for room which no pod requested.
    pub unrequested: Money,
    /// What the nodes that consolidation removed would have added.
    pub saved: Money,
    /// The evictions from their nodes.
    pub evictions: Evictions,
}

/// What was spent over some span of time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    /// By Provisioner, [`IDLE_COMMITMENTS`] and [`OTHER_NODES`].
    pub provisioners: BTreeMap<Name, Totals>,
    /// By the namespace of the pods that requested the room, [`UNREQUESTED`], and the same two.
    pub namespaces: BTreeMap<Name, Money>,
    /// By Commitment. This money is also in the above.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub commitments: BTreeMap<Name, CommitmentTotals>,
}

impl Spending {
    /// Adds `more` to it.
    pub(super) fn add(&mut self, more: &Self) {
        more.provisioners.iter().for_each(|(name, &it)| *self.provisioners.entry(name.clone()).or_default() += it);
        more.namespaces.iter().for_each(|(name, &it)| *self.namespaces.entry(name.clone()).or_default() += it);
        more.commitments.iter().for_each(|(name, &it)| *self.commitments.entry(name.clone()).or_default() += it);
    }
}

/// The instances of one Provisioner that are billed alike, as a reading finds them.
pub(super) struct Charge<'a> {
    pub(super) provisioner: &'a Name,
    /// What AWS bills them as.
    offering: Offering,
    pub(super) price: Price,
    /// The part of that which Commitments cover at the time of the reading.
    pub(super) covered: Price,
    on_demand: Price,
    pub(super) instances: Vec<ChargedInstance<'a>>,
}

/// One instance of a [`Charge`].
pub(super) struct ChargedInstance<'a> {
    pub(super) machine: &'a Machine,
    life: Range<Timestamp>,
}

impl Reading {
    /// The charges for the Machines that have, or have lately had, an instance.
    pub(super) fn charges(&self) -> Vec<Charge<'_>> {
        let bill = self.snapshot.bill(self.at);
        let (coverage, mut charges) = (bill.coverage(), FxHashMap::default());
        let current = self.snapshot.machines().filter(|machine| !self.ended.contains_key(machine.name()));
        for machine in current.chain(self.ended.values()) {
            let Some(instance) = &machine.status.instance else { continue };
            let first = || {
                let (price, on_demand) = self.prices(machine, instance);
                let price = price.unwrap_or(instance.price_per_hour);
                let eligibility = self.snapshot.eligibility_of(&bill, machine);
                Charge {
                    provisioner: machine.provisioner(),
                    offering: machine.billed_offering(),
                    price,
                    covered: eligibility.map(|it| bill.covered_of(&it, &coverage)).unwrap_or_default(),
                    on_demand: on_demand.unwrap_or(price),
                    instances: Vec::new(),
                }
            };
            let in_block = machine.capacity_reservation().is_some_and(|it| it.is_block());
            let key = (machine.provisioner(), &instance.offering, in_block, instance.price_per_hour);
            let end = if machine.status.phase == Phase::Gone { machine.status.since } else { Timestamp::MAX };
            let life = instance.launched_at..end;
            charges.entry(key).or_insert_with(first).instances.push(ChargedInstance { machine, life });
        }
        charges.into_iter().sorted_unstable_by_key(|&(key, _)| key).map(|(_, charge)| charge).collect()
    }

    /// For how long the `charges` ran within `span` and, if Commitments may cover them, other managers' nodes.
    pub(super) fn usage(&self, charges: &[Charge], span: &Range<Timestamp>) -> Vec<InstanceTime> {
        let own = charges.iter().map(|it| InstanceTime {
            provisioner: Some(it.provisioner.clone()),
            offering: it.offering.clone(),
            price: it.price,
            on_demand: it.on_demand,
            millis: it.instances.iter().map(|it| overlap(&it.life, span).as_millis().max(0) as i64).sum(),
        });
        let catalog = self.snapshot.catalog.as_ref().filter(|_| self.snapshot.commitments().len() > 0);
        let foreign = self
            .snapshot
            .nodes()
            .filter(|node| catalog.is_some() && self.snapshot.machine_of(node).is_none())
            .filter_map(|node| {
                let (catalog, offering) = (catalog?, Offering::of_node(&node.labels).ok()?);
                let (price, time) = (catalog.price(&offering)?, overlap(&(node.meta.created..Timestamp::MAX), span));
                Some(InstanceTime {
                    provisioner: None,
                    offering,
                    price,
                    on_demand: price,
                    millis: time.as_millis() as i64,
                })
            });
        InstanceTime::merged(own.chain(foreign))
    }

    /// Its price today, since spot prices change, and its list price on demand. An estimate is no price to record.
    fn prices(&self, machine: &Machine, Launched { offering, .. }: &Launched) -> (Option<Price>, Option<Price>) {
        let Some(catalog) = &self.snapshot.catalog else { return (None, None) };
        let spec = self.snapshot.spec_of(machine).filter(|_| !catalog.estimated);
        let on_demand = offering.on_demand();
        (spec.and_then(|spec| spec.price(catalog, offering)), catalog.price(&on_demand))
    }

    /// The share of the node of `machine` that each namespace requests.
    fn shares(&self, machine: &Machine) -> impl Iterator<Item = (&Name, f64)> + use<'_> {
        let node = self.snapshot.node_of(machine);
        let requested = node.map_or(&[][..], |node| self.snapshot.pods.requested_on(&node.meta.name));
        let all: f64 = requested.iter().map(|(_, requests)| weight(requests)).sum();
        let whole = node.map_or(0.0, |node| weight(&node.allocatable)).max(all).max(f64::MIN_POSITIVE);
        requested.iter().map(move |(namespace, requests)| (namespace, weight(requests) / whole))
    }

    /// What the `charges` come to within `span`, where their `usage` has been settled at these `prices`.
    pub(super) fn spending(
        &self,
        charges: &[Charge],
        span: &Range<Timestamp>,
        usage: &[InstanceTime],
        (settlement, prices): &(Settlement, Vec<Price>),
    ) -> Spending {
        let mut spending = Spending { commitments: settlement.commitments.clone(), ..Spending::default() };
        for (name, &spent) in
            [IDLE_COMMITMENTS, OTHER_NODES].iter().filter_map(|&it| settlement.spent.get_key_value(it))
        {
            spending.provisioners.insert(name.clone(), Totals { spent, ..Totals::default() });
            spending.namespaces.insert(name.clone(), spent);
        }
        for Charge { provisioner, offering, price, on_demand, instances, .. } in charges {
            let Ok(entry) = usage.binary_search_by(|it| it.key().cmp(&(Some(provisioner), offering, *price))) else {
                continue;
            };
            let mut totals = Totals::default();
            for ChargedInstance { machine, life } in instances {
                let Some(time) = Some(overlap(life, span)).filter(|time| time.is_positive()) else { continue };
                let spent = prices[entry].over(time);
                totals += Totals { spent, on_demand: on_demand.over(time), unrequested: spent, ..Totals::default() };
                for (namespace, share) in self.shares(machine) {
                    *spending.namespaces.entry(namespace.clone()).or_default() += spent.times(share);
                    totals.unrequested -= spent.times(share);
                }
            }
            *spending.namespaces.entry(UNREQUESTED.into()).or_default() += totals.unrequested;
            *spending.provisioners.entry(Name::clone(provisioner)).or_default() += totals;
        }
        spending
    }
}

fn overlap(life: &Range<Timestamp>, span: &Range<Timestamp>) -> SignedDuration {
    life.end.min(span.end).duration_since(life.start.max(span.start))
}

/// How a node's price divides among its resources: a vCPU counts as 9 GiB of memory, and a GPU as 10 vCPUs.
///
/// That is close to what sets the prices of the c, m and r families apart.
fn weight(resources: &Resources) -> f64 {
    let is_accelerator = |name: &str| name.ends_with("/gpu") || name == "aws.amazon.com/neuron";
    let gpus: i64 = resources.extended().filter(|(it, _)| is_accelerator(it.name())).map(|(_, count)| count).sum();
    let (vcpus, bytes) = (resources.get(&Resource::Cpu) as f64 / 1000.0, resources.get(&Resource::Memory) as f64);
    90.0 * gpus as f64 + 9.0 * vcpus + bytes / f64::from(1 << 30)
}
