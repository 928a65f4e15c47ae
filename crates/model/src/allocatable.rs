//! What pods may use of an instance, before any node has said so.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::provisioner::{Aws, ImageFamily, KubeletSettings, Network, Threshold, VolumeType};
use crate::{InstanceType, Name, ProvisionerSpec, Quantity, Resource, Resources};

const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;
/// What a pod with security groups of its own requests.
const POD_ENI: &str = "vpc.amazonaws.com/pod-eni";
/// A Nitro type with fewer attachments than this shares them between its volumes and its network interfaces.
const LEAST_DEDICATED_ATTACHMENTS: u32 = 32;

/// What pods may use of `instance_type` under `spec`.
///
/// The catalog's figure holds for the default settings, so it is moved by as much as the settings move the formula.
pub fn estimate(instance_type: &InstanceType, spec: &ProvisionerSpec) -> Resources {
    static DEFAULT: LazyLock<ProvisionerSpec> = LazyLock::new(ProvisionerSpec::default);
    let shift = formula(instance_type, spec) - &formula(instance_type, &DEFAULT);
    let added = spec.added_resources(instance_type);
    let huge_pages = added.extended().filter(|(resource, _)| resource.is_huge_pages());
    let huge_pages = huge_pages.map(|(_, bytes)| bytes).fold(0, i64::saturating_add);
    let mut all = instance_type.allocatable.clone() + &shift + &added;
    all -= &Resources::default().with(&Resource::Memory, huge_pages);
    all.set(&Resource::VolumeAttachments, volume_attachments(instance_type, spec));
    // A figure of the user's or the catalog's own covers the types that these rules do not.
    for (device, count) in devices(instance_type, &spec.aws).into_iter().filter(|&(_, count)| count > 0) {
        if all.get(&Resource::named(device)) == 0 {
            all.set(&Resource::named(device), count.into());
        }
    }
    // The pod count is not estimated but told to the kubelet.
    if let Some(pods) = max_pods(instance_type, spec) {
        all.set(&Resource::Pods, pods.into());
    }
    all.iter().filter(|&(_, units)| units > 0).collect()
}

/// The CPU, memory, disk and pod slots that the kubelet leaves to pods, from the hardware alone.
pub fn formula(instance_type: &InstanceType, spec: &ProvisionerSpec) -> Resources {
    let kubelet = &spec.kubelet;
    let default_pods = addressable_pods(instance_type, Network::default());
    let pods = max_pods(instance_type, spec).unwrap_or(default_pods);
    // AL2023 reserves memory by the interfaces' pod count whatever maxPods says.
    let reserving_pods = if spec.aws.image_family == ImageFamily::Bottlerocket { pods } else { default_pods };

    // Firmware and the kernel take about 7.5% of what is advertised, and Graviton 64 MiB more.
    let advertised = i64::from(instance_type.memory_mib) - if instance_type.is_arm() { 64 } else { 0 };
    let memory = (advertised - (advertised * 75 + 999) / 1000) * MIB;
    let disk = disk_size(instance_type, &spec.aws);
    let cpu = i64::from(instance_type.vcpus) * 1000;

    let left = |resource: Resource, capacity: i64, default_reserve: i64, threshold: i64| {
        let kube = kubelet.kube_reserved.get(resource.name()).map_or(default_reserve, |&own| resource.units(own));
        let system = kubelet.system_reserved.get(resource.name()).map_or(0, |&own| resource.units(own));
        (resource, capacity.saturating_sub(kube).saturating_sub(system).saturating_sub(threshold))
    };
    let thresholds = eviction_thresholds(kubelet);
    let memory_reserve = (255 + 11 * i64::from(reserving_pods)).saturating_mul(MIB);
    Resources::from_iter([
        left(Resource::Cpu, cpu, cpu_reserve(cpu), 0),
        left(Resource::Memory, memory, memory_reserve, thresholds["memory.available"].of(memory)),
        left(Resource::EphemeralStorage, disk, GIB, thresholds["nodefs.available"].of(disk)),
        (Resource::Pods, pods.into()),
    ])
}

/// The kubelet's `maxPods`, unless it is the count that the image works out by itself.
pub fn max_pods(instance_type: &InstanceType, spec: &ProvisionerSpec) -> Option<u32> {
    let pods = addressable_pods(instance_type, spec.aws.network);
    // Bottlerocket looks the count up in a table, and takes 110 for a type that is newer than the image.
    let is_known = spec.aws.image_family != ImageFamily::Bottlerocket
        && pods == addressable_pods(instance_type, Network::default());
    let most = spec.kubelet.max_pods.unwrap_or(pods);
    let by_cores = spec.kubelet.pods_per_core.map(|each| each.saturating_mul(instance_type.vcpus).min(most));
    by_cores.or(spec.kubelet.max_pods).or((!is_known).then_some(pods))
}

