//! The faults that steps inject into the cloud and into booting instances.

use tenon_model::{Period, Taint};

use super::action::{Percent, ScenarioAction};
use crate::cloud::CloudFault;
use crate::faults::BootFault;

/// The faults that `action` injects into the cloud.
pub(super) fn cloud_faults(action: &ScenarioAction) -> Vec<CloudFault> {
    use ScenarioAction::*;
    let all = Percent::or_all;
    vec![match action.clone() {
        NoCapacity { instance_type, zone, capacity_type } => {
            CloudFault::NoCapacity { instance_type, zone, capacity_type }
        }
        ZoneOutage { zone } => CloudFault::NoCapacity { instance_type: None, zone, capacity_type: None },
        Quota { family_class, capacity_type, vcpus } => CloudFault::Quota { family_class, capacity_type, vcpus },
        FullSubnet { zone, addresses } => CloudFault::SmallSubnet { zone, addresses: addresses.unwrap_or(0) },
        ShortLaunches { most } => CloudFault::ShortLaunches { most },
        RefuseLaunches { provisioner } => CloudFault::RefusedSettings { provisioner },
        DenyInstanceType { instance_type } => CloudFault::DeniedInstanceType { instance_type },
        NoSpotRole {} => CloudFault::NoSpotRole,
        FleetError { code } => CloudFault::FleetError { code },
        EmptyReplays {} => CloudFault::EmptyReplays,
        DnsDelay { delay } => CloudFault::LateDns { delay: delay.0 },
        ReuseAddresses {} => CloudFault::ReusedAddresses,
        SmallAllocatable { instance_type, percent } => CloudFault::ShortMemory { instance_type, percent: percent.0 },
        Ec2Outage { percent } => CloudFault::Outage { action: None, percent: all(percent) },
        Throttle { percent } => CloudFault::Throttling { action: None, percent: all(percent) },
        LostReplies { percent } => CloudFault::LostReplies { action: None, percent: all(percent) },
        FailTerminations {} => CloudFault::FailedTerminations { instance: None },
        LaggingReads { delay } => CloudFault::LaggingReads { delay: delay.0 },
        PartialReads { percent } => {
            return vec![CloudFault::PartialReads { percent: all(percent) }, CloudFault::EmptyPages];
        }
        _ => return Vec::new(),
    }]
}

/// The fault that `action` gives the instances that are launched while it lasts.
pub(super) fn boot_fault(action: &ScenarioAction) -> Option<BootFault> {
    use ScenarioAction::*;
    let duration = |Period(duration)| duration;
    Some(match action.clone() {
        BootTime { time, jitter, register_after } => BootFault::BootTime {
            time: time.0,
            jitter: jitter.map(duration).unwrap_or_default(),
            register_after: register_after.map(duration),
        },
        NeverRegister { provisioner, instances } => {
            BootFault::NeverRegister { provisioner, instances: instances.unwrap_or(u32::MAX) }
        }
        StrayTaint { key, value, effect, provisioner, removed_after } => BootFault::Taint {
            provisioner,
            taint: Taint { key, value: value.unwrap_or_default(), effect },
            removed_after: removed_after.map(duration),
        },
        _ => return None,
    })
}
