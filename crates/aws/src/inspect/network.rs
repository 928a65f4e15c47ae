//! Where subnets route to, and what security groups admit.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{Route, RouteState, RouteTable, Subnet};
use tenon_aws_calls::Priority::Launch;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{InstanceId, Name};

use crate::api::filter;
use crate::{AwsCloud, discovery, instances};

/// How an instance in a subnet reaches what lies outside its VPC.
#[derive(Clone, Debug)]
pub struct SubnetRouting {
    /// The subnet.
    pub id: String,
    /// Its VPC.
    pub vpc: String,
    /// The ID of what its default route leads to, such as `nat-0123`.
    pub default_route: Option<String>,
    /// Instances in it get a public address.
    pub assigns_public_address: bool,
}

/// A security group.
#[derive(Clone, Debug)]
pub struct SecurityGroup {
    /// Its ID.
    pub id: Name,
    /// The groups that its inbound rules name.
    pub admits_groups: BTreeSet<Name>,
    /// An inbound rule admits all traffic from a range of addresses.
    pub admits_range: bool,
}

impl AwsCloud {
    /// The routing of the subnets `ids`.
    pub async fn subnet_routing(&self, ids: &[&Name]) -> Result<Vec<SubnetRouting>, ApiError> {
        let subnets = discovery::describe_subnets(&self.account, vec![filter("subnet-id", ids)]).await?;
        let vpcs: BTreeSet<_> = subnets.iter().filter_map(Subnet::vpc_id).collect();
        let request = self.account.ec2.describe_route_tables().filters(filter("vpc-id", vpcs));
        let send = |token| request.clone().set_next_token(token).send();
        let tables =
            self.account.list(ApiAction::DescribeRouteTables, Launch, send, |it| (it.route_tables, it.next_token));
        let tables = tables.await?;
        let routing = |subnet: &Subnet| {
            Some(SubnetRouting {
                id: subnet.subnet_id.clone()?,
                vpc: subnet.vpc_id.clone()?,
                default_route: route_table(subnet, &tables).and_then(|it| it.routes().iter().find_map(default_target)),
                assigns_public_address: subnet.map_public_ip_on_launch == Some(true),
            })
        };
        Ok(subnets.iter().filter_map(routing).collect())
    }

    /// The names of the services that `vpc` has endpoints for, such as `com.amazonaws.us-east-1.ecr.api`.
    pub async fn vpc_endpoints(&self, vpc: &str) -> Result<Vec<String>, ApiError> {
        let request = self.account.ec2.describe_vpc_endpoints().filters(filter("vpc-id", [vpc]));
        let send = |token| request.clone().set_next_token(token).send();
        let all =
            self.account.list(ApiAction::DescribeVpcEndpoints, Launch, send, |it| (it.vpc_endpoints, it.next_token));
        Ok(all.await?.into_iter().filter_map(|endpoint| endpoint.service_name).collect())
    }

    /// The security groups of each of the instances `ids`, whoever launched them.
    pub async fn security_groups_of(
        &self,
        ids: &[InstanceId],
    ) -> Result<BTreeMap<InstanceId, Vec<SecurityGroup>>, ApiError> {
        let instances = instances::by_id(&self.account, ids, Launch).await?;
        let used: BTreeSet<_> =
            instances.iter().flat_map(|it| it.security_groups()).filter_map(|it| it.group_id()).collect();
        if used.is_empty() {
            return Ok(BTreeMap::new());
        }
        let groups = discovery::describe_groups(&self.account, vec![filter("group-id", used)]).await?;
        let group = |id: Option<&str>| {
            let rules = groups.iter().find(|group| group.group_id() == id)?.ip_permissions();
            let named = rules.iter().flat_map(|rule| rule.user_id_group_pairs()).filter_map(|pair| pair.group_id());
            Some(SecurityGroup {
                id: id?.into(),
                admits_groups: named.map(Name::from).collect(),
                admits_range: rules.iter().any(|rule| rule.ip_protocol() == Some("-1") && !rule.ip_ranges().is_empty()),
            })
        };
        let of_instance = |it: &aws_sdk_ec2::types::Instance| {
            let groups = it.security_groups().iter().filter_map(|it| group(it.group_id())).collect();
            Some((InstanceId(it.instance_id()?.into()), groups))
        };
        Ok(instances.iter().filter_map(of_instance).collect())
    }
}

/// The table that is associated with `subnet`, or else its VPC's main one.
fn route_table<'a>(subnet: &Subnet, tables: &'a [RouteTable]) -> Option<&'a RouteTable> {
    let mut in_vpc = tables.iter().filter(|table| table.vpc_id == subnet.vpc_id);
    let own = in_vpc.clone().find(|table| table.associations().iter().any(|it| it.subnet_id == subnet.subnet_id));
    own.or_else(|| in_vpc.find(|table| table.associations().iter().any(|it| it.main == Some(true))))
}

fn default_target(route: &Route) -> Option<String> {
    let is_default = route.destination_cidr_block() == Some("0.0.0.0/0") && route.state != Some(RouteState::Blackhole);
    let targets = [
        &route.nat_gateway_id,
        &route.gateway_id,
        &route.transit_gateway_id,
        &route.network_interface_id,
        &route.core_network_arn,
        &route.carrier_gateway_id,
        &route.local_gateway_id,
    ];
    targets.into_iter().flatten().next().filter(|_| is_default).cloned()
}
