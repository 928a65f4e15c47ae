//! The kinds of object that are watched, and how late a Scenario makes their changes arrive.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tenon_model::Change;

/// The kinds of object that have separate watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Watched {
    Pods,
    Nodes,
    Machines,
    Provisioners,
    Others,
}

impl Watched {
    pub(super) fn of(change: &Change) -> Self {
        match change {
            Change::Pod(_) | Change::PodRemoved(..) => Self::Pods,
            Change::Node(_) | Change::NodeRemoved(..) => Self::Nodes,
            Change::Machine(_) | Change::MachineRemoved(..) => Self::Machines,
            Change::Provisioner(_) | Change::ProvisionerRemoved(..) => Self::Provisioners,
            _ => Self::Others,
        }
    }
}

#[derive(Debug)]
struct WatchLag {
    /// `None` for every kind.
    of: Option<Watched>,
    delay: SignedDuration,
    until: Timestamp,
}

/// The lags of one client's watches.
#[derive(Debug, Default)]
pub(crate) struct WatchLags(Vec<WatchLag>);

impl WatchLags {
    pub(crate) fn add(&mut self, of: Option<Watched>, delay: SignedDuration, until: Timestamp) {
        self.0.push(WatchLag { of, delay, until });
    }

    /// The delay of a change of this kind that is made at `now`.
    pub(super) fn delay(&self, kind: Watched, now: Timestamp) -> SignedDuration {
        let active = self.0.iter().filter(|lag| now < lag.until && lag.of.is_none_or(|of| of == kind));
        active.map(|lag| lag.delay).max().unwrap_or_default()
    }

    /// The longest delay that a change delivered after `time` may have had.
    pub(crate) fn longest_since(&self, time: Timestamp) -> SignedDuration {
        self.0.iter().filter(|lag| time - lag.delay < lag.until).map(|lag| lag.delay).max().unwrap_or_default()
    }
}
