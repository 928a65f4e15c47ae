//! Leader election on a lease. It saves work; client tokens and write preconditions are what keep two leaders safe.
//!
//! No daemon trusts another's clock. A leader stops by its own once renewals have failed for [`RENEW_DEADLINE`], and a standby
//! takes over once it has itself seen the lease stay unchanged for the longer [`LEASE_DURATION`].

use std::sync::Arc;
use std::time::Duration;

use tenon_model::Name;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::{Clock, Cluster, ClusterError, Lease};

const RENEW_DEADLINE: Duration = Duration::from_secs(12);
const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(4);
const POLL_EVERY: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

/// For how long this daemon may act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leadership {
    None,
    Until(Instant),
    /// A dry run writes nothing, and so needs no lease.
    Unlimited,
}

impl Leadership {
    pub(crate) fn is_running(self) -> bool {
        match self {
            Self::None => false,
            Self::Until(end) => Instant::now() < end,
            Self::Unlimited => true,
        }
    }
}

/// Takes the lease whenever it is free and keeps it for as long as it can, for ever.
pub(crate) async fn elect(
    cluster: Arc<impl Cluster>,
    identity: Name,
    clock: Clock,
    leadership: watch::Sender<Leadership>,
) {
    let mut seen = None;
    loop {
        let started = Instant::now();
        let result = timeout(CALL_TIMEOUT, try_to_lead(&*cluster, &identity, &clock, &mut seen)).await;
        let result = result.unwrap_or_else(|_| Err(ClusterError::Unavailable("timed out".into())));
        let new = match &result {
            Ok(true) => Leadership::Until(started + RENEW_DEADLINE),
            Ok(false) => Leadership::None,
            Err(ClusterError::Conflict) => *leadership.borrow(),
            Err(error) => {
                tracing::warn!(%error, "cannot reach the lease");
                *leadership.borrow()
            }
        };
        let new = if new.is_running() { new } else { Leadership::None };
        // A timely renewal changes nothing, and need not wake the loop.
        leadership.send_if_modified(|current| {
            let previous = std::mem::replace(current, new);
            previous != new && !(previous.is_running() && new.is_running())
        });
        sleep(if result == Ok(true) { RENEW_EVERY } else { POLL_EVERY }).await;
    }
}

/// Whether the lease is ours after one attempt. `seen` is the lease as it was last read, and since when it has been so.
async fn try_to_lead(
    cluster: &impl Cluster,
    identity: &Name,
    clock: &Clock,
    seen: &mut Option<(Lease, Instant)>,
) -> Result<bool, ClusterError> {
    let current = cluster.lease().await?;
    if let Some(lease) = current.as_ref().filter(|lease| lease.holder.as_ref().is_some_and(|holder| holder != identity))
    {
        seen.take_if(|(earlier, _)| earlier != lease);
        let (_, since) = seen.get_or_insert_with(|| (lease.clone(), Instant::now()));
        if since.elapsed() < LEASE_DURATION {
            return Ok(false);
        }
    }
    let version = current.and_then(|lease| lease.version);
    cluster.put_lease(&Lease { holder: Some(identity.clone()), renewed: clock.now(), version }).await?;
    Ok(true)
}

/// Frees the lease if it is ours, so that a standby need not wait.
pub(crate) async fn release(cluster: &impl Cluster, identity: &Name) {
    let release = async {
        match cluster.lease().await?.filter(|lease| lease.holder.as_ref() == Some(identity)) {
            Some(lease) => cluster.put_lease(&Lease { holder: None, ..lease }).await.map(drop),
            None => Ok(()),
        }
    };
    if !matches!(timeout(CALL_TIMEOUT, release).await, Ok(Ok(()))) {
        tracing::warn!("cannot free the lease, so it will run out");
    }
}
