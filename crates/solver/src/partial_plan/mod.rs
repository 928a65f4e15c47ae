//! A plan under construction: its nodes, the pods on them so far, and what the scheduler would accept next.
//!
//! [`state`] tracks room and limits, [`topology_counts`] tracks the inter-pod rules, and [`node_queue`] picks the best
//! node for a pod among those that have room.

mod node_queue;
mod state;
mod topology_counts;

pub(crate) use node_queue::NodeQueue;
pub(crate) use state::{Assignment, PartialPlan};
pub(crate) use topology_counts::{NodePosition, TopologyDomain};
