//! Launching, with `CreateFleet` of type `instant`.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::time::Duration;

use aws_sdk_ec2::operation::create_fleet::CreateFleetOutput;
use aws_sdk_ec2::types::{
    DefaultTargetCapacityType, FleetLaunchTemplateConfigRequest, FleetLaunchTemplateOverridesRequest,
    FleetLaunchTemplateSpecificationRequest, FleetOnDemandAllocationStrategy, FleetType,
    LaunchTemplateAndOverridesResponse, OnDemandOptionsRequest, ResourceType, SpotAllocationStrategy,
    SpotOptionsRequest, TargetCapacitySpecificationRequest,
};
use futures::future::try_join_all;
use itertools::Itertools;
use tenon_aws_calls::{ApiAction, ApiError, Priority};
use tenon_engine::CloudError;
use tenon_model::provisioner::ImageFamily;
use tenon_model::{
    CapacityType, ErrorScope, InstanceId, LaunchError, LaunchOutcome, LaunchRequest, Name, Override, label,
};
use tokio::time::Instant;

use crate::api::tagged;
use crate::template::{LaunchTemplate, Tags, is_missing, tag_specification};
use crate::{AwsCloud, discovery, instances, user_data};

/// How long a new instance can be missing from `DescribeInstances`.
const LONGEST_LAG: Duration = Duration::from_mins(5);

/// A launch template, and the overrides that boot from it, each with its place in the request.
pub(crate) struct TemplateOverrides<'a> {
    pub(crate) template: LaunchTemplate,
    overrides: Vec<(u32, &'a Override)>,
}

impl AwsCloud {
    /// Sends `request`. An error means that the same request should go out again.
    pub(crate) async fn create_fleet(&self, request: &LaunchRequest) -> Result<LaunchOutcome, CloudError> {
        let groups = match self.groups(request).await {
            Err(CloudError::Refused(message)) => return Ok(refused(ErrorScope::Settings, message)),
            groups => groups?,
        };
        let created = try_join_all(groups.iter().map(|group| self.templates.ensure(&self.account, &group.template)));
        if let Err(error) = created.await {
            return error.into_outcome();
        }
        match self.send(request, &groups).await {
            Ok(answer) => Ok(self.outcome(request, &answer)),
            Err(error) if error.code == "IdempotentParameterMismatch" => self.find_by_token(request).await,
            Err(error) if is_missing(&error) => {
                self.templates.forget();
                Err(CloudError::Unavailable(error.to_string()))
            }
            Err(error) => error.into_outcome(),
        }
    }

