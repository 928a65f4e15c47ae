//! The network interfaces in a launch template.

use aws_sdk_ec2::types::{
    ConnectionTrackingSpecificationRequest, LaunchTemplateInstanceNetworkInterfaceSpecificationRequest,
};
use serde::Serialize;
use tenon_model::provisioner::{InterfaceAttachment, InterfaceOptions, InterfaceType};
use tenon_model::{Name, Period, is_default};

use crate::api::saturated;

/// The interfaces of one instance. The default is the one that EC2 gives an instance by itself.
#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Interfaces {
    options: InterfaceOptions,
    efa_interfaces: u32,
    pub(crate) ipv6: bool,
}

impl Interfaces {
    pub(crate) fn new(options: &InterfaceOptions, efa_interfaces: u32, ipv6: bool) -> Self {
        Self { options: options.clone(), efa_interfaces, ipv6 }
    }

    /// What the template lists, unless it lists none. A template that lists any has its security groups in them.
    pub(crate) fn specifications(
        &self,
        security_groups: &[Name],
    ) -> Option<Vec<LaunchTemplateInstanceNetworkInterfaceSpecificationRequest>> {
        let Self { options, efa_interfaces, ipv6 } = self;
        let seconds = |timeout: Option<Period>| timeout.map(|it| saturated(it.0.as_secs()));
        let tracking = (!is_default(&options.connection_tracking)).then(|| {
            ConnectionTrackingSpecificationRequest::builder()
                .set_tcp_established_timeout(seconds(options.connection_tracking.tcp_established))
                .set_udp_stream_timeout(seconds(options.connection_tracking.udp_stream))
                .set_udp_timeout(seconds(options.connection_tracking.udp))
                .build()
        });
        let specification = |InterfaceAttachment { network_card_index, device_index, interface_type }| {
            let interface = LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder()
                .network_card_index(saturated(network_card_index))
                .device_index(saturated(device_index))
                .interface_type(<&str>::from(interface_type))
                .set_groups(Some(security_groups.iter().map(Name::to_string).collect()))
                .set_connection_tracking_specification(
                    tracking.clone().filter(|_| interface_type != InterfaceType::EfaOnly),
                )
                .delete_on_termination(true);
            if (network_card_index, device_index) != (0, 0) {
                return interface.build();
            }
            let (primary, prefixes) = (
                interface.set_associate_public_ip_address(options.public_address),
                options.prefix_count.map(saturated),
            );
            if *ipv6 {
                primary.ipv6_address_count(1).primary_ipv6(true).set_ipv6_prefix_count(prefixes).build()
            } else {
                primary.set_ipv4_prefix_count(prefixes).build()
            }
        };
        (!is_default(self)).then(|| options.attachments(*efa_interfaces).into_iter().map(specification).collect())
    }
}
