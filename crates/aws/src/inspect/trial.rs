//! Trying a launch: as a dry run, and what is left to do after a real one.

use std::time::Duration;

use aws_sdk_ec2::types::{InstanceMarketOptionsRequest, LaunchTemplateSpecification, MarketType, ResourceType};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::try_join_all;
use tenon_aws_calls::ApiAction::{
    CreateFleet, CreateLaunchTemplate, DeleteLaunchTemplate, GetConsoleOutput, RunInstances,
};
use tenon_aws_calls::ApiError;
use tenon_aws_calls::Priority::Launch;
use tenon_engine::CloudError;
use tenon_model::{CapacityType, InstanceId, LaunchRequest};

use super::Probe;
use crate::fleet::TemplateOverrides;
use crate::{AwsCloud, template};

/// How often, a second apart, a template is tried that is too new to show.
const TEMPLATE_TRIES: u32 = 10;

impl AwsCloud {
    /// Sends the calls of `request` with `DryRun`. They need real launch templates, which are removed again.
    pub async fn probe_launch(&self, request: &LaunchRequest) -> Result<Vec<Probe>, CloudError> {
        let groups = self.groups(request).await?;
        let created = try_join_all(groups.iter().map(|group| group.template.create(&self.account))).await;
        let mut probes = vec![(CreateLaunchTemplate, created.map(drop))];
        if probes[0].1.is_err() {
            return Ok(probes);
        }
        let fleet = self.fleet_call(request, &groups).dry_run(true);
        probes.push(once_the_template_shows(async || self.probe(CreateFleet, fleet.clone().send()).await).await);
        for group in &groups {
            probes.push(once_the_template_shows(async || self.probe_instance(request, group).await).await);
            let delete = async || (DeleteLaunchTemplate, template::delete(&self.account, group.template.name()).await);
            probes.push(once_the_template_shows(delete).await);
        }
        Ok(probes)
    }

    /// A fleet runs its instances with the caller's permissions, which its own dry run does not check.
    async fn probe_instance(&self, request: &LaunchRequest, group: &TemplateOverrides<'_>) -> Probe {
        let (_, of) = group.overrides[0];
        let template = LaunchTemplateSpecification::builder().launch_template_name(group.template.name()).version("1");
        let spot = InstanceMarketOptionsRequest::builder().market_type(MarketType::Spot).build();
        let run = self
            .account
            .ec2
            .run_instances()
            .dry_run(true)
            .min_count(1)
            .max_count(1)
            .launch_template(template.build())
            .instance_type(of.instance_type.as_str().into())
            .subnet_id(of.subnet.as_str())
            .set_instance_market_options((request.capacity_type == CapacityType::Spot).then_some(spot))
            .set_tag_specifications(Some(self.launch_tags(request, &[ResourceType::Instance, ResourceType::Volume])));
        self.probe(RunInstances, run.send()).await
    }

    /// Deletes the launch templates of `request`, which nothing else may be using.
    pub async fn delete_templates_of(&self, request: &LaunchRequest) -> Result<(), CloudError> {
        for group in self.groups(request).await? {
            template::delete(&self.account, group.template.name()).await?;
        }
        Ok(())
    }

    /// What an instance has lately written to its serial console.
    pub async fn console_output(&self, id: &InstanceId) -> Result<String, ApiError> {
        let get = self.account.ec2.get_console_output().instance_id(id.as_str());
        // Only Nitro types have the latest output. The others have what EC2 saved soon after they started.
        let answer = match self.account.call(GetConsoleOutput, Launch, get.clone().latest(true).send()).await {
            Err(error) if error.code == "UnsupportedOperation" => {
                self.account.call(GetConsoleOutput, Launch, get.send()).await
            }
            answer => answer,
        };
        let bytes = BASE64_STANDARD.decode(answer?.output.unwrap_or_default()).unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

async fn once_the_template_shows(probe: impl AsyncFn() -> Probe) -> Probe {
    for _ in 1..TEMPLATE_TRIES {
        match probe().await {
            (_, Err(error)) if error.is_missing_template() => tokio::time::sleep(Duration::from_secs(1)).await,
            probed => return probed,
        }
    }
    probe().await
}
