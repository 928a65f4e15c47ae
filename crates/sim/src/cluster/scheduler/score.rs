//! kube-scheduler's default scoring plugins, at their default weights. Together they spread pods out.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use tenon_model::{AffinityTerm, Effect, Host, Labelled, Resource, Shape, Weighted, WorkloadKind, label};
use tenon_solver::SchedulerFilters;

/// Those of the `feasible` hosts that score highest for `pod`.
pub(super) fn best(filters: &SchedulerFilters, pod: &Shape, feasible: &[usize]) -> Vec<usize> {
    if feasible.len() < 2 {
        return feasible.to_vec();
    }
    let hosts = feasible.iter().map(|&host| &filters.hosts()[host]).collect_vec();
    let spread = shares(spread_penalties(filters, pod, &hosts));
    let least_spread = spread.iter().copied().fold(1.0, f64::min);
    let taints = shares(hosts.iter().map(|host| soft_taints(pod, host)).collect());
    let nodes = shares(hosts.iter().map(|host| node_preference(pod, host)).collect());
    let pods = shares(pod_preferences(filters, pod, &hosts));
    let scores = izip!(feasible, spread, taints, nodes, pods).map(|(&host, spread, taints, nodes, pods)| {
        let [cpu, memory] = [Resource::Cpu, Resource::Memory].map(|resource| {
            let free = filters.room(host).get(&resource) - pod.requests.get(&resource);
            free as f64 / filters.hosts()[host].allocatable.get(&resource).max(1) as f64
        });
        let (least_allocated, balanced) = (f64::midpoint(cpu, memory), 1.0 - (cpu - memory).abs() / 2.0);
        let weighted = [
            (1, least_allocated),
            (1, balanced),
            (2, 1.0 + least_spread - spread),
            (3, 1.0 - taints),
            (2, nodes),
            (2, pods),
        ];
        (host, weighted.iter().map(|(weight, score)| weight * (score * 100.0) as i64).sum::<i64>())
    });
    scores.max_set_by_key(|&(_, score)| score).into_iter().map(|(host, _)| host).collect()
}

/// Each value as a share of the largest.
fn shares(values: Vec<f64>) -> Vec<f64> {
    let largest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    values.into_iter().map(|value| value / largest).collect()
}

/// For each domain of `key`, the number of its pods that are `counted`.
fn count_by_domain<'a>(
    filters: &'a SchedulerFilters,
    key: &str,
    counted: impl Fn(&Shape) -> bool,
) -> BTreeMap<&'a str, u32> {
    let mut counts = BTreeMap::new();
    for host in filters.hosts() {
        let pods: u32 = host.pods.iter().filter(|(shape, _)| counted(shape)).map(|(_, count)| count).sum();
        if pods > 0
            && let Some(domain) = host.label(key)
        {
            *counts.entry(domain).or_default() += pods;
        }
    }
    counts
}

fn count_at(counts: &BTreeMap<&str, u32>, host: &Host, key: &str) -> f64 {
    host.label(key).and_then(|domain| counts.get(domain)).map_or(0.0, |&count| count.into())
}

/// PodTopologySpread. A replica that states no constraint gets the default ones, for nodes and zones.
fn spread_penalties(filters: &SchedulerFilters, pod: &Shape, hosts: &[&Host]) -> Vec<f64> {
    use WorkloadKind::{Deployment, ReplicaSet, StatefulSet};
    let own = pod.preferences.spreads.iter();
    let mut constraints = own
        .map(|spread| {
            (
                &*spread.key,
                spread.max_skew,
                count_by_domain(filters, &spread.key, |other| spread.selector.matches(other)),
            )
        })
        .collect_vec();
    if constraints.is_empty()
        && pod.spreads.is_empty()
        && matches!(pod.workload.kind, Deployment | ReplicaSet | StatefulSet)
    {
        let defaults = [(label::HOSTNAME, 3), (label::ZONE, 5)];
        constraints.extend(
            defaults
                .map(|(key, skew)| (key, skew, count_by_domain(filters, key, |other| other.workload == pod.workload))),
        );
    }
    let mut penalties = vec![0.0; hosts.len()];
    for (key, max_skew, counts) in constraints {
        let weight = (hosts.iter().map(|host| host.label(key)).unique().count() as f64 + 2.0).ln();
        for (penalty, host) in penalties.iter_mut().zip(hosts) {
            *penalty += count_at(&counts, host, key) * weight + f64::from(max_skew.saturating_sub(1));
        }
    }
    penalties
}

/// TaintToleration.
fn soft_taints(pod: &Shape, host: &Host) -> f64 {
    let soft = host.taints.iter().filter(|taint| taint.effect == Effect::PreferNoSchedule);
    soft.filter(|taint| !pod.tolerations.iter().any(|toleration| toleration.tolerates(taint))).count() as f64
}

/// NodeAffinity.
fn node_preference(pod: &Shape, host: &Host) -> f64 {
    pod.preferences.nodes.iter().filter(|it| it.term.matches(host)).map(|it| f64::from(it.weight)).sum()
}

/// InterPodAffinity, for the pod's own preferences, relative to the worst host.
fn pod_preferences(filters: &SchedulerFilters, pod: &Shape, hosts: &[&Host]) -> Vec<f64> {
    let mut scores = vec![0.0; hosts.len()];
    for (sign, terms) in [(1.0, &pod.preferences.affinity), (-1.0, &pod.preferences.anti_affinity)] {
        for Weighted { weight, term: AffinityTerm { key, selector } } in terms {
            let counts = count_by_domain(filters, key, |other| selector.matches(other));
            for (score, host) in scores.iter_mut().zip(hosts) {
                *score += sign * f64::from(*weight) * count_at(&counts, host, key);
            }
        }
    }
    let worst = scores.iter().copied().fold(f64::MAX, f64::min);
    scores.into_iter().map(|score| score - worst).collect()
}
