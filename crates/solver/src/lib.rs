//! Pods and offerings in, a plan and a lower bound out.

mod draft;
mod plan;
mod problem;
mod referee;

pub use draft::{Reason, fallbacks, lower_bound, solve};
pub use plan::{Placement, Plan, PlannedNode, Unschedulable};
pub use problem::{Effort, Problem};
pub use referee::{Hearing, Objection, Referee, Step, check};
