//! What `tenon doctor` asks of the account. These are facts: what they mean for a first node is for the doctor to say.

mod identity;
mod network;
mod notices;
mod permissions;
mod quotas;
mod trial;

pub use identity::{ClusterSetup, NodeRole};
pub use network::{SecurityGroup, SubnetRouting};
pub use notices::{EventRule, QueueSetup};
pub use permissions::Probe;
use tenon_aws_calls::ApiError;

/// `None` in place of the error by which a service says that there is no such thing.
fn if_exists<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if ["NoSuchEntity", "ResourceNotFoundException"].contains(&error.code.as_str()) => Ok(None),
        answer => answer.map(Some),
    }
}
