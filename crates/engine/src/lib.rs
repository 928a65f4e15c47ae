//! The loop that observes, decides and acts, and the two traits at its edges.
//!
//! ```text
//!  Cluster::watch ──► Snapshot ──► policy::decide ──► dispatch ──► perform ──► Cluster, Cloud
//!                        ▲                                            │
//!                        └─────────────────── report ◄────────────────┘
//! ```
//!
//! `daemon` is the loop. `dispatch` runs each action as a task of its own, one at a time for each object, and spaces
//! out its retries. `perform` makes the call, and `report` takes the answer into the snapshot, where `holds` remembers
//! what the cloud refused. `election`, `announcer`, `surveyor` and `batcher` work beside the loop, and `monitor` shows
//! how it is doing. In a dry run, `rehearsal` takes the writes out before they are dispatched.

mod announcer;
mod batcher;
mod clock;
mod cloud;
mod cluster;
mod daemon;
mod dispatch;
mod election;
mod holds;
mod monitor;
mod perform;
mod rehearsal;
mod report;
mod surveyor;

pub use clock::Clock;
pub use cloud::{Cloud, CloudError, Termination};
pub use cluster::{Cluster, ClusterError, Lease};
pub use daemon::{Settings, run};
pub use monitor::Monitor;
