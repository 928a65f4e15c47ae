//! What a node must know of its cluster to join it.

use std::net::IpAddr;

use aws_sdk_eks::types::Cluster;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ipnet::IpNet;
use tenon_aws_calls::{ApiAction, Priority};
use tenon_engine::CloudError;

use crate::Account;

/// What a node must know of its cluster to join it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterFacts {
    /// The API server's URL, as nodes reach it.
    pub endpoint: String,
    /// The certificate of its authority, in PEM.
    pub certificate_authority: Vec<u8>,
    /// The range of its Services' addresses.
    pub service_cidr: IpNet,
    /// Its Kubernetes version, such as `1.34`, which decides the recommended images.
    pub version: String,
}

impl ClusterFacts {
    /// Asks EKS.
    pub(crate) async fn look_up(account: &Account, name: &str, priority: Priority) -> Result<Self, CloudError> {
        let describe = account.eks.describe_cluster().name(name).send();
        let cluster = account.call(ApiAction::DescribeCluster, priority, describe).await?.cluster;
        cluster.and_then(Self::of).ok_or_else(|| {
            CloudError::Unavailable(format!("EKS gives no endpoint, certificate, service CIDR or version for {name}"))
        })
    }

    fn of(cluster: Cluster) -> Option<Self> {
        let network = cluster.kubernetes_network_config?;
        Some(Self {
            endpoint: cluster.endpoint?,
            certificate_authority: BASE64_STANDARD.decode(cluster.certificate_authority?.data?).ok()?,
            service_cidr: network.service_ipv6_cidr.or(network.service_ipv4_cidr)?.parse().ok()?,
            version: cluster.version?,
        })
    }

    /// The usual address of the cluster's DNS service: the tenth of the Services' range.
    pub(crate) fn dns(&self) -> Option<IpAddr> {
        // Unlike an IPv4 range's, an IPv6 range's hosts include its first address.
        self.service_cidr.hosts().nth(if self.is_ipv6() { 10 } else { 9 })
    }

    /// Whether its pods and Services have IPv6 addresses.
    pub(crate) fn is_ipv6(&self) -> bool {
        self.service_cidr.addr().is_ipv6()
    }
}
