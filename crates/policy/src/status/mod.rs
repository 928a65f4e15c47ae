//! Each Provisioner's status, and each Commitment's.
//!
//! A pass first works out the `desired` status and decides by it, so a backoff applies from the moment that it is
//! found, and not only once it is stored. At the end of the pass, `write` stores it with what other stages have added.
//! No decision rests on a Commitment's status, which `commitments` writes with what `commitment_problems` finds.

mod allocatable;
mod backoff;
mod commitment_problems;
mod commitments;
mod conditions;
mod consolidation;
mod desired;
mod interruptions;
mod placements;
mod roll;
mod unavailable;
mod write;

pub(crate) use allocatable::corrected_allocatable;
pub(crate) use backoff::{is_accounted_for, is_failure_pending};
pub use commitment_problems::commitment_notes;
pub(crate) use commitments::write_commitments;
pub(crate) use consolidation::{PromisedSaving, avoided_offerings};
pub(crate) use desired::{DesiredStatuses, counts_only_in_totals};
pub(crate) use interruptions::spot_risks;
pub(crate) use placements::{GivenUp, PlacementFailure, given_up};
pub(crate) use roll::{count_roll, outdated_reason};
pub(crate) use write::{StatusAdditions, write};
