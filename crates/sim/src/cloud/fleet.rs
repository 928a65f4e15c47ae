//! `CreateFleet` of type `instant`.

use std::sync::Arc;

use itertools::Itertools;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{CapacityType, InstanceId, LaunchRequest, Override};

use super::trouble::admits;
use super::{Region, Trouble};

const LONGEST_TOKEN: usize = 64;

/// The answer to a launch, which is a 200 whatever it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fleet {
    /// What was launched, in no useful order.
    pub instances: Vec<(InstanceId, Override)>,
    /// The overrides that were tried and failed.
    pub errors: Vec<(ApiError, Override)>,
}

/// What a client token stands for.
#[derive(Debug)]
pub(super) struct Receipt {
    request: Arc<LaunchRequest>,
    fleet: Fleet,
}

fn error(code: &str, message: impl Into<String>) -> ApiError {
    ApiError::new(ApiAction::CreateFleet, code, message)
}

impl Region {
    /// Launches what it can of `request`, tagged for `cluster`. A token that was used before gets its first answer.
    pub fn create_fleet(&mut self, cluster: &str, request: &LaunchRequest) -> Result<Fleet, ApiError> {
        match self.tokens.get(&request.token) {
            Some(receipt) if *receipt.request == *request => return Ok(receipt.fleet.clone()),
            Some(_) => return Err(error("IdempotentParameterMismatch", "The token was used with other parameters.")),
            None => check(request)?,
        }
        let request = Arc::new(request.clone());
        let mut overrides = request.overrides.iter().collect_vec();
        if request.capacity_type == CapacityType::Spot {
            overrides.sort_by_cached_key(|of| self.catalog.price(&request.offering(of)));
        }
        let mut fleet = Fleet::default();
        for of in overrides {
            while fleet.instances.len() < request.count as usize {
                if let Some(error) = self.obstacle(&request, of, fleet.instances.len()) {
                    fleet.errors.push((error, of.clone()));
                    break;
                }
                let Some(instance) = self.start(cluster, &request, of, self.now) else {
                    let message = format!("{} is not offered.", request.offering(of));
                    fleet.errors.push((error("Unsupported", message), of.clone()));
                    break;
                };
                fleet.instances.push((instance.id.clone(), of.clone()));
            }
        }
        self.tokens.insert(request.token.clone(), Receipt { request, fleet: fleet.clone() });
        Ok(fleet)
    }

    /// Why a call that has launched `launched` instances gets no more of this override.
    fn obstacle(&self, request: &LaunchRequest, of: &Override, launched: usize) -> Option<ApiError> {
        let offering = request.offering(of);
        let refused = self.trouble(|trouble| match trouble {
            Trouble::FleetError { code } => Some(error(code, "The launch failed.")),
            Trouble::RefusedSettings { provisioner } if admits(provisioner, &request.provisioner) => {
                Some(error("InvalidParameterValue", "Invalid IAM Instance Profile name"))
            }
            _ => None,
        });
        if refused.is_some() {
            return refused;
        }
        let Some(subnet) = self.subnets.iter().find(|subnet| subnet.id == of.subnet && subnet.zone == of.zone) else {
            return Some(error("InvalidSubnetID.NotFound", format!("The subnet ID '{}' does not exist", of.subnet)));
        };

        let quota = offering.quota();
        let limit = self.trouble(|trouble| match trouble {
            Trouble::Quota { family_class, capacity_type, vcpus }
                if admits(family_class, &quota.family_class) && admits(capacity_type, &quota.capacity_type) =>
            {
                Some(*vcpus)
            }
            _ => None,
        });
        if let Some(limit) = limit
            && self.used_vcpus.get(&quota).unwrap_or(&0) + self.catalog.instance_type(&of.instance_type)?.vcpus > limit
        {
            return Some(match quota.capacity_type {
                CapacityType::Spot => error("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded"),
                CapacityType::OnDemand => error("VcpuLimitExceeded", format!("Your vCPU limit is {limit}.")),
            });
        }
        if self.free_addresses(subnet) == 0 {
            return Some(error("InsufficientFreeAddressesInSubnet", format!("{} has no free address.", subnet.id)));
        }
        let sold_out = self.suffers(|trouble| match trouble {
            Trouble::NoCapacity { instance_type, zone, capacity_type } => {
                admits(instance_type, &offering.instance_type)
                    && admits(zone, &offering.zone)
                    && admits(capacity_type, &offering.capacity_type)
            }
            Trouble::ShortLaunches { most } => launched >= *most as usize,
            _ => false,
        });
        sold_out.then(|| error("InsufficientInstanceCapacity", format!("There is no capacity for {offering}.")))
    }
}

/// Refuses what EC2 would not even try.
fn check(request: &LaunchRequest) -> Result<(), ApiError> {
    if request.token.len() > LONGEST_TOKEN {
        return Err(error("InvalidParameterValue", "The client token is longer than 64 characters."));
    }
    if request.overrides.is_empty() || request.count == 0 {
        return Err(error("MissingParameter", "The request has no overrides, or no target capacity."));
    }
    if !request.overrides.iter().map(|of| (&of.instance_type, &of.zone)).all_unique() {
        return Err(error("InvalidFleetConfig", "The fleet configuration contains duplicate instance pools."));
    }
    Ok(())
}
