//! The existing nodes, their pods, and the DaemonSet pods of new nodes.

use rustc_hash::FxHashMap;
use tenon_model::{Host, Resource, Shape};
use typed_index_collections::TiSlice;

use super::registry::CounterRegistry;
use super::rules::InterPodRules;
use crate::amounts::Amounts;
use crate::ids::{CounterId, ProfileId, ResourceId};
use crate::problem::Problem;

/// A host of the problem.
#[derive(Clone, Debug)]
pub(crate) struct CompiledHost {
    pub(crate) profile: ProfileId,
    pub(crate) room: Amounts,
    /// How many of its pods a counter counts. A counter can appear more than once.
    pub(crate) counts: Vec<(CounterId, u32)>,
}

impl CompiledHost {
    pub(super) fn new(
        host: &Host,
        profile: ProfileId,
        resources: &TiSlice<ResourceId, Resource>,
        existing: &ExistingPods,
        registry: &CounterRegistry,
    ) -> Self {
        let live = host
            .pods
            .iter()
            .flat_map(|(shape, count)| existing.counted_by(shape).iter().map(|&counter| (counter, *count)));
        // Spread constraints, whose counters have a scope, do not count terminating pods.
        let terminating = host.terminating.iter().flat_map(|shape| existing.counted_by(shape));
        let terminating =
            terminating.filter(|&&counter| registry.counters[counter].scope.is_none()).map(|&counter| (counter, 1));
        Self { profile, room: Amounts::of(resources, &host.room()), counts: live.chain(terminating).collect() }
    }
}

/// The counters that count each shape of a host or a DaemonSet. Shapes that no counter counts are left out.
pub(super) struct ExistingPods<'a>(FxHashMap<&'a Shape, Vec<CounterId>>);

impl<'a> ExistingPods<'a> {
    /// Registers them with `registry`, after the pending pods.
    pub(super) fn register(problem: &Problem<'a>, registry: &mut CounterRegistry<'a>) -> Self {
        let on_hosts = problem.hosts.iter().flat_map(|host| host.occupants().map(|(shape, _)| shape));
        // Unless a pending pod has a rule, only an existing pod's own anti-affinity can matter.
        let any_rules = !registry.counters.is_empty();
        let mut counted_by = FxHashMap::default();
        for shape in on_hosts.chain(problem.daemons).filter(|shape| any_rules || !shape.anti_affinity.is_empty()) {
            counted_by.entry(shape).or_insert_with(|| registry.register_existing(shape));
        }
        counted_by.retain(|shape, counted_by| {
            *counted_by = registry
                .complete(shape, InterPodRules { rules: Vec::new(), counted_by: std::mem::take(counted_by) })
                .counted_by;
            !counted_by.is_empty()
        });
        Self(counted_by)
    }

    /// The counters that count a pod of `shape`.
    pub(super) fn counted_by(&self, shape: &Shape) -> &[CounterId] {
        self.0.get(shape).map_or(&[], Vec::as_slice)
    }
}
