//! What a user asks of a Provisioner.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Aws, DisruptionSettings, Resilience, SpareRoom};
use crate::quantity::text_or_number;
use crate::{
    CapacityType, Labels, Name, Operator, Period, Price, Quantity, Requirement, Resource, Resources, Taint, label,
};

/// Which nodes a Provisioner may launch, and when they leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ProvisionerSpec {
    /// Conditions on a node's labels, all of which must hold. Unless they are named here, the capacity type is
    /// on-demand, the architecture amd64 and the system linux. A label of your own with the operator In gets whichever
    /// of its values the pods need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    /// Labels of every node.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    /// Taints of every node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Taints that something else removes once a node is up, so that pods need not tolerate them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<Taint>,
    /// A Provisioner with a higher weight is used first, whatever it costs.
    pub weight: i32,
    /// The most that its nodes and launches in flight may add up to: `nodes`, or any resource by capacity.
    #[serde(skip_serializing_if = "Limits::is_empty")]
    pub limits: Limits,
    /// Huge pages and custom resources that your image or a device plugin gives every node.
    #[serde(skip_serializing_if = "Resources::is_empty")]
    pub resources: Resources,
    /// Settings of the kubelet.
    pub kubelet: KubeletSettings,
    /// How long an instance may take to become a Ready node before it is terminated.
    pub registration_timeout: Period,
    /// Whether tenon binds pods to the node that was bought for them. If false, all is left to the scheduler.
    pub seating: bool,
    /// What you pay, where that is not the list price.
    pub pricing: Pricing,
    /// Room that is kept free on its nodes, so that a burst of pods need not wait for a launch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spare_room: Vec<SpareRoom>,
    /// How much of a workload may fail together, and what keeping to that may cost.
    #[serde(skip_serializing_if = "Resilience::is_default")]
    pub resilience: Resilience,
    /// When nodes leave.
    pub disruption: DisruptionSettings,
    /// How instances are launched.
    pub aws: Aws,
}

impl Default for ProvisionerSpec {
    fn default() -> Self {
        Self {
            requirements: Vec::new(),
            labels: Labels::new(),
            taints: Vec::new(),
            startup_taints: Vec::new(),
            weight: 0,
            limits: Limits::default(),
            resources: Resources::default(),
            kubelet: KubeletSettings::default(),
            registration_timeout: Period(SignedDuration::from_mins(15)),
            seating: true,
            pricing: Pricing::default(),
            spare_room: Vec::new(),
            resilience: Resilience::default(),
            disruption: DisruptionSettings::default(),
            aws: Aws::default(),
        }
    }
}

impl ProvisionerSpec {
    /// Its requirements, with the defaults for what they leave out.
    pub fn effective_requirements(&self) -> Vec<Requirement> {
        let named = |key| self.requirements.iter().any(|requirement| label::canonical(&requirement.key) == key);
        let defaults = [(label::CAPACITY_TYPE, "on-demand"), (label::ARCH, "amd64"), (label::OS, "linux")];
        let missing = defaults.into_iter().filter(|&(key, _)| !named(key));
        self.requirements.iter().cloned().chain(missing.map(|(key, value)| Requirement::equals(key, value))).collect()
    }

    /// The requirements that give nodes a label of the user's own, with whichever value the pods need.
    pub fn open_labels(&self) -> impl Iterator<Item = &Requirement> {
        let is_open = |Requirement { key, operator, .. }: &&Requirement| {
            *operator == Operator::In && !label::is_derived(key) && !self.labels.contains_key(key)
        };
        self.requirements.iter().filter(is_open).unique_by(|requirement| &requirement.key)
    }
}

/// An amount of what limits count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Nodes and launches in flight.
    pub nodes: u32,
    /// Their capacity.
    pub capacity: Resources,
}

impl Usage {
    /// Counts one more node of this capacity.
    pub fn add(&mut self, capacity: &Resources) {
        self.nodes += 1;
        self.capacity += capacity;
    }

    /// Undoes [`Self::add`].
    pub fn remove(&mut self, capacity: &Resources) {
        self.nodes -= 1;
        self.capacity -= capacity;
    }

