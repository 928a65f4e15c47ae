//! How many of its subnet's IPv4 addresses a node takes, for itself and its pods.
//!
//! EC2 launches an instance as long as one address is free, and the VPC CNI then has none to give to pods.

use crate::InstanceType;
use crate::provisioner::Network;

/// The addresses of a /28 prefix.
const PREFIX: u32 = 16;

/// What a node of `instance_type` takes once it runs `pods` pods. The CNI asks for a whole interface or prefix at once.
pub fn taken_by(instance_type: &InstanceType, network: Network, pods: u32) -> u32 {
    match network {
        // With custom networking, pods have subnets of their own.
        Network { reserved_enis: 1.., .. } | Network { overlay: true, .. } => 1,
        Network { prefix_delegation: true, .. } => 1 + pods.max(1).next_multiple_of(PREFIX),
        _ => pods.div_ceil(slots(instance_type)).min(instance_type.enis).max(1) * (slots(instance_type) + 1),
    }
}

/// The most pods that a node of `instance_type` can run with `free` addresses, or `None` if those are no limit.
pub fn pod_limit(instance_type: &InstanceType, network: Network, free: u32) -> Option<u32> {
    match network {
        Network { reserved_enis: 1.., .. } | Network { overlay: true, .. } => (free == 0).then_some(0),
        Network { prefix_delegation: true, .. } => Some(free.saturating_sub(1) / PREFIX * PREFIX),
        _ => {
            let interfaces = free / (slots(instance_type) + 1);
            (interfaces < instance_type.enis.max(1)).then_some(interfaces * slots(instance_type))
        }
    }
}

/// Each interface's first address is its own.
fn slots(instance_type: &InstanceType) -> u32 {
    instance_type.ipv4_per_eni.saturating_sub(1).clamp(1, u16::MAX.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_at_its_pod_limit_takes_no_more_addresses_than_are_free() {
        let m5_large = InstanceType { enis: 3, ipv4_per_eni: 10, ..InstanceType::default() };
        let (plain, prefixes) = (Network::default(), Network { prefix_delegation: true, ..Network::default() });
        assert_eq!([0, 9, 10, 29].map(|pods| taken_by(&m5_large, plain, pods)), [10, 10, 20, 30]);
        assert_eq!([1, 10, 29, 30].map(|free| pod_limit(&m5_large, plain, free)), [Some(0), Some(9), Some(18), None]);
        for network in [plain, prefixes, Network { reserved_enis: 1, ..plain }] {
            for free in 0..100 {
                let pods = pod_limit(&m5_large, network, free).unwrap_or(110);
                assert!(pods == 0 || taken_by(&m5_large, network, pods) <= free, "{network:?} with {free}");
            }
        }
    }
}
