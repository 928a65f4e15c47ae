//! A simulated EC2, as awkward as the real one, and the same for the same seed.
//!
//! | File | Job |
//! |---|---|
//! | `trouble` | What can be made to go wrong |
//! | `region` | The state, and what every call passes: buckets, outages, the log |
//! | `fleet` | `CreateFleet` |
//! | `instances` | An instance's truth, and what describing and terminating make of it |
//! | `discovery` | Subnets, addresses and images |
//! | `queue` | The interruption queue |
//! | `kubelet` | The node that an instance registers |
//! | `client` | [`tenon_engine::Cloud`] on top of it all |

mod client;
mod discovery;
mod fleet;
mod instances;
mod kubelet;
mod queue;
mod region;
#[cfg(test)]
mod tests;
mod trouble;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tenon_aws_calls::Pacer;
use tenon_engine::Clock;
use tenon_model::{Catalog, InstanceId, LaunchRequest, Node, NoticeKind};
use tokio::sync::futures::OwnedNotified;

pub use fleet::Fleet;
pub use instances::{Ending, Page, SimInstance};
pub use region::{LoggedCall, Region};
pub use trouble::Trouble;

/// A client of a simulated region, and a view of its truth. It starts no task: time is caught up with on each use.
#[derive(Debug)]
pub struct SimCloud {
    region: Arc<Mutex<Region>>,
    clock: Clock,
    pacer: Pacer,
}

impl SimCloud {
    /// The cluster that the instances launched through [`tenon_engine::Cloud`] are tagged for.
    pub const CLUSTER: &str = "simulated";

    /// An empty region that sells `catalog`, with one subnet in each of its zones and no quotas.
    pub fn new(catalog: Arc<Catalog>, clock: Clock, seed: u64) -> Self {
        Self { region: Arc::new(Mutex::new(Region::new(catalog, clock.now(), seed))), clock, pacer: Pacer::default() }
    }

    /// Another client of the same region, which knows nothing of this one's calls: a restarted or a second daemon.
    #[must_use]
    pub fn reconnect(&self) -> Self {
        Self { region: self.region.clone(), clock: self.clock.clone(), pacer: Pacer::default() }
    }

    /// The region as of now, locked.
    pub fn region(&self) -> MutexGuard<'_, Region> {
        let mut region = self.region.lock().unwrap_or_else(PoisonError::into_inner);
        region.advance(self.clock.now());
        region
    }

    /// Makes something go wrong from now until `until`, or for good. Of two that set one figure, the later holds.
    pub fn inject(&self, trouble: Trouble, until: Option<Timestamp>) {
        self.region().troubles.push((trouble, until));
    }

    /// Ends every trouble.
    pub fn heal(&self) {
        self.region().troubles.clear();
    }

    /// Queues a notice about an instance. A spot interruption takes it two minutes later, and a state change at once.
    pub fn interrupt(&self, id: &InstanceId, kind: NoticeKind) {
        self.region().interrupt(id, kind);
    }

    /// Ends an instance with no notice.
    pub fn vanish(&self, id: &InstanceId) {
        self.region().end(id, Ending::Vanished);
    }

    /// Queues a message that changes nothing: a repeat, one about a stranger, or with `None` an unreadable one.
    pub fn send(&self, about: Option<Vec<(InstanceId, NoticeKind)>>) {
        self.region().send(about);
    }

    /// Publishes new recommended images.
    pub fn release_images(&self) {
        self.region().image_release += 1;
    }

    /// Starts an instance of the first override, tagged for `cluster`, as if `request` had been made at `at`.
    ///
    /// `None` if the region does not sell it or has no such subnet.
    pub fn plant(&self, cluster: &str, request: &LaunchRequest, at: Timestamp) -> Option<Arc<SimInstance>> {
        self.region().start(cluster, &Arc::new(request.clone()), request.overrides.first()?, at)
    }

    /// Every instance that there has been, in the order of their launches.
    pub fn instances(&self) -> Vec<Arc<SimInstance>> {
        self.region().instances.clone()
    }

    /// The instances that have not ended, in the order of their launches.
    pub fn running(&self) -> Vec<Arc<SimInstance>> {
        self.region().running().cloned().collect()
    }

    /// The instance `id`, ended or not.
    pub fn instance(&self, id: &InstanceId) -> Option<Arc<SimInstance>> {
        self.region().instance(id).cloned()
    }

    /// The node that the kubelet of `instance` would register: not stored, and not Ready yet.
    pub fn node(&self, instance: &SimInstance) -> Node {
        self.region().node(instance)
    }

    /// Every call so far, in order.
    pub fn calls(&self) -> Vec<LoggedCall> {
        self.region().calls.clone()
    }

    /// How many messages are not acknowledged yet.
    pub fn queued(&self) -> usize {
        self.region().queue.len()
    }

    /// Follows launches and endings, from the region's first.
    pub fn changes(&self) -> Changes {
        Changes { cloud: self.reconnect(), seen: 0 }
    }

    /// Whatever happens in the region from now on.
    fn news(&self) -> OwnedNotified {
        self.region().news.clone().notified_owned()
    }

    /// Returns when there is `news`, or something is due to happen, or at `deadline`.
    async fn wait(&self, news: OwnedNotified, deadline: Option<Timestamp>) {
        let due = self.region().next_reclaim().into_iter().chain(deadline).min();
        tokio::select! {
            biased;
            () = news => {}
            () = self.clock.sleep_until(due.unwrap_or_default()), if due.is_some() => {}
        }
    }
}

/// The launches and endings of a region's instances.
#[derive(Debug)]
pub struct Changes {
    cloud: SimCloud,
    seen: usize,
}

impl Changes {
    /// An instance as it was just after the next launch or ending, if that has happened.
    pub fn try_next(&mut self) -> Option<Arc<SimInstance>> {
        let instance = self.cloud.region().history.get(self.seen).cloned()?;
        self.seen += 1;
        Some(instance)
    }

    /// Waits for [`Changes::try_next`] to have something. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Arc<SimInstance> {
        loop {
            let news = self.cloud.news();
            if let Some(instance) = self.try_next() {
                return instance;
            }
            self.cloud.wait(news, None).await;
        }
    }
}
