//! How much of its premium a Provisioner has left.
//!
//! The premium is reckoned on all of its nodes, against the cheapest layout of their pods. So a small service in a
//! large cluster can have nodes of its own, and consolidation knows when replicas are kept apart at too high a price.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use tenon_model::provisioner::Limits;
use tenon_model::{Bill, Choice, Host, Labelled, Pool, Price, Shape, label};
use tenon_solver::{Effort, Problem, solve};

/// Of a Provisioner with more pods than this, only a sample of the nodes is planned again.
const MAX_PODS: usize = 2000;

/// What the `hosts` of `pool` may cost with its premium, less what they do cost. It can be below zero.
///
/// `further` has the pods that count besides theirs, such as those that stand for its `spareRoom`. `bill` includes
/// the hosts.
pub(crate) fn unused(pool: &Pool, hosts: &[Host], daemons: &[Shape], further: &[(Shape, u32)], bill: &Bill) -> Price {
    let priced = priced_hosts(pool, hosts);
    let pods = priced.iter().flat_map(|(host, _)| workload(host)).map(|(_, count)| *count as usize).sum::<usize>();
    let stride = pods.div_ceil(MAX_PODS).max(1);
    let sample = priced.iter().step_by(stride).collect_vec();
    if sample.is_empty() {
        return Price::ZERO;
    }

    let mut demand = BTreeMap::<_, u32>::new();
    let further = further.iter().map(|(shape, count)| (shape.clone(), count / stride as u32)).collect_vec();
    for (shape, count) in sample.iter().flat_map(|(host, _)| workload(host)).chain(&further) {
        *demand.entry(shape.clone()).or_default() += count;
    }
    let mut pools = [pool.clone()];
    pools[0].spec.limits = Limits::default();
    pools[0].vacate_reservations(sample.iter().map(|&&(host, _)| host));
    let demand = demand.into_iter().collect_vec();
    let mut of_others = bill.clone();
    priced.iter().for_each(|(_, choice)| of_others.remove_choice(choice, &pool.spec));
    let share = of_others.part_of_unused(stride as u32);
    let problem = Problem { demand: &demand, hosts: &[], pools: &pools, daemons, bill: &share, effort: Effort::Fast };
    let cheapest = solve(&problem);
    let premiums = cheapest.nodes.iter().map(|node| {
        pool.spec.resilience.with_premium(node.price, pool.choices[node.choice].offering.capacity_type) - node.price
    });
    let allowed = cheapest.added_bill(&problem) + premiums.sum();
    let prices: Price = sample.iter().map(|(host, choice)| choice.price_at(host.requested_cpu())).sum();
    (allowed - prices) * stride as u32 + (bill.covered() - of_others.covered())
}

/// The hosts that are there to stay, with what each is. Those that `pool` would no longer launch are left out.
fn priced_hosts<'a>(pool: &'a Pool, hosts: &'a [Host]) -> Vec<(&'a Host, &'a Choice)> {
    fn offering(node: &impl Labelled) -> [Option<&str>; 3] {
        [label::INSTANCE_TYPE, label::ZONE, label::CAPACITY_TYPE].map(|key| node.label(key))
    }
    let open = hosts.iter().filter(|host| !host.closed).collect_vec();
    let choices: HashMap<_, _> =
        pool.choices.iter().filter(|_| !open.is_empty()).map(|it| (offering(it), it)).collect();
    open.into_iter().filter_map(|host| Some((host, *choices.get(&offering(host))?))).collect()
}

fn workload(host: &Host) -> impl Iterator<Item = &(Shape, u32)> {
    host.pods.iter().filter(|(shape, _)| !shape.is_node_bound() && !shape.is_headroom())
}
