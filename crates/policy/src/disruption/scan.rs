//! The search for nodes to remove.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use tenon_model::{
    Disruption, DisruptionReason, Event, EventReason, Machine, Name, Node, Phase, Snapshot, WatchHealth,
};

use super::candidate::{self, Candidate};
use super::consolidation::{self, Move};
use super::simulator::DisruptionSimulator;
use super::{blockers, causes, drift};
use crate::pass::Pass;
use crate::reason::{Blocker, DisruptionCause};
use crate::state::{ControllerState, Proposal};
use crate::text;
use crate::view::{RemainingBudget, View};

/// How long a node is left alone after its disruption was cancelled.
const COOLDOWN: SignedDuration = SignedDuration::from_mins(10);
/// How often to scan while a node is blocked, since a budget's schedule can change while the cluster does not.
const RETRY_EVERY: SignedDuration = SignedDuration::from_mins(1);

/// What a scan found.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// The disruptions that it proposes, the most urgent first.
    pub proposals: Vec<Arc<Proposal>>,
    /// What blocks the nodes that should be removed and cannot be.
    pub events: Vec<Event>,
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
    let view = View::new(Pass::new(snapshot, state, now));
    let DisruptionScan { proposals, blocked, .. } = DisruptionScan::run(&view, seed);
    let reported = blocked.into_iter().filter(|(.., blocker)| *blocker != Blocker::OtherNodesFirst);
    let events = reported.flat_map(|(machine, cause, blocker)| {
        let message = format!("{} should be removed because {cause}, but {blocker}", text::title(machine));
        text::events(snapshot, machine, EventReason::DisruptionBlocked, &message)
    });
    Scan { proposals: proposals.into_iter().map(Arc::new).collect(), events: events.collect(), wake: view.wake() }
}

/// Runs a scan, and says what it makes of one Running Machine. If it passes the node over, that node alone is tried.
pub(crate) fn assess<'a>(view: &'a View<'a>, machine: &Machine, node: &Node, seed: u64) -> Assessment {
    let (scan, candidate) = (DisruptionScan::run(view, seed), Candidate { machine, node });
    if let Some(proposal) = scan.proposals.iter().find(|proposal| proposal.machines.contains(machine.name())) {
        return Assessment::Remove(proposal.cause.clone());
    }
    if let Some((_, cause, blocker)) = scan.blocked.iter().find(|(it, ..)| it.name() == machine.name()) {
        return Assessment::Blocked(cause.clone(), blocker.clone());
    }
    let outage = blockers::of_cluster(view, node);
    let of_node = blockers::of_node(view.snapshot, node, DisruptionReason::Underused);
    let blockers = outage.into_iter().chain(of_node).chain(scan.cause_of(candidate).err()).collect_vec();
    if !blockers.is_empty() {
        return Assessment::Keep(blockers);
    }
    match consolidation::evaluate(&scan.simulator, candidate) {
        Ok(cause) => Assessment::Blocked(cause, budget_blocker(&scan.budgets[machine.provisioner()])),
        Err(blocker) => Assessment::Keep(vec![blocker]),
    }
}

/// One scan, as far as it has got.
struct DisruptionScan<'a> {
    view: &'a View<'a>,
    simulator: DisruptionSimulator<'a>,
    /// What is left once the proposals so far have taken their share.
    budgets: BTreeMap<&'a Name, RemainingBudget>,
    proposals: Vec<Proposal>,
    blocked: Vec<(&'a Machine, DisruptionCause, Blocker)>,
}

impl<'a> DisruptionScan<'a> {
    fn run(view: &'a View<'a>, seed: u64) -> Self {
        let (simulator, budgets) = (DisruptionSimulator::new(view), view.budgets().clone());
        let mut scan = Self { view, simulator, budgets, proposals: Vec::new(), blocked: Vec::new() };
        let (mut due, mut stable) = (BTreeMap::new(), Vec::new());
        for candidate in in_service(view.snapshot) {
            match scan.cause_of(candidate) {
                Ok(Some(cause)) => drop(due.insert(candidate.machine.name(), (candidate, cause))),
                Ok(None) => stable.push(candidate),
                Err(_) => {}
            }
        }
        scan.propose_due(&due);
        if scan.proposals.is_empty() {
            scan.propose_consolidation(stable, &mut ChaCha8Rng::seed_from_u64(seed));
        }
        scan
    }

