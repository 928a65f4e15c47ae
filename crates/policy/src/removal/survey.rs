//! The search for nodes that should leave.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use tenon_model::snapshot::Proposal;
use tenon_model::{Disruption, DisruptionReason, Event, EventReason, Machine, Name, Period, Phase, Snapshot};

use super::gate::Allowance;
use super::market::Market;
use super::victims::{self, Candidate, Kind};
use super::{blocker, consolidation, drift, news, replacing};
use crate::ledger::Ledger;
use crate::outage::Outage;
use crate::standing::Standings;
use crate::{Agenda, hosts, supply};

/// How long a node whose departure was called off is left alone.
const COOLDOWN: SignedDuration = SignedDuration::from_mins(10);
/// How often to look again while the budget holds a node back, since its schedule changes with no change to the
/// cluster.
const BUDGET_POLL: SignedDuration = SignedDuration::from_mins(1);

/// What a survey found.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The departures that it proposes, the most pressing first.
    pub proposals: Vec<Arc<Proposal>>,
    /// What holds back the nodes that should leave and cannot.
    pub events: Vec<Event>,
    /// When the next survey is due, if nothing changes before.
    pub wake: Option<Timestamp>,
}

/// A node that should leave.
pub(crate) struct Finding<'a> {
    candidate: Candidate<'a>,
    reason: DisruptionReason,
    pub message: String,
}

/// Why a node is not settled.
pub(crate) enum Unrest {
    NotReady,
    /// Its Provisioner never consolidates.
    Forever,
    /// Its pods have changed within `consolidateAfter`.
    Until(Timestamp),
    /// Other pods are on their way to it.
    CountedOn,
}

/// Until when a Machine in service is left alone, if a departure of its was called off.
pub(crate) fn resting_until(machine: &Machine) -> Option<Timestamp> {
    (!machine.status.message.is_empty()).then(|| machine.status.since + COOLDOWN)
}

/// Looks for nodes to repair, expire, roll or consolidate. It can take seconds, so it runs beside the passes.
pub fn survey(snapshot: &Snapshot, now: Timestamp, seed: u64) -> Survey {
    let mut agenda = Agenda::new(snapshot, now);
    let standings = Standings::assess(snapshot, &mut agenda);
    agenda.events.clear();
    let mut proposals = Vec::new();
    if snapshot.synced && snapshot.catalog.is_some() {
        let ledger = Ledger::draw_up(snapshot, now);
        let mut search = Search::new(snapshot, &ledger, &standings, &mut agenda);
        proposals = search.run(&mut ChaCha8Rng::seed_from_u64(seed));
    }
    Survey { proposals: proposals.into_iter().map(Arc::new).collect(), events: agenda.events, wake: agenda.wake }
}

