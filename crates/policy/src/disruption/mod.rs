//! Which nodes to remove voluntarily. How a node is then removed is the job of `machine`.
//!
//! In the background, `scan` proposes the nodes that have one of the `causes` to be replaced, or else the best move
//! that `consolidation` finds. In a pass, the `gate` admits proposals as far as the budget and the blockers allow.
//! Ahead of that, `outdated` and `waiting` steer new pods away from the nodes that are to go. Other managers'
//! nodes are proposed in `batches`. What a scan finds goes into the Machines' `records`, for people to read.
//!
//! Consolidation has its own parts: `search` tries `moves`, the `simulator` plans each one's `displacement`, and
//! `verify` checks that it leaves nothing worse. `sizes` rules most moves out before that, by their price alone.
//! `waste` tries the moves that something blocks, for `tenon cost`.

mod batches;
mod candidate;
mod causes;
mod consolidation;
mod daemon_pods;
mod displacement;
mod drift;
mod expiry;
mod gate;
mod moves;
mod needed_nodes;
mod order;
mod outdated;
mod records;
mod scan;
mod search;
mod simulator;
mod sizes;
mod strategy;
mod verify;
mod waiting;
mod waste;

pub(crate) use causes::may_drain_without_room;
pub(crate) use daemon_pods::lacks_room;
pub(crate) use displacement::recent_jobs;
pub use drift::drifted_machines;
pub(crate) use expiry::{has_its_expiry, schedule_expiry};
pub(crate) use gate::admit;
pub(crate) use scan::{Assessment, assess};
pub use scan::{Scan, scan};
pub use waste::{KeptBy, Waste, waste};
