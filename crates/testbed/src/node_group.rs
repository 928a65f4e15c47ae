//! Instances that tenon does not manage.

use tenon_model::{CapacityType, LaunchRequest, NodeSettings, Override};
use tenon_sim::cloud::SimCloud;

/// Starts an instance of the catalog's first type in the zone with this index, as a managed node group would.
pub fn start_unmanaged_instance(cloud: &SimCloud, zone: usize, security_group: &str) {
    start_foreign_instance(
        cloud,
        zone,
        NodeSettings { security_groups: vec![security_group.into()], ..NodeSettings::default() },
    );
}

/// The same, with any settings for its `node`.
pub fn start_foreign_instance(cloud: &SimCloud, zone: usize, node: NodeSettings) {
    let region = cloud.region();
    let (subnet, instance_type) = (region.subnets().remove(zone), region.catalog().instance_types[0].name.clone());
    let (now, image) = (region.now(), "ami-0".into());
    drop(region);
    let only = Override { instance_type, zone: subnet.zone, subnet: subnet.id, image, ..Override::default() };
    let request = LaunchRequest {
        token: "node-group".into(),
        count: 1,
        provisioner: "node-group".into(),
        capacity_type: CapacityType::OnDemand,
        overrides: vec![only],
        node,
    };
    cloud.start_instance("node-group", &request, now).expect("the region sells it");
}