/// One survey under way.
pub(crate) struct Search<'a> {
    snapshot: &'a Snapshot,
    standings: &'a Standings,
    pub market: Market<'a>,
    allowances: BTreeMap<&'a Name, Allowance>,
    /// The kinds of node of which one is in service and up to date. Until then, a roll takes one node at a time.
    proven: BTreeSet<Kind<'a>>,
    agenda: &'a mut Agenda,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        ledger: &'a Ledger,
        standings: &'a Standings,
        agenda: &'a mut Agenda,
    ) -> Self {
        let market = Market::new(snapshot, ledger, standings, agenda.now);
        Self { snapshot, standings, market, allowances: BTreeMap::new(), proven: BTreeSet::new(), agenda }
    }

    fn run(&mut self, rng: &mut ChaCha8Rng) -> Vec<Proposal> {
        let (snapshot, now) = (self.snapshot, self.agenda.now);
        let (mut findings, mut settled) = (BTreeMap::new(), Vec::new());
        for candidate in self.in_service() {
            match self.examine(candidate) {
                Some(finding) => drop(findings.insert(candidate.machine.name(), finding)),
                None if self.unrest(candidate).is_none() => settled.push(candidate),
                None => {}
            }
        }
        if Outage::of(snapshot).any {
            findings
                .values()
                .for_each(|finding| self.report(finding, "so many nodes are failing that none is removed"));
            return Vec::new();
        }

        // The daemon's own node goes last, and of expired nodes the most overdue goes first.
        let own_node = snapshot.notes.own_pod.as_ref().and_then(|own| snapshot.pods.get(own)?.node());
        let is_own = |candidate: &Candidate| own_node == Some(&candidate.node.meta.name);
        let grade = |it: &Finding<'a>| {
            let deadline = it.candidate.node.expires_at.filter(|_| it.reason == DisruptionReason::Expired);
            // A deleted Provisioner has no status to claim its budget in, so two leaders must at least pick alike.
            let machine = it.candidate.machine;
            let orphan = snapshot.provisioner(machine.provisioner()).is_none().then_some(machine.name());
            Reverse((is_own(&it.candidate), it.reason, deadline, orphan))
        };
        let mut proposals = Vec::new();
        for candidate in victims::order(snapshot, findings.values().map(|it| (grade(it), it.candidate)).collect(), now)
        {
            // Room is judged for each node alone. One that has had to turn back may have lost it to another of its round.
            let waits_its_turn = !proposals.is_empty() && resting_until(candidate.machine).is_some();
            if !waits_its_turn
                && (!is_own(&candidate) || self.allowance(candidate.machine.provisioner()).is_untouched())
            {
                proposals.extend(self.propose(&findings[candidate.machine.name()]));
            }
        }
        if !proposals.is_empty() {
            return proposals;
        }

        blocker::keep_consolidable(snapshot, &mut settled);
        let mut groups = settled
            .into_iter()
            .into_group_map_by(|it| (is_own(it), it.machine.provisioner()))
            .into_iter()
            .collect_vec();
        groups.sort_by_key(|(group, _)| *group);
        let mut best: Option<consolidation::Move> = None;
        for ((own, provisioner), candidates) in groups {
            let allowance = self.allowance(provisioner);
            let most = if own && (best.is_some() || !allowance.is_untouched()) { 0 } else { allowance.left() };
            if most == 0 {
                self.agenda.wake_at(now + BUDGET_POLL);
            } else {
                best = best
                    .into_iter()
                    .chain(consolidation::best_move(&self.market, candidates, most, rng))
                    .max_by_key(|it| it.gain);
            }
        }
        best.map(|best| best.into_proposal(&self.market, rng)).into_iter().collect()
    }

    fn in_service(&mut self) -> Vec<Candidate<'a>> {
        let snapshot = self.snapshot;
        let running = snapshot.machines().filter(|it| it.status.phase == Phase::Running && !it.meta.deleting);
        let rested = running.filter(|it| resting_until(it).is_none_or(|until| self.agenda.is_due(until)));
        rested.filter_map(|machine| Some(Candidate { machine, node: snapshot.node_of(machine)? })).collect()
    }

    /// The most pressing reason for the node to leave on its own account.
    pub(crate) fn examine(&mut self, candidate: Candidate<'a>) -> Option<Finding<'a>> {
        let Candidate { machine, node } = candidate;
        let spec = self
            .snapshot
            .provisioner(machine.provisioner())
            .map(|provisioner| provisioner.spec.as_ref())
            .transpose()
            .ok()?;
        let disruption = spec.map(|spec| spec.disruption.clone()).unwrap_or_default();
        let finding = |reason, message| Some(Finding { candidate, reason, message });
        let drift = drift::of(self.snapshot, machine);
        if node.ready && drift.is_none() {
            self.proven.insert(candidate.kind());
        }
        if !node.ready {
            let patience = disruption.repair_after.0.filter(|&it| self.agenda.is_due(node.ready_changed + it))?;
            finding(DisruptionReason::Unhealthy, format!("it has been NotReady for {}", Period(patience)))
        } else if let Some(deadline) = super::expiry::deadline(machine, node, &disruption, self.agenda.now)
            && self.agenda.is_due(deadline)
        {
            finding(DisruptionReason::Expired, format!("it expired at {deadline:.0}"))
        } else if let Some(how) = drift {
            finding(DisruptionReason::Drifted, how)
        } else if !hosts::has_workload(self.snapshot, node) && self.unrest(candidate).is_none() {
            finding(DisruptionReason::Empty, "it is empty".into())
        } else {
            None
        }
    }

    /// What keeps the node from counting as settled, which it must for a consolidation to look at it.
    pub(crate) fn unrest(&mut self, Candidate { machine, node }: Candidate) -> Option<Unrest> {
        let spec = self.snapshot.spec_of(machine);
        let changed = self.snapshot.pods.changed_on(&node.meta.name).unwrap_or_default().max(machine.status.since);
        match spec.and_then(|spec| spec.disruption.consolidate_after.0) {
            _ if !node.ready => Some(Unrest::NotReady),
            None => Some(Unrest::Forever),
            Some(after) if !self.agenda.is_due(changed + after) => Some(Unrest::Until(changed + after)),
            Some(_) => self.market.is_counted_on(node).then_some(Unrest::CountedOn),
        }
    }

    fn propose(&mut self, finding: &Finding<'a>) -> Option<Proposal> {
        let Finding { candidate: Candidate { machine, node }, reason, .. } = *finding;
        let now = self.agenda.now;
        let holdup = blocker::of_node(self.snapshot, node, reason)
            .map(|it| it.to_string())
            .or_else(|| self.roll_holdup(finding));
        if let Some(why) = holdup {
            self.report(finding, &why);
            return None;
        }
        let staged = reason == DisruptionReason::Drifted
            && self.snapshot.provisioner(machine.provisioner()).is_some()
            && !self.proven.contains(&finding.candidate.kind());
        let allowance = self.allowance(machine.provisioner());
        if allowance.left() == 0 || staged && !allowance.is_untouched() {
            if allowance.is_untouched() {
                self.report(finding, "the disruption budget allows no node to leave now");
            }
            self.agenda.wake_at(now + BUDGET_POLL);
            return None;
        }
        if !replacing::may_go_without_room(self.snapshot, machine, reason)
            && let Some(why) = self.market.lack_of_room(node)
        {
            self.report(finding, &why);
            self.agenda.wake_at(now + BUDGET_POLL);
            return None;
        }
        let machines = vec![machine.name().clone()];
        self.allowance(machine.provisioner()).take(&machines);
        let disruption = Disruption { reason, id: machine.name().clone(), replacements: Vec::new() };
        Some(Proposal { disruption, at: now, message: finding.message.clone(), machines, drafts: Vec::new() })
    }

    /// Working nodes are not given up while the Provisioner's new ones fail.
    fn roll_holdup(&self, finding: &Finding) -> Option<String> {
        let status = self.standings.get(finding.candidate.machine.provisioner())?;
        let rolls = matches!(finding.reason, DisruptionReason::Drifted | DisruptionReason::Expired);
        supply::paused_until(status, self.agenda.now)
            .filter(|_| rolls)
            .map(|until| format!("its Provisioner's new nodes fail; next try at {until:.0}"))
    }

    fn allowance(&mut self, provisioner: &'a Name) -> &mut Allowance {
        self.allowances.entry(provisioner).or_insert_with(|| Allowance::of(self.snapshot, provisioner, self.agenda.now))
    }

    fn report(&mut self, Finding { candidate: Candidate { machine, .. }, message, .. }: &Finding, why: &str) {
        let message = |title| format!("{title} should leave, as {message}, but {why}");
        self.agenda.events.extend(news::of(self.snapshot, machine, EventReason::DisruptionBlocked, message));
    }
}
