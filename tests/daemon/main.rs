//! `tenon run` against a real control plane, with the permissions of deploy/ and the real AWS SDK.
#![cfg(feature = "aws")]

mod disruption;
mod launch_faults;
mod moto;
mod outages;
mod process;
mod provisioning;
mod stage;
