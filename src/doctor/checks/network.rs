//! Whether a node would reach AWS, have addresses for its pods, and be reached by the other nodes.

use itertools::Itertools;
use tenon_aws::{SecurityGroup, SubnetRouting};
use tenon_model::provisioner::{Network, Resolved};
use tenon_model::{Name, label};

use super::check::{Diagnosed, Diagnosis};
use super::doctor::Doctor;

/// What a node calls as it starts, and so needs endpoints for where there is no way out of the VPC.
const NEEDED_SERVICES: [&str; 4] = ["ec2", "ecr.api", "ecr.dkr", "s3"];
/// What one small node takes when it is full of pods.
const ADDRESSES_OF_A_NODE: u32 = 30;
/// How many running nodes are looked at.
const SAMPLE: usize = 200;

pub(super) async fn subnets(doctor: &Doctor<'_>, resolved: &Resolved) -> Diagnosed {
    let all = doctor.cloud.subnet_routing(&resolved.subnets.iter().map(|subnet| &subnet.id).collect_vec()).await?;
    let ids = |subnets: &[&SubnetRouting]| subnets.iter().map(|subnet| &subnet.id).join(", ");
    if let Some(vpc) = doctor.eks.as_ref().and_then(|eks| eks.vpc.as_ref())
        && let outside @ [_, ..] = all.iter().filter(|subnet| subnet.vpc != *vpc).collect_vec().as_slice()
    {
        let message = format!("not in the cluster's {vpc}: {}", ids(outside));
        return Ok(Diagnosis::failed(message, "select only subnets of the cluster's VPC"));
    }
    let closed = all.iter().filter(|subnet| !has_way_out(subnet)).collect_vec();
    let Some(first) = closed.first() else {
        return Ok(Diagnosis::ok(format_args!("each has a route out of the VPC: {}", ids(&all.iter().collect_vec()))));
    };
    let endpoints = doctor.cloud.vpc_endpoints(&first.vpc).await?;
    let lacks = |service: &&str| !endpoints.iter().any(|name| name.ends_with(&format!(".{service}")));
    let has_private_api = doctor.eks.as_ref().is_none_or(|eks| eks.has_private_endpoint);
    let missing =
        NEEDED_SERVICES.into_iter().filter(lacks).chain((!has_private_api).then_some("the API server")).join(", ");
    if missing.is_empty() {
        return Ok(Diagnosis::ok(format_args!("VPC endpoints serve those with no route out: {}", ids(&closed))));
    }
    let cause = match first.default_route {
        Some(_) => "an internet gateway and no public addresses",
        None => "no route out of the VPC",
    };
    Ok(Diagnosis::failed(
        format_args!("with {cause}, nodes cannot reach {missing} from {}", ids(&closed)),
        "select the subnets that your running nodes are in, or give these a NAT gateway or VPC endpoints",
    ))
}

fn has_way_out(subnet: &SubnetRouting) -> bool {
    subnet.default_route.as_ref().is_some_and(|target| !target.starts_with("igw-") || subnet.assigns_public_address)
}

pub(super) fn addresses(resolved: &Resolved, network: Network) -> Diagnosis {
    let by_zone = resolved.subnets.iter().map(|it| (&it.zone, it.free_addresses)).into_grouping_map().max();
    let describe = |(zone, free): (&&Name, &u32)| format!("{free} in {zone}");
    // With custom networking, pods have subnets of their own.
    let needed = if network.reserved_enis > 0 { 1 } else { ADDRESSES_OF_A_NODE };
    let short = by_zone.iter().filter(|&(_, &free)| free < needed).sorted().map(describe).join(", ");
    if short.is_empty() {
        return Diagnosis::ok(format_args!("free: {}", by_zone.iter().sorted().map(describe).join(", ")));
    }
    Diagnosis::failed(
        format_args!("too few are free for a node and its pods: {short}"),
        "add a larger subnet in each of those zones, for example from a secondary range of the VPC",
    )
}

/// Pods on a new node have to reach those on the others, such as the cluster's DNS.
pub(super) async fn security_groups(Doctor { cluster, cloud, .. }: &Doctor<'_>, resolved: &Resolved) -> Diagnosed {
    let (ours, others) = (&resolved.security_groups, cluster.nodes(&format!("!{}", label::PROVISIONER)).await?);
    let instances = others.into_iter().filter_map(|node| node.instance).take(SAMPLE).collect_vec();
    let running = cloud.security_groups_of(&instances).await?;
    let admits = |group: &SecurityGroup| {
        group.admits_range || ours.iter().any(|id| *id == group.id || group.admits_groups.contains(id))
    };
    let ours = ours.iter().join(", ");
    Ok(match running.iter().find(|(_, groups)| !groups.iter().any(admits)) {
        None if running.is_empty() => Diagnosis::unknown(
            format_args!("new nodes get {ours}, and no other node runs on EC2 to compare them with"),
            "make sure that these groups and the API server's admit each other",
        ),
        None => Diagnosis::ok(format_args!("new nodes get {ours}, which the running nodes have or admit")),
        Some((instance, groups)) => {
            let theirs = groups.iter().map(|group| &group.id).join(", ");
            Diagnosis::failed(
                format_args!(
                    "new nodes get {ours}, and the running node {instance} has only {theirs}, which do not admit them"
                ),
                format_args!(
                    "select {theirs} in spec.aws.securityGroups, so that pods on old and new nodes reach each other"
                ),
            )
        }
    })
}
