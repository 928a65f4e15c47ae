//! What an account has beside its region's instances: the part that a user sets up, and can get wrong.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{CapacityType, FamilyClass, Offering, Quota};
use tenon_sim::cloud::Region;

use super::policy::AccessRequest;
use super::stack::{self, ACCOUNT, NODE_ROLE};
use super::wire::text;

pub(super) const VPC: &str = "vpc-00000000000000001";

/// How the account is set up. The default is how the manual's quick start leaves it.
#[derive(Clone, Debug)]
pub struct AccountSetup {
    /// Actions that the daemon's role has lost, such as `iam:PassRole`.
    pub denied: Vec<String>,
    /// The caller knowingly asks for more than its policy allows, so that a denial does not fail the test.
    pub expects_denials: bool,
    /// The role has the policy of 0.1.0, which allows a fleet only a template that has the cluster's tag.
    pub denies_unknown_templates: bool,
    /// The API server's URL. `None` if EKS has no such cluster.
    pub endpoint: Option<String>,
    /// The certificate of the cluster's authority.
    pub certificate_authority: String,
    /// The cluster's VPC. The subnets stay where they are.
    pub cluster_vpc: &'static str,
    /// The cluster's authentication mode.
    pub authentication_mode: &'static str,
    /// The type of the node role's access entry.
    pub access_entry: Option<&'static str>,
    /// The instance profile exists.
    pub has_instance_profile: bool,
    /// The instance profiles that hold the node role.
    pub profiles_of_role: Vec<&'static str>,
    /// The gateway of the subnets' default route.
    pub default_route: Option<&'static str>,
    /// The services that the VPC has endpoints for, such as `ecr.api`.
    pub vpc_endpoints: Vec<&'static str>,
    /// The queue's access policy.
    pub queue_policy: Value,
    /// The event patterns of the rules that send to the queue.
    pub rules: Vec<Value>,
    /// What every instance has written to its console.
    pub console: &'static str,
}

impl Default for AccountSetup {
    fn default() -> Self {
        Self {
            denied: Vec::new(),
            expects_denials: false,
            denies_unknown_templates: false,
            endpoint: Some("https://cluster.invalid".into()),
            certificate_authority: "a certificate".into(),
            cluster_vpc: VPC,
            authentication_mode: "API",
            access_entry: Some("EC2_LINUX"),
            has_instance_profile: true,
            profiles_of_role: vec!["nodes"],
            default_route: Some("nat-00000000000000001"),
            vpc_endpoints: Vec::new(),
            queue_policy: stack::resources("AWS::SQS::QueuePolicy", "")[0]["PolicyDocument"].clone(),
            rules: stack::resources("AWS::Events::Rule", "").iter().map(|rule| rule["EventPattern"].clone()).collect(),
            console: "",
        }
    }
}

impl AccountSetup {
    /// Whether the role has less than the shipped policies give it, and `request` needs what it lacks.
    pub(super) fn denies(&self, request: &AccessRequest) -> bool {
        let is_unknown_template =
            request.action == "ec2:CreateFleet" && request.resource.ends_with(":launch-template/*");
        self.denied.contains(&request.action) || self.denies_unknown_templates && is_unknown_template
    }

    pub(super) fn cluster(&self, input: &Value) -> Result<Value, ApiError> {
        let endpoint = self.endpoint.as_ref().ok_or_else(|| not_found(ApiAction::DescribeCluster))?;
        Ok(json!({"cluster": {
            "name": input["name"],
            "status": "ACTIVE",
            "version": "1.34",
            "endpoint": endpoint,
            "certificateAuthority": {"data": BASE64_STANDARD.encode(&self.certificate_authority)},
            "kubernetesNetworkConfig": {"ipFamily": "ipv4", "serviceIpv4Cidr": "172.20.0.0/16"},
            "resourcesVpcConfig": {"vpcId": self.cluster_vpc, "endpointPrivateAccess": true},
            "accessConfig": {"authenticationMode": self.authentication_mode},
        }}))
    }

