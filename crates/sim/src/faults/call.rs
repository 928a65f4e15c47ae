//! Faults that affect a single call of a daemon. A Scenario sets them with `trip`.

use std::time::Duration;

use serde::Deserialize;

use crate::call::Call;

/// Longer than a lease, so that another daemon can take over meanwhile.
const STALL: Duration = Duration::from_secs(30);
/// Long enough for a daemon to report itself unhealthy and be restarted by its liveness probe.
const HANG: Duration = Duration::from_mins(12);

/// A fault in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub(crate) enum CallFault {
    CrashBefore,
    CrashAfter,
    /// The call fails and has no effect.
    Fail,
    /// The call takes effect, but returns an error.
    LoseReply,
    /// The request is delayed.
    Stall,
    /// The call never returns.
    Hang,
}

impl CallFault {
    /// How long the fault can block a daemon.
    pub(crate) fn duration(self) -> Duration {
        match self {
            Self::Stall => STALL,
            Self::Hang => HANG,
            Self::CrashBefore | Self::CrashAfter | Self::Fail | Self::LoseReply => Duration::ZERO,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct PendingFault {
    fault: CallFault,
    /// `None` matches every call that is not a poll.
    call: Option<Call>,
    /// How many more matching calls succeed first.
    skip: u32,
}

/// The faults that are waiting for their calls, oldest first.
#[derive(Debug, Default)]
pub(crate) struct CallFaults(Vec<PendingFault>);

impl CallFaults {
    pub(crate) fn add(&mut self, fault: CallFault, call: Option<Call>, skip: u32) {
        self.0.push(PendingFault { fault, call, skip });
    }

    /// Counts `call`, and removes the fault that applies to it. If several do, the others wait for later calls.
    pub(crate) fn take(&mut self, call: Call) -> Option<CallFault> {
        let mut taken = None;
        self.0.retain_mut(|pending| {
            if pending.call.map_or(call.is_poll(), |only| only != call) {
                return true;
            }
            let waits = pending.skip > 0 || taken.is_some();
            pending.skip = pending.skip.saturating_sub(1);
            taken = taken.or((!waits).then_some(pending.fault));
            waits
        });
        taken
    }
}
