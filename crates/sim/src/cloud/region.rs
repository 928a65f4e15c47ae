//! A region's state, and what every call passes on its way in and out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tenon_aws_calls::{ApiAction, ApiError, Priority, TokenBucket};
use tenon_model::{Catalog, InstanceId, Name, Quota};
use tokio::sync::Notify;

use super::discovery::SimSubnet;
use super::fleet::Receipt;
use super::queue::Message;
use super::trouble::admits;
use super::{Ending, SimInstance, Trouble};

/// One call that reached the region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedCall {
    /// When.
    pub at: Timestamp,
    /// What it asked.
    pub action: ApiAction,
    /// The instances that it named.
    pub instances: Vec<InstanceId>,
    /// The code that it failed with.
    pub error: Option<String>,
}

/// A region, with EC2's calls as its methods. Make each inside [`Region::serve`].
#[derive(Debug)]
pub struct Region {
    pub(super) now: Timestamp,
    pub(super) rng: ChaCha8Rng,
    pub(super) catalog: Arc<Catalog>,
    pub(super) troubles: Vec<(Trouble, Option<Timestamp>)>,
    pub(super) calls: Vec<LoggedCall>,
    pub(super) subnets: Vec<SimSubnet>,
    pub(super) image_release: u32,
    pub(super) tokens: BTreeMap<Name, Receipt>,
    pub(super) used_vcpus: BTreeMap<Quota, u32>,
    pub(super) instances: Vec<Arc<SimInstance>>,
    /// Places in `instances`.
    pub(super) by_id: BTreeMap<InstanceId, usize>,
    /// The places of those that have not ended.
    pub(super) alive: BTreeSet<usize>,
    /// Each instance as it was after each launch and ending.
    pub(super) history: Vec<Arc<SimInstance>>,
    pub(super) reclaims: BTreeSet<(Timestamp, InstanceId)>,
    pub(super) queue: Vec<Message>,
    /// Not a `watch` channel, which wakes its receivers in an order that no seed decides.
    pub(super) news: Arc<Notify>,
    buckets: BTreeMap<ApiAction, TokenBucket>,
}

impl Region {
    pub(super) fn new(catalog: Arc<Catalog>, now: Timestamp, seed: u64) -> Self {
        Self {
            now,
            rng: ChaCha8Rng::seed_from_u64(seed),
            subnets: SimSubnet::for_each_zone(&catalog),
            catalog,
            troubles: Vec::new(),
            calls: Vec::new(),
            image_release: 1,
            tokens: BTreeMap::new(),
            used_vcpus: BTreeMap::new(),
            instances: Vec::new(),
            by_id: BTreeMap::new(),
            alive: BTreeSet::new(),
            history: Vec::new(),
            reclaims: BTreeSet::new(),
            queue: Vec::new(),
            news: Arc::default(),
            buckets: BTreeMap::new(),
        }
    }

    /// What the region sells.
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// The region's time.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Answers a call about `instances`, unless its bucket is empty or a trouble gets in the way, and logs it.
    pub fn serve<T>(
        &mut self,
        action: ApiAction,
        instances: &[InstanceId],
        answer: impl FnOnce(&mut Self) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let mut result = self.admit(action).and_then(|()| answer(self));
        let lost = self.trouble(|trouble| match trouble {
            Trouble::LostReplies { action: only, percent } if admits(only, &action) => Some(*percent),
            _ => None,
        });
        if self.happens(lost) {
            result = Err(ApiError::new(action, ApiError::NO_ANSWER, "the call timed out"));
        }
        let error = result.as_ref().err().map(|error| error.code.clone());
        self.calls.push(LoggedCall { at: self.now, action, instances: instances.to_vec(), error });
        result
    }

    fn admit(&mut self, action: ApiAction) -> Result<(), ApiError> {
        let (mut throttled, mut broken, mut code) = (None, None, None);
        for (trouble, _) in &self.troubles {
            match trouble {
                Trouble::Throttling { action: only, percent } if admits(only, &action) => throttled = Some(*percent),
                Trouble::Outage { action: only, percent } if admits(only, &action) => broken = Some(*percent),
                Trouble::CallError { action: only, code: own } if admits(only, &action) => code = Some(own.clone()),
                _ => {}
            }
        }
        let empty =
            self.buckets.entry(action).or_insert_with(|| TokenBucket::of(action)).take(Priority::Launch).is_err();
        if empty || self.happens(throttled) {
            return Err(ApiError::new(action, "RequestLimitExceeded", "Request limit exceeded."));
        }
        if self.happens(broken) {
            return Err(ApiError::new(action, "InternalError", "An internal error has occurred."));
        }
        code.map_or(Ok(()), |code| Err(ApiError::new(action, code.as_str(), "The call was refused.")))
    }

    /// Catches up with `now`: takes the spot instances that are due, and forgets the troubles that are over.
    pub(super) fn advance(&mut self, now: Timestamp) {
        while self.next_reclaim().is_some_and(|due| due <= now)
            && let Some((due, id)) = self.reclaims.pop_first()
        {
            self.now = due;
            self.reclaim(&id, Ending::Reclaimed);
        }
        self.now = now;
        self.troubles.retain(|(_, until)| until.is_none_or(|until| now < until));
    }

    pub(super) fn next_reclaim(&self) -> Option<Timestamp> {
        self.reclaims.first().map(|&(due, _)| due)
    }

    /// What `pick` finds in the latest trouble in which it finds anything.
    pub(super) fn trouble<T>(&self, pick: impl Fn(&Trouble) -> Option<T>) -> Option<T> {
        self.troubles.iter().rev().find_map(|(trouble, _)| pick(trouble))
    }

    pub(super) fn suffers(&self, is_it: impl Fn(&Trouble) -> bool) -> bool {
        self.troubles.iter().any(|(trouble, _)| is_it(trouble))
    }

    pub(super) fn happens(&mut self, percent: Option<u32>) -> bool {
        percent.is_some_and(|percent| self.rng.random_range(0..100) < percent)
    }

    pub(super) fn up_to(&mut self, longest: SignedDuration) -> SignedDuration {
        SignedDuration::from_millis(self.rng.random_range(0..=longest.as_millis() as i64))
    }
}
