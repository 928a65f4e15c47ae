//! The roles that instances need: their own, which the cluster has to let in, and the one for spot.

use tenon_aws::{AwsCloud, NodeRole};
use tenon_model::Name;

use super::check::{Check, Diagnosed, Diagnosis};
use super::doctor::Doctor;

pub(super) async fn checks(doctor: &Doctor<'_>, profile: Option<&Name>) -> Vec<Check> {
    let role = match node_role(&doctor.cloud, profile).await {
        Ok(role) => role,
        Err(finding) => return vec![Check::new("instance-profile", Err(finding))],
    };
    let profile = Diagnosis::ok(format_args!("nodes run as {}", role.arn));
    vec![Check::new("instance-profile", Ok(profile)), Check::new("access-entry", access_entry(doctor, &role).await)]
}

async fn node_role(cloud: &AwsCloud, profile: Option<&Name>) -> Result<NodeRole, Diagnosis> {
    let fix = "set spec.aws.instanceProfile to the stack's output InstanceProfile";
    let profile = profile.ok_or_else(|| Diagnosis::failed("the Provisioner names none", fix))?;
    let missing =
        || Diagnosis::failed(format_args!("the instance profile {profile} does not exist, or has no role"), fix);
    cloud.node_role(profile).await?.ok_or_else(missing)
}

async fn access_entry(Doctor { cluster, cloud, daemon, eks, .. }: &Doctor<'_>, role: &NodeRole) -> Diagnosed {
    let Some(mode) = eks.as_ref().map(|eks| eks.authentication_mode.as_str()) else {
        return Ok(Diagnosis::unknown(
            "EKS has not said how the cluster lets nodes in",
            "run the doctor with --launch",
        ));
    };
    let entry = format!("--cluster-name {} --principal-arn {}", daemon.cluster_name, role.arn);
    let create = format!("aws eks create-access-entry {entry} --type EC2_LINUX");
    let kind = if mode == "CONFIG_MAP" { None } else { cloud.access_entry(role).await? };
    // The ConfigMap names a role without its path.
    let is_mapped = |roles: String| {
        roles
            .split(|c: char| c.is_whitespace() || "\"',".contains(c))
            .any(|word| word.ends_with(&format!("/{}", role.name)))
    };
    Ok(match kind.as_deref() {
        Some("EC2_LINUX") => Diagnosis::ok("the role has an access entry of type EC2_LINUX"),
        Some(other) => Diagnosis::failed(
            format_args!("the role's access entry is of type {other}, so its nodes cannot join"),
            format_args!("aws eks delete-access-entry {entry} && {create}"),
        ),
        None if mode != "API" && is_mapped(cluster.aws_auth_roles().await?) => Diagnosis::ok("aws-auth maps the role"),
        None if mode == "CONFIG_MAP" => Diagnosis::failed(
            "aws-auth does not map the role, and the cluster has no access entries, so its nodes cannot join",
            format_args!("set the cluster's authentication mode to API_AND_CONFIG_MAP, and then run: {create}"),
        ),
        None => Diagnosis::failed("the role has no access entry, so its nodes cannot join", create),
    })
}

pub(super) async fn spot_role(cloud: &AwsCloud) -> Diagnosed {
    Ok(match cloud.has_spot_role().await? {
        true => Diagnosis::ok("the account has the service-linked role for spot"),
        false => Diagnosis::failed(
            "the account lacks the service-linked role for spot, so it cannot launch spot instances",
            "aws iam create-service-linked-role --aws-service-name spot.amazonaws.com",
        ),
    })
}
