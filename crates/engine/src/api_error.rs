//! AWS's error codes, and how far each reaches. The real cloud and the simulated one share this table.

use tenon_model::{Fault, InstanceId, LaunchOutcome, Override, Refusal};

use crate::{ApiAction, CloudError, Termination};

/// The most IDs that `TerminateInstances` takes.
const TERMINATE_BATCH: usize = 1000;

/// An error in AWS's own terms.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{action}: {code}: {message}")]
pub struct ApiError {
    /// The call.
    pub action: ApiAction,
    /// AWS's code, or [`ApiError::NO_ANSWER`].
    pub code: String,
    /// AWS's words.
    pub message: String,
}

impl ApiError {
    /// The code of a call that timed out, did not connect, or got a server's error or an answer that cannot be read.
    pub const NO_ANSWER: &str = "NoAnswer";

    /// The error `code` of a call to `action`.
    pub fn new(action: ApiAction, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { action, code: code.into(), message: message.into() }
    }

    /// Whether the call was turned away for coming too fast.
    pub fn is_throttling(&self) -> bool {
        self.code == "RequestLimitExceeded" || self.code.contains("Throttl") || self.code.starts_with("TooManyRequests")
    }

    /// How far it reaches. A code that is not known is taken to be about the settings, so that it is quoted.
    pub fn fault(&self) -> Fault {
        match self.code.as_str() {
            "InsufficientInstanceCapacity"
            | "InsufficientCapacity"
            | "InsufficientHostCapacity"
            | "InsufficientVolumeCapacity"
            | "UnfulfillableCapacity"
            | "SpotMaxPriceTooLow"
            | "Unsupported" => Fault::Capacity,
            // Only spot needs that role, so on-demand has to go on serving.
            "AuthFailure.ServiceLinkedRoleCreationNotPermitted" => Fault::Capacity,
            "InvalidFleetConfiguration"
                if self.message.contains("not supported in your requested Availability Zone") =>
            {
                Fault::Capacity
            }
            "AuthFailure" if self.message.contains("Not authorized for images") => Fault::Settings,
            "VcpuLimitExceeded"
            | "InstanceLimitExceeded"
            | "MaxSpotInstanceCountExceeded"
            | "MaxFleetCountExceeded" => Fault::Quota,
            "InsufficientFreeAddressesInSubnet" => Fault::Subnet,
            // An earlier try may have launched, and credentials and clocks mend themselves: the token must be kept.
            "AuthFailure" | "ExpiredToken" | "ExpiredTokenException" | "RequestExpired" => Fault::Transient,
            "ConcurrentTagAccess" | "IdempotentCallInProgress" => Fault::Transient,
            Self::NO_ANSWER | "InternalError" | "InternalFailure" | "ServerInternal" => Fault::Transient,
            "ServiceUnavailable" | "Unavailable" => Fault::Transient,
            _ if self.is_throttling() => Fault::Transient,
            _ => Fault::Settings,
        }
    }

    /// This error inside the answer to a launch, about one override or all of them.
    pub fn refusal(&self, of: Option<Override>) -> Refusal {
        Refusal { fault: self.fault(), of, message: format!("{}: {}", self.code, self.message) }
    }

    /// This error in place of the answer to a launch: final, unless the same request may yet succeed.
    pub fn into_outcome(self) -> Result<LaunchOutcome, CloudError> {
        if self.fault() == Fault::Transient {
            return Err(self.into());
        }
        Ok(LaunchOutcome { instances: Vec::new(), refusals: vec![self.refusal(None)] })
    }
}

impl From<ApiError> for CloudError {
    fn from(error: ApiError) -> Self {
        match error.fault() {
            _ if error.is_throttling() => Self::Throttled(error.to_string()),
            Fault::Transient => Self::Unavailable(error.to_string()),
            _ => Self::Refused(error.to_string()),
        }
    }
}

/// Terminates all of `ids` that `terminate` will.
///
/// One unknown or protected instance fails a whole call, so a batch that is refused is halved until it stands alone.
pub async fn terminate_in_batches<'a, Call>(
    ids: &'a [InstanceId],
    terminate: impl Fn(&'a [InstanceId]) -> Call,
) -> Result<Vec<Termination>, CloudError>
where
    Call: Future<Output = Result<Vec<InstanceId>, ApiError>>,
{
    let mut batches: Vec<_> = ids.chunks(TERMINATE_BATCH).rev().collect();
    let mut ended = Vec::new();
    while let Some(batch) = batches.pop() {
        match terminate(batch).await {
            Ok(ids) => ended.extend(ids.into_iter().map(Termination::Confirmed)),
            Err(error) if error.fault() == Fault::Transient => return Err(error.into()),
            Err(error) if batch.len() == 1 => {
                tracing::warn!(instance = %batch[0], %error, "not terminated");
                // A policy that allows only tagged instances fails for one that does not exist, before EC2 can say so.
                if ["InvalidInstanceID.NotFound", "UnauthorizedOperation"].contains(&error.code.as_str()) {
                    ended.push(Termination::Unknown(batch[0].clone()));
                }
            }
            Err(_) => {
                let (first, second) = batch.split_at(batch.len() / 2);
                batches.extend([second, first]);
            }
        }
    }
    Ok(ended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_one_code_has_several_meanings_the_message_decides() {
        let fault = |code, message| ApiError::new(ApiAction::CreateFleet, code, message).fault();
        let elsewhere = "Your requested instance type (m7i.large) is not supported in your requested Availability Zone";
        assert_eq!(fault("InvalidFleetConfiguration", elsewhere), Fault::Capacity);
        assert_eq!(fault("InvalidFleetConfiguration", "The fleet has duplicate pools"), Fault::Settings);
        assert_eq!(fault("AuthFailure", "Not authorized for images: [ami-1]"), Fault::Settings);
        assert_eq!(fault("AuthFailure", "AWS was not able to validate the credentials"), Fault::Transient);
    }
}
