//! The unit that is handed to the packer.

use crate::id_set::IdSet;
use crate::ids::{GroupId, ProfileId};

/// Pods that go on one new node together.
#[derive(Clone, Debug)]
pub(crate) struct PodBundle {
    /// A single pod, unless the bundle is an affinity group.
    pub(crate) pods: Vec<(GroupId, u32)>,
    /// How many such bundles there are.
    pub(crate) copies: u32,
    /// The profiles that its node may have.
    pub(crate) profiles: IdSet<ProfileId>,
}
