//! Why a pod waits.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Key, Machine, Pod, Scheduling, Snapshot};
use tenon_solver::SchedulerFilters;

use super::explanation::{Explanation, SEED, Verdict};
use crate::disruption::lacks_room;
use crate::pass::Pass;
use crate::provision::{PodOutcome, ScaleUp};
use crate::state::{ControllerState, Identity};
use crate::text::count;
use crate::view::{View, hosts};

/// Why `pod` has no node, and what tenon does about that.
pub fn explain_pod(snapshot: &Snapshot, pod: &Pod, now: Timestamp) -> Explanation {
    let state = ControllerState::new(Identity::default(), snapshot, now);
    PodExplainer::new(&View::new(Pass::new(snapshot, &state, now))).fully(pod)
}

/// Explains any number of pods from one scale-up, which it plans only if it has to.
pub(super) struct PodExplainer<'a, 'v> {
    view: &'v View<'a>,
    reserved: BTreeMap<&'v Key, &'v Machine>,
    outcomes: OnceCell<BTreeMap<Key, PodOutcome>>,
}

impl<'a, 'v> PodExplainer<'a, 'v> {
    pub(super) fn new(view: &'v View<'a>) -> Self {
        let inflight = view.reservations().inflight.iter();
        let reserved = inflight.flat_map(|node| node.pods.iter().map(|it| (&it.pod.key, &**node.machine))).collect();
        Self { view, reserved, outcomes: OnceCell::new() }
    }

    /// The answer, without what the existing nodes and the other Provisioners say of the pod.
    pub(super) fn briefly(&self, pod: &Pod) -> Explanation {
        self.without_plan(pod).unwrap_or_else(|| self.planned(pod))
    }

    pub(super) fn fully(&self, pod: &Pod) -> Explanation {
        let (view, answer) = (self.view, self.briefly(pod));
        if self.without_plan(pod).is_some() || self.outcome(pod).is_none() {
            return answer;
        }
        let requests = pod.shape.requests.iter().filter(|&(_, units)| units > 0);
        let requests = requests.map(|(resource, units)| format!("{resource} {}", resource.quantity(units))).join(", ");
        let filters = SchedulerFilters::new(view.reservations().hosts(view));
        answer
            .with([format!("it requests {requests}")])
            .with(filter_results(&filters, pod))
            .with(idle_provisioners(view.snapshot))
    }

    /// The answer for a pod that the next scale-up has nothing to do for.
    fn without_plan(&self, pod: &Pod) -> Option<Explanation> {
        let (snapshot, waiting) = (self.view.snapshot, |reason: &str| Explanation::new(Verdict::Waiting, reason));
        Some(match &pod.scheduling {
            Scheduling::Bound(node) => {
                let state = match (pod.is_deleting(), pod.ready) {
                    (true, _) => "is being deleted",
                    (false, true) => "is Ready",
                    (false, false) => "is not Ready; `kubectl describe` has the kubelet's reasons",
                };
                Explanation::new(Verdict::Placed, format!("it is on node {node}, and {state}"))
            }
            _ if pod.is_deleting() => waiting("it is being deleted, so no node is launched for it"),
            _ if pod.shape.is_node_bound() => waiting("it belongs to one node, so no other is launched for it")
                .with(replacement_of_its_node(snapshot, pod)),
            Scheduling::Gated => waiting("it has a scheduling gate, so the scheduler and tenon both ignore it"),
            Scheduling::Nominated(node) if hosts::is_nomination_live(snapshot, pod, self.view.now) => {
                waiting(&format!("it is nominated to node {node}, where the scheduler is expected to put it"))
            }
            Scheduling::Queued | Scheduling::Unschedulable | Scheduling::Nominated(_) => {
                reserved(self.reserved.get(&pod.key)?)
            }
        })
    }

    fn planned(&self, pod: &Pod) -> Explanation {
        match self.outcome(pod) {
            None => {
                let reason = "the scheduler has not tried it yet, and tenon launches nodes only for unschedulable pods";
                Explanation::new(Verdict::Waiting, reason)
            }
            Some(PodOutcome::Reserved(it)) if self.view.snapshot.machine(it.name()).is_some() => reserved(it),
            // The daemon will choose another name for the Machine.
            Some(PodOutcome::Reserved(it)) => {
                let (offering, provisioner) = (it.offering(), it.provisioner());
                let reason = format!("the next scale-up launches {offering} for it, under Provisioner {provisioner}");
                Explanation::by_catalog(Verdict::Planned, reason)
            }
            Some(outcome @ PodOutcome::FitsNode(_)) => Explanation::new(Verdict::Waiting, outcome),
            Some(outcome @ (PodOutcome::Unschedulable(_) | PodOutcome::GivenUp(_))) => {
                Explanation::by_catalog(Verdict::Unschedulable, outcome)
            }
        }
    }

    fn outcome(&self, pod: &Pod) -> Option<&PodOutcome> {
        let view = self.view;
        let all = self.outcomes.get_or_init(|| {
            let scale_up = ScaleUp::plan(view, ScaleUp::pods(view, view.now), &mut ChaCha8Rng::seed_from_u64(SEED));
            scale_up.outcomes.into_iter().map(|(pending, outcome)| (pending.pod.key.clone(), outcome)).collect()
        });
        all.get(&pod.key)
    }
}

fn replacement_of_its_node(snapshot: &Snapshot, pod: &Pod) -> Option<String> {
    let Scheduling::Nominated(name) = &pod.scheduling else { return None };
    let node = snapshot.node(name).filter(|node| snapshot.machine_of(node).is_some())?;
    lacks_room(snapshot, node, pod)
        .then(|| format!("node {name} has no room for it, so tenon replaces that node, as its budget allows"))
}

fn reserved(machine: &Machine) -> Explanation {
    let (name, offering, status) = (machine.name(), machine.offering(), &machine.status);
    let reason =
        format!("it has room reserved on machine {name} ({offering}), {} since {:.0}", status.phase, status.since);
    Explanation::new(Verdict::Planned, reason).with(Some(&status.message).filter(|it| !it.is_empty()))
}

/// What the scheduler's filters say of the pod on each existing node, the most common answer first.
fn filter_results(filters: &SchedulerFilters, pod: &Pod) -> Vec<String> {
    let (pre_filter, mut nodes) = (filters.pre_filter(&pod.shape), BTreeMap::<_, Vec<_>>::new());
    for (index, host) in filters.hosts().iter().enumerate() {
        let answer = pre_filter.failure(index).map_or_else(|| "the node has room for it".into(), |it| it.to_string());
        nodes.entry(answer).or_default().push(&host.name);
    }
    let line = |(answer, names): (String, Vec<_>)| match names[..] {
        [only] => format!("{only}: {answer}"),
        _ => format!("{} and {}: {answer}", names[0], count(names.len() - 1, "other")),
    };
    nodes.into_iter().sorted_by_key(|(_, names)| Reverse(names.len())).map(line).collect()
}

/// The Provisioners that a plan leaves out or that have recently failed, which the plan's own reason does not mention.
fn idle_provisioners(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    snapshot.provisioners().filter_map(|provisioner| {
        let why = match (&provisioner.spec, snapshot.resolution_of(provisioner)) {
            _ if provisioner.meta.deleting => "launches nothing: it is being deleted".into(),
            (Err(error), _) => format!("launches nothing: {error}"),
            (_, Some(Err(message))) => format!("launches nothing: {message}"),
            _ => format!("failed its last scale-up: {}", provisioner.status.backoff.as_ref()?.message),
        };
        Some(format!("Provisioner {} {why}", provisioner.meta.name))
    })
}
