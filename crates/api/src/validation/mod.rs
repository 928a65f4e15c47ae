//! What makes a well-formed Provisioner invalid. `crd::rules` has those of these checks that the API server can make.

mod aws;
mod require;
mod spec;
mod syntax;

pub(crate) use aws::MAX_TAGS;
pub(crate) use spec::{EVICTION_SIGNALS, RESERVABLE, check_arity, check_name, check_spec};
