//! From planned nodes to Machines with their whole launch requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, chain};
use rand::{Rng, RngExt};
use tenon_model::provisioner::{Aws, ReservationRecord, Resolved, Usage};
use tenon_model::{
    Choice, Labels, LaunchRequest, Machine, MachineSpec, MachineStatus, Meta, Name, NodeSettings, Override, Phase,
    Pool, Price, ProvisionerSpec, Resources, Taint, addresses, allocatable,
};
use tenon_solver::{Plan, PlannedNode, Problem};

use super::fallbacks::{self, MAX_OVERRIDES};
use crate::view::{View, reservations_for};

/// The most instances in one request, so that one slow or lost answer concerns no more than these.
const MAX_COUNT: usize = 100;
/// The letters of generated names. With no vowels, they spell no words.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// How much fallbacks may cost.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PriceCeiling {
    /// A little more than the planned offering.
    Usual,
    /// No more than usual, and no more than this for all of the nodes together.
    Total(Price),
}

/// A Machine for each of the plan's nodes, in order. Nodes with the same fallbacks share a request.
pub(crate) fn machines_for(
    view: &View,
    problem: &Problem,
    plan: &Plan,
    ceiling: PriceCeiling,
    rng: &mut impl Rng,
) -> Vec<Machine> {
    let (supply, now) = (view.supply(), view.now);
    let most = match ceiling {
        PriceCeiling::Usual => u32::MAX,
        PriceCeiling::Total(total) => {
            u32::try_from(i128::from(total.nanos()) * 100 / i128::from(plan.cost().nanos().max(1))).unwrap_or(u32::MAX)
        }
    };
    let mut usage = supply.pools.iter().map(|pool| pool.usage.clone()).collect_vec();
    for node in &plan.nodes {
        usage[node.pool].add(&supply.pools[node.pool].choices[node.choice].template.capacity);
    }

    let mut groups = BTreeMap::<(usize, Vec<usize>), Vec<usize>>::new();
    for (index, (node, others)) in plan.nodes.iter().zip(fallbacks::of_plan(problem, plan, most)).enumerate() {
        let offered = offered_choices(&supply.pools[node.pool], node.choice, others, &mut usage[node.pool]);
        groups.entry((node.pool, offered)).or_default().push(index);
    }

    let mut machines = BTreeMap::new();
    for ((pool, offered), nodes) in &groups {
        let (pool, (provisioner, resolved)) = (&supply.pools[*pool], supply.sources[*pool]);
        let choices = offered.iter().map(|&choice| &pool.choices[choice]).collect_vec();
        for call in nodes.chunks(MAX_COUNT) {
            // EC2 may put the whole call in the subnet of any fallback.
            let has_addresses = |choice: &&Choice| {
                let needed = call.iter().map(|&node| addresses_for(&plan.nodes[node], choice, &pool.spec));
                supply.addresses.best(resolved, &choice.offering.zone).is_some_and(|(_, free)| free >= needed.sum())
            };
            let choices =
                chain(&choices[..1], choices[1..].iter().filter(|it| has_addresses(it))).copied().collect_vec();
            let subnet = |zone: &str| Some(supply.addresses.best(resolved, zone)?.0.id.clone());
            let token = letters(rng, 22).into();
            let launch = Arc::new(launch_request(pool, resolved, &choices, subnet, call.len() as u32, token));
            for (index, &node) in (0..).zip(call) {
                let spec = MachineSpec {
                    decided_at: now,
                    provisioner_generation: provisioner.generation,
                    planned: choices[0].offering.clone(),
                    max_capacity: largest(choices.iter().copied()),
                    launch: launch.clone(),
                    index,
                };
                let reservations = reservations_for(plan.nodes[node].pods.iter().map(|(shape, count)| (shape, *count)));
                let capacity_reservation = choices[0]
                    .capacity_reservation
                    .as_ref()
                    .map(|it| ReservationRecord { since: now, reclaim_at: it.reclaim_at() });
                let status =
                    MachineStatus { reservations, capacity_reservation, ..MachineStatus::new(Phase::Launching, now) };
                let meta = Meta::named(launch.machine_name(index));
                machines.insert(node, Machine { meta, spec, status });
            }
        }
    }
    machines.into_values().collect()
}

