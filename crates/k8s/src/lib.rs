//! [`tenon_engine::Cluster`] on a real API server.
//!
//! | About | Modules |
//! |---|---|
//! | Watching | `watch` starts a `list_watch` for each kind, and `cache` turns their events into the model's changes |
//! | Reading once | `reader` lists each kind into the same `cache` |
//! | Writing | `cluster`, with `node_patch` and `wire` for the bodies, `limiter` for concurrency, `error` for answers |

mod cache;
mod cluster;
mod error;
mod limiter;
mod list_watch;
mod node_patch;
mod reader;
mod watch;
mod wire;

pub use cluster::KubeCluster;
pub use reader::{ClusterReader, Leader, ReadError};