/// The kubelet's hard eviction thresholds by signal: the user's, and the images' own for the rest.
pub fn eviction_thresholds(kubelet: &KubeletSettings) -> BTreeMap<Name, Threshold> {
    let usual = [
        ("memory.available".into(), Threshold::Amount(Quantity::whole(100 * MIB))),
        ("nodefs.available".into(), Threshold::Percent(Quantity::whole(10))),
        ("nodefs.inodesFree".into(), Threshold::Percent(Quantity::whole(5))),
    ];
    // To a kubelet both 0% and 100% switch a threshold off, and Bottlerocket refuses the second.
    let [none, all] = [0, 100].map(|percent| Threshold::Percent(Quantity::whole(percent)));
    let own = kubelet.eviction_hard.iter().map(|(signal, &it)| (signal.clone(), if it == all { none } else { it }));
    usual.into_iter().chain(own).collect()
}

/// The pods that the VPC CNI has addresses for, and the two on the host's network.
fn addressable_pods(instance_type: &InstanceType, network: Network) -> u32 {
    let enis = instance_type.enis.saturating_sub(podless_enis(instance_type, network));
    // Each interface's first address is its own.
    let slots = enis.saturating_mul(instance_type.ipv4_per_eni.saturating_sub(1));
    if !network.prefix_delegation || instance_type.is_xen() {
        return slots.saturating_add(2);
    }
    // A prefix has 16 addresses, which is more than a kubelet copes with. The ceilings are those that EKS recommends.
    slots.saturating_mul(16).saturating_add(2).min(if instance_type.vcpus > 30 { 250 } else { 110 })
}

/// The interfaces that give ordinary pods no addresses: the reserved ones, and the trunk that branches hang on.
fn podless_enis(instance_type: &InstanceType, network: Network) -> u32 {
    network.reserved_enis.saturating_add(u32::from(network.pod_eni && can_trunk(instance_type)))
}

fn can_trunk(instance_type: &InstanceType) -> bool {
    !instance_type.is_xen() && !instance_type.is_burstable()
}

/// How many pods can have security groups of their own, or 0 where that is not known.
///
/// No API tells. In the table of AWS's VPC resource controller, a type's branches and ordinary interfaces add up to a
/// total that goes by its size. These are the lower totals where families of one size differ.
fn branch_interfaces(instance_type: &InstanceType) -> u32 {
    let family = instance_type.name.split('.').next().unwrap_or_default();
    let is_known = ["c", "m", "r", "g5", "g6", "gr6"].iter().any(|start| family.starts_with(start));
    let total: u32 = match (family, family.ends_with("-flex"), instance_type.vcpus) {
        _ if !is_known || !can_trunk(instance_type) => 0,
        ("g5", _, 4) => 8,
        ("g5", _, 8) => 21,
        ("g5", _, 16) => 42,
        (_, _, ..=1) | (_, true, 2) => 6,
        (_, _, 2) | (_, true, 3..=4) => 12,
        (_, _, 3..=4) | (_, true, 5..=8) => 22,
        (_, _, 5..=8) | (_, true, 9..=16) => 42,
        (_, _, 9..64) => 62,
        (_, _, 64..) => 122,
    };
    total.saturating_sub(instance_type.enis)
}

/// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest, in millicores.
fn cpu_reserve(cpu: i64) -> i64 {
    let band = |from: i64, to: i64, basis_points: i64| (cpu.min(to) - from).max(0) * basis_points / 10_000;
    band(0, 1000, 600) + band(1000, 2000, 100) + band(2000, 4000, 50) + band(4000, i64::MAX, 25)
}

/// The slots for EBS volumes that the instance's own volumes and its network interfaces leave.
fn volume_attachments(instance_type: &InstanceType, spec: &ProvisionerSpec) -> i64 {
    let limit = instance_type.ebs_attachments.unwrap_or(if instance_type.is_xen() { 40 } else { 27 });
    let own = spec.aws.volumes(spec.aws.image_family.data_device(), VolumeType::default()).len();
    // A shared limit allows for the first interface only.
    let is_shared = !instance_type.is_xen() && limit < LEAST_DEDICATED_ATTACHMENTS;
    let interfaces = if is_shared { interfaces_when_full(instance_type, spec).saturating_sub(1) } else { 0 };
    i64::from(limit) - i64::from(interfaces) - own as i64
}