    pub(super) fn describe_access_entry(&self, input: &Value) -> Result<Value, ApiError> {
        let kind = self.access_entry.filter(|_| input["principal"] == NODE_ROLE);
        kind.map(|kind| json!({"accessEntry": {"type": kind}})).ok_or_else(|| not_found(ApiAction::DescribeAccessEntry))
    }

    pub(super) fn instance_profile(&self) -> Result<Value, ApiError> {
        let profile = json!({"InstanceProfile": {"Roles": [{"RoleName": "nodes", "Arn": NODE_ROLE}]}});
        self.has_instance_profile.then_some(profile).ok_or_else(|| not_found(ApiAction::GetInstanceProfile))
    }

    pub(super) fn instance_profiles_for_role(&self) -> Value {
        let profiles = self.profiles_of_role.iter().map(|name| json!({"InstanceProfileName": name, "Path": "/"}));
        json!({"InstanceProfiles": Value::from_iter(profiles)})
    }

    /// The subnets have no table of their own, and use the main one.
    pub(super) fn route_tables(&self) -> Value {
        let default = self.default_route.map(|target| {
            let key = if target.starts_with("nat-") { "natGatewayId" } else { "gatewayId" };
            json!({"destinationCidrBlock": "0.0.0.0/0", key: target, "state": "active"})
        });
        let routes = json!([{"destinationCidrBlock": "10.0.0.0/8", "gatewayId": "local", "state": "active"}, default]);
        json!({"routeTableSet": [{"vpcId": VPC, "associationSet": [{"main": true}], "routeSet": routes}]})
    }

    pub(super) fn describe_vpc_endpoints(&self) -> Value {
        let endpoint = |service| json!({"serviceName": format!("com.amazonaws.{}.{service}", stack::REGION)});
        json!({"vpcEndpointSet": Value::from_iter(self.vpc_endpoints.iter().map(endpoint))})
    }

    /// A rule's name is its place among the rules.
    pub(super) fn rule_names(&self) -> Value {
        json!({"RuleNames": Value::from_iter((0..self.rules.len()).map(|place| place.to_string()))})
    }

    pub(super) fn rule(&self, input: &Value) -> Result<Value, ApiError> {
        let pattern = text(&input["Name"]).parse().ok().and_then(|place: usize| self.rules.get(place));
        let rule = pattern.map(|pattern| json!({"State": "ENABLED", "EventPattern": pattern.to_string()}));
        rule.ok_or_else(|| not_found(ApiAction::DescribeRule))
    }
}

pub(super) fn caller() -> Value {
    json!({"Account": ACCOUNT, "Arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/controller/session")})
}

pub(super) fn spot_role(region: &Region) -> Result<Value, ApiError> {
    let any = Offering { instance_type: "".into(), zone: "".into(), capacity_type: CapacityType::Spot };
    let is_missing = region.account_refusal(&any).is_some_and(|error| error.code.contains("ServiceLinkedRole"));
    if is_missing { Err(not_found(ApiAction::GetRole)) } else { Ok(json!({"Role": {"RoleName": "spot"}})) }
}

/// Only the quotas of the standard families are known.
pub(super) fn quota(region: &Region, input: &Value) -> Result<Value, ApiError> {
    let capacity_type = match text(&input["QuotaCode"]) {
        "L-1216C47A" => CapacityType::OnDemand,
        "L-34B43A08" => CapacityType::Spot,
        _ => return Err(not_found(ApiAction::GetServiceQuota)),
    };
    let vcpus = region.vcpu_limit(Quota { family_class: FamilyClass::Standard, capacity_type });
    Ok(json!({"Quota": {"Value": f64::from(vcpus.unwrap_or(1_000_000))}}))
}

fn not_found(action: ApiAction) -> ApiError {
    let code = if action.service() == "iam" { "NoSuchEntity" } else { "ResourceNotFoundException" };
    ApiError::new(action, code, "It does not exist.")
}
