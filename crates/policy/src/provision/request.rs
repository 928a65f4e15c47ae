//! From planned nodes to Machines with their whole launch requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rand::{Rng, RngExt};
use tenon_model::provisioner::{Resolved, Usage};
use tenon_model::{
    Choice, Labels, LaunchRequest, Machine, MachineSpec, MachineStatus, Meta, Name, NodeSettings, Override, Phase,
    Pool, Price, ProvisionerSpec, Resources, Taint, allocatable,
};
use tenon_solver::{Plan, Problem};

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
        let choices = offered.iter().map(|&choice| &supply.pools[*pool].choices[choice]).collect_vec();
        let (provisioner, _) = supply.sources[*pool];
        for call in nodes.chunks(MAX_COUNT) {
            let launch = Arc::new(request(view, *pool, &choices, call.len() as u32, rng));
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
                let status = MachineStatus { reservations, ..MachineStatus::new(Phase::Launching, now) };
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

fn request(view: &View, pool: usize, choices: &[&Choice], count: u32, rng: &mut impl Rng) -> LaunchRequest {
    let supply = view.supply();
    let (Pool { name, spec, .. }, (_, resolved)) = (&supply.pools[pool], supply.sources[pool]);
    // A pool calls a choice available only if it has a subnet and an image, so none is left out here.
    let overrides = choices.iter().filter_map(|choice| {
        let instance_type = &choice.template.instance_type;
        Some(Override {
            instance_type: instance_type.name.clone(),
            zone: choice.offering.zone.clone(),
            subnet: view.availability().subnet(resolved, &choice.offering.zone)?.id.clone(),
            image: resolved.image_for(instance_type)?.id.clone(),
            max_pods: allocatable::max_pods(instance_type, spec),
            unlimited_credits: instance_type.cpu_credits().is_some(),
        })
    });
    LaunchRequest {
        token: Name::from(letters(rng, 22)),
        count,
        provisioner: name.clone(),
        capacity_type: choices[0].offering.capacity_type,
        overrides: overrides.collect(),
        node: node_settings(spec, resolved, Labels::clone(&choices[0].template.labels)),
    }
}

/// How a node with `labels` is set up under `spec`.
pub(crate) fn node_settings(spec: &ProvisionerSpec, resolved: &Resolved, labels: Labels) -> NodeSettings {
    NodeSettings {
        labels,
        taints: spec.taints.clone(),
        // Even without seating, the hold keeps pods off until the node has its labels and its DaemonSets' pods.
        startup_taints: spec.startup_taints.iter().cloned().chain([Taint::held()]).collect(),
        kubelet: spec.kubelet.clone(),
        security_groups: resolved.security_groups.clone(),
        aws: spec.aws.clone(),
    }
}

fn letters(rng: &mut impl Rng, length: usize) -> String {
    (0..length).map(|_| char::from(ALPHABET[rng.random_range(0..ALPHABET.len())])).collect()
}