/// The network interfaces of a node that has all the pods that it may have.
fn interfaces_when_full(instance_type: &InstanceType, spec: &ProvisionerSpec) -> u32 {
    let network = spec.aws.network;
    let pods = spec.kubelet.max_pods.unwrap_or_else(|| addressable_pods(instance_type, network));
    let slots = instance_type.ipv4_per_eni.saturating_sub(1).max(1);
    // By default the CNI keeps one prefix spare, or else one whole interface.
    let needed = if network.prefix_delegation {
        (pods.div_ceil(16) + 1).div_ceil(slots)
    } else {
        pods.div_ceil(slots).saturating_add(1)
    };
    needed.saturating_add(podless_enis(instance_type, network)).min(instance_type.enis)
}

/// The bytes of the file system that holds pods' ephemeral storage.
fn disk_size(instance_type: &InstanceType, aws: &Aws) -> i64 {
    let local = aws.instance_store.and_then(|_| instance_type.hardware("local-nvme")?.parse::<i64>().ok());
    // EC2 gives the local disks in GB. The array and its file system take about 2% of that.
    let volume = || aws.data_volume_size().to_whole().saturating_add(GIB - 1) / GIB * GIB;
    local.map_or_else(volume, |gigabytes| gigabytes.saturating_mul(980_000_000))
}

