//! A served cloud, and clients of it.

use std::sync::Arc;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ec2::config::{Credentials, SharedCredentialsProvider};
use jiff::{SignedDuration, Timestamp};
use tenon_aws::{Account, AwsCloud, AwsSettings, ClusterFacts};
use tenon_aws_calls::ApiAction;
use tenon_engine::Clock;
use tenon_model::provisioner::Aws;
use tenon_model::{CapacityType, Catalog, InstanceId, LaunchOutcome, LaunchRequest, NodeSettings, Override, fixture};
use tenon_sim::cloud::{CloudFault, SimCloud};
use tenon_testbed::AwsServer;

pub(crate) struct Rig {
    pub(crate) sim: SimCloud,
    pub(crate) server: AwsServer,
    pub(crate) cloud: AwsCloud,
}

impl Rig {
    pub(crate) async fn start() -> Self {
        Self::selling(fixture::catalog()).await
    }

    /// A cloud whose reads do not lag. Its clock is a day behind, so that its launch templates are old at once.
    pub(crate) async fn selling(catalog: Catalog) -> Self {
        let sim =
            SimCloud::new(Arc::new(catalog), Clock::starting_at(Timestamp::now() - SignedDuration::from_hours(24)), 1);
        let server = AwsServer::start(sim.reconnect()).await;
        let rig = Self { cloud: client(&config(&server.url()), "shop", None), sim, server };
        rig.heal();
        rig
    }

    pub(crate) fn inject(&self, fault: CloudFault) {
        self.sim.inject(fault, None);
    }

    pub(crate) fn fail(&self, action: ApiAction, code: &str) {
        self.inject(CloudFault::CallError { action: Some(action), code: code.into() });
    }

    pub(crate) fn heal(&self) {
        self.sim.heal();
        self.inject(CloudFault::LaggingReads { delay: SignedDuration::ZERO });
    }

    /// A client that remembers nothing.
    pub(crate) fn restarted(&self) -> AwsCloud {
        client(&config(&self.server.url()), "shop", None)
    }

    pub(crate) fn calls(&self, action: ApiAction) -> usize {
        self.sim.calls().iter().filter(|call| call.action == action).count()
    }

    /// Asks for m5.xlarge in the first zone, or else m5.large in the second.
    pub(crate) fn request(&self, token: &str, count: u32) -> LaunchRequest {
        let subnets = self.sim.region().subnets();
        let overrides = ["m5.xlarge", "m5.large"].into_iter().zip(subnets).map(|(instance_type, subnet)| Override {
            instance_type: instance_type.into(),
            zone: subnet.zone,
            subnet: subnet.id,
            image: "ami-1".into(),
            ..Override::default()
        });
        LaunchRequest {
            token: token.into(),
            count,
            provisioner: "general".into(),
            capacity_type: CapacityType::OnDemand,
            overrides: overrides.collect(),
            node: NodeSettings { aws: settings(), security_groups: vec!["sg-1".into()], ..NodeSettings::default() },
        }
    }
}

pub(crate) fn settings() -> Aws {
    Aws { instance_profile: Some("nodes".into()), ..Aws::default() }
}

/// Reads neither the environment nor a profile.
pub(crate) fn config(url: &str) -> SdkConfig {
    let credentials = SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "test"));
    let config = SdkConfig::builder().behavior_version(BehaviorVersion::latest()).credentials_provider(credentials);
    config.region(Region::from_static("us-east-1")).endpoint_url(url).build()
}

pub(crate) fn client(config: &SdkConfig, cluster_name: &str, cluster: Option<ClusterFacts>) -> AwsCloud {
    let settings =
        AwsSettings { cluster_name: cluster_name.into(), cluster, interruption_queue: Some("notices".into()) };
    // The server takes the access key for the name of the cluster whose stack the caller's role is from.
    let credentials = SharedCredentialsProvider::new(Credentials::new(cluster_name, "test", None, None, "test"));
    let config = config.to_builder().credentials_provider(credentials).build();
    AwsCloud::in_account(Account::new(&config, tenon_aws::Retries::ByCaller).expect("a region"), settings)
}

pub(crate) fn facts(service_cidr: &str) -> ClusterFacts {
    ClusterFacts {
        endpoint: "https://given.invalid".into(),
        certificate_authority: b"PEM".into(),
        service_cidr: service_cidr.parse().expect("a range"),
        version: "1.34".into(),
    }
}

pub(crate) fn ids(outcome: &LaunchOutcome) -> Vec<InstanceId> {
    outcome.instances.iter().map(|(id, _)| id.clone()).collect()
}
