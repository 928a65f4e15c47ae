//! What nodes have taught: what they really offer, and which pods they turned out not to take.

use jiff::Timestamp;
use tenon_model::provisioner::{FailedPlacement, ObservedAllocatable};
use tenon_model::{Machine, NodeTemplate, Provisioner, ProvisionerStatus, Resource, Resources, Shape, Snapshot};

use super::backoff::MEMORY;
use crate::{Agenda, hosts};

/// After this many scale-ups whose nodes could not take a shape, no more are made for it.
const MAX_MISSES: usize = 2;
/// What a kubelet reports from its first moment. Devices come later, and are waited for instead.
const LEARNABLE: [Resource; 4] = [Resource::Cpu, Resource::Memory, Resource::EphemeralStorage, Resource::Pods];

/// Takes in what new nodes offer, and forgets misses that are out of date.
pub(super) fn learn(
    snapshot: &Snapshot,
    provisioner: &Provisioner,
    machines: &[&Machine],
    status: &mut ProvisionerStatus,
    agenda: &mut Agenda,
) {
    status.misses.retain(|miss| miss.generation == provisioner.generation && !agenda.is_due(miss.at + MEMORY));

    // Other settings or another image may have cured a shortfall, and only a new node can tell.
    let stored = &provisioner.status;
    let edited = stored.conditions.iter().all(|condition| condition.observed_generation != provisioner.generation);
    let reimaged =
        stored.resolved.as_ref().zip(status.resolved.as_ref()).is_some_and(|(old, new)| old.images != new.images);
    if edited || reimaged {
        status.learned.clear();
    }

    // A node teaches in the very pass that first sees it, since that pass also plans the pods that it cannot take.
    for machine in machines
        .iter()
        .filter(|it| it.status.phase.is_arriving() && it.spec.provisioner_generation == provisioner.generation)
    {
        let (Some(node), Some(choice)) = (snapshot.node_of(machine), hosts::expected(snapshot, machine)) else {
            continue;
        };
        if node.allocatable.get(&Resource::Cpu) == 0 {
            continue;
        }
        let instance_type = choice.offering.instance_type;
        let estimated = learnable(&choice.template.allocatable);
        // A launch in flight is counted at the estimate, so a plan that used more would find its own seats too small.
        let allocatable = least(&estimated, &node.allocatable);
        match status.learned.iter_mut().find(|lesson| lesson.instance_type == instance_type) {
            // Nodes of one type differ a little, and a plan has to fit the least of them.
            Some(lesson) if lesson.estimated == estimated => {
                lesson.allocatable = least(&lesson.allocatable, &allocatable);
            }
            Some(lesson) => *lesson = ObservedAllocatable { instance_type, estimated, allocatable },
            None if estimated == allocatable => {}
            None => status.learned.push(ObservedAllocatable { instance_type, estimated, allocatable }),
        }
    }
}

/// What pods may really use of `template`, if nodes have shown that to be less than the estimate.
///
/// A shortfall also holds for types with the same estimate, or a pod that just misses would try each family in turn.
pub(crate) fn corrected(status: &ProvisionerStatus, template: &NodeTemplate) -> Option<Resources> {
    let estimated = (!status.learned.is_empty()).then(|| learnable(&template.allocatable))?;
    let alike = || status.learned.iter().filter(|lesson| lesson.estimated == estimated);
    let real = match alike().find(|lesson| lesson.instance_type == template.instance_type.name) {
        Some(own) => own.allocatable.clone(),
        None => alike().fold(estimated.clone(), |real, lesson| least(&real, &lesson.allocatable)),
    };
    (real != estimated).then(|| template.allocatable.clone() - &estimated + &real)
}

/// Notes that `machine`'s node could not take `shape`, which it was bought for. The nodes of one scale-up count once.
pub(crate) fn record_miss(status: &mut ProvisionerStatus, machine: &Machine, shape: &Shape, why: &str, now: Timestamp) {
    let miss = FailedPlacement {
        workload: shape.workload.to_string().into(),
        digest: shape.digest().clone(),
        machines: vec![machine.name().clone()],
        message: why.into(),
        at: now,
        generation: machine.spec.provisioner_generation,
    };
    match status.misses.iter_mut().find(|known| known.digest == miss.digest) {
        Some(known) if machine.spec.decided_at < known.at || known.machines.contains(machine.name()) => {}
        Some(known) => {
            *known = FailedPlacement { machines: [known.machines.clone(), miss.machines.clone()].concat(), ..miss }
        }
        None => status.misses.push(miss),
    }
}

/// Why nothing more is bought for `shape`, if this Provisioner's nodes have missed it too often.
pub(crate) fn give_up_reason(status: &ProvisionerStatus, shape: &Shape) -> Option<String> {
    let miss = status.misses.iter().find(|miss| miss.digest == *shape.digest() && miss.machines.len() >= MAX_MISSES)?;
    Some(format!(
        "{} nodes were bought for it and could not take it ({}); no more are bought until the pod or the Provisioner changes, or until {:.0}",
        miss.machines.len(),
        miss.message,
        miss.at + MEMORY
    ))
}

fn learnable(resources: &Resources) -> Resources {
    LEARNABLE.iter().map(|resource| (resource.clone(), resources.get(resource))).collect()
}

fn least(one: &Resources, other: &Resources) -> Resources {
    LEARNABLE.iter().map(|resource| (resource.clone(), one.get(resource).min(other.get(resource)))).collect()
}