    /// The request's overrides by launch template: one for each image and pod count.
    pub(crate) async fn groups<'a>(
        &self,
        request: &'a LaunchRequest,
    ) -> Result<Vec<TemplateOverrides<'a>>, CloudError> {
        let mut by_template = BTreeMap::<_, Vec<_>>::new();
        for (place, of) in (0..).zip(&request.overrides) {
            by_template.entry((&of.image, of.max_pods, of.unlimited_credits)).or_default().push((place, of));
        }
        let (node, facts) = (&request.node, self.facts(Priority::Launch).await?);
        let mut groups = Vec::new();
        for ((image, max_pods, unlimited_credits), overrides) in by_template {
            let user_data = user_data::render(&self.cluster_name, &facts, node, max_pods);
            let template = LaunchTemplate {
                image: image.clone(),
                instance_profile: Self::instance_profile(&node.aws)?.clone(),
                security_groups: node.security_groups.clone(),
                volumes: node.aws.volumes(&self.data_device(node.aws.image_family, image).await?),
                user_data: user_data.map_err(|error| CloudError::Refused(error.to_string()))?,
                capacity_type: request.capacity_type,
                tags: self.tags(request),
                unlimited_credits,
            };
            groups.push(TemplateOverrides { template, overrides });
        }
        Ok(groups)
    }

    /// The device that `volumeSize` is about. Only EC2 knows what a custom image calls its root.
    async fn data_device(&self, family: ImageFamily, image: &Name) -> Result<Name, CloudError> {
        if family != ImageFamily::Custom {
            return Ok(family.data_device().into());
        }
        let found = discovery::describe_images(&self.account, [image], Priority::Launch).await?;
        let root = found.into_iter().find_map(|image| image.root_device_name);
        root.map(Name::from).ok_or_else(|| CloudError::Refused(format!("spec.aws.images: {image} is not available")))
    }

    fn tags(&self, request: &LaunchRequest) -> Tags {
        let mut tags = Tags::from([("Name".into(), format!("{}/{}", self.cluster_name, request.provisioner).into())]);
        tags.extend(request.node.aws.tags.clone());
        tags.extend([
            (label::CLUSTER_TAG.into(), self.cluster_name.clone()),
            (label::PROVISIONER.into(), request.provisioner.clone()),
            // Kubernetes' own cloud controller knows its instances by this one.
            (format!("kubernetes.io/cluster/{}", self.cluster_name).into(), "owned".into()),
        ]);
        tags
    }

    async fn send(
        &self,
        request: &LaunchRequest,
        groups: &[TemplateOverrides<'_>],
    ) -> Result<CreateFleetOutput, ApiError> {
        let mut tags = self.tags(request);
        tags.insert(label::TOKEN_TAG.into(), request.token.clone());
        let tags = [ResourceType::Fleet, ResourceType::Instance, ResourceType::Volume]
            .map(|kind| tag_specification(kind, &tags));
        let fleet = self.account.ec2.create_fleet().r#type(FleetType::Instant).client_token(request.token.as_str());
        let (fleet, capacity_type) = match request.capacity_type {
            CapacityType::Spot => {
                let strategy = SpotAllocationStrategy::PriceCapacityOptimized;
                let options = SpotOptionsRequest::builder().allocation_strategy(strategy).build();
                (fleet.spot_options(options), DefaultTargetCapacityType::Spot)
            }
            // The request's order knows of discounts and of zones that are short of nodes, and EC2's prices do not.
            CapacityType::OnDemand => {
                let strategy = FleetOnDemandAllocationStrategy::Prioritized;
                let options = OnDemandOptionsRequest::builder().allocation_strategy(strategy).build();
                (fleet.on_demand_options(options), DefaultTargetCapacityType::OnDemand)
            }
        };
        let target = TargetCapacitySpecificationRequest::builder()
            .total_target_capacity(request.count.try_into().unwrap_or(i32::MAX))
            .default_target_capacity_type(capacity_type);
        let fleet = fleet
            .target_capacity_specification(target.build())
            .set_launch_template_configs(Some(groups.iter().map(TemplateOverrides::config).collect()))
            .set_tag_specifications(Some(tags.into()));
        self.account.call(ApiAction::CreateFleet, Priority::Launch, fleet.send()).await
    }

    fn outcome(&self, request: &LaunchRequest, answer: &CreateFleetOutput) -> LaunchOutcome {
        let named = |config: Option<&LaunchTemplateAndOverridesResponse>| {
            let named = config?.overrides()?;
            find_override(request, named.instance_type()?.as_str(), named.subnet_id()).cloned()
        };
        let mut outcome = LaunchOutcome::default();
        for launched in answer.instances() {
            // An instance that is paid for is reported, even if EC2 does not say what it came from.
            let of = named(launched.launch_template_and_overrides()).or_else(|| request.overrides.first().cloned());
            let ids = launched.instance_ids().iter().map(|id| InstanceId(id.into()));
            outcome.instances.extend(ids.cartesian_product(of));
        }
        for failed in answer.errors() {
            let code = failed.error_code().unwrap_or(ApiError::NO_ANSWER);
            let error = ApiError::new(ApiAction::CreateFleet, code, failed.error_message().unwrap_or_default());
            let mut refusal = error.launch_error(named(failed.launch_template_and_overrides()));
            if is_missing(&error) {
                self.templates.forget();
                refusal.scope = ErrorScope::Transient;
            }
            outcome.errors.push(refusal);
        }
        if outcome == LaunchOutcome::default() {
            return refused(ErrorScope::Transient, "EC2 launched nothing, and gave no reason".into());
        }
        outcome
    }

    /// What an earlier call with this token launched, when its parameters cannot be made again: tenon has been
    /// upgraded since, or the cluster's endpoint has changed.
    async fn find_by_token(&self, request: &LaunchRequest) -> Result<LaunchOutcome, CloudError> {
        let filters = vec![tagged(label::CLUSTER_TAG, &self.cluster_name), tagged(label::TOKEN_TAG, &request.token)];
        let found = instances::matching(&self.account, filters, Priority::Launch).await?;
        let (seen, count) = (found.len(), request.count as usize);
        let mut outcome = LaunchOutcome::default();
        if seen < count {
            let message =
                format!("the token was used with other parameters, and EC2 shows {seen} of {count} instances");
            let mut mismatches = self.mismatches.lock().unwrap_or_else(PoisonError::into_inner);
            if mismatches.entry(request.token.clone()).or_insert_with(Instant::now).elapsed() < LONGEST_LAG {
                return Err(CloudError::Unavailable(message));
            }
            outcome = refused(ErrorScope::Transient, message);
        }
        for instance in found {
            let of = find_override(request, &instance.offering.instance_type, instance.subnet.as_deref());
            outcome.instances.extend(of.map(|of| (instance.id, of.clone())));
        }
        Ok(outcome)
    }
}

impl TemplateOverrides<'_> {
    fn config(&self) -> FleetLaunchTemplateConfigRequest {
        // By name, the request stays the same if the template has to be made again. Later versions are not ours.
        let template =
            FleetLaunchTemplateSpecificationRequest::builder().launch_template_name(self.template.name()).version("1");
        let overrides = self.overrides.iter().map(|&(place, of)| {
            FleetLaunchTemplateOverridesRequest::builder()
                .instance_type(of.instance_type.as_str().into())
                .subnet_id(of.subnet.as_str())
                .availability_zone(of.zone.as_str())
                .set_priority((self.template.capacity_type == CapacityType::OnDemand).then_some(place.into()))
                .build()
        });
        FleetLaunchTemplateConfigRequest::builder()
            .launch_template_specification(template.build())
            .set_overrides(Some(overrides.collect()))
            .build()
    }
}

/// The override of this type in this subnet or, where EC2 names no subnet, the first of this type.
fn find_override<'a>(request: &'a LaunchRequest, instance_type: &str, subnet: Option<&str>) -> Option<&'a Override> {
    request.overrides.iter().find(|of| of.instance_type == instance_type && subnet.is_none_or(|id| of.subnet == id))
}

fn refused(scope: ErrorScope, message: String) -> LaunchOutcome {
    LaunchOutcome { instances: Vec::new(), errors: vec![LaunchError { scope, of: None, message }] }
}
