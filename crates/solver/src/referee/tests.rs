use tenon_model::fixture::{self, labels, pod, pods_of, resources};
use tenon_model::{
    AffinityTerm, Host, HostPort, LabelSelector, NodeSelector, PodSpec, Pool, Requirement, Resource, Shape, Spread,
    Taint, label,
};

use super::{FilterFailure, SchedulerFilters, check};
use crate::{Effort, Plan, PlannedNode, Problem};

/// One host in each of `zones`, each with 4 CPUs.
fn cluster(zones: &[&str]) -> Vec<Host> {
    let host = |(index, zone)| Host {
        name: format!("node-{index}").into(),
        labels: labels(&format!("{}={zone} {}=node-{index}", label::ZONE, label::HOSTNAME)),
        allocatable: resources("cpu=4 pods=10"),
        ..Host::default()
    };
    zones.iter().enumerate().map(host).collect()
}

fn accepting(referee: &SchedulerFilters, shape: &Shape) -> Vec<usize> {
    let pre_filter = referee.pre_filter(shape);
    (0..referee.hosts().len()).filter(|&host| pre_filter.failure(host).is_none()).collect()
}

fn spread_web(change: impl FnOnce(&mut PodSpec)) -> Shape {
    let spread = Spread {
        key: label::ZONE.into(),
        selector: pods_of("web"),
        max_skew: 1,
        min_domains: 1,
        honor_node_affinity: true,
        honor_taints: false,
    };
    let mut spec = PodSpec { spreads: vec![spread], ..pod("web", "cpu=1") };
    change(&mut spec);
    spec.into()
}

fn in_zone_of(name: &str) -> Vec<AffinityTerm> {
    vec![AffinityTerm { key: label::ZONE.into(), selector: pods_of(name) }]
}

#[test]
fn a_terminating_pod_holds_its_room_and_port_but_not_its_place_in_a_spread() {
    let port = HostPort { port: 80, protocol: "TCP".into(), address: None };
    let mut hosts = cluster(&["a", "b"]);
    hosts[0].terminating.push(spread_web(|web| web.host_ports.push(port.clone())));
    let referee = SchedulerFilters::new(hosts);

    assert_eq!(accepting(&referee, &spread_web(|_| ())), [0, 1]);
    assert_eq!(referee.pre_filter(&pod("big", "cpu=4").into()).failure(0), Some(FilterFailure::Short(Resource::Cpu)));
    let proxy = PodSpec { host_ports: vec![port], ..pod("proxy", "") }.into();
    assert_eq!(referee.pre_filter(&proxy).failure(0), Some(FilterFailure::Port(80)));
}

#[test]
fn a_tainted_zone_holds_a_spread_back_unless_taints_are_honoured() {
    let mut hosts = cluster(&["a", "b"]);
    hosts[0].add(&spread_web(|_| ()), 1);
    hosts[1].taints.push(Taint::no_schedule("dedicated"));
    let referee = SchedulerFilters::new(hosts);

    assert_eq!(accepting(&referee, &spread_web(|_| ())), [0; 0]);
    assert_eq!(accepting(&referee, &spread_web(|web| web.spreads[0].honor_taints = true)), [0]);
}

#[test]
fn too_few_selected_domains_make_the_minimum_zero() {
    let mut referee = SchedulerFilters::new(cluster(&["a", "b"]));
    referee.place(&spread_web(|_| ()), 0);
    let pinned = |min_domains| {
        spread_web(|web| {
            web.node_selector = NodeSelector(vec![LabelSelector(vec![Requirement::equals(label::ZONE, "a")])]);
            web.spreads[0].min_domains = min_domains;
        })
    };
    assert_eq!(accepting(&referee, &pinned(1)), [0]);
    assert_eq!(accepting(&referee, &pinned(2)), [0; 0]);
}

#[test]
fn the_first_pod_of_a_group_goes_anywhere_and_the_rest_follow() {
    let web = PodSpec { affinity: in_zone_of("web"), ..pod("web", "") }.into();
    let follower = PodSpec { affinity: in_zone_of("web"), ..pod("cache", "") }.into();
    let mut referee = SchedulerFilters::new(cluster(&["a", "b", "b"]));
    assert_eq!(accepting(&referee, &web), [0, 1, 2]);
    assert_eq!(accepting(&referee, &follower), [0; 0]);

    referee.place(&web, 1);
    assert_eq!(accepting(&referee, &web), [1, 2]);
    assert_eq!(accepting(&referee, &follower), [1, 2]);
}

#[test]
fn anti_affinity_binds_the_pod_that_does_not_state_it() {
    let mut referee = SchedulerFilters::new(cluster(&["a", "a", "b"]));
    referee.place(&PodSpec { anti_affinity: in_zone_of("web"), ..pod("cache", "") }.into(), 0);
    assert_eq!(accepting(&referee, &pod("web", "").into()), [2]);
}

/// Checks a plan that puts `counts` pods of `shape` on one c5.large in each zone, out of `asked`.
fn verdict(shape: &Shape, asked: u32, counts: [u32; 3], limits: &serde_json::Value) -> Result<usize, Vec<String>> {
    let spec = fixture::spec(serde_json::json!({"limits": limits}));
    let pools = [Pool::new(&"general".into(), &spec, &fixture::catalog())];
    let demand = [(shape.clone(), asked)];
    let problem = Problem { demand: &demand, hosts: &[], pools: &pools, daemons: &[], effort: Effort::Fast };
    let node = |(choice, count): (usize, u32)| PlannedNode {
        pool: 0,
        choice,
        price: pools[0].choices[choice].price,
        pods: vec![(shape.clone(), count)],
    };
    let plan = Plan { nodes: counts.into_iter().enumerate().map(node).collect(), ..Plan::default() };
    check(&problem, &plan).map(|steps| steps.len())
}

#[test]
fn a_plan_fails_for_skew_room_a_lost_pod_or_a_limit() {
    let web = spread_web(|web| web.requests = resources("cpu=600m pods=1"));
    let none = serde_json::json!({});
    assert_eq!(verdict(&web, 7, [3, 2, 2], &none), Ok(7));
    for (faults, expected) in [
        (verdict(&web, 7, [3, 3, 1], &none), "spread"),
        (verdict(&web, 10, [4, 3, 3], &none), "too little cpu"),
        (verdict(&web, 8, [3, 2, 2], &none), "7 of 8"),
        (verdict(&web, 7, [3, 2, 2], &serde_json::json!({"nodes": 2})), "limit on nodes"),
    ] {
        assert!(faults.as_ref().is_err_and(|faults| faults[0].contains(expected)), "{faults:?}");
    }
}

#[test]
fn a_spread_follows_the_zones_as_hosts_come_change_and_go() {
    let (web, mut referee) = (spread_web(|_| ()), SchedulerFilters::new(cluster(&["a"])));
    referee.place(&web, 0);
    assert_eq!(accepting(&referee, &web), [0]);
    referee.add_host(cluster(&["b"]).remove(0));
    assert_eq!(accepting(&referee, &web), [1]);
    referee.replace(1, cluster(&["a"]).remove(0));
    assert_eq!(accepting(&referee, &web), [0, 1]);
    referee.replace(1, cluster(&["c"]).remove(0));
    assert_eq!(accepting(&referee, &web), [1]);
    referee.truncate(1);
    assert_eq!(accepting(&referee, &web), [0]);
}
