//! The pods that a move has to find room for.

use std::sync::Arc;

use itertools::Itertools;
use tenon_model::{Machine, Node, Pod, Shape, Snapshot, Workload, WorkloadKind};

use super::candidate::Candidate;
use crate::pass::Pass;
use crate::view::{Order, demand, is_critical, surge};

/// Some nodes of one Provisioner, and their pods.
pub(super) struct Displacement<'a> {
    pub nodes: Vec<&'a Node>,
    pub pods: Vec<(Shape, u32)>,
    /// The shape of each pod that would stay until its successor runs.
    pub surging: Vec<&'a Shape>,
    /// The least weight of a Provisioner whose nodes the pods may need.
    pub least_weight: i32,
}

impl<'a> Displacement<'a> {
    /// For a node that has to go, so that its pods take whatever room there is.
    pub(super) fn forced(snapshot: &'a Snapshot, node: &'a Node) -> Self {
        Self::of(snapshot, vec![node])
    }

    /// For nodes that go only to save money. Recurring Jobs need room too, and no pod may lose weight.
    pub(super) fn for_saving(pass: &Pass<'a>, candidates: &[Candidate<'a>]) -> Self {
        let mut displacement = Self::of(pass.snapshot, candidates.iter().map(|it| it.node).collect());
        // A pod without a controller does not come back.
        displacement.pods.retain(|(shape, _)| shape.workload.kind != WorkloadKind::Pod);
        for job in candidates.iter().flat_map(|it| recent_jobs(pass, it.machine, it.node)) {
            if displacement.pods.iter().all(|(shape, _)| shape != job) {
                displacement.pods.push((job.clone(), 1));
            }
        }
        let least_weight = pass.snapshot.spec_of(candidates[0].machine).map_or(i32::MIN, |spec| spec.weight);
        Self { least_weight, ..displacement }
    }

    fn of(snapshot: &'a Snapshot, nodes: Vec<&'a Node>) -> Self {
        let pods = || nodes.iter().flat_map(|node| pods_to_move(snapshot, node));
        let surging = pods().filter(|pod| surge::would_apply(snapshot, pod)).map(|pod| &pod.shape).collect();
        Self { pods: demand(pods()), surging, nodes, least_weight: i32::MIN }
    }

    /// A consolidation evicts in rounds. That decides the order, unless some successors come late.
    pub(super) fn order(&self, &Pass { snapshot, state, .. }: &Pass) -> Order {
        let pods = || self.nodes.iter().flat_map(|node| pods_to_move(snapshot, node));
        let by_pdb = pods().flat_map(|pod| snapshot.pdbs.covering(pod)).counts_by(|pdb| &pdb.key);
        let are_prompt = self.surging.is_empty()
            && pods().all(|pod| pod.shape.workload.kind == WorkloadKind::Deployment)
            && !pods().any(|pod| is_critical(&pod.shape) || state.is_own_pod(&pod.key))
            && by_pdb.iter().all(|(key, &pods)| pods <= snapshot.pdbs[*key].disruptions_allowed as usize);
        if are_prompt { Order::InRounds } else { Order::Any }
    }

    /// The services that have replicas among the pods.
    pub(super) fn services(&self) -> impl Iterator<Item = &Workload> {
        self.pods.iter().filter(|(shape, _)| shape.is_replica()).map(|(shape, _)| &shape.workload).unique()
    }

    /// One shape for each kind of pod that has preferences.
    pub(super) fn with_preferences(&self) -> impl Iterator<Item = &Shape> {
        self.pods.iter().map(|(shape, _)| shape).filter(|it| !it.preferences.is_empty()).unique_by(|it| it.digest())
    }
}

/// The pods that would be evicted if `node` were removed.
pub(super) fn pods_to_move<'a>(snapshot: &'a Snapshot, node: &Node) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
    snapshot.workload_on(node).filter(|pod| !pod.is_deleting())
}

/// One pod of each size that Jobs have run on `node` within `consolidateAfter`. They are expected to come again.
pub(crate) fn recent_jobs<'a>(pass: &Pass<'a>, machine: &Machine, node: &Node) -> Vec<&'a Shape> {
    let window =
        pass.snapshot.spec_of(machine).and_then(|spec| spec.disruption.consolidate_after.0).unwrap_or_default();
    let recent = pass.snapshot.pods.ended_jobs_on(&node.meta.name).filter(|(ended, _)| !pass.is_due(*ended + window));
    recent.map(|(_, shape)| shape).unique_by(|shape| &shape.requests).collect()
}
