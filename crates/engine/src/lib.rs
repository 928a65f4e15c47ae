//! The loop that observes, decides and acts, and the two traits at its edges.

mod api_error;
mod clock;
mod cloud;
mod cluster;
mod pacing;

pub use api_error::{ApiError, terminate_in_batches};
pub use clock::Clock;
pub use cloud::{Cloud, CloudError};
pub use cluster::{Cluster, ClusterError, Lease};
pub use pacing::{ApiAction, Bucket, Pacer, Priority};
