//! Rules between pods.

use serde_json::json;
use tenon_model::fixture::{self, ZONES, pod};
use tenon_model::label::{CAPACITY_TYPE, HOSTNAME, ZONE};
use tenon_model::{Host, PodSpec, Shortage, Spread, Taint, Weighted};

use crate::problem::TestProblem;
use crate::setup::{cluster, host, only, pool, selecting, spread, term};

fn web(spreads: impl Into<Vec<Spread>>) -> PodSpec {
    PodSpec { spreads: spreads.into(), ..pod("web", "cpu=100m") }
}

fn hosting(mut host: Host, pod: PodSpec, count: u32) -> Host {
    host.add(&pod.into(), count);
    host
}

#[test]
fn spread_pods_go_to_every_zone_on_offer() {
    let hosts = vec![host("old", ZONES[0])];
    let solved = TestProblem { hosts, ..cluster([(web([spread(ZONE, "web")]), 7)]) }.solved();
    assert_eq!((solved.on_hosts(), solved.per_zone("web")), (3, [0, 2, 2]));
}

#[test]
fn spread_counts_the_pods_that_run_already_but_not_those_that_terminate() {
    let running = hosting(Host { closed: true, ..host("a", ZONES[0]) }, web([]), 2);
    let leaving = Host { closed: true, terminating: vec![web([]).into(); 2], ..host("b", ZONES[1]) };
    let solved = TestProblem { hosts: vec![running, leaving], ..cluster([(web([spread(ZONE, "web")]), 4)]) }.solved();
    assert_eq!(solved.per_zone("web"), [0, 2, 2]);
}

#[test]
fn the_pods_of_a_stateful_set_spread_as_one_workload() {
    let replica = |index| {
        (PodSpec { labels: fixture::labels(&format!("app=web index={index}")), ..web([spread(ZONE, "web")]) }, 1)
    };
    assert_eq!(cluster((0..6).map(replica)).solved().per_zone("web"), [2, 2, 2]);
}

#[test]
fn several_constraints_on_one_pod_all_hold() {
    let pools = vec![pool("general", json!({"requirements": only(CAPACITY_TYPE, &["spot", "on-demand"])}))];
    let spreads = [ZONE, CAPACITY_TYPE, HOSTNAME].map(|key| spread(key, "web"));
    let solved = TestProblem { pools, ..cluster([(web(spreads), 12)]) }.solved();
    assert_eq!((solved.per_zone("web"), solved.per_node("web")), ([4, 4, 4], vec![1; 12]));
}

#[test]
fn with_fewer_zones_than_min_domains_each_takes_max_skew() {
    let pools = vec![pool("general", json!({"requirements": only(ZONE, &ZONES[..2])}))];
    let solved =
        TestProblem { pools, ..cluster([(web([Spread { min_domains: 3, ..spread(ZONE, "web") }]), 4)]) }.solved();
    assert_eq!(solved.per_zone("web"), [1, 1, 0]);
    assert!(
        solved
            .reason()
            .contains("at least 3 values of topology.kubernetes.io/zone (minDomains), but the eligible nodes have 2")
    );
}

#[test]
fn the_inclusion_policies_decide_which_nodes_form_domains() {
    let waiting = |host: Host, spread: Spread| {
        let pod = PodSpec { node_selector: selecting(CAPACITY_TYPE, "on-demand"), ..web([spread]) };
        TestProblem { hosts: vec![host], ..cluster([(pod, 6)]) }.solved().waiting()
    };
    let unselected = host("old", "us-east-1f");
    assert_eq!(waiting(unselected.clone(), spread(ZONE, "web")), 0);
    let ignoring = Spread { honor_node_affinity: false, ..spread(ZONE, "web") };
    assert_eq!(waiting(unselected.clone(), ignoring.clone()), 3);
    let tainted = Host { taints: vec![Taint::no_schedule("dedicated")], ..unselected };
    assert_eq!(waiting(tainted, Spread { honor_taints: true, ..ignoring }), 0);
}

#[test]
fn a_zone_with_no_node_and_no_offering_does_not_count_toward_a_spread() {
    let lost = PodSpec { node_selector: selecting(ZONE, "mars-1a"), ..pod("lost", "cpu=1") };
    assert_eq!(cluster([(web([spread(ZONE, "web")]), 6), (lost, 1)]).solved().per_zone("web"), [2, 2, 2]);
}

#[test]
fn other_pods_keep_out_of_a_zone_where_a_new_node_would_block_a_spread() {
    let mut confined = web([spread(ZONE, "web")]);
    confined.volumes.topology.push(selecting(ZONE, ZONES[1]));
    assert_eq!(cluster([(confined, 4), (pod("batch", "cpu=7"), 6)]).solved().waiting(), 0);
}

