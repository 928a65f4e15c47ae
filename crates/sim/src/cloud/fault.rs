//! The faults that can be injected into the cloud.

use jiff::{SignedDuration, Timestamp};
use tenon_aws_calls::ApiAction;
use tenon_model::{CapacityType, FamilyClass, InstanceId, Name};

/// A fault in the cloud. A filter that is `None` matches everything.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum CloudFault {
    /// These offerings have no capacity.
    NoCapacity { instance_type: Option<Name>, zone: Option<Name>, capacity_type: Option<CapacityType> },
    /// Capacity runs out once a call has launched `most` instances.
    ShortLaunches { most: u32 },
    /// Each of these quotas allows `vcpus` vCPUs.
    Quota { family_class: Option<FamilyClass>, capacity_type: Option<CapacityType>, vcpus: u32 },
    /// The subnets of this zone have `addresses` addresses in total. An instance takes those of one interface.
    SmallSubnet { zone: Option<Name>, addresses: u32 },
    /// Launches of this Provisioner are refused for their instance profile.
    RefusedSettings { provisioner: Option<Name> },
    /// A service control policy denies this instance type.
    DeniedInstanceType { instance_type: Option<Name> },
    /// The account lacks the service-linked role for spot.
    NoSpotRole,
    /// A repeated token gets an answer with no instances and no errors.
    EmptyReplays,
    /// No subnet matches any selector.
    NoSubnets,
    /// Launches fail with this code inside a 200, once for each override.
    FleetError { code: Name },
    /// Calls fail with this code, and have no effect.
    CallError { action: Option<ApiAction>, code: Name },
    /// `percent` percent of calls fail with an internal error, and have no effect.
    Outage { action: Option<ApiAction>, percent: u32 },
    /// `percent` percent of calls take effect and then time out.
    LostReplies { action: Option<ApiAction>, percent: u32 },
    /// `percent` percent of calls are throttled, as when other clients use up the account's request rate.
    Throttling { action: Option<ApiAction>, percent: u32 },
    /// This instance is protected from termination.
    FailedTerminations { instance: Option<InstanceId> },
    /// New instances are unknown to other calls for `delay`. Without this fault, that takes up to two seconds.
    LaggingReads { delay: SignedDuration },
    /// New instances have no private DNS name for `delay`.
    LateDns { delay: SignedDuration },
    /// Reads omit `percent` percent of the instances, old ones included.
    PartialReads { percent: u32 },
    /// Every other page of instances is empty, and still has a token.
    EmptyPages,
    /// An address, and so a node's name, is given out again at once, not after five minutes.
    ReusedAddresses,
    /// Nodes of this type have `percent` percent less allocatable memory than the catalog says.
    ShortMemory { instance_type: Option<Name>, percent: u32 },
}

/// The faults in effect, in the order of their injection, each with its end time if it has one.
#[derive(Debug, Default)]
pub(super) struct ActiveFaults(Vec<(CloudFault, Option<Timestamp>)>);

impl ActiveFaults {
    pub(super) fn add(&mut self, fault: CloudFault, until: Option<Timestamp>) {
        self.0.push((fault, until));
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn remove_expired(&mut self, now: Timestamp) {
        self.0.retain(|(_, until)| until.is_none_or(|until| now < until));
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &CloudFault> {
        self.0.iter().map(|(fault, _)| fault)
    }

    /// The value that `extract` returns for the most recent fault that it matches.
    pub(super) fn latest<T>(&self, extract: impl Fn(&CloudFault) -> Option<T>) -> Option<T> {
        self.iter().rev().find_map(extract)
    }

    pub(super) fn any(&self, predicate: impl Fn(&CloudFault) -> bool) -> bool {
        self.iter().any(predicate)
    }
}

/// Whether `value` passes a filter of a [`CloudFault`].
pub(super) fn filter_matches<T: PartialEq>(filter: &Option<T>, value: &T) -> bool {
    filter.as_ref().is_none_or(|only| only == value)
}
