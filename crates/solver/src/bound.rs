//! A cost that no plan can beat.
//!
//! The packer's relaxation values the pods so that no node holds more value than its price. New nodes must then cost at
//! least the value of all the pods, less the most that the hosts could take for free.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use tenon_model::Price;

use crate::draft::Draft;
use crate::interner::Interner;
use crate::pack::{Item, Market, relax};
use crate::survey::{Group, Site, Survey, SurveyedHost, Test};
use crate::{Plan, Problem};

/// The steps and the rounds that the relaxation may take.
const WORK: usize = 30_000_000;
const ROUNDS: usize = 600;
/// Rounding must not lift the bound above a plan that meets it.
const MARGIN: f64 = 1.0 - 1e-9;

/// A true bound on what new nodes must cost, to place the pods that `plan` places.
///
/// It respects sizes, selectors, taints, DaemonSets, shortages and pods that keep their own replicas off a node. It
/// leaves out the other rules, the limits and the weights, which can only make a plan dearer.
pub fn lower_bound(problem: &Problem, plan: &Plan) -> Price {
    if plan.nodes.is_empty() {
        return Price::ZERO;
    }
    let survey = Survey::without_preferences(problem);
    let left = Draft::of_plan(&survey, plan).left;
    let mut kinds = Interner::default();
    let kind_of = survey.groups.iter().map(|group| kinds.intern(item(&survey, group))).collect_vec();
    let mut items = kinds.to_vec();
    let placed = survey.groups.iter().zip(left).map(|(group, left)| group.count - left).collect_vec();
    kind_of.iter().zip(&placed).for_each(|(&kind, count)| items[kind].count += count);

    let relaxation = relax(&Market::new(&survey, &items, |_| true), WORK, ROUNDS);
    let valued = survey.groups.iter().zip(placed).zip(kind_of);
    let valued = valued.map(|((group, count), kind)| (group, count, relaxation.values[kind])).collect_vec();
    let open = survey.hosts.iter().zip(problem.hosts).filter(|(_, host)| !host.closed);
    let for_free: f64 = open.map(|(host, _)| most_absorbed(&survey, host, &valued)).sum();
    Price::from_nanos(((relaxation.bound - for_free).max(0.0) * MARGIN * 1e9) as i64)
}

/// `group` with only the rules that the bound respects.
fn item(survey: &Survey, group: &Group) -> Item {
    let admits = |site: &Site| group.liking(site).is_some();
    let mut sites = FixedBitSet::with_capacity(group.sites.len());
    sites.extend(survey.sites[..sites.len()].iter().positions(admits));
    let alone = group.ties.rules.iter().filter(|rule| rule.local && rule.reflexive && rule.test == Test::Avoid);
    let once = alone.map(|rule| (rule.tally, 1)).collect_vec();
    Item::new(group.need.clone(), sites, once.clone(), once, 0)
}

/// At least the value of any pods that `host` could take, from groups with their counts and values.
fn most_absorbed(survey: &Survey, host: &SurveyedHost, valued: &[(&Group, u32, f64)]) -> f64 {
    let site = &survey.sites[host.site];
    let fitting = valued.iter().filter(|(group, ..)| group.need.fits_in(&host.room) && group.liking(site).is_some());
    let fitting = fitting.collect_vec();
    let each_alone =
        fitting.iter().map(|(group, count, value)| value * f64::from(group.need.times_in(&host.room).min(*count)));
    let by_resource =
        host.room.iter().enumerate().filter(|&(resource, _)| fitting.iter().all(|it| it.0.need[resource] > 0));
    let by_resource = by_resource.map(|(resource, &room)| {
        let densities = fitting.iter().map(|(group, _, value)| value / group.need[resource] as f64);
        room as f64 * densities.fold(0.0, f64::max)
    });
    by_resource.fold(each_alone.sum(), f64::min)
}