#[test]
fn spread_pods_that_wait_for_an_unavailable_zone_say_so() {
    let mut short = cluster([(web([spread(ZONE, "web")]), 6)]);
    short.hosts.push(Host { closed: true, ..host("old", ZONES[2]) });
    for choice in short.pools[0].choices.iter_mut().filter(|choice| choice.offering.zone == ZONES[2]) {
        choice.shortage = Some(Box::new(Shortage::ZoneOutage));
    }
    let solved = short.solved();
    assert_eq!(solved.per_zone("web"), [1, 1, 0]);
    assert_eq!(
        solved.reason(),
        "would fit c5.large on-demand in us-east-1c from Provisioner general, but the zone's nodes are failing"
    );
}

#[test]
fn a_spread_over_a_label_that_new_nodes_lack_is_named() {
    let solved = cluster([(web([spread(ZONE, "web"), spread("rack", "web")]), 1)]).solved();
    assert_eq!(
        solved.reason(),
        "has a topology spread over rack, but the nodes of Provisioner general do not have that label (see spec.labels)"
    );
}

#[test]
fn anti_affinity_holds_in_both_directions() {
    let cache = PodSpec { anti_affinity: vec![term(HOSTNAME, "web")], ..pod("cache", "cpu=100m") };
    assert_eq!(cluster([(web([]), 2), (cache.clone(), 2)]).solved().plan.nodes.len(), 2);
    let hosts = vec![hosting(host("old", ZONES[0]), cache, 1)];
    assert_eq!(TestProblem { hosts, ..cluster([(web([]), 2)]) }.solved().on_hosts(), 0);
}

#[test]
fn anti_affinity_by_zone_allows_one_pod_in_each() {
    let solved = cluster([(PodSpec { anti_affinity: vec![term(ZONE, "web")], ..web([]) }, 4)]).solved();
    assert_eq!((solved.per_zone("web"), solved.waiting()), ([1, 1, 1], 1));
    assert!(solved.reason().starts_with("has anti-affinity to pods with app=web"));
}

#[test]
fn pods_with_affinity_to_themselves_start_somewhere_and_stay_together() {
    let self_affine = |key| PodSpec { affinity: vec![term(key, "web")], ..pod("web", "cpu=1900m") };
    assert!(cluster([(self_affine(ZONE), 20)]).solved().per_zone("web").contains(&20));
    assert_eq!(cluster([(self_affine(HOSTNAME), 3)]).solved().per_node("web"), [3]);
}

#[test]
fn a_pod_goes_to_the_zone_that_pods_with_affinity_to_it_need() {
    let dependent = PodSpec { affinity: vec![term(ZONE, "db")], node_selector: selecting(ZONE, ZONES[2]), ..web([]) };
    assert_eq!(cluster([(dependent, 2), (pod("db", "cpu=1"), 1)]).solved().per_zone("web"), [0, 0, 2]);
}

#[test]
fn affinity_by_hostname_buys_nodes_with_room_for_both() {
    let cache = PodSpec { anti_affinity: vec![term(HOSTNAME, "cache")], ..pod("cache", "cpu=1500m") };
    let (affinity, anti_affinity) = (vec![term(HOSTNAME, "cache")], vec![term(HOSTNAME, "web")]);
    let solved = cluster([(PodSpec { affinity, anti_affinity, ..pod("web", "cpu=1500m") }, 3), (cache, 3)]).solved();
    assert_eq!((solved.types(), solved.waiting()), (vec!["c5.xlarge"; 3], 0));
}

#[test]
fn affinity_to_pods_that_do_not_exist_buys_nothing() {
    let solved = cluster([(PodSpec { affinity: vec![term(ZONE, "db")], ..web([]) }, 2)]).solved();
    assert!(solved.plan.nodes.is_empty() && solved.reason().starts_with("has affinity to pods with app=db"));
}

#[test]
fn a_preferred_spread_is_met() {
    let mut pod = web([]);
    pod.preferences.spreads.push(spread(ZONE, "web"));
    assert_eq!(cluster([(pod, 6)]).solved().per_zone("web"), [2, 2, 2]);
}

#[test]
fn a_preference_never_leaves_a_pod_pending() {
    let mut avoiding = web([]);
    avoiding.preferences.anti_affinity.push(Weighted { weight: 100, term: term(HOSTNAME, "web") });
    assert_eq!(cluster([(avoiding.clone(), 3)]).solved().per_node("web"), [1, 1, 1]);
    let pools = vec![pool("general", json!({"limits": {"cpu": "6"}}))];
    assert_eq!(TestProblem { pools, ..cluster([(avoiding, 3), (pod("big", "cpu=3"), 1)]) }.solved().waiting(), 0);
}
