//! [`tenon_engine::Cluster`] on a real API server.
//!
//! | About | Modules |
//! |---|---|
//! | Reading | `watch` starts a `follow` for each kind, and `mirror` turns their news into the model's changes |
//! | Reading once | `reader` lists each kind into the same `mirror` |
//! | Writing | `cluster`, with `node_patch` and `wire` for the bodies, `lane` for the bounds, `error` for the answers |

mod cluster;
mod error;
mod follow;
mod lane;
mod mirror;
mod node_patch;
mod reader;
mod watch;
mod wire;

pub use cluster::KubeCluster;
pub use reader::{Leader, ReadError, Reader};
