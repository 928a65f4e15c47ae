//! The search for nodes to remove.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use tenon_model::{
    Disruption, DisruptionReason, Event, EventReason, Machine, Name, Node, Phase, Snapshot, WatchHealth,
};

use super::candidate::Candidate;
use super::consolidation::{self, Consolidator, RETRY_EVERY};
use super::displacement::Displacement;
use super::moves::Move;
use super::needed_nodes::needed_nodes;
use super::outdated::Rolls;
use super::records::RemovalRecorder;
use super::simulator::DisruptionSimulator;
use super::{batches, causes, waiting};
use crate::pass::Pass;
use crate::reason::{Blocker, DisruptionCause};
use crate::state::{ControllerState, Mark, Proposal};
use crate::text;
use crate::view::{RemainingBudget, View, blockers};

/// What a scan found.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// The disruptions that it proposes, the most urgent first.
    pub proposals: Vec<Arc<Proposal>>,
    /// By Machine, the soft taints, cordons and records that have to change.
    pub marks: BTreeMap<Name, Mark>,
    /// What blocks the nodes that should be removed and cannot be.
    pub events: Vec<Event>,
    /// Until when the next scans look for no consolidation.
    pub search_paused_until: Timestamp,
    /// When the next scan is due, if nothing changes before.
    pub wake: Option<Timestamp>,
}

/// What a scan makes of one node.
#[derive(Clone, Debug)]
pub(crate) enum Assessment {
    Remove(DisruptionCause),
    Blocked(DisruptionCause, Blocker),
    /// It has no cause to be removed. The first blocker is the main one.
    Keep(Vec<Blocker>),
}

/// Looks for nodes to repair, expire, roll or consolidate. It can take seconds, so it runs in the background.
pub fn scan(snapshot: &Snapshot, state: &ControllerState, now: Timestamp, seed: u64) -> Scan {
    if snapshot.watches == WatchHealth::Stale || snapshot.catalog.is_none() {
        return Scan::default();
    }
    let mut state = state.clone();
    state.machines.update(snapshot, &state.pending_machines);
    let view = View::new(Pass::new(snapshot, &state, now));
    let DisruptionScan { proposals, blocked, mut marks, search_paused_until, .. } = DisruptionScan::run(&view, seed);
    let needed = LazyCell::new(|| needed_nodes(&view));
    let proposed: BTreeSet<_> = proposals.iter().flat_map(|proposal| &proposal.machines).collect();
    let mut recorder = RemovalRecorder::new(&view, &blocked);
    let changed_marks = in_service(&view).chain(Candidate::stand_ins(&view)).filter_map(
        |candidate @ Candidate { machine, node, .. }| {
            let mut mark = marks.remove(machine.name()).unwrap_or_default();
            mark.is_cordoned = mark.is_cordoned && !needed.contains(&node.meta.name);
            // The start of its disruption records the cause.
            mark.record = if proposed.contains(machine.name()) { None } else { recorder.change(candidate) };
            (!mark.is_on(node) || mark.record.is_some()).then(|| (machine.name().clone(), mark))
        },
    );
    let reported = blocked.iter().filter(|(.., blocker)| *blocker != Blocker::OtherNodesFirst);
    let events = reported.flat_map(|(machine, cause, blocker)| {
        let message = format!("{} should be removed because {cause}, but {blocker}", text::title(machine));
        text::events(snapshot, machine, EventReason::DisruptionBlocked, &message)
    });
    Scan {
        marks: changed_marks.collect(),
        proposals: proposals.into_iter().map(Arc::new).collect(),
        events: events.collect(),
        search_paused_until,
        wake: view.wake(),
    }
}

