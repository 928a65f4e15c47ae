//! `DescribeInstances` and `TerminateInstances`.

use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{Instance, InstanceId};

use super::fault::{CloudFault, filter_matches};
use super::instance::{EndCause, SimInstance};
use super::region::Region;

const PAGE_SIZE: usize = 1000;
const MAX_FILTER_VALUES: usize = 200;

/// One page of `DescribeInstances`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// Its instances, which may be none.
    pub instances: Vec<Instance>,
    /// The token for the next page, if there is one.
    pub next: Option<usize>,
}

impl Region {
    /// One page of the instances that pass `filter` and, unless `ids` is empty, are among `ids`.
    ///
    /// The `token` of the first page is 0.
    pub fn describe_instances(
        &mut self,
        ids: &[InstanceId],
        filter: impl Fn(&SimInstance) -> bool,
        token: usize,
    ) -> Result<Page, ApiError> {
        if ids.len() > MAX_FILTER_VALUES {
            let message = "The maximum number of filter values specified on a single call is 200";
            return Err(ApiError::new(ApiAction::DescribeInstances, "FilterLimitExceeded", message));
        }
        // A token is twice the index to continue from, plus one if the empty page before that index has been served.
        if token.is_multiple_of(2) && self.faults.any(|fault| *fault == CloudFault::EmptyPages) {
            return Ok(Page { instances: Vec::new(), next: Some(token + 1) });
        }
        let indices: Vec<usize> = match ids {
            [] => (token / 2..self.instances.len()).collect(),
            _ => ids.iter().filter_map(|id| self.by_id.get(id).copied()).collect(),
        };
        let mut shown = indices
            .into_iter()
            .filter(|&index| filter(&self.instances[index]))
            .filter_map(|index| Some((index, self.instances[index].shown(self.now)?)));
        let mut instances: Vec<_> = shown.by_ref().take(PAGE_SIZE).map(|(_, instance)| instance).collect();
        let next = shown.next().map(|(index, _)| index * 2);
        let left_out = self.faults.latest(|fault| match fault {
            CloudFault::PartialReads { percent } => Some(*percent),
            _ => None,
        });
        instances.retain(|_| !self.occurs(left_out));
        Ok(Page { instances, next })
    }

    /// Terminates all of `ids`, or none if one is unknown or protected.
    pub fn terminate_instances(&mut self, ids: &[InstanceId]) -> Result<Vec<InstanceId>, ApiError> {
        let error = |code, message| Err(ApiError::new(ApiAction::TerminateInstances, code, message));
        for id in ids {
            if self.instance(id).and_then(|instance| instance.shown(self.now)).is_none() {
                return error("InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"));
            }
            if self
                .faults
                .any(|it| matches!(it, CloudFault::FailedTerminations { instance } if filter_matches(instance, id)))
            {
                return error("OperationNotPermitted", format!("The instance '{id}' may not be terminated."));
            }
        }
        for id in ids {
            self.end_with_notice(id, EndCause::Terminated);
        }
        Ok(ids.to_vec())
    }
}
