//! [`tenon_engine::Cluster`] on a real API server.
//!
//! | About | Modules |
//! |---|---|
//! | Reading | `watch` starts a `follow` for each kind, and `mirror` turns their news into the model's changes |
//! | Writing | `cluster`, with `node_patch` and `wire` for the bodies, `lane` for the bounds, `error` for the answers |

mod cluster;
mod error;
mod follow;
mod lane;
mod mirror;
mod node_patch;
mod watch;
mod wire;

pub use cluster::KubeCluster;
