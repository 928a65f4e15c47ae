//! Instance types, and where and how each is sold.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Labelled, Labels, Name, Price, Resource, Resources, is_default, label};

/// How an instance is paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CapacityType {
    /// At the list price.
    OnDemand,
    /// At a discount, until EC2 wants it back.
    Spot,
    /// In a capacity reservation or a capacity block, which is paid for whether it is used or not.
    Reserved,
}

/// An instance type in one zone at one capacity type. The three are one key.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[display("{instance_type} {capacity_type} in {zone}")]
pub struct Offering {
    /// The instance type.
    pub instance_type: Name,
    /// The availability zone.
    pub zone: Name,
    /// reserved, spot or on-demand.
    pub capacity_type: CapacityType,
}

impl Offering {
    /// What a node of any manager is, as far as its labels say, or else the label that it lacks.
    pub fn of_node(node: &impl Labelled) -> Result<Self, &'static str> {
        /// Karpenter's, that of EKS's node groups, and that of self-managed ones.
        const PAID_BY: [&str; 3] =
            [label::CAPACITY_TYPE, "eks.amazonaws.com/capacityType", "node.kubernetes.io/lifecycle"];
        let read = |key| node.label(key).ok_or(key);
        let paid_by = |key| match &*node.label(key)?.to_ascii_lowercase() {
            "spot" => Some(CapacityType::Spot),
            "reserved" | "capacity_block" => Some(CapacityType::Reserved),
            "on-demand" | "on_demand" | "normal" => Some(CapacityType::OnDemand),
            _ => None,
        };
        Ok(Self {
            instance_type: read(label::INSTANCE_TYPE)?.into(),
            zone: read(label::ZONE)?.into(),
            capacity_type: PAID_BY.into_iter().find_map(paid_by).ok_or(label::CAPACITY_TYPE)?,
        })
    }

    /// The same type and zone, on demand.
    #[must_use]
    pub fn on_demand(&self) -> Self {
        Self { capacity_type: CapacityType::OnDemand, ..self.clone() }
    }

    /// The vCPU quota that it counts against. A reservation has taken its share already, so a launch into it needs none.
    pub fn quota(&self) -> Quota {
        Quota { family_class: FamilyClass::of(&self.instance_type), capacity_type: self.capacity_type }
    }
}

/// The instance families that share a vCPU quota.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FamilyClass {
    /// The general, compute, memory and storage families.
    #[display("Standard (A, C, D, H, I, M, R, T, Z)")]
    Standard,
    /// Graphics and video.
    #[display("G and VT")]
    #[serde(alias = "vt", alias = "g-and-vt", alias = "G")]
    G,
    /// Training GPUs.
    #[serde(alias = "P")]
    P,
    /// Inferentia.
    #[serde(alias = "Inf")]
    Inf,
    /// Trainium.
    Trn,
    /// Deep learning accelerators.
    #[display("DL")]
    Dl,
    /// FPGAs.
    F,
    /// Very large memory.
    X,
    /// The U families.
    #[display("High Memory")]
    HighMemory,
    /// High-performance computing.
    #[display("HPC")]
    Hpc,
}

impl FamilyClass {
    /// The class of an instance type, by the letters that its name starts with.
    pub fn of(instance_type: &str) -> Self {
        match instance_type.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default() {
            "g" | "gr" | "vt" => Self::G,
            "p" => Self::P,
            "inf" => Self::Inf,
            "trn" => Self::Trn,
            "dl" => Self::Dl,
            "f" => Self::F,
            "x" => Self::X,
            "u" => Self::HighMemory,
            "hpc" => Self::Hpc,
            _ => Self::Standard,
        }
    }
}

/// One of an account's vCPU quotas, which hold for a whole region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    /// The families that it covers.
    pub family_class: FamilyClass,
    /// The capacity type that it covers.
    pub capacity_type: CapacityType,
}

/// Its name in the Service Quotas console.
impl std::fmt::Display for Quota {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.capacity_type {
            CapacityType::OnDemand => write!(f, "Running On-Demand {} instances", self.family_class),
            CapacityType::Spot => write!(f, "All {} Spot Instance Requests", self.family_class),
            CapacityType::Reserved => write!(f, "Capacity Reservations of {} instances", self.family_class),
        }
    }
}

