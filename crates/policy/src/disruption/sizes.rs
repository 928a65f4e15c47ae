//! A low estimate of what new nodes for some pods cost, from little more than their sizes.
//! It takes far less time than a plan.

use std::cell::RefCell;
use std::iter::repeat_n;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenon_model::{Pool, Price, Resources, Shape, label};

/// For up to this many pods, every way of dividing them among nodes is tried.
const MAX_DIVIDED: usize = 8;

/// The sizes of node that are on offer.
pub(super) struct NodeSizes {
    /// Each price, with the room that the DaemonSets leave. Each has more of something than any cheaper one.
    cheapest_first: Vec<(Price, Resources)>,
    /// The answers of [`Self::share_of_a_node`] so far.
    shares: RefCell<FxHashMap<Resources, Price>>,
}

impl NodeSizes {
    pub(super) fn new(pools: &[Pool], daemons: &[Shape]) -> Self {
        let offered = pools.iter().flat_map(|pool| {
            let choices = pool.choices.iter().filter(|choice| choice.shortage.is_none());
            choices.map(|choice| {
                let daemons = daemons.iter().filter(|daemon| daemon.may_run_on(choice, &pool.spec.taints));
                (choice.price, daemons.fold(choice.template.allocatable.clone(), |room, it| room - &it.requests))
            })
        });
        let mut cheapest_first = Vec::<(Price, Resources)>::new();
        for (price, room) in offered.dedup().sorted_by_key(|&(price, _)| price) {
            if !cheapest_first.iter().rev().any(|(_, cheaper)| room.fits_in(cheaper)) {
                cheapest_first.push((price, room));
            }
        }
        Self { cheapest_first, shares: RefCell::default() }
    }

    /// The price of the share that `requests` take of the node on which that is cheapest.
    pub(super) fn share_of_a_node(&self, requests: &Resources) -> Price {
        let work_out = |requests: &Resources| {
            let requests = requests.iter().collect_vec();
            let share = |(price, room): &(Price, Resources)| {
                let shares = requests.iter().map(|(resource, units)| *units as f64 / room.get(resource).max(0) as f64);
                price.nanos() as f64 * shares.fold(0.0, f64::max)
            };
            let least = self.cheapest_first.iter().map(share).filter(|nanos| nanos.is_finite()).min_by(f64::total_cmp);
            Price::from_nanos(least.unwrap_or(0.0) as i64)
        };
        *self.shares.borrow_mut().entry(requests.clone()).or_insert_with_key(work_out)
    }

    /// About the least that new nodes for `pods` can cost, unless none would hold them.
    pub(super) fn least_cost(&self, pods: &[&(Shape, u32)]) -> Option<Price> {
        let each = pods.iter().flat_map(|(shape, count)| repeat_n(shape, *count as usize));
        let each = each.take(MAX_DIVIDED + 1).collect_vec();
        if each.len() <= MAX_DIVIDED {
            return self.cheapest_division(&each);
        }
        let requests = pods.iter().map(|(shape, count)| &shape.requests * *count).sum();
        let apart = pods.iter().map(|(shape, count)| self.share_of_a_node(&shape.requests) * *count).sum();
        let shares = self.share_of_a_node(&requests).min(apart);
        let nodes = pods.iter().filter(|(shape, _)| are_kept_apart(shape, shape)).map(|(_, count)| *count).max();
        Some(shares.max(self.cheapest_first.first()?.0 * nodes.unwrap_or(1)))
    }

    /// The least cost of each set of `pods` follows from those of the smaller ones. A set is the bits of its index.
    fn cheapest_division(&self, pods: &[&Shape]) -> Option<Price> {
        // What each set requests, if its pods may share a node.
        let mut totals = vec![Some(Resources::default())];
        for (index, pod) in pods.iter().enumerate() {
            let rivals: usize =
                pods[..index].iter().positions(|other| are_kept_apart(pod, other)).map(|it| 1 << it).sum();
            for set in 0..totals.len() {
                totals.push(totals[set].clone().filter(|_| set & rivals == 0).map(|others| others + &pod.requests));
            }
        }
        let mut cheapest = vec![Some(Price::ZERO)];
        for (set, total) in totals.iter().enumerate().skip(1) {
            let size =
                total.as_ref().and_then(|total| self.cheapest_first.iter().find(|(_, room)| total.fits_in(room)));
            let parts = (1..set).filter(|part| part & set == *part);
            let divided = parts.filter_map(|part| Some(cheapest[part]? + cheapest[set - part]?));
            cheapest.push(divided.chain(size.map(|&(price, _)| price)).min());
        }
        cheapest.pop()?
    }
}

/// Whether a host port or anti-affinity keeps two pods off the same node.
fn are_kept_apart(one: &Shape, other: &Shape) -> bool {
    let repels = |pod: &Shape, other: &Shape| {
        pod.anti_affinity.iter().any(|term| term.key == label::HOSTNAME && term.selector.matches(other))
    };
    one.host_ports.iter().cartesian_product(&other.host_ports).any(|(port, other)| port.conflicts_with(other))
        || repels(one, other)
        || repels(other, one)
}

#[cfg(test)]
mod tests {
    use tenon_model::fixture::{pod, resources};
    use tenon_model::{HostPort, PodSpec};

    use super::*;

    fn least_dollars(pod: &PodSpec, count: u32) -> Option<i64> {
        let sizes = [(3, "cpu=3 pods=99"), (7, "cpu=7 pods=99")];
        let cheapest_first = sizes.map(|(dollars, room)| (Price::saturating(dollars.into()), resources(room))).into();
        let sizes = NodeSizes { cheapest_first, shares: RefCell::default() };
        sizes.least_cost(&[&(pod.clone().into(), count)]).map(|price| price.dollars().round() as i64)
    }

    #[test]
    fn a_few_pods_pay_for_whole_nodes_and_many_for_their_share() {
        let costs = [0, 1, 2, 3, 4, 9].map(|count| least_dollars(&pod("web", "cpu=2"), count));
        assert_eq!(costs, [0, 3, 6, 7, 10, 18].map(Some));
    }

    #[test]
    fn pods_with_the_same_host_port_pay_for_a_node_each() {
        let host_ports = vec![HostPort { port: 80, protocol: "TCP".into(), address: None }];
        let ingress = PodSpec { host_ports, ..pod("ingress", "cpu=1") };
        assert_eq!([2, 9].map(|count| least_dollars(&ingress, count)), [Some(6), Some(27)]);
    }

    #[test]
    fn a_pod_that_fits_no_node_has_no_price() {
        assert_eq!(least_dollars(&pod("web", "cpu=8"), 1), None);
    }
}
