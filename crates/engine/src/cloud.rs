//! What the engine needs of a cloud.

use std::sync::Arc;

use tenon_model::provisioner::{Aws, Resolved};
use tenon_model::{Catalog, Instance, InstanceId, LaunchOutcome, LaunchRequest, Notice};

/// Why a call to the cloud gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloudError {
    /// It was rejected for coming too fast, and had no effect.
    #[error("throttled: {0}")]
    Throttled(String),
    /// It failed or timed out, and may or may not have had its effect.
    #[error("{0}")]
    Unavailable(String),
    /// The settings or the permissions are wrong, so that trying again will not help until they change.
    #[error("{0}")]
    Refused(String),
}

/// What the cloud has said to the termination of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Termination {
    /// It is shutting down or terminated.
    Confirmed(InstanceId),
    /// This cluster has no such instance, or none yet.
    Unknown(InstanceId),
}

impl Termination {
    pub(crate) fn instance(&self) -> &InstanceId {
        let (Self::Confirmed(id) | Self::Unknown(id)) = self;
        id
    }
}

/// EC2, or a simulation of it.
///
/// An implementation times its calls out and keeps them within the request buckets. It does not retry: the engine does.
pub trait Cloud: Send + Sync + 'static {
    /// The region's instance types and prices. The engine asks every few minutes, and keeps the last good answer.
    fn catalog(&self) -> impl Future<Output = Result<Arc<Catalog>, CloudError>> + Send;

    /// What a Provisioner's settings resolve to. A selector that matches nothing is [`CloudError::Refused`].
    fn resolve(&self, settings: &Aws) -> impl Future<Output = Result<Resolved, CloudError>> + Send;

    /// Launches up to `request.count` instances. The same request again gives the same outcome, and no more instances.
    ///
    /// `Ok` is final, and so holds refused settings too. After any `Err` the same request goes out again.
    fn launch(&self, request: &LaunchRequest) -> impl Future<Output = Result<LaunchOutcome, CloudError>> + Send;

    /// Those of `ids` that the cloud shows, but for other clusters'. A new instance can be missing for minutes.
    fn describe(&self, ids: &[InstanceId]) -> impl Future<Output = Result<Vec<Instance>, CloudError>> + Send;

    /// The instances that are tagged for this cluster and not terminated. It can lag, but is never part of a list.
    fn list(&self) -> impl Future<Output = Result<Vec<Instance>, CloudError>> + Send;

    /// Terminates `ids`. One that the cloud will not terminate is left out, and spoils nothing for the others.
    fn terminate(&self, ids: &[InstanceId]) -> impl Future<Output = Result<Vec<Termination>, CloudError>> + Send;

    /// Waits up to 20 s for messages of the interruption queue. With no queue, it waits as long for none.
    fn notices(&self) -> impl Future<Output = Result<Vec<Notice>, CloudError>> + Send;

    /// Deletes a message from the queue.
    fn acknowledge(&self, receipt: &str) -> impl Future<Output = Result<(), CloudError>> + Send;

    /// Deletes old launch templates. The requests in `pending` may still be sent.
    fn delete_launch_templates(
        &self,
        pending: &[Arc<LaunchRequest>],
    ) -> impl Future<Output = Result<(), CloudError>> + Send;
}
