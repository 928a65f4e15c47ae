//! What can be made to go wrong in the cloud.

use jiff::SignedDuration;
use tenon_aws_calls::ApiAction;
use tenon_model::{CapacityType, FamilyClass, InstanceId, Name};

/// Something wrong with the cloud. A filter that is `None` matches everything.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Trouble {
    /// These offerings have no capacity.
    NoCapacity { instance_type: Option<Name>, zone: Option<Name>, capacity_type: Option<CapacityType> },
    /// Capacity runs out once a call has launched `most` instances.
    ShortLaunches { most: u32 },
    /// Each of these quotas allows so many vCPUs.
    Quota { family_class: Option<FamilyClass>, capacity_type: Option<CapacityType>, vcpus: u32 },
    /// The subnets of this zone have so many addresses in all. An instance takes one.
    SmallSubnet { zone: Option<Name>, addresses: u32 },
    /// Launches of this Provisioner are refused for their instance profile.
    RefusedSettings { provisioner: Option<Name> },
    /// No subnet matches any selector.
    NoSubnets,
    /// Launches fail with this code inside a 200, once for each override.
    FleetError { code: Name },
    /// Calls fail with this code, and have no effect.
    CallError { action: Option<ApiAction>, code: Name },
    /// So many percent of calls fail with an internal error, and have no effect.
    Outage { action: Option<ApiAction>, percent: u32 },
    /// So many percent of calls have their effect, and time out.
    LostReplies { action: Option<ApiAction>, percent: u32 },
    /// So many percent of calls are throttled, as when others empty the account's buckets.
    Throttling { action: Option<ApiAction>, percent: u32 },
    /// This instance is protected from termination.
    FailedTerminations { instance: Option<InstanceId> },
    /// Instances launched meanwhile are unknown to other calls for so long, not the usual two seconds at most.
    LaggingReads { delay: SignedDuration },
    /// Instances launched meanwhile show no private DNS name for so long.
    LateDns { delay: SignedDuration },
    /// Reads leave out so many percent of the instances, however old.
    PartialReads { percent: u32 },
    /// Every other page of instances is empty, and still has a token.
    EmptyPages,
    /// An address, and so a node's name, is given out again at once, not after five minutes.
    ReusedAddresses,
    /// Nodes of this type have so many percent less allocatable memory than the catalog says.
    ShortMemory { instance_type: Option<Name>, percent: u32 },
}

/// Whether a filter lets `value` through.
pub(super) fn admits<T: PartialEq>(filter: &Option<T>, value: &T) -> bool {
    filter.as_ref().is_none_or(|only| only == value)
}
