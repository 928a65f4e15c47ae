//! Terminating many instances in few calls.

use tenon_engine::{CloudError, Termination};
use tenon_model::{ErrorScope, InstanceId};

use crate::ApiError;

/// The most IDs that `TerminateInstances` takes.
const TERMINATE_BATCH: usize = 1000;

/// Terminates all of `ids` that `terminate` will.
///
/// One unknown or protected instance fails a whole call, so a batch that is refused is halved until it stands alone.
pub async fn terminate_in_batches<'a, Call>(
    ids: &'a [InstanceId],
    terminate: impl Fn(&'a [InstanceId]) -> Call,
) -> Result<Vec<Termination>, CloudError>
where
    Call: Future<Output = Result<Vec<InstanceId>, ApiError>>,
{
    let mut batches: Vec<_> = ids.chunks(TERMINATE_BATCH).rev().collect();
    let mut ended = Vec::new();
    while let Some(batch) = batches.pop() {
        match terminate(batch).await {
            Ok(ids) => ended.extend(ids.into_iter().map(Termination::Confirmed)),
            Err(error) if error.scope() == ErrorScope::Transient => return Err(error.into()),
            Err(error) if batch.len() == 1 => {
                tracing::warn!(instance = %batch[0], %error, "not terminated");
                // A policy that allows only tagged instances fails for one that does not exist, before EC2 can say so.
                if ["InvalidInstanceID.NotFound", "UnauthorizedOperation"].contains(&error.code.as_str()) {
                    ended.push(Termination::Unknown(batch[0].clone()));
                }
            }
            Err(_) => {
                let (first, second) = batch.split_at(batch.len() / 2);
                batches.extend([second, first]);
            }
        }
    }
    Ok(ended)
}
