//! Each workload's replicas in each failure domain, against its caps.

use itertools::izip;
use rustc_hash::FxHashMap;
use tenon_model::{Exposure, FailureDomain, ReplicaCap};
use typed_index_collections::TiVec;

use crate::ids::{DomainId, WorkloadId};

/// The domains of one node, in the order of [`FailureDomain::ALL`]. Its replicas are not counted where it has `None`.
pub(crate) type NodeDomains = [Option<DomainId>; 3];

/// The caps of each workload, and how many of its replicas each domain has.
#[derive(Debug)]
pub(crate) struct DomainCaps {
    caps: TiVec<WorkloadId, [ReplicaCap; 3]>,
    counts: FxHashMap<(WorkloadId, FailureDomain, DomainId), u32>,
}

impl DomainCaps {
    /// These caps, and no replicas yet.
    pub(crate) fn new(caps: TiVec<WorkloadId, [ReplicaCap; 3]>) -> Self {
        Self { caps, counts: FxHashMap::default() }
    }

    pub(crate) fn cap(&self, workload: WorkloadId, kind: FailureDomain) -> ReplicaCap {
        self.caps[workload][kind as usize]
    }

    pub(crate) fn add(&mut self, workload: WorkloadId, at: NodeDomains, count: u32) {
        for (kind, domain, _) in self.capped(workload, at) {
            *self.counts.entry((workload, kind, domain)).or_default() += count;
        }
    }

    /// Undoes [`Self::add`].
    pub(crate) fn remove(&mut self, workload: WorkloadId, at: NodeDomains, count: u32) {
        for (kind, domain, _) in self.capped(workload, at) {
            *self.counts.entry((workload, kind, domain)).or_default() -= count;
        }
    }

    /// Those of the domains `at` that have more replicas of `workload` than its cap.
    pub(crate) fn overfull(&self, workload: WorkloadId, at: NodeDomains) -> NodeDomains {
        let mut overfull = NodeDomains::default();
        for (kind, domain, cap) in self.capped(workload, at) {
            overfull[kind as usize] = (self.count(workload, kind, domain) > cap.most).then_some(domain);
        }
        overfull
    }

    /// How many replicas of `workload` can move between two nodes before a domain that they enter is above its cap.
    pub(crate) fn room(&self, workload: WorkloadId, from: NodeDomains, to: NodeDomains) -> u32 {
        let entered = self.capped(workload, to).filter(|&(kind, domain, _)| from[kind as usize] != Some(domain));
        let rooms = entered.map(|(kind, domain, cap)| cap.most.saturating_sub(self.count(workload, kind, domain)));
        rooms.min().unwrap_or(u32::MAX)
    }

    /// How much `count` more replicas of `workload` would add to the exposure.
    pub(crate) fn added_exposure(&self, workload: WorkloadId, at: NodeDomains, count: u32) -> Exposure {
        let added = |(kind, domain, cap): (FailureDomain, DomainId, ReplicaCap)| {
            let present = self.count(workload, kind, domain);
            cap.exposure(kind, present + count) - cap.exposure(kind, present)
        };
        self.capped(workload, at).map(added).sum()
    }

    fn count(&self, workload: WorkloadId, kind: FailureDomain, domain: DomainId) -> u32 {
        self.counts.get(&(workload, kind, domain)).copied().unwrap_or(0)
    }

    /// Those of the domains `at` for which `workload` has a cap.
    fn capped(
        &self,
        workload: WorkloadId,
        at: NodeDomains,
    ) -> impl Iterator<Item = (FailureDomain, DomainId, ReplicaCap)> + use<> {
        izip!(FailureDomain::ALL, at, self.caps[workload])
            .filter_map(|(kind, domain, cap)| Some((kind, domain.filter(|_| cap != ReplicaCap::NONE)?, cap)))
    }
}