/// The devices that follow from the hardware and the network settings, and that the catalog does not list.
fn devices(instance_type: &InstanceType, aws: &Aws) -> [(&'static str, u32); 4] {
    let neurons = instance_type.hardware("accelerator-count").and_then(|count| count.parse().ok());
    let neurons: u32 = neurons.filter(|_| instance_type.has_neuron_devices()).unwrap_or(0);
    let cores_each = match instance_type.hardware("accelerator-name") {
        Some("inferentia") => 4,
        Some("inferentia2" | "trainium") => 2,
        _ => 0,
    };
    [
        (POD_ENI, if aws.network.pod_eni { branch_interfaces(instance_type) } else { 0 }),
        ("vpc.amazonaws.com/efa", aws.interfaces.efa_count(instance_type.efa_interfaces)),
        ("aws.amazon.com/neuron", neurons),
        ("aws.amazon.com/neuroncore", neurons * cores_each),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixture::{instance_type, labels, resources, spec};

    fn m5_large() -> InstanceType {
        instance_type("m5.large", 2, 8, 0.096)
    }

    fn sized(name: &str, vcpus: u32, enis: u32, ipv4_per_eni: u32) -> InstanceType {
        InstanceType { enis, ipv4_per_eni, ..instance_type(name, vcpus, 64, 1.0) }
    }

    fn amount(instance_type: &InstanceType, settings: Value, resource: &str) -> i64 {
        estimate(instance_type, &spec(settings)).get(&Resource::named(resource))
    }

    #[test]
    fn the_defaults_give_the_published_figures() {
        let expected = resources("cpu=1930m memory=6903Mi ephemeral-storage=17Gi pods=29");
        assert_eq!(formula(&m5_large(), &ProvisionerSpec::default()), expected);
    }

    #[test]
    fn reserves_and_thresholds_come_off_and_leave_nothing_below_zero() {
        let kubelet = json!({
            "kubeReserved": {"memory": "1Gi"},
            "systemReserved": {"cpu": "3"},
            "evictionHard": {"nodefs.available": "50%"},
        });
        let left = estimate(&m5_large(), &spec(json!({"kubelet": kubelet, "aws": {"volumeSize": "99.5Gi"}})));
        assert_eq!(left, resources("memory=6453Mi ephemeral-storage=49Gi pods=29 attachable-volumes-aws-ebs=24"));
    }

    #[test]
    fn local_disks_shares_overlays_and_devices_show_in_the_estimate() {
        let facts =
            ["local-nvme=237", "accelerator-manufacturer=aws", "accelerator-name=trainium", "accelerator-count=3"];
        let mut loaded = InstanceType { efa_interfaces: 2, ..m5_large() };
        loaded.labels.extend(facts.iter().flat_map(|fact| labels(&format!("karpenter.k8s.aws/instance-{fact}"))));
        loaded.allocatable += &resources("nvidia.com/gpu=2");
        let has_disks = json!([{"key": "karpenter.k8s.aws/instance-local-nvme", "operator": "Exists"}]);
        let overlays = json!([{"requirements": has_disks, "resources": {"a.io/b": 5}}, {"resources": {"a.io/b": 1}}]);
        for (settings, resource, expected) in [
            (json!({"aws": {"instanceStore": "RAID0"}}), "ephemeral-storage", [209_034_000_000 - GIB, 17 * GIB]),
            (json!({"gpuShares": 4}), "nvidia.com/gpu", [8, 0]),
            (json!({"resources": {"nvidia.com/gpu": 1}}), "nvidia.com/gpu", [3, 1]),
            (json!({"overlays": overlays}), "a.io/b", [5, 1]),
            (json!({"aws": {"interfaces": {"efa": true}}}), "vpc.amazonaws.com/efa", [2, 0]),
            (json!({}), "aws.amazon.com/neuroncore", [6, 0]),
            (json!({"resources": {"aws.amazon.com/neuron": 1}}), "aws.amazon.com/neuron", [1, 1]),
            (json!({"kubelet": {"podsPerCore": 4}}), "pods", [8, 8]),
            (json!({"kubelet": {"podsPerCore": 40}}), "pods", [29, 29]),
        ] {
            assert_eq!([&loaded, &m5_large()].map(|it| amount(it, settings.clone(), resource)), expected, "{settings}");
        }
    }

    #[test]
    fn only_bottlerocket_reserves_memory_by_max_pods() {
        let mib = |family| {
            amount(&m5_large(), json!({"kubelet": {"maxPods": 110}, "aws": {"imageFamily": family}}), "memory") / MIB
        };
        assert_eq!(["AL2023", "Bottlerocket"].map(mib), [6903, 6903 - 11 * (110 - 29)]);
    }

    #[test]
    fn the_kubelet_is_told_the_pod_count_whenever_the_network_changes_it() {
        let xen = InstanceType { labels: labels("karpenter.k8s.aws/instance-hypervisor=xen"), ..m5_large() };
        for (instance_type, network, expected) in [
            (m5_large(), json!({}), None),
            (m5_large(), json!({"reservedEnis": 1}), Some(20)),
            (m5_large(), json!({"reservedEnis": 1, "podEni": true}), Some(11)),
            (m5_large(), json!({"reservedEnis": 9}), Some(2)),
            (m5_large(), json!({"prefixDelegation": true}), Some(110)),
            (sized("m5.8xlarge", 32, 8, 30), json!({"prefixDelegation": true}), Some(250)),
            (sized("t3.micro", 2, 2, 2), json!({"prefixDelegation": true, "podEni": true}), Some(34)),
            (xen, json!({"prefixDelegation": true, "podEni": true}), None),
        ] {
            let spec = spec(json!({"aws": {"network": network}}));
            assert_eq!(max_pods(&instance_type, &spec), expected, "{} {network}", instance_type.name);
            assert_eq!(estimate(&instance_type, &spec).get(&Resource::Pods), expected.map_or(29, i64::from));
        }
    }

    #[test]
    fn branch_interfaces_are_those_of_the_vpc_resource_controller() {
        let on = json!({"aws": {"network": {"podEni": true}}});
        for (name, vcpus, enis, branches) in [
            ("m7g.medium", 1, 2, 4),
            ("c5.large", 2, 3, 9),
            ("c5.xlarge", 4, 4, 18),
            ("m7a.2xlarge", 8, 4, 38),
            ("c5.12xlarge", 48, 8, 54),
            ("c8gn.8xlarge", 32, 10, 52),
            ("c7i.48xlarge", 192, 15, 107),
            ("m7i-flex.large", 2, 3, 3),
            ("c7i-flex.4xlarge", 16, 8, 34),
            ("g5.xlarge", 4, 4, 4),
            ("t3.large", 2, 3, 0),
        ] {
            assert_eq!(amount(&sized(name, vcpus, enis, 10), on.clone(), POD_ENI), branches, "{name}");
        }
        assert_eq!(amount(&m5_large(), json!({}), POD_ENI), 0);
        assert_eq!(amount(&m5_large(), json!({"aws": on["aws"], "resources": {POD_ENI: 5}}), POD_ENI), 5);
    }

    #[test]
    fn network_interfaces_take_slots_of_a_shared_attachment_limit() {
        let slots = |settings| amount(&sized("m5.24xlarge", 96, 15, 50), settings, Resource::VolumeAttachments.name());
        let (few_pods, prefixes) =
            (json!({"kubelet": {"maxPods": 98}}), json!({"aws": {"network": {"prefixDelegation": true}}}));
        assert_eq!([json!({}), few_pods, prefixes].map(slots), [26 - 14, 26 - 2, 26]);
    }

    #[test]
    fn each_volume_that_the_instance_starts_with_takes_one_slot() {
        let dedicated = InstanceType { ebs_attachments: Some(32), ..m5_large() };
        let slots = |family, device| {
            let aws = json!({"imageFamily": family, "blockDevices": [{"deviceName": device, "volumeSize": "30Gi"}]});
            amount(&dedicated, json!({"aws": aws}), Resource::VolumeAttachments.name())
        };
        let replaced = [slots("AL2023", "/dev/xvda"), slots("Bottlerocket", "/dev/xvdb")];
        assert_eq!((replaced, slots("AL2023", "/dev/xvdb")), ([31, 30], 30));
    }
}