/// Runs a scan, and says what it makes of one Running Machine. If it passes the node over, that node alone is tried.
pub(crate) fn assess<'a>(view: &'a View<'a>, machine: &'a Machine, node: &'a Node, seed: u64) -> Assessment {
    let (mut scan, candidate) =
        (DisruptionScan::run(view, seed), Candidate { machine, node, cached: view.cached(machine) });
    // Its search may have assumed that the nodes which wait to empty are gone.
    if scan.proposals.is_empty() {
        scan.simulator = DisruptionSimulator::new(view);
    }
    if let Some(proposal) = scan.proposals.iter().find(|proposal| proposal.machines.contains(machine.name())) {
        return Assessment::Remove(proposal.cause.clone());
    }
    if let Some((_, cause, blocker)) = scan.blocked.iter().find(|(it, ..)| it.name() == machine.name()) {
        return Assessment::Blocked(cause.clone(), blocker.clone());
    }
    let not_yet = match scan.classify(candidate) {
        Ok(NodeState::Changing(blocker)) | Err(blocker) => Some(blocker),
        Ok(NodeState::Due(_) | NodeState::Stable) => None,
    };
    if let Some(cooldown @ Blocker::RecentlyCancelled(_)) = &not_yet
        && let Some(cause) = causes::to_replace(view, candidate)
    {
        let blocker = blockers::of_node(view, node, cause.reason()).unwrap_or_else(|| cooldown.clone());
        return Assessment::Blocked(cause, blocker);
    }
    let outage = view.cluster_blocker(node);
    let of_node = blockers::of_node(view, node, DisruptionReason::Underused);
    let backoff = consolidation::backoff(view, candidate);
    let blockers = [outage, of_node, not_yet, backoff].into_iter().flatten().collect_vec();
    if !blockers.is_empty() {
        return Assessment::Keep(blockers);
    }
    let budget = &scan.budgets[machine.provisioner()];
    let wait = waiting::end_of_wait(view, candidate)
        .filter(|_| !budget.is_zero(DisruptionReason::Underused))
        .map(Blocker::WaitingToEmpty);
    match Move::of_one(&scan.simulator, candidate) {
        Ok(found) => Assessment::Blocked(
            found.cause(),
            wait.unwrap_or_else(|| budget_blocker(budget, DisruptionReason::Underused)),
        ),
        Err(blocker) => Assessment::Keep(Vec::from_iter(blocker)),
    }
}

/// How far a node in service is from being removed.
enum NodeState {
    /// It should be removed, whatever happens to other nodes.
    Due(DisruptionCause),
    /// It may be consolidated.
    Stable,
    /// It may be given time to empty, but its pods may not be evicted yet.
    Changing(Blocker),
}

/// One scan, as far as it has got.
struct DisruptionScan<'a> {
    view: &'a View<'a>,
    simulator: DisruptionSimulator<'a>,
    rolls: Rolls<'a>,
    /// The IDs of the disruptions that have not finished.
    under_way: BTreeSet<&'a Name>,
    /// What is left once the proposals so far have taken their share.
    budgets: BTreeMap<&'a Name, RemainingBudget>,
    proposals: Vec<Proposal>,
    /// The marks that nodes should have. The others should have none.
    marks: BTreeMap<&'a Name, Mark>,
    blocked: Vec<(&'a Machine, DisruptionCause, Blocker)>,
    search_paused_until: Timestamp,
}

