//! The nodes that are there already, and the pods that come with a node.

use rustc_hash::FxHashMap;
use tenon_model::{Host, Resource, Shape};

use super::{Rulebook, Ties};
use crate::Problem;
use crate::amounts::Amounts;

/// A host of the problem.
#[derive(Clone, Debug)]
pub(crate) struct SurveyedHost {
    pub(crate) site: usize,
    pub(crate) room: Amounts,
    /// How many of its pods a tally counts. A tally can appear more than once.
    pub(crate) counts: Vec<(usize, u32)>,
}

impl SurveyedHost {
    pub(super) fn new(
        host: &Host,
        site: usize,
        resources: &[Resource],
        residents: &Residents,
        rulebook: &Rulebook,
    ) -> Self {
        let live =
            host.pods.iter().flat_map(|(shape, count)| residents.counted(shape).iter().map(|&tally| (tally, *count)));
        // Spread constraints, whose tallies have a scope, do not count pods that are being deleted.
        let leaving = host.terminating.iter().flat_map(|shape| residents.counted(shape));
        let leaving = leaving.filter(|&&tally| rulebook.tallies[tally].scope.is_none()).map(|&tally| (tally, 1));
        let room = resources.iter().map(|resource| unused(host, resource)).collect();
        Self { site, room, counts: live.chain(leaving).collect() }
    }
}

fn unused(host: &Host, resource: &Resource) -> i64 {
    let requests = host.occupants().map(|(shape, count)| shape.requests.get(resource).saturating_mul(count.into()));
    requests.fold(host.allocatable.get(resource), i64::saturating_sub)
}

/// The tallies that count each shape that is on a host or comes with a new node. Those in none are left out.
pub(super) struct Residents<'a>(FxHashMap<&'a Shape, Vec<usize>>);

impl<'a> Residents<'a> {
    /// Declares them to `rulebook`, which must know the pending pods already.
    pub(super) fn declare(problem: &Problem<'a>, rulebook: &mut Rulebook<'a>) -> Self {
        let on_hosts = problem.hosts.iter().flat_map(|host| host.occupants().map(|(shape, _)| shape));
        // Unless a pending pod has a rule, only a resident's own anti-affinity can matter.
        let watched = !rulebook.tallies.is_empty();
        let mut counted = FxHashMap::default();
        for shape in on_hosts.chain(problem.daemons).filter(|shape| watched || !shape.anti_affinity.is_empty()) {
            counted.entry(shape).or_insert_with(|| rulebook.declare_resident(shape));
        }
        counted.retain(|shape, counted| {
            *counted = rulebook.complete(shape, Ties { rules: Vec::new(), counted: std::mem::take(counted) }).counted;
            !counted.is_empty()
        });
        Self(counted)
    }

    /// The tallies that count a pod of `shape`.
    pub(super) fn counted(&self, shape: &Shape) -> &[usize] {
        self.0.get(shape).map_or(&[], Vec::as_slice)
    }
}
