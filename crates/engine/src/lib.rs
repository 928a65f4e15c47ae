//! The loop that observes, decides and acts, and the two traits at its edges.

mod clock;
mod cloud;
mod cluster;

pub use clock::Clock;
pub use cloud::{Cloud, CloudError};
pub use cluster::{Cluster, ClusterError, Lease};
