//! The answer to `CreateFleet`, which has status 200 even if it holds only errors.

use tenon_model::{ErrorScope, InstanceId, LaunchOutcome, Override};

use crate::{ApiAction, ApiError, Pacer};

/// What EC2 says of a fleet that fell short, whatever the cause was.
const SUMMARY: &str = "UnfulfillableCapacity";

/// The answer to `CreateFleet`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fleet {
    /// What was launched, in no particular order.
    pub instances: Vec<(InstanceId, Override)>,
    /// What failed, each with its override if EC2 names one.
    pub errors: Vec<(ApiError, Option<Override>)>,
}

impl Fleet {
    /// What it means. `None` if it says nothing at all, so that only a look-up by token can tell.
    pub fn into_outcome(mut self, pacer: &Pacer) -> Option<LaunchOutcome> {
        if self == Self::default() {
            return None;
        }
        if self.errors.iter().any(|(error, _)| error.is_throttling()) {
            pacer.slow_down(ApiAction::CreateFleet);
        }
        let causes = self.errors.iter().filter(|(error, _)| error.scope() != ErrorScope::Capacity);
        let causes: Vec<_> =
            causes.map(|(error, of)| of.clone().filter(|_| error.scope() != ErrorScope::Spot)).collect();
        let has_other_cause = |of: &Option<Override>| causes.iter().any(|it| it.is_none() || of.is_none() || it == of);
        self.errors.retain(|(error, of)| error.code != SUMMARY || !has_other_cause(of));
        let errors = self.errors.into_iter().map(|(error, of)| error.launch_error(of)).collect();
        Some(LaunchOutcome { instances: self.instances, errors })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;
    use crate::Priority;

    fn failing(codes: &[&str]) -> Fleet {
        let errors = codes.iter().map(|&code| (ApiError::new(ApiAction::CreateFleet, code, ""), None));
        Fleet { instances: Vec::new(), errors: errors.collect() }
    }

    #[tokio::test]
    async fn unfulfillable_capacity_hides_no_other_cause() {
        let scopes = |codes| -> Vec<_> {
            failing(codes).into_outcome(&Pacer::default()).unwrap().errors.iter().map(|it| it.scope).collect()
        };
        assert_eq!(scopes(&[SUMMARY]), [ErrorScope::Capacity]);
        assert_eq!(scopes(&[SUMMARY, "InvalidParameterValue"]), [ErrorScope::Settings]);
        assert_eq!(scopes(&[SUMMARY, "AuthFailure.ServiceLinkedRoleCreationNotPermitted"]), [ErrorScope::Spot]);
    }

    #[tokio::test(start_paused = true)]
    async fn throttling_inside_the_answer_makes_the_next_launch_wait() {
        for (code, waits) in [("InternalError", false), ("RequestLimitExceeded", true)] {
            let (pacer, start) = (Pacer::default(), Instant::now());
            failing(&[code]).into_outcome(&pacer);
            pacer.pace(ApiAction::CreateFleet, Priority::Launch, async { Ok(()) }).await.unwrap();
            assert_eq!(!start.elapsed().is_zero(), waits, "{code}");
        }
    }
}
