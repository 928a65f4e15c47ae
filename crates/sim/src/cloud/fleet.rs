//! The result of a `CreateFleet` call.

use tenon_aws_calls::ApiError;
use tenon_model::{InstanceId, Override};

/// The reply to a launch. EC2 sends it with status 200 even if it holds only errors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fleet {
    /// What was launched, in no particular order.
    pub instances: Vec<(InstanceId, Override)>,
    /// The overrides that were tried and failed.
    pub errors: Vec<(ApiError, Override)>,
}
