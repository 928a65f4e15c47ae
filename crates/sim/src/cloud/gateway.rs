//! What every call passes through: request buckets, injected errors and the call log.

use tenon_aws_calls::{ApiAction, ApiError, Priority, TokenBucket};
use tenon_model::InstanceId;

use super::fault::{CloudFault, filter_matches};
use super::region::{LoggedCall, Region};

impl Region {
    /// Answers and logs a call about `instances`. It fails if its request bucket is empty or a fault applies.
    pub fn serve<T>(
        &mut self,
        action: ApiAction,
        instances: &[InstanceId],
        answer: impl FnOnce(&mut Self) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let mut result = self.admit(action).and_then(|()| answer(self));
        let lost = self.faults.latest(|fault| match fault {
            CloudFault::LostReplies { action: only, percent } if filter_matches(only, &action) => Some(*percent),
            _ => None,
        });
        if self.occurs(lost) {
            result = Err(ApiError::new(action, ApiError::NO_ANSWER, "the call timed out"));
        }
        let error = result.as_ref().err().map(|error| error.code.clone());
        self.calls.push(LoggedCall { at: self.now, action, instances: instances.to_vec(), error });
        result
    }

    fn admit(&mut self, action: ApiAction) -> Result<(), ApiError> {
        let (mut throttled, mut broken, mut code) = (None, None, None);
        for fault in self.faults.iter() {
            match fault {
                CloudFault::Throttling { action: only, percent } if filter_matches(only, &action) => {
                    throttled = Some(*percent);
                }
                CloudFault::Outage { action: only, percent } if filter_matches(only, &action) => {
                    broken = Some(*percent);
                }
                CloudFault::CallError { action: only, code: own } if filter_matches(only, &action) => {
                    code = Some(own.clone());
                }
                _ => {}
            }
        }
        let empty =
            self.buckets.entry(action).or_insert_with(|| TokenBucket::of(action)).take(Priority::Launch).is_err();
        if empty || self.occurs(throttled) {
            return Err(ApiError::new(action, "RequestLimitExceeded", "Request limit exceeded."));
        }
        if self.occurs(broken) {
            return Err(ApiError::new(action, "InternalError", "An internal error has occurred."));
        }
        code.map_or(Ok(()), |code| Err(ApiError::new(action, code.as_str(), "The call was refused.")))
    }
}
