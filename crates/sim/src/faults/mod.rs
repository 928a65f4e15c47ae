//! The faults that a Scenario injects outside the cloud, which has its own in [`crate::cloud::CloudFault`].

mod api_server;
mod boot;
mod call;

pub(crate) use self::api_server::ApiServerFaults;
pub(crate) use self::boot::{BootFault, BootFaults};
pub(crate) use self::call::{CallFault, CallFaults};