/// The choices that one request offers, the planned one first. `usage` then counts the largest of them.
fn offered_choices(pool: &Pool, planned: usize, others: Vec<usize>, usage: &mut Usage) -> Vec<usize> {
    let first = &pool.choices[planned];
    usage.remove(&first.template.capacity);
    let mut capacity = first.template.capacity.clone();
    let within_limits = others.into_iter().filter(|&other| {
        let widened = capacity.clone().max(&pool.choices[other].template.capacity);
        let allowed = pool.spec.limits.broken_by(usage, &widened).is_none();
        if allowed {
            capacity = widened;
        }
        allowed
    });
    let offered = [planned].into_iter().chain(within_limits).take(MAX_OVERRIDES).collect();
    usage.add(&capacity);
    offered
}

fn largest<'a>(choices: impl Iterator<Item = &'a Choice>) -> Resources {
    choices.fold(Resources::default(), |most, choice| most.max(&choice.template.capacity))
}

/// Takes the nodes out of `plan` for which their subnets have no addresses left. The next plan goes elsewhere.
pub(super) fn keep_within_subnets(view: &View, plan: &mut Plan) {
    plan.nodes.retain(taking_addresses(view));
}

/// Whether the subnets have addresses for all of the plan's nodes.
pub(crate) fn fits_subnets(view: &View, plan: &Plan) -> bool {
    plan.nodes.iter().all(taking_addresses(view))
}

/// Counts one node after another against its subnet, and says whether it still fits.
fn taking_addresses(view: &View) -> impl FnMut(&PlannedNode) -> bool {
    let (supply, mut taken) = (view.supply(), BTreeMap::<&Name, u32>::new());
    move |node| {
        let (pool, (_, resolved)) = (&supply.pools[node.pool], supply.sources[node.pool]);
        let choice = &pool.choices[node.choice];
        supply.addresses.best(resolved, &choice.offering.zone).is_some_and(|(subnet, free)| {
            let taken = taken.entry(&subnet.id).or_default();
            *taken += addresses_for(node, choice, &pool.spec);
            *taken <= free
        })
    }
}

/// The addresses that `node` takes if it is launched as `choice`.
fn addresses_for(node: &PlannedNode, choice: &Choice, spec: &ProvisionerSpec) -> u32 {
    addresses::taken_by(&choice.template.instance_type, spec.aws.network, node.pods.iter().map(|(_, n)| n).sum())
}

/// The request for `count` instances of any of `choices`, each in the `subnet` of its zone.
pub fn launch_request(
    Pool { name, spec, .. }: &Pool,
    resolved: &Resolved,
    choices: &[&Choice],
    subnet: impl Fn(&str) -> Option<Name>,
    count: u32,
    token: Name,
) -> LaunchRequest {
    // A pool calls a choice available only if it has a subnet and an image, so none is left out here.
    let overrides = choices.iter().filter_map(|choice| {
        let instance_type = &choice.template.instance_type;
        Some(Override {
            instance_type: instance_type.name.clone(),
            zone: choice.offering.zone.clone(),
            subnet: subnet(&choice.offering.zone)?,
            image: resolved.image_for(instance_type)?.id.clone(),
            max_pods: allocatable::max_pods(instance_type, spec),
            unlimited_credits: instance_type.cpu_credits().is_some(),
            efa_interfaces: spec.aws.interfaces.efa_count(instance_type.efa_interfaces),
            capacity_reservation: choice.capacity_reservation.as_ref().map(|it| it.target.clone()),
        })
    });
    LaunchRequest {
        token,
        count,
        provisioner: name.clone(),
        capacity_type: choices[0].offering.capacity_type,
        overrides: overrides.collect(),
        node: node_settings(spec, resolved, choices[0].template.labels.own.clone()),
    }
}

/// How a node with `labels` is set up under `spec`.
pub(crate) fn node_settings(spec: &ProvisionerSpec, resolved: &Resolved, labels: Labels) -> NodeSettings {
    let instance_profile = spec.aws.instance_profile.as_ref().or(resolved.instance_profiles.first()).cloned();
    NodeSettings {
        labels,
        annotations: spec.annotations.clone(),
        taints: spec.taints.clone(),
        // Even without seating, the hold keeps pods off until the node has its labels and its DaemonSets' pods.
        startup_taints: spec.startup_taints.iter().cloned().chain([Taint::held()]).collect(),
        kubelet: spec.kubelet.clone(),
        security_groups: resolved.security_groups.clone(),
        // The override names the reservation, and release 0.1.0 cannot read a Machine that has selectors for them.
        aws: Aws { instance_profile, capacity_reservations: Vec::new(), ..spec.aws.clone() },
    }
}

fn letters(rng: &mut impl Rng, length: usize) -> String {
    (0..length).map(|_| char::from(ALPHABET[rng.random_range(0..ALPHABET.len())])).collect()
}
