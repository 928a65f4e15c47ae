//! Which nodes to remove voluntarily. How a node is then removed is the job of `machine`.
//!
//! In the background, `scan` proposes the nodes that have one of the `causes` to be replaced, or else the best move
//! that `consolidation` finds. In a pass, the `gate` admits proposals as far as the budget and the `blockers` allow.

pub(crate) mod blockers;
mod candidate;
mod causes;
mod consolidation;
mod drift;
mod expiry;
mod gate;
mod scan;
mod simulator;

pub(crate) use causes::may_drain_without_room;
pub(crate) use expiry::schedule_expiry;
pub(crate) use gate::admit;
pub(crate) use scan::{Assessment, assess};
pub use scan::{Scan, scan};
