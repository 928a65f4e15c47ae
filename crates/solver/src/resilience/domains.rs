//! The failure domains of hosts and offers, and the caps of the workloads that get new nodes.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tenon_model::provisioner::Resilience;
use tenon_model::{FailureDomain, Labelled, Shape, SpotPool, label, spot_pool};
use typed_index_collections::{TiVec, ti_vec};

use crate::compile::CompiledProblem;
use crate::ids::{DomainId, NodeId, OfferId, WorkloadId};
use crate::interner::Interner;
use crate::partial_plan::PartialPlan;
use crate::replicas::{DomainCaps, NodeDomains, ReplicaLayout};

/// Numbers the spot pools and zones as they come up. Few of a catalog's thousands do.
pub(super) struct FailureDomains<'a> {
    compiled: &'a CompiledProblem<'a>,
    spot_pools: RefCell<Interner<DomainId, SpotPool<'a>>>,
    zones: RefCell<Interner<DomainId, &'a str>>,
}

impl<'a> FailureDomains<'a> {
    pub(super) fn new(compiled: &'a CompiledProblem<'a>) -> Self {
        Self { compiled, spot_pools: RefCell::default(), zones: RefCell::default() }
    }

    /// The domains that a node of `offer` shares with other nodes.
    pub(super) fn of_offer(&self, offer: OfferId) -> NodeDomains {
        self.shared_by(self.compiled.choice(offer))
    }

    /// The caps, with the running replicas and those of `layout` counted, and the domains of each node.
    pub(super) fn caps(
        &self,
        partial: &PartialPlan,
        layout: &ReplicaLayout,
    ) -> (DomainCaps, TiVec<NodeId, NodeDomains>) {
        let hosts = self.compiled.problem.hosts;
        let of_new = partial.new_nodes().map(|(node, offer)| {
            let [_, spot_pool, zone] = self.of_offer(offer);
            [Some(usize::from(node).into()), spot_pool, zone]
        });
        let domains: TiVec<NodeId, _> = hosts.iter().map(|host| self.shared_by(host)).chain(of_new).collect();

        let ids: FxHashMap<_, _> = layout.shapes.iter().map(|it| (&it.shape.workload, it.workload)).collect();
        let (mut running, mut replicas) = (Vec::new(), layout.replicas.clone());
        // A shape is much quicker to hash than a workload's name.
        let mut by_shape = FxHashMap::default();
        let mut id_of = |shape| *by_shape.entry(shape).or_insert_with_key(|it: &&Shape| ids.get(&it.workload).copied());
        for (host, &at) in hosts.iter().zip(&domains) {
            for (workload, count) in host.pods.iter().filter_map(|(it, count)| Some((id_of(it)?, *count))) {
                running.push((workload, at, count));
                replicas[workload] += count;
            }
        }
        let caps = self.settings(partial, layout).into_iter().zip(replicas);
        let mut caps =
            DomainCaps::new(caps.map(|(it, all)| FailureDomain::ALL.map(|kind| it.cap(kind, all))).collect());
        for (workload, at, count) in running {
            caps.add(workload, at, count);
        }
        layout.count_in(&mut caps, &domains);
        (caps, domains)
    }

    /// For each workload, the lowest shares of the pools that launch nodes for its replicas.
    fn settings(&self, partial: &PartialPlan, layout: &ReplicaLayout) -> TiVec<WorkloadId, Resilience> {
        let mut settings: TiVec<WorkloadId, _> = ti_vec![Resilience::NONE; layout.replicas.len()];
        for (node, offer) in partial.new_nodes() {
            let own = &self.compiled.problem.pools[self.compiled.offers[offer].pool].spec.resilience;
            let shapes = layout.nodes[node].iter().map(|&(shape, _)| &layout.shapes[shape]);
            for pending in shapes.filter(|pending| pending.shape.is_replica()) {
                let lowest = &mut settings[pending.workload];
                lowest.max_node_share = lowest.max_node_share.min(own.max_node_share);
                lowest.max_spot_pool_share = lowest.max_spot_pool_share.min(own.max_spot_pool_share);
                lowest.max_zone_share = lowest.max_zone_share.min(own.max_zone_share);
            }
        }
        settings
    }

    fn shared_by(&self, node: &'a impl Labelled) -> NodeDomains {
        let spot_pool = spot_pool(node).map(|pool| self.spot_pools.borrow_mut().intern(pool));
        [None, spot_pool, node.label(label::ZONE).map(|zone| self.zones.borrow_mut().intern(zone))]
    }
}
