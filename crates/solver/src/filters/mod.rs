//! kube-scheduler's filters, applied pod by pod. They share no logic with the packer, so they can check its plans.
//!
//! tenon also runs them before each binding that it makes, and the simulator uses them as its scheduler.

mod check;
mod cluster;
mod domain_index;
mod failure;
mod host_usage;
mod pod_index;
mod pre_filter;
mod preferences;
#[cfg(test)]
mod tests;

pub use check::{PodBinding, check};
pub use cluster::SchedulerFilters;
pub use failure::FilterFailure;
pub use pre_filter::PreFilterState;
pub use preferences::PreferenceState;
