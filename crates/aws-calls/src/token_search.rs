//! Finding out from the instances' tags what a launch has done, when EC2's answer does not say.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tenon_engine::CloudError;
use tenon_model::{ErrorScope, Instance, LaunchOutcome, LaunchRequest, Name};
use tokio::time::Instant;

/// How long a new instance can be missing from `DescribeInstances`.
const LONGEST_LAG: Duration = Duration::from_mins(5);

/// Since when the instances of each token have been looked for.
#[derive(Debug, Default)]
pub struct TokenSearches(Mutex<BTreeMap<Name, Instant>>);

impl TokenSearches {
    /// The outcome of `request`, if the instances `found` by its token are all that it has, or all that will show.
    pub fn conclude(&self, request: &LaunchRequest, found: Vec<Instance>) -> Result<LaunchOutcome, CloudError> {
        let mut searches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        searches.retain(|_, since| since.elapsed() < 2 * LONGEST_LAG);
        let (seen, count) = (found.len(), request.count as usize);
        let mut outcome = LaunchOutcome::default();
        if seen < count {
            let message = format!("EC2 does not say what the request launched, and shows {seen} of {count} instances");
            if searches.entry(request.token.clone()).or_insert_with(Instant::now).elapsed() < LONGEST_LAG {
                return Err(CloudError::Unavailable(message));
            }
            outcome = LaunchOutcome::failed(ErrorScope::Transient, message);
        }
        for instance in found {
            let of = request.find_override(&instance.offering.instance_type, instance.subnet.as_deref());
            outcome.instances.extend(of.map(|of| (instance.id, of.clone())));
        }
        Ok(outcome)
    }
}
