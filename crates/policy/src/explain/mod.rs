//! Why a pod waits, and why a node stays or goes.
//!
//! Nothing is decided here. `reconstruct` rebuilds the daemon's snapshot from the stored objects. `pod` and `node` call
//! the code that the daemon would, and display the reasons that it returns.

mod explanation;
mod node;
mod pod;
mod reconstruct;
mod take_over;

pub use explanation::{Explanation, Verdict};
pub use node::explain_node;
pub use pod::explain_pod;
pub use reconstruct::{assume_resolved, reconstruct};
pub use take_over::{BlockedNode, EmptiedNode, TakeOverProgress, take_over_progress};
