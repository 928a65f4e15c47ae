//! How many more of a Provisioner's nodes may be removed voluntarily.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tenon_model::provisioner::DisruptionSettings;
use tenon_model::{DisruptionReason, Machine, Name, Phase};

use crate::pass::Pass;

/// One Provisioner's disruption budget at one moment.
#[derive(Clone, Debug)]
pub(crate) struct RemainingBudget {
    allowed: usize,
    /// The Machines that use it.
    taken: BTreeSet<Name>,
}

impl RemainingBudget {
    pub(super) fn of_all<'a>(pass: &Pass<'a>) -> BTreeMap<&'a Name, Self> {
        let groups = pass.snapshot.machines().map(|it| &**it).into_group_map_by(|machine| machine.provisioner());
        groups
            .into_iter()
            .map(|(provisioner, machines)| (provisioner, Self::of(pass, provisioner, &machines)))
            .collect()
    }

    /// A deleted Provisioner's nodes are removed under the default budget, and an invalid one's stay.
    fn of(pass: &Pass, provisioner: &Name, machines: &[&Machine]) -> Self {
        let live = || machines.iter().filter(|machine| machine.status.phase != Phase::Gone);
        let nodes = live().filter(|it| it.status.node.is_some() && !it.status.phase.is_starting()).count() as u32;
        let stored = pass.snapshot.provisioner(provisioner);
        let allowed = match stored.map(|stored| &stored.spec) {
            Some(Ok(spec)) => spec.disruption.allowed(nodes, pass.now),
            Some(Err(_)) => 0,
            None => DisruptionSettings::default().allowed(nodes, pass.now),
        };
        let claimed: BTreeSet<_> = stored.iter().flat_map(|it| &it.status.disrupting).map(|it| &it.machine).collect();
        let taken = live().filter(|it| {
            claimed.contains(it.name()) || it.disruption_reason().is_some_and(DisruptionReason::is_voluntary)
        });
        Self { allowed: allowed as usize, taken: taken.map(|machine| machine.name().clone()).collect() }
    }

    /// How many nodes may be leaving at once.
    pub(crate) fn allowed(&self) -> usize {
        self.allowed
    }

    /// How many more nodes may be removed.
    pub(crate) fn left(&self) -> usize {
        self.allowed.saturating_sub(self.taken.len())
    }

    /// Whether it allows no node at all, so that a disruption whose drain has not begun must be cancelled.
    pub(crate) fn is_zero(&self) -> bool {
        self.allowed == 0
    }

    /// Whether no node is being removed.
    pub(crate) fn is_unused(&self) -> bool {
        self.taken.is_empty()
    }

    /// Takes a share for each of `machines` that has none, if there are enough for all.
    pub(crate) fn take(&mut self, machines: &[Name]) -> bool {
        let enough = self.taken.len() + machines.iter().filter(|it| !self.taken.contains(*it)).count() <= self.allowed;
        if enough {
            self.taken.extend(machines.iter().cloned());
        }
        enough
    }
}
