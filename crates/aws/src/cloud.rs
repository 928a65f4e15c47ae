//! [`Cloud`] on AWS.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tenon_aws_calls::{Priority, TokenSearches, terminate_in_batches};
use tenon_engine::{Cloud, CloudError, Termination};
use tenon_model::provisioner::{Aws, Resolved};
use tenon_model::{Catalog, Instance, InstanceId, LaunchOutcome, LaunchRequest, Name, NodeSettings, Notice};

use crate::cached::Cached;
use crate::queue::{LONG_POLL_SECONDS, Queue};
use crate::template::UsedTemplates;
use crate::{Account, CatalogProvider, ClusterFacts, discovery, instances, user_data};

/// How long it can take for an upgrade of the control plane to be noticed.
const FACTS_AGE: Duration = Duration::from_mins(5);

/// Which cluster the instances are for.
#[derive(Clone, Debug)]
pub struct AwsSettings {
    /// The cluster's name in EKS, which its instances are tagged with.
    pub cluster_name: Name,
    /// What replaces the look-up in EKS.
    pub cluster: Option<ClusterFacts>,
    /// The name or the URL of the interruption queue.
    pub interruption_queue: Option<String>,
}

/// EC2 and the services around it, for one cluster.
#[derive(Debug)]
pub struct AwsCloud {
    pub(crate) account: Account,
    pub(crate) cluster_name: Name,
    pub(crate) templates: UsedTemplates,
    pub(crate) token_searches: TokenSearches,
    given_facts: Option<Arc<ClusterFacts>>,
    facts: Cached<ClusterFacts>,
    catalog_provider: CatalogProvider,
    pub(crate) queue: Option<Queue>,
}

impl AwsCloud {
    /// The cloud of `account`.
    pub fn in_account(account: Account, settings: AwsSettings) -> Self {
        Self {
            catalog_provider: CatalogProvider::new(account.clone()),
            account,
            cluster_name: settings.cluster_name,
            templates: UsedTemplates::default(),
            token_searches: TokenSearches::default(),
            given_facts: settings.cluster.map(Arc::new),
            facts: Cached::default(),
            queue: settings.interruption_queue.map(Queue::new),
        }
    }

    /// The cluster's facts. A launch takes them however old, and leaves refreshing them to housekeeping.
    pub(crate) async fn facts(&self, priority: Priority) -> Result<Arc<ClusterFacts>, CloudError> {
        let max_age = if priority == Priority::Launch { Duration::MAX } else { FACTS_AGE };
        match &self.given_facts {
            Some(given) => Ok(given.clone()),
            None => self.facts.get(max_age, ClusterFacts::look_up(&self.account, &self.cluster_name, priority)).await,
        }
    }

    pub(crate) fn instance_profile(settings: &Aws) -> Result<&Name, CloudError> {
        let missing = || CloudError::Refused("spec.aws.instanceProfile: is needed to launch nodes".into());
        settings.instance_profile.as_ref().ok_or_else(missing)
    }
}

impl Cloud for AwsCloud {
    async fn catalog(&self) -> Result<Arc<Catalog>, CloudError> {
        self.catalog_provider.catalog().await.map(Arc::new)
    }

    async fn resolve(&self, settings: &Aws) -> Result<Resolved, CloudError> {
        if settings.role.is_none() {
            Self::instance_profile(settings)?;
        }
        let facts = self.facts(Priority::Housekeeping).await?;
        // What would fail every launch is better said now, in the Provisioner's status.
        let node = NodeSettings { aws: settings.clone(), ..NodeSettings::default() };
        user_data::render(&self.cluster_name, &facts, &node, None)
            .map_err(|error| CloudError::Refused(error.to_string()))?;
        discovery::resolve(&self.account, &self.cluster_name, &facts, settings).await
    }

    async fn launch(&self, request: &LaunchRequest) -> Result<LaunchOutcome, CloudError> {
        self.create_fleet(request).await
    }

    async fn describe(&self, ids: &[InstanceId]) -> Result<Vec<Instance>, CloudError> {
        Ok(instances::describe(&self.account, &self.cluster_name, ids).await?)
    }

    async fn list(&self) -> Result<Vec<Instance>, CloudError> {
        Ok(instances::list(&self.account, &self.cluster_name).await?)
    }

    async fn terminate(&self, ids: &[InstanceId]) -> Result<Vec<Termination>, CloudError> {
        // Machines that were restored into another cluster name the first one's instances.
        let foreign = instances::foreign(&self.account, &self.cluster_name, ids).await?;
        let own: Vec<_> = ids.iter().filter(|id| !foreign.contains(id)).cloned().collect();
        let mut answers = terminate_in_batches(&own, |batch| instances::terminate(&self.account, batch)).await?;
        answers.extend(foreign.into_iter().map(Termination::Unknown));
        Ok(answers)
    }

    async fn notices(&self) -> Result<Vec<Notice>, CloudError> {
        let Some(queue) = &self.queue else {
            tokio::time::sleep(Duration::from_secs(LONG_POLL_SECONDS.into())).await;
            return Ok(Vec::new());
        };
        Ok(queue.receive(&self.account).await?)
    }

    async fn acknowledge(&self, receipt: &str) -> Result<(), CloudError> {
        let Some(queue) = &self.queue else { return Ok(()) };
        Ok(queue.delete(&self.account, receipt).await?)
    }

    async fn delete_launch_templates(&self, pending: &[Arc<LaunchRequest>]) -> Result<(), CloudError> {
        let mut needed = BTreeSet::new();
        for request in pending {
            match self.groups(request).await {
                // A request that cannot be sent needs no template.
                Err(CloudError::Refused(_)) => {}
                groups => needed.extend(groups?.iter().map(|group| group.template.name())),
            }
        }
        Ok(self.templates.delete_launch_templates(&self.account, &self.cluster_name, &needed).await?)
    }
}