impl<'a> DisruptionScan<'a> {
    fn run(view: &'a View<'a>, seed: u64) -> Self {
        let under_way =
            view.unsettled_records().filter(|it| !it.is_stand_in() || view.snapshot.is_displacing(it, view.now));
        let mut scan = Self {
            view,
            simulator: DisruptionSimulator::new(view),
            rolls: Rolls::new(view),
            under_way: under_way.filter_map(|machine| machine.served_as()).collect(),
            budgets: view.budgets().clone(),
            proposals: Vec::new(),
            marks: BTreeMap::new(),
            blocked: Vec::new(),
            search_paused_until: view.state.search_paused_until,
        };
        let (mut due, mut others) = (BTreeMap::new(), Vec::new());
        for candidate in in_service(view) {
            match scan.classify(candidate) {
                Ok(NodeState::Due(cause)) => {
                    // An empty node keeps what has emptied it.
                    let mark = match cause {
                        DisruptionCause::Empty => waiting::kept_mark(view, candidate, false),
                        _ => scan.rolls.mark(candidate, &cause),
                    };
                    scan.marks.insert(candidate.machine.name(), mark);
                    due.insert(candidate.machine.name(), (candidate, cause));
                }
                Ok(NodeState::Stable) => others.push((candidate, true)),
                Ok(NodeState::Changing(_)) => others.push((candidate, false)),
                Err(_) => {}
            }
        }
        for (candidate, mark) in batches::marks(&scan.simulator) {
            let cause = DisruptionCause::TakenOver(candidate.machine.provisioner().clone());
            match &mark.blocker {
                Some(blocker) => scan.blocked.push((candidate.machine, cause, blocker.clone())),
                None if view.snapshot.is_displacing(candidate.machine, view.now) => {
                    due.insert(candidate.machine.name(), (candidate, cause));
                }
                None => {}
            }
            scan.marks.insert(candidate.machine.name(), mark);
        }
        if !due.is_empty() {
            scan.propose_due(&due);
        }

        let consolidator = Consolidator::new(view, others);
        scan.marks.extend(consolidator.kept_marks());
        if scan.proposals.is_empty() && view.is_due(scan.search_paused_until) {
            scan.consolidate(&consolidator, &mut ChaCha8Rng::seed_from_u64(seed));
        }
        consolidator.schedule_retry(scan.search_paused_until);
        scan
    }

    /// Proposes a move, or else marks nodes for a later one.
    fn consolidate(&mut self, consolidator: &Consolidator<'a>, rng: &mut ChaCha8Rng) {
        if let Some(proposal) = consolidator.propose(&self.simulator, &self.budgets, rng) {
            return self.proposals.push(proposal);
        }
        let marks = consolidator.new_marks(&self.simulator, rng);
        if marks.is_empty() {
            self.search_paused_until = self.view.now + consolidator.pause();
        }
        self.marks.extend(marks);
    }

