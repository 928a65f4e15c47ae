//! What every call to AWS goes through: pacing, a timeout, and one kind of error.

use std::error::Error;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_ec2::primitives::DateTime;
use aws_sdk_ec2::types::Filter;
use itertools::Itertools;
use jiff::Timestamp;
use tenon_aws_calls::{ApiAction, ApiError, Pacer, Priority};
use tenon_engine::CloudError;
use tenon_model::Labels;
use tenon_model::{ErrorScope, Name};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the queue's long poll.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Neither the environment nor the profile names a region.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("no AWS region is set: set AWS_REGION, or a region in the AWS profile")]
pub struct NoRegion;

/// Who repeats a call that is throttled or fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retries {
    /// The daemon's engine does. A second layer would hide throttling from the pacer.
    ByCaller,
    /// The SDK does, for a command that asks each thing once.
    BySdk,
}

/// One region of an AWS account. Making it calls nothing, and its clones share their request buckets.
#[derive(Clone, Debug)]
pub struct Account {
    pub(crate) region: Name,
    pub(crate) ec2: aws_sdk_ec2::Client,
    pub(crate) eks: aws_sdk_eks::Client,
    pub(crate) events: aws_sdk_eventbridge::Client,
    pub(crate) iam: aws_sdk_iam::Client,
    pub(crate) pricing: aws_sdk_pricing::Client,
    pub(crate) servicequotas: aws_sdk_servicequotas::Client,
    pub(crate) sqs: aws_sdk_sqs::Client,
    pub(crate) ssm: aws_sdk_ssm::Client,
    pub(crate) sts: aws_sdk_sts::Client,
    pub(crate) pacer: Arc<Pacer>,
}

impl Account {
    /// The account that the AWS CLI would use.
    pub async fn from_environment(retries: Retries) -> Result<Self, NoRegion> {
        let regions = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::new());
        let region = regions.region().await.ok_or(NoRegion)?;
        Self::new(&aws_config::defaults(BehaviorVersion::latest()).region(region).load().await, retries)
    }

    /// The account that `config` describes, with tenon's timeouts where it sets none.
    pub fn new(config: &SdkConfig, retries: Retries) -> Result<Self, NoRegion> {
        let region = config.region().ok_or(NoRegion)?.as_ref();
        let ours = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_timeout(CALL_TIMEOUT);
        let timeouts = config.timeout_config().map(TimeoutConfig::to_builder).unwrap_or_default().take_unset_from(ours);
        let retries = if retries == Retries::BySdk { RetryConfig::standard() } else { RetryConfig::disabled() };
        let config = config.to_builder().retry_config(retries).timeout_config(timeouts.build()).build();
        let pricing = config.to_builder().region(Region::from_static(pricing_region(region))).build();
        Ok(Self {
            region: region.into(),
            ec2: aws_sdk_ec2::Client::new(&config),
            eks: aws_sdk_eks::Client::new(&config),
            events: aws_sdk_eventbridge::Client::new(&config),
            iam: aws_sdk_iam::Client::new(&config),
            pricing: aws_sdk_pricing::Client::new(&pricing),
            servicequotas: aws_sdk_servicequotas::Client::new(&config),
            sqs: aws_sdk_sqs::Client::new(&config),
            ssm: aws_sdk_ssm::Client::new(&config),
            sts: aws_sdk_sts::Client::new(&config),
            pacer: Arc::default(),
        })
    }

    /// Makes one call, when its bucket allows.
    pub(crate) async fn call<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        action: ApiAction,
        priority: Priority,
        send: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> Result<T, ApiError> {
        // The SDK's futures are tens of kilobytes each, and would otherwise add up in every caller's.
        let send = Box::pin(send);
        self.pacer.pace(action, priority, async { send.await.map_err(|error| api_error(action, &error)) }).await
    }

    /// Every item of a list, or an error: never a part of it. `split` takes a page apart into items and next token.
    pub(crate) async fn list<Item, Page, E, Call>(
        &self,
        action: ApiAction,
        priority: Priority,
        send: impl Fn(Option<String>) -> Call,
        split: impl Fn(Page) -> (Option<Vec<Item>>, Option<String>),
    ) -> Result<Vec<Item>, ApiError>
    where
        E: ProvideErrorMetadata + Error + 'static,
        Call: Future<Output = Result<Page, SdkError<E>>>,
    {
        let (mut all, mut token) = (Vec::new(), None);
        loop {
            let (items, next) = split(self.call(action, priority, send(token.clone())).await?);
            all.extend(items.unwrap_or_default());
            // An empty page is not the end. An empty token is.
            match next.filter(|next| !next.is_empty()) {
                None => return Ok(all),
                next if next == token => return Err(ApiError::new(action, ApiError::NO_ANSWER, "a page repeats")),
                next => token = next,
            }
        }
    }
}

/// The region of an availability zone, or the group of a Local Zone, such as `us-west-2-lax-1`. Each has its own prices.
pub(crate) fn zone_group(zone: &str) -> &str {
    zone.trim_end_matches(|c: char| c.is_ascii_lowercase())
}

/// The nearest of the few regions that serve the Pricing API.
fn pricing_region(region: &str) -> &'static str {
    match region.split('-').next() {
        Some("ap") => "ap-south-1",
        Some("cn") => "cn-northwest-1",
        Some("eu") => "eu-central-1",
        _ => "us-east-1",
    }
}

fn api_error<E: ProvideErrorMetadata + Error + 'static>(action: ApiAction, error: &SdkError<E>) -> ApiError {
    let Some(code) = error.code() else {
        let causes = successors(Some(error as &dyn Error), |&cause| cause.source()).join(": ");
        return ApiError::new(action, ApiError::NO_ANSWER, causes);
    };
    let coded = ApiError::new(action, code, error.message().unwrap_or_default());
    // EC2 reports a lack of capacity as a 500, but no server's error is the fault of the settings.
    let is_servers = error.raw_response().is_some_and(|response| response.status().is_server_error());
    if is_servers && coded.scope() == ErrorScope::Settings {
        return ApiError::new(action, ApiError::NO_ANSWER, format!("{code}: {}", coded.message));
    }
    coded
}

/// An EC2 filter that passes any of `values`.
pub(crate) fn filter(name: impl Into<String>, values: impl IntoIterator<Item = impl ToString>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(|value| value.to_string()).collect())).build()
}

/// An EC2 filter on the exact value of a tag. Unescaped, a cluster called `prod*` would own other clusters' instances.
pub(crate) fn tagged(key: &str, value: &str) -> Filter {
    filter(format!("tag:{key}"), [value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?")])
}

/// One of the SDK's times, to the second.
pub(crate) fn timestamp(time: Option<DateTime>) -> Option<Timestamp> {
    Timestamp::from_second(time?.secs()).ok()
}

/// Filters for having all of `tags`. Their values keep EC2's wildcards.
pub(crate) fn tag_filters(tags: &Labels) -> impl Iterator<Item = Filter> {
    tags.iter().map(|(key, value)| if value == "*" { filter("tag-key", [key]) } else { tagged(key, value) })
}

/// For a look-up whose errors say nothing about a Provisioner's settings, so that none replaces the last good answer.
#[expect(clippy::needless_pass_by_value, reason = "it is an argument of `map_err`")]
pub(crate) fn unanswered(error: ApiError) -> CloudError {
    CloudError::Unavailable(error.to_string())
}

/// A count in the SDK's type.
pub(crate) fn saturated(number: impl TryInto<i32>) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_in_an_owners_name_match_only_themselves() {
        assert_eq!(tagged("owner", r"a*b?c\").values(), [r"a\*b\?c\\"]);
    }
}
