//! The AWS calls that tenon makes: their rate limits and their error codes.
//!
//! The real cloud and the simulated one both use this crate, so it does not depend on the AWS SDK.

mod action;
mod error;
mod pacing;
mod terminate;

pub use action::ApiAction;
pub use error::ApiError;
pub use pacing::{Pacer, Priority, TokenBucket};
pub use terminate::terminate_in_batches;
