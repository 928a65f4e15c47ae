//! How many more of a Provisioner's nodes may be removed voluntarily.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use strum::IntoEnumIterator;
use tenon_model::provisioner::{DisruptionSettings, DisruptionStart, NodeBudget};
use tenon_model::{DisruptionReason, Machine, Name, Phase};

use crate::pass::Pass;

/// One Provisioner's disruption budgets at one moment.
#[derive(Clone, Debug)]
pub(crate) struct RemainingBudget {
    /// By reason, how many nodes may be leaving at once. All that are leaving count, whatever their reasons.
    allowed: BTreeMap<DisruptionReason, usize>,
    /// Each budget with `per`, and how many more nodes it lets start.
    paces: Vec<(NodeBudget, usize)>,
    /// The Machines that use it.
    taken: BTreeSet<Name>,
}

impl RemainingBudget {
    pub(super) fn of_all<'a>(pass: &Pass<'a>) -> BTreeMap<&'a Name, Self> {
        let mut groups = pass.unsettled_records().map(|it| &**it).into_group_map_by(|machine| machine.provisioner());
        pass.state.machines.totals().keys().for_each(|provisioner| _ = groups.entry(provisioner).or_default());
        groups
            .into_iter()
            .map(|(provisioner, unsettled)| (provisioner, Self::of(pass, provisioner, &unsettled)))
            .collect()
    }

    /// A deleted Provisioner's nodes are removed under the default budget, and an invalid one's stay.
    fn of(pass: &Pass, provisioner: &Name, unsettled: &[&Machine]) -> Self {
        let is_live = |machine: &&Machine| machine.status.phase != Phase::Gone;
        let live = || unsettled.iter().copied().filter(is_live);
        let nodes = live().filter(|it| it.status.node.is_some() && !it.status.phase.is_starting()).count() as u32
            + pass.state.machines.totals().get(provisioner).map_or(0, |settled| settled.usage.nodes);
        let (stored, default) = (pass.snapshot.provisioner(provisioner), DisruptionSettings::default());
        let settings = stored.map_or(Some(&default), |stored| Some(&stored.spec.as_ref().ok()?.disruption));
        let allowed = |reason| (reason, settings.map_or(0, |it| it.allowed(nodes, reason, pass.now)) as usize);
        let paces = settings.into_iter().flat_map(|it| it.paces(pass.now)).map(|(budget, span)| {
            let counts = |start: &&DisruptionStart| budget.covers(start.reason) && !pass.is_due(start.at + span);
            let started = stored.iter().flat_map(|it| &it.status.disruption_starts).filter(counts).count();
            (budget.clone(), (budget.nodes.of(nodes) as usize).saturating_sub(started))
        });
        let claims = stored.iter().flat_map(|it| &it.status.disrupting);
        let claimed = claims.filter_map(|claim| pass.snapshot.record(&claim.machine).map(Arc::as_ref));
        let leaving = live().filter(|it| it.disruption_reason().is_some_and(DisruptionReason::is_voluntary));
        let taken = claimed.filter(|it| is_live(it) && it.provisioner() == provisioner).chain(leaving);
        Self {
            allowed: DisruptionReason::iter().map(allowed).collect(),
            paces: paces.collect(),
            taken: taken.map(|machine| machine.name().clone()).collect(),
        }
    }

    /// How many nodes could start to leave for `reason`, if none were leaving.
    pub(crate) fn allowed(&self, reason: DisruptionReason) -> usize {
        self.allowed[&reason].min(self.pace(reason))
    }

    /// How many more nodes the paces let start for `reason`.
    pub(crate) fn pace(&self, reason: DisruptionReason) -> usize {
        self.paces.iter().filter(|(it, _)| it.covers(reason)).map(|&(_, left)| left).min().unwrap_or(usize::MAX)
    }

    /// How many more nodes may be removed for `reason`.
    pub(crate) fn left(&self, reason: DisruptionReason) -> usize {
        self.allowed[&reason].saturating_sub(self.taken.len()).min(self.pace(reason))
    }

    /// Whether it allows no node at all for `reason`, so that a disruption whose drain has not begun must be cancelled.
    pub(crate) fn is_zero(&self, reason: DisruptionReason) -> bool {
        self.allowed[&reason] == 0
    }

    /// Whether no node is being removed.
    pub(crate) fn is_unused(&self) -> bool {
        self.taken.is_empty()
    }

    /// Takes a share for each of `machines` that has none, if there are enough for all.
    pub(crate) fn take(&mut self, machines: &[Name], reason: DisruptionReason) -> bool {
        let new = machines.iter().filter(|it| !self.taken.contains(*it)).count();
        let enough = self.taken.len() + new <= self.allowed[&reason] && new <= self.pace(reason);
        if enough {
            self.taken.extend(machines.iter().cloned());
            self.paces.iter_mut().filter(|(it, _)| it.covers(reason)).for_each(|(_, left)| *left -= new);
        }
        enough
    }
}