    /// Why the node should be removed by itself, or `None` if it may be consolidated, or else why it may not.
    fn cause_of(&self, candidate @ Candidate { machine, node }: Candidate) -> Result<Option<DisruptionCause>, Blocker> {
        let (view, snapshot, since) = (self.view, self.view.snapshot, machine.status.since);
        if let Some(Err(error)) = snapshot.provisioner(machine.provisioner()).map(|provisioner| &provisioner.spec) {
            return Err(Blocker::InvalidProvisioner(error.clone()));
        }
        if machine.status.cancellations.is_some() && !view.is_due(since + COOLDOWN) {
            return Err(Blocker::RecentlyCancelled(since + COOLDOWN));
        }
        if let Some(cause) = causes::to_replace(view, candidate) {
            return Ok(Some(cause));
        }
        let changed = snapshot.pods.changed_on(&node.meta.name).unwrap_or_default().max(since);
        match snapshot.spec_of(machine).and_then(|spec| spec.disruption.consolidate_after.0) {
            _ if !node.ready => Err(Blocker::NotReady(node.ready_changed)),
            None => Err(Blocker::ConsolidationOff),
            Some(after) if !view.is_due(changed + after) => Err(Blocker::PodsChanged(changed + after)),
            Some(_) if self.simulator.is_room_needed(node) => Err(Blocker::RoomNeeded),
            Some(_) => Ok((!snapshot.has_workload(node)).then_some(DisruptionCause::Empty)),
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
            (Reverse((self.runs_own_pod(*candidate), cause.reason(), deadline, name)), *candidate)
        };
        let up_to_date = LazyCell::new(|| {
            let working = in_service(snapshot).filter(|it| it.node.ready && drift::of(snapshot, it.machine).is_none());
            working.map(Candidate::image_kind).collect::<BTreeSet<_>>()
        });
        for candidate in candidate::order(snapshot, due.values().map(urgency).collect(), now) {
            let (machine, cause) = (candidate.machine, due[candidate.machine.name()].1.clone());
            // A roll takes one node at a time until an up-to-date node with the same kind of image is in service.
            let is_canary = cause.reason() == DisruptionReason::Drifted
                && snapshot.provisioner(machine.provisioner()).is_some()
                && !up_to_date.contains(&candidate.image_kind());
            if let Some(blocker) = self.blocker(candidate, cause.reason(), is_canary) {
                self.blocked.push((machine, cause, blocker));
                continue;
            }
            let machines = vec![machine.name().clone()];
            self.budgets.get_mut(machine.provisioner()).map(|budget| budget.take(&machines));
            let disruption =
                Disruption { reason: cause.reason(), id: machine.name().clone(), replacements: Vec::new() };
            self.proposals.push(Proposal { at: now, disruption, cause, machines, replacements: Vec::new() });
        }
    }

    fn blocker(&self, candidate: Candidate, reason: DisruptionReason, is_canary: bool) -> Option<Blocker> {
        let (view, Candidate { machine, node }) = (self.view, candidate);
        let budget = &self.budgets[machine.provisioner()];
        if let Some(blocker) = blockers::of_cluster(view, node) {
            return Some(blocker);
        }
        // Room is checked for each node alone, so one whose disruption was cancelled may have lost it to another.
        let goes_alone = machine.status.cancellations.is_some() && !self.proposals.is_empty();
        if goes_alone || self.runs_own_pod(candidate) && !budget.is_unused() {
            return Some(Blocker::OtherNodesFirst);
        }
        blockers::of_node(view.snapshot, node, reason)
            .or_else(|| blockers::of_provisioner(view, machine, reason))
            .or_else(|| {
                let blocker = if budget.left() == 0 || is_canary && !budget.is_unused() {
                    Some(budget_blocker(budget))
                } else if causes::may_drain_without_room(view.snapshot, machine, reason) {
                    None
                } else {
                    self.simulator.plan_replacement(node).err()
                };
                blocker.inspect(|_| view.wake_at(view.now + RETRY_EVERY))
            })
    }

    /// Proposes the one move with the highest gain. The daemon's own node is moved only when no other can be.
    fn propose_consolidation(&mut self, mut candidates: Vec<Candidate<'a>>, rng: &mut ChaCha8Rng) {
        candidates.retain(|it| blockers::of_cluster(self.view, it.node).is_none());
        blockers::retain_unblocked(self.view.snapshot, &mut candidates);
        let groups = candidates.into_iter().into_group_map_by(|it| (self.runs_own_pod(*it), it.machine.provisioner()));
        let mut best: Option<Move> = None;
        for ((is_own, provisioner), candidates) in groups.into_iter().sorted_by_key(|&(group, _)| group) {
            let budget = &self.budgets[provisioner];
            if budget.left() == 0 || is_own && (best.is_some() || !budget.is_unused()) {
                self.view.wake_at(self.view.now + RETRY_EVERY);
            } else {
                let found = consolidation::best_move(&self.simulator, candidates, budget.left(), rng);
                best = best.into_iter().chain(found).max_by_key(|it| it.gain);
            }
        }
        self.proposals.extend(best.map(|best| best.into_proposal(&self.simulator, rng)));
    }

    fn runs_own_pod(&self, candidate: Candidate) -> bool {
        let own_pod = self.view.state.identity.pod.as_ref().and_then(|key| self.view.snapshot.pods.get(key));
        own_pod.is_some_and(|pod| pod.node() == Some(&candidate.node.meta.name))
    }
}

fn in_service(snapshot: &Snapshot) -> impl Iterator<Item = Candidate<'_>> {
    let running = snapshot.machines().filter(|it| it.status.phase == Phase::Running && !it.meta.deleting);
    running.filter_map(|machine| Some(Candidate { machine, node: snapshot.node_of(machine)? }))
}

fn budget_blocker(budget: &RemainingBudget) -> Blocker {
    if budget.is_zero() && budget.is_unused() { Blocker::BudgetIsZero } else { Blocker::OtherNodesFirst }
}
