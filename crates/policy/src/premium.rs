//! How much of its premium a Provisioner has left.
//!
//! The premium is reckoned on all of its nodes, against the cheapest layout of their pods. So a small service in a
//! large cluster can have nodes of its own, and consolidation knows when replicas are kept apart at too high a price.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use tenon_model::provisioner::{Limits, SpareRoom};
use tenon_model::{Host, Labelled, Pool, Price, Shape, label};
use tenon_solver::{Effort, Problem, solve};

/// Of a Provisioner with more pods than this, only a sample of the nodes is planned again.
const MAX_PODS: usize = 2000;

/// What the nodes of `pool` among `hosts` may cost with its premium, less what they do cost. It can be below zero.
///
/// `headroom` has the pods that stand for its `spareRoom`.
pub(crate) fn unused(pool: &Pool, hosts: &[Host], daemons: &[Shape], headroom: &[(Shape, u32)]) -> Price {
    let priced = priced_hosts(pool, hosts);
    let pods = priced.iter().flat_map(|(host, _)| workload(host)).map(|(_, count)| *count as usize).sum::<usize>();
    let stride = pods.div_ceil(MAX_PODS).max(1);
    let sample = priced.iter().step_by(stride).collect_vec();
    if sample.is_empty() {
        return Price::ZERO;
    }

    let mut demand: BTreeMap<_, _> = headroom.iter().map(|(it, count)| (it.clone(), count / stride as u32)).collect();
    for (shape, count) in sample.iter().flat_map(|(host, _)| workload(host)) {
        *demand.entry(shape.clone()).or_default() += count;
    }
    let mut pools = [pool.clone()];
    pools[0].spec.limits = Limits::default();
    let demand = demand.into_iter().collect_vec();
    let cheapest = solve(&Problem { demand: &demand, hosts: &[], pools: &pools, daemons, effort: Effort::Fast });
    let allowed = cheapest
        .nodes
        .iter()
        .map(|node| pool.spec.resilience.with_premium(node.price, pool.choices[node.choice].offering.capacity_type));
    (allowed.sum::<Price>() - sample.iter().map(|&&(_, price)| price).sum()) * stride as u32
}

/// The pool's hosts that are there to stay, with their prices. Those that it would no longer launch are left out.
fn priced_hosts<'a>(pool: &Pool, hosts: &'a [Host]) -> Vec<(&'a Host, Price)> {
    fn offering(node: &impl Labelled) -> [Option<&str>; 3] {
        [label::INSTANCE_TYPE, label::ZONE, label::CAPACITY_TYPE].map(|key| node.label(key))
    }
    let own = hosts.iter().filter(|host| !host.closed && host.label(label::PROVISIONER) == Some(&pool.name));
    let own = own.collect_vec();
    let choices = pool.choices.iter().filter(|_| !own.is_empty());
    let prices: HashMap<_, _> = choices.map(|choice| (offering(choice), choice.price)).collect();
    own.into_iter().filter_map(|host| Some((host, *prices.get(&offering(host))?))).collect()
}

fn workload(host: &Host) -> impl Iterator<Item = &(Shape, u32)> {
    host.pods.iter().filter(|(shape, _)| !shape.is_node_bound() && !SpareRoom::is_placeholder(shape))
}
