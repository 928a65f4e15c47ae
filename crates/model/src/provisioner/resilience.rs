//! A Provisioner's settings for keeping replicas apart, and what that may cost.

use std::borrow::Cow;

use derive_more::Display;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::quantity::text_or_number;
use crate::{CapacityType, Exposure, FailureDomain, Price, ReplicaCap, ReplicaCounts};

/// How much of a workload may fail together. These are wishes with a price: they never leave a pod pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Resilience {
    /// The share of a workload's replicas that one node should have at most, rounded up. 100% asks for nothing.
    pub max_node_share: Percentage,
    /// The same for one spot pool: an instance type in a zone.
    pub max_spot_pool_share: Percentage,
    /// The same for one zone.
    pub max_zone_share: Percentage,
    /// The most that these, and safer spot pools, may add to the cheapest plan's cost.
    pub max_premium: MaxPremium,
}

impl Default for Resilience {
    fn default() -> Self {
        Self {
            max_node_share: Percentage(34),
            max_spot_pool_share: Percentage(50),
            max_zone_share: Percentage::ALL,
            max_premium: MaxPremium::default(),
        }
    }
}

impl Resilience {
    /// The settings that ask for nothing, and pay nothing.
    pub const NONE: Self = Self {
        max_node_share: Percentage::ALL,
        max_spot_pool_share: Percentage::ALL,
        max_zone_share: Percentage::ALL,
        max_premium: MaxPremium { on_demand: Percentage(0), spot: Percentage(0) },
    };

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The share for one kind of domain.
    pub fn max_share(&self, domain: FailureDomain) -> Percentage {
        match domain {
            FailureDomain::Node => self.max_node_share,
            FailureDomain::SpotPool => self.max_spot_pool_share,
            FailureDomain::Zone => self.max_zone_share,
        }
    }

    /// The cap of a workload that has `replicas`. Below 100%, no rounding lets one domain have them all.
    pub fn cap(&self, domain: FailureDomain, replicas: u32) -> ReplicaCap {
        let share = self.max_share(domain);
        if share >= Percentage::ALL || replicas < 2 {
            return ReplicaCap::NONE;
        }
        ReplicaCap { replicas, most: replicas.saturating_mul(share.0).div_ceil(100).clamp(1, replicas - 1) }
    }

    /// How far the `replicas` of one workload are above its caps.
    pub fn exposure(&self, replicas: &ReplicaCounts) -> Exposure {
        let of = |domain| {
            let cap = self.cap(domain, replicas.replicas());
            replicas.counts(domain).into_iter().map(move |count| cap.exposure(domain, count))
        };
        FailureDomain::ALL.into_iter().flat_map(of).sum()
    }

    /// `price`, which is that of a node of the cheapest plan, with the premium that it allows.
    pub fn with_premium(&self, price: Price, capacity_type: CapacityType) -> Price {
        let MaxPremium { on_demand, spot } = self.max_premium;
        price + price.percent(if capacity_type == CapacityType::Spot { spot.0 } else { on_demand.0 })
    }
}

/// What resilience may add to the price of the cheapest plan's nodes, by their capacity type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct MaxPremium {
    /// For on-demand nodes.
    pub on_demand: Percentage,
    /// For spot nodes.
    pub spot: Percentage,
}

impl Default for MaxPremium {
    fn default() -> Self {
        Self { on_demand: Percentage(5), spot: Percentage(50) }
    }
}

/// A whole percentage below 1000%, written as `34%`.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[display("{_0}%")]
pub struct Percentage(pub u32);

impl Percentage {
    /// 100%.
    pub const ALL: Self = Self(100);
}

impl Serialize for Percentage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Percentage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_or_number(deserializer)?;
        let percent = text.strip_suffix('%').and_then(|digits| digits.parse().ok()).filter(|&percent| percent < 1000);
        let error = || de::Error::custom(format_args!("{text:?} is not a whole percentage below 1000%, such as 34%"));
        percent.map(Self).ok_or_else(error)
    }
}

impl JsonSchema for Percentage {
    fn schema_name() -> Cow<'static, str> {
        "Percentage".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[0-9]{1,3}%$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_is_the_share_rounded_up_and_never_the_whole_workload() {
        let most = |share, replicas| {
            let resilience = Resilience { max_node_share: Percentage(share), ..Resilience::default() };
            resilience.cap(FailureDomain::Node, replicas).most
        };
        assert_eq!([most(34, 45), most(50, 45), most(34, 3), most(34, 2), most(90, 2)], [16, 23, 2, 1, 1]);
        assert_eq!([most(100, 45), most(34, 1)], [u32::MAX; 2]);
    }
}
