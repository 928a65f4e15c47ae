//! Who is calling, and as whom nodes would join.

use tenon_aws_calls::Priority::Launch;
use tenon_aws_calls::{ApiAction, ApiError};

use super::if_exists;
use crate::AwsCloud;

/// How an EKS cluster lets nodes in.
#[derive(Clone, Debug)]
pub struct ClusterSetup {
    /// Its API server's URL.
    pub endpoint: Option<String>,
    /// Its VPC.
    pub vpc: Option<String>,
    /// Its API server has an address inside the VPC.
    pub has_private_endpoint: bool,
    /// `API`, `API_AND_CONFIG_MAP` or `CONFIG_MAP`.
    pub authentication_mode: String,
}

/// The role in an instance profile.
#[derive(Clone, Debug)]
pub struct NodeRole {
    /// Its name.
    pub name: String,
    /// Its ARN.
    pub arn: String,
}

impl AwsCloud {
    /// The region that is called.
    pub fn region(&self) -> &str {
        &self.account.region
    }

    /// The ARN that the credentials belong to.
    pub async fn caller(&self) -> Result<String, ApiError> {
        let get = self.account.sts.get_caller_identity().send();
        Ok(self.account.call(ApiAction::GetCallerIdentity, Launch, get).await?.arn.unwrap_or_default())
    }

    /// The cluster, if EKS has one of its name.
    pub async fn cluster_setup(&self) -> Result<Option<ClusterSetup>, ApiError> {
        let describe = self.account.eks.describe_cluster().name(self.cluster_name.as_str()).send();
        let answer = if_exists(self.account.call(ApiAction::DescribeCluster, Launch, describe).await)?;
        Ok(answer.and_then(|answer| answer.cluster).map(|cluster| {
            let mode = cluster.access_config().and_then(|access| access.authentication_mode());
            ClusterSetup {
                authentication_mode: mode.map_or("CONFIG_MAP", |mode| mode.as_str()).into(),
                has_private_endpoint: cluster.resources_vpc_config().is_some_and(|vpc| vpc.endpoint_private_access),
                vpc: cluster.resources_vpc_config.and_then(|vpc| vpc.vpc_id),
                endpoint: cluster.endpoint,
            }
        }))
    }

    /// The role of the instance profile with this name or ARN. `None` if there is no such profile, or it has no role.
    pub async fn node_role(&self, profile: &str) -> Result<Option<NodeRole>, ApiError> {
        let name = profile.rsplit('/').next().unwrap_or(profile);
        let get = self.account.iam.get_instance_profile().instance_profile_name(name).send();
        let answer = if_exists(self.account.call(ApiAction::GetInstanceProfile, Launch, get).await)?;
        let role = answer.and_then(|answer| answer.instance_profile?.roles.pop());
        Ok(role.map(|role| NodeRole { name: role.role_name, arn: role.arn }))
    }

    /// The type of the cluster's access entry for `role`, if it has one.
    pub async fn access_entry(&self, role: &NodeRole) -> Result<Option<String>, ApiError> {
        let describe = self.account.eks.describe_access_entry().cluster_name(self.cluster_name.as_str());
        let describe = describe.principal_arn(&role.arn).send();
        let answer = if_exists(self.account.call(ApiAction::DescribeAccessEntry, Launch, describe).await)?;
        Ok(answer.and_then(|answer| answer.access_entry?.r#type))
    }

    /// Whether the account has the service-linked role for spot.
    pub async fn has_spot_role(&self) -> Result<bool, ApiError> {
        let get = self.account.iam.get_role().role_name("AWSServiceRoleForEC2Spot").send();
        Ok(if_exists(self.account.call(ApiAction::GetRole, Launch, get).await)?.is_some())
    }
}