/// Where and how an instance type is sold, and for how much.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    /// The availability zone.
    pub zone: Name,
    /// The capacity type.
    pub capacity_type: CapacityType,
    /// Its price.
    pub price: Price,
}

/// An EC2 instance type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceType {
    /// Such as `m5.large`.
    pub name: Name,
    /// Its vCPUs.
    pub vcpus: u32,
    /// Its memory as advertised.
    #[serde(rename = "memoryMiB")]
    pub memory_mib: u32,
    /// The network interfaces that it can have.
    pub enis: u32,
    /// The IPv4 addresses of each.
    pub ipv4_per_eni: u32,
    /// The most EBS volumes that it can have, its root among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ebs_attachments: Option<u32>,
    /// The most EFA interfaces that it can have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub efa_interfaces: u32,
    /// The Spot Instance Advisor's rate of interruptions: from 0, for under 5% a month, to 4, for over 20%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spot_interruption_band: Option<u32>,
    /// The node labels that describe it.
    pub labels: Labels,
    /// What pods may use, with the default disk and kubelet settings.
    pub allocatable: Resources,
    /// Where and how it is sold.
    pub offerings: Vec<Listing>,
}

impl InstanceType {
    /// Its hardware, which is what a Provisioner's limits count.
    pub fn capacity(&self) -> Resources {
        self.allocatable
            .extended()
            .chain([
                (Resource::Cpu, i64::from(self.vcpus) * 1000),
                (Resource::Memory, i64::from(self.memory_mib) << 20),
            ])
            .collect()
    }

    /// Whether its processor is Arm.
    pub fn is_arm(&self) -> bool {
        self.labels.label(label::ARCH) == Some("arm64")
    }

    /// Whether it has NVIDIA GPUs, and so needs an image with their driver.
    pub fn has_nvidia_gpus(&self) -> bool {
        self.labels.label(label::GPU_MANUFACTURER) == Some("nvidia")
    }

    /// Whether it has Neuron devices, and so needs an image with their driver.
    pub fn has_neuron_devices(&self) -> bool {
        self.hardware("accelerator-manufacturer") == Some("aws")
    }

    /// Whether it is from before Nitro.
    pub fn is_xen(&self) -> bool {
        self.hardware("hypervisor") == Some("xen")
    }

    /// The value of one of the labels in [`label::HARDWARE`].
    pub fn hardware(&self, fact: &str) -> Option<&str> {
        let length = label::INSTANCE_PREFIX.len() + fact.len();
        let has_fact = |key: &str| key.len() == length && key.strip_prefix(label::INSTANCE_PREFIX) == Some(fact);
        self.labels.iter().find(|(key, _)| has_fact(key)).map(|(_, value)| value.as_str())
    }

    /// Whether its requests promise a pod more than it gets: it is burstable, or its GPU is a fraction of one.
    pub fn is_opt_in(&self) -> bool {
        self.is_burstable() || self.name.starts_with("g6f.") || self.name.starts_with("gr6f.")
    }

    /// Whether much of its price pays for GPUs or other accelerators.
    pub fn is_accelerated(&self) -> bool {
        use FamilyClass::{Dl, F, G, Inf, P, Trn};
        matches!(FamilyClass::of(&self.name), G | P | Inf | Trn | Dl | F)
    }

    /// The percentage by which plans take its spot price to be higher: 5 for each band, and the middle if it has none.
    pub fn spot_risk_percent(&self) -> u32 {
        5 * self.spot_interruption_band.unwrap_or(2).min(4)
    }

    /// The key of one of its listings.
    pub fn offering(&self, listing: &Listing) -> Offering {
        Offering { instance_type: self.name.clone(), zone: listing.zone.clone(), capacity_type: listing.capacity_type }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_classed_by_all_its_letters_not_the_first() {
        use FamilyClass::*;
        let types = ["m5.large", "im4gn.large", "inf2.xlarge", "t3.large", "trn1.2xlarge", "d3.xlarge", "dl1.24xlarge"];
        assert_eq!(types.map(FamilyClass::of), [Standard, Standard, Inf, Standard, Trn, Standard, Dl]);
        assert_eq!(["u-6tb1.metal", "vt1.3xlarge", "hpc7g.4xlarge"].map(FamilyClass::of), [HighMemory, G, Hpc]);
    }
}