    /// How far the node is from being removed, or why it is left alone.
    fn classify(&self, candidate @ Candidate { machine, node, cached }: Candidate) -> Result<NodeState, Blocker> {
        let (view, snapshot, since) = (self.view, self.view.snapshot, machine.status.since);
        if let Some(Err(error)) = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.spec) {
            return Err(Blocker::InvalidProvisioner(error.clone()));
        }
        blockers::of_cancellation(view, machine).map_or(Ok(()), Err)?;
        if let Some(cause) = causes::to_replace(view, candidate) {
            return Ok(NodeState::Due(cause));
        }
        // Recurring Jobs would never let a node rest, so beside other pods they are given room instead of time.
        let (is_empty, changed) = (!cached.pods.has_workload, cached.pods.changed.max(since));
        let after = snapshot.spec_of(machine).and_then(|spec| spec.disruption.consolidate_after.0);
        match after {
            _ if !node.ready => Err(Blocker::NotReady(node.ready_changed)),
            _ if snapshot.spec_of(machine).is_some_and(|spec| spec.replicas.is_some()) => Err(Blocker::FixedReplicas),
            None => Err(Blocker::ConsolidationOff),
            _ if machine.status.serves.as_ref().is_some_and(|id| self.under_way.contains(id)) => {
                Err(Blocker::AwaitsPods)
            }
            Some(after) if !view.is_due(since + after) => Err(Blocker::PodsChanged(changed + after)),
            Some(after) if !view.is_due(changed + after) => {
                Ok(NodeState::Changing(Blocker::PodsChanged(changed + after)))
            }
            Some(_) if self.simulator.is_room_needed(node) => Ok(NodeState::Changing(Blocker::RoomNeeded)),
            Some(_) if is_empty && self.simulator.can_spare(node) => Ok(NodeState::Due(DisruptionCause::Empty)),
            Some(_) => Ok(NodeState::Stable),
        }
    }

    /// Proposes the nodes that have a cause of their own, the most urgent first, until their budgets are used up.
    fn propose_due(&mut self, due: &BTreeMap<&Name, (Candidate<'a>, DisruptionCause)>) {
        let (snapshot, now) = (self.view.snapshot, self.view.now);
        let urgency = |(candidate, cause): &(Candidate<'a>, DisruptionCause)| {
            let deadline = candidate.node.expires_at.filter(|_| cause.reason() == DisruptionReason::Expired);
            // A deleted Provisioner has no status to claim its budget in, so two leaders must choose the same nodes.
            let name =
                snapshot.provisioner(candidate.machine.provisioner()).is_none().then_some(candidate.machine.name());
            (Reverse((candidate.runs_own_pod(self.view), cause.reason(), deadline, name)), *candidate)
        };
        for candidate in self.simulator.order().by_grade(&due.values().map(urgency).collect_vec(), now) {
            let (machine, cause) = (candidate.machine, due[candidate.machine.name()].1.clone());
            // A roll takes one node at a time until an up-to-date node with the same kind of image is in service.
            let is_canary = cause.reason() == DisruptionReason::Drifted
                && snapshot.provisioner(machine.provisioner()).is_some()
                && !self.rolls.has_working_successor(candidate);
            if let Some(blocker) = self.blocker(candidate, cause.reason(), is_canary) {
                self.blocked.push((machine, cause, blocker));
                continue;
            }
            let machines = vec![machine.name().clone()];
            if let Some(budget) = self.budgets.get_mut(machine.provisioner()) {
                budget.take(&machines, cause.reason());
            }
            if cause == DisruptionCause::Empty && snapshot.headroom_pods().next().is_some() {
                self.simulator.assume_removed(&Displacement::forced(snapshot, candidate.node));
            }
            let disruption = Disruption::new(cause.reason(), machine.name().clone());
            self.proposals.push(Proposal { at: now, disruption, cause, machines, replacements: Vec::new() });
        }
    }

    fn blocker(&self, candidate: Candidate<'a>, reason: DisruptionReason, is_canary: bool) -> Option<Blocker> {
        let (view, Candidate { machine, node, .. }) = (self.view, candidate);
        let budget = &self.budgets[machine.provisioner()];
        if let Some(blocker) = view.cluster_blocker(node) {
            return Some(blocker);
        }
        // Room is checked for each node alone, so one whose disruption was cancelled may have lost it to another.
        let goes_alone = machine.status.cancellations.is_some() && !self.proposals.is_empty() && !machine.is_stand_in();
        // Of two empty nodes, the headroom may need either.
        let is_needed = || reason == DisruptionReason::Empty && !self.simulator.can_spare(node);
        if goes_alone || candidate.runs_own_pod(view) && !budget.is_unused() || is_needed() {
            return Some(Blocker::OtherNodesFirst);
        }
        blockers::of_node(view, node, reason).or_else(|| view.provisioner_blocker(machine, reason)).or_else(|| {
            let blocker = if budget.left(reason) == 0 || is_canary && !budget.is_unused() {
                Some(budget_blocker(budget, reason))
            } else if machine.is_stand_in() || causes::may_drain_without_room(view.snapshot, machine, reason) {
                None
            } else {
                self.simulator.plan_replacement(node).err()
            };
            blocker.inspect(|_| view.wake_at(view.now + RETRY_EVERY))
        })
    }
}

fn in_service<'a>(pass: &Pass<'a>) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
    Candidate::all(pass, Phase::Running..=Phase::Running)
}

fn budget_blocker(budget: &RemainingBudget, reason: DisruptionReason) -> Blocker {
    if budget.allowed(reason) == 0 && budget.is_unused() { Blocker::BudgetIsZero } else { Blocker::OtherNodesFirst }
}
