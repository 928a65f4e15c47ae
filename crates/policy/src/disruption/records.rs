//! What the Machines in service should say of a scan's findings, for `tenon status` and `kubectl get`.
//!
//! Each change is a write for each node. So what comes and goes with every step of a healthy roll is no blockage: a
//! budget that other nodes use, a pace, or a PodDisruptionBudget whose evicted pod is starting elsewhere.

use std::collections::BTreeMap;

use tenon_model::provisioner::Blockage;
use tenon_model::{DisruptionReason, Key, Machine, Name};

use super::candidate::Candidate;
use super::causes;
use crate::reason::{Blocker, DisruptionCause, RemovalRecord};
use crate::view::{View, blockers};

/// Turns the findings of one scan into records.
pub(super) struct RemovalRecorder<'a> {
    view: &'a View<'a>,
    /// By Machine, why the scan could not propose it.
    blocked: BTreeMap<&'a Name, (&'a DisruptionCause, &'a Blocker)>,
    /// Whether each PodDisruptionBudget that has been looked at will soon allow evictions again.
    recovering: BTreeMap<Key, bool>,
}

impl<'a> RemovalRecorder<'a> {
    pub(super) fn new(view: &'a View<'a>, blocked: &'a [(&'a Machine, DisruptionCause, Blocker)]) -> Self {
        let blocked = blocked.iter().map(|(machine, cause, blocker)| (machine.name(), (cause, blocker))).collect();
        Self { view, blocked, recovering: BTreeMap::new() }
    }

    /// The record of a node that the scan has not proposed, if it differs from the stored one.
    pub(super) fn change(&mut self, candidate @ Candidate { machine, .. }: Candidate) -> Option<RemovalRecord> {
        let is_kept = machine.is_stand_in() || self.view.state.identity.dry_run || !self.view.snapshot.is_synced();
        let stored = RemovalRecord::stored_in(machine);
        let has_no_cause = !self.blocked.contains_key(machine.name()) && machine.status.cancellations.is_none();
        if is_kept || has_no_cause && stored == RemovalRecord::default() {
            return None;
        }
        Some(self.record(candidate)).filter(|record| *record != stored)
    }

    fn record(&mut self, candidate @ Candidate { machine, node, .. }: Candidate) -> RemovalRecord {
        let (view, stored) = (self.view, &machine.status.outdated);
        let provisioner = view.snapshot.provisioner(machine.provisioner());
        if let Some(Err(error)) = provisioner.map(|it| &it.spec) {
            let blocker = Blocker::InvalidProvisioner(error.clone());
            let blocked = stored.as_ref().map(|it| blocker.record(machine, it.reason, view.now));
            return RemovalRecord { outdated: stored.clone(), blocked };
        }
        let found = self.blocked.get(machine.name()).map(|&(cause, blocker)| (cause.clone(), blocker.clone()));
        let found = found.or_else(|| {
            let cooldown = blockers::of_cancellation(view, machine)?;
            Some((causes::to_replace(view, candidate)?, cooldown))
        });
        // Drift is not looked for on a node that is not Ready, nor without the Provisioner's subnets and images.
        let is_unknown =
            !node.ready || provisioner.is_some_and(|it| !matches!(view.snapshot.resolution_of(it), Some(Ok(_))));
        match found {
            Some((cause, blocker)) => RemovalRecord {
                outdated: cause.record(machine, view.now).or_else(|| stored.clone().filter(|_| is_unknown)),
                blocked: self.blockage(candidate, cause.reason(), blocker),
            },
            None if is_unknown && stored.is_some() => RemovalRecord::stored_in(machine),
            None => RemovalRecord::default(),
        }
    }

    fn blockage(&mut self, candidate: Candidate, reason: DisruptionReason, found: Blocker) -> Option<Box<Blockage>> {
        let (view, Candidate { machine, node, .. }) = (self.view, candidate);
        let record = |blocker: &Blocker| blocker.record(machine, reason, view.now);
        // The scan leaves these nodes for later before it looks at their pods.
        let is_unchecked = machine.status.cancellations.is_some() || candidate.runs_own_pod(view);
        let of_node = is_unchecked.then(|| blockers::of_node(view, node, reason)).flatten();
        let blocker = of_node.unwrap_or_else(|| found.clone());
        let is_passing = match &blocker {
            Blocker::Pdb { pdb, .. } => self.is_recovering(pdb),
            Blocker::OtherNodesFirst | Blocker::BudgetIsZero | Blocker::RecentlyCancelled(_) => true,
            _ => false,
        };
        if !is_passing {
            return Some(record(&blocker));
        }
        if let Some(budget) = forbidding_budget(view, machine, reason) {
            let mut blockage = record(&Blocker::BudgetIsZero);
            blockage.by = format!("{} {budget}", blockage.by).into();
            return Some(blockage);
        }
        if let Blocker::RecentlyCancelled(_) = found {
            let mut blockage = record(&view.provisioner_blocker(machine, reason).unwrap_or(found));
            blockage.message = format!("{} ({})", blockage.message, machine.status.message);
            return Some(blockage);
        }
        // These are checked only on the node's turn, and are taken to last until then.
        let is_failing = || view.statuses.get(machine.provisioner()).is_some_and(|it| it.backoff.is_some());
        machine
            .status
            .blocked
            .clone()
            .filter(|it| it.by == Blocker::NO_ROOM || it.by == Blocker::FAILING_NODES && is_failing())
    }

    fn is_recovering(&mut self, key: &Key) -> bool {
        *self.recovering.entry(key.clone()).or_insert_with(|| blockers::is_recovering(self.view, key))
    }
}

/// The field with the disruption budget that allows no node at all for `reason`.
fn forbidding_budget(view: &View, machine: &Machine, reason: DisruptionReason) -> Option<String> {
    if !view.budgets()[machine.provisioner()].is_zero(reason) {
        return None;
    }
    let budgets = &view.snapshot.spec_of(machine)?.disruption.budgets;
    let index = budgets.iter().position(|budget| budget.forbids(reason, view.now))?;
    Some(format!("spec.disruption.budgets[{index}]"))
}
