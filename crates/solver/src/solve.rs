//! The steps of a solve, in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tenon_model::{Effect, Preferences};

use crate::draft::Draft;
use crate::mend::mend;
use crate::order::order;
use crate::propose::propose;
use crate::publish::publish;
use crate::ratify::ratify;
use crate::survey::Survey;
use crate::{Plan, Problem};

/// Places as many of the pods as can be placed, on the cheapest new nodes that it finds.
///
/// The same problem gives the same plan on any machine.
pub fn solve(problem: &Problem) -> Plan {
    if problem.demand.is_empty() {
        return Plan::default();
    }
    let survey = Survey::new(problem);
    let draft = place_all(&survey);
    // Meeting a preference can use up a limit or a host's room, and must never leave a pod pending.
    if has_preferences(problem) && (0..survey.groups.len()).any(|group| lost_out(&draft, group)) {
        let indifferent = Survey::without_preferences(problem);
        let other = place_all(&indifferent);
        if waiting(&other).values().lt(waiting(&draft).values()) {
            return publish(other);
        }
    }
    publish(draft)
}

/// The finished draft for one reading of the problem.
fn place_all<'a>(survey: &'a Survey<'a>) -> Draft<'a> {
    let (start, order) = (Draft::new(survey), order(survey));
    let proposal = propose(&start, &order);
    let draft = ratify(start.clone(), proposal, &order);
    mend(&start, draft, &order)
}

fn has_preferences(problem: &Problem) -> bool {
    let of_pools = problem.pools.iter().flat_map(|pool| &pool.spec.taints);
    let mut taints = of_pools.chain(problem.hosts.iter().flat_map(|host| &host.taints));
    problem.demand.iter().any(|(shape, _)| shape.preferences != Preferences::default())
        || taints.any(|taint| taint.effect == Effect::PreferNoSchedule)
}

/// Whether pods of `group` wait that would have had a node if they had come first.
fn lost_out(draft: &Draft, group: usize) -> bool {
    let (survey, left, group) = (draft.survey, draft.left[group], &draft.survey.groups[group]);
    let admits = |site: usize| group.liking(&survey.sites[site]).is_some();
    left > 0
        && (group.sites.ones().any(|site| survey.cheapest(site, &group.need).is_some())
            || survey.hosts.iter().any(|host| admits(host.site) && group.need.fits_in(&host.room)))
}

/// How many pods wait at each priority, the highest first.
fn waiting(draft: &Draft) -> BTreeMap<Reverse<i32>, u64> {
    let mut waiting = BTreeMap::new();
    for (group, &left) in draft.survey.groups.iter().zip(&draft.left) {
        *waiting.entry(Reverse(group.priority)).or_default() += u64::from(left);
    }
    waiting
}
