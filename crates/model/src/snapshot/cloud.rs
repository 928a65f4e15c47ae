//! What the cloud has said. All of it can be asked for again after a restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use jiff::Timestamp;

use crate::provisioner::{Aws, Resolved};
use crate::{Instance, InstanceId, InstanceState, LaunchOutcome, LaunchRequest, Name, Notice};

/// The answers of the cloud that decisions still need.
#[derive(Clone, Debug, Default)]
pub struct CloudState {
    /// When the catalog was last fetched.
    pub catalog_at: Option<Timestamp>,
    /// What each Provisioner's settings resolved to, by its name.
    pub resolutions: OrdMap<Name, Arc<Resolution>>,
    /// The result of each launch, by its token, until its Machines have recorded it.
    pub launches: OrdMap<Name, Arc<LaunchResult>>,
    /// The private DNS name of each new instance until its Machine has recorded it, or `None` if the look-up timed out.
    pub dns_names: OrdMap<InstanceId, Option<Name>>,
    /// The instances that it has said are stopped or terminated.
    pub stopped: OrdMap<InstanceId, InstanceState>,
    /// The instances that it did not show when asked by ID.
    pub absences: OrdMap<InstanceId, Absence>,
    /// Its latest list of this cluster's instances.
    pub instance_list: Option<Arc<InstanceList>>,
    /// When unused launch templates were last deleted.
    pub templates_deleted_at: Option<Timestamp>,
    /// The messages of the interruption queue that are not acknowledged yet, by receipt.
    pub notices: OrdMap<String, Notice>,
}

impl CloudState {
    /// The instance `id`, if the latest list has it.
    pub fn listed(&self, id: &InstanceId) -> Option<&Instance> {
        self.instance_list.as_ref()?.instances.get(id)
    }
}

/// What a Provisioner's EC2 settings resolved to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolution {
    /// The settings that were looked up.
    pub settings: Aws,
    /// When.
    pub at: Timestamp,
    /// The answer, or why there is none.
    pub result: Result<Resolved, String>,
}

/// A launch that EC2 has answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchResult {
    /// The request.
    pub request: Arc<LaunchRequest>,
    /// The answer.
    pub outcome: LaunchOutcome,
}

/// An unbroken run of look-ups by ID that did not find an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Absence {
    /// The first of them.
    pub first: Timestamp,
    /// The latest.
    pub last: Timestamp,
    /// When, in that time, the cloud last answered a termination by saying that there is no such instance.
    pub not_found_at: Option<Timestamp>,
}

/// One whole list of this cluster's instances.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceList {
    /// When it was asked for.
    pub at: Timestamp,
    /// The instances.
    pub instances: BTreeMap<InstanceId, Instance>,
}

impl InstanceList {
    /// Whether it lacks an instance that was created before it was requested.
    pub fn lacks(&self, id: &InstanceId, created: Timestamp) -> bool {
        self.at > created && !self.instances.contains_key(id)
    }
}
