//! The nodes that could be removed.

use std::ops::RangeInclusive;

use tenon_model::{Machine, Name, Node, Phase, label};

use crate::pass::Pass;
use crate::state::CachedMachine;

/// A node in service, and its Machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub machine: &'a Machine,
    pub node: &'a Node,
    pub cached: &'a CachedMachine,
}

/// A Provisioner, an architecture and a maker of GPUs: the nodes that boot the same image.
pub(super) type ImageKind<'a> = (&'a Name, Option<&'a Name>, Option<&'a Name>);

impl<'a> Candidate<'a> {
    /// The nodes whose Machines are in one of `phases`, and are not being deleted.
    pub(super) fn all(pass: &Pass<'a>, phases: RangeInclusive<Phase>) -> impl Iterator<Item = Self> + use<'a> {
        let is_wanted = move |it: &Machine| phases.contains(&it.status.phase) && !it.meta.deleting && !it.is_stand_in();
        pass.state.machines.records().filter(move |cached| is_wanted(&cached.machine)).filter_map(Self::of)
    }

    /// The nodes that are being taken over, and have not passed the gate.
    pub(super) fn stand_ins(pass: &Pass<'a>) -> impl Iterator<Item = Self> {
        let machines = pass.snapshot.stand_ins().filter(|machine| machine.status.phase == Phase::Running);
        machines.filter_map(|machine| Self::of(pass.cached(machine)))
    }

    fn of(cached: &'a CachedMachine) -> Option<Self> {
        Some(Self { machine: &cached.machine, node: cached.node.as_ref()?, cached })
    }

    /// Whether the daemon's own pod is on it.
    pub(super) fn runs_own_pod(self, pass: &Pass) -> bool {
        let own_pod = pass.state.identity.pod.as_ref().and_then(|key| pass.snapshot.pods.get(key));
        own_pod.is_some_and(|pod| pod.node() == Some(&self.node.meta.name))
    }

    pub(super) fn image_kind(self) -> ImageKind<'a> {
        (self.machine.provisioner(), self.node.labels.get(label::ARCH), self.node.labels.get(label::GPU_MANUFACTURER))
    }
}

/// How many pods would be evicted if `candidates` were removed.
pub(super) fn evictions(candidates: &[Candidate]) -> usize {
    candidates.iter().map(|candidate| candidate.cached.pods.to_move).sum()
}
