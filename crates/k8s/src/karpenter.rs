//! Which of Karpenter's pools can still launch nodes.

use std::time::Duration;

use futures::stream::{self, Stream, StreamExt};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use tenon_api::karpenter::Kind;
use tenon_engine::ClusterError;
use tenon_model::{ActivePool, Change, KarpenterPools};

use crate::limiter::CallLimiter;

/// The kinds come and go with Karpenter, so they are listed and not watched.
const POLL_EVERY: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(20);

/// The pools whose limits still let them launch. A kind that the cluster lacks has none.
pub(crate) async fn active_pools(client: &Client) -> Result<Vec<ActivePool>, ClusterError> {
    let (mut active, limiter) = (Vec::new(), CallLimiter::new(1, TIMEOUT));
    for kind in Kind::POOLS {
        let api = Api::<DynamicObject>::all_with(client.clone(), &kind.resource());
        let pools = match limiter.run(api.list(&ListParams::default())).await {
            Err(ClusterError::NotFound) => continue,
            listed => listed?,
        };
        active.extend(pools.iter().filter(|pool| kind.is_active(&pool.data)).map(|pool| ActivePool {
            kind: kind.to_string().into(),
            name: pool.name_any().into(),
            stop_command: kind.stop_command(&pool.name_any()),
        }));
    }
    Ok(active)
}

/// The same, as the snapshot has it.
pub(crate) async fn pools(client: &Client) -> KarpenterPools {
    KarpenterPools(active_pools(client).await.map_err(|error| error.to_string()))
}

/// That nothing is known yet, and then each change.
pub(crate) fn changes(client: Client) -> impl Stream<Item = Change> {
    let unknown = KarpenterPools(Err("its pools have not been listed yet".into()));
    let later = stream::unfold((client, unknown.clone(), Duration::ZERO), async |(client, known, mut pause)| {
        loop {
            tokio::time::sleep(std::mem::replace(&mut pause, POLL_EVERY)).await;
            let listed = pools(&client).await;
            if listed != known {
                return Some((listed.clone(), (client, listed, pause)));
            }
        }
    });
    stream::iter([unknown]).chain(later).map(Change::KarpenterPools)
}
