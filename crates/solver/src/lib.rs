//! Pods and offerings in, a plan and a lower bound out.

mod plan;
mod problem;

pub use plan::{Placement, Plan, PlannedNode, Unschedulable};
pub use problem::{Effort, Problem};
