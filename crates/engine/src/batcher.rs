//! Turning many requests about single instances into few calls.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use tenon_model::InstanceId;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::CloudError;

/// The most instances in one call.
const MAX_BATCH: usize = 200;
/// The least time between calls. A single request is sent at once, and those that follow are batched.
const SPACING: Duration = Duration::from_millis(50);

type BatchResult<T> = Result<Option<T>, CloudError>;

/// Asks about one instance at a time, through calls that are about many.
pub(crate) struct Batcher<T>(mpsc::UnboundedSender<(InstanceId, oneshot::Sender<BatchResult<T>>)>);

impl<T: Clone + Send + 'static> Batcher<T> {
    /// Starts a service that makes `call`, whose results `id_of` tells apart.
    pub(crate) fn new<F>(
        services: &mut JoinSet<()>,
        call: impl Fn(Vec<InstanceId>) -> F + Send + 'static,
        id_of: fn(&T) -> &InstanceId,
    ) -> Self
    where
        F: Future<Output = Result<Vec<T>, CloudError>> + Send,
    {
        let (sender, mut requests) = mpsc::unbounded_channel::<(InstanceId, oneshot::Sender<_>)>();
        services.spawn(async move {
            let mut batch = Vec::new();
            while requests.recv_many(&mut batch, MAX_BATCH).await > 0 {
                batch.retain(|(_, reply)| !reply.is_closed());
                if batch.is_empty() {
                    continue;
                }
                let found = call(batch.iter().map(|(id, _)| id.clone()).unique().collect()).await;
                let found =
                    found.map(|found| found.into_iter().map(|it| (id_of(&it).clone(), it)).collect::<BTreeMap<_, _>>());
                for (id, reply) in batch.drain(..) {
                    // A caller that has gone away needs no answer.
                    let _ = reply.send(found.as_ref().map(|found| found.get(&id).cloned()).map_err(CloudError::clone));
                }
                tokio::time::sleep(SPACING).await;
            }
        });
        Self(sender)
    }

    /// What the next call says about `id`.
    pub(crate) async fn ask(&self, id: &InstanceId) -> BatchResult<T> {
        let (reply, answer) = oneshot::channel();
        // If the service has ended, `reply` is dropped here and the answer says so.
        let _ = self.0.send((id.clone(), reply));
        answer.await.unwrap_or_else(|_| Err(CloudError::Unavailable("the daemon is stopping".into())))
    }
}
