//! Nodes that could not take the pods that they were launched for.

use derive_more::Display;
use jiff::Timestamp;
use tenon_model::provisioner::FailedPlacement;
use tenon_model::{Machine, Name, Provisioner, ProvisionerStatus, Shape};

use super::backoff::FORGET_AFTER;
use crate::pass::Pass;

/// After this many scale-ups whose nodes could not take a shape, no more are made for it.
const MAX_FAILURES: usize = 2;

/// One node that could not take a shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlacementFailure {
    entry: FailedPlacement,
    decided_at: Timestamp,
}

impl PlacementFailure {
    pub(crate) fn new(machine: &Machine, shape: &Shape, why: impl std::fmt::Display, now: Timestamp) -> Self {
        let entry = FailedPlacement {
            workload: shape.workload.to_string().into(),
            digest: shape.digest().clone(),
            machines: vec![machine.name().clone()],
            message: why.to_string(),
            at: now,
            generation: machine.spec.provisioner_generation,
        };
        Self { entry, decided_at: machine.spec.decided_at }
    }

    /// Whether `status` has counted it. The nodes of one scale-up count once.
    pub(crate) fn is_recorded_in(&self, status: &ProvisionerStatus) -> bool {
        let mut known = status.misses.iter().filter(|known| known.digest == self.entry.digest);
        known.any(|known| self.decided_at < known.at || known.machines.contains(&self.entry.machines[0]))
    }

    pub(super) fn record_in(&self, status: &mut ProvisionerStatus) {
        if !self.is_recorded_in(status) {
            let earlier = status.misses.extract_if(.., |known| known.digest == self.entry.digest);
            let machines = earlier.flat_map(|known| known.machines).chain(self.entry.machines.clone()).collect();
            status.misses.push(FailedPlacement { machines, ..self.entry.clone() });
        }
    }
}

/// Why a Provisioner launches nothing more for some pods.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display(
    "{} nodes of Provisioner {_0} were launched for it and could not take it ({}); no more are launched until the pod \
     or the Provisioner changes, or until {:.0}",
    _1.machines.len(), _1.message, _1.at + FORGET_AFTER
)]
pub(crate) struct GivenUp(pub Name, pub FailedPlacement);

/// The pods that this Provisioner's nodes have failed to take too often.
pub(crate) fn given_up(status: &ProvisionerStatus) -> impl Iterator<Item = &FailedPlacement> {
    status.misses.iter().filter(|it| it.machines.len() >= MAX_FAILURES)
}

/// Drops the entries that are old, or are about an earlier spec.
pub(super) fn expire(pass: &Pass, provisioner: &Provisioner, status: &mut ProvisionerStatus) {
    status.misses.retain(|it| it.generation == provisioner.generation && !pass.is_due(it.at + FORGET_AFTER));
}
