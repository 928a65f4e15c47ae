//! Turning the cheapest plan into the one with the least exposure that the premium pays for.
//!
//! The packer merges workloads that look alike, which is what makes it fast, and so knows nothing of their caps. Prices
//! are nearly linear in size, so its plan is a good start, and is changed only where it is exposed:
//!
//! 1. `domains` finds each node's failure domains and each workload's caps, with the replicas that already run.
//! 2. Pods are swapped between the new nodes, which is free.
//! 3. `replace` exchanges each node that is still exposed for better ones: `divide` deals its pods out to several
//!    nodes, and `offers` finds their types and zones. It then moves spot nodes to pools that are safer for their price.
//! 4. The result is validated, as a proposed plan is. If the scheduler would reject any pod, step 3 is dropped.

mod divide;
mod domains;
mod offers;
mod replace;

use itertools::Itertools;
use tenon_model::provisioner::Resilience;

use self::domains::FailureDomains;
pub use self::replace::CostLimit;
use self::replace::{NewNode, NodeReplacer};
use crate::ids::NodeId;
use crate::order::order;
use crate::output::to_plan;
use crate::partial_plan::{Assignment, PartialPlan};
use crate::plan::Plan;
use crate::problem::Effort;
use crate::propose::TentativePlan;
use crate::replicas::{DomainCaps, ReplicaLayout, ReplicaSwapper, spread_replicas};
use crate::validate::validate;

/// How many pairs of nodes are tried for swaps, and how many more for each new node.
const SWAP_ATTEMPTS: usize = 500;
const SWAP_ATTEMPTS_PER_NODE: usize = 8;
/// How many nodes are tried for a replacement, and for how many new nodes one more is.
const REPLACEMENTS: usize = 24;
const NODES_PER_REPLACEMENT: usize = 16;
/// How many times as much a thorough solve tries.
const THOROUGH: usize = 20;

/// The plan that has the pods of the `cheapest` one with less exposure.
pub(crate) fn with_less_exposure(cheapest: PartialPlan, cost_limit: CostLimit) -> Plan {
    let (compiled, mut layout) = (cheapest.compiled, spread_replicas(&cheapest));
    let nodes = cheapest.nodes.len() - compiled.hosts.len();
    if nodes == 0 || compiled.problem.pools.iter().all(|pool| pool.spec.resilience == Resilience::NONE) {
        return to_plan(cheapest, &layout);
    }
    let price = |(node, offer): (NodeId, _)| compiled.price(offer, &layout.requests(compiled, &layout.nodes[node]));
    let prices = cheapest.new_nodes().map(|node| (node.1, price(node))).collect_vec();
    let scale = if compiled.problem.effort == Effort::Thorough { THOROUGH } else { 1 };
    let attempts = scale * (SWAP_ATTEMPTS + SWAP_ATTEMPTS_PER_NODE * nodes);

    let domains = FailureDomains::new(compiled);
    let caps = swap(&mut layout, &cheapest, &domains, attempts);
    let replacer = NodeReplacer::new(&cheapest, &layout, &domains, caps, &prices);
    let replaced = replacer.run(cost_limit, scale * (REPLACEMENTS + nodes / NODES_PER_REPLACEMENT));
    let mut plan = match replaced.and_then(|nodes| validated(&cheapest, &layout, nodes)) {
        Some((partial, mut layout)) => {
            swap(&mut layout, &partial, &domains, attempts / 4);
            to_plan(partial, &layout)
        }
        None => to_plan(cheapest, &layout),
    };
    plan.premium = plan.cost() - prices.iter().map(|&(_, price)| price).sum();
    plan
}

/// Swaps pods between the new nodes, the most exposed first, and returns the caps with all replicas counted.
fn swap<'a>(
    layout: &mut ReplicaLayout<'a>,
    partial: &PartialPlan<'a>,
    domains: &FailureDomains,
    attempts: usize,
) -> DomainCaps {
    let (mut caps, domains) = domains.caps(partial, layout);
    let on_new_nodes = layout.placements().filter(|&(node, ..)| !partial.compiled.is_host(node));
    let exposed = on_new_nodes
        .filter(|&(node, shape, _)| caps.overfull(layout.shapes[shape].workload, domains[node]) != [None; 3]);
    // A replica is a larger share of a small workload.
    let pods = exposed.sorted_by_key(|&(_, shape, _)| layout.replicas[layout.shapes[shape].workload]);
    let pods = pods.map(|(node, shape, _)| (node, shape)).collect_vec();
    ReplicaSwapper { layout, partial, caps: &mut caps, domains: &domains, attempts_left: attempts }.relieve(pods);
    caps
}

/// The plan with `nodes` in place of the new nodes of `cheapest`, if the scheduler would accept exactly the same pods.
fn validated<'a>(
    cheapest: &PartialPlan<'a>,
    layout: &ReplicaLayout<'a>,
    nodes: Vec<NewNode>,
) -> Option<(PartialPlan<'a>, ReplicaLayout<'a>)> {
    let compiled = cheapest.compiled;
    let offers = nodes.iter().map(|node| node.offer).collect();
    let on_hosts = layout.nodes.iter().take(compiled.hosts.len()).cloned();
    let pods = on_hosts.chain(nodes.into_iter().map(|node| node.pods)).collect_vec();
    let assignments = pods.iter().enumerate().flat_map(|(node, pods)| {
        layout.by_group(pods).into_iter().map(move |(group, count)| Assignment { group, node: node.into(), count })
    });
    let tentative = TentativePlan { offers, assignments: assignments.collect() };
    let partial = validate(PartialPlan::new(compiled), tentative, &order(compiled));

    // A pod must not be reported as unschedulable if one of the nodes would take it.
    let mut unplaced = compiled.groups.keys().filter(|&group| partial.unplaced[group] > 0);
    let has_a_node = |group| partial.nodes.keys().any(|node| partial.allowed_pods(group, node) > 0);
    if partial.unplaced != cheapest.unplaced || unplaced.any(has_a_node) {
        return None;
    }
    let mut layout = ReplicaLayout::empty(&partial);
    layout.nodes = pods.into();
    Some((partial, layout))
}