    /// The amount that the limit called `limit` counts.
    pub fn get(&self, limit: &str) -> Quantity {
        let resource = Resource::named(limit);
        if limit == Limits::NODES {
            Quantity::whole(self.nodes.into())
        } else {
            resource.quantity(self.capacity.get(&resource))
        }
    }
}

/// Ceilings by name. What is not named has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits(pub BTreeMap<Name, Quantity>);

impl Limits {
    /// The name of the limit on the number of nodes.
    pub const NODES: &str = "nodes";

    /// Whether nothing is limited.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first limit that one more node of `capacity` would take `usage` past, with its value.
    pub fn broken_by(&self, usage: &Usage, capacity: &Resources) -> Option<(&Name, Quantity)> {
        let mut after = usage.clone();
        after.add(capacity);
        // A limit that is overdrawn already stops only the nodes that draw on it.
        let broken = |&(name, limit): &(&Name, &Quantity)| after.get(name) > usage.get(name).max(*limit);
        self.0.iter().find(broken).map(|(name, &limit)| (name, limit))
    }
}

/// Settings of the kubelet. They change the user data and tenon's estimate of what pods may use alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct KubeletSettings {
    /// The most pods on a node. By default, as many as its network interfaces have addresses for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_pods: Option<u32>,
    /// The cpu, memory and ephemeral-storage kept for Kubernetes' own daemons, in place of the image's defaults.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kube_reserved: BTreeMap<Name, Quantity>,
    /// The cpu, memory and ephemeral-storage kept for the operating system.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub system_reserved: BTreeMap<Name, Quantity>,
    /// Hard eviction thresholds by signal, such as `memory.available: 500Mi` or `nodefs.available: 15%`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eviction_hard: BTreeMap<Name, Threshold>,
    /// The addresses of the cluster's DNS service, if not the usual one.
    #[serde(rename = "clusterDNS", skip_serializing_if = "Vec::is_empty")]
    pub cluster_dns: Vec<std::net::IpAddr>,
}

/// An amount, or a percentage of the capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    /// So much.
    Amount(Quantity),
    /// So many hundredths.
    Percent(Quantity),
}

impl Threshold {
    /// The threshold in whole units, given the capacity.
    pub fn of(self, capacity: i64) -> i64 {
        match self {
            Self::Amount(amount) => amount.to_whole(),
            Self::Percent(percent) => {
                ((i128::from(capacity) * i128::from(percent.to_milli()) + 99_999) / 100_000) as i64
            }
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount) => amount.fmt(f),
            Self::Percent(percent) => write!(f, "{}%", percent.to_milli() as f64 / 1000.0),
        }
    }
}

impl Serialize for Threshold {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Threshold {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_or_number(deserializer)?;
        match text.strip_suffix('%').map(str::parse) {
            None => text.parse().map(Self::Amount).map_err(de::Error::custom),
            Some(Ok(percent)) if percent <= Quantity::whole(100) => Ok(Self::Percent(percent)),
            Some(_) => Err(de::Error::custom(format_args!("{text:?} is not a percentage from 0 to 100"))),
        }
    }
}

impl JsonSchema for Threshold {
    fn schema_name() -> Cow<'static, str> {
        "Threshold".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

/// What you pay, where that is not the list price. Plans are made and reported at these prices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Pricing {
    /// Discounts on on-demand prices, as from Savings Plans or reserved instances. The first that matches holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discounts: Vec<Discount>,
    /// Dollars an hour that each node costs on top, as for monitoring licences or its root volume.
    pub node_fee: Price,
}

/// A discount on on-demand prices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Discount {
    /// The instance family, such as m7i. If left out, every family.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<Name>,
    /// How many percent are taken off.
    #[schemars(range(max = 99))]
    pub percent: u32,
}

impl Pricing {
    /// What a node of this type costs you, given its list price.
    pub fn apply(&self, instance_type: &str, capacity_type: CapacityType, list: Price) -> Price {
        let family = instance_type.split('.').next();
        let applies = |discount: &&Discount| {
            capacity_type == CapacityType::OnDemand && discount.family.as_deref().is_none_or(|own| Some(own) == family)
        };
        let off = self.discounts.iter().find(applies).map_or(0, |discount| discount.percent);
        list.percent(100_u32.saturating_sub(off)) + self.node_fee
    }
}
