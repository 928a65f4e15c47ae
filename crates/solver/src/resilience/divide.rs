//! Dealing the pods of one node out to several, so that each has few of any one workload.

use std::cmp::Reverse;

use itertools::Itertools;
use tenon_model::FailureDomain;

use crate::amounts::Amounts;
use crate::compile::{CompiledProblem, PodGroup};
use crate::counts::add_to;
use crate::ids::{CounterId, OfferId, ShapeId, WorkloadId};
use crate::replicas::{DomainCaps, ReplicaLayout};

/// The pods for one node.
#[derive(Clone)]
pub(super) struct NodePart {
    pub(super) pods: Vec<(ShapeId, u32)>,
    pub(super) requests: Amounts,
    /// The sum of their sizes.
    load: f64,
}

/// Which of a node's pods a division leaves for one further node.
#[derive(Clone, Copy)]
pub(super) enum Overflow<'a> {
    /// None.
    Nothing,
    /// Those that do not fit in this room.
    BeyondRoom(&'a Amounts),
    /// The replicas that would be above their cap for a node.
    BeyondCaps(&'a DomainCaps),
}

/// Pods of one shape.
struct DealtPods<'a> {
    shape: ShapeId,
    count: u32,
    workload: WorkloadId,
    requests: &'a Amounts,
    /// The largest share that one takes of what all the node's pods request.
    size: f64,
}

/// The pods of one node, ready to be divided.
pub(super) struct NodeDivider<'a> {
    /// Those that affinity keeps on one node.
    together: NodePart,
    /// The others, the largest first.
    free: Vec<DealtPods<'a>>,
}

impl<'a> NodeDivider<'a> {
    pub(super) fn new(
        compiled: &'a CompiledProblem,
        layout: &ReplicaLayout,
        offer: OfferId,
        pods: &[(ShapeId, u32)],
    ) -> Self {
        let group = |shape: ShapeId| &compiled.groups[layout.shapes[shape].group];
        // A DaemonSet's pod will be on every one of the nodes.
        let of_daemons = &compiled.topologies[compiled.topology_of(offer)].daemon_counters;
        let rules = pods.iter().flat_map(|&(shape, _)| &group(shape).inter_pod.rules);
        let shared = rules.filter(|rule| rule.is_same_node_affinity() && !of_daemons.contains(&rule.counter));
        let shared: Vec<CounterId> = shared.map(|rule| rule.counter).collect();
        let is_bound = |group: &PodGroup| group.inter_pod.counters().any(|counter| shared.contains(&counter));

        let total = layout.requests(compiled, pods);
        let mut divider = Self { together: NodePart::empty(total.len()), free: Vec::new() };
        for &(shape, count) in pods {
            let (requests, workload) = (&group(shape).requests, layout.shapes[shape].workload);
            let dealt = DealtPods { shape, count, workload, requests, size: requests.share_of(&total) };
            if is_bound(group(shape)) { divider.together.add(&dealt, count) } else { divider.free.push(dealt) }
        }
        divider.free.sort_by_key(|pods| (Reverse(pods.size.to_bits()), pods.workload));
        divider
    }

    /// The pods for each of up to `nodes` nodes, and for one more if any are left over.
    pub(super) fn divide(&self, nodes: usize, overflow: Overflow) -> Vec<NodePart> {
        let mut parts = vec![NodePart::empty(self.together.requests.len()); nodes + 1];
        parts[0] = self.together.clone();
        for alike in self.free.chunk_by(|a, b| a.workload == b.workload) {
            let mut replicas = vec![0; nodes + 1];
            for pods in alike.iter().flat_map(|pods| std::iter::repeat_n(pods, pods.count as usize)) {
                let accepts = |&part: &usize| match overflow {
                    Overflow::Nothing => true,
                    Overflow::BeyondRoom(room) => parts[part].has_room(pods.requests, room),
                    Overflow::BeyondCaps(caps) => replicas[part] < caps.cap(pods.workload, FailureDomain::Node).most,
                };
                let emptiest = (0..nodes).filter(accepts).min_by_key(|&it| (replicas[it], parts[it].load.to_bits()));
                let part = emptiest.unwrap_or(nodes);
                replicas[part] += 1;
                parts[part].add(pods, 1);
            }
        }
        parts.into_iter().filter(|part| !part.pods.is_empty()).collect_vec()
    }
}

impl NodePart {
    fn empty(resources: usize) -> Self {
        Self { pods: Vec::new(), requests: Amounts::zero(resources), load: 0.0 }
    }

    fn add(&mut self, pods: &DealtPods, count: u32) {
        add_to(&mut self.pods, pods.shape, count);
        self.requests.add(pods.requests, count);
        self.load += pods.size * f64::from(count);
    }

    fn has_room(&self, requests: &Amounts, room: &Amounts) -> bool {
        self.requests.iter().zip(requests.iter()).zip(room.iter()).all(|((used, more), room)| used + more <= *room)
    }
}
