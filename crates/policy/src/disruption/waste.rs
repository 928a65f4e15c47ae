//! What consolidation would save, if something did not keep it from the nodes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::successors;

use derive_more::Display;
use itertools::Itertools;
use jiff::Timestamp;
use tenon_model::{DisruptionReason, Key, Name, Phase, Price, Resource, Resources, Snapshot, Workload};

use super::candidate::Candidate;
use super::consolidation;
use super::displacement::Displacement;
use super::moves::Removal;
use super::simulator::DisruptionSimulator;
use super::waiting::Purpose;
use crate::estimate;
use crate::pass::Pass;
use crate::reason::Blocker;
use crate::state::{ControllerState, Identity};
use crate::view::{View, blockers};

/// Nodes that could go, and the one thing that keeps them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waste {
    /// What keeps them.
    pub kept_by: KeptBy,
    /// Their names.
    pub nodes: Vec<Name>,
    /// What removing them would save, once the larger wastes have ended.
    pub saving: Price,
}

/// What a user would have to change for consolidation to remove some nodes.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each displays as what it is")]
pub enum KeptBy {
    #[display("PodDisruptionBudget {_0}")]
    Pdb(Key),
    #[display("having several PodDisruptionBudgets on the pods of {_0}")]
    SeveralPdbs(Workload),
    #[display("do-not-disrupt on the pods of {_0}")]
    PodAnnotation(Workload),
    #[display("do-not-disrupt on nodes of Provisioner {_0}")]
    NodeAnnotation(Name),
    #[display("pod {_0}, which has no controller,")]
    BarePod(Key),
    #[display("{_0}, which is left to finish,")]
    Job(Workload),
    #[display("consolidateAfter: Never in Provisioner {_0}")]
    ConsolidationOff(Name),
    #[display("spec.replicas of Provisioner {_0}")]
    FixedReplicas(Name),
    #[display("the disruption budget of Provisioner {_0}")]
    Budget(Name),
    #[display("the consolidation backoff of Provisioner {_0}")]
    Backoff(Name),
    #[display("the owner of the nodes that were taken over and emptied")]
    Owner,
}

/// What is being wasted at `now`, the largest first.
pub fn waste(snapshot: &Snapshot, identity: Identity, now: Timestamp) -> Vec<Waste> {
    let state = ControllerState::new(identity, snapshot, now);
    let view = View::new(Pass::new(snapshot, &state, now));
    let simulator = DisruptionSimulator::new(&view);
    let candidates = Candidate::all(&view, Phase::Running..=Phase::Running).filter(|it| it.node.ready);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (candidate, kept_by) in candidates.filter_map(|it| Some((it, kept_by(&view, it)?))) {
        groups.entry((kept_by, candidate.machine.provisioner())).or_default().push(candidate);
    }
    // Free room can take the pods of only one group, so each gets what the emptier ones have left.
    let unused = |nodes: &Vec<Candidate>| nodes.iter().map(|&it| unused_price(snapshot, it)).sum::<Price>();
    let groups = groups.into_iter().sorted_by_cached_key(|(_, nodes)| Reverse(unused(nodes)));
    let moves = groups.filter_map(|((kept_by, _), nodes)| Some((kept_by, take_best_move(&simulator, nodes)?)));
    let emptied = snapshot.stand_ins().filter(|it| it.status.phase == Phase::Gone).filter_map(|stand_in| {
        let node = snapshot.node_of(stand_in)?;
        Some((KeptBy::Owner, (vec![node.meta.name.clone()], node.take_over.as_ref()?.price_per_hour?)))
    });

    let mut all = BTreeMap::<_, (Vec<_>, Price)>::new();
    for (kept_by, (nodes, saving)) in moves.chain(emptied) {
        let total = all.entry(kept_by).or_default();
        total.0.extend(nodes);
        total.1 += saving;
    }
    let all = all.into_iter().map(|(kept_by, (nodes, saving))| Waste { kept_by, nodes, saving });
    all.sorted_by_key(|waste| Reverse(waste.saving)).collect()
}

/// The Provisioner's settings come first, since they keep the node whatever its pods allow.
fn kept_by(view: &View, candidate @ Candidate { machine, node, .. }: Candidate) -> Option<KeptBy> {
    let (provisioner, spec) = (machine.provisioner().clone(), view.snapshot.spec_of(machine)?);
    if spec.replicas.is_some() {
        return Some(KeptBy::FixedReplicas(provisioner));
    } else if spec.disruption.consolidate_after.0.is_none() {
        return Some(KeptBy::ConsolidationOff(provisioner));
    }
    let reason = if view.snapshot.has_workload(node) { DisruptionReason::Underused } else { DisruptionReason::Empty };
    let workload = |pod| Some(view.snapshot.pods.get(pod)?.shape.workload.clone());
    match &blockers::of_node(view, node, reason) {
        _ if view.budgets()[&provisioner].is_zero(reason) => Some(KeptBy::Budget(provisioner)),
        Some(Blocker::Pdb { pdb, .. }) => (!blockers::is_recovering(view, pdb)).then(|| KeptBy::Pdb(pdb.clone())),
        Some(Blocker::SeveralPdbs { pod, .. }) => workload(pod).map(KeptBy::SeveralPdbs),
        Some(Blocker::PodAnnotation(pod)) => workload(pod).map(KeptBy::PodAnnotation),
        Some(Blocker::Job(pod)) => workload(pod).map(KeptBy::Job),
        Some(Blocker::BarePod(pod)) => Some(KeptBy::BarePod(pod.clone())),
        Some(Blocker::NodeAnnotation) => Some(KeptBy::NodeAnnotation(provisioner)),
        _ => consolidation::backoff(view, candidate).map(|_| KeptBy::Backoff(provisioner)),
    }
}

/// The part of a node's price that pays for the CPU or the memory that its pods leave free, whichever is less.
fn unused_price(snapshot: &Snapshot, Candidate { machine, node, .. }: Candidate) -> Price {
    let requested: Resources = snapshot.pods.on(&node.meta.name).map(|pod| &pod.shape.requests).sum();
    let percent = |resource| requested.get(resource).saturating_mul(100) / node.allocatable.get(resource).max(1);
    let used = percent(&Resource::Cpu).max(percent(&Resource::Memory)).clamp(0, 100);
    estimate::price(snapshot, machine).percent(100 - used as u32)
}

/// Makes the best of the moves that remove all `nodes`, the emptier half of them, the emptiest quarter, and so on.
fn take_best_move<'a>(
    simulator: &DisruptionSimulator<'a>,
    mut nodes: Vec<Candidate<'a>>,
) -> Option<(Vec<Name>, Price)> {
    nodes.retain(|it| !simulator.room().is_needed(&it.node.meta.name));
    nodes.sort_by_cached_key(|&it| Reverse(unused_price(simulator.view.snapshot, it)));
    let sizes = successors(Some(nodes.len()).filter(|&size| size > 0), |&size| (size > 1).then(|| size.div_ceil(2)));
    let moves = sizes.filter_map(|size| {
        let removal = Removal::new(simulator, nodes[..size].to_vec(), Purpose::Explain);
        Some((size, removal.into_move(simulator, |_, _| true).ok()?.saving))
    });
    let (size, saving) = moves.max_by_key(|&(_, saving)| saving)?;
    let (displacement, mut room) = (Displacement::for_saving(simulator.view, &nodes[..size]), simulator.room());
    room.vacate(&displacement.nodes, &[]);
    room.schedule_shapes(displacement.pods);
    Some((nodes[..size].iter().map(|it| it.node.meta.name.clone()).collect(), saving))
}
