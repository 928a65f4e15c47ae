//! The options of an instance and of its network interfaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Period, is_default};

/// Options of the instance itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct InstanceOptions {
    /// How its metadata service answers.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: MetadataOptions,
    /// CloudWatch gets its metrics every minute.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub detailed_monitoring: bool,
    /// Its hardware is not shared with other accounts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dedicated: bool,
    /// The name or the ID of its placement group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement_group: Option<Name>,
    /// It can run a Nitro enclave.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub enclave: bool,
    /// It can run virtual machines.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nested_virtualization: bool,
    /// The context of its fleet, which AWS gives to some accounts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet_context: Option<Name>,
}

impl InstanceOptions {
    /// EC2's word for whether the hardware is shared.
    pub fn tenancy(&self) -> &'static str {
        if self.dedicated { "dedicated" } else { "default" }
    }
}

/// How the instance metadata service answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct MetadataOptions {
    /// It does not answer at all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// It answers without a token too (IMDSv1).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tokens_optional: bool,
    /// How many network hops its tokens travel. If left out, 1, which keeps the node's credentials from most pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 64))]
    pub hop_limit: Option<u32>,
    /// It answers on IPv6 too. If left out, it does in an IPv6 cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<bool>,
}

/// The network interfaces that an instance starts with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct InterfaceOptions {
    /// Whether it gets a public IPv4 address. If left out, the subnet decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_address: Option<bool>,
    /// It gets all the EFA interfaces that its type can have, and offers them as vpc.amazonaws.com/efa.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub efa: bool,
    /// Its interfaces one by one, in place of the above choice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<InterfaceAttachment>,
    /// How many address prefixes its first interface starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix_count: Option<u32>,
    /// How long its security groups track idle connections.
    #[serde(skip_serializing_if = "is_default")]
    pub connection_tracking: ConnectionTracking,
}

/// One network interface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InterfaceAttachment {
    /// The network card.
    pub network_card_index: u32,
    /// Its place on that card.
    pub device_index: u32,
    /// interface, efa or efa-only.
    pub interface_type: InterfaceType,
}

/// A kind of network interface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "the names are EC2's own")]
pub enum InterfaceType {
    #[default]
    Interface,
    Efa,
    EfaOnly,
}

/// How long security groups track idle connections. EC2's own times hold for what is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ConnectionTracking {
    /// For established TCP connections.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tcp_established: Option<Period>,
    /// For UDP flows with more than one exchange.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub udp_stream: Option<Period>,
    /// For other UDP flows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub udp: Option<Period>,
}

impl InterfaceOptions {
    /// The interfaces of an instance that can have so many EFA interfaces, the primary one first.
    pub fn attachments(&self, most_efa: u32) -> Vec<InterfaceAttachment> {
        let efa = |card: u32| InterfaceAttachment {
            network_card_index: card,
            device_index: card.min(1),
            interface_type: InterfaceType::Efa,
        };
        match self.attachments.as_slice() {
            [] if self.efa && most_efa > 0 => (0..most_efa).map(efa).collect(),
            [] => vec![InterfaceAttachment::default()],
            own => own.to_vec(),
        }
    }

    /// How many of those are EFA interfaces.
    pub fn efa_count(&self, most_efa: u32) -> u32 {
        self.attachments(most_efa).iter().filter(|it| it.interface_type != InterfaceType::Interface).count() as u32
    }
}
