//! What pods may use of an instance, before any node has said so.

use std::collections::BTreeMap;

use crate::provisioner::{ImageFamily, Kubelet, Threshold};
use crate::{InstanceType, Labelled, Name, ProvisionerSpec, Quantity, Resource, Resources};

const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;

/// What pods may use of `instance_type` under `spec`.
///
/// The catalog's figure holds for the default settings, so it is moved by as much as the settings move the formula.
pub fn estimate(instance_type: &InstanceType, spec: &ProvisionerSpec) -> Resources {
    let shift = formula(instance_type, spec) - &formula(instance_type, &ProvisionerSpec::default());
    let huge_pages: i64 =
        spec.resources.extended().filter(|(resource, _)| resource.is_huge_pages()).map(|(_, bytes)| bytes).sum();
    let all = instance_type.allocatable.clone() + &shift + &spec.resources;
    let all = all - &Resources::default().with(&Resource::Memory, huge_pages);
    all.with(&Resource::VolumeAttachments, volume_attachments(instance_type, spec))
        .iter()
        .filter(|&(_, units)| units > 0)
        .collect()
}

/// The CPU, memory, disk and pod slots that the kubelet leaves to pods, from the hardware alone.
pub fn formula(instance_type: &InstanceType, spec: &ProvisionerSpec) -> Resources {
    let kubelet = &spec.kubelet;
    let pods = max_pods(instance_type, spec).unwrap_or_else(|| eni_pods(instance_type));
    // AL2023 reserves memory by the interfaces' pod count whatever maxPods says.
    let reserving_pods =
        if spec.aws.image_family == ImageFamily::Bottlerocket { pods } else { eni_pods(instance_type) };

    let advertised = i64::from(instance_type.memory_mib) - if instance_type.is_arm() { 64 } else { 0 };
    let memory = (advertised - (advertised * 75 + 999) / 1000) * MIB;
    let disk = spec.aws.data_volume_size().to_whole().saturating_add(GIB - 1) / GIB * GIB;
    let cpu = i64::from(instance_type.vcpus) * 1000;

    let left = |resource: Resource, capacity: i64, default_reserve: i64, threshold: i64| {
        let kube = kubelet.kube_reserved.get(resource.name()).map_or(default_reserve, |&own| resource.units(own));
        let system = kubelet.system_reserved.get(resource.name()).map_or(0, |&own| resource.units(own));
        (resource, capacity.saturating_sub(kube).saturating_sub(system).saturating_sub(threshold))
    };
    let threshold =
        |signal, capacity, default| kubelet.eviction_hard.get(signal).map_or(default, |own| own.of(capacity));
    let memory_reserve = (255 + 11 * i64::from(reserving_pods)) * MIB;
    Resources::from_iter([
        left(Resource::Cpu, cpu, cpu_reserve(cpu), 0),
        left(Resource::Memory, memory, memory_reserve, threshold("memory.available", memory, 100 * MIB)),
        left(Resource::EphemeralStorage, disk, 1024 * MIB, threshold("nodefs.available", disk, disk / 10)),
        (Resource::Pods, pods.into()),
    ])
}

/// The kubelet's `maxPods`, unless it is the count that the image works out by itself.
pub fn max_pods(_instance_type: &InstanceType, spec: &ProvisionerSpec) -> Option<u32> {
    spec.kubelet.max_pods
}

/// The kubelet's hard eviction thresholds by signal: the user's, and the images' own for the rest.
pub fn eviction_thresholds(kubelet: &Kubelet) -> BTreeMap<Name, Threshold> {
    let usual = [
        ("memory.available".into(), Threshold::Amount(Quantity::whole(100 * MIB))),
        ("nodefs.available".into(), Threshold::Percent(Quantity::whole(10))),
        ("nodefs.inodesFree".into(), Threshold::Percent(Quantity::whole(5))),
    ];
    usual.into_iter().chain(kubelet.eviction_hard.clone()).collect()
}

/// The pods that the VPC CNI has addresses for by default, and the two on the host's network.
fn eni_pods(instance_type: &InstanceType) -> u32 {
    instance_type.enis.saturating_mul(instance_type.ipv4_per_eni.saturating_sub(1)).saturating_add(2)
}

/// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest, in millicores.
fn cpu_reserve(cpu: i64) -> i64 {
    let band = |from: i64, to: i64, basis_points: i64| (cpu.min(to) - from).max(0) * basis_points / 10_000;
    band(0, 1000, 600) + band(1000, 2000, 100) + band(2000, 4000, 50) + band(4000, i64::MAX, 25)
}

/// The slots for EBS volumes that the root volume and the network interfaces leave.
fn volume_attachments(instance_type: &InstanceType, spec: &ProvisionerSpec) -> i64 {
    let xen = instance_type.labels.label("karpenter.k8s.aws/instance-hypervisor") == Some("xen");
    let slots = instance_type.ebs_attachments.map_or(if xen { 40 } else { 27 }, i64::from);
    slots - 1 - spec.aws.block_devices.len() as i64
}
