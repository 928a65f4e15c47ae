//! What nodes really offer, where that is less than the estimate.

use itertools::Itertools;
use tenon_model::provisioner::{ObservedAllocatable, ObservedAttachments};
use tenon_model::{Machine, Node, NodeTemplate, Provisioner, ProvisionerStatus, Resource, Resources};

use crate::pass::Pass;

/// What a kubelet reports from its first moment. Devices come later, so tenon waits for those instead.
const REPORTED_AT_ONCE: [Resource; 4] = [Resource::Cpu, Resource::Memory, Resource::EphemeralStorage, Resource::Pods];

/// Records what new nodes offer.
pub(super) fn observe(
    pass @ &Pass { snapshot, .. }: &Pass,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &mut ProvisionerStatus,
) {
    // Other settings or another image may have ended a shortfall, and only a new node can show that.
    let stored = &provisioner.status;
    let edited = stored.conditions.iter().all(|condition| condition.observed_generation != provisioner.generation);
    let reimaged =
        stored.resolved.as_ref().zip(status.resolved.as_ref()).is_some_and(|(old, new)| old.images != new.images);
    if edited || reimaged {
        status.learned.clear();
        status.attachment_limits.clear();
    }
    observe_attachments(pass, machines, provisioner.generation, status);

    // A node counts in the first pass that sees it, since that pass also plans the pods that it cannot take.
    let is_new =
        |it: &&&Machine| it.status.phase.is_starting() && it.spec.provisioner_generation == provisioner.generation;
    for machine in machines.iter().filter(is_new) {
        let node = snapshot.node_of(machine).filter(|node| node.allocatable.get(&Resource::Cpu) > 0);
        let Some((node, expected)) = node.and_then(|node| Some((node, pass.estimate(machine)?))) else { continue };
        let instance_type = expected.offering.instance_type.clone();
        let estimated = reported(&expected.template.allocatable);
        // An in-flight node is counted at the estimate, so a plan that used more would not fit its own reservations.
        let allocatable = least(&estimated, &node.allocatable);
        match status.learned.iter_mut().find(|known| known.instance_type == instance_type) {
            // Nodes of one type differ a little, and a plan has to fit the smallest.
            Some(known) if known.estimated == estimated => known.allocatable = least(&known.allocatable, &allocatable),
            Some(known) => *known = ObservedAllocatable { instance_type, estimated, allocatable },
            None if estimated == allocatable => {}
            None => status.learned.push(ObservedAllocatable { instance_type, estimated, allocatable }),
        }
    }
}

/// Records the attachment limits of the nodes of this `generation`. The EBS driver may report one at any time.
fn observe_attachments(
    pass @ &Pass { snapshot, .. }: &Pass,
    machines: &[&Machine],
    generation: i64,
    status: &mut ProvisionerStatus,
) {
    let current = machines.iter().filter(|machine| machine.spec.provisioner_generation == generation);
    let limits =
        current.filter_map(|&it| Some((snapshot.node_of(it)?.allocatable.get(&Resource::VolumeAttachments), it)));
    let limits = limits.filter(|&(volumes, _)| (1..Node::UNLIMITED).contains(&volumes));
    for (volumes, machine) in limits.unique_by(|&(volumes, machine)| (volumes, &machine.offering().instance_type)) {
        let instance_type = &machine.offering().instance_type;
        let estimated = || Some(pass.estimate(machine)?.template.allocatable.get(&Resource::VolumeAttachments));
        match status.attachment_limits.iter_mut().find(|known| known.instance_type == *instance_type) {
            Some(known) => known.volumes = known.volumes.min(volumes),
            None if Some(volumes) < estimated() => {
                status.attachment_limits.push(ObservedAttachments { instance_type: instance_type.clone(), volumes });
            }
            None => {}
        }
    }
}

/// What pods may really use of `template`, if nodes have shown that to be less than the estimate.
pub(crate) fn corrected_allocatable(status: &ProvisionerStatus, template: &NodeTemplate) -> Option<Resources> {
    let corrected = corrected_by_kubelets(status, template);
    let Some(limit) = status.attachment_limits.iter().find(|it| it.instance_type == template.instance_type.name) else {
        return corrected;
    };
    let mut allocatable = corrected.unwrap_or_else(|| template.allocatable.clone());
    allocatable.set(&Resource::VolumeAttachments, allocatable.get(&Resource::VolumeAttachments).min(limit.volumes));
    Some(allocatable)
}

/// A shortfall also applies to types with the same estimate. Otherwise a pod that just fails to fit would try each
/// family in turn.
fn corrected_by_kubelets(status: &ProvisionerStatus, template: &NodeTemplate) -> Option<Resources> {
    let estimated = (!status.learned.is_empty()).then(|| reported(&template.allocatable))?;
    let alike = || status.learned.iter().filter(|known| known.estimated == estimated);
    let real = match alike().find(|known| known.instance_type == template.instance_type.name) {
        Some(own) => own.allocatable.clone(),
        None => alike().fold(estimated.clone(), |real, known| least(&real, &known.allocatable)),
    };
    (real != estimated).then(|| template.allocatable.clone() - &estimated + &real)
}

fn reported(resources: &Resources) -> Resources {
    least(resources, resources)
}

fn least(one: &Resources, other: &Resources) -> Resources {
    REPORTED_AT_ONCE.iter().map(|resource| (resource.clone(), one.get(resource).min(other.get(resource)))).collect()
}
