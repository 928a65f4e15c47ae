//! The addresses that each subnet has left.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::{Resolved, Subnet};
use tenon_model::{Host, Machine, Name, Phase, Resource, addresses};

use crate::pass::Pass;

/// How long after its launch a node has taken its pods' addresses, so that EC2's count includes them.
const TAKEN_AFTER: SignedDuration = SignedDuration::from_mins(3);

/// By subnet, EC2's last count of its free addresses, less what newer nodes and launches in flight take.
#[derive(Debug, Default)]
pub(crate) struct FreeAddresses<'a>(BTreeMap<&'a str, u32>);

impl<'a> FreeAddresses<'a> {
    pub(super) fn new(pass: &Pass<'a>) -> Self {
        let mut counts = BTreeMap::<&str, (Timestamp, u32)>::new();
        for resolution in pass.snapshot.cloud.resolutions.values().sorted_by_key(|it| it.at) {
            let subnets = resolution.result.iter().flat_map(|resolved| &resolved.subnets);
            counts.extend(subnets.map(|subnet| (subnet.id.as_str(), (resolution.at, subnet.free_addresses))));
        }
        for machine in pass.all_machines().filter(|machine| machine.status.phase != Phase::Gone) {
            let launched_at = machine.status.instance.as_ref().map_or(pass.now, |instance| instance.launched_at);
            if let Some((counted_at, free)) = subnet_of(machine).and_then(|subnet| counts.get_mut(subnet))
                && *counted_at < launched_at + TAKEN_AFTER
            {
                *free = free.saturating_sub(taken_by(pass, machine).unwrap_or(1));
            }
        }
        for full in pass.state.unavailable.subnets.values().filter(|it| !pass.is_due(it.until)) {
            counts.remove(full.subnet.as_str());
        }
        Self(counts.into_iter().map(|(subnet, (_, free))| (subnet, free)).collect())
    }

    /// The subnet of `zone` that has the most addresses left, and their number.
    pub(crate) fn best<'r>(&self, resolved: &'r Resolved, zone: &str) -> Option<(&'r Subnet, u32)> {
        let in_zone = resolved.subnets.iter().filter(|subnet| subnet.zone == zone);
        in_zone.map(|subnet| (subnet, self.0.get(subnet.id.as_str()).copied().unwrap_or(0))).max_by_key(|it| it.1)
    }

    /// Leaves the node that `machine` will become only the pod slots that its subnet has addresses for.
    pub(crate) fn limit_pods(&self, pass: &Pass, machine: &Machine, host: &mut Host) {
        let limit = || {
            let instance_type = pass.snapshot.catalog.as_ref()?.instance_type(&machine.offering().instance_type)?;
            let free = self.0.get(subnet_of(machine)?)? + taken_by(pass, machine)?;
            addresses::pod_limit(instance_type, machine.spec.launch.node.aws.network, free)
        };
        let slots = host.allocatable.get(&Resource::Pods);
        host.allocatable.set(&Resource::Pods, limit().map_or(slots, |pods| slots.min(pods.into())));
    }
}

/// The subnet that it is in, or is planned for.
fn subnet_of(machine: &Machine) -> Option<&str> {
    let planned = || machine.spec.launch.overrides.first().map(|planned| &planned.subnet);
    machine.status.instance.as_ref().map(|instance| &instance.subnet).or_else(planned).map(Name::as_str)
}

fn taken_by(&Pass { snapshot, .. }: &Pass, machine: &Machine) -> Option<u32> {
    let instance_type = snapshot.catalog.as_ref()?.instance_type(&machine.offering().instance_type)?;
    let planned: u32 = machine.status.reservations.iter().map(|reservation| reservation.count).sum();
    let running = machine.status.node.as_ref().map_or(0, |node| snapshot.pods.on(node).count() as u32);
    Some(addresses::taken_by(instance_type, machine.spec.launch.node.aws.network, planned.max(running)))
}
