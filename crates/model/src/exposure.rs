//! How much of a workload one failure would take down.

use std::collections::BTreeMap;

use derive_more::{Add, Sub, Sum};

use crate::{CapacityType, Labelled, label};

/// Nodes that fail together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureDomain {
    /// One node.
    Node,
    /// The spot nodes of one instance type in one zone.
    SpotPool,
    /// The nodes of one zone.
    Zone,
}

impl FailureDomain {
    /// Each kind, in the order of the arrays that have an entry for each.
    pub const ALL: [Self; 3] = [Self::Node, Self::SpotPool, Self::Zone];
}

/// A spot pool, as an instance type and a zone.
pub type SpotPool<'a> = (&'a str, &'a str);

/// The spot pool of `node`, if it is a spot node.
pub fn spot_pool(node: &impl Labelled) -> Option<SpotPool<'_>> {
    node.label(label::CAPACITY_TYPE).filter(|&kind| kind == <&str>::from(CapacityType::Spot))?;
    node.label(label::INSTANCE_TYPE).zip(node.label(label::ZONE))
}

/// How badly replicas exceed their caps. Less is better, and the first field counts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Add, Sub, Sum)]
pub struct Exposure {
    /// How often one node or one spot pool has all the replicas of a workload.
    pub whole: u32,
    /// The sum, over workloads and domains, of the share of the replicas that is above the cap, in millionths.
    pub excess: u64,
}

impl Exposure {
    /// Every cap is kept.
    pub const NONE: Self = Self { whole: 0, excess: 0 };
}

/// The most replicas of one workload that each domain of one kind should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicaCap {
    /// How many the workload has in all.
    pub replicas: u32,
    /// The cap.
    pub most: u32,
}

impl ReplicaCap {
    /// No cap.
    pub const NONE: Self = Self { replicas: u32::MAX, most: u32::MAX };

    /// The exposure of having `count` replicas in one `domain`.
    pub fn exposure(self, domain: FailureDomain, count: u32) -> Exposure {
        Exposure {
            whole: u32::from(count >= self.replicas && domain != FailureDomain::Zone),
            excess: u64::from(count.saturating_sub(self.most)) * (1_000_000 / u64::from(self.replicas)).max(1),
        }
    }
}

/// How many replicas of one workload each failure domain has.
#[derive(Clone, Debug, Default)]
pub struct ReplicaCounts<'a> {
    by_node: Vec<u32>,
    by_spot_pool: BTreeMap<SpotPool<'a>, u32>,
    by_zone: BTreeMap<&'a str, u32>,
}

impl<'a> ReplicaCounts<'a> {
    /// Counts all the replicas on one more node.
    pub fn add_node(&mut self, node: &'a impl Labelled, replicas: u32) {
        self.by_node.push(replicas);
        if let Some(pool) = spot_pool(node) {
            *self.by_spot_pool.entry(pool).or_default() += replicas;
        }
        if let Some(zone) = node.label(label::ZONE) {
            *self.by_zone.entry(zone).or_default() += replicas;
        }
    }

    /// How many there are.
    pub fn replicas(&self) -> u32 {
        self.by_node.iter().sum()
    }

    /// The most that one domain of this kind has.
    pub fn most_in(&self, domain: FailureDomain) -> u32 {
        self.counts(domain).into_iter().max().unwrap_or(0)
    }

    pub(crate) fn counts(&self, domain: FailureDomain) -> Vec<u32> {
        match domain {
            FailureDomain::Node => self.by_node.clone(),
            FailureDomain::SpotPool => self.by_spot_pool.values().copied().collect(),
            FailureDomain::Zone => self.by_zone.values().copied().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provisioner::Resilience;
    use crate::{Labels, fixture};

    fn exposure(nodes: &[(&str, &str, u32)]) -> Exposure {
        let labels = |capacity_type: &str, zone: &str| -> Labels {
            let (kind, size) = (label::CAPACITY_TYPE, label::INSTANCE_TYPE);
            fixture::labels(&format!("{kind}={capacity_type} {}={zone} {size}=m5.large", label::ZONE))
        };
        let nodes: Vec<_> = nodes.iter().map(|&(kind, zone, replicas)| (labels(kind, zone), replicas)).collect();
        let mut counts = ReplicaCounts::default();
        for (node, replicas) in &nodes {
            counts.add_node(node, *replicas);
        }
        Resilience::default().exposure(&counts)
    }

    #[test]
    fn losing_a_whole_workload_is_worse_than_any_excess() {
        let whole = exposure(&[("on-demand", "a", 2)]);
        let lopsided = exposure(&[("on-demand", "a", 99), ("on-demand", "a", 1)]);
        assert!(whole.excess < lopsided.excess && whole > lopsided && lopsided > Exposure::NONE);
    }

    #[test]
    fn spot_nodes_of_one_type_fail_together_only_within_a_zone() {
        assert_eq!(exposure(&[("spot", "a", 1), ("spot", "a", 1)]).whole, 1);
        assert_eq!(exposure(&[("spot", "a", 1), ("spot", "b", 1)]), Exposure::NONE);
        assert_eq!(exposure(&[("on-demand", "a", 1), ("on-demand", "a", 1)]), Exposure::NONE);
    }
}
